"""The interfaces of engines and sandboxes. The runner handles time limits and retries itself."""

import logging
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from mlebench_hub.common.wording import quoted
from mlebench_hub.errors import MLEBenchHubError, UsageError
from mlebench_hub.groups.plan import RunLimits, Setup, TaskTexts
from mlebench_hub.runner.agents import Agent
from mlebench_hub.runner.sandboxes.host_program import HostProgram
from mlebench_hub.runner.services.loopback import Service

log = logging.getLogger(__name__)

RUNTIME_DIR = "/.sandbox"  # holds the code of the sandbox's first process
BASE_IMAGE_VARIABLE = "MLEBENCH_BASE_IMAGE"  # set by our base images, and so by all built on them


class EngineFault(MLEBenchHubError):
    """The sandbox failed, not the agent, so the run may be tried again."""


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    name: str  # unique to this attempt, and valid as a container name
    setup: Setup
    limits: RunLimits  # those of `setup` that the engine is to enforce here
    services: Sequence[Service]
    agent_dir: Path
    start_script: str  # relative to the agent's folder
    arguments: Sequence[str] = field(repr=False)
    environment: Mapping[str, str] = field(repr=False)  # has secrets; the sandbox adds the *_DIRs
    data: Path  # the task's public side
    run_dir: Path  # gets submission/, logs/, code/ and console.log
    scratch: Path  # an empty folder on disk, for /tmp, $HOME and /home/agent
    hidden: Sequence[Path] = ()  # the agent must not see these, even inside a mounted folder
    secrets: Sequence[str] = field(default=(), repr=False)  # blanked in console.log
    withheld_keys: Sequence[str] = field(default=(), repr=False)  # blanked in the agent's config
    gpus: Sequence[str] = ()
    privileged: bool = False
    program: HostProgram | None = None  # the host's, for an agent without an image
    resources: str = ""  # what instructions.txt says of the time limit and the hardware
    texts: TaskTexts | None = None  # the obfuscated ones, which replace the usual ones


@dataclass(frozen=True)
class Exit:
    code: int
    out_of_memory: bool = False


class Sandbox(Protocol):
    """One run of an agent, with its validator and its proxy."""

    disks: list[Path]  # a folder on each disk that the agent writes to

    def start(self) -> None: ...

    def disk_used(self) -> int:
        """The bytes that the agent has written, to its outputs and to anywhere else."""

    def wait(self, seconds: float) -> Exit | None:
        """None while the agent still runs."""

    def stop(self, grace_seconds: float) -> None:
        """Send TERM and then KILL to the process tree, and clean up. It is safe to repeat."""


class Engine(Protocol):
    """Makes sandboxes of one kind. The defaults suit an engine without images or a daemon."""

    name: str
    is_isolated: bool
    enforces: frozenset[str]  # the fields of `RunLimits` that it can enforce

    def check(self) -> str:
        """The engine's version, or an error that says how to get it working."""

    def find_image(self, given: str | None, agent: Agent) -> str | None:
        """The image that the user named, or else the agent's, in the form that a plan stores."""
        if given:
            raise UsageError(f"The sandbox {self.name} takes no image.", hint="Leave out --image.")
        return None

    def check_setup(self, setup: Setup) -> None:
        """Refuse what it cannot run. This works on a login node, where the engine may be absent."""
        if setup.container_config:
            log.warning(
                "Only Docker uses %s of the container config.", quoted(setup.container_config)
            )

    def image_digest(self, image: str | None, pinned: str | None = None) -> str | None:
        """Identify the content that a run would get. A missing image is an error.

        An engine that still has the content with the digest `pinned` prefers it to `image`.
        """
        return None

    def base_image(self, image: str | None, pinned: str | None = None) -> str | None:
        """Which of our base images it was built on, if any."""
        return None

    def visible_gpus(self, spec: RunSpec) -> list[str]:
        """The GPUs that a sandbox made from `spec` sees, as `nvidia-smi -L` lists them."""

    def create(self, spec: RunSpec) -> Sandbox: ...

    def remove_leftovers(self, name: str) -> None:
        """Remove what a killed runner left of the sandbox of that name."""
        return


def require_program(*names: str, hint: str) -> str:
    """The path of the first of these programs that is installed."""
    for name in names:
        if path := shutil.which(name):
            return os.path.abspath(path)
    raise EngineFault(f"The program {names[0]} is not installed, or not on PATH.", hint=hint)
