"""The metrics that a custom task can name."""

from typing import Literal, NamedTuple

from mlebench_hub.catalog.builtin import subset_name

TargetKind = Literal["binary", "class", "number", "mask", "survival"]


class NamedMetric(NamedTuple):
    title: str
    kind: TargetKind
    lower_is_better: bool = False
    target_count: int | None = None  # None if it takes any number of targets


NAMED_METRICS = {
    "accuracy": NamedMetric("accuracy", "class"),
    "macro_f1": NamedMetric("the mean F1 score of the classes", "class"),
    "quadratic_kappa": NamedMetric("Cohen's kappa with quadratic weights", "class"),
    "roc_auc": NamedMetric("the area under the ROC curve", "binary"),
    "average_precision": NamedMetric("average precision", "binary"),
    "log_loss": NamedMetric("log loss", "binary", lower_is_better=True),
    "pearson": NamedMetric("Pearson's correlation", "number", target_count=1),
    "spearman": NamedMetric("Spearman's rank correlation", "number"),
    "mae": NamedMetric("the mean absolute error", "number", lower_is_better=True),
    "rmse": NamedMetric("the root mean squared error (RMSE)", "number", lower_is_better=True),
    "rmsle": NamedMetric("the RMSE of log(1 + value) (RMSLE)", "number", lower_is_better=True),
    "dice": NamedMetric("the mean Dice coefficient of the rows", "mask", target_count=1),
    "concordance_index": NamedMetric("Harrell's concordance index", "survival", target_count=2),
}
_SYNONYMS = {
    **dict.fromkeys(["auc", "auroc"], "roc_auc"),
    **dict.fromkeys(["c_index", "concordance"], "concordance_index"),
    "auprc": "average_precision",
}


def metric_name(typed: str) -> str | None:
    """`ROC AUC` and `auroc` are both `roc_auc`. None if there is no such metric."""
    name = subset_name(typed).replace("-", "_")
    return name if name in NAMED_METRICS else _SYNONYMS.get(name)
