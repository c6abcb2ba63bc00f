"""The figures of one grid of tasks and seeds."""

import math
from collections import Counter
from statistics import fmean
from typing import Any

import numpy as np

from mlebench_hub.report.analysis import statistics
from mlebench_hub.report.analysis.seeds import Grid
from mlebench_hub.report.analysis.standings import Leaderboards
from mlebench_hub.report.analysis.verdicts import DoubtsByTask
from mlebench_hub.report.model import (
    MEASURES,
    DoubtKind,
    Figures,
    Interval,
    Moment,
    PassAtK,
    Rate,
    Spending,
    Verdicts,
)

ANY_MEDAL = MEASURES.index("any_medal")
MAX_MOMENTS = 200  # of a curve over time


def figures_of(grid: Grid, leaderboards: Leaderboards, doubts: DoubtsByTask | None) -> Figures:
    rates = dict(zip(MEASURES, _rates(grid.successes, grid.counted), strict=True))
    chances = statistics.pass_at_k(grid.successes[ANY_MEDAL], grid.counted)
    percentiles = _task_percentiles(grid, leaderboards)
    return Figures(
        task_count=len(grid.tasks),
        seeds=grid.seeds,
        graded_runs=len(grid.runs),
        rates=rates,
        pass_at_k=[PassAtK(k=k, any_medal=rate) for k, rate in enumerate(chances, start=1)],
        runs_with_snapshots=sum(bool(run.snapshots) for _, run in grid.runs),
        over_time=_over_time(grid),
        mean_percentile=fmean(percentiles) if percentiles else None,
        percentile_tasks=len(percentiles),
        verdicts=None if doubts is None else _verdicts(grid, doubts, rates["any_medal"]),
        **_spending(grid),
        **grid.counts,
    )


def _verdicts(grid: Grid, doubts: DoubtsByTask, any_medal: Rate) -> Verdicts:
    clean, kinds = grid.successes[ANY_MEDAL].copy(), list[DoubtKind]()
    medals = [(row, column, run) for row, column, run in grid.cells if run.medal]
    for row, column, _ in medals:
        if own := doubts[grid.tasks[row].id][grid.seeds[column]]:
            clean[row, column] = False
            kinds += dict.fromkeys(doubt.kind for doubt in own)
    return Verdicts(
        clean_rate=_rates(clean[np.newaxis], grid.counted)[0] if kinds else any_medal,
        medals=len(medals),
        doubtful=len(medals) - int(clean.sum()),
        by_doubt=dict(Counter(kinds).most_common()),
        not_resampled=sum(run.medal_share is None for *_, run in medals),
        not_audited=sum(run.audit is None for *_, run in medals),
    )


def _rates(successes: statistics.Bools, counted: statistics.Bools) -> list[Rate]:
    balanced = statistics.balanced(successes, counted)
    intervals = map(statistics.rate_interval, balanced)
    return list(map(_rate, balanced, intervals, statistics.per_seed(successes, counted)))


def _rate(successes: statistics.Floats, interval: Interval, per_seed: statistics.Floats) -> Rate:
    mean, error = statistics.mean_rate(successes), statistics.standard_error(successes)
    margin = statistics.NORMAL_95 * error
    return Rate(
        mean=mean,
        standard_error=error,
        seed_interval=(mean - margin, mean + margin),
        task_interval=interval,
        per_seed=per_seed.tolist(),
    )


def _over_time(grid: Grid) -> list[Moment]:
    """The runs of a task that lost some weigh more, so that the curve ends at the medal rate."""
    weights = (len(grid.seeds) / grid.counted.sum(axis=1)).tolist()
    histories = (
        [(time, weights[row] * has_medal) for time, has_medal in run.medal_history(grid.tasks[row])]
        for row, _, run in grid.cells
        if run.snapshots
    )
    counts = list(statistics.running_count(histories).items())
    step = math.ceil(len(counts) / MAX_MOMENTS) or 1
    return [
        Moment(elapsed_seconds=time, any_medal=100 * medals / grid.counted.size)
        for time, medals in counts[::-step][::-1]  # the last one is always kept
    ]


def _task_percentiles(grid: Grid, leaderboards: Leaderboards) -> list[float]:
    """The mean over the seeds of each task that has a leaderboard. A failure counts as 0."""
    ranks = np.zeros(grid.counted.shape)
    for row, column, run in grid.cells:
        if run.score is not None:
            ranks[row, column] = leaderboards.percentile(grid.tasks[row], run.score) or 0
    means = zip(grid.tasks, statistics.task_means(ranks, grid.counted).tolist(), strict=True)
    return [mean for task, mean in means if task.id in leaderboards.scores]


def _spending(grid: Grid) -> dict[str, Any]:
    """By the names of its fields in `Figures`. A run without an amount adds no medal to it."""
    medals = grid.successes[ANY_MEDAL].tolist()
    rows = [
        (one.input_tokens, one.output_tokens, one.cost_usd, one.seconds, medals[row][column])
        for row, column, run in grid.cells
        if (one := run.facts)
    ]
    read, written, cost, seconds, won = np.array(rows, dtype=float).reshape(-1, 5).T  # None is NaN
    found = {}
    for name, amounts in {
        "tokens": read + written,
        "cost_usd": cost,
        "hours": seconds / 3600,
    }.items():
        if runs := int((known := np.isfinite(amounts)).sum()):
            total, wins = math.fsum(amounts[known]), int(won[known].sum())
            per_medal = total / wins if wins else None
            found[name] = Spending(
                runs=runs, total=total, per_run=total / runs, per_medal=per_medal
            )
    return found
