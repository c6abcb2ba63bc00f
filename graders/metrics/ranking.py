"""Metrics that depend only on the order of the predictions."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlebench_hub.graders.metrics.arrays import Flags, Floats, Indices
from mlebench_hub.graders.metrics.curves import roc_curve

SUBGROUP_POWER = -5  # of the power mean, which punishes doing badly on any one subgroup


def auc_of_flags(truth: Flags, predicted: Flags) -> float:
    """Predictions of yes or no give the ROC curve one corner, so nothing needs sorting."""
    if truth.all() or not truth.any():
        return np.nan
    return float(predicted[truth].mean() + 1 - predicted[~truth].mean()) / 2


def auc_of_ranks(truth: Flags, ranks: Indices) -> float:
    """The AUC of dense ranks from 0, so that many subgroups need only one sort."""
    if truth.all() or not truth.any():
        return np.nan
    negatives = np.bincount(ranks[~truth], minlength=ranks.max() + 1)
    beaten = np.cumsum(negatives) - negatives / 2
    return float(beaten[ranks[truth]].mean() / negatives.sum())


def bias_weighted_auc(
    truth: Flags,
    predicted: NDArray[Any],
    subgroups: Flags,
    auc: Callable[[Flags, NDArray[Any]], float] = auc_of_flags,
) -> float:
    """Jigsaw's mean of the overall AUC and of the power means of three kinds of subgroup AUC.

    `subgroups` is (rows, subgroups). The result is NaN if any AUC's rows are of one class.
    """
    aucs = []
    for is_member in subgroups.T:
        # Its own rows; its negatives with the others' positives; and the other way round.
        selections = is_member, is_member != truth, is_member == truth
        aucs.append([auc(truth[rows], predicted[rows]) for rows in selections])
    with np.errstate(divide="ignore"):  # an AUC of 0 goes through infinity to a power mean of 0
        power_means = np.mean(np.array(aucs) ** SUBGROUP_POWER, axis=0) ** (1 / SUBGROUP_POWER)
    return float(np.mean([*power_means, auc(truth, predicted)]))


def weighted_auc(truth: Floats, predicted: Floats, *, below: float, weight: float) -> float:
    """A ROC AUC from 0 to 1, in which the area under the height `below` counts `weight` times."""
    false_rates, true_rates = roc_curve(truth == 1, predicted)
    # With a corner where the curve reaches that height, cutting it off there is exact.
    corner = int(np.searchsorted(true_rates, below))
    segment = slice(corner - 1, corner + 1)
    crossing = np.interp(below, true_rates[segment], false_rates[segment])
    false_rates = np.insert(false_rates, corner, crossing)
    true_rates = np.insert(true_rates, corner, below)

    lower = np.minimum(true_rates, below)
    area = np.trapezoid(weight * lower + (true_rates - lower), false_rates)
    return float(area / (weight * below + 1 - below))


def mean_spearman(truth: Floats, predicted: Floats) -> float:
    """The mean of each column's Spearman correlation. Both arrays are (rows, targets)."""
    from scipy.stats import spearmanr

    columns = zip(truth.T, predicted.T, strict=True)
    return float(np.mean([spearmanr(true, guessed).statistic for true, guessed in columns]))


def pooled_kendall_tau(permutations: Sequence[Sequence[int]]) -> float:
    """Kendall's tau over the pairs within all the permutations, each of 0, 1, 2 and so on."""
    sizes = np.array([len(permutation) for permutation in permutations])
    # Each permutation is shifted above the earlier ones, so no pair across two is inverted.
    joined = np.concatenate(permutations) + np.repeat(sizes.cumsum() - sizes, sizes)
    return 1 - 4 * _count_inversions(joined) / int((sizes * (sizes - 1)).sum())


def _count_inversions(permutation: NDArray[np.int64]) -> int:
    """SciPy counts them in n log n. Its tau gives the count back exactly up to 10 million items."""
    from scipy.stats import kendalltau

    tau = float(kendalltau(np.arange(len(permutation)), permutation).statistic)
    return round((1 - tau) / 2 * math.comb(len(permutation), 2))


def label_weighted_ranking_precision(truth: Floats, scores: Floats) -> float:
    """lwlrap: for each true label, the share of true ones among those scored at least as high."""
    rows, labels = np.nonzero(truth)
    is_as_high = scores[rows] >= scores[rows, labels, np.newaxis]
    return float(np.mean((is_as_high * truth[rows]).sum(axis=1) / is_as_high.sum(axis=1)))
