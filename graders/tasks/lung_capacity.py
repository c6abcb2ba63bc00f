"""Grading forecasts of lung capacity (FVC) on each patient's last visits."""

from pathlib import Path

import numpy as np
import pandas as pd

from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.graders import cells
from mlebench_hub.graders.cells import Floats, Indices
from mlebench_hub.graders.grader import read_answers, require_columns
from mlebench_hub.graders.metrics.regression import laplace_log_likelihood
from mlebench_hub.graders.pairing import positions_in

ID = "Patient_Week"
SCORED_VISITS = 3

_HINT = "Give each row of the sample submission once, with a finite FVC and Confidence."


class LungCapacityGrader:
    """Scores those of the visits that a submission has. Leaving one out costs nothing."""

    def load(self, path: Path) -> pd.DataFrame:
        """Every id, with its FVC if it is scored and NaN if not."""
        weeks = read_answers(path, (ID, "Patient", "Weeks", "FVC"))
        visits = weeks.dropna(subset="FVC").sort_values("Weeks", kind="stable")
        return weeks[[ID]].assign(FVC=visits.groupby("Patient").tail(SCORED_VISITS)["FVC"])

    def score(self, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
        require_columns(submission, [ID, "FVC", "Confidence"])
        if submission.empty:
            raise InvalidSubmission("The file has a header and no rows.", hint=_HINT)
        positions = positions_in(answers[ID], submission[ID])
        cells.refuse(submission[ID], positions < 0, "an id of the sample submission")
        truth = answers["FVC"].to_numpy(np.float64)[positions]
        is_scored = ~np.isnan(truth)
        predicted = cells.floats(submission["FVC"])[is_scored]
        sigma = cells.floats(submission["Confidence"])[is_scored]
        if problem := _find_problem(positions[is_scored], predicted, sigma):
            raise InvalidSubmission(problem, hint=_HINT)
        sigma = np.where(np.isnan(sigma), 0, sigma)
        return laplace_log_likelihood(
            truth[is_scored], predicted, sigma, min_sigma=70, max_error=1000
        )


def _find_problem(scored_ids: Indices, predicted: Floats, sigma: Floats) -> str | None:
    """No row is named, since the weeks of the visits are part of the answers."""
    if not len(scored_ids):
        return "The file has none of the weeks that are scored."
    if 1 < len(np.unique(scored_ids)) < len(scored_ids):  # the reference lets a lone id repeat
        return f"An id in '{ID}' is repeated, and its week is scored."
    if np.isnan(predicted).any():
        return "The column 'FVC' is empty or NaN in a week that is scored."
    if np.isposinf(sigma).any():
        return "The column 'Confidence' is infinite in a week that is scored."
    return None
