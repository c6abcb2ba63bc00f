"""The changes to a `v1` grader that several repairs have in common.

A wrapped grader's answers are loaded once. Its score is reused if it gets the file unchanged.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlebench_hub.formats.text import is_text
from mlebench_hub.graders import cells
from mlebench_hub.graders.grader import Grader, load_answers, read_answers, score_with
from mlebench_hub.graders.metrics.classification import rescaled_log_loss
from mlebench_hub.graders.pairing import by_id
from mlebench_hub.graders.table import TableGrader, check_row_sums


@dataclass(frozen=True)
class _Repair:
    load: Callable[[Path], Any]
    score: Callable[[pd.DataFrame, Any], float]


def with_score(grader: Grader, score: Callable[[pd.DataFrame, Any], float]) -> Grader:
    """Use the grader's answers with another score function."""
    return _Repair(partial(load_answers, grader), score)


def with_precheck(grader: Grader, check: Callable[[pd.DataFrame, Any], pd.DataFrame]) -> Grader:
    """First `check` refuses the submission, or returns it in a form that the grader gets right."""
    return with_score(grader, lambda table, truth: score_with(grader, check(table, truth), truth))


def with_id_check(grader: Grader, name: str) -> Grader:
    """First require the answers' ids, each as often as the answers have it."""

    def check(submission: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
        if name in submission:  # or else the grader refuses the header
            by_id(submission[name], answers[name])
        return submission

    return with_precheck(grader, check)


def with_aligned_rows(grader: Grader, key: tuple[str, ...], columns: tuple[str, ...]) -> Grader:
    """First require the answers' keys, and put the rows in their order.

    `columns` are those that the grader reads from the answers, so that the file is parsed once.
    """

    def keys_of(table: pd.DataFrame) -> pd.Series:
        keys = table[key[0]]
        for name in key[1:]:
            keys = as_written(keys) + " " + as_written(table[name])
        return keys.rename(", ".join(key))

    def load(path: Path) -> tuple[pd.Series, Any]:
        return keys_of(read_answers(path, columns)), load_answers(grader, path)

    def score(submission: pd.DataFrame, loaded: tuple[pd.Series, Any]) -> float:
        keys, answers = loaded
        if all(name in submission for name in key):  # or else the grader refuses the header
            rows, answer_rows = by_id(keys_of(submission), keys)
            if not isinstance(rows, slice):
                order = np.empty_like(rows)
                order[answer_rows] = rows
                submission = submission.iloc[order]
        return score_with(grader, submission, answers)

    return _Repair(load, score)


def with_range(grader: TableGrader, lowest: int, highest: int) -> TableGrader:
    def read(column: pd.Series) -> cells.Floats:
        values = cells.floats(column)
        is_in_range = np.isin(values, np.arange(lowest, highest + 1))
        cells.refuse(column, ~is_in_range, f"a whole number from {lowest} to {highest}")
        return values

    return replace(grader, cells=read)


def with_numbers_only(grader: TableGrader) -> TableGrader:
    """A word among class numbers is refused, where it would have made every row wrong."""
    return replace(grader, cells=cells.whole_numbers)


def with_rescaled_rows(grader: TableGrader) -> TableGrader:
    """Kaggle's log loss, with the columns in any order."""
    checks = [check_row_sums(lambda sums: sums == 0)]
    return replace(grader, checks=checks, ordered_columns=0, metric=rescaled_log_loss)


def reorder_columns(submission: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    """A precheck that puts the columns in the answers' order, if they are the answers' columns."""
    header, wanted = list(submission.columns), list(answers.columns)
    return submission[wanted] if header != wanted and set(header) == set(wanted) else submission


def as_written(column: pd.Series) -> pd.Series:
    """Text, with `""` for an empty cell, even where pandas took the column for numbers.

    One empty cell makes whole numbers floats, both here and in the program that wrote the file.
    So `315.0` is `315`, which reading the file again as text would miss.
    """
    texts = cells.strings(column)
    if not is_text(column):
        texts = texts.str.removesuffix(".0")
    return texts.where(column.notna(), "")
