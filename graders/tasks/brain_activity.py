"""The grader of hms-harmful-brain-activity-classification: divergence from the experts' votes."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mlebench_hub.common.wording import quoted
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.formats.csv_reader import read_csv
from mlebench_hub.graders import cells
from mlebench_hub.graders.checks import refuse_sums, rows_sum_to_one
from mlebench_hub.graders.grader import require_columns
from mlebench_hub.graders.metrics.label_scores import kl_divergence
from mlebench_hub.graders.pairing import id_mismatch, sorted_order

VOTES = [f"{kind}_vote" for kind in ("seizure", "lpd", "gpd", "lrda", "grda", "other")]
SMALLEST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Votes:
    """The answers, sorted by id."""

    eeg_ids: pd.Series
    shares: cells.Floats


class BrainActivityGrader:
    """An id has several rows. Sides are paired in sorted order, however often each id occurs."""

    def load(self, path: Path) -> Votes:
        answers = read_csv(path.read_bytes(), columns=["eeg_id", *VOTES])
        answers = answers.iloc[sorted_order(answers["eeg_id"])]
        counts = answers[VOTES].to_numpy(np.float64)
        return Votes(answers["eeg_id"], counts / counts.sum(axis=1, keepdims=True))

    def score(self, submission: pd.DataFrame, answers: Votes) -> float:
        require_columns(submission, ["eeg_id", *VOTES])
        ids = submission["eeg_id"]
        if len(ids) != len(answers.eeg_ids) or set(ids) != set(answers.eeg_ids):
            raise id_mismatch(ids, answers.eeg_ids)
        _check_probabilities(submission.drop(columns="eeg_id"))

        predicted = submission[VOTES].to_numpy(np.float64)[sorted_order(ids)]
        is_integer = np.array([submission[name].dtype.kind in "iu" for name in VOTES])
        clipped = np.clip(predicted, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
        divergence = kl_divergence(answers.shares, np.where(is_integer, predicted, clipped))
        if math.isinf(divergence):
            # All such columns are named: which of them met a vote is a label.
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
    sums = table[VOTES].sum(axis="columns")
    refuse_sums(sums, [round(total, 5) != 1 for total in sums.tolist()])  # NumPy rounds otherwise
    rows_sum_to_one(tolerance=1e-5 + 1e-8)(table)
