"""Graders of the segmentation, detection and video tasks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlebench_hub.formats.run_lengths import Runs
from mlebench_hub.graders import cells
from mlebench_hub.graders.caching import scoped_cache
from mlebench_hub.graders.grader import read_answers, require_columns
from mlebench_hub.graders.masks import MaskColumn
from mlebench_hub.graders.metrics import segmentation
from mlebench_hub.graders.metrics.classification import matthews_correlation
from mlebench_hub.graders.metrics.edit_distance import edit_distances
from mlebench_hub.graders.metrics.points_in_boxes import f1_of_counts, point_counts
from mlebench_hub.graders.metrics.regression import rmse
from mlebench_hub.graders.metrics.segmentation import Counts
from mlebench_hub.graders.paired import PairedRows, PairedScore, Staged
from mlebench_hub.graders.pairing import by_id
from mlebench_hub.graders.table import TableGrader
from mlebench_hub.graders.tasks.lyft import LyftGrader

PixelMetric = Callable[[Counts, Counts, Counts], float]  # of the true, predicted and shared pixels

GESTURE_NUMBERS = range(1, 21)
SALT_IMAGE_SIZE = 101 * 101


@dataclass(frozen=True, kw_only=True)
class MaskGrader:
    """Grades one run-length mask for each image."""

    id: str
    target: str
    metric: PixelMetric
    image_size: Callable[[pd.DataFrame], "pd.Series | int"]  # in pixels, from the answers
    texts: Callable[[pd.Series], pd.Series] = cells.text_or_blank  # blank is an empty mask
    true_target: str | None = None  # if the answers have another name for the target
    extra_columns: bool = True

    def load(self, path: Path) -> pd.DataFrame:
        table = read_answers(path, None)
        answers = pd.DataFrame({self.id: table[self.id], "size": self.image_size(table)})
        column = MaskColumn(self.texts(table[self.true_target or self.target]))
        masks = [column.mask(row, int(size)) for row, size in enumerate(answers["size"])]
        return answers.assign(mask=pd.Series(masks, dtype=object))

    def score(self, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
        return self.score_by(self.metric, submission, answers)

    def score_by(
        self, metric: PixelMetric, submission: pd.DataFrame, answers: pd.DataFrame
    ) -> float:
        answers, read_masks, counts = self._count_pixels(submission, answers)

        def paired() -> PairedRows:
            staged = Staged(segmentation.pixel_counts, lambda counts: metric(*counts))
            why = "the images differ in size" if answers["size"].nunique() > 1 else None
            return PairedRows(staged, answers["mask"], read_masks(), answers[self.id], why)

        return PairedScore(metric(*counts), paired)

    @scoped_cache
    def _count_pixels(
        self, submission: pd.DataFrame, answers: pd.DataFrame
    ) -> tuple[pd.DataFrame, Callable[[], list[Runs]], tuple[Counts, Counts, Counts]]:
        """The paired answers, a function that reads the predicted masks whole, and the counts."""
        require_columns(submission, [self.id, self.target], only=not self.extra_columns)
        rows, answer_rows = by_id(submission[self.id], answers[self.id])
        answers, column = answers.iloc[answer_rows], MaskColumn(self.texts(submission[self.target]))
        positions, sizes = np.arange(len(submission))[rows], answers["size"].astype(int).tolist()
        pieces = map(column.pieces, positions, sizes)
        counts = segmentation.pixel_counts_of_pieces(answers["mask"], pieces)
        return answers, lambda: list(map(column.mask, positions, sizes)), counts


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


def _count_points(truth: list[list[Any]], predicted: pd.Series) -> Counts:
    """The points are parsed page by page, so that they are never all in memory."""
    return np.array(point_counts(truth, _characters(predicted, numbers_each=2)))


def gesture_lists(column: pd.Series) -> list[list[int]]:
    def parse(text: str) -> list[int]:
        # rapidfuzz compares hashes, and a huge number can share a gesture's.
        return [number if number in GESTURE_NUMBERS else 0 for number in map(int, text.split())]

    wanted = "whole numbers with spaces between them"
    return list(cells.parse_each(cells.strings(cells.filled(column, wanted)), parse, wanted))


def edits_per_gesture(truth: list[list[int]], predicted: list[list[int]]) -> float:
    return int(edit_distances(truth, predicted).sum()) / sum(map(len, truth))


CONTRAILS = MaskGrader(
    id="record_id",
    target="encoded_pixels",
    texts=_text_or_dash,
    image_size=_width_by_height,
    metric=segmentation.pooled_dice,
)
DENOISING = TableGrader("id", ["value"], metric=rmse)
GESTURES = TableGrader("Id", ["Sequence"], cells=gesture_lists, metric=edits_per_gesture)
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
    cells=cells.text_or_blank,
    truth=lambda answers: list(_characters(answers["labels"], numbers_each=4)),
    metric=Staged(_count_points, f1_of_counts),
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
