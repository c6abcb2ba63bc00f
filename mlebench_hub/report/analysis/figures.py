"""The figures of one grid of tasks and seeds."""

import math
from collections.abc import Callable
from statistics import fmean

import numpy as np

from mlebench_hub.graders.records import RunFacts
from mlebench_hub.report.analysis import statistics
from mlebench_hub.report.analysis.seeds import Grid
from mlebench_hub.report.analysis.standings import Leaderboards
from mlebench_hub.report.model import MEASURES, Figures, Interval, Moment, PassAtK, Rate, Spending

ANY_MEDAL = MEASURES.index("any_medal")
MAX_MOMENTS = 200  # of a curve over time


def figures_of(grid: Grid, leaderboards: Leaderboards) -> Figures:
    balanced = statistics.balanced(grid.successes, grid.counted)
    intervals = statistics.rate_intervals(balanced)
    per_seed = statistics.per_seed(grid.successes, grid.counted)
    chances = statistics.pass_at_k(grid.successes[ANY_MEDAL], grid.counted)
    percentiles = _task_percentiles(grid, leaderboards)
    return Figures(
        task_count=len(grid.tasks),
        seeds=grid.seeds,
        graded_runs=len(grid.runs),
        rates=dict(zip(MEASURES, map(_rate, balanced, intervals, per_seed), strict=True)),
        pass_at_k=[PassAtK(k=k, any_medal=rate) for k, rate in enumerate(chances, start=1)],
        runs_with_snapshots=sum(bool(run.snapshots) for _, run in grid.runs),
        over_time=_over_time(grid),
        mean_percentile=fmean(percentiles) if percentiles else None,
        percentile_tasks=len(percentiles),
        tokens=_spending(grid, _tokens),
        cost_usd=_spending(grid, lambda facts: facts.cost_usd),
        hours=_spending(grid, lambda facts: facts.seconds and facts.seconds / 3600),
        **grid.counts,
    )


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


def _tokens(facts: RunFacts) -> int | None:
    counts = [count for count in (facts.input_tokens, facts.output_tokens) if count is not None]
    return sum(counts) if counts else None


def _spending(grid: Grid, amount: Callable[[RunFacts], float | None]) -> Spending | None:
    """A run that does not record the amount is left out, and so is its medal."""
    medals = grid.successes[ANY_MEDAL].tolist()
    known = [
        (spent, medals[row][column])
        for row, column, run in grid.cells
        if run.facts and (spent := amount(run.facts)) is not None
    ]
    if not known:
        return None
    total, won = map(sum, zip(*known, strict=True))
    per_medal = total / won if won else None
    return Spending(runs=len(known), total=total, per_run=total / len(known), per_medal=per_medal)
