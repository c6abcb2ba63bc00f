"""Boxes on chest X-rays, scored as Kaggle scored them."""

import numpy as np
import pandas as pd

from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.graders.cells import Floats
from mlebench_hub.graders.metrics.boxes_2d import Boxes, voc_mean_ap
from mlebench_hub.graders.metrics.pooled_precision import BoxesByClass
from mlebench_hub.graders.tasks.chest_xrays import Findings, read_appearances, read_detections


def score_findings(submission: pd.DataFrame, answers: Findings) -> float:
    detected, confidences, box_counts = read_detections(submission, answers)
    _check_corners(detected.corners, box_counts)
    return voc_mean_ap(answers.boxes, detected, confidences, iou_above=0.4)


def _check_corners(corners: Floats, box_counts: list[int]) -> None:
    is_finite = np.asarray(np.isfinite(corners).all(axis=1))
    bad = np.flatnonzero(~is_finite | (corners[:, 2:] < corners[:, :2]).any(axis=1))
    if not len(bad):
        return
    first, ends = bad[0], np.cumsum(box_counts)
    row = np.searchsorted(ends, first, side="right")
    number = first - (ends[row] - box_counts[row]) + 1
    problem = "its corners reversed" if is_finite[first] else "a corner that is NaN or infinite"
    others = f", and {len(bad) - 1:,} more are invalid" if len(bad) > 1 else ""
    raise InvalidSubmission(
        f"Box {number:,} in row {row + 1:,} of column 'PredictionString' has {problem}{others}.",
        hint="Write finite corners, with x_min at most x_max and y_min at most y_max.",
    )


def score_appearances(submission: pd.DataFrame, answers: pd.DataFrame) -> float:
    true_boxes, boxes = read_appearances(submission, answers)
    labels = sorted({label for image in true_boxes for label in image})
    classes = {label: number for number, label in enumerate(labels)}
    truth, _ = _as_arrays(true_boxes, classes)
    detected, confidences = _as_arrays(boxes, classes)
    return voc_mean_ap(truth, detected, confidences, iou_above=0.5)


def _as_arrays(images: list[BoxesByClass], classes: dict[str, int]) -> tuple[Boxes, Floats]:
    """The boxes of the given classes, and their confidences."""
    rows = [
        (image, number, *box)
        for image, boxes in enumerate(images)
        for label, number in classes.items()
        for box in boxes.get(label, ())
    ]
    table = np.array(rows, dtype=np.float64).reshape(-1, 7)
    return Boxes(table[:, 0].astype(np.intp), table[:, 1], table[:, 3:]), table[:, 2]
