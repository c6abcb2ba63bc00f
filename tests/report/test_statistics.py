from itertools import combinations
from statistics import fmean, stdev

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from mlebench_hub.catalog import Thresholds
from mlebench_hub.report.analysis import statistics
from mlebench_hub.report.views.task_plots import position

grids = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=6))


def interval(flags):
    return statistics.central_95(statistics.resampled_rates(np.array([flags], dtype=bool))[0])


@given(grids)
def test_mean_and_standard_error_follow_the_textbook(flags):
    rates = [100 * sum(seed) / len(seed) for seed in flags.T.tolist()]
    error = stdev(rates) / len(rates) ** 0.5 if len(rates) > 1 else 0
    assert statistics.per_seed(flags) == pytest.approx(rates)
    assert statistics.mean_rate(flags) == pytest.approx(fmean(rates))
    assert statistics.standard_error(flags) == pytest.approx(error)


@given(grids)
def test_pass_at_k_is_the_average_over_every_choice_of_k_seeds(flags):
    expected = [
        100 * fmean(any(chosen) for task in flags.tolist() for chosen in combinations(task, k))
        for k in range(1, flags.shape[1] + 1)
    ]
    assert statistics.pass_at_k(flags) == pytest.approx(expected)


def test_the_interval_reflects_the_choice_of_tasks():
    # The 2.5% and 97.5% points of a binomial with 8 draws at 1/4 are 0 and 5.
    assert interval([[1, 1, 1]] * 2 + [[0, 0, 0]] * 6) == (0, 62.5)


def test_the_interval_reflects_the_seeds():
    assert interval([[1, 0, 0]] * 30) == (0, 100)


def test_the_draws_never_change():
    """An interval that was printed in a paper must come out the same under a later NumPy."""
    flags = np.arange(60).reshape(1, 20, 3) % 7 < 3
    assert round(statistics.resampled_rates(flags).sum() * 60 / 100) == 539_564


def test_the_interval_covers_the_true_rate():
    random = np.random.default_rng(0)
    chances = random.beta(0.5, 0.5, size=(200, 22, 1))
    resampled = statistics.resampled_rates(random.random((200, 22, 3)) < chances)
    covered = [low <= 50 <= high for low, high in map(statistics.central_95, resampled)]
    assert 0.92 <= fmean(covered) < 1


def test_a_medal_can_be_gained_and_lost_over_time():
    histories = [[(30, False), (10, True)], [(5, False), (20, True), (30, True)]]
    assert statistics.running_count(histories) == {5: 0, 10: 1, 20: 2, 30: 1}


@pytest.mark.parametrize(("lower_is_better", "expected"), [(False, 60), (True, 80)])
def test_a_percentile_counts_ties(lower_is_better, expected):
    assert statistics.percentile(2, np.array([1, 2, 2, 3, 4]), lower_is_better) == expected


@given(st.lists(st.integers(-4, 4), min_size=4, max_size=4), st.integers(-6, 6), st.booleans())
def test_a_score_is_drawn_in_the_band_of_its_medal(limits, score, lower_is_better):
    thresholds = Thresholds(*sorted(limits, reverse=not lower_is_better))
    band = int(np.clip(position(score, thresholds, None, lower_is_better), 0, 3))
    assert [None, "bronze", "silver", "gold"][band] == thresholds.medal(score, lower_is_better)
