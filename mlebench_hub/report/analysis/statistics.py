"""The arithmetic. `successes` is an array whose last two axes are tasks and seeds.

`counted` has those two axes, and is false where a run was lost to the environment.
"""

import math
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Draws = NDArray[np.float32]

RESAMPLES = 20_000
BATCH_SIZE = 1000  # resamples; it bounds the memory
MAX_KEPT_DRAWS = 100  # tasks or seeds; the draws of larger sizes are not kept in memory
NORMAL_95 = 1.96
NORMAL_POWER_80 = 0.8416
_TASK_STREAM, _SEED_STREAM = 0, 1


def per_seed(successes: Bools, counted: Bools) -> Floats:
    """Each seed's percentage of the tasks that count in it."""
    return np.asarray(successes.sum(axis=-2) / np.maximum(counted.sum(axis=0), 1) * 100)


def task_means(successes: Bools | Floats, counted: Bools) -> Floats:
    return np.asarray(successes.sum(axis=-1) / counted.sum(axis=-1))


def balanced(successes: Bools, counted: Bools) -> Floats:
    """Values for a full grid, in which a task that lost runs keeps its weight in the mean.

    A lost cell gets the mean of its task. The task's other cells are moved away from that mean,
    so that the variance over seeds is the one of the fewer runs that it really has.
    """
    seeds, runs = counted.shape[1], counted.sum(axis=1, keepdims=True)
    means = task_means(successes, counted)[..., np.newaxis]
    spread = np.sqrt(seeds * (seeds - 1) / np.maximum(runs * (runs - 1), 1))
    return np.where(runs == seeds, successes, means + counted * spread * (successes - means))


def mean_rate(successes: Bools | Floats) -> float:
    """The mean over seeds, computed from the count so that equal rates differ by exactly zero."""
    return 100 * round(float(successes.sum()), 10) / successes.size


def standard_error(successes: Bools | Floats) -> float:
    """The standard error of the mean over seeds, which is zero for one seed."""
    tasks, seeds = successes.shape
    if seeds == 1:
        return 0.0
    totals: list[float] = successes.sum(axis=0).tolist()
    mean = sum(totals) / seeds
    deviation = math.sqrt(sum((total - mean) ** 2 for total in totals) / (seeds - 1))
    return float(deviation / math.sqrt(seeds) / tasks * 100)


def resampled_counts(successes: Draws) -> Draws:
    """Bootstrap (measures, tasks, seeds) over both tasks and seeds, to (measures, resamples)."""
    measures, tasks, seeds = successes.shape
    draws = [_draws(tasks, _TASK_STREAM), _draws(seeds, _SEED_STREAM)]
    if tasks > seeds:  # the matrix product takes the longer axis, which leaves less to add up
        successes, draws = successes.transpose(0, 2, 1), draws[::-1]
    hits = successes.reshape(-1, max(tasks, seeds))
    counts = [
        np.einsum("mkr,kr->mr", (hits @ longer).reshape(measures, len(shorter), -1), shorter)
        for shorter, longer in zip(*draws, strict=True)
    ]
    return np.concatenate(counts, axis=-1)


def rate_intervals(successes: Floats) -> list[tuple[float, float]]:
    """The 95% interval of each measure. One in which all runs agree needs no resampling."""
    varies = successes.min(axis=(1, 2)) < successes.max(axis=(1, 2))
    hits = successes[varies].astype(np.float32)  # exact for counts
    resampled = iter(_central_95(hits.tobytes(), hits.shape) if len(hits) else ())
    return [
        next(resampled) if differs else (mean_rate(measure), mean_rate(measure))
        for measure, differs in zip(successes, varies, strict=True)
    ]


@lru_cache(maxsize=64)  # a subset's figures often repeat in another scope
def _central_95(hits: bytes, shape: tuple[int, ...]) -> list[tuple[float, float]]:
    counts = resampled_counts(np.frombuffer(hits, np.float32).reshape(shape))
    counts.sort()
    tail, size = RESAMPLES // 40, math.prod(shape[1:])
    ends = counts[:, [tail, -1 - tail]].clip(0, size).tolist()
    return [(100 * low / size, 100 * high / size) for low, high in ends]


def difference_interval(leads: Floats) -> tuple[float, float]:
    """The 95% interval, in percentage points, of the mean of each task's difference in rate.

    These differences vary with the seeds as well as with the tasks, so no seeds are paired. It is
    a paired t interval with the two pseudo-observations of Agresti and Min (2005), which keep it
    from having no width where a few tasks happen to agree.
    """
    if (tasks := len(leads)) == 1:
        return -100.0, 100.0
    centre, variance = _adjusted_moments(leads)
    margin, mean = _student_95(tasks - 1) * math.sqrt(variance / (tasks + 2)), float(leads.mean())
    low, high = min(centre - margin, mean), max(centre + margin, mean)
    return 100 * max(low, -1.0), 100 * min(high, 1.0)


def seed_variance(successes: Bools, counted: Bools) -> float:
    """How much the runs of one task vary. Two runs of a fair coin are added to the evidence."""
    means, runs = task_means(successes, counted), counted.sum(axis=1)
    return float(((runs * means * (1 - means)).sum() + 0.5) / ((runs - 1).sum() + 2))


def seeds_needed(leads: Floats, variance: float, seeds: int) -> int | None:
    """The seeds per side that show the mean lead on these tasks, at the 5% level with 80% power.

    `variance` is the sum of both sides' `seed_variance`. With one seed that is only the worst
    case, and the spread of the leads, which includes the seeds' noise, is a closer bound.
    """
    if not (lead := round(float(leads.mean()), 12)):
        return None
    variance = min(variance, seeds * _adjusted_moments(leads)[1])
    return math.ceil((NORMAL_95 + NORMAL_POWER_80) ** 2 * variance / len(leads) / lead**2)


def pass_at_k(successes: Bools, counted: Bools) -> Floats:
    """For each k up to the fewest runs of a task, the percentage of tasks with a success in k.

    A task with c successes in n runs gives 1 - C(n - c, k) / C(n, k), the unbiased estimator.
    """
    runs = counted.sum(axis=1, keepdims=True)
    failures, taken = runs - successes.sum(axis=1, keepdims=True), np.arange(runs.min())
    all_fail = np.cumprod(np.maximum(failures - taken, 0) / (runs - taken), axis=1)
    return np.asarray(100 * (1 - all_fail).mean(axis=0))


def changes(histories: Iterable[Iterable[tuple[float, float]]]) -> Floats:
    """Histories of (time, state), as rows of a time and the change of a state at that time."""
    rows = []
    for history in histories:
        before = 0.0
        for time, state in sorted(history, key=itemgetter(0)):
            rows.append((time, state - before))
            before = state
    return np.array(rows, dtype=float).reshape(-1, 2)


def running_count(steps: Floats) -> Floats:
    """Rows of each time that some `changes` name, and their sum until then."""
    times, places = np.unique(steps[:, 0], return_inverse=True)
    return np.column_stack([times, np.bincount(places, weights=steps[:, 1]).cumsum()])


def percentile(score: float, leaderboard: Floats, lower_is_better: bool) -> float:
    """The percentage of a leaderboard that a score equals or beats."""
    matched = score <= leaderboard if lower_is_better else score >= leaderboard
    return 100 * int(np.count_nonzero(matched)) / len(leaderboard)


def _adjusted_moments(leads: Floats) -> tuple[float, float]:
    """The mean and variance, after adding half a win, half a loss and one tie."""
    mean = float(leads.sum()) / (len(leads) + 2)
    return mean, (float((leads**2).sum()) + 1) / (len(leads) + 2) - mean**2


def _student_95(freedom: int) -> float:
    """The 97.5% point of Student's t by its series, as importing SciPy would slow every report."""
    terms = (NORMAL_95, 2.3724, 2.8227, 2.5561, 1.5897)
    return sum(term / freedom**power for power, term in enumerate(terms))


def _draws(size: int, stream: int) -> Iterable[Draws]:
    return _kept_draws(size, stream) if size <= MAX_KEPT_DRAWS else _times_drawn(size, stream)


@cache
def _kept_draws(size: int, stream: int) -> list[Draws]:
    return list(_times_drawn(size, stream))


def _times_drawn(size: int, stream: int) -> Iterator[Draws]:
    """Batches of resamples. Each column says how often each of `size` things was drawn."""
    random = np.random.RandomState([stream, size])  # its stream is the same in every NumPy
    offsets = size * np.arange(BATCH_SIZE)[:, np.newaxis]
    for _ in range(RESAMPLES // BATCH_SIZE):
        drawn = random.randint(size, size=(BATCH_SIZE, size), dtype=np.int32) + offsets
        times = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        yield np.ascontiguousarray(times.T, dtype=np.float32)
