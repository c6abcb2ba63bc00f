"""Graders of the audio and sensor tasks."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mlebench_hub.common.wording import quoted
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.graders import cells
from mlebench_hub.graders.grader import read_answers, require_columns
from mlebench_hub.graders.metrics.classification import accuracy, kl_divergence, roc_auc
from mlebench_hub.graders.metrics.ranking import label_weighted_ranking_precision
from mlebench_hub.graders.metrics.regression import mae
from mlebench_hub.graders.paired import score_rows
from mlebench_hub.graders.pairing import by_id_with_repeats, id_mismatch, sorted_order
from mlebench_hub.graders.table import TableGrader, check_row_sums, rows_sum_to_one

VOTES = [f"{kind}_vote" for kind in ("seizure", "lpd", "gpd", "lrda", "grda", "other")]
MIN_VOTE_SHARE = 1e-15


def _refuse_booleans(tags: pd.DataFrame) -> None:
    if all(dtype.kind == "b" for dtype in tags.dtypes):
        message = "Every tag's column holds True and False."
        raise InvalidSubmission(message, hint="Write the scores as numbers.")


def _words(column: pd.Series) -> pd.Series:
    """Text. A column of whole numbers is accepted too, and matches no word."""
    if cells.is_numeric(column):
        cells.whole_numbers(column, "a word")
        return cells.strings(column)
    return cells.text(column)


def _rounded_mae(truth: cells.Floats, predicted: cells.Floats) -> float:
    return float(np.rint(mae(truth, predicted)))


class BrainActivityGrader:
    """An id has several rows. They are paired in sorted order, however often each id occurs."""

    def load(self, path: Path) -> pd.DataFrame:
        """Each row's shares of the votes, sorted by id."""
        answers = read_answers(path, ("eeg_id", *VOTES))
        counts = answers[VOTES].astype(np.float64)
        shares = counts.div(counts.to_numpy().sum(axis=1), axis="index")
        return shares.assign(eeg_id=answers["eeg_id"]).iloc[sorted_order(answers["eeg_id"])]

    def score(self, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
        require_columns(submission, ["eeg_id", *VOTES])
        ids, true_ids = submission["eeg_id"], answers["eeg_id"]
        if len(ids) != len(true_ids) or set(ids) != set(true_ids):
            raise id_mismatch(ids, true_ids)
        _check_vote_shares(submission.drop(columns="eeg_id"))

        truth = answers[VOTES].to_numpy()
        predicted = submission[VOTES].to_numpy(np.float64)[sorted_order(ids)]
        is_integer = np.array([submission[name].dtype.kind in "iu" for name in VOTES])
        clipped = np.clip(predicted, MIN_VOTE_SHARE, 1 - MIN_VOTE_SHARE)
        shares = np.where(is_integer, predicted, clipped)
        divergence = score_rows(kl_divergence, truth, shares, lambda: true_ids)
        if math.isinf(divergence):
            # All such columns are named, because naming the one that caused it would reveal a vote.
            raise InvalidSubmission(
                "The score is infinite, because a 0 is not clipped in a column of integers "
                f"({quoted(np.compress(is_integer, VOTES))}).",
                hint="Write the probabilities with a decimal point, as in 0.0.",
            )
        return divergence


def _check_vote_shares(table: pd.DataFrame) -> None:
    """Extra columns are held to the same rules, and empty cells pass them all."""
    for _, column in table.items():
        values = cells.floats(column)
        is_bad = (values < 0) | (values > 1) | (column.dtype == bool)
        cells.refuse(column, is_bad, "a number from 0 to 1, in every column but the id")
    # The reference uses Python's `round`, and NumPy rounds differently.
    check_row_sums(lambda sums: [round(total, 5) != 1 for total in sums.tolist()])(table[VOTES])
    rows_sum_to_one(tolerance=1e-5 + 1e-8)(table)


BRAIN_ACTIVITY = BrainActivityGrader()
FREESOUND = TableGrader(
    id="fname",
    targets=None,
    cells=cells.finite_floats,
    checks=[_refuse_booleans],
    extra_columns=False,
    ordered_columns=None,
    metric=label_weighted_ranking_precision,
)
PHONEMES = TableGrader("Id", ["ClassId"], cells=cells.class_numbers, metric=accuracy)
SPEECH_COMMANDS = TableGrader("fname", ["label"], cells=_words, metric=accuracy)
VOLCANIC_ERUPTIONS = TableGrader(
    "segment_id", ["time_to_eruption"], pairing=by_id_with_repeats, metric=_rounded_mae
)

SETI = TableGrader("id", ["target"], cells=cells.probabilities, metric=roc_auc)
MLSP_BIRDS = replace(SETI, id="Id", targets=["Probability"])
RIGHT_WHALE = replace(SETI, id="clip", targets=["probability"])
