from itertools import combinations
from statistics import fmean, stdev

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from mlebench_hub.catalog import Thresholds
from mlebench_hub.report.analysis import statistics
from mlebench_hub.report.views.plots import position

grids = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=6))


def interval(flags):
    return statistics.rate_intervals(np.array([flags], dtype=float))[0]


@given(grids)
def test_mean_and_standard_error_follow_the_textbook(flags):
    rates = [100 * sum(seed) / len(seed) for seed in flags.T.tolist()]
    error = stdev(rates) / len(rates) ** 0.5 if len(rates) > 1 else 0
    assert statistics.per_seed(flags, np.ones_like(flags)) == pytest.approx(rates)
    assert statistics.mean_rate(flags) == pytest.approx(fmean(rates))
    assert statistics.standard_error(flags) == pytest.approx(error)


@given(grids)
def test_pass_at_k_is_the_average_over_every_choice_of_k_seeds(flags):
    expected = [
        100 * fmean(any(chosen) for task in flags.tolist() for chosen in combinations(task, k))
        for k in range(1, flags.shape[1] + 1)
    ]
    assert statistics.pass_at_k(flags, np.ones_like(flags)) == pytest.approx(expected)


def test_the_interval_reflects_the_choice_of_tasks():
    # The 2.5% and 97.5% points of a binomial with 8 draws at 1/4 are 0 and 5.
    assert interval([[1, 1, 1]] * 2 + [[0, 0, 0]] * 6) == (0, 62.5)


def test_the_interval_reflects_the_seeds():
    assert interval([[1, 0, 0]] * 30) == (0, 100)


def test_the_draws_never_change():
    """An interval that was printed in a paper must come out the same under a later NumPy."""
    flags = np.arange(60).reshape(1, 20, 3) % 7 < 3
    assert statistics.resampled_counts(flags.astype(np.float32)).sum() == 539_564


def test_the_interval_covers_the_true_rate():
    random = np.random.default_rng(0)
    chances = random.beta(0.5, 0.5, size=(200, 22, 1))
    samples = random.random((200, 22, 3)) < chances
    covered = [low <= 50 <= high for low, high in map(interval, samples)]
    assert 0.92 <= fmean(covered) < 1


@pytest.mark.parametrize(("tasks", "seeds"), [(3, 1), (8, 3), (22, 1), (22, 3), (75, 3), (75, 10)])
@pytest.mark.parametrize("gain", [0, 0.1, 0.5])
def test_the_interval_of_a_difference_covers_the_true_one(tasks, seeds, gain):
    """A solves a share of the tasks outright, and is otherwise as good as B."""
    random = np.random.default_rng(0)
    of_b = random.beta(0.5, 0.5, size=(1000, tasks))
    of_a = np.where(random.random(of_b.shape) < gain, 1, of_b)
    leads = (random.binomial(seeds, of_a) - random.binomial(seeds, of_b)) / seeds
    intervals = map(statistics.difference_interval, leads)
    assert fmean(low <= 50 * gain <= high for low, high in intervals) >= 0.935


def test_the_seeds_that_are_said_to_be_needed_show_the_difference():
    random, counted = np.random.default_rng(0), np.ones((22, 3), dtype=bool)
    chances = np.linspace(0.1, 0.8, 22)
    trials = random.random((200, 22, 3)) < chances[:, np.newaxis]
    variance = 2 * fmean(statistics.seed_variance(trial, counted) for trial in trials)
    seeds = statistics.seeds_needed(np.full(22, 0.05), variance, seeds=1000)
    a, b = (random.binomial(seeds, p, (2000, 22)) / seeds for p in (chances + 0.05, chances))
    error = np.sqrt((a * (1 - a) + b * (1 - b)).sum(axis=1) / (seeds - 1)) / 22
    assert 0.75 < fmean((a - b).mean(axis=1) > 1.96 * error) < 0.87


def test_lost_runs_bias_neither_the_rate_nor_its_standard_error():
    """The hard tasks lose half of their runs."""
    chances, counted = np.repeat([0.8, 0.2], 10)[:, np.newaxis], np.ones((20, 4), dtype=bool)
    counted[10:15, :2] = counted[15:, 2:] = False
    successes = (np.random.default_rng(0).random((2000, 20, 4)) < chances) & counted
    trials = statistics.balanced(successes, counted)
    means = list(map(statistics.mean_rate, trials))
    assert fmean(means) == pytest.approx(50, abs=0.4)
    variance = fmean(statistics.standard_error(trial) ** 2 for trial in trials)
    assert variance**0.5 == pytest.approx(stdev(means), rel=0.05)


def test_a_medal_can_be_gained_and_lost_over_time():
    histories = [[(30, False), (10, True)], [(5, False), (20, True), (30, True)]]
    assert dict(statistics.running_count(statistics.changes(histories)).tolist()) == {
        5: 0,
        10: 1,
        20: 2,
        30: 1,
    }


@pytest.mark.parametrize(("lower_is_better", "expected"), [(False, 60), (True, 80)])
def test_a_percentile_counts_ties(lower_is_better, expected):
    assert statistics.percentile(2, np.array([1, 2, 2, 3, 4]), lower_is_better) == expected


@given(st.lists(st.integers(-4, 4), min_size=4, max_size=4), st.integers(-6, 6), st.booleans())
def test_a_score_is_drawn_in_the_band_of_its_medal(limits, score, lower_is_better):
    thresholds = Thresholds(*sorted(limits, reverse=not lower_is_better))
    band = int(np.clip(position(score, thresholds, None, lower_is_better), 0, 3))
    assert [None, "bronze", "silver", "gold"][band] == thresholds.medal(score, lower_is_better)
