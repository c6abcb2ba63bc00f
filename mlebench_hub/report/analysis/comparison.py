"""Two agents on the same tasks."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from mlebench_hub.report.analysis import comparability, statistics
from mlebench_hub.report.analysis.scope import Scope, Subset
from mlebench_hub.report.analysis.seeds import Grid, SeedPolicy
from mlebench_hub.report.analysis.standings import task_result
from mlebench_hub.report.analysis.summary import System, by_reference, with_reference_verdicts
from mlebench_hub.report.inputs.reading import LoadedRuns
from mlebench_hub.report.model import (
    MEASURES,
    Comparison,
    Difference,
    Notice,
    PairedFigures,
    Refusal,
    SubsetComparison,
    TaskComparison,
)


def compare(
    a: LoadedRuns, b: LoadedRuns, scope: Scope, subsets: Sequence[Subset], rule: SeedPolicy
) -> Comparison:
    runs = a.runs + b.runs
    comparability.require_one_edition(runs, scope.tasks_of(subsets), scope)
    side_a, side_b = (System(reading, scope, subsets, rule) for reading in (a, b))
    warnings = [
        Notice(kind=notice.kind, message=f"{label}: {notice.message}")
        for label, side in (("A", side_a), ("B", side_b))
        for notice in side.warnings
    ]
    return Comparison(
        pad_missing=rule.pad_missing,
        warnings=warnings,
        edition_note=comparability.edition_note(runs, scope),
        a=a.inputs,
        b=b.inputs,
        subsets=list(map(partial(_compare_subset, scope), subsets, side_a.grids, side_b.grids)),
        tasks=[
            TaskComparison(
                id=task.id,
                a=task_result(task, side_a.runs.get(task.id, {})).runs,
                b=task_result(task, side_b.runs.get(task.id, {})).runs,
            )
            for task in scope.tasks_of(subsets)
        ],
    )


def _compare_subset(
    scope: Scope, subset: Subset, a: Grid | Refusal, b: Grid | Refusal
) -> SubsetComparison:
    refusals = [
        Refusal(reason=side.reason, message=f"{label}: {side.message}")
        for label, side in (("A", a), ("B", b))
        if isinstance(side, Refusal)
    ]
    figures = reference = None
    if isinstance(a, Grid) and isinstance(b, Grid):
        figures = _paired(a, b)
        if judged := with_reference_verdicts([a, b], scope):
            reference = _paired(by_reference(a, judged, scope), by_reference(b, judged, scope))
    return SubsetComparison(
        name=subset.name,
        title=subset.title,
        tasks=subset.tasks,
        refusal=min(refusals, key=lambda one: one.reason != "not_graded", default=None),
        figures=figures,
        reference=reference,
    )


def _paired(a: Grid, b: Grid) -> PairedFigures:
    flags_a, flags_b = a.flags, b.flags
    resampled = statistics.resampled_rates(flags_a) - statistics.resampled_rates(flags_b)
    medal = MEASURES.index("any_medal")
    leads = np.sign(flags_a[medal].mean(axis=1) - flags_b[medal].mean(axis=1))

    def tasks_with(sign: int) -> list[str]:
        return [task for task, lead in zip(a.tasks, leads, strict=True) if lead == sign]

    return PairedFigures(
        seeds_a=list(a.seeds),
        seeds_b=list(b.seeds),
        padded_runs_a=a.padded,
        padded_runs_b=b.padded,
        rates=dict(zip(MEASURES, map(_difference, flags_a, flags_b, resampled), strict=True)),
        won=tasks_with(1),
        lost=tasks_with(-1),
        tied=tasks_with(0),
        unverified_runs_a=a.unverified,
        unverified_runs_b=b.unverified,
        not_isolated_runs_a=a.not_isolated,
        not_isolated_runs_b=b.not_isolated,
    )


def _difference(
    a: statistics.Flags, b: statistics.Flags, resampled: statistics.Floats
) -> Difference:
    mean_a, mean_b = statistics.mean_rate(a), statistics.mean_rate(b)
    interval = statistics.central_95(resampled)
    return Difference(a=mean_a, b=mean_b, difference=mean_a - mean_b, interval=interval)
