"""Grading masks of organs, slice by slice with Dice and scan by scan with Hausdorff."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mlebench_hub.common.wording import quote
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.formats.run_lengths import Integers, Runs
from mlebench_hub.graders import cells
from mlebench_hub.graders.caching import scoped_cache
from mlebench_hub.graders.grader import read_answers, require_columns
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


class OrganMaskGrader:
    """Pairs rows, and then scans, by position alone, as far as both sides have them."""

    def load(self, path: Path) -> Segmentation:
        answers = read_answers(path, ANSWER_COLUMNS)
        return _read_segmentation(answers, answers[SIZE_COLUMNS].to_numpy(np.int64))

    def score(self, submission: pd.DataFrame, answers: Segmentation) -> float:
        return score_masks(submission, answers, _reference_distance)


def score_masks(
    submission: pd.DataFrame, answers: Segmentation, distance: Callable[[Volume, Volume], float]
) -> float:
    dices, scans = _compare_rows(submission, answers)
    distances = {
        name: distance(true, scan)
        for (name, true), scan in zip(answers.scans.items(), scans, strict=False)
        if true.voxels.area or scan.voxels.area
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
def scaled_distance(truth: Volume, predicted: Volume) -> float:
    return float(hausdorff_distance(truth, predicted) / np.sqrt(3))


@scoped_cache
def _compare_rows(
    submission: pd.DataFrame, answers: Segmentation
) -> tuple[dict[int, float], list[Volume]]:
    """The Dice of each row that has a mask on either side, and the submission's scans."""
    require_columns(submission, ["id", "class", "predicted"])
    if submission.empty:
        raise InvalidSubmission("The file has a header and no rows.", hint=_ORDER_HINT)
    rows = submission.head(len(answers.masks))
    predicted = _read_segmentation(rows, answers.sizes[: len(rows)])
    dices = {
        row: 2 * true.overlap(mask) / (true.area + mask.area)
        for row, (true, mask) in enumerate(zip(answers.masks, predicted.masks, strict=False))
        if len(true.starts) or len(mask.starts)
    }
    return dices, list(predicted.scans.values())


def _reference_distance(truth: Volume, predicted: Volume) -> float:
    if not 0 < predicted.voxels.area <= MAX_SIZE_RATIO * truth.voxels.area:
        return 1.0
    return scaled_distance(truth, predicted)


def _read_segmentation(rows: pd.DataFrame, sizes: Integers) -> Segmentation:
    ids = cells.text(rows["id"]).tolist()
    masks = cells.masks(cells.text_or_blank(rows["predicted"]), sizes.prod(axis=1))
    return Segmentation(sizes, masks, list(map(_scan_id, ids)), _stack_scans(ids, masks, sizes))


def _scan_id(slice_id: str) -> str:
    return slice_id.partition("_slice_")[0]


def _stack_scans(ids: list[str], masks: list[Runs], sizes: Integers) -> dict[str, Volume]:
    slices: dict[str, dict[str, list[Runs]]] = defaultdict(lambda: defaultdict(list))
    scan_sizes: dict[str, list[int]] = {}
    rows = zip(ids, masks, sizes.tolist(), strict=True)
    for slice_id, mask, size in sorted(rows, key=lambda row: row[0]):
        scan = _scan_id(slice_id)
        if scan_sizes.setdefault(scan, size) != size:
            raise InvalidSubmission(
                f"The rows of {quote(scan)} are paired with slices of different sizes.",
                hint=_ORDER_HINT,
            )
        slices[scan][slice_id].append(mask)
    return {
        scan: Volume.stack(list(slices[scan].values()), *size) for scan, size in scan_sizes.items()
    }
