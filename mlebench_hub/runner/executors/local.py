"""Running on this machine, with one thread per worker."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.batch import Outcome
from mlebench_hub.common.wording import pluralize
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.folder import RunGroup
from mlebench_hub.groups.plan import Placement, Plan, Setup
from mlebench_hub.groups.profile import warn_of_deviations
from mlebench_hub.runner.attempts.work import GroupWork, with_all_runs
from mlebench_hub.runner.executors import base
from mlebench_hub.runner.executors.base import Check, Executor, PlacementOptions, Step
from mlebench_hub.runner.machine.gpus import ALL_GPUS, GpuPool, available_gpus, parse_gpus
from mlebench_hub.runner.machine.hardware import require_cuda_device, this_machine
from mlebench_hub.runner.sandboxes import find_engine

log = logging.getLogger(__name__)

SCRATCH = ".scratch"  # in the group, because /tmp may be small, or in memory


class LocalExecutor(Executor):
    default_sandbox = None
    runs_here = True

    def place(self, options: PlacementOptions, earlier: Placement) -> Placement:
        if options.get("slurm_config") or any((options.get("slurm") or {}).values()):
            # Going on would start days of work on a login node.
            hint = "Add --executor slurm."
            raise UsageError("Options for Slurm were given without it.", hint=hint)
        gpus = base.gpus_in(options)
        changes = {
            "workers": base.workers_in(options) or earlier.workers,
            "gpus": earlier.gpus if gpus is None else parse_gpus(gpus),
            "scratch_dir": base.scratch_dir_in(options) or earlier.scratch_dir,
        }
        return earlier.model_copy(update=changes)

    def choose_gpus(
        self, options: PlacementOptions, placement: Placement, asked: int | None, has_profile: bool
    ) -> tuple[Placement, int]:
        """Without a list of GPUs, all of the machine's are used if anything asks for one."""
        if options.get("gpus") is None and (has_profile if asked is None else asked):
            placement = placement.model_copy(update={"gpus": available_gpus()})
            if not placement.gpus and asked == ALL_GPUS:
                log.warning("The container config asks for all GPUs, and this machine shows none.")
        if asked is None:
            return placement, min(1, len(placement.gpus))
        return placement, len(placement.gpus) if asked == ALL_GPUS else asked

    def runs_at_once(self, plan: Plan) -> int:
        per_run, runs = plan.setup.limits.gpus, len(plan.runs)
        slots = len(plan.placement.gpus) // per_run if per_run else None
        return max(1, min(plan.placement.workers or slots or 1, slots or runs, runs))

    def checks(self, plan: Plan) -> Iterator[Check]:
        yield partial(_check_engine, plan.setup)
        yield partial(GpuPool, plan.placement.gpus, plan.setup.limits.gpus)
        if plan.setup.limits.gpus:
            yield require_cuda_device
        yield partial(_warn_of_limits, plan.setup)

    def start(self, work: Sequence[GroupWork]) -> None:
        # Imported here, because `prepare` and `pull` must not wait for the graders.
        from mlebench_hub.report.pages import update_page
        from mlebench_hub.runner.attempts.dispatch import Share, run_all
        from mlebench_hub.runner.attempts.launcher import Node

        def finish(group: RunGroup) -> None:
            _remove_scratch(group)
            update_page(group)

        shares, count = [], sum(len(one.runs) for one in work)
        for one, plan in zip(work, with_all_runs([one.plan for one in work]), strict=True):
            pool = GpuPool(plan.placement.gpus, plan.setup.limits.gpus)
            workers = min(self.runs_at_once(plan), count)
            shares.append(Share(one, Node(one.group.folder / SCRATCH, pool.lease), workers))
        place = f"{len(work)} groups" if work[1:] else work[0].group.folder
        workers = max(share.workers for share in shares)
        log.info("%s, %d at a time, in %s", pluralize(count, "run"), workers, place)
        if not run_all(shares, finish, is_in_sweep=len(work) > 1):
            for one in work:
                _remove_scratch(one.group)
            raise KeyboardInterrupt

    def run_tasks(
        self, name: str, step: Step, tasks: Sequence[Task], placement: Placement, data_dir: Path
    ) -> list[Outcome]:
        return step(tasks)


def _remove_scratch(group: RunGroup) -> None:
    with suppress(OSError):
        (group.folder / SCRATCH).rmdir()


def _check_engine(setup: Setup) -> None:
    engine = find_engine(setup.sandbox)
    engine.check()
    engine.image_digest(setup.image)


def _warn_of_limits(setup: Setup) -> None:
    limits, machine = setup.limits, this_machine()
    asked = {name for name in ("cpus", "memory", "shm") if getattr(limits, name)}
    if unenforced := sorted(asked - find_engine(setup.sandbox).enforces):
        log.warning("The sandbox %s cannot limit %s.", setup.sandbox, " or ".join(unenforced))
    if machine.gpus and not limits.gpus:
        log.warning("The runs get none of this machine's GPUs. A new group gets them with --gpus.")
    available = {
        "cpus": min(limits.cpus or machine.cpus, machine.cpus),
        "memory": min(limits.memory or machine.memory, machine.memory),
    }
    warn_of_deviations(setup.profile, limits.model_copy(update=available))
