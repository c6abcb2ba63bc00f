"""The grader of a fork's task: its `grade(submission, answers)`, which takes two data frames."""

import logging
import threading
from pathlib import Path

import numpy as np
import pandas as pd

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.forks import ForkTask
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.graders.custom import metric_failure
from mlebench_hub.graders.forks.helpers import InvalidSubmissionError
from mlebench_hub.graders.forks.imports import Importer
from mlebench_hub.graders.forks.libraries import (
    ChainedAssignmentError,
    as_in_pandas_2,
    strict_pandas,
)
from mlebench_hub.graders.grader import read_answers, require_columns

log = logging.getLogger(__name__)

MAX_MESSAGE_LENGTH = 500
_HINT = "Compare the file with the sample submission."


class ForkGrader:
    def __init__(self, task: ForkTask, *, for_decoy: bool = False) -> None:
        self._task, self._for_decoy = task, for_decoy
        self._importer = Importer(task, on_print=lambda *_, **__: None)  # it may print labels
        self._grade = self._importer.function(task.config.metric)
        self._lock = threading.Lock()  # the function may not expect the validator's threads

    def load(self, path: Path) -> pd.DataFrame:
        return read_answers(path, None)

    def score(self, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
        if submission.columns.empty:  # this is how tidying asks for the names of the columns
            require_columns(submission, list(answers.columns))
        try:
            return self._call(submission, answers)
        except InvalidSubmissionError as error:
            reason = " ".join(str(error).split())[:MAX_MESSAGE_LENGTH].rstrip(".")
            is_safe = self._for_decoy or self._tells_no_label(error, submission, answers)
            if not (reason and is_safe):
                place = self._task.place_of(error) or self._task.config.metric
                reason = f"The grader refuses it at {place}; its reason may quote labels"
            raise InvalidSubmission(f"{reason}.", hint=_HINT) from None
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            if _is_the_machines_fault(error):  # so it is no verdict on the file
                raise self._importer.explain(error) from error
            raise metric_failure(self._task, error) from error

    def _call(self, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
        with self._lock, strict_pandas():
            score = self._grade(as_in_pandas_2(submission), as_in_pandas_2(answers))
        return np.nan if score is None else np.asarray(score, float).item()

    def _tells_no_label(
        self, refusal: Exception, submission: pd.DataFrame, answers: pd.DataFrame
    ) -> bool:
        """Reports are published with their reasons, so one must be the same under other labels."""
        try:
            self._call(submission, _with_other_labels(answers))
        except (Exception, SystemExit) as error:
            return str(error) == str(refusal)
        return False


def fork_grader(task: Task, fork: ForkTask) -> ForkGrader:
    if fork.why_no_medals:
        log.warning("%s gets scores, but no medals. %s", task.id, fork.why_no_medals)
    return ForkGrader(fork)


def _is_the_machines_fault(error: BaseException | None) -> bool:
    """A package or a file is missing, or a server is out of reach, or pandas is too new."""
    if error is None:
        return False
    kinds = (ImportError, OSError, ChainedAssignmentError)
    return isinstance(error, kinds) or _is_the_machines_fault(error.__cause__)  # clients wrap them


def _with_other_labels(answers: pd.DataFrame) -> pd.DataFrame:
    """In each column but the id, every value is replaced by the column's next distinct value."""
    ids = [name for name in answers if answers[name].is_unique and answers[name].dtype.kind != "f"]
    changed = answers.copy()
    for name in answers.columns.drop(ids[:1]):
        codes, values = pd.factorize(answers[name], use_na_sentinel=False)
        changed[name] = values.take((codes + 1) % len(values))
    return changed
