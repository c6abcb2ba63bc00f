"""The record of one attempt at a run: what it was given, and how it ended."""

import re
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field, JsonValue

from mlebench_hub.common.versioned import Versioned
from mlebench_hub.datadir.stamps import DataVersion, Origin
from mlebench_hub.groups.plan import Network, RunLimits

Status = Literal[
    "pending",
    "running",
    # The agent had its chance, so these are graded and never tried again unasked.
    "finished",
    "timed_out",
    "out_of_memory",
    "out_of_disk",
    "over_budget",
    "crashed",
    # These say nothing about the agent.
    "engine_fault",
    "disk_fault",
    "data_fault",
    "model_fault",
    "not_started",
    "interrupted",
    "cancelled",
]
RESULTS: tuple[Status, ...] = (
    *("finished", "timed_out", "out_of_memory", "out_of_disk", "over_budget", "crashed"),
)
FAULTS: tuple[Status, ...] = ("engine_fault", "disk_fault", "data_fault", "model_fault")
LOST: tuple[Status, ...] = (*FAULTS, "not_started", "interrupted")  # to the environment


class Machine(BaseModel, frozen=True):
    architecture: str
    cpus: int  # those that the runner may use
    memory: int  # bytes
    gpus: list[str]  # in a run's record, those that the sandbox saw
    free_disk: int | None = None  # bytes in the run's scratch folder, when the run began

    @property
    def gpu_names(self) -> list[str]:
        """Without the index and the UUID that `nvidia-smi -L` adds."""
        return [re.sub(r"^GPU \d+: | \(UUID: .*", "", gpu) for gpu in self.gpus]


class DataUsed(BaseModel, frozen=True):
    version: DataVersion
    content: str | None = None  # the public side's digest
    labels_digest: str | None = None  # of the answers file, if the runner could read it
    origin: Origin | None = None
    has_stand_in_description: bool = False  # it was prepared offline


class Conditions(BaseModel, frozen=True):
    """What an attempt really had, which may be less than was asked for."""

    agent_id: str
    agent_config: dict[str, JsonValue]  # with the names of secrets, never their values
    agent_digest: str | None = None  # of the group's copy
    sandbox: str
    sandbox_version: str
    isolated: bool
    image: str | None
    image_digest: str | None
    base_image: str | None = None  # mlebench-env or mlebench-env-slim, if it was built on one
    limits: RunLimits
    profile: str | None
    deviations: list[str]  # from the standard profile
    hardware: Machine
    network: Network
    model_servers: dict[str, str] = {}  # the address for each provider, with --model
    mounts: list[str]
    data: DataUsed
    obfuscated_texts: str | None = None  # with --obfuscated, the digest of this run's two texts
    mlebench_hub_version: str


class Worker(BaseModel, frozen=True):
    """The process that watches over an attempt, and what it would leave if it were killed."""

    host: str
    pid: int
    slurm_job: str | None
    sandbox_name: str
    scratch: str


class Usage(BaseModel, frozen=True):
    """What an attempt asked of its models."""

    requests: int = 0
    failed_requests: int = 0
    # Those whose tokens the server did not report, so that they were estimated from the text.
    estimated_requests: int = Field(default=0, exclude_if=lambda count: not count)
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None  # None where a price is unknown

    def __add__(self, other: "Usage") -> "Usage":
        sums = {name: value + getattr(other, name) for name, value in self if name != "cost_usd"}
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return Usage(**sums, cost_usd=round(sum(costs), 12) if len(costs) == 2 else None)


class KeptSubmission(BaseModel, frozen=True):
    elapsed_seconds: float
    file: str  # in the run's snapshots/


class EarlierAttempt(BaseModel, frozen=True):
    """In brief; its files and its whole record are in `attempts/<attempt>/`."""

    attempt: int
    status: Status
    detail: str | None


class RunRecord(Versioned, frozen=True):
    run_id: str
    task: str
    seed: int
    attempt: int = 1
    status: Status = "pending"  # once the attempt has ended, the cause of its exit
    detail: str | None = None
    exit_code: int | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    elapsed_seconds: float | None = None
    conditions: Conditions | None = None
    worker: Worker | None = None
    usage: Usage | None = None  # None without --model
    snapshots: list[KeptSubmission] = Field(default_factory=list)
    earlier_attempts: list[EarlierAttempt] = Field(default_factory=list)

    @property
    def has_result(self) -> bool:
        return self.status in RESULTS

    @property
    def is_success(self) -> bool:
        """In the reference's sense: the agent ran to its end, whatever it submitted."""
        return self.status in ("finished", "timed_out", "over_budget")


def now() -> datetime:
    return datetime.now(UTC)
