"""From one system's runs to its report."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.task import FIXED
from mlebench_hub.common.wording import quoted
from mlebench_hub.groups.methods import name_leaks
from mlebench_hub.report.analysis import checks
from mlebench_hub.report.analysis.figures import figures_of
from mlebench_hub.report.analysis.published import published_leaderboard
from mlebench_hub.report.analysis.rows import Row
from mlebench_hub.report.analysis.scope import Scope, Subset
from mlebench_hub.report.analysis.seeds import (
    Grid,
    RunsByTask,
    SeedPolicy,
    assign_seeds,
    in_order_of_grading,
    lost_seeds,
    make_grid,
)
from mlebench_hub.report.analysis.standings import Leaderboards, task_result
from mlebench_hub.report.inputs.reading import LoadedRuns
from mlebench_hub.report.inputs.runs import GradedRun, is_custom
from mlebench_hub.report.model import Figures, LostRun, Notice, Refusal, Report, SubsetResult


class System:
    """One system's runs by task and seed. Each subset has either a grid or a refusal."""

    def __init__(
        self, loaded: LoadedRuns, scope: Scope, subsets: Sequence[Subset], policy: SeedPolicy
    ) -> None:
        self.loaded, self.scope, self.subsets, self.policy = loaded, scope, subsets, policy
        self.runs, seed_warnings = assign_seeds(loaded.runs, scope)
        self.lost = lost_seeds(loaded.ungraded, self.runs, scope)
        self._grids_to_compare: dict[tuple[str, ...], Grid | Refusal] = {}
        self._rows: dict[object, Row] = {}
        results = {subset: self.grid(subset.tasks) for subset in subsets}
        self.grids = {key: one for key, one in results.items() if isinstance(one, Grid)}
        self.refusals = {key: one for key, one in results.items() if isinstance(one, Refusal)}
        tasks = scope.tasks_of(subsets)
        self.warnings = [
            *checks.check_conditions(tasks, self.runs),
            *checks.check_lost(tasks, self.runs, self.lost),
            *checks.check_refused_hosts(tasks, self.runs),
            *loaded.warnings,
            *seed_warnings,
            *checks.check_tasks(tasks, self.runs, scope),
        ]

    def grid(self, tasks: Sequence[Task], runs: RunsByTask | None = None) -> Grid | Refusal:
        grid = make_grid(tasks, runs or self.runs, self.lost, self.policy)
        if isinstance(grid, Grid):
            grid = replace(grid, known_rows=self._rows)
        return self._refuse_ungraded(tasks, grid) or grid

    def grid_to_compare(self, tasks: Sequence[Task]) -> Grid | Refusal:
        """Runs without a seed are numbered by when they were graded, and not by their files."""
        if (key := tuple(task.id for task in tasks)) not in self._grids_to_compare:
            self._grids_to_compare[key] = self.grid(tasks, self._in_order_of_grading)
        return self._grids_to_compare[key]

    @cached_property
    def by_repaired(self) -> RunsByTask:
        return self._regraded(GradedRun.repaired, self.runs)

    @cached_property
    def by_reference(self) -> RunsByTask:
        return self._regraded(GradedRun.by_reference, self.runs)

    @cached_property
    def by_reference_to_compare(self) -> RunsByTask:
        return self._regraded(GradedRun.by_reference, self._in_order_of_grading)

    @cached_property
    def _in_order_of_grading(self) -> RunsByTask:
        return assign_seeds(in_order_of_grading(self.loaded.runs), self.scope)[0]

    def _regraded(
        self, grader: Callable[[GradedRun, Task], GradedRun | None], runs: RunsByTask
    ) -> RunsByTask:
        """With another grader's verdicts where it has them."""
        return {
            task.id: {seed: grader(run, task) or run for seed, run in runs[task.id].items()}
            for task in map(self.scope.task, runs)
        }

    def _refuse_ungraded(self, tasks: Sequence[Task], grid: Grid | Refusal) -> Refusal | None:
        """A run that was not graded is no failure, so the gap that it leaves is never padded."""
        if isinstance(grid, Grid):
            gaps = {
                task.id
                for task in tasks
                if set(grid.seeds).difference(
                    self.runs.get(task.id, ()), self.lost.get(task.id, ())
                )
            }
        else:
            gaps = {task.id for task in tasks} - set(self.runs)
        errors = {}
        for one in self.loaded.ungraded if gaps else ():
            task = self.scope.task(one.task).id if one.task else None
            may_be_any_task = task is None or task in self.scope.unknown  # its id may be mistyped
            if not one.is_lost and (task in gaps or (may_be_any_task and isinstance(grid, Grid))):
                errors[task] = one.error or ""
        if not errors:
            return None
        of = f" of {quoted(named)}" if (named := list(filter(None, errors))) else ""
        message = f"Some runs{of} have no grade. {next(iter(errors.values()))}".strip()
        return Refusal(reason="not_graded", message=message)


def reference_tasks(*grids: Grid) -> list[Task]:
    """For runs graded in `fixed`: the tasks on which each run also has the reference's verdict."""
    runs = [(task, run) for grid in grids for task, run in grid.runs]
    if not any(run.edition == FIXED for _, run in runs):
        return []
    without = {task.id for task, run in runs if not run.has_reference_verdict(task)}
    if all(task.id in without for task, _ in runs):
        return []
    return [task for task in grids[0].tasks if task.id not in without and not is_custom(task)]


def find_leaderboards(systems: Sequence[System], data_dir: Path) -> Leaderboards:
    scope, subsets = systems[0].scope, systems[0].subsets
    used = (folder for system in systems for folder in system.loaded.data_dirs)
    # An unknown task's id is any text from a file, and must not become a path.
    known = [task for task in scope.tasks_of(subsets) if task.id not in scope.unknown]
    return Leaderboards(known, list(dict.fromkeys([data_dir, *used])))


def summarise(name: str, system: System, leaderboards: Leaderboards) -> Report:
    tasks = system.scope.tasks_of(system.subsets)
    published, leaderboard_note = published_leaderboard(system.grids)
    unreadable = [
        Notice(kind="unreadable_leaderboard", message=message)
        for task, message in leaderboards.errors.items()
        if task in system.runs
    ]
    return Report(
        name=name,
        pad_missing=system.policy.pad_missing,
        warnings=[*system.warnings, *checks.check_grids(system.grids), *unreadable],
        edition_note=checks.edition_note(run for one in system.grids.values() for run in one.runs),
        inputs=system.loaded.inputs,
        subsets=[_subset_result(subset, system, leaderboards) for subset in system.subsets],
        tasks=[task_result(task, system.runs.get(task.id, {}), leaderboards) for task in tasks],
        published=published,
        methods=_methods(system),
        leaderboard_note=leaderboard_note,
        lost=[
            LostRun(task=task.id, seed=seed, status=one.status, error=one.error)
            for task in tasks
            for seed, one in sorted(system.lost.get(task.id, {}).items())
        ],
    )


def _methods(system: System) -> list[str]:
    """A stored paragraph may be older than the knowledge of a leak."""
    paragraphs = []
    for file, text in system.loaded.methods.items():
        ids = dict.fromkeys(run.competition_id for run in system.loaded.runs if run.file == file)
        paragraphs.append(name_leaks(text, map(system.scope.task, ids)))
    return list(dict.fromkeys(paragraphs))


def _subset_result(subset: Subset, system: System, leaderboards: Leaderboards) -> SubsetResult:
    without_result = [task for task in subset.ids if task not in system.runs]
    result = partial(
        SubsetResult,
        name=subset.name,
        title=subset.title,
        tasks=subset.ids,
        missing_tasks=[task for task in without_result if task not in system.lost],
        faulty_tasks=[task.id for task in subset.tasks if _is_faulty(task)],
    )
    if (grid := system.grids.get(subset)) is None:
        lost_tasks = [task for task in without_result if task in system.lost]
        return result(refusal=system.refusals[subset], lost_tasks=lost_tasks)
    figures = figures_of(grid, leaderboards)

    def figures_on(tasks: Sequence[Task], runs: RunsByTask = system.runs) -> Figures | None:
        if len(tasks) == len(grid.tasks) and runs is system.runs:
            return figures
        part = replace(grid, tasks=tasks, source=runs)
        return figures_of(part, leaderboards, is_official=runs is system.runs) if tasks else None

    has_repairs = any(run.has_repair for _, run in grid.runs)
    shared = reference_tasks(grid)
    shared_ids = {task.id for task in shared}
    return result(
        figures=figures,
        without_faulty_tasks=figures_on([task for task in grid.tasks if not _is_faulty(task)]),
        repaired=figures_on(grid.tasks, system.by_repaired) if has_repairs else None,
        unrepaired_runs=sum(not run.has_repaired_verdict(task) for task, run in grid.runs),
        reference=figures_on(shared, system.by_reference) if shared else None,
        fixed_on_reference_tasks=figures_on(shared),
        tasks_without_reference=[task for task in subset.ids if shared and task not in shared_ids],
        lost_tasks=list(grid.lost_tasks),
    )


def _is_faulty(task: Task) -> bool:
    """Whether a medal on this task may come from a leak or from a fault in its grader."""
    return any(quirk.kind in ("leak", "grader") for quirk in task.quirks)
