"""Scoring against answers that were made from labelled rows, with the task's own grader."""

import tempfile
from pathlib import Path

import pandas as pd

from mlebench_hub.catalog import Task
from mlebench_hub.errors import InvalidSubmission, UsageError
from mlebench_hub.formats.csv_reader import read_csv
from mlebench_hub.formats.csv_writer import CsvStyle
from mlebench_hub.graders.judge import find_grader
from mlebench_hub.graders.repaired import MissingRepairColumns
from mlebench_hub.graders.rounding import rounded
from mlebench_hub.graders.scorer import Scorer, UndefinedScore


def score_tables(
    task: Task, edition: str, submission: pd.DataFrame, answers: pd.DataFrame | bytes
) -> float:
    """Both go through CSV, since a grade depends on how the cells are read back."""
    with tempfile.TemporaryDirectory(prefix="mlebench-hub-evaluate-") as folder:
        path = Path(folder, "answers")
        path.write_bytes(answers if isinstance(answers, bytes) else _as_csv(answers))
        scorer = Scorer.load(task, find_grader(task, edition), path)
        try:
            return scorer.score(read_csv(_as_csv(submission)))
        except MissingRepairColumns as error:  # the sample of `v1` has no more
            return rounded(error.score, task)
        except InvalidSubmission as error:
            hint = error.hint
            if isinstance(error, UndefinedScore):
                hint = "Look for labels or predictions that are all the same, or for empty texts."
            message = f"The submission of these predictions has no score. {error.message}"
            raise UsageError(message, hint=hint) from None


def _as_csv(table: pd.DataFrame) -> bytes:
    return b"".join(CsvStyle().encode(table))
