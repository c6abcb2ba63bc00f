"""The grader of a custom task, from its config."""

from typing import Any

import numpy as np
import pandas as pd

from mlebench_hub.catalog.custom import CustomTask
from mlebench_hub.graders import cells
from mlebench_hub.graders.metrics import classification, regression
from mlebench_hub.graders.paired import Metric
from mlebench_hub.graders.table import TableGrader, rows_sum_to_one


def _labels(column: pd.Series) -> Any:
    """Class names or numbers, as text in which `1`, `1.0` and `True` are one class."""
    if not cells.is_numeric(cells.filled(column, "a class")):
        return cells.strings(column).to_numpy(object)
    return np.array([str(int(value)) for value in cells.whole_numbers(column)], dtype=object)


def _any_values(column: pd.Series) -> Any:
    return cells.filled(column).to_numpy()


BY_NAME: dict[str, tuple[Metric, cells.CellReader]] = {
    "accuracy": (classification.accuracy, _labels),
    "macro_f1": (classification.macro_f1, _labels),
    "roc_auc": (classification.roc_auc, cells.numbers),
    "quadratic_kappa": (classification.quadratic_kappa, cells.whole_numbers),
    "log_loss": (classification.log_loss, cells.probabilities),
    "pearson": (regression.pearson, cells.numbers),
    "mae": (regression.mae, cells.numbers),
    "rmse": (regression.rmse, cells.numbers),
    "rmsle": (regression.rmsle, cells.non_negative),
}


def custom_grader(task: CustomTask) -> TableGrader:
    config = task.config
    metric, reader = BY_NAME.get(config.metric) or (task.function(config.metric), _any_values)
    is_multiclass = config.metric == "log_loss" and len(config.targets) > 1
    checks = [rows_sum_to_one()] if is_multiclass else []
    return TableGrader(config.id_column, config.targets, metric=metric, cells=reader, checks=checks)
