"""The grader of Lyft's 3D detection task."""

from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd

from mlebench_hub.graders import cells
from mlebench_hub.graders.caching import scoped_cache
from mlebench_hub.graders.grader import read_answers
from mlebench_hub.graders.metrics.boxes_3d import Boxes, Matches, mean_average_precision
from mlebench_hub.graders.pairing import pair_by_id

ID, TARGET = "Id", "PredictionString"
WANTED = "boxes as `confidence x y z width length height yaw class`, with single spaces"


class LyftGrader:
    def load(self, path: Path) -> pd.DataFrame:
        answers = read_answers(path, (ID, TARGET))
        boxes = list(cells.parse_each(cells.text(answers[TARGET]), _parse, WANTED))
        return answers[[ID]].assign(boxes=pd.Series(boxes, dtype=object))

    def score(self, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
        return fmean(map(mean_average_precision, match_scenes(submission, answers)))


@scoped_cache
def match_scenes(submission: pd.DataFrame, answers: pd.DataFrame) -> list[Matches]:
    column, answers = pair_by_id(submission, answers, ID, TARGET)
    texts = cells.text_or_blank(column)
    scenes = []
    for truth, boxes in zip(answers["boxes"], cells.parse_each(texts, _parse, WANTED), strict=True):
        predicted = boxes.of_classes_in(truth)
        if not predicted.are_valid().all():
            # Name the file's first bad box, because naming this one would reveal a true class.
            list(cells.parse_each(texts.sort_index(), _check_boxes, WANTED))
        scenes.append(Matches.between(truth, predicted, len(boxes.labels) - len(predicted.labels)))
    return scenes


def _parse(text: str) -> Boxes:
    *columns, labels = cells.split_shapes("" if text.isspace() else text, 9)
    values = np.array([list(map(float, column)) for column in columns]).T
    if np.isinf(values[:, 7]).any():
        raise ValueError("a yaw is infinite")
    confidences, centres, sizes, yaws = values[:, 0], values[:, 1:4], values[:, 4:7], values[:, 7]
    return Boxes(np.array(labels, dtype=object), confidences, centres, sizes, yaws)


def _check_boxes(text: str) -> None:
    are_valid = _parse(text).are_valid()
    if not are_valid.all():
        raise ValueError(
            f"box {are_valid.argmin() + 1:,} has a NaN or a size that is not above 0, "
            "or is too large or too far away to measure"
        )
