"""Metrics of masks. Each is a function of three pixel counts per image."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from mlebench_hub.formats.run_lengths import Runs

Counts = NDArray[np.int64]

IOU_TWENTIETHS = np.arange(10, 20)  # the thresholds 0.5 to 0.95, kept exact


def pixel_counts(truth: Iterable[Runs], predicted: Iterable[Runs]) -> tuple[Counts, Counts, Counts]:
    """For each image, how many pixels are true, how many are predicted, and how many are both."""
    return pixel_counts_of_pieces(truth, ([mask] for mask in predicted))


def pixel_counts_of_pieces(
    truth: Iterable[Runs], predicted: Iterable[Iterable[Runs]]
) -> tuple[Counts, Counts, Counts]:
    """The same for predictions that come in pieces, of which only one is in memory at a time."""
    rows = []
    for true, pieces in zip(truth, predicted, strict=True):
        area = shared = 0
        for piece in pieces:
            area += piece.area
            shared += true.overlap(piece)
        rows.append((true.area, area, shared))
    counts = np.array(rows)
    return counts[:, 0], counts[:, 1], counts[:, 2]


def mean_dice(true: Counts, predicted: Counts, shared: Counts) -> float:
    """The mean of each image's Dice coefficient, which is 1 for two empty masks."""
    total = true + predicted
    return float(np.divide(2 * shared, total, out=np.ones(len(total)), where=total > 0).mean())


def pooled_dice(true: Counts, predicted: Counts, shared: Counts) -> float:
    """The Dice coefficient of all images as one. NaN if every mask is empty."""
    total = true.sum() + predicted.sum()
    return float(2 * shared.sum() / total) if total else np.nan


def pooled_f_beta(true: Counts, predicted: Counts, shared: Counts, *, beta: float) -> float:
    """The F-score of all images' pixels. 0 if every mask is empty."""
    weighted_total = beta**2 * true.sum() + predicted.sum()
    return float((1 + beta**2) * shared.sum() / weighted_total) if weighted_total else 0.0


def mean_iou_precision(true: Counts, predicted: Counts, shared: Counts) -> float:
    """The share of ten thresholds that an image's IoU is above, averaged. Both empty score 1."""
    either = true + predicted - shared
    is_above = 20 * shared[:, None] > IOU_TWENTIETHS * either[:, None]
    return float(np.where(either == 0, 1, is_above.mean(axis=1)).mean())
