"""Graders of the biomedical tasks."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.graders import cells
from mlebench_hub.graders.grader import read_answers, require_columns, row_labels
from mlebench_hub.graders.metrics.classification import (
    group_log_losses,
    grouped_log_loss,
    probabilistic_f1,
    roc_auc,
)
from mlebench_hub.graders.metrics.edit_distance import mean_edit_distance
from mlebench_hub.graders.metrics.regression import laplace_log_likelihood, rmse
from mlebench_hub.graders.paired import score_rows
from mlebench_hub.graders.pairing import by_id, positions_in
from mlebench_hub.graders.table import TableGrader
from mlebench_hub.graders.tasks.chest_xrays import AppearanceGrader, FindingsGrader
from mlebench_hub.graders.tasks.gi_tract import OrganMaskGrader

WEEK_ID = "Patient_Week"
SCORED_VISITS = 3
_WEEKS_HINT = "Give each row of the sample submission once, with a finite FVC and Confidence."

RNA_ID = "id_seqpos"
RNA_TARGETS = ["reactivity", "deg_Mg_pH10", "deg_pH10", "deg_Mg_50C", "deg_50C"]
RNA_SCORED_TARGETS = ["reactivity", "deg_Mg_pH10", "deg_Mg_50C"]
RNA_ANSWER_COLUMNS = (RNA_ID, *RNA_SCORED_TARGETS, "keep")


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


def fracture_loss(answers: pd.DataFrame, predicted: cells.Floats) -> float:
    truth, weights, studies = _weighted_fractures(answers)
    return grouped_log_loss(truth, predicted, weights, studies)


def fracture_loss_shares(answers: pd.DataFrame, predicted: cells.Floats) -> cells.Floats:
    """Each row's equal share of its study's loss, and of the study itself."""
    truth, weights, studies = _weighted_fractures(answers)
    shares = 1 / np.bincount(studies)[studies]
    losses = group_log_losses(truth, predicted, weights, studies)[studies]
    return np.column_stack([losses * shares, shares])


def _weighted_fractures(answers: pd.DataFrame) -> tuple[cells.Floats, cells.Floats, cells.Indices]:
    parts = answers["row_id"].str.partition("_")
    studies, is_overall = pd.factorize(parts[0])[0], parts[2] == "patient_overall"
    truth = answers["fractured"].to_numpy(np.float64)
    return truth, np.where(is_overall, 7, 1) * (1 + truth), studies


class LungCapacityGrader:
    """Scores the FVC of each patient's last visits. Leaving one out costs nothing."""

    def load(self, path: Path) -> pd.DataFrame:
        """Every id, with its FVC if it is scored and NaN if not."""
        weeks = read_answers(path, (WEEK_ID, "Patient", "Weeks", "FVC"))
        visits = weeks.dropna(subset="FVC").sort_values("Weeks", kind="stable")
        return weeks[[WEEK_ID]].assign(FVC=visits.groupby("Patient").tail(SCORED_VISITS)["FVC"])

    def score(self, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
        require_columns(submission, [WEEK_ID, "FVC", "Confidence"])
        if submission.empty:
            raise InvalidSubmission("The file has a header and no rows.", hint=_WEEKS_HINT)
        positions = positions_in(answers[WEEK_ID], submission[WEEK_ID])
        cells.refuse(submission[WEEK_ID], positions < 0, "an id of the sample submission")
        truth = answers["FVC"].to_numpy(np.float64)[positions]
        is_scored = ~np.isnan(truth)
        fvc = cells.floats(submission["FVC"])[is_scored]
        sigma = cells.floats(submission["Confidence"])[is_scored]
        if problem := _visit_problem(positions[is_scored], fvc, sigma):
            raise InvalidSubmission(problem, hint=_WEEKS_HINT)
        sigma = np.where(np.isnan(sigma), 0, sigma)
        ids = partial(answers[WEEK_ID].take, positions[is_scored])
        return score_rows(_capacity_likelihood, truth[is_scored], (fvc, sigma), ids)


def _capacity_likelihood(
    truth: cells.Floats, predicted: tuple[cells.Floats, cells.Floats]
) -> float:
    return laplace_log_likelihood(truth, *predicted, min_sigma=70, max_error=1000)


def _visit_problem(scored_ids: cells.Indices, fvc: cells.Floats, sigma: cells.Floats) -> str | None:
    """No row is named, since the weeks of the visits are part of the answers."""
    if not len(scored_ids):
        return "The file has none of the weeks that are scored."
    if 1 < len(np.unique(scored_ids)) < len(scored_ids):  # the reference lets a lone id repeat
        return f"An id in '{WEEK_ID}' is repeated, and its week is scored."
    if np.isnan(fvc).any():
        return "The column 'FVC' is empty or NaN in a week that is scored."
    if np.isposinf(sigma).any():
        return "The column 'Confidence' is infinite in a week that is scored."
    return None


@dataclass(frozen=True)
class RnaMeasurements:
    ids: pd.Series
    is_kept: cells.Flags
    values: cells.Floats  # of the kept rows, sorted by id


class DegradationGrader:
    """Picks the measured positions of RNA by their place in the file, and only then sorts by id.

    As in the reference, rows that are not in the sample's order are paired with the wrong answers.
    If the file has an unnamed index, that gives each row's place.
    """

    def load(self, path: Path) -> RnaMeasurements:
        answers = read_answers(path, RNA_ANSWER_COLUMNS)
        is_kept = answers["keep"].to_numpy(bool)
        return RnaMeasurements(answers[RNA_ID], is_kept, _kept_values(answers, is_kept))

    def score(self, submission: pd.DataFrame, answers: RnaMeasurements) -> float:
        require_columns(submission, [RNA_ID, *RNA_TARGETS])
        by_id(submission[RNA_ID], answers.ids)
        places = row_labels(submission)
        is_kept = answers.is_kept[places]
        if (places < 0).any() or is_kept.sum() != len(answers.values):
            raise InvalidSubmission(
                "The file's unnamed index does not number its rows from 0.",
                hint="Write the file without its index (index=False).",
            )
        predicted = _kept_values(submission, is_kept)
        return score_rows(
            rmse, answers.values, predicted, lambda: answers.ids[answers.is_kept].sort_values()
        )


def _kept_values(table: pd.DataFrame, is_kept: cells.Flags) -> cells.Floats:
    kept = table.loc[is_kept, [RNA_ID, *RNA_SCORED_TARGETS]].sort_values(RNA_ID)
    return np.column_stack([cells.numbers(kept[target]) for target in RNA_SCORED_TARGETS])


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
    metric=fracture_loss,
)

COVID_VACCINE = DegradationGrader()
GI_TRACT = OrganMaskGrader()
OSIC_FIBROSIS = LungCapacityGrader()
SIIM_COVID = AppearanceGrader()
VINBIGDATA = FindingsGrader()
