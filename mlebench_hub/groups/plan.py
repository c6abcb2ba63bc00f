"""What a group was asked to do, kept so that any process on any node can go on with it."""

import hashlib
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, JsonValue

from mlebench_hub.catalog import Catalog, Task
from mlebench_hub.catalog.task import V1
from mlebench_hub.common.versioned import Versioned
from mlebench_hub.datadir.definitions import open_catalog
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.cluster import Cluster
from mlebench_hub.groups.models import (
    DEFAULT_PATIENCE_SECONDS,
    Model,
    ModelServer,
    Price,
    ProviderName,
)

MAX_RUNS = 10_000
OBFUSCATED_FILES = ("instructions_obfuscated.txt", "description_obfuscated.md")


class RunLimits(BaseModel, frozen=True):
    """What one run may use. None is no limit, and sizes are in bytes."""

    time_limit_seconds: int
    gpus: int = 0
    cpus: float | None = None
    memory: int | None = None
    shm: int | None = None
    disk: int | None = None


@dataclass(frozen=True)
class Network:
    mode: Literal["none", "open", "allowlist"] = "none"
    allowed_hosts: tuple[str, ...] = ()  # HOST or HOST:PORT


@dataclass(frozen=True)
class Mount:
    """A read-only folder."""

    source: Path
    target: str


class AgentCopy(BaseModel, frozen=True):
    """Describes the copy of the agent's folder that the group keeps."""

    digest: str
    files_with_keys: list[str] = []  # their keys are blanked in the copy


class TaskTexts(NamedTuple):
    instructions: str
    description: str

    @property
    def digest(self) -> str:
        content = f"{self.instructions}\0{self.description}".encode()
        return f"sha256:{hashlib.sha256(content).hexdigest()}"


class ObfuscatedTexts(BaseModel, frozen=True):
    """The user's texts, which replace the instructions and each task's description."""

    instructions: str
    descriptions: dict[str, str]

    def for_task(self, task_id: str) -> TaskTexts:
        return TaskTexts(self.instructions, self.descriptions[task_id])


class Setup(BaseModel, frozen=True):
    """What all runs of a group share, and keep however often it is resumed."""

    name: str | None = None  # the label that the user gave the group
    agent_id: str
    agent: str  # finds it again
    agent_config: dict[str, JsonValue] = {}  # with the names of secrets, never their values
    agent_copy: AgentCopy | None = None
    sandbox: str
    image: str | None
    image_digest: str | None = None
    limits: RunLimits
    profile: str | None = None
    network: Network = Network()
    mounts: list[Mount] = []
    container_config: dict[str, JsonValue] = {}
    retain: bool = False
    settings: dict[str, str] = {}  # they override the agent's kwargs and env_vars
    variables: dict[str, str] = {}  # the value of each `${{ env.NAME }}` that is no key
    obfuscated: ObfuscatedTexts | None = None
    models: list[Model] = []
    model_servers: dict[ProviderName, ModelServer] = {}
    model_prices: dict[str, Price] = {}  # by PROVIDER/NAME; the others come from a library
    model_patience: int = DEFAULT_PATIENCE_SECONDS
    max_cost: float | None = None  # in dollars, for each run
    max_tokens: int | None = None
    data_dir: Path
    task_dirs: list[Path]
    edition: str
    v1_data: list[str] = []  # the tasks that run on their published files although it is `fixed`

    @property
    def agent_folder(self) -> Path:
        return Path(self.agent.removesuffix(f":{self.agent_id}"))

    def catalog(self) -> Catalog:
        return open_catalog(self.task_dirs, self.data_dir)

    def data_edition(self, task_id: str) -> str:
        return V1 if task_id in self.v1_data else self.edition


class Placement(BaseModel, frozen=True):
    """Where and how many at a time. A resume may change it."""

    executor: str = "local"
    workers: int | None = None
    gpus: list[str] = []  # on this machine; Slurm chooses its own
    scratch_dir: str | None = None  # variables in it are those of the node
    cluster: Cluster = Cluster()


class PlannedRun(BaseModel, frozen=True):
    run_id: str
    task: str
    seed: int


class Plan(Versioned, frozen=True):
    created_at: datetime
    setup: Setup
    placement: Placement
    runs: list[PlannedRun]

    @property
    def task_ids(self) -> list[str]:
        return list(dict.fromkeys(run.task for run in self.runs))

    def find_tasks(self) -> list[Task]:
        return list(map(self.setup.catalog().get, self.task_ids))


def plan_runs(tasks: Sequence[str], seeds: range) -> list[PlannedRun]:
    """Seed by seed, so that a group that is stopped early still has whole seeds."""
    if not seeds or seeds.start < 0:
        raise UsageError(
            "There must be a seed, and none below 0.", hint="Give --n-seeds 1 or more."
        )
    if (seeds.stop - seeds.start) * len(tasks) > MAX_RUNS:
        raise UsageError(f"A group has {MAX_RUNS:,} runs at most.", hint="Lower --n-seeds.")
    return [
        PlannedRun(run_id=f"{task}_{uuid.uuid4()}", task=task, seed=seed)
        for seed in seeds
        for task in tasks
    ]
