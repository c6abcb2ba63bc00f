"""Graders of the tabular tasks."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.formats.text import is_text
from mlebench_hub.graders import cells, pairing
from mlebench_hub.graders.grader import read_answers, require_columns
from mlebench_hub.graders.metrics import regression
from mlebench_hub.graders.metrics.classification import accuracy, roc_auc
from mlebench_hub.graders.metrics.text import mean_average_precision
from mlebench_hub.graders.paired import PairedRows, PairedScore
from mlebench_hub.graders.table import TableGrader

COORDINATES = ["LatitudeDegrees", "LongitudeDegrees"]
TRIP_COLUMNS = ("tripId", "UnixTimeMillis", *COORDINATES)


def _by_sorted_buyers(submitted: pd.Series, buyers: pd.Series) -> pairing.Pairs:
    """H&M's answers list only buyers. Their rows pair by position, so a repeat shifts the rest."""
    positions = pairing.positions_in(buyers, submitted)
    rows = np.flatnonzero(positions >= 0)
    if len(np.unique(positions[rows])) < len(buyers):
        # Who bought something is a label, so neither the ids nor their count may be shown.
        message = f"Some customers of the sample submission are missing from {submitted.name!r}."
        raise InvalidSubmission(message, hint=pairing.ID_HINT)
    rows = rows[pairing.sorted_order(submitted.iloc[rows])]
    return rows[: len(buyers)], pairing.sorted_order(buyers)


def _booleans(column: pd.Series) -> cells.Floats:
    # scikit-learn refuses text against booleans only while the text looks binary too.
    if is_text(column) and column.nunique() <= 2:
        is_other = ~column.str.lower().isin(["true", "false"])
        cells.refuse(column, is_other, "True or False")
    return cells.class_numbers(column)


def _angles(column: pd.Series) -> cells.Floats:
    values = cells.floats(column)
    cells.refuse(column, ~np.isfinite(values) | (column.dtype == bool), "a finite number")
    return values


def log_error_by_type(couplings: pd.DataFrame, predicted: cells.Floats, floor: float = 0) -> float:
    errors = np.abs(couplings["scalar_coupling_constant"].to_numpy() - predicted)
    types, _ = pd.factorize(couplings["type"])
    score = regression.mean_log_error(errors, types, floor)
    if score == -np.inf:
        raise InvalidSubmission(
            "A type of coupling has no error at all, so the score is minus infinity.",
            hint="Check that the predictions were not made from the answers.",
        )
    return score


class SmartphoneGrader:
    """A trip's rows are paired in file order. The time column must be there, but is not read."""

    def load(self, path: Path) -> pd.DataFrame:
        """The trips are numbered, and the rows of each trip are put together."""
        answers = read_answers(path, TRIP_COLUMNS).astype(dict.fromkeys(COORDINATES, np.float64))
        trips, _ = pd.factorize(answers["tripId"])
        return answers.assign(trip=trips).sort_values("trip", kind="stable")

    def score(self, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
        require_columns(submission, TRIP_COLUMNS)
        trips = pairing.positions_in(answers["tripId"].drop_duplicates(), submission["tripId"])
        order = np.argsort(trips, kind="stable")
        if not np.array_equal(trips[order], answers["trip"]):
            raise pairing.id_mismatch(submission["tripId"], answers["tripId"])
        places = np.column_stack([cells.finite_floats(submission[name]) for name in COORDINATES])
        distances = regression.haversine_distances(answers[COORDINATES].to_numpy(), places[order])
        errors = regression.percentile_errors(distances, trips[order], [50, 95])
        why = "a prediction is a place on the route of its own trip"
        return PairedScore(
            errors.mean(),
            lambda: PairedRows.of_results(
                np.mean, errors, answers["tripId"].drop_duplicates(), why
            ),
        )


CHAMPS_COUPLING = TableGrader(
    id="id",
    targets=["scalar_coupling_constant"],
    pairing=pairing.by_id_with_repeats,
    answer_columns=["type"],
    truth=lambda couplings: couplings,
    metric=log_error_by_type,
)
H_AND_M = TableGrader(
    id="customer_id",
    targets=["prediction"],
    extra_columns=False,
    pairing=_by_sorted_buyers,
    cells=cells.strings,
    metric=partial(mean_average_precision, k=12),
)
ICECUBE = TableGrader(
    "event_id",
    ["azimuth", "zenith"],
    extra_columns=False,
    cells=_angles,
    metric=regression.mean_angular_error,
)
NOMAD2018 = TableGrader(
    id=None,
    targets=["formation_energy_ev_natom", "bandgap_energy_ev"],
    pairing=pairing.by_position,
    cells=cells.non_negative,
    metric=regression.rmsle,
)
PLAYGROUND_DEC_2021 = TableGrader("Id", ["Cover_Type"], cells=cells.class_numbers, metric=accuracy)
PLAYGROUND_MAY_2022 = TableGrader("id", ["target"], cells=cells.probabilities, metric=roc_auc)
PLAYGROUND_S3E18 = TableGrader("id", ["EC1", "EC2"], metric=roc_auc)
SMARTPHONE_DECIMETER = SmartphoneGrader()
SPACESHIP_TITANIC = TableGrader("PassengerId", ["Transported"], cells=_booleans, metric=accuracy)
TAXI_FARE = TableGrader(
    "key", ["fare_amount"], pairing=pairing.by_sorted_position, metric=regression.rmse
)
VENTILATOR = TableGrader(
    id="id",
    targets=["pressure"],
    answer_columns=["u_out"],
    scored=lambda steps: steps["u_out"] == 0,  # while air goes in
    metric=regression.mae,
)
