"""A table's targets in the form that the metric takes, and the classes to balance the split by."""

import math
import re
from collections import Counter

import numpy as np

from mlebench_hub.catalog.metrics import TargetKind
from mlebench_hub.common.wording import quote, quoted
from mlebench_hub.prepare.from_table.rows import Codes, Rows, codes_of, loose_form, natural_order

NUMBER_CLASSES = 5  # quantiles, which stand in for the classes of a number
MAX_CLASS_COLUMNS = 1000

_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_YES_OR_NO = {"0": "0", "1": "1", "false": "0", "true": "1", "no": "0", "yes": "1"}
# What pandas reads as a missing value, as the grader and the agents do.
_MISSING = re.compile(r"(?i:-?nan|n/a|null)|NA|#NA|#N/A|<NA>|None")


def kinds_of(rows: Rows) -> dict[str, TargetKind]:
    """For a metric that is a function, the cells say what they are."""
    config = rows.config
    if config.kind == "survival":
        return dict(zip(config.targets, ("number", "binary"), strict=True))
    if config.may_have_class_columns:
        count = len(set(map(loose_form, set(rows[config.targets[0]]))))
        if 2 < count <= MAX_CLASS_COLUMNS and rows.data.positive_class is None:
            return {config.targets[0]: "class"}
    if config.kind or rows.data.positive_class is not None:
        return dict.fromkeys(config.targets, config.kind or "binary")
    return {
        name: "number" if all(map(is_number, set(rows[name]))) else "class"
        for name in config.targets
    }


def read_target(rows: Rows, name: str, kind: TargetKind) -> Codes:
    """Check the column, and spell its cells as the metric wants them. Returns each row's class."""
    rows.require_filled(name)
    hint = "Fill in the label, or remove those rows. If it is a class, give it another name."
    rows.refuse(name, _MISSING.fullmatch, "the missing value {}", hint)
    if kind == "number":
        return _quantiles(rows, name)
    rows[name] = _as_binary(rows, name) if kind == "binary" else _as_classes(rows, name)
    return codes_of(rows.table[name])


def check_targets(rows: Rows) -> None:
    """The rules that span several columns."""
    config = rows.config
    if config.metric == "log_loss" and len(config.targets) > 1:
        counts = np.sum([np.array(rows[name]) == "1" for name in config.targets], axis=0)
        if len(bad := np.flatnonzero(counts != 1)):
            problem = f"has not exactly one 1 among the targets of {quote(rows.ids[bad[0]])}"
            raise rows.error(problem, "If a row can have several classes, use roc_auc.")


def class_columns(rows: Rows, kinds: dict[str, TargetKind]) -> list[str]:
    """The classes, if a submission has a column of probabilities for each."""
    config, name = rows.config, rows.config.targets[0]
    if (config.metric, kinds[name]) != ("log_loss", "class"):
        return []
    is_taken = {config.id_column, config.group}.__contains__
    rows.refuse(name, is_taken, "a column's name, {}, as a class", "Give the class another name.")
    classes = list(set(rows[name]))
    return [classes[place] for place in natural_order(classes)]


def lone_classes(rows: Rows, kinds: dict[str, TargetKind]) -> list[str]:
    """Those with one row, which are often typing errors."""
    counts = (Counter(rows[name]) for name, kind in kinds.items() if kind == "class")
    return [cell for one in counts for cell, count in one.items() if count == 1]


def sample_cells(
    metric: str, kinds: dict[str, TargetKind], train: list[str], count: int
) -> list[str]:
    """A valid prediction for each test row, made from one target's training labels alone."""
    kind = list(kinds.values())[-1]
    if metric in ("pearson", "spearman"):  # a constant has no correlation
        return [str(row * 618 % 1000 / 1000) for row in range(count)]
    if kind == "binary":
        return [str(1 / len(kinds) if metric == "log_loss" and len(kinds) > 1 else 0.5)] * count
    if kind == "number" and all(map(is_number, train)):
        return [sorted(train, key=float)[len(train) // 2]] * count
    return ["1 1" if kind == "mask" else Counter(train).most_common(1)[0][0]] * count


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) and math.isfinite(float(cell))


def _quantiles(rows: Rows, name: str) -> Codes:
    hint = "Write plain numbers with a decimal point, or choose a metric for classes."
    rows.refuse(name, lambda cell: not is_number(cell), "{} in place of a number", hint)
    if rows.config.metric == "rmsle":
        rows.refuse(name, lambda cell: float(cell) < 0, "the negative {}", "Use rmse instead.")
    values = np.array(rows[name], dtype=np.float64)
    if len(np.unique(values)) <= NUMBER_CLASSES:
        return codes_of(values)
    return codes_of(np.searchsorted(np.sort(values), values) * NUMBER_CLASSES // len(values))


def _as_classes(rows: Rows, name: str) -> list[str]:
    if all(map(is_number, set(rows[name]))) or rows.config.metric == "quadratic_kappa":
        hint = f"For {rows.config.metric}, number the classes as 0, 1, 2, or choose another metric."
        problem = "{} in place of a whole number"
        rows.refuse(name, lambda cell: not is_number(cell) or float(cell) % 1, problem, hint)
        return [re.sub(r"\.0*$", "", cell) for cell in rows[name]]
    rows.require_one_spelling(name)
    return rows[name]


def _as_binary(rows: Rows, name: str) -> list[str]:
    cells, positive = rows[name], rows.data.positive_class
    forms = {cell: loose_form(cell) for cell in sorted(set(cells))}
    classes = {form: cell for cell, form in forms.items()}
    if positive is not None and len(classes) == 2 and loose_form(str(positive)) in classes:
        numbers = {form: str(int(form == loose_form(str(positive)))) for form in classes}
    elif positive is None and classes.keys() <= _YES_OR_NO.keys():
        numbers = _YES_OR_NO
    else:
        found = f"has {quoted(classes.values(), 5)} in the column {quote(name)}"
        raise rows.error(*_why_not_binary(rows, found, list(classes.values())))
    return [numbers[forms[cell]] for cell in cells]


def _why_not_binary(rows: Rows, found: str, classes: list[str]) -> tuple[str, str]:
    metric, positive = rows.config.metric, rows.data.positive_class
    if len(classes) != 2:
        hint = "Correct the labels. For more classes, use accuracy, macro_f1 or log_loss."
        if metric == "log_loss":
            hint = "Correct the labels, or `targets` or `positive_class` in task.toml."
        if rows.config.kind == "survival":
            hint = "In `targets`, name the time first, and then the event, which is 0 or 1."
        return f"{found}, and {metric} needs two classes", hint
    if positive is not None:
        return f"{found}, and not {quote(positive)}", "Correct `positive_class` in task.toml."
    choices = " or ".join(f'positive_class = "{name}"' for name in classes)
    return f"{found}, and {metric} needs 0 and 1", f"Say which is 1: add {choices} under [data]."
