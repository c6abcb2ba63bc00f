"""Grading one task's submissions, from its labels alone."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.editions import has_reference_labels
from mlebench_hub.catalog.medals import is_better
from mlebench_hub.catalog.task import FIXED, V1, declared_in
from mlebench_hub.datadir.editions import edition_of, require_edition
from mlebench_hub.datadir.integrity import checked_labels_digest
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.datadir.stamps import DataVersion, read_stamp, unstamped_version
from mlebench_hub.errors import DataError, InvalidSubmission, MLEBenchHubError
from mlebench_hub.graders.grader import Grader
from mlebench_hub.graders.limits import SubmissionLimits
from mlebench_hub.graders.records import Grade, RepairStatus
from mlebench_hub.graders.repaired import NotAskedInV1, find_repair
from mlebench_hub.graders.scorer import MetricFailed, Scorer, rounded
from mlebench_hub.graders.sharing import sharing
from mlebench_hub.graders.submission import Score, Submission, check_file

REFERENCE_FAILED = "The reference's grader failed."


class _Result(NamedTuple):
    score: float | None = None
    error: str | None = None
    is_verdict: bool = True  # False if the error says nothing about the file
    note: str | None = None


def find_grader(task: Task, edition: str) -> Grader:
    """The grader whose score counts: the reference's in `v1`, and else the repaired one."""
    if task.custom:
        from mlebench_hub.graders.custom import custom_grader

        return custom_grader(task.custom)
    if edition != V1 and (repair := find_repair(task)):
        return repair
    grader: Grader = declared_in("mlebench_hub.graders.tasks", task)
    return grader


class Judge:
    """Holds a task's answers, read once. Raises `DataError` if they are missing or were changed.

    The grader of `edition` gives the result. That of the other edition gives a second one, unless
    `only_result` is set. Several threads may grade with one judge at once.
    """

    def __init__(
        self, task: Task, data_dir: Path, edition: str, *, only_result: bool = False
    ) -> None:
        tree = TaskDir(data_dir, task.id).prepared
        path = tree.root / task.answers
        if not path.is_file():
            raise DataError(
                f"The labels of {task.id} are not in {data_dir}.",
                hint=f"Run `mlebench-hub pull --task {task.id} --side private`, or prepare it.",
            )
        self.task = task
        self._edition = edition
        self._stamp = read_stamp(tree, "private")
        self._data_edition = edition_of(tree, "private")
        self._has_reference = has_reference_labels(task, self._data_edition)
        if edition == V1 and not self._has_reference:
            require_edition(task, tree, V1)
        self._labels_sha256 = checked_labels_digest(task, tree)
        self._limits = SubmissionLimits.of(task, path.stat().st_size)
        self._second: Scorer | _Result | None = None
        with sharing():
            self._scorer = Scorer.load(task, find_grader(task, edition), path)
            if self._has_reference and find_repair(task) and not only_result:
                self._second = _load_second(task, FIXED if edition == V1 else V1, path)

    @property
    def data_version(self) -> DataVersion:
        return self._stamp.version if self._stamp else unstamped_version(self.task)

    def grade(self, path: Path | None) -> Grade:
        exists = False
        try:
            file = check_file(path)
            exists = True
            submission = Submission(file, self._limits)
        except InvalidSubmission as refusal:
            unread = _Result(error=str(refusal))
            return self._record(path, exists, unread, unread)
        with sharing() if self._second else nullcontext():
            return self._record(path, exists, *self._results(submission))

    def _results(self, submission: Submission) -> tuple[_Result, _Result]:
        """The edition's result, and the other grader's, which is of the file as it is."""
        read = submission.as_it_is if self._edition == V1 else submission.as_meant
        result = self._result(read)
        if self._second:
            return result, self._second_result(self._second, submission)
        return result, _Result(error=submission.refusal) if submission.refusal else result

    def _result(self, read: Callable[[Score], float]) -> _Result:
        try:
            return _Result(read(self._scorer.score))
        except NotAskedInV1 as lack:
            if self._data_edition == V1:
                return _Result(rounded(lack.score), note=lack.note)
            return _Result(error=str(lack))
        except InvalidSubmission as refusal:
            return _Result(error=str(refusal))

    def _second_result(self, second: Scorer | _Result, submission: Submission) -> _Result:
        if not isinstance(second, Scorer):
            return second
        failed = "The repaired grader failed." if self._edition == V1 else REFERENCE_FAILED
        try:
            return _Result(submission.as_it_is(second.score))
        except NotAskedInV1 as lack:
            return _unavailable(f"The v1 data cannot support the repair. {lack}")
        except MetricFailed as crash:
            if self._edition == V1:
                return _unavailable(f"{failed} {crash}")
            return _Result(error=str(crash))  # the reference gives no score then
        except InvalidSubmission as refusal:
            return _Result(error=str(refusal))
        except Exception as error:  # nothing here may cost the official result
            return _unavailable(f"{failed} {_in_words(error)}")

    def _record(self, path: Path | None, exists: bool, result: _Result, second: _Result) -> Grade:
        reference, repaired = (result, second) if self._edition == V1 else (second, result)
        notes = [result.note, None if reference.is_verdict else reference.error]
        if not (self._has_reference and reference.is_verdict):  # or the file would be blamed
            reference = _Result()
        score = result.score
        thresholds, lower_is_better = self.task.thresholds, self.task.lower_is_better
        medal, above_median = None, False
        if thresholds and score is not None:
            medal = thresholds.medal(score, lower_is_better)
            above_median = is_better(score, thresholds.median, lower_is_better)
        limits = asdict(thresholds) if thresholds else {}
        return Grade(
            competition_id=self.task.id,
            score=score,
            gold_threshold=limits.get("gold"),
            silver_threshold=limits.get("silver"),
            bronze_threshold=limits.get("bronze"),
            median_threshold=limits.get("median"),
            any_medal=medal is not None,
            gold_medal=medal == "gold",
            silver_medal=medal == "silver",
            bronze_medal=medal == "bronze",
            above_median=above_median,
            submission_exists=exists,
            valid_submission=score is not None,
            is_lower_better=lower_is_better,
            created_at=datetime.now(),
            submission_path=str(path) if path else None,
            error=result.error,
            repaired_score=repaired.score,
            repaired_error=repaired.error,
            repair_status=self._status(repaired),
            reference_score=reference.score,
            reference_error=reference.error,
            note=" ".join(filter(None, notes)) or None,
            edition=self._edition,
            data_edition=self._data_edition if self.task.fixed_data else None,
            unverified_data=self.data_version.unverified,
            labels_sha256=self._labels_sha256,
            origin=self._stamp.origin if self._stamp else None,
        )

    def _status(self, repaired: _Result) -> RepairStatus:
        if self._edition != V1 or not self._second:
            return "not_needed"
        return "applied" if repaired.is_verdict else "unavailable"


def _load_second(task: Task, edition: str, answers: Path) -> Scorer | _Result:
    try:
        return Scorer.load(task, find_grader(task, edition), answers)
    except Exception as error:  # nothing here may cost the official result
        use = "reference's grader" if edition == V1 else "repair"
        return _unavailable(f"The v1 answers cannot support the {use}. {_in_words(error)}")


def _unavailable(reason: str) -> _Result:
    return _Result(error=reason, is_verdict=False)


def _in_words(error: Exception) -> str:
    """Only our own words are passed on: any others may quote labels."""
    if isinstance(error, MLEBenchHubError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The machine ran out of memory; grade again with more."
    return f"The cause was an unexpected {type(error).__name__}."
