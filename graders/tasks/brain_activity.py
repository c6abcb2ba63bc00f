"""The grader of hms-harmful-brain-activity-classification: divergence from the experts' votes."""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from mlebench_hub.common.wording import quoted
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.graders import cells
from mlebench_hub.graders.checks import check_row_sums, rows_sum_to_one
from mlebench_hub.graders.grader import read_answers, require_columns
from mlebench_hub.graders.metrics.classification import kl_divergence
from mlebench_hub.graders.pairing import id_mismatch, sorted_order

VOTES = [f"{kind}_vote" for kind in ("seizure", "lpd", "gpd", "lrda", "grda", "other")]
MIN_PROBABILITY = 1e-15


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
        _check_probabilities(submission.drop(columns="eeg_id"))

        truth = answers[VOTES].to_numpy()
        predicted = submission[VOTES].to_numpy(np.float64)[sorted_order(ids)]
        is_integer = np.array([submission[name].dtype.kind in "iu" for name in VOTES])
        clipped = np.clip(predicted, MIN_PROBABILITY, 1 - MIN_PROBABILITY)
        divergence = kl_divergence(truth, np.where(is_integer, predicted, clipped))
        if math.isinf(divergence):
            # All such columns are named, because naming the one that caused it would reveal a vote.
            raise InvalidSubmission(
                "The score is infinite, because a 0 is not clipped in a column of integers "
                f"({quoted(np.compress(is_integer, VOTES))}).",
                hint="Write the probabilities with a decimal point, as in 0.0.",
            )
        return divergence


def _check_probabilities(table: pd.DataFrame) -> None:
    """Extra columns are held to the same rules, and empty cells pass them all."""
    for _, column in table.items():
        values = cells.floats(column)
        is_bad = (values < 0) | (values > 1) | (column.dtype == bool)
        cells.refuse(column, is_bad, "a number from 0 to 1, in every column but the id")
    # The reference uses Python's `round`, and NumPy rounds differently.
    check_row_sums(lambda sums: [round(total, 5) != 1 for total in sums.tolist()])(table[VOTES])
    rows_sum_to_one(tolerance=1e-5 + 1e-8)(table)
