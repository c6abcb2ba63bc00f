"""Which cells are plain, and how a score comes from them."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mlebench_hub.common.parallel import thread_map
from mlebench_hub.formats.csv_arrow import Column, from_integers
from mlebench_hub.graders.metrics.arrays import Indices

Columns = dict[str, Column]
Rows = Indices | None  # the file's row for each row of the answers; None if they are the same

LARGEST = float(np.finfo(np.float64).max)


class NotPlain(Exception):
    """Only the task's graders can tell."""


@dataclass(frozen=True)
class Cells:
    kinds: str  # of NumPy's types
    low: float
    high: float
    as_type: type

    def read(self, column: Column) -> NDArray[Any]:
        is_number = isinstance(column, np.ndarray) and column.dtype.kind in self.kinds
        if not (is_number and self.low <= column.min() and column.max() <= self.high):  # nor NaN
            raise NotPlain
        return np.asarray(column, self.as_type)


def numbers(low: float = -LARGEST, high: float = LARGEST) -> Cells:
    return Cells("if", low, high, np.float64)


def classes(low: float = -LARGEST, high: float = LARGEST) -> Cells:
    return Cells("i", low, high, np.int64)


BOOLEANS = Cells("b", 0, 1, np.float64)
SHARES = numbers(0, 1)


@dataclass(frozen=True)
class PlainNumbers:
    header: str
    cells: Cells
    metric: Callable[[Any, Any], float]
    _: KW_ONLY
    targets: Sequence[str] = ()  # if not all the columns after the id
    scored: Callable[[Columns], Indices] | None = None  # which answers count, in which order
    answer_columns: Sequence[str] = ()  # those that `scored` needs
    any_order: bool = True

    def truth(self, answers: Columns) -> tuple[NDArray[Any], Rows]:
        scored = self.scored(answers) if self.scored else None
        return self._values(answers, scored), scored

    def score(self, truth: tuple[NDArray[Any], Rows], columns: Columns, rows: Rows) -> float:
        values, scored = truth
        if rows is not None and not self.any_order:
            raise NotPlain
        if scored is not None:
            rows = scored if rows is None else rows[scored]
        return self.metric(values, self._values(columns, rows))

    def needed(self) -> set[str]:
        """The columns of the answers."""
        return {self.header.split(",")[0], *self._targets(), *self.answer_columns}

    def _targets(self) -> Sequence[str]:
        return self.targets or self.header.split(",")[1:]

    def _values(self, columns: Columns, rows: Rows) -> NDArray[Any]:
        values = [self.cells.read(columns[name]) for name in self._targets()]
        if rows is not None:
            values = [column[rows] for column in values]
        return values[0] if len(values) == 1 else np.column_stack(values)


@dataclass(frozen=True)
class PlainTexts:
    """For the mean of a whole number per row. The texts are paired in batches, and never all."""

    header: str
    total: Callable[[pa.Array, pa.Array], int]  # of a batch of true and predicted texts
    batch_rows: int

    def truth(self, answers: Columns) -> pa.Array:
        return self._texts(answers).combine_chunks()  # or each `take` would combine them

    def score(self, truth: pa.Array, columns: Columns, rows: Rows) -> float:
        predicted, size = self._texts(columns), self.batch_rows
        answer_rows = None if rows is None else _inverse(rows)

        def batch_total(start: int) -> int:
            batch = slice(start, start + size)
            true = truth[batch] if answer_rows is None else truth.take(answer_rows[batch])
            return self.total(true, predicted[batch].combine_chunks())

        return sum(thread_map(batch_total, range(0, len(truth), size))) / len(truth)

    def needed(self) -> set[str]:
        return set(self.header.split(","))

    def _texts(self, columns: Columns) -> pa.ChunkedArray:
        if isinstance(texts := columns[self.header.split(",")[1]], np.ndarray):
            raise NotPlain
        return texts


def _inverse(rows: Indices) -> pa.Array:
    inverse = np.empty_like(rows)
    inverse[rows] = np.arange(len(rows))
    return from_integers(inverse)
