"""Average precision of boxes in images, in the COCO and the PASCAL VOC definition."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlebench_hub.graders.metrics.arrays import Flags, Floats, Indices

DETECTIONS_PER_IMAGE_AND_CLASS = 100
MAX_BOX_AREA = 1e10
RECALL_LEVELS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Boxes:
    """One row per box, in the order of its file."""

    images: Indices  # numbered from 0
    classes: Floats
    corners: Floats  # (boxes, 4): x_min, y_min, x_max, y_max

    def __getitem__(self, rows: Indices) -> "Boxes":
        return Boxes(self.images[rows], self.classes[rows], self.corners[rows])


def coco_mean_ap(truth: Boxes, detected: Boxes, confidences: Floats, *, min_iou: float) -> float:
    """The mean AP of the true classes. An image has at most one true box of each class.

    The reference gives COCO's evaluator corners where that expects a width and a height, and it
    numbers its boxes from 0 where 0 means "no match". Both change the score, so both are kept.
    """
    precision = partial(_coco_precision, truth, detected, confidences, min_iou=min_iou)
    return float(np.mean([precision(label) for label in np.unique(truth.classes)]))


def _coco_precision(
    truth: Boxes, detected: Boxes, confidences: Floats, label: float, min_iou: float
) -> float:
    true_numbers = np.flatnonzero(truth.classes == label)
    numbers = np.flatnonzero(detected.classes == label)
    numbers = numbers[np.lexsort((-confidences[numbers], detected.images[numbers]))]
    ranks = _count_earlier(np.ones(len(numbers), dtype=bool), detected.images[numbers])
    numbers = numbers[ranks < DETECTIONS_PER_IMAGE_AND_CLASS]
    images, corners = detected.images[numbers], detected.corners[numbers]

    true_number_in_image = np.full(max(truth.images.max(), images.max(initial=0)) + 1, -1)
    true_number_in_image[truth.images[true_numbers]] = true_numbers
    targets = true_number_in_image[images]
    with np.errstate(all="ignore"):  # any coordinates are allowed, and NaN overlaps
        overlaps = (targets >= 0) & ~(_iou_of_extents(corners, truth.corners[targets]) < min_iou)
        sizes = np.prod(corners[:, 2:] - corners[:, :2], axis=1)

    # Detection 0 does not use its box up, and a match with true box 0 is not noticed.
    is_free = _count_earlier(overlaps & (numbers != 0), images) == 0
    is_hit = overlaps & is_free & (targets != 0)
    counts = is_hit | ~((sizes < 0) | (sizes > MAX_BOX_AREA))
    ranking = np.argsort(-confidences[numbers[counts]], kind="stable")
    return _interpolated_precision(is_hit[counts][ranking], len(true_numbers))


def _count_earlier(flags: Flags, sorted_images: Indices) -> Indices:
    """For each row, how many earlier rows of the same image are flagged."""
    earlier: Indices = np.cumsum(flags) - flags
    return earlier - earlier[np.searchsorted(sorted_images, sorted_images)]


def _iou_of_extents(first: Floats, second: Floats) -> Floats:
    """The IoU of each pair of boxes, which are read as left, top, width and height."""
    far_edges = np.fmin(first[:, :2] + first[:, 2:], second[:, :2] + second[:, 2:])
    sides = far_edges - np.fmax(first[:, :2], second[:, :2])
    shared = sides.prod(axis=1)
    union = first[:, 2:].prod(axis=1) + second[:, 2:].prod(axis=1) - shared
    return np.where((sides <= 0).any(axis=1), 0, shared / union)


def _interpolated_precision(is_hit: Flags, true_count: int) -> float:
    hits = np.cumsum(is_hit)
    precisions = hits / (np.arange(1, len(hits) + 1) + np.spacing(1))
    best_from_here = np.maximum.accumulate(precisions[::-1])[::-1]
    reached = np.searchsorted(hits / true_count, RECALL_LEVELS)
    return float(np.append(best_from_here, 0)[reached].mean())


def voc_mean_ap(truth: Boxes, detected: Boxes, confidences: Floats, *, iou_above: float) -> float:
    """The mean AP of the true classes, over all recall levels.

    Equal confidences rank by image and then as written, so the row order does not matter.
    """
    precisions = []
    for label in np.unique(truth.classes):
        rows = np.flatnonzero(detected.classes == label)
        ranked = detected[rows[np.lexsort((detected.images[rows], -confidences[rows]))]]
        true = truth[np.flatnonzero(truth.classes == label)]
        precisions.append(_voc_precision(_voc_hits(true, ranked, iou_above), len(true.images)))
    return float(np.mean(precisions))


def _voc_hits(truth: Boxes, ranked: Boxes, iou_above: float) -> Flags:
    """Each detection is matched to the true box that it overlaps most. The first match hits."""
    targets, ious = _best_matches(truth, ranked)
    close = np.flatnonzero(ious > iou_above)
    _, firsts = np.unique(targets[close], return_index=True)
    is_hit = np.zeros(len(targets), dtype=bool)
    is_hit[close[firsts]] = True
    return is_hit


def _best_matches(truth: Boxes, detected: Boxes) -> tuple[Indices, Floats]:
    """Tries every image's first true box, then every image's second, and so on."""
    truth = truth[np.argsort(truth.images, kind="stable")]
    firsts = np.searchsorted(truth.images, detected.images)
    counts = np.searchsorted(truth.images, detected.images, side="right") - firsts
    targets, best = firsts.copy(), np.zeros(len(firsts))
    for step in range(counts.max(initial=0)):
        rows = np.flatnonzero(counts > step)
        ious = _ious(detected.corners[rows], truth.corners[firsts[rows] + step])
        is_better = ious > best[rows]
        rows = rows[is_better]
        targets[rows], best[rows] = firsts[rows] + step, ious[is_better]
    return targets, best


def _ious(first: Floats, second: Floats) -> Floats:
    """The IoU of each pair of boxes. It is never above 0 if one is reversed or has a NaN."""
    with np.errstate(all="ignore"):
        sides = np.minimum(first[:, 2:], second[:, 2:]) - np.maximum(first[:, :2], second[:, :2])
        shared = np.maximum(sides, 0).prod(axis=1)
        areas = [(box[:, 2:] - box[:, :2]).prod(axis=1) for box in (first, second)]
        return np.asarray(shared / (areas[0] + areas[1] - shared))


def _voc_precision(is_hit: Flags, true_count: int) -> float:
    precisions = np.cumsum(is_hit) / np.arange(1, len(is_hit) + 1)
    best_from_here = np.maximum.accumulate(precisions[::-1])[::-1]
    return float(best_from_here[is_hit].sum() / true_count)
