"""Graders of the biomedical tasks."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.graders import cells
from mlebench_hub.graders.metrics.classification import grouped_log_loss, probabilistic_f1, roc_auc
from mlebench_hub.graders.metrics.edit_distance import mean_edit_distance
from mlebench_hub.graders.table import TableGrader
from mlebench_hub.graders.tasks.chest_xrays import AppearanceGrader, FindingsGrader
from mlebench_hub.graders.tasks.gi_tract import OrganMaskGrader
from mlebench_hub.graders.tasks.lung_capacity import LungCapacityGrader
from mlebench_hub.graders.tasks.rna_degradation import DegradationGrader


def cancer_probabilities(column: pd.Series) -> cells.Floats:
    if pd.api.types.infer_dtype(column) == "boolean":  # empty cells among them too
        column = column.astype(float)
    values = cells.floats(column)
    if (values < 0).all():  # the reference divides by zero
        raise InvalidSubmission(
            "Every value in the column 'cancer' is below 0.",
            hint="Write probabilities from 0 to 1, not logits.",
        )
    return values


def _fracture_loss(answers: pd.DataFrame, predicted: cells.Floats) -> float:
    parts = answers["row_id"].str.partition("_")
    studies, is_overall = pd.factorize(parts[0])[0], parts[2] == "patient_overall"
    truth = answers["fractured"].to_numpy(np.float64)
    weights = np.where(is_overall, 7, 1) * (1 + truth)
    return grouped_log_loss(truth, predicted, weights, studies)


HISTOPATHOLOGY = TableGrader("id", ["label"], cells=cells.probabilities, metric=roc_auc)
RSNA_BRAIN = replace(HISTOPATHOLOGY, id="BraTS21ID", targets=["MGMT_value"])
SIIM_MELANOMA = replace(HISTOPATHOLOGY, id="image_name", targets=["target"])
RANZCR_CATHETERS = replace(
    HISTOPATHOLOGY,
    id="StudyInstanceUID",
    targets=[  # nine of Kaggle's eleven, as in the reference
        *("ETT - Abnormal", "ETT - Borderline", "ETT - Normal"),
        *("NGT - Abnormal", "NGT - Borderline", "NGT - Incompletely Imaged", "NGT - Normal"),
        *("CVC - Abnormal", "CVC - Borderline"),
    ],
)

BMS_MOLECULES = TableGrader("image_id", ["InChI"], cells=cells.strings, metric=mean_edit_distance)
RSNA_BREAST = TableGrader(
    "prediction_id", ["cancer"], cells=cancer_probabilities, metric=probabilistic_f1
)
RSNA_SPINE = TableGrader(
    id="row_id",
    targets=["fractured"],
    cells=cells.probabilities,
    truth=lambda answers: answers,
    metric=_fracture_loss,
)

COVID_VACCINE = DegradationGrader()
GI_TRACT = OrganMaskGrader()
OSIC_FIBROSIS = LungCapacityGrader()
SIIM_COVID = AppearanceGrader()
VINBIGDATA = FindingsGrader()
