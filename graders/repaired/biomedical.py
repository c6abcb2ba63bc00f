"""Repaired graders of the biomedical tasks."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mlebench_hub.common.wording import quoted
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.graders import cells
from mlebench_hub.graders.grader import require_columns, score_with
from mlebench_hub.graders.metrics.boxes_2d import Boxes, voc_mean_ap
from mlebench_hub.graders.metrics.classification import roc_auc
from mlebench_hub.graders.metrics.pooled_precision import BoxesByClass
from mlebench_hub.graders.metrics.volumes import Volume
from mlebench_hub.graders.pairing import by_id
from mlebench_hub.graders.repaired import MissingRepairColumns, repairs
from mlebench_hub.graders.table import apply_metric
from mlebench_hub.graders.tasks import biomedical as v1
from mlebench_hub.graders.tasks import gi_tract
from mlebench_hub.graders.tasks.chest_xrays import (
    Findings,
    read_detections,
    score_appearances,
    score_boxes,
)

_NINE_LABELS = list(v1.RANZCR_CATHETERS.targets or ())
OTHER_LABELS = ["CVC - Normal", "Swan Ganz Catheter Present"]


def _require_all_labels(submission: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    header = ["StudyInstanceUID", *_NINE_LABELS, *OTHER_LABELS]
    missing = [name for name in header if name not in submission]
    if missing and set(missing) <= set(OTHER_LABELS):
        raise MissingRepairColumns(
            f"The header lacks {quoted(missing)}, and only v1's sample submission leaves that out.",
            hint="Predict all eleven labels, as the task's description says.",
            score=score_with(v1.RANZCR_CATHETERS, submission, answers),  # which may refuse it
            note="It is scored on the nine labels that its sample submission asks for, "
            "and not on all eleven, as the leaderboard was.",
        )
    return submission


def mean_of_all_aucs(truth: cells.Floats, predicted: cells.Floats) -> float:
    """It is computed in two parts, so that the first can reuse the score of `v1`."""
    parts = slice(len(_NINE_LABELS)), slice(len(_NINE_LABELS), None)
    aucs = [apply_metric(roc_auc, truth[:, labels], predicted[:, labels]) for labels in parts]
    return float(np.average(aucs, weights=[len(_NINE_LABELS), len(OTHER_LABELS)]))


def _filled_probabilities(column: pd.Series) -> cells.Floats:
    return v1.cancer_probabilities(cells.filled(column, "a number"))


def _require_every_week(submission: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    require_columns(submission, [v1.WEEK_ID, "FVC", "Confidence"])
    by_id(submission[v1.WEEK_ID], answers[v1.WEEK_ID])
    for name in ("FVC", "Confidence"):
        cells.numbers(submission[name])
    return submission


def _without_row_labels(submission: pd.DataFrame, _: object) -> pd.DataFrame:
    if submission.attrs:
        submission = submission.copy()
        submission.attrs.clear()
    return submission


def _score_organs(submission: pd.DataFrame, answers: gi_tract.Segmentation) -> float:
    return gi_tract.score_masks(submission, answers, _distance_along_rows)


def _distance_along_rows(truth: Volume, predicted: gi_tract.PredictedScan) -> float:
    if not truth.voxels.area or not predicted.area:
        return 1.0
    # Between square scans the direction makes no difference, so the reference's result is reused.
    are_square = predicted.is_square and truth.shape[1] == truth.shape[2]
    return gi_tract.scaled_distance(truth, predicted, not are_square)


def _score_findings(submission: pd.DataFrame, answers: Findings) -> float:
    """Kaggle scored the boxes of both chest X-ray tasks as PASCAL VOC does."""
    detected, confidences, box_counts = read_detections(submission, answers)
    _check_corners(detected.corners, box_counts)
    return score_boxes(partial(voc_mean_ap, iou_above=0.4), answers, detected, confidences)


def _check_corners(corners: cells.Floats, box_counts: list[int]) -> None:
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


def _appearance_precision(true_boxes: list[BoxesByClass], boxes: list[BoxesByClass]) -> float:
    labels = sorted({label for image in true_boxes for label in image})
    classes = {label: number for number, label in enumerate(labels)}
    truth, _ = _as_arrays(true_boxes, classes)
    detected, confidences = _as_arrays(boxes, classes)
    return voc_mean_ap(truth, detected, confidences, iou_above=0.5)


def _as_arrays(images: list[BoxesByClass], classes: dict[str, int]) -> tuple[Boxes, cells.Floats]:
    """The boxes of the given classes, and their confidences."""
    rows = [
        (image, number, *box)
        for image, boxes in enumerate(images)
        for label, number in classes.items()
        for box in boxes.get(label, ())
    ]
    table = np.array(rows, dtype=np.float64).reshape(-1, 7)
    return Boxes(table[:, 0].astype(np.intp), table[:, 1], table[:, 3:]), table[:, 2]


COVID_VACCINE = repairs.with_precheck(
    repairs.with_aligned_rows(v1.COVID_VACCINE, (v1.RNA_ID,), v1.RNA_ANSWER_COLUMNS),
    _without_row_labels,
)
GI_TRACT = repairs.with_aligned_rows(
    repairs.with_score(v1.GI_TRACT, _score_organs), ("id", "class"), gi_tract.ANSWER_COLUMNS
)
OSIC_FIBROSIS = repairs.with_precheck(v1.OSIC_FIBROSIS, _require_every_week)
RANZCR_CATHETERS = repairs.with_precheck(
    replace(v1.RANZCR_CATHETERS, targets=_NINE_LABELS + OTHER_LABELS, metric=mean_of_all_aucs),
    _require_all_labels,
)
RSNA_BREAST = replace(v1.RSNA_BREAST, cells=_filled_probabilities)
SIIM_COVID = repairs.with_score(v1.SIIM_COVID, partial(score_appearances, _appearance_precision))
VINBIGDATA = repairs.with_score(v1.VINBIGDATA, _score_findings)
