"""Checking submissions against a task's decoy answers."""

import tempfile
import threading
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import pandas as pd

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.task import V1
from mlebench_hub.datadir.editions import edition_on_disk
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.errors import DataError, InvalidSubmission
from mlebench_hub.graders.blind.custom import custom_scorer
from mlebench_hub.graders.blind.decoys import PublicData, write_decoy
from mlebench_hub.graders.blind.tasks import DECOYS, RULES, made_up_labels
from mlebench_hub.graders.judge import find_grader
from mlebench_hub.graders.limits import SubmissionLimits
from mlebench_hub.graders.repaired import MissingRepairColumns
from mlebench_hub.graders.scorer import Scorer, without_warnings
from mlebench_hub.graders.submission import Submission


class BlindValidator:
    """Says whether a file would be scored. Several threads may use one validator at once.

    `public` is the task's public folder, if it was unpacked outside the data dir. Raises
    `DataError` if a public file that the decoy is made from is missing or damaged.
    """

    def __init__(
        self, task: Task, data_dir: Path, edition: str, public: Path | None = None
    ) -> None:
        tree = TaskDir(data_dir, task.id).prepared
        self._score_file = Submission.score_as_is if edition == V1 else Submission.score_leniently
        self._has_v1_data = edition_on_disk(task, tree) == V1
        with tempfile.TemporaryDirectory(prefix="mlebench-hub-decoy-") as folder:
            decoy = Path(folder, "decoy")
            try:
                with without_warnings:
                    data = PublicData.read(task, tree, public)
                    self._scorer = _decoy_scorer(task, edition, data, decoy)
            except (FileNotFoundError, KeyError, ValueError, InvalidSubmission) as error:
                raise _startup_error(task, error) from None
        self._limits = SubmissionLimits.of(self._scorer)
        self.max_upload_size = self._limits.size  # in bytes
        self._rule = partial(RULES[task.id], data.sample) if task.id in RULES else None
        # A custom metric may not be thread-safe.
        self._scoring = threading.Lock() if task.custom else nullcontext()

    def check(self, path: Path) -> str | None:
        """Why the file would get no score, or None if it is valid. Its name does not matter."""
        if not path.is_file():
            return "There is no submission file. Write one like the sample submission."
        try:
            self._score_file(Submission(path, self._limits), self._score)
        except MissingRepairColumns as error:
            return None if self._has_v1_data else str(error)
        except InvalidSubmission as error:
            return str(error)
        return None

    def _score(self, table: pd.DataFrame) -> float:
        if self._rule:
            self._rule(table)
        with self._scoring:
            return self._scorer.score(table)


def _decoy_scorer(task: Task, edition: str, public: PublicData, decoy: Path) -> Scorer:
    if task.fork:
        from mlebench_hub.graders.blind.forks import fork_scorer  # it needs YAML

        return fork_scorer(task, task.fork, public, decoy)
    if task.custom:
        return custom_scorer(task, task.custom, public, decoy)
    write_decoy(DECOYS.get(task.id, made_up_labels)(public), decoy)
    grader = find_grader(task, edition)
    # `Scorer.load` would blame the answers for what is wrong with the public files.
    return Scorer(task, grader, grader.load(decoy))


def _startup_error(task: Task, error: Exception) -> DataError:
    cause = f"its public files are damaged ({type(error).__name__}: {error})"
    if isinstance(error, FileNotFoundError):
        cause = f"there is no file {error.filename}"
    return DataError(
        f"The validator of {task.id} cannot start: {cause}.",
        hint=f"Run `mlebench-hub pull --task {task.id} --force` without --packed, or prepare it.",
    )
