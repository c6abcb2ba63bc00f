"""A task's graders of both editions, applied to one file with their common work done once."""

from contextlib import nullcontext
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.task import V1
from mlebench_hub.errors import InvalidSubmission, MLEBenchHubError
from mlebench_hub.graders.caching import cache_scope
from mlebench_hub.graders.grader import Grader
from mlebench_hub.graders.limits import SubmissionLimits
from mlebench_hub.graders.repaired import MissingRepairColumns
from mlebench_hub.graders.rounding import rounded
from mlebench_hub.graders.score_result import ScoreResult
from mlebench_hub.graders.scorer import Scorer
from mlebench_hub.graders.submission import Submission, check_file


class EditionScorers:
    """`grader` is that of `edition`. `second` is the other edition's, if its result is wanted."""

    def __init__(
        self,
        task: Task,
        answers: Path,
        edition: str,
        data_edition: str,
        grader: Grader,
        second: Grader | None,
    ) -> None:
        self._task, self._edition, self._data_edition = task, edition, data_edition
        with cache_scope():
            self._scorer = Scorer.load(task, grader, answers)
            self._second = self._load_second(second, answers) if second else None
        self._limits = SubmissionLimits.of(self._scorer)

    def results(self, path: Path | None) -> tuple[bool, ScoreResult, ScoreResult]:
        """Whether there is a file, the result that counts, and the other edition's."""
        exists = False
        try:
            file = check_file(path)
            exists = True
            submission = Submission(file, self._limits)
        except InvalidSubmission as error:
            return exists, ScoreResult.refused(error), ScoreResult.refused(error)
        with cache_scope() if self._second else nullcontext():
            result = self._result(submission)
            second = self._second_result(submission) or submission.refusal or result
        return exists, result, second

    def _result(self, submission: Submission) -> ScoreResult:
        score = submission.score_as_is if self._edition == V1 else submission.score_leniently
        try:
            exact, note = score(self._scorer.exact_score), None
        except InvalidSubmission as error:
            if not (isinstance(error, MissingRepairColumns) and self._data_edition == V1):
                return ScoreResult.refused(error)
            exact, note = error.score, error.note
        return ScoreResult(rounded(exact, self._task), note=note, exact_score=exact)

    def _second_result(self, submission: Submission) -> ScoreResult | None:
        """What the other edition's grader says about the file as it is, if the two differ."""
        if not isinstance(self._second, Scorer):
            return self._second
        try:
            return ScoreResult(submission.score_as_is(self._second.score))
        except MissingRepairColumns as error:
            return ScoreResult(
                error=f"The v1 data cannot support the repair. {error}", is_verdict=False
            )
        except Exception as error:  # nothing here may cost the official result
            if isinstance(error, InvalidSubmission):
                result = ScoreResult.refused(error)
                # The reference gives no score after a crash, so only there is a crash a verdict.
                if self._edition != V1 or not result.has_crashed:
                    return result
            grader = "repaired" if self._edition == V1 else "reference's"
            message = f"The {grader} grader failed. {_safe_message(error)}"
            return ScoreResult(error=message, is_verdict=False, has_crashed=True)

    def _load_second(self, grader: Grader, answers: Path) -> Scorer | ScoreResult:
        try:
            return Scorer.load(self._task, grader, answers)
        except Exception as error:  # nothing here may cost the official result
            use = "repair" if self._edition == V1 else "reference's grader"
            message = f"The v1 answers cannot support the {use}. {_safe_message(error)}"
            return ScoreResult(error=message, is_verdict=False)


def _safe_message(error: Exception) -> str:
    """Only our own messages are passed on, because any others may quote labels."""
    if isinstance(error, MLEBenchHubError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The machine ran out of memory; grade again with more."
    return f"The cause was an unexpected {type(error).__name__}."
