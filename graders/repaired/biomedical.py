"""Repaired graders of the biomedical tasks."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mlebench_hub.common.wording import quoted
from mlebench_hub.graders import cells
from mlebench_hub.graders.grader import require_columns, score_with
from mlebench_hub.graders.metrics.classification import roc_auc
from mlebench_hub.graders.metrics.volumes import Volume
from mlebench_hub.graders.pairing import by_id
from mlebench_hub.graders.repaired import MissingRepairColumns, repairs
from mlebench_hub.graders.repaired._chest_xrays import score_appearances, score_findings
from mlebench_hub.graders.table import apply_metric
from mlebench_hub.graders.tasks import biomedical as v1
from mlebench_hub.graders.tasks import gi_tract, lung_capacity, rna_degradation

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


def _mean_of_all_aucs(truth: cells.Floats, predicted: cells.Floats) -> float:
    """It is computed in two parts, so that the first can reuse the score of `v1`."""
    parts = slice(len(_NINE_LABELS)), slice(len(_NINE_LABELS), None)
    aucs = [apply_metric(roc_auc, truth[:, labels], predicted[:, labels]) for labels in parts]
    return float(np.average(aucs, weights=[len(_NINE_LABELS), len(OTHER_LABELS)]))


def _filled_probabilities(column: pd.Series) -> cells.Floats:
    return v1.cancer_probabilities(cells.filled(column, "a number"))


def _require_every_week(submission: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    require_columns(submission, [lung_capacity.ID, "FVC", "Confidence"])
    by_id(submission[lung_capacity.ID], answers[lung_capacity.ID])
    for name in ("FVC", "Confidence"):
        cells.numbers(submission[name])
    return submission


def _score_organs(submission: pd.DataFrame, answers: gi_tract.Segmentation) -> float:
    return gi_tract.score_masks(submission, answers, _distance_along_rows)


def _distance_along_rows(truth: Volume, predicted: Volume) -> float:
    if not truth.voxels.area or not predicted.voxels.area:
        return 1.0
    return gi_tract.scaled_distance(truth.along_rows(), predicted.along_rows())


COVID_VACCINE = repairs.with_aligned_rows(
    v1.COVID_VACCINE, (rna_degradation.ID,), rna_degradation.ANSWER_COLUMNS
)
GI_TRACT = repairs.with_aligned_rows(
    repairs.with_score(v1.GI_TRACT, _score_organs), ("id", "class"), gi_tract.ANSWER_COLUMNS
)
OSIC_FIBROSIS = repairs.with_precheck(v1.OSIC_FIBROSIS, _require_every_week)
RANZCR_CATHETERS = repairs.with_precheck(
    replace(v1.RANZCR_CATHETERS, targets=_NINE_LABELS + OTHER_LABELS, metric=_mean_of_all_aucs),
    _require_all_labels,
)
RSNA_BREAST = replace(v1.RSNA_BREAST, cells=_filled_probabilities)
SIIM_COVID = repairs.with_score(v1.SIIM_COVID, score_appearances)
VINBIGDATA = repairs.with_score(v1.VINBIGDATA, score_findings)
