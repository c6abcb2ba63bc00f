"""The arithmetic. `successes` is a boolean array whose last two axes are tasks and seeds."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]

RESAMPLES = 20_000
BATCH_SIZE = 500  # resamples; it bounds the memory
NORMAL_95 = 1.96
_TASK_STREAM, _SEED_STREAM = 0, 1


def per_seed(successes: Bools) -> Floats:
    """Each seed's percentage of the tasks."""
    return np.asarray(successes.sum(axis=-2) / successes.shape[-2] * 100)


def mean_rate(successes: Bools) -> float:
    """The mean over seeds, computed from the count so that equal rates differ by exactly zero."""
    return 100 * int(successes.sum()) / successes.size


def standard_error(successes: Bools) -> float:
    """The standard error of the mean over seeds, which is zero for one seed."""
    tasks, seeds = successes.shape
    if seeds == 1:
        return 0.0
    return float(successes.sum(axis=0).std(ddof=1) / math.sqrt(seeds) / tasks * 100)


def resampled_rates(successes: Bools) -> Floats:
    """Bootstrap (measures, tasks, seeds) over both tasks and seeds, to (measures, resamples).

    The draws depend on nothing but the shape. So two agents on the same tasks get the same tasks
    in each resample, and the difference of their results is a paired bootstrap.
    """
    _, tasks, seeds = successes.shape
    hits = successes.astype(np.float64)
    draws = zip(_times_drawn(tasks, _TASK_STREAM), _times_drawn(seeds, _SEED_STREAM), strict=True)
    counts = [((by_task @ hits) * by_seed).sum(axis=-1) for by_task, by_seed in draws]
    return np.asarray(100 * np.concatenate(counts, axis=-1) / (tasks * seeds))


def central_95(resampled: Floats) -> tuple[float, float]:
    ordered, tail = np.sort(resampled), len(resampled) // 40
    return float(ordered[tail]), float(ordered[-1 - tail])


def pass_at_k(successes: Bools) -> Floats:
    """For k = 1 to n seeds, the percentage of tasks with a success among k of them.

    A task with c successes gives 1 - C(n - c, k) / C(n, k), the unbiased estimator.
    """
    seeds = successes.shape[1]
    failures, taken = seeds - successes.sum(axis=1, keepdims=True), np.arange(seeds)
    all_fail = np.cumprod(np.maximum(failures - taken, 0) / (seeds - taken), axis=1)
    return np.asarray(100 * (1 - all_fail).mean(axis=0))


def running_count(histories: Iterable[Iterable[tuple[float, bool]]]) -> dict[float, int]:
    """How many histories of (time, state) are in a true state, at each time that one names."""
    changes: dict[float, int] = {}
    for history in histories:
        before = False
        for time, state in sorted(history, key=lambda moment: moment[0]):
            changes[time] = changes.get(time, 0) + state - before
            before = state
    times = sorted(changes)
    return dict(zip(times, np.cumsum([changes[time] for time in times]).tolist(), strict=True))


def percentile(score: float, leaderboard: Floats, lower_is_better: bool) -> float:
    """The percentage of a leaderboard that a score equals or beats."""
    matched = score <= leaderboard if lower_is_better else score >= leaderboard
    return 100 * int(matched.sum()) / len(leaderboard)


def _times_drawn(size: int, stream: int) -> Iterator[Floats]:
    """Batches of resamples. Each row says how often each of `size` things was drawn."""
    random = np.random.RandomState([stream, size])  # its stream is the same in every NumPy
    offsets = size * np.arange(BATCH_SIZE)[:, np.newaxis]
    for _ in range(RESAMPLES // BATCH_SIZE):
        drawn = random.randint(size, size=(BATCH_SIZE, size), dtype=np.int32) + offsets
        times = np.bincount(drawn.ravel(), minlength=drawn.size)
        yield times.reshape(drawn.shape).astype(np.float64)
