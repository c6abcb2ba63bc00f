"""Reading predictions in the forms that models give: numbers, classes and texts."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from mlebench_hub.common.wording import pluralize, quote, quoted
from mlebench_hub.errors import UsageError
from mlebench_hub.loaders.labels import Vocabulary

Array = NDArray[Any]
Column = Array | list[Any]  # an item for each row
Items = Column | dict[str, Column]
Parsed = TypeVar("Parsed")

THRESHOLD = 0.5
SUM_TOLERANCE = 0.02  # for a softmax in half precision
_ONE_EACH = "Give a list, an array or a tensor with one item for each row, in the split's order."


def plain(value: Any) -> Any:
    """Turn tensors and the containers of pandas and Arrow into arrays, lists and dicts."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, Mapping):
        return {str(name): plain(part) for name, part in value.items()}
    if isinstance(value, pd.DataFrame):
        is_named = not isinstance(value.columns, pd.RangeIndex)
        return plain(dict(value.items()) if is_named else value.to_numpy())
    if isinstance(value, pa.Array | pa.ChunkedArray):
        return value.to_pylist()
    if hasattr(value, "detach"):  # PyTorch's tensors; NumPy has no bfloat16
        value = value.detach().cpu()
        value = value.float() if "bfloat" in str(value.dtype) else value
        value = value.numpy()
    if hasattr(value, "toarray"):  # SciPy's sparse matrices
        value = value.toarray()
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.ndim == 0:
            return array.item()
        return array if array.dtype.kind in "biuf" else plain(array.tolist())
    return list(map(plain, value)) if isinstance(value, Iterable) else value


def read_items(predictions: Any, count: int) -> Items:
    """A table, or a dict for each row, becomes a dict of columns."""
    items: Any = None if isinstance(predictions, Set) else plain(predictions)  # it has no order
    for column in (items.values() or [None]) if isinstance(items, dict) else [items]:
        if not isinstance(column, list | np.ndarray):
            kind = type(predictions).__name__
            message = f"The predictions, a {kind}, have no item for each row of the split."
            raise UsageError(message, hint=_ONE_EACH)
        if len(column) != count:
            found, needed = pluralize(len(column), "prediction"), pluralize(count, "row")
            raise UsageError(f"The split has {needed}, and was given {found}.", hint=_ONE_EACH)
    if isinstance(items, list) and all(isinstance(item, dict) and item for item in items):
        names = dict.fromkeys(name for item in items for name in item)
        return {name: [item.get(name) for item in items] for name in names}
    checked: Items = items
    return checked


def pick(items: Items, *choices: Sequence[str]) -> Column:
    """Of named columns, the first choice that is there. Unknown names count by position."""
    if not isinstance(items, dict):
        return items
    begun = [choice for choice in choices if set(choice) & set(items)] or [list(items)]
    names = next((choice for choice in begun if set(choice) <= set(items)), begun[0])
    if missing := [name for name in names if name not in items]:
        raise UsageError(f"The predictions lack {quoted(missing)}.", hint="Add such columns.")
    columns = [items[name] for name in names]
    if len(columns) == 1:
        return columns[0]
    if all(isinstance(column, np.ndarray) and column.ndim == 1 for column in columns):
        return np.column_stack(columns)
    return list(map(list, zip(*columns, strict=True)))


def each(items: Items, parse: Callable[..., Parsed], form: str, *more: Any) -> list[Parsed]:
    """Parse item by item, with the items of `more` columns. A `ValueError` gives the reason."""
    if isinstance(items, dict):
        items = [dict(zip(items, row, strict=True)) for row in zip(*items.values(), strict=True)]
    parsed = []
    for row, arguments in enumerate(zip(items, *more, strict=True)):
        try:
            parsed.append(parse(*arguments))
        except ValueError as error:
            raise _bad_item(row, str(error), form) from None
    return parsed


def finite(item: Any) -> Array:
    """Finite numbers of any shape, or `ValueError`. Whole numbers keep their type."""
    try:
        array = np.asarray(item)
    except ValueError:
        raise ValueError("has parts of different lengths") from None
    if array.dtype.kind not in "biuf":
        raise ValueError("is missing" if item is None else f"is {quote(item)}, not numbers")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError("holds NaN or an infinity")
    return array


def numbers(items: Column, widths: Sequence[int], form: str) -> Array:
    """An array of (rows, width), with one of the given widths."""
    try:
        array = finite(items)
    except ValueError:
        shapes = [part.shape for part in each(items, finite, form)]
        row = next(row for row, shape in enumerate(shapes) if shape != shapes[0])
        reason = f"has the shape {shapes[row]}, and the first item has {shapes[0]}"
        raise _bad_item(row, reason, form) from None
    table = array.reshape(len(array), -1)
    if table.shape[1] not in widths or table.shape[1] not in (1, *array.shape[1:]):
        raise UsageError(f"The predictions have the shape {array.shape}.", hint=_hint(form))
    # A float32 would be written with fewer digits than it is scored with.
    return table.astype({"f": np.float64, "b": np.int64}.get(table.dtype.kind, table.dtype))


def columns_of(items: Column, widths: Sequence[int], form: str) -> list[Column]:
    """Split rows of several values, which may be names, into a column for each."""
    if isinstance(items, np.ndarray):
        return list(numbers(items, widths, form).T)

    def parts(item: Any) -> Any:
        if not isinstance(item, list | np.ndarray):
            raise ValueError("is a single value")
        if len(item) not in widths or len(item) != len(items[0]):
            raise ValueError(f"has {pluralize(len(item), 'value')}")
        return item

    return list(map(list, zip(*each(items, parts, form), strict=True)))


def texts(items: Column, *, are_lists: bool) -> list[str]:
    """A list is joined only where the label is one: tokens or several guesses are no text."""

    def text(item: Any) -> str:
        words = item if isinstance(item, list) and (are_lists or len(item) == 1) else [item]
        if not all(isinstance(word, str) for word in words):
            raise ValueError("is missing" if item is None else f"is {quote(item)}, not text")
        return " ".join(words)

    return each(items, text, "a text")


def probability(items: Column, classes: Vocabulary) -> Array:
    """The probability of the second of two classes."""
    form = f"the probability of {quote(classes.names[-1])}, or one for each of the two classes"
    table = numbers(_without_names(items, classes, form), [1, 2], form)
    if table.shape[1] == 2:
        is_bad = (abs(table.sum(axis=1) - 1) > SUM_TOLERANCE) | (table < 0).any(axis=1)
        _refuse(is_bad, "has two numbers that are not probabilities with a sum of 1", form)
    return table[:, -1]


def one_class(items: Column, classes: Vocabulary) -> Array:
    """Each row's class as its position. Of probabilities, the highest wins."""
    form, count = _class_form("a class's number or name", classes), len(classes.names)
    table = numbers(_without_names(items, classes, form), [1, count], form)
    if table.shape[1] > 1:
        return np.asarray(table.argmax(axis=1))
    values = table[:, 0]
    if count == 2 and ((values >= 0) & (values <= 1)).all():
        values = values >= THRESHOLD
    _refuse(~np.isin(values, range(count)), f"is no whole number from 0 to {count - 1:,}", form)
    return values.astype(np.int64)


def class_lists(
    items: Column, classes: Vocabulary, separator: str, choose: Callable[[Array], Array]
) -> list[list[int]]:
    """Each row's classes as their positions. `choose` takes them from a row of probabilities."""
    count, position = len(classes.names), _positions(classes)

    def parse(item: Any) -> list[int]:
        if isinstance(item, str):
            item = list(filter(None, item.split(separator)))
        values = finite(position(item))
        if _are_scores(values, count):
            values = choose(values)
        if values.ndim > 1 or ((values < 0) | (values >= count) | (values % 1 != 0)).any():
            raise ValueError(f"is no list of whole numbers from 0 to {count - 1:,}")
        return list(values.astype(int).reshape(-1).tolist())

    return each(items, parse, _class_form("a list of classes' numbers or names", classes))


def class_scores(items: Column, classes: Vocabulary, separator: str | None = None) -> Array:
    """An array of (rows, classes). Labels become ones; with a `separator`, a row has several."""
    count = len(classes.names)
    if all(_are_scores(item, count) for item in items):
        return numbers(items, [count], _class_form("a label", classes)).astype(np.float64)
    scores = np.zeros((len(items), count))
    if separator:
        lists = class_lists(items, classes, separator, likely_classes)
        for row, positions in zip(scores, lists, strict=True):
            row[positions] = 1
    else:
        scores[np.arange(len(items)), one_class(items, classes)] = 1
    return scores


def likely_classes(probabilities: Array) -> Array:
    if ((probabilities < 0) | (probabilities > 1)).any():
        raise ValueError("has a probability that is not from 0 to 1")
    return np.flatnonzero(probabilities >= THRESHOLD)


def _are_scores(item: Any, count: int) -> bool:
    """Whole numbers are a list of classes, unless they are a 0 or a 1 for every class."""
    try:
        values = np.asarray(item)
    except ValueError:
        return False
    if values.shape != (count,) or values.dtype.kind not in "biuf":
        return False
    return values.dtype.kind in "bf" or bool(count > 2 and np.isin(values, (0, 1)).all())


def _positions(classes: Vocabulary) -> Callable[[Any], Any]:
    """A function that replaces each name in an item by its class's position."""
    known = {str(at): at for at in range(len(classes.names) if classes.numbered else 0)}
    known |= {name: at for at, name in enumerate(classes.names)}

    def position(item: Any) -> Any:
        if isinstance(item, list):
            return list(map(position, item))
        if isinstance(item, str) and item not in known:
            raise ValueError(f"has {quote(item)}, which is no class of this task")
        return known[item] if isinstance(item, str) else item

    return position


def _without_names(items: Column, classes: Vocabulary, form: str) -> Column:
    return items if isinstance(items, np.ndarray) else each(items, _positions(classes), form)


def _class_form(label: str, classes: Vocabulary) -> str:
    return f"{label}, or {len(classes.names):,} probabilities in the order {quoted(classes.names)}"


def _refuse(is_bad: Array, reason: str, form: str) -> None:
    if is_bad.any():
        raise _bad_item(int(is_bad.argmax()), reason, form)


def _bad_item(row: int, reason: str, form: str) -> UsageError:
    return UsageError(f"predictions[{row}] {reason}.", hint=_hint(form))


def _hint(form: str) -> str:
    return f"For each row, give {form}."
