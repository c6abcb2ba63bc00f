"""Grading boxes on chest X-rays, written as `class confidence x_min y_min x_max y_max ...`."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mlebench_hub.graders import cells
from mlebench_hub.graders.caching import scoped_cache
from mlebench_hub.graders.grader import read_answers, require_columns
from mlebench_hub.graders.metrics.boxes_2d import Boxes, coco_mean_ap
from mlebench_hub.graders.metrics.pooled_precision import Box, BoxesByClass, pooled_mean_ap
from mlebench_hub.graders.paired import Metric, PairedRows, PairedScore, score_rows
from mlebench_hub.graders.pairing import by_id_with_repeats, pair_by_id

FIELDS_PER_BOX = 6
CORNERS = ["x_min", "y_min", "x_max", "y_max"]

_FILLED = "filled in; for a clear image, write `{}`"
_BOXES = "one or more boxes as `class confidence x_min y_min x_max y_max`"


@dataclass(frozen=True)
class Findings:
    image_ids: pd.Series  # each once, in the order by which the boxes number them
    boxes: Boxes


class FindingsGrader:
    """Grades boxes of numbered classes. The answers have one row per box."""

    def load(self, path: Path) -> Findings:
        answers = read_answers(path, ("image_id", "class_id", *CORNERS))
        images, image_ids = pd.factorize(answers["image_id"])
        classes, corners = answers["class_id"].to_numpy(float), answers[CORNERS].to_numpy(float)
        return Findings(pd.Series(image_ids), Boxes(images, classes, corners))

    def score(self, submission: pd.DataFrame, answers: Findings) -> float:
        detected, confidences, _ = read_detections(submission, answers)
        return score_boxes(partial(coco_mean_ap, min_iou=0.4), answers, detected, confidences)


def score_boxes(
    metric: Callable[[Boxes, Boxes, cells.Floats], float],
    answers: Findings,
    detected: Boxes,
    confidences: cells.Floats,
) -> float:
    """For resampling, each image is a row, and holds the numbers of its boxes."""

    def by_image(boxes: Boxes) -> list[cells.Indices]:
        ends = np.bincount(boxes.images, minlength=len(answers.image_ids)).cumsum()
        return np.split(np.argsort(boxes.images, kind="stable"), ends[:-1])

    def gather(boxes: Boxes, numbers: list[cells.Indices]) -> Boxes:
        images = np.arange(len(numbers)).repeat([len(image) for image in numbers])
        return replace(boxes[np.concatenate(numbers)], images=images)

    def of_images(truth: list[cells.Indices], found: list[cells.Indices]) -> float:
        sides = gather(answers.boxes, truth), gather(detected, found)
        return metric(*sides, confidences[np.concatenate(found)])

    return PairedScore(
        metric(answers.boxes, detected, confidences),
        lambda: PairedRows(
            of_images, by_image(answers.boxes), by_image(detected), answers.image_ids
        ),
    )


@scoped_cache
def read_detections(
    submission: pd.DataFrame, answers: Findings
) -> tuple[Boxes, cells.Floats, list[int]]:
    """The boxes in the file's order, their confidences, and how many each row has."""
    require_columns(submission, ["image_id", "PredictionString"])
    _, answer_rows = by_id_with_repeats(submission["image_id"], answers.image_ids)
    texts = cells.text(submission["PredictionString"], _FILLED.format("14 1 0 0 1 1"))
    rows = list(cells.parse_each(texts, _numbered_boxes, f"{_BOXES}, with single spaces"))
    fields, box_counts = np.concatenate(rows), [len(row) for row in rows]
    images = np.arange(len(answers.image_ids))[answer_rows].repeat(box_counts)
    detected = Boxes(images, classes=np.trunc(fields[:, 0]), corners=fields[:, 2:])
    return detected, fields[:, 1], box_counts


class AppearanceGrader:
    """Grades boxes of named classes. The answers have the form of a submission."""

    def load(self, path: Path) -> pd.DataFrame:
        answers = read_answers(path, ("id", "PredictionString"))
        boxes = _read_named_boxes(answers["PredictionString"], scored=())
        return answers[["id"]].assign(boxes=pd.Series(boxes, dtype=object))

    def score(self, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
        return score_appearances(partial(pooled_mean_ap, iou_above=0.5), submission, answers)


def score_appearances(metric: Metric, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
    ids, truth, predicted = _read_appearances(submission, answers)
    return score_rows(metric, truth, predicted, lambda: ids)


@scoped_cache
def _read_appearances(
    submission: pd.DataFrame, answers: pd.DataFrame
) -> tuple[pd.Series, list[BoxesByClass], list[BoxesByClass]]:
    """The id and the true and the predicted boxes of each row."""
    column, answers = pair_by_id(submission, answers, "id", "PredictionString")
    truth = answers["boxes"].tolist()
    scored = {label for row in truth for label in row}
    return answers["id"], truth, _read_named_boxes(column, scored)


def _numbered_boxes(text: str) -> cells.Floats:
    fields = cells.split_shapes(text, FIELDS_PER_BOX)
    boxes = np.array([list(map(float, field)) for field in fields]).T
    if not np.isfinite(boxes[:, 0]).all():
        raise ValueError("a class is not a finite number")
    return boxes


def _read_named_boxes(column: pd.Series, scored: Collection[str]) -> list[BoxesByClass]:
    texts = cells.text(column, _FILLED.format("none 1 0 0 1 1"))
    return list(cells.parse_each(texts, partial(_named_boxes, scored=scored), _BOXES))


def _named_boxes(text: str, scored: Collection[str]) -> BoxesByClass:
    single_spaced = " ".join(text.split(maxsplit=cells.MAX_SHAPES * FIELDS_PER_BOX))
    boxes = defaultdict(list)
    for label, *numbers in zip(*cells.split_shapes(single_spaced, FIELDS_PER_BOX), strict=True):
        box = Box(*map(float, numbers))
        if label in scored and not math.isfinite(box.confidence):
            raise ValueError("a confidence is not a finite number")
        boxes[label].append(box)
    return dict(boxes)
