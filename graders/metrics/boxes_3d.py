"""Metrics of upright boxes in space."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlebench_hub.graders.metrics.arrays import Flags, Floats, Indices

IOU_THRESHOLDS = np.arange(10, 20)[:, None] / 20  # 0.5 to 0.95, as a column
RIGHT_ANGLE_TOLERANCE = 1e-8

# The corners in turn, as steps along a box and across it.
_ALONG = np.array([[1], [1], [-1], [-1]])
_ACROSS = np.array([[-1], [1], [1], [-1]])


@dataclass(frozen=True)
class Boxes:
    """The boxes of one scene, one per row."""

    labels: NDArray[np.object_]
    confidences: Floats
    centres: Floats  # x, y, z
    sizes: Floats  # width, length, height
    yaws: Floats

    def __getitem__(self, rows: NDArray[Any]) -> "Boxes":
        return Boxes(*(getattr(self, field.name)[rows] for field in fields(self)))

    @cached_property
    def corners(self) -> Floats:
        """The corners of each footprint, as (boxes, 4, 2)."""
        cos, sin = np.cos(self.yaws), np.sin(self.yaws)
        along = self.sizes[:, [1]] / 2 * np.column_stack([cos, sin])
        across = self.sizes[:, [0]] / 2 * np.column_stack([-sin, cos])
        centres = self.centres[:, None, :2]
        return np.asarray(centres + _ALONG * along[:, None] + _ACROSS * across[:, None])

    def are_valid(self) -> Flags:
        """Which have a positive size, and a footprint that is still a rectangle after rounding."""
        edges = np.roll(self.corners, 1, axis=1) - self.corners
        skews = np.abs((edges * np.roll(edges, 1, axis=1)).sum(axis=2))
        is_rectangle = (skews <= RIGHT_ANGLE_TOLERANCE).all(axis=1)
        has_volume = (self.sizes > 0).all(axis=1)
        return np.asarray(is_rectangle & has_volume & ~np.isnan(self.centres[:, 2]))

    def of_classes_in(self, other: "Boxes") -> "Boxes":
        classes = set(other.labels)
        return self[np.array([label in classes for label in self.labels], dtype=bool)]


@dataclass(frozen=True)
class Matches:
    """A scene's predictions of the classes that it truly has, each with its nearest true box."""

    true_labels: NDArray[np.object_]
    labels: NDArray[np.object_]
    confidences: Floats
    targets: Indices
    ious: Floats
    others: int  # how many predictions are of other classes

    @classmethod
    def between(cls, truth: Boxes, predicted: Boxes, others: int) -> "Matches":
        targets, ious = _best_matches(truth, predicted)
        return cls(truth.labels, predicted.labels, predicted.confidences, targets, ious, others)


def mean_threat_score(scene: Matches) -> float:
    """One scene's TP / (TP + FP + FN), averaged over the IoU thresholds."""
    best_ious = np.zeros(len(scene.true_labels))
    np.maximum.at(best_ious, scene.targets, scene.ious)
    hits = (best_ious > IOU_THRESHOLDS).sum(axis=1)
    return float(np.mean(hits / (len(best_ious) + len(scene.labels) + scene.others - hits)))


def mean_average_precision(scene: Matches) -> float:
    """One scene's AP, averaged over the IoU thresholds and over the classes that it truly has."""
    confidences = scene.confidences.tolist()
    precisions = []
    for label in sorted(set(scene.true_labels)):
        rows = np.flatnonzero(scene.labels == label).tolist()
        # Python's sort, not NumPy's: the reference's score depends on where it leaves a NaN.
        rows.sort(key=confidences.__getitem__, reverse=True)
        hits = _hits(scene.targets[rows], scene.ious[rows])
        precisions.append(_sum_of_precisions(hits) / np.count_nonzero(scene.true_labels == label))
    return float(np.mean(precisions))


def _best_matches(truth: Boxes, predicted: Boxes) -> tuple[Indices, Floats]:
    """For each prediction, the first true box of its class with the highest IoU, and that IoU."""
    import shapely

    footprints, true_footprints = (shapely.polygons(boxes.corners) for boxes in (predicted, truth))
    near = shapely.STRtree(true_footprints).query(footprints)
    rows, true_rows = near[:, predicted.labels[near[0]] == truth.labels[near[1]]]
    areas = shapely.area(shapely.intersection(footprints[rows], true_footprints[true_rows]))
    ious = np.zeros((len(footprints), len(true_footprints)))
    ious[rows, true_rows] = _ious(areas, truth[true_rows], predicted[rows])
    return ious.argmax(axis=1), ious.max(axis=1)


def _ious(shared_areas: Floats, first: Boxes, second: Boxes) -> Floats:
    """The IoU of each pair of boxes, given the area that their footprints share."""
    middles = np.stack([first.centres[:, 2], second.centres[:, 2]])
    heights = np.stack([first.sizes[:, 2], second.sizes[:, 2]])
    shared_heights = (middles + heights / 2).min(axis=0) - (middles - heights / 2).max(axis=0)
    shared = shared_areas * np.maximum(shared_heights, 0)
    either = first.sizes.prod(axis=1) + second.sizes.prod(axis=1) - shared
    ious: Floats = np.clip(shared / either, 0, 1)
    return np.nan_to_num(ious)  # NaN for a box of infinite height


def _hits(targets: Indices, ious: Floats) -> Flags:
    """As (thresholds, ranked predictions): which is the first above the threshold for its box."""
    best_so_far: dict[int, float] = {}
    best_before = []
    for target, iou in zip(targets.tolist(), ious.tolist(), strict=True):
        best_before.append(best_so_far.get(target, 0.0))
        best_so_far[target] = max(best_before[-1], iou)
    return (ious > IOU_THRESHOLDS) & (np.array(best_before) <= IOU_THRESHOLDS)


def _sum_of_precisions(hits: Flags) -> Floats:
    """For each threshold, the sum over its hits of the best precision at that rank or later."""
    precisions = hits.cumsum(axis=1) / np.arange(1, hits.shape[1] + 1)
    envelope = np.maximum.accumulate(precisions[:, ::-1], axis=1)[:, ::-1]
    return np.asarray((envelope * hits).sum(axis=1))
