"""The F1 of labelled points that should fall in labelled boxes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

Box = tuple[str, float, float, float, float]  # label, left, top, width, height
Point = tuple[str, float, float]  # label, x, y


def f1_of_counts(counts: ArrayLike) -> float:
    """F1 from the counts of all images together; 0 without a hit."""
    hits, box_count, point_count = np.sum(counts, axis=0).tolist()
    if not hits:
        return 0.0
    precision, recall = hits / point_count, hits / box_count
    return float(2 * precision * recall / (precision + recall))


def point_counts(
    truth: Iterable[Sequence[Box]], predicted: Iterable[Sequence[Point]]
) -> list[tuple[int, int, int]]:
    """Each image's hits, boxes and points."""
    images = zip(truth, predicted, strict=True)
    return [(_count_hits(boxes, points), len(boxes), len(points)) for boxes, points in images]


def _count_hits(boxes: Sequence[Box], points: Sequence[Point]) -> int:
    """Each box in turn uses up the first point of its label that is strictly inside it."""
    unused = defaultdict(list)
    for label, x, y in points:
        unused[label].append((x, y))
    hits = 0
    for label, left, top, width, height in boxes:
        for position, (x, y) in enumerate(unused[label]):
            if left < x < left + width and top < y < top + height:
                del unused[label][position]
                hits += 1
                break
    return hits
