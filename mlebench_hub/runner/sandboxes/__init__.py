"""The sandboxes that an agent can run in. One test suite checks them all."""

from contextlib import suppress
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from mlebench_hub.common.wording import one_of
from mlebench_hub.errors import MLEBenchHubError

if TYPE_CHECKING:
    from mlebench_hub.runner.agents import Agent
    from mlebench_hub.runner.sandboxes.base import Engine

ENGINES = {  # each is imported when it is first used
    "docker": "docker:DockerEngine",
    "bubblewrap": "bubblewrap:BubblewrapEngine",
    "apptainer": "apptainer:ApptainerEngine",
    "process": "process:ProcessEngine",
}
ALIASES = {"bwrap": "bubblewrap", "singularity": "apptainer"}


def find_engine(name: str) -> "Engine":
    """The engine of that name. Call its `check` to learn whether it works on this machine."""
    known = ALIASES.get(name.strip().lower()) or one_of("sandbox", name, ENGINES)
    engine: Engine = resolve_name(f"{__name__}.{ENGINES[known]}")()
    return engine


def default_engine(image: str | None, agent: "Agent") -> "Engine":
    """The engine that has the agent's image. The plain process is chosen only by name."""
    if image or agent.privileged:
        return find_engine("apptainer" if image and image.endswith(".sif") else "docker")
    for engine in map(find_engine, ("docker", "apptainer")):
        with suppress(MLEBenchHubError):
            if engine.image_digest(engine.find_image(None, agent)):
                return engine
    module = agent.variant.requires.module
    needs_image = agent.dockerfile and not (module and find_spec(module))
    return find_engine("docker" if needs_image else "bubblewrap")


def engine_for_trusted_agent() -> tuple[str, MLEBenchHubError | None]:
    """The name of an engine that needs no image, and the reason if it is not an isolated one."""
    try:
        find_engine("bubblewrap").check()
    except MLEBenchHubError as error:
        return "process", error
    return "bubblewrap", None
