"""The figures of one grid of tasks and seeds."""

import math
from collections import Counter
from statistics import fmean
from typing import Any

import numpy as np

from mlebench_hub.report.analysis import statistics
from mlebench_hub.report.analysis.rows import DOUBT_KINDS
from mlebench_hub.report.analysis.seeds import Grid
from mlebench_hub.report.analysis.standings import Leaderboards
from mlebench_hub.report.model import (
    MEASURES,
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


def figures_of(grid: Grid, leaderboards: Leaderboards, is_official: bool = True) -> Figures:
    """Verdicts and snapshots belong to the official grades, and not to another grader's."""
    rates = dict(zip(MEASURES, _rates(grid.successes, grid.counted), strict=True))
    chances = statistics.pass_at_k(grid.successes[ANY_MEDAL], grid.counted)
    percentiles = _task_percentiles(grid, leaderboards)
    totals: dict[str, Any] = _spending(grid) | grid.counts
    return Figures(
        task_count=len(grid.tasks),
        seeds=grid.seeds,
        graded_runs=grid.tallies["graded_runs"],
        rates=rates,
        pass_at_k=[PassAtK(k=k, any_medal=rate) for k, rate in enumerate(chances, start=1)],
        runs_with_snapshots=grid.tallies["runs_with_snapshots"] if is_official else 0,
        over_time=_over_time(grid) if is_official else [],
        mean_percentile=fmean(percentiles) if percentiles else None,
        percentile_tasks=len(percentiles),
        verdicts=_verdicts(grid, rates["any_medal"]) if is_official else None,
        **totals,
    )


def _verdicts(grid: Grid, any_medal: Rate) -> Verdicts:
    doubts = np.stack([row.doubts for row in grid.rows], axis=1)
    medals, doubtful = grid.successes[ANY_MEDAL], doubts.any(axis=0)
    kinds = Counter(dict(zip(DOUBT_KINDS, doubts.sum(axis=(1, 2)).tolist(), strict=True)))
    clean = (medals & ~doubtful)[np.newaxis]
    return Verdicts(
        clean_rate=_rates(clean, grid.counted)[0] if doubtful.any() else any_medal,
        medals=int(medals.sum()),
        doubtful=int(doubtful.sum()),
        by_doubt=dict((+kinds).most_common()),
        not_resampled=grid.tallies["not_resampled"],
        not_audited=grid.tallies["not_audited"],
    )


def _rates(successes: statistics.Bools, counted: statistics.Bools) -> list[Rate]:
    balanced = statistics.balanced(successes, counted)
    intervals = statistics.rate_intervals(balanced)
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
    if not grid.tallies["runs_with_snapshots"]:
        return []
    weights = len(grid.seeds) / grid.counted.sum(axis=1)
    steps = [row.medal_changes * (1, w) for row, w in zip(grid.rows, weights, strict=True)]
    counts = statistics.running_count(np.concatenate(steps))
    step = math.ceil(len(counts) / MAX_MOMENTS) or 1
    return [
        Moment(elapsed_seconds=time, any_medal=100 * medals / grid.counted.size)
        for time, medals in counts[::-step][::-1].tolist()  # the last one is always kept
    ]


def _task_percentiles(grid: Grid, leaderboards: Leaderboards) -> list[float]:
    """The mean over the seeds of each task that has a leaderboard. A failure counts as 0."""
    return [
        leaderboards.total_percentile(row) / runs
        for row, runs in zip(grid.rows, grid.counted.sum(axis=1).tolist(), strict=True)
        if row.task.id in leaderboards.scores
    ]


def _spending(grid: Grid) -> dict[str, Any]:
    """By the names of its fields in `Figures`. A run without an amount adds no medal to it."""
    read, written, cost, seconds, won = np.concatenate([row.amounts for row in grid.rows]).T
    found = {}
    for name, amounts in {
        "tokens": read + written,
        "cost_usd": cost,
        "hours": seconds / 3600,
    }.items():
        if runs := int((known := np.isfinite(amounts)).sum()):
            total, wins = math.fsum(amounts[known].tolist()), int(won[known].sum())
            per_medal = total / wins if wins else None
            found[name] = Spending(
                runs=runs, total=total, per_run=total / runs, per_medal=per_medal
            )
    return found
