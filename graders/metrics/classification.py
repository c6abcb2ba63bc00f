"""Metrics of class labels and of their probabilities."""

from typing import Any

import numpy as np

from mlebench_hub.graders.metrics.arrays import Floats, Indices
from mlebench_hub.graders.metrics.curves import area_under_roc

EPSILON = float(np.finfo(np.float64).eps)


def accuracy(truth: Any, predicted: Any) -> float:
    """The share of equal labels. Unlike scikit-learn's, it lets their types differ."""
    truth, predicted = getattr(truth, "array", truth), getattr(predicted, "array", predicted)
    return float(np.mean(truth == predicted))


def roc_auc(truth: Floats, predicted: Floats) -> float:
    """The mean area under each column's ROC curve. It is NaN if a column has only one class."""
    if (truth.min(axis=0) == truth.max(axis=0)).any():  # scikit-learn 1.5 refuses it
        return np.nan
    low, high = truth.min(), truth.max()
    if ((truth != low) & (truth != high)).any() or low % 1 or high % 1:
        raise ValueError("The truth is not two classes.")
    columns, scores = (truth == high).reshape(len(truth), -1), predicted.reshape(len(predicted), -1)
    if columns.shape[1] > 1 and (low, high) not in ((0, 1), (-1, 1)):
        raise ValueError("In several columns, the classes must be 0 and 1, or -1 and 1.")
    pairs = zip(columns.T, scores.T, strict=True)
    return float(np.mean([area_under_roc(is_positive, column) for is_positive, column in pairs]))


def log_loss(truth: Floats, predicted: Floats) -> float:
    """The log loss of one column of 0 and 1, or of one-hot columns. Rows are never rescaled.

    This follows scikit-learn 1.5. Other versions clip and check the values differently.
    """
    return float(log_losses(truth, predicted).mean())


def log_losses(truth: Floats, predicted: Floats) -> Floats:
    if truth.ndim == 1:
        true_class_probs = np.where(truth == 1, predicted, 1 - predicted)
    else:
        true_class_probs = predicted[np.arange(len(truth)), truth.argmax(axis=1)]
    return np.asarray(-np.log(np.clip(true_class_probs, EPSILON, 1 - EPSILON)))


def rescaled_log_loss(truth: Floats, predicted: Floats) -> float:
    """Kaggle's log loss of one-hot columns: each row is divided by its sum, and then clipped."""
    return float(rescaled_log_losses(truth, predicted).mean())


def rescaled_log_losses(truth: Floats, predicted: Floats) -> Floats:
    true_class_probs = predicted[np.arange(len(truth)), truth.argmax(axis=1)]
    return np.asarray(-np.log(np.clip(true_class_probs / predicted.sum(axis=1), 1e-15, 1 - 1e-15)))


def macro_f1(truth: Any, predicted: Any) -> float:
    """The mean F1 over the classes that occur on either side."""
    true_classes, classes = class_positions(truth, predicted)
    totals = np.bincount(np.concatenate([true_classes, classes]))
    hits = np.bincount(classes[classes == true_classes], minlength=len(totals))
    return float(np.mean(2 * hits / totals))


def quadratic_kappa(truth: Floats, predicted: Floats) -> float:
    """Cohen's kappa, weighted by squared distances between the classes' ranks, not their values.

    With such weights it has a closed form, so no confusion matrix is needed.
    """
    true_ranks, ranks = class_positions(truth, predicted)
    by_chance = true_ranks.var() + ranks.var() + (true_ranks.mean() - ranks.mean()) ** 2
    return float(1 - np.mean((true_ranks - ranks) ** 2) / by_chance)


def class_positions(truth: Any, predicted: Any) -> tuple[Indices, Indices]:
    """Replace each label by its position among the sorted labels of both sides."""
    _, positions = np.unique(np.concatenate([truth, predicted]), return_inverse=True)
    return positions[: len(truth)], positions[len(truth) :]


def kl_divergence(truth: Floats, predicted: Floats) -> float:
    """The rows' mean Kullback-Leibler divergence. A prediction of NaN adds nothing to its row."""
    counts = (truth > 0) & ~np.isnan(predicted)
    with np.errstate(divide="ignore"):
        terms = truth[counts] * np.log(truth[counts] / predicted[counts])
    return float(terms.sum() / len(truth))


def matthews_correlation(truth: Floats, predicted: Floats) -> float:
    """The Matthews correlation of any number of classes. It is 0 if either side is constant.

    scikit-learn builds a confusion matrix, which a submission with many classes could make huge.
    """
    true_classes, classes = class_positions(truth, predicted)
    class_count = max(true_classes.max(), classes.max()) + 1
    true_counts = np.bincount(true_classes, minlength=class_count).astype(float)
    counts = np.bincount(classes, minlength=class_count).astype(float)
    return matthews_of_counts(true_counts, counts, int(np.count_nonzero(true_classes == classes)))


def matthews_of_counts(true_counts: Floats, counts: Floats, right: float) -> float:
    rows = counts.sum()
    variances = (rows**2 - counts @ counts) * (rows**2 - true_counts @ true_counts)
    return float((right * rows - true_counts @ counts) / np.sqrt(variances)) if variances else 0.0


def probabilistic_f1(truth: Floats, predicted: Floats) -> float:
    """F1 with each row counted as positive to the degree predicted. One NaN makes it 0."""
    predicted = np.clip(predicted, 0, 1)
    found = predicted[truth == 1].sum()
    if found == 0 or np.isnan(predicted).any():
        return 0.0
    return float(2 * found / (predicted.sum() + truth.sum()))


def grouped_log_loss(truth: Floats, predicted: Floats, weights: Floats, groups: Indices) -> float:
    """The mean over groups, numbered from 0, of their rows' weighted mean log loss."""
    return float(np.mean(group_log_losses(truth, predicted, weights, groups)))


def group_log_losses(truth: Floats, predicted: Floats, weights: Floats, groups: Indices) -> Floats:
    predicted = np.clip(predicted, 1e-15, 1 - 1e-15)
    losses = -np.log(np.where(truth == 1, predicted, 1 - predicted))
    return np.bincount(groups, weights * losses) / np.bincount(groups, weights)
