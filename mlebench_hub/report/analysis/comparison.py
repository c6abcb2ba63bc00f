"""Two systems, on the tasks that both ran."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mlebench_hub.catalog import Task
from mlebench_hub.common.wording import pluralize
from mlebench_hub.report import model
from mlebench_hub.report.analysis import checks, statistics
from mlebench_hub.report.analysis.figures import ANY_MEDAL
from mlebench_hub.report.analysis.scope import Scope, Subset
from mlebench_hub.report.analysis.seeds import Grid, SeedPolicy
from mlebench_hub.report.analysis.standings import task_result
from mlebench_hub.report.analysis.summary import System, reference_tasks
from mlebench_hub.report.inputs.reading import LoadedRuns

MIN_TASKS = 5  # with fewer, not even a win on every task is beyond noise
MAX_USEFUL_SEEDS = 1000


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
    grids = {subset: shared_grids(subset.tasks, sides) for subset in subsets}
    compared = {subset: pair for subset, pair in grids.items() if isinstance(pair, dict)}
    return model.Comparison(
        pad_missing=policy.pad_missing,
        warnings=[
            model.Notice(kind=notice.kind, message=f"{label}: {notice.message}")
            for label, side in sides.items()
            for notice in (
                *side.warnings,
                *checks.check_grids({subset: pair[label] for subset, pair in compared.items()}),
            )
        ],
        edition_note=checks.edition_note((scope.task(run.competition_id), run) for run in runs),
        a=a.inputs,
        b=b.inputs,
        subsets=[_compare_subset(subset, grids[subset], sides) for subset in subsets],
        tasks=tasks,
    )


def shared_grids(
    tasks: Sequence[Task], sides: Mapping[str, System]
) -> dict[str, Grid] | model.Refusal:
    """Each side's grid on the tasks of which both have a graded run."""
    for label, side in sides.items():
        whole = side.grid_to_compare(tasks)
        if isinstance(whole, model.Refusal) and whole.reason == "not_graded":
            return _of_side(label, whole)
    if not (shared := [task for task in tasks if all(task.id in s.runs for s in sides.values())]):
        return model.Refusal(reason="no_reports", message="None of its tasks was run by both.")
    grids = {}
    for label, side in sides.items():
        if isinstance(grid := side.grid_to_compare(shared), model.Refusal):
            return _of_side(label, grid)
        grids[label] = grid
    # With fewer seeds counted, a task may have only lost runs left.
    if lost := {task for grid in grids.values() for task in grid.lost_tasks}:
        return shared_grids([task for task in shared if task.id not in lost], sides)
    return grids


def paired_figures(grids: Mapping[str, Grid]) -> model.PairedFigures:
    """The first grid minus the second. Only each task's rate counts, so no seeds are paired."""
    (name_a, a), (name_b, b) = grids.items()
    of_a, of_b = (statistics.task_means(grid.successes, grid.counted) for grid in (a, b))
    rates = dict(zip(model.MEASURES, map(_difference, of_a, of_b), strict=True))
    ids = np.array([task.id for task in a.tasks], dtype=object)
    leads = of_a[ANY_MEDAL] - of_b[ANY_MEDAL]
    noise = sum(statistics.seed_variance(one.successes[ANY_MEDAL], one.counted) for one in (a, b))
    fewest, most = sorted([len(a.seeds), len(b.seeds)])
    if needed := statistics.seeds_needed(leads, noise, most):
        needed = max(needed, checks.RECOMMENDED_SEEDS)
    low, high = rates["any_medal"].interval
    conclusion: model.Conclusion = "within_noise" if len(ids) >= MIN_TASKS else "too_little_data"
    if low > 0 or high < 0:
        conclusion = "beyond_noise"
    elif needed and needed <= fewest:
        conclusion = "on_these_tasks"
    return model.PairedFigures(
        seeds_a=a.seeds,
        seeds_b=b.seeds,
        rates=rates,
        won=ids[leads > 0].tolist(),
        lost=ids[leads < 0].tolist(),
        tied=ids[leads == 0].tolist(),
        conclusion=conclusion,
        seeds_needed=needed,
        sentence=_sentence(name_a, name_b, rates["any_medal"], len(ids), conclusion, needed),
        **{f"{name}_a": count for name, count in a.counts.items()},
        **{f"{name}_b": count for name, count in b.counts.items()},
    )


def _of_side(label: str, refusal: model.Refusal) -> model.Refusal:
    return model.Refusal(reason=refusal.reason, message=f"{label}: {refusal.message}")


def _compare_subset(
    subset: Subset, grids: dict[str, Grid] | model.Refusal, sides: Mapping[str, System]
) -> model.SubsetComparison:
    result = model.SubsetComparison(
        name=subset.name,
        title=subset.title,
        tasks=subset.ids,
        not_run=[task for task in subset.ids if any(task not in s.runs for s in sides.values())],
    )
    if isinstance(grids, model.Refusal):
        return result.model_copy(update={"refusal": grids})
    figures = {"figures": paired_figures(grids)}
    if tasks := reference_tasks(*grids.values()):
        figures["reference"] = paired_figures(
            {
                label: replace(grid, tasks=tasks, source=sides[label].by_reference_to_compare)
                for label, grid in grids.items()
            }
        )
    return result.model_copy(update=figures)


def _difference(a: statistics.Floats, b: statistics.Floats) -> model.Difference:
    mean_a, mean_b = statistics.mean_rate(a), statistics.mean_rate(b)
    interval = statistics.difference_interval(a - b)
    return model.Difference(a=mean_a, b=mean_b, difference=mean_a - mean_b, interval=interval)


def _sentence(
    a: str,
    b: str,
    rate: model.Difference,
    tasks: int,
    conclusion: model.Conclusion,
    needed: int | None,
) -> str:
    shared = pluralize(tasks, "shared task")
    if needed is None:
        doubt = ", but that is too little data to call them equal"
        doubt = doubt if conclusion == "too_little_data" else ", so any real one is within noise"
        return f"There is no difference between {a} and {b} on {shared}{doubt}."
    leader, other = (a, b) if rate.difference > 0 else (b, a)
    lead = f"{leader} is ahead of {other} by {abs(rate.difference):.1f} points on {shared}"
    seeds = f"about {needed}" if needed <= MAX_USEFUL_SEEDS else f"over {MAX_USEFUL_SEEDS:,}"
    more = f"{seeds} seeds for each would be needed to tell them apart on these tasks"
    ending = {
        "beyond_noise": "which is beyond noise, so no more seeds are needed",
        "on_these_tasks": "which these seeds are enough to show, but which is within the noise "
        "of the choice of tasks, so more tasks are needed rather than more seeds",
        "within_noise": f"which is within noise; {more}",
        "too_little_data": f"which is too little data to tell from noise; {more}",
    }
    return f"{lead}, {ending[conclusion]}."
