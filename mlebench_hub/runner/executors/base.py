"""What the runner asks of an executor, and the options that all executors read."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypedDict

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.batch import Outcome
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.folder import RunGroup
from mlebench_hub.groups.plan import Placement, Plan
from mlebench_hub.runner.attempts.work import GroupWork
from mlebench_hub.settings import PathLike

Check = Callable[[], object]  # raises what would stop every run, and logs lesser matters
Step = Callable[[Sequence[Task]], list[Outcome]]  # it must survive pickling


class PlacementOptions(TypedDict, total=False):
    """Where runs go, and how many at a time. A key that is absent or None is not given."""

    executor: str | None
    n_workers: int | None
    gpus: str | int | Sequence[int | str] | None
    scratch_dir: PathLike | None
    slurm_config: PathLike | None
    slurm: Mapping[str, Any] | None


class Job(NamedTuple):
    """A job that waits or runs."""

    id: str
    run_id: str | None  # None for other work, such as the report
    waiting_for: str | None


class NotSubmitted(UsageError):
    """The scheduler took none of the jobs."""


class Executor(Protocol):
    """The side that starts work. The side that does it is a `Node`."""

    default_sandbox: str | None
    runs_here: bool  # whether the runs use this machine, and so its network

    def place(self, options: PlacementOptions, earlier: Placement) -> Placement:
        """The earlier placement, with what the options change."""

    def choose_gpus(
        self, options: PlacementOptions, placement: Placement, asked: int | None, has_profile: bool
    ) -> tuple[Placement, int]:
        """The GPUs of a new group, and how many of them each run gets."""

    def runs_at_once(self, plan: Plan) -> int: ...

    def checks(self, plan: Plan) -> Iterator[Check]: ...

    def start(self, work: Sequence[GroupWork]) -> None:
        """Run or submit the runs in one queue, and have the reports written.

        The caller holds the groups' locks.
        """

    def jobs(self, group: RunGroup) -> list[Job]:
        return []

    def cancel(self, jobs: Sequence[Job]) -> None:
        return None

    def run_tasks(
        self, name: str, step: Step, tasks: Sequence[Task], placement: Placement, data_dir: Path
    ) -> list[Outcome]:
        """Do, or submit, other work on tasks, such as preparing them."""


def workers_in(options: PlacementOptions) -> int | None:
    if (workers := options.get("n_workers")) is not None and workers < 1:
        raise UsageError(f"{workers} workers would run nothing.", hint="Give 1 or more.")
    return workers


def gpus_in(options: PlacementOptions) -> str | None:
    if (gpus := options.get("gpus")) is None:
        return None
    return str(gpus).strip() if isinstance(gpus, str | int) else ",".join(map(str, gpus))


def scratch_dir_in(options: PlacementOptions) -> str | None:
    """A path that starts with a variable is expanded later, on the node."""
    if (folder := options.get("scratch_dir")) is None:
        return None
    return str(folder if str(folder).startswith("$") else Path(folder).expanduser().absolute())
