"""The metrics and pairings that many tasks share: worked examples, and scikit-learn's numbers."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.formats.text import TEXT
from mlebench_hub.graders import id_lookup
from mlebench_hub.graders.metrics import classification, regression
from mlebench_hub.graders.metrics.edit_distance import mean_edit_distance
from mlebench_hub.graders.metrics.text import mean_average_precision, micro_f1
from mlebench_hub.graders.pairing import by_id, positions_in


@pytest.mark.parametrize(
    ("metric", "truth", "predicted", "score"),
    [
        (classification.accuracy, [1, 2, 3, 4], [1, 2, 3, 0], 0.75),
        (classification.roc_auc, [0, 0, 1, 1], [0.1, 0.5, 0.5, 0.9], 3.5 / 4),
        (classification.log_loss, [1, 0], [0.5, 1], (math.log(2) + 52 * math.log(2)) / 2),
        (classification.log_loss, [[0, 1], [1, 0]], [[0.5, 0.5], [0.25, 0.75]], 1.5 * math.log(2)),
        (classification.macro_f1, [0, 0, 1], [0, 2, 1], (2 / 3 + 1 + 0) / 3),
        (classification.quadratic_kappa, [0, 1, 2], [0, 1, 1], 2 / 3),
        (regression.mae, [1, 2], [2, 5], 2),
        (regression.rmse, [[0, 0], [0, 0]], [[1, 2], [7, 2]], (5 + 2) / 2),
        (regression.rmsle, [0, 0], [math.e - 1, math.e - 1], 1),
        (regression.pearson, [1, 2, 3], [1, 3, 2], 0.5),
    ],
)
def test_worked_examples_of_numbers(metric, truth, predicted, score):
    assert metric(np.array(truth, float), np.array(predicted, float)) == pytest.approx(score)


def test_worked_examples_of_text():
    assert mean_edit_distance(pd.Series(["kitten", "ab"]), pd.Series(["sitting", "ba"])) == 2.5
    assert micro_f1(pd.Series(["a b", "c"]), pd.Series(["a a unknown", "b"])) == 2 / 5
    truth, guesses = pd.Series(["a b", "c"]), pd.Series(["a a b", "x y z c"])
    assert mean_average_precision(truth, guesses, k=3) == pytest.approx((1 + 2 / 3) / 2 / 2)


def test_one_class_has_no_auc():
    assert math.isnan(classification.roc_auc(np.ones(3), np.arange(3.0)))


@pytest.mark.parametrize("seed", range(10))
def test_our_own_metrics_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    grades, guesses = rng.integers(0, 5, 60), rng.choice([-3, 0, 1, 2, 40], 60)
    one_hot, shares = np.eye(5)[grades], rng.dirichlet(np.ones(5), 60)
    pairs = [
        (
            classification.quadratic_kappa(grades, guesses),
            metrics.cohen_kappa_score(grades, guesses, weights="quadratic"),
        ),
        (classification.log_loss(one_hot, shares), metrics.log_loss(one_hot, shares)),
        (regression.mae(one_hot, shares), metrics.mean_absolute_error(one_hot, shares)),
        (regression.rmse(one_hot, shares), metrics.root_mean_squared_error(one_hot, shares)),
        (regression.rmsle(one_hot, shares), metrics.root_mean_squared_log_error(one_hot, shares)),
    ]
    for ours, theirs in pairs:
        assert ours == pytest.approx(theirs, abs=1e-12)


ids = st.lists(st.integers(-2, 4) | st.just(10**12), min_size=1, max_size=5)


@given(ids, st.data(), st.sampled_from(["int64", "float64", TEXT]))
def test_ids_pair_exactly_when_they_sort_alike(expected, data, kind):
    submitted = data.draw(st.permutations(expected) | ids)
    left = pd.Series(submitted).astype(kind)
    right = pd.Series(expected).astype(TEXT if kind is TEXT else "int64")

    if sorted(submitted) != sorted(expected):
        with pytest.raises(InvalidSubmission):
            by_id(left, right)
        return
    rows, answer_rows = by_id(left, right)
    assert left.iloc[rows].tolist() == right.iloc[answer_rows].tolist()
    assert (
        sorted(left.iloc[rows].index) == sorted(right.iloc[answer_rows].index) == list(left.index)
    )


id_lists = st.lists(st.integers(-1, 12) | st.just(2**62), max_size=8)


@given(id_lists, id_lists, st.sampled_from([int, float, str]))
def test_every_join_finds_each_ids_first_row(ids, wanted, kind):
    def column(values):
        return pd.Series(list(map(kind, values)), dtype=TEXT if kind is str else kind)

    by_search = [ids.index(one) if one in ids else -1 for one in wanted]
    assert positions_in(column(ids), column(wanted)).tolist() == by_search


texts = st.none() | st.text("aé", max_size=10) | st.text("ab", max_size=2).map(("x" * 63).__add__)


@given(st.lists(texts, min_size=1, max_size=8), st.data())
def test_sorting_finds_texts_where_a_search_does(ids, data):
    wanted = data.draw(st.permutations(ids) | st.lists(texts, min_size=len(ids), max_size=len(ids)))
    columns = (pd.Series(["skipped", *cells], dtype=TEXT)[1:] for cells in (ids, wanted))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(id_lookup, "MIN_IDS_FOR_SORTING", 0)
        found = positions_in(*columns)

    assert found.tolist() == [ids.index(one) if one in ids else -1 for one in wanted]
