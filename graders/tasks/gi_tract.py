"""Grading masks of organs, slice by slice with Dice and scan by scan with Hausdorff."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from mlebench_hub.common.wording import quote
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.formats.run_lengths import Integers, Runs
from mlebench_hub.graders import cells
from mlebench_hub.graders.caching import scoped_cache
from mlebench_hub.graders.grader import read_answers, require_columns
from mlebench_hub.graders.masks import MaskColumn
from mlebench_hub.graders.metrics.volumes import Volume, hausdorff_distance
from mlebench_hub.graders.paired import PairedRows, PairedScore

DICE_WEIGHT, HAUSDORFF_WEIGHT = 0.4, 0.6
MAX_SIZE_RATIO = 10  # a prediction over this many times too large gets the worst distance
SIZE_COLUMNS = ["image_width", "image_height"]
ANSWER_COLUMNS = ("id", "class", "predicted", *SIZE_COLUMNS)  # the repair pairs by class too

_ORDER_HINT = "Keep the rows of the sample submission, in its order: they are paired by position."


@dataclass(frozen=True)
class Segmentation:
    sizes: Integers  # (rows, 2): each row's width and height
    masks: list[Runs]  # one per row
    scan_ids: list[str]  # one per row
    scans: dict[str, Volume]  # in the order of their ids


@dataclass(frozen=True)
class PredictedScan:
    """Its masks are read again when needed, as all of them take twice the memory of the file."""

    area: int
    is_square: bool
    volume: Callable[[], Volume]


@dataclass(frozen=True)
class _ScanRows:
    width: int
    height: int
    slices: dict[str, list[int]]  # the rows of each slice, in the order of their ids

    def stack(self, read_mask: Callable[[int], Runs]) -> Volume:
        masks = [list(map(read_mask, rows)) for rows in self.slices.values()]
        return Volume.stack(masks, self.width, self.height)


class OrganMaskGrader:
    """Pairs rows, and then scans, by position alone, as far as both sides have them."""

    def load(self, path: Path) -> Segmentation:
        answers = read_answers(path, ANSWER_COLUMNS)
        ids, sizes = cells.text(answers["id"]).tolist(), answers[SIZE_COLUMNS].to_numpy(np.int64)
        masks = list(map(_mask_reader(answers, sizes), range(len(ids))))
        scans = {name: rows.stack(masks.__getitem__) for name, rows in _scans(ids, sizes).items()}
        return Segmentation(sizes, masks, list(map(_scan_id, ids)), scans)

    def score(self, submission: pd.DataFrame, answers: Segmentation) -> float:
        return score_masks(submission, answers, _reference_distance)


def score_masks(
    submission: pd.DataFrame,
    answers: Segmentation,
    distance: Callable[[Volume, PredictedScan], float],
) -> float:
    dices, scans = _compare_rows(submission, answers)
    distances = {
        name: distance(true, scan)
        for (name, true), scan in zip(answers.scans.items(), scans, strict=False)
        if true.voxels.area or scan.area
    }
    if not dices or not distances:
        raise InvalidSubmission("The file's rows leave nothing to score.", hint=_ORDER_HINT)

    def paired() -> PairedRows:
        """Each Dice and each distance is a row of its own, under the id of its scan."""
        ids = pd.Series([*(answers.scan_ids[row] for row in dices), *distances])
        values = np.array([*dices.values(), *distances.values()])
        results = values, np.arange(len(values)) < len(dices)
        return PairedRows.of_results(
            lambda rows: _weighted_score(rows[0][rows[1]], rows[0][~rows[1]]),
            results,
            ids,
            "a mask is a slice of its own scan",
        )

    return PairedScore(_weighted_score([*dices.values()], [*distances.values()]), paired)


def _weighted_score(dices: Sequence[float], distances: Sequence[float]) -> float:
    return float(DICE_WEIGHT * np.mean(dices) + HAUSDORFF_WEIGHT * (1 - np.mean(distances)))


@scoped_cache
def scaled_distance(truth: Volume, scan: PredictedScan, along_rows: bool) -> float:
    predicted = scan.volume()
    if along_rows:
        truth, predicted = truth.along_rows(), predicted.along_rows()
    return float(hausdorff_distance(truth, predicted) / np.sqrt(3))


@scoped_cache
def _compare_rows(
    submission: pd.DataFrame, answers: Segmentation
) -> tuple[dict[int, float], list[PredictedScan]]:
    """The Dice of each row that has a mask on either side, and the submission's scans."""
    require_columns(submission, ["id", "class", "predicted"])
    if submission.empty:
        raise InvalidSubmission("The file has a header and no rows.", hint=_ORDER_HINT)
    rows = submission.head(len(answers.masks))
    ids, sizes = cells.text(rows["id"]).tolist(), answers.sizes[: len(rows)]
    read_mask, dices, scans = _mask_reader(rows, sizes), {}, []
    for scan in _scans(ids, sizes).values():
        masks = {row: read_mask(row) for row in chain(*scan.slices.values())}
        for row, mask in masks.items():
            true = answers.masks[row]
            if len(true.starts) or len(mask.starts):
                dices[row] = 2 * true.overlap(mask) / (true.area + mask.area)
        area = scan.stack(masks.__getitem__).voxels.area
        scans.append(PredictedScan(area, scan.width == scan.height, partial(scan.stack, read_mask)))
    return dict(sorted(dices.items())), scans


def _reference_distance(truth: Volume, predicted: PredictedScan) -> float:
    if not 0 < predicted.area <= MAX_SIZE_RATIO * truth.voxels.area:
        return 1.0
    return scaled_distance(truth, predicted, False)


def _mask_reader(rows: pd.DataFrame, sizes: Integers) -> Callable[[int], Runs]:
    column, pixel_counts = MaskColumn(cells.text_or_blank(rows["predicted"])), sizes.prod(axis=1)
    return lambda row: column.mask(row, int(pixel_counts[row]))


def _scan_id(slice_id: str) -> str:
    return slice_id.partition("_slice_")[0]


def _scans(ids: list[str], sizes: Integers) -> dict[str, _ScanRows]:
    scans: dict[str, _ScanRows] = {}
    for slice_id, row, size in sorted(zip(ids, range(len(ids)), sizes.tolist(), strict=True)):
        name = _scan_id(slice_id)
        scan = scans.setdefault(name, _ScanRows(size[0], size[1], {}))
        if [scan.width, scan.height] != size:
            raise InvalidSubmission(
                f"The rows of {quote(name)} are paired with slices of different sizes.",
                hint=_ORDER_HINT,
            )
        scan.slices.setdefault(slice_id, []).append(row)
    return scans
