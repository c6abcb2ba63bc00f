"""Reading a plain file, and pairing its rows with the answers."""

import math
import threading
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Self

import numpy as np

from mlebench_hub.catalog import Task
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.formats.content import read_content
from mlebench_hub.formats.csv_arrow import Column, read_plain_columns
from mlebench_hub.graders.id_lookup import find_numbers, find_texts
from mlebench_hub.graders.limits import SubmissionLimits, count_columns
from mlebench_hub.graders.plain.rules import Columns, NotPlain, Rows
from mlebench_hub.graders.plain.tasks import PLAIN
from mlebench_hub.graders.rounding import rounded

MAX_BYTES_SIDE_BY_SIDE = 32_000_000  # parsing takes twice the memory of scoring, and all the cores


class PlainScorer:
    """A task's answers, for its plain files. Several threads may use it at once."""

    def __init__(self, task: Task, answers: Path) -> None:
        self._task, self._rule = task, PLAIN[task.code]
        self._header = self._rule.header.split(",")
        self._parsing = threading.Lock()
        columns = read_plain_columns(read_content(answers), columns=self._rule.needed())
        if not columns or columns.keys() != self._rule.needed():
            raise NotPlain
        self._ids = columns[self._header[0]]
        self._truth: Any = self._rule.truth(columns)

    @classmethod
    def load(cls, task: Task, answers: Path) -> Self | None:
        """None if the task has no such declaration, or its answers are not plain."""
        try:
            return cls(task, answers) if task.code in PLAIN else None
        except (NotPlain, ValueError, TypeError):
            return None

    def exact_score(self, path: Path) -> float | None:
        """None if the file is not plain, which includes one that is missing or past a limit."""
        if not path.is_file() or path.suffix != ".csv":
            return None
        try:
            columns = self._read(path)
            if not columns or list(columns) != self._header:
                return None
            rows = self._rows(columns.pop(self._header[0]))
            with np.errstate(all="ignore"):
                score = self._rule.score(self._truth, columns, rows)
                return score if math.isfinite(rounded(score, self._task)) else None
        except (NotPlain, InvalidSubmission, ValueError):
            return None

    def _read(self, path: Path) -> Columns | None:
        limits, size = SubmissionLimits.of_builtin(self._task), path.stat().st_size
        limits.check_size(size)
        with self._parsing if size > MAX_BYTES_SIDE_BY_SIDE else nullcontext():
            limits.check_content(content := read_content(path))
            if count_columns(content) != len(self._header):  # or it would be parsed in vain
                raise NotPlain
            return read_plain_columns(content)

    def _rows(self, ids: Column) -> Rows:
        if len(ids) != len(self._ids) or _type(ids) != _type(self._ids):
            raise NotPlain
        is_text = _type(ids) == "text"
        if ids.equals(self._ids) if is_text else np.array_equal(ids, self._ids):
            return None
        rows = (find_texts if is_text else find_numbers)(ids, self._ids)
        if rows.min() < 0 or np.bincount(rows).max() > 1:
            raise NotPlain
        return rows


def _type(column: Column) -> str:
    return str(column.dtype) if isinstance(column, np.ndarray) else "text"
