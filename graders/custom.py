"""The grader of a custom task, from its config."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mlebench_hub.catalog.custom import CustomTask
from mlebench_hub.errors import MLEBenchHubError
from mlebench_hub.formats.run_lengths import Runs
from mlebench_hub.graders import cells
from mlebench_hub.graders.cells import Floats
from mlebench_hub.graders.masks import MaskColumn
from mlebench_hub.graders.metrics import classification, ranking, regression, segmentation, survival
from mlebench_hub.graders.metrics.curves import average_precision
from mlebench_hub.graders.paired import Metric, Staged
from mlebench_hub.graders.score_result import MetricFailed
from mlebench_hub.graders.table import TableGrader, rows_sum_to_one

MAX_PIXELS = 2**48


def _labels(column: pd.Series) -> Any:
    """Class names or numbers, as text in which `1`, `1.0` and `True` are one class."""
    if not cells.is_numeric(cells.filled(column, "a class")):
        return cells.strings(column).to_numpy(object)
    return np.array([str(int(value)) for value in cells.whole_numbers(column)], dtype=object)


def _any_values(column: pd.Series) -> Any:
    return cells.filled(column).to_numpy()


def _masks(column: pd.Series) -> list[Runs]:
    masks = MaskColumn(cells.text_or_blank(column))
    return [masks.mask(row, MAX_PIXELS) for row in range(len(column))]


def _dice_of_each(truth: list[Runs], predicted: list[Runs]) -> Floats:
    """Two empty masks agree. A pixel beyond the picture's last one counts as a wrong pixel."""
    true, found, shared = segmentation.pixel_counts(truth, predicted)
    return np.where(true + found > 0, 2 * shared / np.maximum(true + found, 1), 1.0)


def _average_precision(truth: Floats, predicted: Floats) -> float:
    """The mean over the targets. As for `roc_auc`, the larger of two values is the positive one."""
    pairs = list(zip(_as_columns(truth).T, _as_columns(predicted).T, strict=True))
    if any(len(np.unique(true)) != 2 for true, _ in pairs):
        return np.nan
    return float(np.mean([average_precision(true == true.max(), found) for true, found in pairs]))


def _spearman(truth: Floats, predicted: Floats) -> float:
    return ranking.mean_spearman(_as_columns(truth), _as_columns(predicted))


def _as_columns(values: Floats) -> Floats:
    return values.reshape(len(values), -1)


def _times_and_events(targets: list[str], answers: pd.DataFrame) -> Floats:
    times, events = (cells.numbers(answers[name]) for name in targets)
    cells.refuse(answers[targets[1]], ~np.isin(events, (0, 1)), "0 or 1")
    return np.column_stack([times, events])


BY_NAME: dict[str, tuple[Metric, cells.CellReader]] = {
    "accuracy": (classification.accuracy, _labels),
    "macro_f1": (classification.macro_f1, _labels),
    "quadratic_kappa": (classification.quadratic_kappa, cells.whole_numbers),
    "roc_auc": (classification.roc_auc, cells.numbers),
    "average_precision": (_average_precision, cells.numbers),
    "log_loss": (classification.log_loss, cells.probabilities),
    "pearson": (regression.pearson, cells.numbers),
    "spearman": (_spearman, cells.numbers),
    "mae": (regression.mae, cells.numbers),
    "rmse": (regression.rmse, cells.numbers),
    "rmsle": (regression.rmsle, cells.non_negative),
    "dice": (Staged(_dice_of_each, np.mean), _masks),
    "concordance_index": (survival.concordance_index, cells.numbers),
}


@dataclass(frozen=True, kw_only=True)
class _TableLogLoss(TableGrader):
    """One target may have become a column for each class, and only the answers name those."""

    group: str | None

    def score(self, submission: pd.DataFrame, answers: pd.DataFrame) -> float:
        names = [name for name in answers if name == self.id or name != self.group]
        return super().score(submission, answers[names])


def _classes_sum_to_one(probabilities: pd.DataFrame) -> None:
    if len(probabilities.columns) > 1:
        rows_sum_to_one()(probabilities)


def custom_grader(task: CustomTask) -> TableGrader:
    config = task.config
    metric, reader = BY_NAME.get(config.metric) or (_own_metric(task), _any_values)
    key, checks = config.id_column, [_classes_sum_to_one] if config.metric == "log_loss" else []
    if config.may_have_class_columns:
        return _TableLogLoss(
            key, None, metric=metric, cells=reader, checks=checks, group=config.group
        )
    grader = TableGrader(key, config.predicted, metric=metric, cells=reader, checks=checks)
    if config.kind == "survival":
        truth = partial(_times_and_events, config.targets)
        return replace(grader, truth=truth, answer_columns=config.targets)
    return grader


def _own_metric(task: CustomTask) -> Metric:
    function = task.function(task.config.metric)

    def metric(truth: Any, predicted: Any) -> float:
        try:
            return float(function(truth, predicted))
        except (MLEBenchHubError, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            raise metric_failure(task, error) from error

    return metric


def metric_failure(task: CustomTask, error: BaseException) -> MetricFailed:
    """It names the line. The error's own text is left out, as it may quote labels."""
    place = task.place_of(error) or task.config.metric
    return MetricFailed(
        f"The metric failed on this file with {type(error).__name__}, at {place}.",
        hint="Compare the file with the sample submission.",
    )
