"""Graders of the segmentation, detection and video tasks."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mlebench_hub.graders import cells
from mlebench_hub.graders.metrics import segmentation
from mlebench_hub.graders.metrics.classification import matthews_correlation
from mlebench_hub.graders.metrics.edit_distance import edit_distances
from mlebench_hub.graders.metrics.points_in_boxes import point_f1
from mlebench_hub.graders.metrics.regression import rmse
from mlebench_hub.graders.metrics.segmentation import Counts
from mlebench_hub.graders.table import TableGrader
from mlebench_hub.graders.tasks._lyft_3d import LyftGrader
from mlebench_hub.graders.tasks._segmentation import MaskGrader

GESTURE_NUMBERS = range(1, 21)
SALT_IMAGE_SIZE = 101 * 101


def _width_by_height(answers: pd.DataFrame) -> pd.Series:
    return answers["width"] * answers["height"]


def _text_or_dash(column: pd.Series) -> pd.Series:
    return cells.text(column, "runs of pixels, or `-` for none").replace("-", "")


def _salt_precision(true: Counts, predicted: Counts, shared: Counts) -> float:
    # Where there is salt, the reference takes an empty prediction for a full one.
    is_filled = (true > 0) & (predicted == 0)
    return segmentation.mean_iou_precision(
        true, np.where(is_filled, SALT_IMAGE_SIZE, predicted), np.where(is_filled, true, shared)
    )


def _characters(column: pd.Series, numbers_each: int) -> Iterator[list[Any]]:
    """For each page, its characters as tuples of a code and numbers."""

    def parse(text: str) -> list[Any]:
        codes, *numbers = cells.split_shapes(text, 1 + numbers_each)
        return list(zip(codes, *(map(float, values) for values in numbers), strict=True))

    wanted = "points as `code x y`, with single spaces"
    return cells.parse_each(cells.text_or_blank(column), parse, wanted)


def gesture_lists(column: pd.Series) -> list[list[int]]:
    def parse(text: str) -> list[int]:
        # rapidfuzz compares hashes, and a huge number can share a gesture's.
        return [number if number in GESTURE_NUMBERS else 0 for number in map(int, text.split())]

    wanted = "whole numbers with spaces between them"
    return list(cells.parse_each(cells.strings(cells.filled(column, wanted)), parse, wanted))


def _edits_per_gesture(truth: list[list[int]], predicted: list[list[int]]) -> float:
    return int(edit_distances(truth, predicted).sum()) / sum(map(len, truth))


CONTRAILS = MaskGrader(
    id="record_id",
    target="encoded_pixels",
    texts=_text_or_dash,
    image_size=_width_by_height,
    metric=segmentation.pooled_dice,
)
DENOISING = TableGrader("id", ["value"], metric=rmse)
GESTURES = TableGrader("Id", ["Sequence"], cells=gesture_lists, metric=_edits_per_gesture)
HUBMAP_KIDNEY = MaskGrader(
    id="id",
    target="predicted",
    true_target="encoding",
    image_size=lambda answers: answers["width_pixels"] * answers["height_pixels"],
    metric=segmentation.mean_dice,
)
KUZUSHIJI = TableGrader(
    id="image_id",
    targets=["labels"],
    cells=partial(_characters, numbers_each=2),
    truth=lambda answers: list(_characters(answers["labels"], numbers_each=4)),
    metric=point_f1,
)
LYFT_3D = LyftGrader()
NFL_CONTACT = TableGrader(
    "contact_id", ["contact"], cells=cells.whole_numbers, metric=matthews_correlation
)
TGS_SALT = MaskGrader(
    id="id",
    target="rle_mask",
    extra_columns=False,
    image_size=lambda _: SALT_IMAGE_SIZE,
    metric=_salt_precision,
)
VESUVIUS = MaskGrader(
    id="Id",
    target="Predicted",
    extra_columns=False,
    texts=cells.text,
    image_size=_width_by_height,
    metric=partial(segmentation.pooled_f_beta, beta=0.5),
)
