"""What the runner asks of a sandbox. Time limits and retries are the runner's, written once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from mlebench_hub.errors import MLEBenchHubError

SandboxName = Literal["docker", "bubblewrap", "apptainer", "process"]

OUTPUTS = ("submission", "logs", "code")  # in /home for the agent, and in the run's folder for us
KIT = "/.sandbox"  # where a sandbox finds its first process


class EngineFault(MLEBenchHubError):
    """The sandbox failed, not the agent, so the run may be tried again."""


@dataclass(frozen=True)
class Limits:
    """None is no limit. Sizes are in bytes."""

    cpus: float | None = None
    memory: int | None = None
    shm: int | None = None


@dataclass(frozen=True)
class Network:
    mode: Literal["none", "open", "allowlist"] = "none"
    allowed_hosts: tuple[str, ...] = ()  # HOST or HOST:PORT


@dataclass(frozen=True)
class Mount:
    """A read-only folder."""

    source: Path
    target: str


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    name: str  # unique to this attempt, and fit to name a container
    agent_dir: Path
    start_script: str  # relative to the agent's folder
    arguments: Sequence[str] = field(repr=False)
    environment: Mapping[str, str] = field(repr=False)  # has secrets; the sandbox adds the *_DIRs
    data: Path  # the task's public side
    run_dir: Path  # gets submission/, logs/, code/, console.log and network.jsonl
    scratch: Path  # an empty folder on disk, for /tmp, $HOME and /home/agent
    validate: Callable[[Path], str | None]  # why a file is invalid, in words safe for the agent
    largest_upload: int
    hidden: Sequence[Path] = ()  # must stay out of sight, even inside a folder that is shown
    secrets: Sequence[str] = field(default=(), repr=False)  # blanked in console.log
    withheld_keys: Sequence[str] = field(default=(), repr=False)  # blanked in the agent's config
    mounts: Sequence[Mount] = ()
    network: Network = Network()
    limits: Limits = Limits()
    gpus: Sequence[str] = ()
    image: str | None = None
    privileged: bool = False
    container_config: Mapping[str, Any] = field(default_factory=dict)
    retain: bool = False


@dataclass(frozen=True)
class Exit:
    code: int
    out_of_memory: bool = False


class Sandbox(Protocol):
    """One run of an agent, with its validator and its proxy."""

    def start(self) -> None: ...

    def wait(self, seconds: float) -> Exit | None:
        """None while the agent still runs."""

    def stop(self, grace_seconds: float) -> None:
        """TERM, then KILL, the whole process tree, and clear up. Harmless to repeat."""


class Engine(Protocol):
    """Makes sandboxes of one kind."""

    name: SandboxName
    is_isolated: bool
    enforces: frozenset[str]  # the fields of `Limits` that it can hold an agent to

    def check(self) -> str:
        """The engine's version, or an error that says how to get it working."""

    def image_digest(self, image: str | None) -> str | None:
        """None for an engine without images. A missing image is an error."""

    def visible_gpus(self, spec: RunSpec) -> list[str]:
        """The GPUs that a sandbox made from `spec` sees, as `nvidia-smi -L` lists them."""

    def create(self, spec: RunSpec) -> Sandbox: ...

    def remove_leftovers(self, name: str) -> None:
        """Remove what a killed runner left of the sandbox of that name."""
