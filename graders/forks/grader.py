"""The grader of a fork's task: its `grade(submission, answers)`, which takes two data frames."""

import logging
import threading
from pathlib import Path

import pandas as pd

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.forks import ForkTask
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.formats.text import is_text
from mlebench_hub.graders.forks.helpers import InvalidSubmissionError
from mlebench_hub.graders.forks.imports import Importer
from mlebench_hub.graders.grader import read_answers, require_columns
from mlebench_hub.graders.score_result import MetricFailed

log = logging.getLogger(__name__)

MAX_MESSAGE_LENGTH = 500
_HINT = "Compare the file with the sample submission."


class ForkGrader:
    def __init__(self, task: ForkTask) -> None:
        self._task = task
        self._importer = Importer(task, on_print=lambda *_, **__: None)  # it may print labels
        self._grade = self._importer.function(task.config.metric)
        self._lock = threading.Lock()  # the function may not expect the validator's threads

    def load(self, path: Path) -> pd.DataFrame:
        return read_answers(path, None)

    def score(self, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
        if submission.columns.empty:  # this is how tidying asks for the names of the columns
            require_columns(submission, list(answers.columns))
        try:
            with self._lock:
                score = self._grade(_as_the_fork_reads(submission), _as_the_fork_reads(answers))
            return float("nan") if score is None else float(score)
        except InvalidSubmissionError as error:
            reason = " ".join(str(error).split())[:MAX_MESSAGE_LENGTH].rstrip(".")
            raise InvalidSubmission(f"{reason or 'The grader refuses it'}.", hint=_HINT) from None
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            if _is_the_machines_fault(error):  # so it is no verdict on the file
                raise self._importer.explain(error) from error
            # The error's own text is left out, as it may quote labels.
            place = self._task.place_of(error) or self._task.config.metric
            message = f"The metric failed on this file with {type(error).__name__}, at {place}."
            raise MetricFailed(message, hint=_HINT) from error


def fork_grader(task: Task, fork: ForkTask) -> ForkGrader:
    if fork.why_no_medals:
        log.warning("%s gets scores, but no medals. %s", task.id, fork.why_no_medals)
    return ForkGrader(fork)


def _is_the_machines_fault(error: BaseException | None) -> bool:
    """A package or a file is missing, or a server is out of reach. Clients wrap such errors."""
    if error is None:
        return False
    return isinstance(error, ImportError | OSError) or _is_the_machines_fault(error.__cause__)


def _as_the_fork_reads(table: pd.DataFrame) -> pd.DataFrame:
    """A copy, since many graders sort in place, with text as objects, as pandas 2.2 has it."""
    return table.astype({name: object for name in table if is_text(table[name])}).copy()
