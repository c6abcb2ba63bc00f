"""From one agent's runs to its report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.task import FIXED
from mlebench_hub.common.wording import quoted
from mlebench_hub.errors import MLEBenchHubError, explain
from mlebench_hub.report.analysis import checks, comparability, statistics
from mlebench_hub.report.analysis.published import published_leaderboard
from mlebench_hub.report.analysis.scope import STANDARD, Scope, Subset, has_fault
from mlebench_hub.report.analysis.seeds import Grid, RunsByTask, SeedPolicy, assign_seeds, lay_out
from mlebench_hub.report.analysis.standings import find_leaderboard, task_result
from mlebench_hub.report.inputs.reading import LoadedRuns
from mlebench_hub.report.inputs.runs import GradedRun, Ungraded
from mlebench_hub.report.model import (
    MEASURES,
    Figures,
    Moment,
    Notice,
    PassAtK,
    Rate,
    Refusal,
    Report,
    SubsetResult,
    TaskResult,
)


class System:
    """One agent's runs, given their seeds and laid out for each subset."""

    def __init__(
        self, reading: LoadedRuns, scope: Scope, subsets: Sequence[Subset], rule: SeedPolicy
    ) -> None:
        self.runs, seed_warnings = assign_seeds([scope.respelled(run) for run in reading.runs])
        self.grids = [self._lay_out(one, rule, reading.ungraded, scope) for one in subsets]
        by_title = {
            subset.title: grid
            for subset, grid in zip(subsets, self.grids, strict=True)
            if isinstance(grid, Grid)
        }
        self.warnings = [
            *checks.check_conditions(scope.tasks_of(subsets), self.runs),
            *reading.warnings,
            *seed_warnings,
            *checks.check_tasks(scope.tasks_of(subsets), self.runs, scope),
            *checks.check_grids(by_title),
        ]

    def _lay_out(
        self, subset: Subset, rule: SeedPolicy, ungraded: Sequence[Ungraded], scope: Scope
    ) -> Grid | Refusal:
        """A run that was not graded is no failure, so the gap that it leaves is never padded."""
        grid = lay_out(subset.tasks, self.runs, rule)
        if isinstance(grid, Grid):
            seeds = set(grid.seeds)
            gaps = {task for task in subset.tasks if seeds - set(self.runs.get(task, ()))}
        else:
            gaps = set(subset.tasks) - set(self.runs)
        causes = {}
        for one in ungraded if gaps else ():
            task = scope.task(one.task) if one.task else None
            may_be_any = task is None or scope.is_unknown(task)  # its id may be mistyped
            if (task and task.id in gaps) or (may_be_any and isinstance(grid, Grid)):
                causes[task.id if task else None] = one.why
        if not causes:
            return grid
        of = f" of {quoted(named)}" if (named := list(filter(None, causes))) else ""
        message = f"Some runs{of} have no grade. {next(iter(causes.values()))}".strip()
        return Refusal(reason="not_graded", message=message)


def with_reference_verdicts(grids: Sequence[Grid], scope: Scope) -> list[str]:
    """The tasks that the reference's graders judged in every run, if those were `fixed` ones."""
    runs = [(task, run) for grid in grids for task, run in grid.runs]
    lacking = {task for task, run in runs if run.by_reference(scope.task(task)) is None}
    if not any(run.edition == FIXED and task not in lacking for task, run in runs):
        return []
    return [task for task in grids[0].tasks if task not in lacking and not scope.is_custom(task)]


def by_reference(grid: Grid, tasks: Sequence[str], scope: Scope) -> Grid:
    return replace(grid, tasks=tasks).judged_by(
        lambda task, run: run.by_reference(scope.task(task))
    )


def summarise(
    reading: LoadedRuns, scope: Scope, subsets: Sequence[Subset], rule: SeedPolicy, data_dir: Path
) -> Report:
    comparability.require_one_edition(reading.runs, scope.tasks_of(subsets), scope)
    arranged = System(reading, scope, subsets, rule)
    results = [
        _subset_result(subset, grid, arranged.runs, scope)
        for subset, grid in zip(subsets, arranged.grids, strict=True)
    ]
    tasks, task_warnings = _task_results(scope.tasks_of(subsets), arranged.runs, scope, data_dir)
    grids = {
        subset.name: grid
        for subset, grid in zip(subsets, arranged.grids, strict=True)
        if isinstance(grid, Grid)
    }
    standard = [name for name in grids if name in STANDARD]
    comparable = [name for name in standard if not comparability.obstacles(grids[name].runs, scope)]
    left_out = [name for name in standard or grids if name not in comparable]
    where = f" for {', '.join(STANDARD[name] for name in left_out)}" if comparable else ""
    counted_runs = (run for grid in grids.values() for _, run in grid.runs)
    return Report(
        pad_missing=rule.pad_missing,
        warnings=[*arranged.warnings, *task_warnings],
        edition_note=comparability.edition_note(counted_runs, scope),
        inputs=reading.inputs,
        subsets=results,
        tasks=tasks,
        published=published_leaderboard(comparable) if comparable else None,
        methods=list(dict.fromkeys(reading.methods)),
        leaderboard_note=comparability.leaderboard_note(
            (run for name in left_out for run in grids[name].runs), scope, where
        ),
    )


def _subset_result(
    subset: Subset, grid: Grid | Refusal, runs: RunsByTask, scope: Scope
) -> SubsetResult:
    faulty = [task for task in subset.tasks if has_fault(scope.task(task))]
    figures = without_faulty = repaired = reference = on_same_tasks = None
    judged: list[str] = []
    unrepaired_runs = 0
    if isinstance(grid, Grid):
        figures = _figures(grid, scope)
        unrepaired_runs = sum(run.repaired(scope.task(task)) is None for task, run in grid.runs)
        if any(run.has_repair for _, run in grid.runs):
            repairs = grid.judged_by(lambda task, run: run.repaired(scope.task(task)))
            repaired = _figures(repairs, scope)
        if judged := with_reference_verdicts([grid], scope):
            reference = _figures(by_reference(grid, judged, scope), scope)
            is_whole = len(judged) == len(grid.tasks)
            on_same_tasks = figures if is_whole else _figures(replace(grid, tasks=judged), scope)
        if not faulty:
            without_faulty = figures
        elif sound := [task for task in subset.tasks if task not in faulty]:
            without_faulty = _figures(replace(grid, tasks=sound), scope)
    return SubsetResult(
        name=subset.name,
        title=subset.title,
        tasks=subset.tasks,
        missing_tasks=[task for task in subset.tasks if task not in runs],
        faulty_tasks=faulty,
        refusal=grid if isinstance(grid, Refusal) else None,
        figures=figures,
        without_faulty_tasks=without_faulty,
        repaired=repaired,
        unrepaired_runs=unrepaired_runs,
        reference=reference,
        fixed_on_reference_tasks=on_same_tasks,
        tasks_without_reference=[task for task in subset.tasks if judged and task not in judged],
    )


def _figures(grid: Grid, scope: Scope) -> Figures:
    flags = grid.flags
    resampled = statistics.resampled_rates(flags)
    chances = statistics.pass_at_k(flags[MEASURES.index("any_medal")])
    histories = [_medal_history(run, scope.task(task)) for task, run in grid.runs if run.snapshots]
    return Figures(
        task_count=len(grid.tasks),
        seeds=list(grid.seeds),
        padded_runs=grid.padded,
        rates=dict(zip(MEASURES, map(_rate, flags, resampled), strict=True)),
        pass_at_k=[PassAtK(k=k, any_medal=rate) for k, rate in enumerate(chances, start=1)],
        runs_with_snapshots=len(histories),
        over_time=[
            Moment(elapsed_seconds=time, any_medal=100 * medals / grid.size)
            for time, medals in statistics.running_count(histories).items()
        ],
        unverified_runs=grid.unverified,
        not_isolated_runs=grid.not_isolated,
    )


def _rate(flags: statistics.Flags, resampled: statistics.Floats) -> Rate:
    mean, error = statistics.mean_rate(flags), statistics.standard_error(flags)
    margin = statistics.NORMAL_95 * error
    return Rate(
        mean=mean,
        standard_error=error,
        seed_interval=(mean - margin, mean + margin),
        task_interval=statistics.central_95(resampled),
        per_seed=statistics.per_seed(flags).tolist(),
    )


def _medal_history(run: GradedRun, task: Task) -> list[tuple[float, bool]]:
    thresholds = run.thresholds

    def earns_medal(score: float | None) -> bool:
        if score is None or thresholds is None:
            return False
        return thresholds.medal(score, task.lower_is_better) is not None

    return [(one.elapsed_seconds, earns_medal(one.score)) for one in run.snapshots or ()]


def _task_results(
    tasks: Sequence[Task], runs: RunsByTask, scope: Scope, data_dir: Path
) -> tuple[list[TaskResult], list[Notice]]:
    results, warnings = [], []
    for task in tasks:
        leaderboard = None
        # An unknown task's id is any text from a file, and must not become a path.
        if task.id in runs and not scope.is_unknown(task):
            try:
                leaderboard = find_leaderboard(task, data_dir)
            except (MLEBenchHubError, OSError) as error:
                message = f"{task.id} has no percentiles. {explain(error)}"
                warnings.append(Notice(kind="unreadable_leaderboard", message=message))
        results.append(task_result(task, runs.get(task.id, {}), leaderboard))
    return results, warnings
