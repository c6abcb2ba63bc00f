"""Which runs may be counted together, and what a reader must know before trusting the figures."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.task import FIXED
from mlebench_hub.common.wording import pluralize, quote, quoted
from mlebench_hub.errors import DataError
from mlebench_hub.groups.logs import format_refused_hosts
from mlebench_hub.report.analysis.scope import Scope, Subset
from mlebench_hub.report.analysis.seeds import Grid, LostByTask, RunsByTask
from mlebench_hub.report.inputs.runs import GradedRun, causes, is_custom
from mlebench_hub.report.model import RESUME_HINT, Notice

RECOMMENDED_SEEDS = 3


def require_one_edition(runs: Iterable[GradedRun], subsets: Sequence[Subset], scope: Scope) -> None:
    """All runs must have had one edition's graders, and a task's runs one edition's data."""
    ids = {task for subset in subsets for task in subset.ids}
    graders: dict[str, str] = {}  # the first file of each edition
    data: defaultdict[str, dict[str, str]] = defaultdict(dict)  # the same, for each task
    for run in runs:
        if (task := scope.task(run.competition_id)).id in ids:
            graders.setdefault(run.edition, run.file)
            if edition := run.edition_of_data(task):
                data[task.id].setdefault(edition, run.file)
    if len(graders) > 1:
        raise DataError(
            f"The runs were graded in different editions, which do not mix: {_where(graders)}.",
            hint="Report each edition separately, or grade all runs again into a new folder with "
            "`mlebench-hub grade --edition EDITION --output-dir DIR`, and use that folder.",
        )
    for task_id, editions in data.items():
        if len(editions) > 1:
            raise DataError(
                f"The runs of {task_id} had different editions of its data: {_where(editions)}.",
                hint="Report each edition separately, or choose tasks with --task or --subset.",
            )


def edition_note(runs: Iterable[tuple[Task, GradedRun]]) -> str | None:
    if any(run.edition == FIXED and not is_custom(task) for task, run in runs):
        return (
            "Figures of the edition fixed do not compare with published ones, since it repairs "
            "data and graders. Its medal thresholds still come from Kaggle."
        )
    return None


def check_conditions(tasks: Sequence[Task], runs: RunsByTask) -> Iterator[Notice]:
    ran = [(task.id, run) for task in tasks for run in runs.get(task.id, {}).values()]
    if ids := [task for task, run in ran if run.unverified_data]:
        message = (
            f"Unverified data in {pluralize(len(ids), 'run')}, of {quoted(dict.fromkeys(ids))}: it "
            "was not checked, as with --skip-verification, and may not be the benchmark's."
        )
        yield Notice(kind="unverified_data", message=message)
    if ids := [task for task, run in ran if run.leak]:
        message = (
            f"The public data held the answers in {pluralize(len(ids), 'run')}, of "
            f"{quoted(dict.fromkeys(ids))}: only its code shows whether an agent copied them."
        )
        yield Notice(kind="public_answers", message=message)
    if ids := [task for task, run in ran if run.isolated is False]:
        message = (
            f"The agent was not isolated in {pluralize(len(ids), 'run')}, of "
            f"{quoted(dict.fromkeys(ids))}: it could have read the labels."
        )
        yield Notice(kind="not_isolated", message=message)


def check_lost(tasks: Sequence[Task], runs: RunsByTask, lost: LostByTask) -> Iterator[Notice]:
    if found := [one for task in tasks for one in lost.get(task.id, {}).values()]:
        message = (
            f"The rates leave out {pluralize(len(found), 'run')} lost to the environment "
            f"({causes(found)})."
        )
        if ids := [task.id for task in tasks if task.id in lost and task.id not in runs]:
            message += f" No run is left of {quoted(ids)}, so the rates are over the other tasks."
        yield Notice(kind="lost", message=f"{message} {RESUME_HINT}")


def check_refused_hosts(tasks: Sequence[Task], runs: RunsByTask) -> Iterator[Notice]:
    facts = (run.facts for task in tasks for run in runs.get(task.id, {}).values())
    if message := format_refused_hosts(one.refused_hosts for one in facts if one):
        yield Notice(kind="refused_hosts", message=message)


def check_tasks(tasks: Sequence[Task], runs: RunsByTask, scope: Scope) -> Iterator[Notice]:
    ran = [(task, runs[task.id].values()) for task in tasks if task.id in runs]
    if ids := [task.id for task, _ in ran if task.id in scope.unknown]:
        message = (
            f"The catalog does not know {quoted(ids)}, taken here as custom. "
            "Give --task-dir, so that custom tasks without a run count too."
        )
        yield Notice(kind="unknown_task", message=message)
    if ids := [task.id for task, own in ran if not all(_same_thresholds(run, task) for run in own)]:
        message = (
            f"Runs of {quoted(ids)} were graded against thresholds that differ from the catalog's "
            "or from each other. Their medals count as recorded; grade them again to be sure."
        )
        yield Notice(kind="other_thresholds", message=message)
    if ids := [task.id for task, _ in ran if task.thresholds is None]:
        message = f"No medals are defined for {quoted(ids)}, where every run counts as without one."
        yield Notice(kind="no_medals", message=message)


def check_grids(grids: Mapping[Subset, Grid]) -> Iterator[Notice]:
    few, padded, surplus = [], [], []
    for subset, grid in grids.items():
        if len(grid.seeds) < RECOMMENDED_SEEDS:
            few.append(subset.title)
        if missing := grid.size - len(grid.runs):
            padded.append(f"{subset.title} ({missing:,} of {grid.size:,})")
        if unused := sum(len(grid.source.get(task, ())) for task in subset.ids) - len(grid.runs):
            surplus.append(f"{subset.title} ({pluralize(unused, 'run')})")
    if few:
        message = f"Fewer than three seeds in {_listed(few)}: the standard error says little there."
        yield Notice(kind="few_seeds", message=f"{message} Run at least three.")
    if padded:
        message = f"Missing runs were padded, and count as failures, in {_listed(padded)}."
        yield Notice(kind="padded", message=message)
    if surplus:
        yield Notice(kind="surplus", message=f"Surplus seeds are left out of {_listed(surplus)}.")


def _same_thresholds(run: GradedRun, task: Task) -> bool:
    if run.thresholds is None or task.thresholds is None:
        return run.thresholds == task.thresholds
    are_close = map(math.isclose, vars(run.thresholds).values(), vars(task.thresholds).values())
    return run.is_lower_better in (None, task.lower_is_better) and all(are_close)


def _where(files: Mapping[str, str]) -> str:
    return " and ".join(f"{quote(edition)} in {file}" for edition, file in sorted(files.items()))


def _listed(subsets: Sequence[str], limit: int = 4) -> str:
    more = f" and {pluralize(len(subsets) - limit, 'other subset')}" if subsets[limit:] else ""
    return ", ".join(subsets[:limit]) + more
