"""Where work is started: on this machine, or as jobs on a cluster."""

from mlebench_hub.common.wording import one_of
from mlebench_hub.groups.folder import RunGroup
from mlebench_hub.groups.plan import Placement
from mlebench_hub.runner.executors.base import Executor, Job, PlacementOptions
from mlebench_hub.runner.executors.local import LocalExecutor
from mlebench_hub.runner.executors.slurm import SlurmExecutor

EXECUTORS: dict[str, type[Executor]] = {"local": LocalExecutor, "slurm": SlurmExecutor}


def executor_of(placement: Placement) -> Executor:
    return EXECUTORS[one_of("executor", placement.executor, EXECUTORS)]()


def choose_placement(options: PlacementOptions, earlier: Placement | None = None) -> Placement:
    """What the options do not give stays as it was, unless the executor changes."""
    earlier = earlier or Placement()
    name = one_of("executor", options.get("executor") or earlier.executor, EXECUTORS)
    if name != earlier.executor:
        earlier = Placement(executor=name)
    return executor_of(earlier).place(options, earlier)


def live_jobs(group: RunGroup) -> list[Job]:
    """Every executor is asked, because a resume may have switched to another."""
    return [job for executor in EXECUTORS.values() for job in executor().jobs(group)]


def cancel_jobs(group: RunGroup, run_ids: set[str | None]) -> None:
    """Cancel the jobs of these runs. None stands for the group's other jobs."""
    for executor in (kind() for kind in EXECUTORS.values()):
        executor.cancel([job for job in executor.jobs(group) if job.run_id in run_ids])
