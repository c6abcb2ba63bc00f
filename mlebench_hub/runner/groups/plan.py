"""What a group was asked to do, kept so that any process on any node can go on with it."""

import json
import re
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, JsonValue

from mlebench_hub.catalog.task import V1
from mlebench_hub.errors import UsageError
from mlebench_hub.files import write_atomically
from mlebench_hub.runner.groups.group import METADATA, PLAN, Run, RunGroup
from mlebench_hub.runner.groups.records import RunLimits, RunRecord
from mlebench_hub.runner.sandboxes.base import Mount, Network, SandboxName
from mlebench_hub.runner.slurm.cluster import Cluster
from mlebench_hub.staging import exclusive
from mlebench_hub.stamps import Versioned

Executor = Literal["local", "slurm"]

MOST_RUNS = 10_000


class Setup(BaseModel, frozen=True):
    """What all runs of a group share, and keep however often it is resumed."""

    agent_id: str
    agent: str  # finds it again
    sandbox: SandboxName
    image: str | None
    limits: RunLimits
    profile: str | None
    network: Network
    mounts: list[Mount]
    container_config: dict[str, JsonValue]
    retain: bool
    data_dir: Path
    task_dirs: list[Path]
    edition: str
    v1_data: list[str] = []  # the tasks that run on their published files although it is `fixed`

    def data_edition(self, task_id: str) -> str:
        return V1 if task_id in self.v1_data else self.edition


class Placement(BaseModel, frozen=True):
    """Where and how many at a time. A resume may change it."""

    executor: Executor = "local"
    workers: int | None = None
    gpus: list[str] = []  # on this machine; Slurm chooses its own
    scratch_dir: str | None = None  # variables in it are those of the node
    cluster: Cluster = Cluster()


class PlannedRun(BaseModel, frozen=True):
    run_id: str
    task: str
    seed: int

    @property
    def first_record(self) -> RunRecord:
        return RunRecord(run_id=self.run_id, task=self.task, seed=self.seed)


class Plan(Versioned, frozen=True):
    created_at: datetime
    setup: Setup
    placement: Placement
    runs: list[PlannedRun]


def plan_runs(tasks: Sequence[str], first_seed: int, count: int) -> list[PlannedRun]:
    """Seed by seed, so that a group that is stopped early still has whole seeds."""
    if count < 1 or first_seed < 0:
        raise UsageError(
            "There must be a seed, and none below 0.", hint="Give --n-seeds 1 or more."
        )
    if count * len(tasks) > MOST_RUNS:
        raise UsageError(f"A group has {MOST_RUNS:,} runs at most.", hint="Lower --n-seeds.")
    return [
        PlannedRun(run_id=f"{task}_{uuid.uuid4()}", task=task, seed=seed)
        for seed in range(first_seed, first_seed + count)
        for task in tasks
    ]


def create_group(run_dir: Path, plan: Plan) -> RunGroup:
    run_dir.mkdir(parents=True, exist_ok=True)
    group = RunGroup(_new_folder(run_dir, re.sub(r"[^\w.-]", "-", plan.setup.agent_id)))
    for planned in plan.runs:
        Run(group.folder / planned.run_id).write_record(planned.first_record)
    write_plan(group, plan)
    note_success(group, plan, {})
    return group


def read_plan(group: RunGroup) -> Plan:
    path = group.folder / PLAN
    if not group.is_ours:
        raise UsageError(
            f"{group.folder} has no {PLAN}, so `mlebench-hub run` did not start it.",
            hint="`grade` and `report` can still read it.",
        )
    return Plan.parse(path.read_bytes(), path, hint="Restore it from a backup.")


def write_plan(group: RunGroup, plan: Plan) -> None:
    write_atomically(group.folder / PLAN, plan.as_bytes())


def note_success(group: RunGroup, plan: Plan, changes: Mapping[str, bool]) -> None:
    """Keep the reference's `metadata.json` up to date, for the tools that read it."""
    path = group.folder / METADATA
    with exclusive(group.folder / ".metadata.lock"):
        runs = {planned.run_id: {"success": False} for planned in plan.runs}
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            runs |= json.loads(path.read_bytes())["runs"]
        runs |= {run_id: {"success": success} for run_id, success in changes.items()}
        created_at = group.folder.name.partition("_run-group_")[0]
        metadata = {"run_group": group.folder.name, "created_at": created_at, "runs": runs}
        write_atomically(path, f"{json.dumps(metadata, indent=4)}\n".encode())


def _new_folder(run_dir: Path, agent: str) -> Path:
    while True:
        timestamp = time.strftime("%Y-%m-%dT%H-%M-%S-GMT", time.gmtime())
        try:
            (folder := run_dir / f"{timestamp}_run-group_{agent}").mkdir()
        except FileExistsError:
            time.sleep(0.1)
        else:
            return folder
