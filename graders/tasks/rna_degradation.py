"""Grading the degradation of RNA at the positions that were measured."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mlebench_hub.graders import cells
from mlebench_hub.graders.grader import read_answers, require_columns
from mlebench_hub.graders.metrics.regression import rmse
from mlebench_hub.graders.pairing import by_id

ID = "id_seqpos"
TARGETS = ["reactivity", "deg_Mg_pH10", "deg_pH10", "deg_Mg_50C", "deg_50C"]
SCORED_TARGETS = ["reactivity", "deg_Mg_pH10", "deg_Mg_50C"]
ANSWER_COLUMNS = (ID, *SCORED_TARGETS, "keep")


@dataclass(frozen=True)
class Measurements:
    ids: pd.Series
    is_kept: cells.Flags
    values: cells.Floats  # of the kept rows, sorted by id


class DegradationGrader:
    """Picks the scored rows by their place in the file, and only then sorts them by id.

    As in the reference, rows that are not in the sample's order are paired with the wrong answers.
    """

    def load(self, path: Path) -> Measurements:
        answers = read_answers(path, ANSWER_COLUMNS)
        is_kept = answers["keep"].to_numpy(bool)
        return Measurements(answers[ID], is_kept, _kept_values(answers, is_kept))

    def score(self, submission: pd.DataFrame, answers: Measurements) -> float:
        require_columns(submission, [ID, *TARGETS])
        by_id(submission[ID], answers.ids)
        return rmse(answers.values, _kept_values(submission, answers.is_kept))


def _kept_values(table: pd.DataFrame, is_kept: cells.Flags) -> cells.Floats:
    kept = table.loc[is_kept, [ID, *SCORED_TARGETS]].sort_values(ID)
    return np.column_stack([cells.numbers(kept[target]) for target in SCORED_TARGETS])
