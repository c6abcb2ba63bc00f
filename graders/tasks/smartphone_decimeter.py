"""The grader of smartphone-decimeter-2022: the error in metres along each trip."""

from pathlib import Path

import numpy as np
import pandas as pd

from mlebench_hub.graders import cells
from mlebench_hub.graders.grader import read_answers, require_columns
from mlebench_hub.graders.metrics.regression import haversine_distances, mean_percentile_error
from mlebench_hub.graders.pairing import id_mismatch, positions_in

COORDINATES = ["LatitudeDegrees", "LongitudeDegrees"]
COLUMNS = ("tripId", "UnixTimeMillis", *COORDINATES)


class SmartphoneGrader:
    """A trip's rows are paired in file order. The time column must be there, but is not read."""

    def load(self, path: Path) -> pd.DataFrame:
        """The trips are numbered, and the rows of each trip are put together."""
        answers = read_answers(path, COLUMNS).astype(dict.fromkeys(COORDINATES, np.float64))
        trips, _ = pd.factorize(answers["tripId"])
        return answers.assign(trip=trips).sort_values("trip", kind="stable")

    def score(self, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
        require_columns(submission, COLUMNS)
        trips = positions_in(answers["tripId"].drop_duplicates(), submission["tripId"])
        order = np.argsort(trips, kind="stable")
        if not np.array_equal(trips[order], answers["trip"]):
            raise id_mismatch(submission["tripId"], answers["tripId"])
        places = np.column_stack([cells.finite_floats(submission[name]) for name in COORDINATES])
        distances = haversine_distances(answers[COORDINATES].to_numpy(), places[order])
        return mean_percentile_error(distances, trips[order], [50, 95])
