"""Grading one task's submissions, from its labels alone."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.editions import has_reference_labels
from mlebench_hub.catalog.task import FIXED, V1, declared_in
from mlebench_hub.common.files import digest_of
from mlebench_hub.datadir.editions import edition_of, require_edition
from mlebench_hub.datadir.integrity import checked_labels_digest, require_same_definition
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.datadir.presence import require_open_labels
from mlebench_hub.datadir.stamps import read_stamp, stamped_version
from mlebench_hub.datadir.versions import require_pair
from mlebench_hub.errors import DataError
from mlebench_hub.graders.plain.scorer import PlainScorer
from mlebench_hub.graders.records import Grade, RepairStatus, score_fields
from mlebench_hub.graders.repaired import find_repair, has_repair
from mlebench_hub.graders.rounding import rounded
from mlebench_hub.graders.score_result import MetricFailed, ScoreResult

if TYPE_CHECKING:
    from mlebench_hub.graders.edition_scorers import EditionScorers
    from mlebench_hub.graders.grader import Grader


def find_grader(task: Task, edition: str) -> "Grader":
    """The grader whose score counts: the reference's in `v1`, and otherwise the repaired one."""
    if task.fork:
        from mlebench_hub.graders.forks.grader import fork_grader

        return fork_grader(task, task.fork)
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
        self._has_second = self._has_reference and has_repair(task) and not only_result
        self._answers, self._loading = path, threading.Lock()
        self._scorers: EditionScorers | None = None
        with ThreadPoolExecutor(1) as pool:
            digest = pool.submit(checked_labels_digest, task, tree)
            try:
                self._plain = PlainScorer.load(task, path)
                if not self._plain:  # or else only a file that is not plain needs them
                    self._all_scorers()
            finally:  # if the labels were changed, that is the cause of any other error
                self._labels_sha256 = digest.result()

    def grade(
        self, path: Path | None, *, raise_on_crash: bool = False, resamples: int | None = None
    ) -> Grade:
        """The grade records a grader's crash, unless `raise_on_crash` asks for `MetricFailed`."""
        plain = self._plain_results(path) if resamples is None else None
        exists, result, second = plain or self._all_scorers().results(path)
        if raise_on_crash and (result.has_crashed or second.has_crashed):
            raise MetricFailed("A grader crashed.")
        grade = self._record(path, exists, result, second)
        if resamples is None:
            return grade
        from mlebench_hub.graders.resampling.figures import resampled_fields  # loads all graders

        fields = resampled_fields(self.task, self._prepared, result.exact_score, resamples)
        return grade.model_copy(update=fields)

    def _plain_results(self, path: Path | None) -> tuple[bool, ScoreResult, ScoreResult] | None:
        exact = self._plain.exact_score(path) if self._plain and path else None
        if exact is None:
            return None
        result = ScoreResult(rounded(exact, self.task))
        return True, result, result

    def _all_scorers(self) -> "EditionScorers":
        from mlebench_hub.graders.edition_scorers import EditionScorers  # loads pandas

        task, edition = self.task, self._edition
        with self._loading:
            if self._scorers is None:
                if self._plain and digest_of(self._answers) != self._labels_sha256:
                    message = f"The labels in {self._answers} were changed during grading."
                    raise DataError(message, hint="Grade again.")
                grader, other = find_grader(task, edition), FIXED if edition == V1 else V1
                second = find_grader(task, other) if self._has_second else None
                self._scorers = EditionScorers(
                    task, self._answers, edition, self._data_edition, grader, second
                )
            return self._scorers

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
            repair_status=status if self._edition == V1 and self._has_second else "not_needed",
            reference_score=reference.score,
            reference_error=reference.error,
            note=" ".join(filter(None, notes)) or None,
            edition=self._edition,
            data_edition=self._data_edition if self.task.fixed_data else None,
            unverified_data=self.data_version.unverified,
            leak=self.data_version.leak,
            labels_sha256=self._labels_sha256,
            origin=self._stamp.origin if self._stamp else None,
        )
