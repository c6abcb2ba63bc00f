"""Metrics of upright boxes in space."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlebench_hub.graders.metrics.arrays import Flags, Floats, Indices
from mlebench_hub.graders.metrics.footprints import estimated_shared_areas, exact_shared_areas

IOU_THRESHOLDS = np.arange(10, 20) / 20  # 0.5 to 0.95
RIGHT_ANGLE_TOLERANCE = 1e-8
PAIRS_AT_ONCE = 4_000  # so few stay in the CPU's cache

# The corners in turn, as steps along a box and across it.
_ALONG = np.array([1, 1, -1, -1])[:, None, None]
_ACROSS = np.array([-1, 1, 1, -1])[:, None, None]


@dataclass(frozen=True)
class Boxes:
    """The boxes of several scenes, one per row."""

    scenes: Indices  # numbered from 0
    labels: NDArray[np.object_]
    confidences: Floats
    centres: Floats  # x, y, z
    sizes: Floats  # width, length, height
    yaws: Floats

    def __getitem__(self, rows: NDArray[Any] | slice) -> "Boxes":
        return Boxes(*(getattr(self, field.name)[rows] for field in fields(self)))

    @cached_property
    def corners(self) -> Floats:
        """The footprints' corners, as (4, 2, boxes): NumPy is quickest along the last axis."""
        cos, sin = np.cos(self.yaws), np.sin(self.yaws)
        half_widths, half_lengths = self.sizes[:, 0] / 2, self.sizes[:, 1] / 2
        along, across = half_lengths * np.stack([cos, sin]), half_widths * np.stack([-sin, cos])
        return np.asarray(self.centres[:, :2].T.copy() + _ALONG * along + _ACROSS * across)

    def are_valid(self) -> Flags:
        """Which have a positive size, and a footprint that is still a rectangle after rounding."""
        edges = np.roll(self.corners, 1, axis=0) - self.corners
        skews = np.abs((edges * np.roll(edges, 1, axis=0)).sum(axis=1))
        is_rectangle = (skews <= RIGHT_ANGLE_TOLERANCE).all(axis=0)
        has_volume = (self.sizes > 0).all(axis=1)
        return np.asarray(is_rectangle & has_volume & ~np.isnan(self.centres[:, 2]))

    def groups_among(self, truth: "Boxes") -> Indices:
        """Number the pairs of a scene and a class that `truth` has, in order. The rest are -1."""
        classes = pd.Index(np.sort(pd.unique(truth.labels)), dtype=object)

        def keys(boxes: Boxes) -> Indices:
            numbers = classes.get_indexer(pd.Index(boxes.labels, dtype=object))
            return np.where(numbers < 0, -1, boxes.scenes * len(classes) + numbers)

        return pd.Index(np.unique(keys(truth))).get_indexer(pd.Index(keys(self)))

    def of_classes_in(self, truth: "Boxes") -> "Boxes":
        return self[self.groups_among(truth) >= 0]


@dataclass(frozen=True)
class Matches:
    """The predictions of the classes that their scenes truly have, each with its best true box.

    A group is one class of one scene. Every scene has a true box.
    """

    true_groups: Indices
    scene_of_group: Indices
    predicted_counts: Indices  # for each scene, of all classes
    groups: Indices
    confidences: Floats
    targets: Indices
    levels: Indices  # how many thresholds the IoU with the target is above

    @classmethod
    def between(cls, truth: Boxes, predicted: Boxes) -> "Matches":
        true_groups, groups = truth.groups_among(truth), predicted.groups_among(truth)
        scene_of_group = truth.scenes[np.unique(true_groups, return_index=True)[1]]
        counts = np.bincount(predicted.scenes, minlength=truth.scenes.max() + 1)
        predicted, groups = predicted[groups >= 0], groups[groups >= 0]
        pairs = _close_pairs(truth, true_groups, predicted, groups)
        best = _best_matches(truth, predicted, *pairs)
        return cls(true_groups, scene_of_group, counts, groups, predicted.confidences, *best)


def threat_scores(matches: Matches) -> Floats:
    """Each scene's TP / (TP + FP + FN), averaged over the IoU thresholds."""
    scenes = matches.scene_of_group[matches.true_groups]
    best = np.zeros(len(scenes), dtype=np.intp)
    np.maximum.at(best, matches.targets, matches.levels)
    levels = range(len(IOU_THRESHOLDS))
    hits = np.column_stack([np.bincount(scenes, best > level) for level in levels])
    boxes = np.bincount(scenes) + matches.predicted_counts
    return np.asarray(np.mean(hits / (boxes[:, None] - hits), axis=1))


def average_precisions(matches: Matches) -> Floats:
    """Each scene's AP, averaged over the IoU thresholds and over the classes that it truly has."""
    order = _ranking(matches.groups, matches.confidences)
    groups, targets, levels = matches.groups[order], matches.targets[order], matches.levels[order]
    ranks, true_counts = _places(groups) + 1, np.bincount(matches.true_groups)
    by_group = np.empty((len(true_counts), len(IOU_THRESHOLDS)))
    for level in range(len(IOU_THRESHOLDS)):
        above = np.flatnonzero(levels > level)
        hits = np.sort(above[np.unique(targets[above], return_index=True)[1]])  # each box's first
        places = _places(groups[hits])
        precisions = np.zeros((len(true_counts), places.max(initial=0) + 1))
        precisions[groups[hits], places] = (places + 1) / ranks[hits]
        best_from_here = np.maximum.accumulate(precisions[:, ::-1], axis=1)[:, ::-1]
        by_group[:, level] = best_from_here.sum(axis=1) / true_counts
    ends = np.bincount(matches.scene_of_group).cumsum()
    return np.array([scene.mean() for scene in np.split(by_group, ends[:-1])])


def _ranking(groups: Indices, confidences: Floats) -> Indices:
    """By group, and then by falling confidence. Ties stay in the written order."""
    order = np.lexsort((-confidences, groups))
    # The reference's score depends on where Python's sort leaves a NaN.
    for group in np.unique(groups[np.isnan(confidences)]):
        places = np.flatnonzero(groups[order] == group)
        order[places] = sorted(np.sort(order[places]), key=confidences.item, reverse=True)
    return order


def _places(sorted_groups: Indices) -> Indices:
    """Each row's place in its group, from 0."""
    return np.arange(len(sorted_groups)) - np.searchsorted(sorted_groups, sorted_groups)


def _close_pairs(
    truth: Boxes, true_groups: Indices, predicted: Boxes, groups: Indices
) -> tuple[Indices, Indices]:
    """The rows of the true and of the predicted box, for each pair whose IoU may be above 0.5.

    Such a prediction has more than half of its footprint in the true one, and thus its centre.
    """
    x, y = predicted.centres[:, :2].T.copy()
    true_x, true_y = truth.centres[:, :2].T.copy()
    reach = 0.55 * np.hypot(*truth.sizes[:, :2].T)  # half the diagonal, and a tenth of that more
    by_group, true_counts = np.argsort(true_groups, kind="stable"), np.bincount(true_groups)
    firsts, counts = (true_counts.cumsum() - true_counts)[groups], true_counts[groups]
    rows, pairs = np.arange(len(groups)), []
    for step in range(true_counts.max()):  # every group's first true box, then its second, ...
        rows = rows[counts[rows] > step]
        targets = by_group[firsts[rows] + step]
        squares = (x[rows] - true_x[targets]) ** 2 + (y[rows] - true_y[targets]) ** 2
        is_close = squares <= reach[targets] ** 2
        pairs.append(np.stack([targets[is_close], rows[is_close]]))
    true_rows, rows = np.concatenate(pairs, axis=1)
    return true_rows, rows


def _best_matches(
    truth: Boxes, predicted: Boxes, true_rows: Indices, rows: Indices
) -> tuple[Indices, Indices]:
    """For each prediction, the first true box with the highest IoU, and that IoU's level."""
    low, high = np.empty((2, len(rows)))
    for start in range(0, len(rows), PAIRS_AT_ONCE):
        part = slice(start, start + PAIRS_AT_ONCE)
        low[part], high[part] = iou_bounds(truth[true_rows[part]], predicted[rows[part]])
    may_hit = high > IOU_THRESHOLDS[0]
    true_rows, rows, ious, high = (values[may_hit] for values in (true_rows, rows, low, high))

    # The bounds decide, unless a threshold lies between them or two true boxes compete.
    unsure = (_levels(ious) != _levels(high)) | (np.bincount(rows)[rows] > 1)
    if unsure.any():
        ious[unsure] = exact_ious(truth[true_rows[unsure]], predicted[rows[unsure]])
    order = np.lexsort((true_rows, -ious, rows))
    best = order[_places(rows[order]) == 0]
    targets, levels = np.zeros((2, len(predicted.scenes)), dtype=np.intp)
    targets[rows[best]], levels[rows[best]] = true_rows[best], _levels(ious[best])
    return targets, levels


def _levels(ious: Floats) -> Indices:
    return np.searchsorted(IOU_THRESHOLDS, ious)


def exact_ious(truth: Boxes, predicted: Boxes) -> Floats:
    return _ious(exact_shared_areas(predicted.corners, truth.corners), truth, predicted)


def iou_bounds(truth: Boxes, predicted: Boxes) -> tuple[Floats, Floats]:
    """A lower and an upper bound of `exact_ious`, which rises with the shared area."""
    areas, margins = estimated_shared_areas(predicted.corners, truth.corners)
    is_bounded = np.isfinite(areas) & (margins < 0.1 * truth.sizes[:, :2].prod(axis=1))
    margins[~is_bounded] = 0
    low, high = (_ious(areas + side * margins, truth, predicted) for side in (-1, 1))
    return np.where(is_bounded, low, 0), np.where(is_bounded, high, 1)


def _ious(shared_areas: Floats, first: Boxes, second: Boxes) -> Floats:
    """The IoU of each pair of boxes, given the area that their footprints share."""
    middles = np.stack([first.centres[:, 2], second.centres[:, 2]])
    heights = np.stack([first.sizes[:, 2], second.sizes[:, 2]])
    shared_heights = (middles + heights / 2).min(axis=0) - (middles - heights / 2).max(axis=0)
    shared = shared_areas * np.maximum(shared_heights, 0)
    either = first.sizes.prod(axis=1) + second.sizes.prod(axis=1) - shared
    ious: Floats = np.clip(shared / either, 0, 1)
    return np.nan_to_num(ious)  # NaN for a box of infinite height
