"""Which images to build for an agent, and in which order."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from mlebench_hub import settings
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.folder import OUTPUTS
from mlebench_hub.runner.agents import Agent
from mlebench_hub.runner.images.dockerfile import Dockerfile
from mlebench_hub.runner.sandboxes.base import BASE_IMAGE_VARIABLE
from mlebench_hub.runner.sandboxes.label_search import LabelSearch
from mlebench_hub.runner.sandboxes.secret_paths import labels_by_name

log = logging.getLogger(__name__)

BASE = "mlebench-env"
SLIM_BASE = f"{BASE}-slim"
BASES = (BASE, SLIM_BASE)
DATA = Path(__file__).parent / "data"
# The build arguments that the reference's Dockerfiles expect.
FOLDER_ARGUMENTS = {f"{name.upper()}_DIR": f"/home/{name}" for name in (*OUTPUTS, "agent")}

_OFFLINE_HINT = "Unset MLEBENCH_HUB_OFFLINE, or name an image that you have with --base."


@dataclass(frozen=True)
class Image:
    name: str  # as `run --image` takes it: Docker's name, or the path of a .sif
    size: int  # bytes


class Builder(Protocol):
    def has(self, image: str) -> bool: ...

    def check(self, dockerfile: Dockerfile) -> None:
        """Refuse what cannot be built, before an hour is spent on the base image."""

    def build(self, dockerfile: Dockerfile, image: str) -> Image:
        """A failed build leaves an earlier image of that name as it was."""


def build_base(
    builder: Builder, name: str, image: str, parent: str | None, arguments: Mapping[str, str]
) -> Image:
    """Build the base image `name`, one of `BASES`, and store it as `image`."""
    if settings.is_offline():
        message = f"Building {name} needs downloads, but offline mode is on."
        raise UsageError(message, hint=_OFFLINE_HINT)
    arguments = {**arguments, BASE_IMAGE_VARIABLE: name}
    dockerfile = Dockerfile.read(DATA / "Dockerfile", DATA, arguments)
    if parent:
        dockerfile = dockerfile.with_parent(dockerfile.parents[0], parent)
    log.info("Building %s from %s. It downloads several GB.", name, dockerfile.parents[0])
    return builder.build(dockerfile, image)


def build_agent(
    builder: Builder,
    agent: Agent,
    image: str,
    base: str | None,
    parent: str | None,
    arguments: Mapping[str, str],
) -> Image:
    """The base is built first if it is missing, or if it is to have another parent."""
    path = _dockerfile_of(agent)
    dockerfile = Dockerfile.read(path, agent.folder, {**FOLDER_ARGUMENTS, **arguments})
    dockerfile = replace(dockerfile, keys_in_config=agent.keys_in_config)
    builder.check(dockerfile)
    _require_no_labels(dockerfile)
    if (base or parent) and not set(BASES) & set(dockerfile.parents):
        hint = "Leave out --base, --from and --slim."
        raise UsageError(f"{path} does not start from {BASE}.", hint=hint)
    if base:
        dockerfile = dockerfile.with_parent(BASE, base).with_parent(SLIM_BASE, base)
    for name in BASES:
        if name in dockerfile.parents and (parent or not builder.has(name)):
            build_base(builder, name, name, parent, arguments)
    for needed in dockerfile.needed_images if settings.is_offline() else ():
        if not builder.has(needed):
            message = f"The image {needed} is not here, and offline mode is on."
            raise UsageError(message, hint=_OFFLINE_HINT)
    log.info("Building %s.", image)
    return builder.build(dockerfile, image)


def _require_no_labels(dockerfile: Dockerfile) -> None:
    """`COPY . /home/agent` would put them where no sandbox can hide them."""
    search = LabelSearch([])
    for name in dockerfile.context_files():
        path = dockerfile.context / name
        if what := labels_by_name(path) or search.find(path):
            raise UsageError(
                f"The image could get {what}: {path}.",
                hint="Move the data out of the agent's folder, or list it in .dockerignore.",
            )


def _dockerfile_of(agent: Agent) -> Path:
    if agent.dockerfile:
        return agent.dockerfile
    if agent.variant.dockerfile:
        raise UsageError(
            f"{agent.folder} has no {agent.variant.dockerfile}.",
            hint="Add it, or correct `dockerfile` in config.yaml.",
        )
    has_requirements = (agent.folder / "requirements.txt").is_file()
    return DATA / ("requirements.Dockerfile" if has_requirements else "bare.Dockerfile")
