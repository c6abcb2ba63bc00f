"""The warnings: what a reader should know before trusting the figures."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple

from mlebench_hub.catalog import Task
from mlebench_hub.common.wording import pluralize, quoted
from mlebench_hub.report.analysis.scope import Scope
from mlebench_hub.report.analysis.seeds import Grid, RunsByTask
from mlebench_hub.report.inputs.runs import GradedRun
from mlebench_hub.report.model import Notice

ADVISED_SEEDS = 3


def check_conditions(tasks: Sequence[Task], runs: RunsByTask) -> Iterator[Notice]:
    ran = [(task.id, run) for task in tasks for run in runs.get(task.id, {}).values()]
    if ids := [task for task, run in ran if run.unverified_data]:
        message = (
            f"Unverified data in {pluralize(len(ids), 'run')}, of {quoted(dict.fromkeys(ids))}: it "
            "was prepared with --skip-verification, and may not be the benchmark's."
        )
        yield Notice(kind="unverified_data", message=message)
    if ids := [task for task, run in ran if run.isolated is False]:
        message = (
            f"The agent was not isolated in {pluralize(len(ids), 'run')}, of "
            f"{quoted(dict.fromkeys(ids))}: it could have read the labels."
        )
        yield Notice(kind="not_isolated", message=message)


def check_tasks(tasks: Sequence[Task], runs: RunsByTask, scope: Scope) -> Iterator[Notice]:
    runs_of = [(task, runs[task.id].values()) for task in tasks if task.id in runs]
    if ids := [task.id for task, _ in runs_of if scope.is_unknown(task)]:
        message = (
            f"The catalog does not know {quoted(ids)}, taken here as custom. "
            "Give --task-dir, so that custom tasks without a run count too."
        )
        yield Notice(kind="unknown_task", message=message)
    if ids := [task.id for task, own in runs_of if not all(_agrees(run, task) for run in own)]:
        message = (
            f"Runs of {quoted(ids)} were graded against thresholds that differ from the catalog's "
            "or from each other. Their medals count as recorded; grade them again to be sure."
        )
        yield Notice(kind="other_thresholds", message=message)
    if ids := [task.id for task, _ in runs_of if task.thresholds is None]:
        message = f"No medals are defined for {quoted(ids)}, where every run counts as without one."
        yield Notice(kind="no_medals", message=message)


def check_grids(grids: Mapping[str, Grid]) -> Iterator[Notice]:
    """Look at the subsets that have figures, by their titles."""
    if few := [title for title, grid in grids.items() if len(grid.seeds) < ADVISED_SEEDS]:
        message = (
            f"Fewer than three seeds in {_listed(few)}: the standard error says little there. "
            "Run at least three."
        )
        yield Notice(kind="few_seeds", message=message)
    if padded := [
        f"{title} ({grid.padded:,} of {grid.size:,})"
        for title, grid in grids.items()
        if grid.padded
    ]:
        message = f"Missing runs were padded, and count as failures, in {_listed(padded)}."
        yield Notice(kind="padded", message=message)
    if surplus := [
        f"{title} ({pluralize(unused, 'run')})"
        for title, grid in grids.items()
        if (unused := sum(len(grid.source.get(task, ())) for task in grid.tasks) - len(grid.runs))
    ]:
        message = f"Surplus seeds are left out of {_listed(surplus)}."
        yield Notice(kind="surplus", message=message)


def _agrees(run: GradedRun, task: Task) -> bool:
    if run.thresholds is None or task.thresholds is None:
        return run.thresholds == task.thresholds
    same_direction = run.is_lower_better in (None, task.lower_is_better)
    return same_direction and all(
        map(math.isclose, astuple(run.thresholds), astuple(task.thresholds))
    )


def _listed(subsets: Sequence[str], limit: int = 4) -> str:
    more = f" and {pluralize(len(subsets) - limit, 'other subset')}" if subsets[limit:] else ""
    return ", ".join(subsets[:limit]) + more
