"""What one grader says about one file."""

from typing import NamedTuple, Self

from mlebench_hub.errors import InvalidSubmission


class MetricFailed(InvalidSubmission):
    """A grader crashed. The reference gives no score then."""


class ScoreResult(NamedTuple):
    score: float | None = None
    error: str | None = None
    note: str | None = None
    is_verdict: bool = True  # False if the error says nothing about the file
    has_crashed: bool = False
    exact_score: float | None = None  # as the grader returned it

    @classmethod
    def refused(cls, error: InvalidSubmission) -> Self:
        return cls(error=str(error), has_crashed=isinstance(error, MetricFailed))
