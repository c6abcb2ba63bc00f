"""Agents and their images."""

from collections.abc import Mapping

from mlebench_hub.catalog.lookup import Paths
from mlebench_hub.errors import UsageError
from mlebench_hub.runner.agents import Agent, find_agent, lookup
from mlebench_hub.runner.images import find_builder
from mlebench_hub.runner.images.building import (
    BASE,
    BASES,
    SLIM_BASE,
    Image,
    build_agent,
    build_base,
)
from mlebench_hub.settings import PathLike


def list_agents(*, agent_dirs: Paths = ()) -> list[Agent]:
    """List the agents in `./agents`, the shipped ones, and those in other folders.

    Args:
        agent_dirs: Further folders of agents.

    Returns:
        One item per variant of each agent, with its `id`, `folder` and `image`.

    Raises:
        MLEBenchHubError: A folder does not exist. An agent that cannot be read is only logged.
    """
    return lookup.all_agents(agent_dirs)


def build_agent_image(
    agent: PathLike,
    *,
    sandbox: str = "docker",
    image: str | None = None,
    slim: bool = False,
    base: str | None = None,
    parent: str | None = None,
    build_args: Mapping[str, str] | None = None,
    network: str | None = None,
    agent_dirs: Paths = (),
) -> Image:
    """Build an agent's image, after the base image `mlebench-env` if that is missing.

    Args:
        agent: An agent's id or folder, or "mlebench-env" for the base image alone.
        sandbox: "docker" or "apptainer".
        image: The result's name, or a .sif file. Defaults to the name of the agent's folder.
        slim: Use `mlebench-env-slim`, which builds faster and has fewer libraries.
        base: An image to use in place of `mlebench-env`.
        parent: An image from which to build `mlebench-env` again.
        build_args: Values for the Dockerfile's ARG lines.
        network: Docker's network during the build, such as "host".
        agent_dirs: Folders in which to look for the agent's id.

    Returns:
        The image, with its `name` as `run_agent` takes it, and its `size` in bytes.

    Raises:
        MLEBenchHubError: The agent or the engine is missing, or the build failed.
    """
    if base and (parent or slim or agent in BASES):
        hint = "Use --base only for an agent, and without --from and --slim."
        raise UsageError(f"With --base, {BASE} is not built.", hint=hint)
    base = SLIM_BASE if slim else base
    found = None if agent in BASES else find_agent(agent, agent_dirs)
    builder = find_builder(sandbox, network)
    if found is None:
        name = base or str(agent)
        return build_base(builder, name, image or name, parent, build_args or {})
    return build_agent(builder, found, image or found.image, base, parent, build_args or {})
