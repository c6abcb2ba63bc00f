"""Grading one task's submissions, from its labels alone."""

from contextlib import nullcontext
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.editions import has_reference_labels
from mlebench_hub.catalog.task import FIXED, V1, declared_in
from mlebench_hub.datadir.editions import edition_of, require_edition
from mlebench_hub.datadir.integrity import checked_labels_digest, require_same_definition
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.datadir.presence import require_open_labels
from mlebench_hub.datadir.stamps import read_stamp, stamped_version
from mlebench_hub.datadir.versions import require_pair
from mlebench_hub.errors import DataError, InvalidSubmission, MLEBenchHubError
from mlebench_hub.graders.caching import cache_scope
from mlebench_hub.graders.grader import Grader
from mlebench_hub.graders.limits import SubmissionLimits
from mlebench_hub.graders.records import Grade, RepairStatus, score_fields
from mlebench_hub.graders.repaired import MissingRepairColumns, find_repair
from mlebench_hub.graders.rounding import rounded
from mlebench_hub.graders.scorer import MetricFailed, Scorer, ScoreResult
from mlebench_hub.graders.submission import Submission, check_file


def find_grader(task: Task, edition: str) -> Grader:
    """The grader whose score counts: the reference's in `v1`, and otherwise the repaired one."""
    if task.custom:
        from mlebench_hub.graders.custom import custom_grader

        return custom_grader(task.custom)
    if edition != V1 and (repair := find_repair(task)):
        return repair
    grader: Grader = declared_in("mlebench_hub.graders.tasks", task)
    return grader


class Judge:
    """Holds a task's answers, read once. Raises `DataError` if they are missing or were changed.

    The grader of `edition` gives the result. The other edition's grader gives a second result,
    unless `only_result` is set. Several threads may grade with one judge at once.
    """

    def __init__(
        self, task: Task, data_dir: Path, edition: str, *, only_result: bool = False
    ) -> None:
        tree = TaskDir(data_dir, task.id).prepared
        path = tree.root / task.answers
        require_open_labels(tree)
        if not path.is_file():
            raise DataError(
                f"The labels of {task.id} are not in {data_dir}.",
                hint=f"Run `mlebench-hub pull --task {task.id} --side private`, or prepare it.",
            )
        self.task = task
        self._prepared = tree.root
        self._edition = edition
        self._stamp = read_stamp(tree, "private")
        self.data_version = stamped_version(task, self._stamp)
        self._data_edition = edition_of(tree, "private")
        self._has_reference = has_reference_labels(task, self._data_edition)
        if edition == V1 and not self._has_reference:
            require_edition(task, tree, V1)
        require_pair(task, tree)
        require_same_definition(task, tree)
        self._labels_sha256 = checked_labels_digest(task, tree)
        self._second: Scorer | ScoreResult | None = None
        with cache_scope():
            self._scorer = Scorer.load(task, find_grader(task, edition), path)
            if self._has_reference and find_repair(task) and not only_result:
                self._second = _load_second(task, FIXED if edition == V1 else V1, path)
        self._limits = SubmissionLimits.of(self._scorer)

    def grade(
        self, path: Path | None, *, raise_on_crash: bool = False, resamples: int | None = None
    ) -> Grade:
        """The grade records a grader's crash, unless `raise_on_crash` asks for `MetricFailed`."""
        exists, result, second = self._results(path, raise_on_crash)
        grade = self._record(path, exists, result, second)
        if resamples is None:
            return grade
        from mlebench_hub.graders.resampling.figures import resampled_fields  # loads all graders

        fields = resampled_fields(self.task, self._prepared, result.exact_score, resamples)
        return grade.model_copy(update=fields)

    def _results(
        self, path: Path | None, raise_on_crash: bool
    ) -> tuple[bool, ScoreResult, ScoreResult]:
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
        if raise_on_crash and (result.has_crashed or second.has_crashed):
            raise MetricFailed("A grader crashed.")
        return exists, result, second

    def _result(self, submission: Submission) -> ScoreResult:
        score = submission.score_as_is if self._edition == V1 else submission.score_leniently
        try:
            exact, note = score(self._scorer.exact_score), None
        except InvalidSubmission as error:
            if not (isinstance(error, MissingRepairColumns) and self._data_edition == V1):
                return ScoreResult.refused(error)
            exact, note = error.score, error.note
        return ScoreResult(rounded(exact, self.task), note=note, exact_score=exact)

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

    def _record(
        self, path: Path | None, exists: bool, result: ScoreResult, second: ScoreResult
    ) -> Grade:
        reference, repaired = (result, second) if self._edition == V1 else (second, result)
        notes = [result.note, None if reference.is_verdict else reference.error]
        if not (self._has_reference and reference.is_verdict):  # or the file would be blamed
            reference = ScoreResult()
        status: RepairStatus = "applied" if repaired.is_verdict else "unavailable"
        thresholds, lower_is_better = self.task.thresholds, self.task.lower_is_better
        limits = asdict(thresholds) if thresholds else {}
        return Grade(
            competition_id=self.task.id,
            **score_fields(result.score, thresholds, lower_is_better),
            gold_threshold=limits.get("gold"),
            silver_threshold=limits.get("silver"),
            bronze_threshold=limits.get("bronze"),
            median_threshold=limits.get("median"),
            submission_exists=exists,
            is_lower_better=lower_is_better,
            created_at=datetime.now(),
            submission_path=str(path) if path else None,
            error=result.error,
            repaired_score=repaired.score,
            repaired_error=repaired.error,
            repair_status=status if self._edition == V1 and self._second else "not_needed",
            reference_score=reference.score,
            reference_error=reference.error,
            note=" ".join(filter(None, notes)) or None,
            edition=self._edition,
            data_edition=self._data_edition if self.task.fixed_data else None,
            unverified_data=self.data_version.unverified,
            labels_sha256=self._labels_sha256,
            origin=self._stamp.origin if self._stamp else None,
        )


def _load_second(task: Task, edition: str, answers: Path) -> Scorer | ScoreResult:
    try:
        return Scorer.load(task, find_grader(task, edition), answers)
    except Exception as error:  # nothing here may cost the official result
        use = "reference's grader" if edition == V1 else "repair"
        message = f"The v1 answers cannot support the {use}. {_safe_message(error)}"
        return ScoreResult(error=message, is_verdict=False)


def _safe_message(error: Exception) -> str:
    """Only our own messages are passed on, because any others may quote labels."""
    if isinstance(error, MLEBenchHubError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The machine ran out of memory; grade again with more."
    return f"The cause was an unexpected {type(error).__name__}."
