"""Scoring a plain file without pandas, whose import takes longer than most grading.

A file is plain if it has exactly the task's columns, the answers' ids, and only cells that both
editions accept. Both then give it the same score. Nothing is refused here: any other file is left
to the task's graders, which the tests hold these declarations to.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from mlebench_hub.catalog import Task
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.formats.csv_arrow import Column, read_plain_columns
from mlebench_hub.graders.id_lookup import find_numbers, find_texts
from mlebench_hub.graders.limits import SubmissionLimits
from mlebench_hub.graders.metrics.arrays import Indices
from mlebench_hub.graders.metrics.classification import accuracy, log_loss, quadratic_kappa, roc_auc
from mlebench_hub.graders.metrics.regression import mae, rmse
from mlebench_hub.graders.rounding import rounded

Columns = dict[str, Column]
LARGEST = float(np.finfo(np.float64).max)


class _NotPlain(Exception):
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
            raise _NotPlain
        return np.asarray(column, self.as_type)


def numbers(low: float = -LARGEST, high: float = LARGEST) -> Cells:
    return Cells("if", low, high, np.float64)


def classes(low: float = -LARGEST, high: float = LARGEST) -> Cells:
    return Cells("i", low, high, np.int64)


BOOLEANS = Cells("b", 0, 1, np.float64)
SHARES = numbers(0, 1)


@dataclass(frozen=True)
class Plain:
    header: str
    cells: Cells
    metric: Callable[[Any, Any], float]
    _: KW_ONLY
    targets: Sequence[str] = ()  # if not all the columns after the id
    scored: Callable[[Columns], Indices] | None = None  # which answers count, in which order
    answer_columns: Sequence[str] = ()  # those that `scored` needs
    any_order: bool = True


def _air_going_in(steps: Columns) -> Indices:
    return np.flatnonzero(classes().read(steps["u_out"]) == 0)


def _measured_by_id(positions: Columns) -> Indices:
    order = np.from_dlpack(pc.sort_indices(positions["id_seqpos"])).astype(np.intp)
    return np.asarray(order[BOOLEANS.read(positions["keep"])[order] == 1])


PLAIN = {
    "biomedical.covid_vaccine": Plain(
        "id_seqpos,reactivity,deg_Mg_pH10,deg_pH10,deg_Mg_50C,deg_50C",
        numbers(),
        rmse,
        targets=["reactivity", "deg_Mg_pH10", "deg_Mg_50C"],
        scored=_measured_by_id,
        answer_columns=["keep"],
        any_order=False,
    ),
    "biomedical.histopathology": Plain("id,label", SHARES, roc_auc),
    "biomedical.rsna_brain": Plain("BraTS21ID,MGMT_value", SHARES, roc_auc),
    "biomedical.siim_melanoma": Plain("image_name,target", SHARES, roc_auc),
    "images.aerial_cactus": Plain("id,has_cactus", SHARES, roc_auc),
    "images.aptos_blindness": Plain("id_code,diagnosis", classes(0, 4), quadratic_kappa),
    "images.cassava": Plain("image_id,label", classes(), accuracy),
    "images.cdiscount": Plain("_id,category_id", classes(), accuracy),
    "images.dogs_vs_cats": Plain("id,label", SHARES, log_loss),
    "images.invasive_species": Plain("name,invasive", SHARES, roc_auc),
    "images.iwildcam_2020": Plain("Id,Category", classes(), accuracy),
    "images.petfinder": Plain("Id,Pawpularity", numbers(1, 100), rmse),
    "images.plant_pathology_2020": Plain(
        "image_id,healthy,multiple_diseases,rust,scab", numbers(), roc_auc
    ),
    "images.statoil_iceberg": Plain("id,is_iceberg", SHARES, log_loss),
    "scenes.denoising": Plain("id,value", numbers(), rmse),
    "signals.mlsp_birds": Plain("Id,Probability", SHARES, roc_auc),
    "signals.phonemes": Plain("Id,ClassId", classes(), accuracy),
    "signals.right_whale": Plain("clip,probability", SHARES, roc_auc),
    "signals.seti": Plain("id,target", SHARES, roc_auc),
    "tabular.playground_dec_2021": Plain("Id,Cover_Type", classes(), accuracy),
    "tabular.playground_may_2022": Plain("id,target", SHARES, roc_auc),
    "tabular.playground_s3e18": Plain("id,EC1,EC2", numbers(), roc_auc),
    "tabular.spaceship_titanic": Plain("PassengerId,Transported", BOOLEANS, accuracy),
    "tabular.ventilator": Plain(
        "id,pressure", numbers(), mae, scored=_air_going_in, answer_columns=["u_out"]
    ),
    "text.essay_scoring": Plain("essay_id,score", classes(1, 6), quadratic_kappa),
    "text.movie_reviews": Plain("PhraseId,Sentiment", classes(), accuracy),
    "text.pizza": Plain("request_id,requester_received_pizza", SHARES, roc_auc),
}


class PlainScorer:
    """A task's answers, for its plain files."""

    def __init__(self, task: Task, plain: Plain, answers: Path) -> None:
        self._task, self._plain, self._header = task, plain, plain.header.split(",")
        self._id, self._targets = self._header[0], plain.targets or self._header[1:]
        needed = {self._id, *self._targets, *plain.answer_columns}
        columns = read_plain_columns(answers.read_bytes(), columns=needed)
        if not columns or columns.keys() != needed:
            raise _NotPlain
        self._ids = columns[self._id]
        self._scored = plain.scored(columns) if plain.scored else slice(None)
        self._truth = self._values(columns, slice(None))

    @classmethod
    def load(cls, task: Task, answers: Path) -> Self | None:
        """None if the task has no such declaration, or its answers are not plain."""
        try:
            return cls(task, PLAIN[task.code], answers) if task.code in PLAIN else None
        except (_NotPlain, ValueError):
            return None

    def exact_score(self, path: Path) -> float | None:
        """None if the file is not plain, which includes one that is missing or past a limit."""
        if not path.is_file() or path.suffix != ".csv":
            return None
        try:
            columns = read_plain_columns(SubmissionLimits.of_builtin(self._task).read(path))
            if not columns or list(columns) != self._header:
                return None
            predicted = self._values(columns, self._rows(columns.pop(self._id)))
            with np.errstate(all="ignore"):
                score = self._plain.metric(self._truth, predicted)
                return score if math.isfinite(rounded(score, self._task)) else None
        except (_NotPlain, InvalidSubmission, ValueError):
            return None

    def _rows(self, ids: Column) -> Indices | slice:
        """The file's row for each row of the answers."""
        if len(ids) != len(self._ids) or _type(ids) != _type(self._ids):
            raise _NotPlain
        is_text = _type(ids) == "text"
        if ids.equals(self._ids) if is_text else np.array_equal(ids, self._ids):
            return slice(None)
        if not self._plain.any_order:
            raise _NotPlain
        rows = (find_texts if is_text else find_numbers)(ids, self._ids)
        if rows.min() < 0 or np.bincount(rows).max() > 1:
            raise _NotPlain
        return rows

    def _values(self, columns: Columns, rows: Indices | slice) -> NDArray[Any]:
        values = [self._plain.cells.read(columns[name])[rows] for name in self._targets]
        scored = [column[self._scored] for column in values]
        if not len(scored[0]):
            raise _NotPlain
        return scored[0] if len(scored) == 1 else np.column_stack(scored)


def _type(column: Column) -> str:
    return str(column.dtype) if isinstance(column, np.ndarray) else "text"
