"""Our NumPy metrics give scikit-learn's scores, and refuse what it refuses.

CI runs this under the reference's scikit-learn 1.5.2 and under the latest.
"""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.graders import cells
from mlebench_hub.graders.metrics import classification, curves, regression

pytestmark = pytest.mark.filterwarnings("ignore")

SEEDS = range(60)
EXTREMES = [-0.0, 0.0, 5e-324, 1e-300, 1 - 2**-53, 1.0, -1e300, 1e300]


def labels_and_scores(seed, columns=()):
    """Both classes, and scores that range from all distinct to all tied."""
    rng = np.random.default_rng(seed)
    shape = (rng.choice([2, 3, 9, 40, 700]), *columns)
    truth = (rng.random(shape) < rng.random()).astype(float)
    truth[0], truth[-1] = 0, 1
    scores = rng.random(shape) + truth * rng.random()
    kinds = [scores, scores.round(2), scores.round(), scores * 0, rng.choice(EXTREMES, shape)]
    return truth, kinds[seed % len(kinds)]


def score_or_none(metric, *arguments):
    """As in grading, a refusal and a NaN both give no score."""
    try:
        score = metric(*arguments)
    except (ValueError, InvalidSubmission):
        return None
    return None if math.isnan(score) else score


@pytest.mark.parametrize("columns", [(), (1,), (2,), (11,)], ids=str)
def test_roc_auc_has_the_same_bits(columns):
    for seed in SEEDS:
        truth, scores = labels_and_scores(seed, columns)
        assert classification.roc_auc(truth, scores) == metrics.roc_auc_score(truth, scores)


def test_the_curves_have_the_same_bits():
    for seed in SEEDS:
        truth, scores = labels_and_scores(seed)
        assert np.array_equal(
            curves.roc_curve(truth == 1, scores), metrics.roc_curve(truth, scores)[:2]
        )
        for labels in (truth, truth * 0, truth * 0 + 1):
            expected = metrics.average_precision_score(labels, scores)
            assert curves.average_precision(labels == 1, scores) == expected


def test_macro_f1_has_the_same_bits():
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        truth, predicted = rng.integers(-1, rng.integers(1, 40), (2, rng.integers(1, 90)))
        expected = metrics.f1_score(truth, predicted, average="macro")
        assert classification.macro_f1(truth, predicted) == expected


@pytest.mark.parametrize(
    ("truth", "scores", "is_scored"),
    [
        *(([0, 1, 1], [0.1, bad, 0.3], False) for bad in (np.nan, np.inf, -np.inf)),
        *(([0, bad, 0], [0.1, 0.2, 0.3], False) for bad in (np.nan, np.inf, 0.5)),
        ([1, 1, 1], [0.1, 0.2, 0.3], False),
        ([0, 1, 2], [0.1, 0.2, 0.3], False),
        ([0, 1, 1], [0.1, 0.2], False),
        ([0, 1], [[0.1, 0.9], [0.8, 0.2]], False),
        ([], [], False),
        ([[0, 1], [1, 1]], [[0.1, 0.9], [0.8, 0.2]], False),
        ([[0, 1], [1, 2]], [[0.1, 0.9], [0.8, 0.2]], False),
        ([[1, 2], [2, 1]], [[0.1, 0.9], [0.8, 0.2]], False),
        ([[0, 1], [1, 0]], [[0.1, 0.9], [0.8, np.nan]], False),
        ([[-1, 1], [1, -1]], [[0.1, 0.9], [0.8, 0.2]], True),
        ([7, 3, 7], [0.1, 0.2, 0.3], True),
        ([0, 1, 1], [-5, 200, 3], True),
    ],
)
def test_roc_auc_refuses_the_same(truth, scores, is_scored):
    sides = np.array(truth, float), np.array(scores, float)
    expected = score_or_none(metrics.roc_auc_score, *sides)
    assert score_or_none(classification.roc_auc, *sides) == expected
    assert (expected is not None) == is_scored


@pytest.mark.parametrize("scores", [[0.1, np.nan], [np.inf, 0.1], [0.1, -np.inf], [0.1]])
def test_average_precision_refuses_the_same(scores):
    for metric in (curves.average_precision, metrics.average_precision_score):
        with pytest.raises(ValueError):
            metric(np.array([True, False]), np.array(scores))


def kappa(truth, predicted):
    return metrics.cohen_kappa_score(truth, predicted, weights="quadratic")


def log_loss(truth, predicted):
    if ((predicted < 0) | (predicted > 1)).any():  # 1.5 leaves this to the reference's graders
        raise ValueError
    return metrics.log_loss(truth, predicted)


def rmsle(truth, predicted):
    if (predicted < 0).any():  # 1.5 refuses these, and later versions only -1 and below
        raise ValueError
    return metrics.root_mean_squared_log_error(truth, predicted)


@pytest.mark.parametrize(
    ("read", "ours", "theirs"),
    [
        (cells.class_numbers, classification.accuracy, metrics.accuracy_score),
        (cells.whole_numbers, classification.quadratic_kappa, kappa),
        (cells.probabilities, classification.log_loss, log_loss),
        (cells.numbers, classification.roc_auc, metrics.roc_auc_score),
        (cells.numbers, regression.mae, metrics.mean_absolute_error),
        (cells.numbers, regression.rmse, metrics.root_mean_squared_error),
        (cells.non_negative, regression.rmsle, rmsle),
    ],
)
def test_a_column_is_scored_or_refused_as_by_scikit_learn(read, ours, theirs):
    """For these metrics, it is the reader of the cells that refuses."""
    odd_cells = [0, 1, 0.5, 1e-20, 3, -2, -0.5, 1.5, np.nan, np.inf, -np.inf, 1e30]
    for seed, odd in enumerate(odd_cells * 3):
        truth, _ = labels_and_scores(seed)
        column = pd.Series(np.random.default_rng(seed).permutation(truth))
        column[1] = odd
        found = score_or_none(lambda *sides: ours(sides[0], read(sides[1])), truth, column)
        expected = score_or_none(theirs, truth, column.to_numpy())
        assert found == (expected if expected is None else pytest.approx(expected, rel=1e-12)), odd
