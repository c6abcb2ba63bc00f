"""A score together with the rows that it was computed from, so that they can be resampled."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

Metric = Callable[[Any, Any], float]


@dataclass(frozen=True)
class Staged:
    """A metric that compares row by row and then combines. A resample repeats only the latter."""

    compare: Callable[[Any, Any], Any]
    combine: Callable[[Any], float]

    def __call__(self, truth: Any, predicted: Any) -> float:
        return self.combine(self.compare(truth, predicted))


@dataclass(frozen=True)
class PairedRows:
    """The scored rows. Each side is an array, a column, a table or a list, or a tuple of those."""

    metric: Metric
    truth: Any
    predicted: Any
    ids: pd.Series  # its index is each row's place in the answers
    why_no_shuffle: str | None = None  # completes "Shuffling has no meaning here, because ..."

    @classmethod
    def of_results(
        cls, combine: Callable[[Any], float], results: Any, ids: pd.Series, why_no_shuffle: str
    ) -> Self:
        """For rows that are already compared, whose predictions fit no other id."""
        return cls(Staged(lambda _, rows: rows, combine), results, results, ids, why_no_shuffle)


class PairedScore(float):
    """What a grader returns. `rows` is called only for resampling, so it costs nothing else."""

    rows: Callable[[], PairedRows]

    def __new__(cls, score: float, rows: Callable[[], PairedRows]) -> Self:
        self = super().__new__(cls, score)
        self.rows = rows
        return self


def score_rows(metric: Metric, truth: Any, predicted: Any, ids: Callable[[], pd.Series]) -> float:
    return PairedScore(
        metric(truth, predicted), lambda: PairedRows(metric, truth, predicted, ids())
    )
