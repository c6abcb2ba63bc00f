"""One grader with its answers: from a submission to a rounded score, or to the reason for none."""

import math
import threading
import warnings
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from mlebench_hub.catalog import Task
from mlebench_hub.errors import DataError, InvalidSubmission, MLEBenchHubError, explain
from mlebench_hub.graders.grader import Grader, load_answers, score_with
from mlebench_hub.graders.rounding import rounded
from mlebench_hub.graders.score_result import MetricFailed


class UndefinedScore(InvalidSubmission):
    """The metric has no value here, as a correlation has none for a constant."""


class _WarningFilter:
    """Hides warnings while any thread is inside, since Python's filters are process-wide."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._threads = 0
        self._filters = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._threads:
                self._filters.enter_context(warnings.catch_warnings(action="ignore"))
            self._threads += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._threads -= 1
            if not self._threads:
                self._filters.close()


without_warnings = _WarningFilter()


@dataclass(frozen=True)
class Scorer:
    task: Task
    grader: Grader
    answers: Any  # as the grader loads them

    @classmethod
    def load(cls, task: Task, grader: Grader, answers: Path) -> Self:
        try:
            with without_warnings:
                return cls(task, grader, load_answers(grader, answers))
        except (ValueError, KeyError, TypeError, InvalidSubmission) as error:
            raise DataError(
                f"{answers} is not this task's answers file, or is damaged "
                f"({type(error).__name__}).",
                hint="Pull or prepare the task again with --force.",
            ) from None

    def score(self, submission: pd.DataFrame) -> float:
        """Raises `InvalidSubmission` if there is no score."""
        return rounded(self.exact_score(submission), self.task)

    def exact_score(self, submission: pd.DataFrame) -> float:
        try:
            with without_warnings:  # NumPy and SciPy warn of scores that are refused below
                score = score_with(self.grader, submission, self.answers)
                is_finite = math.isfinite(rounded(score, self.task))
        except (MLEBenchHubError, MemoryError):
            raise
        except Exception as error:  # its message may quote labels
            raise MetricFailed(
                f"The metric failed on this file with {type(error).__name__}.",
                hint=f"Compare the file with the sample submission. {explain(error).hint}",
            ) from None
        if not is_finite:
            raise UndefinedScore(
                f"The score is not a finite number: {self.task.metric} is undefined here.",
                hint="Look for empty cells, infinities, or a column that is constant.",
            )
        return score
