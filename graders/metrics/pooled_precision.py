"""Average precision of boxes from one pool of (hit, confidence) pairs for each class.

Unlike in PASCAL VOC, a missed box joins the pool as a hit of confidence 0, as in the reference.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mlebench_hub.graders.metrics.curves import average_precision


class Box(NamedTuple):
    confidence: float
    x_min: float
    y_min: float
    x_max: float
    y_max: float

    @property
    def area(self) -> float:
        return (self.x_max - self.x_min) * (self.y_max - self.y_min)


BoxesByClass = Mapping[str, Sequence[Box]]


def pooled_mean_ap(
    truth: Sequence[BoxesByClass], predicted: Sequence[BoxesByClass], *, iou_above: float
) -> float:
    """The mean AP of the true classes. Each side has one entry per image."""
    precisions = []
    for label in sorted({label for image in truth for label in image}):
        pool = [
            pair
            for true, found in zip(truth, predicted, strict=True)
            for pair in _pairs(true.get(label, ()), found.get(label, ()), iou_above)
        ]
        is_hit, confidences = np.array(pool).T
        precisions.append(average_precision(is_hit == 1, confidences))
    return float(np.mean(precisions))


def _pairs(
    truth: Sequence[Box], predicted: Sequence[Box], iou_above: float
) -> Iterator[tuple[bool, float]]:
    free = list(truth)
    for box in sorted(predicted, key=lambda box: -box.confidence):
        overlaps = [_iou(box, true_box) for true_box in free]
        best = max(overlaps, default=0.0)
        if best > iou_above:
            del free[overlaps.index(best)]
        yield best > iou_above, box.confidence
    yield from [(True, 0.0)] * len(free)
    if not truth and not predicted:
        yield False, 0.0


def _iou(first: Box, second: Box) -> float:
    width = min(first.x_max, second.x_max) - max(first.x_min, second.x_min)
    height = min(first.y_max, second.y_max) - max(first.y_min, second.y_min)
    shared = max(0.0, width) * max(0.0, height)
    union = first.area + second.area - shared
    return shared / union if union > 0 else 0.0
