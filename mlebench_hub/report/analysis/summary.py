"""From one agent's runs to its report."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.task import FIXED
from mlebench_hub.common.wording import quoted
from mlebench_hub.errors import MLEBenchHubError, explain
from mlebench_hub.report import model
from mlebench_hub.report.analysis import checks, statistics
from mlebench_hub.report.analysis.published import published_leaderboard
from mlebench_hub.report.analysis.scope import Scope, Subset
from mlebench_hub.report.analysis.seeds import Grid, SeedPolicy, assign_seeds, make_grid
from mlebench_hub.report.analysis.standings import find_leaderboard, task_result
from mlebench_hub.report.inputs.reading import LoadedRuns
from mlebench_hub.report.inputs.runs import GradedRun, Ungraded, is_custom
from mlebench_hub.report.model import MEASURES, Figures, Notice, Refusal, Report, SubsetResult


class System:
    """One agent's runs by task and seed. Each subset has either a grid or a refusal."""

    def __init__(
        self, loaded: LoadedRuns, scope: Scope, subsets: Sequence[Subset], policy: SeedPolicy
    ) -> None:
        self.runs, seed_warnings = assign_seeds(loaded.runs, scope)
        self.grids: dict[Subset, Grid] = {}
        self.refusals: dict[Subset, Refusal] = {}
        for subset in subsets:
            grid = make_grid(subset.tasks, self.runs, policy)
            grid = self._refuse_ungraded(subset, grid, loaded.ungraded, scope) or grid
            if isinstance(grid, Grid):
                self.grids[subset] = grid
            else:
                self.refusals[subset] = grid
        self.warnings = [
            *checks.check_conditions(scope.tasks_of(subsets), self.runs),
            *loaded.warnings,
            *seed_warnings,
            *checks.check_tasks(scope.tasks_of(subsets), self.runs, scope),
            *checks.check_grids(self.grids),
        ]

    def _refuse_ungraded(
        self, subset: Subset, grid: Grid | Refusal, ungraded: Sequence[Ungraded], scope: Scope
    ) -> Refusal | None:
        """A run that was not graded is no failure, so the gap that it leaves is never padded."""
        if isinstance(grid, Grid):
            seeds = set(grid.seeds)
            gaps = {task for task in subset.ids if seeds - set(self.runs.get(task, ()))}
        else:
            gaps = set(subset.ids) - set(self.runs)
        errors = {}
        for one in ungraded if gaps else ():
            task = scope.task(one.task).id if one.task else None
            may_be_any_task = task is None or task in scope.unknown  # its id may be mistyped
            if task in gaps or (may_be_any_task and isinstance(grid, Grid)):
                errors[task] = one.error or ""
        if not errors:
            return None
        of = f" of {quoted(named)}" if (named := list(filter(None, errors))) else ""
        message = f"Some runs{of} have no grade. {next(iter(errors.values()))}".strip()
        return Refusal(reason="not_graded", message=message)


def reference_tasks(*grids: Grid) -> list[Task]:
    """For runs graded in `fixed`: the tasks on which each run also has the reference's verdict."""
    runs = [(task, run) for grid in grids for task, run in grid.runs]
    without = {task.id for task, run in runs if run.by_reference(task) is None}
    if not any(run.edition == FIXED and task.id not in without for task, run in runs):
        return []
    return [task for task in grids[0].tasks if task.id not in without and not is_custom(task)]


def by_reference(grid: Grid, tasks: Sequence[Task]) -> Grid:
    return replace(grid, tasks=tasks).regraded(GradedRun.by_reference)


def summarise(
    loaded: LoadedRuns, scope: Scope, subsets: Sequence[Subset], policy: SeedPolicy, data_dir: Path
) -> Report:
    checks.require_one_edition(loaded.runs, subsets, scope)
    system = System(loaded, scope, subsets, policy)
    tasks = []
    for task in scope.tasks_of(subsets):
        leaderboard = None
        # An unknown task's id is any text from a file, and must not become a path.
        if task.id in system.runs and task.id not in scope.unknown:
            try:
                leaderboard = find_leaderboard(task, data_dir)
            except (MLEBenchHubError, OSError) as error:
                message = f"{task.id} has no percentiles. {explain(error)}"
                system.warnings.append(Notice(kind="unreadable_leaderboard", message=message))
        tasks.append(task_result(task, system.runs.get(task.id, {}), leaderboard))
    published, leaderboard_note = published_leaderboard(system.grids)
    return Report(
        pad_missing=policy.pad_missing,
        warnings=system.warnings,
        edition_note=checks.edition_note(run for one in system.grids.values() for run in one.runs),
        inputs=loaded.inputs,
        subsets=[_subset_result(subset, system) for subset in subsets],
        tasks=tasks,
        published=published,
        methods=list(dict.fromkeys(loaded.methods)),
        leaderboard_note=leaderboard_note,
    )


def _subset_result(subset: Subset, system: System) -> SubsetResult:
    result = partial(
        SubsetResult,
        name=subset.name,
        title=subset.title,
        tasks=subset.ids,
        missing_tasks=[task for task in subset.ids if task not in system.runs],
        faulty_tasks=[task.id for task in subset.tasks if _is_faulty(task)],
    )
    if (grid := system.grids.get(subset)) is None:
        return result(refusal=system.refusals[subset])
    figures = _figures(grid)

    def figures_on(tasks: list[Task]) -> Figures | None:
        if len(tasks) == len(grid.tasks):
            return figures
        return _figures(replace(grid, tasks=tasks)) if tasks else None

    has_repairs = any(run.has_repair for _, run in grid.runs)
    shared = reference_tasks(grid)
    shared_ids = {task.id for task in shared}
    return result(
        figures=figures,
        without_faulty_tasks=figures_on([task for task in grid.tasks if not _is_faulty(task)]),
        repaired=_figures(grid.regraded(GradedRun.repaired)) if has_repairs else None,
        unrepaired_runs=sum(run.repaired(task) is None for task, run in grid.runs),
        reference=_figures(by_reference(grid, shared)) if shared else None,
        fixed_on_reference_tasks=figures_on(shared),
        tasks_without_reference=[task for task in subset.ids if shared and task not in shared_ids],
    )


def _is_faulty(task: Task) -> bool:
    """Whether a medal on this task may come from a leak or from a fault in its grader."""
    return any(quirk.kind in ("leak", "grader") for quirk in task.quirks)


def _figures(grid: Grid) -> Figures:
    successes = grid.successes
    resampled = statistics.resampled_rates(successes)
    chances = statistics.pass_at_k(successes[MEASURES.index("any_medal")])
    histories = [
        [(one.elapsed_seconds, run.medal_for(one.score, task) is not None) for one in run.snapshots]
        for task, run in grid.runs
        if run.snapshots
    ]
    return Figures(
        task_count=len(grid.tasks),
        seeds=grid.seeds,
        rates=dict(zip(MEASURES, map(_rate, successes, resampled), strict=True)),
        pass_at_k=[model.PassAtK(k=k, any_medal=rate) for k, rate in enumerate(chances, start=1)],
        runs_with_snapshots=len(histories),
        over_time=[
            model.Moment(elapsed_seconds=time, any_medal=100 * medals / grid.size)
            for time, medals in statistics.running_count(histories).items()
        ],
        **grid.counts,
    )


def _rate(successes: statistics.Bools, resampled: statistics.Floats) -> model.Rate:
    mean, error = statistics.mean_rate(successes), statistics.standard_error(successes)
    margin = statistics.NORMAL_95 * error
    return model.Rate(
        mean=mean,
        standard_error=error,
        seed_interval=(mean - margin, mean + margin),
        task_interval=statistics.central_95(resampled),
        per_seed=statistics.per_seed(successes).tolist(),
    )
