"""Working out what a task wants predicted, and in which form."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

from . import UnsupportedTask
from .features import as_numbers, holds_numbers

Kind = Literal["probability", "label", "grade", "number"]

MAX_CLASSES = 200
MAX_GUESSED_CLASSES = 20  # integers with more distinct values are treated as numbers

_METRICS: dict[Kind, str] = {
    "probability": r"auc|(au)?roc|log(arithmic)?.?loss|cross.entropy",
    "label": r"accuracy|f1|f.score|matthews|error.rate",
    "grade": r"kappa",
    "number": r"(mc)?rmsl?e|mae|mean.(squared|absolute)|pearson|spearman",
}
_METRIC = re.compile(
    "|".join(f"(?<![a-z])(?P<{kind}>{words})(?![a-z])" for kind, words in _METRICS.items())
)


@dataclass(frozen=True)
class Target:
    """What one model learns. A probability has a column for each class, or for the class `1`."""

    kind: Kind
    columns: list[str]  # of the submission
    truth: pd.Series  # by training row, without those that have none


def metric_kind(description: Path) -> Kind | None:
    """The kind of prediction for the first metric in the description's part on scoring."""
    text = description.read_text("utf-8", "replace").lower() if description.is_file() else ""
    for place in re.finditer(r"evaluat|scored", text):
        if metric := _METRIC.search(text, place.start(), place.start() + 400):
            return next(kind for kind in _METRICS if metric[kind])
    return None


def find_targets(
    train: pd.DataFrame,
    given: list[str],
    wanted: list[str],
    sample: pd.DataFrame | None,
    hint: Kind | None,
) -> list[Target]:
    names = [name for name in wanted if name not in given]
    labels = train.drop(columns=given, errors="ignore")
    if names == ["risk"] and len(labels.columns) == 2:  # a time, and whether it ended in an event
        return [Target("number", names, _excess_events(labels))]
    if names and set(names) <= set(labels.columns):
        numbers = labels[names].apply(as_numbers)
        if len(names) > 1 and numbers.isin([0, 1]).all(axis=None) and all(numbers.sum(axis=1) == 1):
            return [Target("probability", names, numbers.idxmax(axis=1))]
        sources = names
    elif classes := [name for name in labels if len(names) > 1 and labels[name].isin(names).all()]:
        return [Target("probability", names, labels[classes[0]])]
    else:
        sources = [str(name) for name in labels]
        sources = [name for name in sources if name.lower() in ("target", "label")] or sources
        if len(names) != 1 or len(sources) != 1:
            raise UnsupportedTask("the training table does not hold what the sample asks for")
    return [
        _target(name, labels[source], None if sample is None else sample[name], hint)
        for name, source in zip(names, sources, strict=True)
    ]


def _excess_events(labels: pd.DataFrame) -> pd.Series:
    """Each row's event, less what an average row has by that time: its martingale residual."""
    times, events = (as_numbers(cells) for _, cells in labels.items())
    if times.isna().any() or not events.isin([0, 1]).all():
        raise UnsupportedTask("the training table has no time and event to learn a risk from")
    at_risk = times.rank(method="max", ascending=False)
    return events - times.map((events / at_risk).groupby(times).sum().cumsum())


def _target(name: str, cells: pd.Series, example: pd.Series | None, hint: Kind | None) -> Target:
    cells = cells[cells != ""]
    if cells.isin(["True", "False"]).all() and example is not None and holds_numbers(example):
        cells = cells.map({"True": "1", "False": "0"})
    if not holds_numbers(cells):
        if cells.nunique() > min(MAX_CLASSES, len(cells) / 2):
            raise UnsupportedTask(f"{name!r} is free text, or has too many classes")
        return Target("label", [name], cells)
    numbers = as_numbers(cells).dropna()
    if numbers.empty:
        raise UnsupportedTask(f"no training row has a value for {name!r}")
    shows_fractions = example is not None and (as_numbers(example) % 1 > 0).any()
    if numbers.isin([0, 1]).all() and hint not in ("label", "grade") and (hint or shows_fractions):
        return Target("probability", [name], numbers.astype(int).astype(str))
    is_whole = (numbers % 1 == 0).all()
    if is_whole and hint == "grade":
        return Target("grade", [name], numbers)
    max_classes = {"label": MAX_CLASSES, None: MAX_GUESSED_CLASSES}.get(hint, 0)
    if is_whole and numbers.nunique() <= max_classes:
        return Target("label", [name], cells[numbers.index])
    return Target("number", [name], numbers)
