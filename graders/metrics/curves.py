"""ROC and precision-recall curves, with the bits and the refusals of scikit-learn 1.5.

The steps are in scikit-learn's order, because another order of additions could tip a half.
"""

import numpy as np

from mlebench_hub.graders.metrics.arrays import Flags, Floats


def roc_curve(is_positive: Flags, scores: Floats) -> tuple[Floats, Floats]:
    """The false and the true positive rate at each corner of the curve, from (0, 0)."""
    false, true = _counts_by_threshold(is_positive, scores)
    is_corner = np.ones(len(true), dtype=bool)
    is_corner[1:-1] = (np.diff(false, 2) != 0) | (np.diff(true, 2) != 0)
    return np.append(0, false[is_corner]) / false[-1], np.append(0, true[is_corner]) / true[-1]


def area_under_roc(is_positive: Flags, scores: Floats) -> float:
    false_rates, true_rates = roc_curve(is_positive, scores)
    return float(np.trapezoid(true_rates, false_rates))


def average_precision(is_positive: Flags, scores: Floats) -> float:
    """Each threshold's precision, weighted by the recall that it adds. 0 without a positive."""
    false, true = _counts_by_threshold(is_positive, scores)
    added_recalls = np.diff(true / max(true[-1], 1), prepend=0)
    return float((added_recalls[::-1] * (true / (true + false))[::-1]).sum())


def _counts_by_threshold(is_positive: Flags, scores: Floats) -> tuple[Floats, Floats]:
    """How many negatives and positives reach each distinct score, from the highest down."""
    if scores.ndim != 1 or not len(scores) or scores.shape != is_positive.shape:
        raise ValueError("There must be rows, and one score for each.")
    if not np.isfinite(scores).all():
        raise ValueError("A score is NaN or infinite.")
    order = np.argsort(scores)[::-1]
    ranked = scores[order]
    last_of_ties = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
    true = np.cumsum(is_positive[order], dtype=np.float64)[last_of_ties]
    return last_of_ties + 1 - true, true
