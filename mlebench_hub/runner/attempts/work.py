"""What one command has to run of a group, and the order in which several groups take turns."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mlebench_hub.groups.folder import RunFolder, RunGroup
from mlebench_hub.groups.plan import Plan


class GroupWork(NamedTuple):
    group: RunGroup
    plan: Plan
    runs: Sequence[RunFolder]
    unlock: Callable[[], None] = lambda: None  # gives up the group's lock before the command ends


def in_turns(work: Sequence[GroupWork]) -> list[tuple[RunGroup, RunFolder]]:
    """Seed by seed and task by task, so that groups that are stopped early still compare."""
    places = {
        one.group.run(planned.run_id): (planned.seed, position)
        for one in work
        for position, planned in enumerate(one.plan.runs)
    }
    runs = [(one.group, run) for one in work for run in one.runs]
    return sorted(runs, key=lambda pair: places[pair[1]])


def with_all_runs(plans: Sequence[Plan]) -> list[Plan]:
    """Each plan as if it had the runs of all, for asking how many may go at a time."""
    runs = [run for plan in plans for run in plan.runs]
    return [plan.model_copy(update={"runs": runs}) for plan in plans]
