"""The grader that most tasks declare: pair the rows, read the cells, apply a metric."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mlebench_hub.common.wording import quote
from mlebench_hub.errors import DataError, InvalidSubmission
from mlebench_hub.graders.caching import scoped_cache
from mlebench_hub.graders.cells import CellReader, numbers
from mlebench_hub.graders.grader import read_answers, require_columns
from mlebench_hub.graders.paired import Metric, PairedRows, PairedScore
from mlebench_hub.graders.pairing import Pairing, Pairs, by_id

Check = Callable[[pd.DataFrame], None]  # a rule that spans the target columns


@dataclass(frozen=True)
class TableGrader:
    """Scores target columns against the answers.

    The metric gets the truth and the predictions. One target comes as `cells` returns it, and
    several come as an array of (rows, targets).
    """

    id: str | None  # None if the reference never looks at one
    targets: Sequence[str] | None  # None for all the answers' columns but the id
    _: KW_ONLY
    metric: Metric
    cells: CellReader = numbers
    checks: Sequence[Check] = ()
    pairing: Pairing = by_id
    extra_columns: bool = True
    ordered_columns: int | None = 0  # how many of the first columns have a fixed place; None is all
    # The metric's truth, from the paired answers. By default their targets, read by `cells`.
    truth: Callable[[pd.DataFrame], Any] | None = None
    # Which of the paired answers count. The other rows must be there, and may hold anything.
    scored: Callable[[pd.DataFrame], pd.Series] | None = None
    # The columns of the answers that `truth` and `scored` need, besides the id and the targets.
    answer_columns: Sequence[str] = ()
    why_no_shuffle: str | None = None  # if a prediction fits no other id; see `PairedRows`

    def load(self, path: Path) -> pd.DataFrame:
        if self.targets is None:
            return read_answers(path, None)
        needed = [*self._id_columns, *self.targets, *self.answer_columns]
        answers = read_answers(path, tuple(needed))
        if not self.truth and not set(needed) <= set(answers.columns):
            raise KeyError(needed)
        return answers

    def score(self, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
        targets = list(self.targets or answers.columns.drop(self._id_columns))
        header = [*self._id_columns, *targets]
        require_columns(submission, header, only=not self.extra_columns)
        for place, name in enumerate(header[: self.ordered_columns]):
            if (found := submission.columns[place]) != name:
                raise InvalidSubmission(
                    f"Column {place + 1} is {quote(found)}, and must be {quote(name)}.",
                    hint="Keep the columns in the order of the sample submission.",
                )
        key = self.id or targets[0]
        rows, answer_rows = _pair_rows(self.pairing, key, submission, answers)
        cells, answers = submission[targets].iloc[rows], answers.iloc[answer_rows]
        if self.scored:
            is_scored = self.scored(answers).to_numpy()
            cells, answers = cells[is_scored], answers[is_scored]
        predicted = self._read(cells)
        for check in self.checks:
            check(cells)
        truth = self._truth(answers, targets)

        def paired() -> PairedRows:
            ids = answers[key] if self.id else answers.index.to_series()
            return PairedRows(self.metric, truth, predicted, ids, self.why_no_shuffle)

        return PairedScore(apply_metric(self.metric, truth, predicted), paired)

    @property
    def _id_columns(self) -> list[str]:
        return [self.id] if self.id else []

    def _read(self, cells: pd.DataFrame) -> Any:
        columns = [self.cells(column) for _, column in cells.items()]
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def _truth(self, answers: pd.DataFrame, targets: list[str]) -> Any:
        try:
            return self.truth(answers) if self.truth else self._read(answers[targets])
        except InvalidSubmission:  # its message would quote a label
            raise DataError(
                "The answers hold a value that the metric cannot take.",
                hint="Check the task with `mlebench-hub verify`, and its metric if it is custom.",
            ) from None


@scoped_cache
def _pair_rows(
    pairing: Pairing, key: str, submission: pd.DataFrame, answers: pd.DataFrame
) -> Pairs:
    return pairing(submission[key], answers[key])


@scoped_cache
def apply_metric(metric: Metric, truth: Any, predicted: Any) -> float:
    return metric(truth, predicted)


def check_row_sums(is_bad: Callable[[pd.Series], ArrayLike]) -> Check:
    def check(cells: pd.DataFrame) -> None:
        sums = cells.sum(axis="columns")
        if len(bad := sums[np.asarray(is_bad(sums))].sort_index()):
            raise InvalidSubmission(
                f"The probabilities in row {bad.index[0] + 1:,} sum to {bad.iloc[0]:.10g}, not 1.",
                hint="Divide each row by its sum, and write all the digits.",
            )

    return check


def rows_sum_to_one(tolerance: float = 1.1e-5) -> Check:
    """The default is what NumPy's `isclose` allows with `atol=1e-6`."""
    return check_row_sums(lambda sums: np.abs(sums - 1) > tolerance)
