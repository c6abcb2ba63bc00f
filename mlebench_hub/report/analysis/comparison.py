"""Two agents on the same tasks."""

from collections.abc import Mapping, Sequence

import numpy as np

from mlebench_hub.report import model
from mlebench_hub.report.analysis import checks, statistics
from mlebench_hub.report.analysis.scope import Scope, Subset
from mlebench_hub.report.analysis.seeds import Grid, SeedPolicy
from mlebench_hub.report.analysis.standings import task_result
from mlebench_hub.report.analysis.summary import System, by_reference, reference_tasks
from mlebench_hub.report.inputs.reading import LoadedRuns


def compare(
    a: LoadedRuns, b: LoadedRuns, scope: Scope, subsets: Sequence[Subset], policy: SeedPolicy
) -> model.Comparison:
    runs = a.runs + b.runs
    checks.require_one_edition(runs, subsets, scope)
    sides = {"A": System(a, scope, subsets, policy), "B": System(b, scope, subsets, policy)}
    tasks = []
    for task in scope.tasks_of(subsets):
        of_a, of_b = (task_result(task, side.runs.get(task.id, {})).runs for side in sides.values())
        tasks.append(model.TaskComparison(id=task.id, a=of_a, b=of_b))
    return model.Comparison(
        pad_missing=policy.pad_missing,
        warnings=[
            model.Notice(kind=notice.kind, message=f"{label}: {notice.message}")
            for label, side in sides.items()
            for notice in side.warnings
        ],
        edition_note=checks.edition_note((scope.task(run.competition_id), run) for run in runs),
        a=a.inputs,
        b=b.inputs,
        subsets=[_compare_subset(subset, sides) for subset in subsets],
        tasks=tasks,
    )


def _compare_subset(subset: Subset, sides: Mapping[str, System]) -> model.SubsetComparison:
    refusals = [
        model.Refusal(reason=refusal.reason, message=f"{label}: {refusal.message}")
        for label, side in sides.items()
        if (refusal := side.refusals.get(subset))
    ]
    figures = reference = None
    if not refusals:
        a, b = (side.grids[subset] for side in sides.values())
        figures = _paired(a, b)
        if tasks := reference_tasks(a, b):
            reference = _paired(by_reference(a, tasks), by_reference(b, tasks))
    return model.SubsetComparison(
        name=subset.name,
        title=subset.title,
        tasks=subset.ids,
        refusal=min(refusals, key=lambda one: one.reason != "not_graded", default=None),
        figures=figures,
        reference=reference,
    )


def _paired(a: Grid, b: Grid) -> model.PairedFigures:
    of_a, of_b = a.successes, b.successes
    resampled = statistics.resampled_rates(of_a) - statistics.resampled_rates(of_b)
    medal = model.MEASURES.index("any_medal")
    ids = np.array([task.id for task in a.tasks], dtype=object)
    lead = of_a[medal].mean(axis=1) - of_b[medal].mean(axis=1)
    return model.PairedFigures(
        seeds_a=a.seeds,
        seeds_b=b.seeds,
        rates=dict(zip(model.MEASURES, map(_difference, of_a, of_b, resampled), strict=True)),
        won=ids[lead > 0].tolist(),
        lost=ids[lead < 0].tolist(),
        tied=ids[lead == 0].tolist(),
        **{f"{name}_a": count for name, count in a.counts.items()},
        **{f"{name}_b": count for name, count in b.counts.items()},
    )


def _difference(
    a: statistics.Bools, b: statistics.Bools, resampled: statistics.Floats
) -> model.Difference:
    mean_a, mean_b = statistics.mean_rate(a), statistics.mean_rate(b)
    interval = statistics.central_95(resampled)
    return model.Difference(a=mean_a, b=mean_b, difference=mean_a - mean_b, interval=interval)
