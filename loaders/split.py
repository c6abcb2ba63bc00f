"""The `Dataset` that `load` gives: it fits a `DataLoader`, and opens only the files it must."""

import functools
import inspect
import sys
from collections.abc import Callable
from numbers import Integral
from typing import Any

import datasets
import pyarrow as pa
from datasets.features.features import require_decoding
from datasets.formatting import get_formatter
from datasets.formatting.formatting import LazyBatch, LazyDict, LazyRow

from mlebench_hub.loaders.decoding import Decoded

Function = Callable[..., Any]

_LAZY_FORMATS = (None, "numpy", "torch")  # which can format one column of a row at a time


def _returning_a_split(method: Function) -> Function:
    """For the methods in which `datasets` builds a plain `Dataset`. Its others call these."""

    @functools.wraps(method)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        result = method(*args, **kwargs)
        result.__class__ = Split
        return result

    return wrapper


def _storing_paths(method: Function) -> Function:
    """For the methods that store the features, since plain `datasets` cannot open a `Decoded`."""

    @functools.wraps(method)
    def wrapper(split: "Split", *args: Any, **kwargs: Any) -> Any:
        for name, feature in split.features.items():
            if isinstance(feature, Decoded):
                text = datasets.Value("string")
                split = split.cast_column(name, datasets.List(text) if feature.is_list else text)
        return method(split, *args, **kwargs)

    return wrapper


class Split(datasets.Dataset):  # type: ignore[misc]
    add_column = _returning_a_split(datasets.Dataset.add_column)
    add_item = _returning_a_split(datasets.Dataset.add_item)
    select = _returning_a_split(datasets.Dataset.select)
    save_to_disk = _storing_paths(datasets.Dataset.save_to_disk)
    to_parquet = _storing_paths(datasets.Dataset.to_parquet)

    def __getitem__(self, key: Any) -> Any:
        """PyTorch's `ConcatDataset` and users' own wrappers ask for one row at a time."""
        found = super().__getitem__(key)
        is_row = isinstance(key, Integral) and isinstance(found, dict)
        return self._for_pytorch([found])[0] if is_row else found

    def __getitems__(self, keys: list[int]) -> list[dict[str, Any]]:
        """What a `DataLoader` calls for the rows of a batch."""
        return self._for_pytorch(super().__getitems__(keys))

    def _for_pytorch(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if "torch" not in sys.modules:
            return rows
        from mlebench_hub.loaders.collating import Row

        types = {field.name: field.type for field in self.data.schema}
        return [Row.of(row, types) for row in rows]

    @_returning_a_split
    def map(self, function: Function | None = None, *args: Any, **options: Any) -> Any:
        """As `Dataset.map`. A decoded column that the function only reads still holds paths."""
        if _is_plain(function) and any(isinstance(one, Decoded) for one in self.features.values()):
            function = functools.partial(_call_keeping_paths, function)
        return super().map(function, *args, **options)

    def flatten_indices(self, *args: Any, **options: Any) -> Any:
        """As `Dataset.flatten_indices`, which would store arrays if the split has a format."""
        flat = datasets.Dataset.flatten_indices(self.with_format(None), *args, **options)
        return flat.with_format(**self.format)

    @_returning_a_split
    def filter(self, function: Function | None = None, *args: Any, **options: Any) -> Any:
        """As `Dataset.filter`, which would decode every file of a thousand rows at a time."""
        kind = self.format["type"]
        is_by_row = not (args or options.get("batched") or options.get("input_columns"))
        has_files = require_decoding(self.features)
        if not (_is_plain(function) and is_by_row and has_files and kind in _LAZY_FORMATS):
            return super().filter(function, *args, **options)
        formatter = get_formatter(kind, features=self.features, **self.format["format_kwargs"])
        by_row = functools.partial(_call_by_row, function, formatter, options.get("with_indices"))
        options["batched"] = True
        kept = datasets.Dataset.filter(self.with_format("arrow"), by_row, **options)
        return kept.with_format(**self.format)


def _is_plain(function: Function | None) -> bool:
    return function is not None and not inspect.iscoroutinefunction(function)


def _call_by_row(
    function: Any, formatter: Any, with_indices: Any, rows: pa.Table, /, *extra: Any, **kwargs: Any
) -> list[bool]:
    def is_kept(at: int) -> bool:
        others = (extra[0][at], *extra[1:]) if with_indices else extra
        return bool(function(LazyRow(rows.slice(at, 1), formatter), *others, **kwargs))

    return list(map(is_kept, range(len(rows))))


class _KeepingPaths(LazyDict):  # type: ignore[misc]
    """`map` stores each value that a `LazyDict` has formatted, so decoded ones are kept apart."""

    def __getitem__(self, name: str) -> Any:
        is_decoded = isinstance(self.formatter.features.get(name), Decoded)
        if not (is_decoded and name in self.keys_to_format):
            return super().__getitem__(name)
        decoded = self.__dict__.setdefault("decoded", {})
        if name not in decoded:
            decoded[name] = self.format(name)
        return decoded[name]


class _Row(_KeepingPaths, LazyRow):  # type: ignore[misc]
    pass


class _Batch(_KeepingPaths, LazyBatch):  # type: ignore[misc]
    pass


def _call_keeping_paths(function: Any, rows: Any, /, *args: Any, **kwargs: Any) -> Any:
    if isinstance(rows, LazyDict):
        rows.__class__ = _Row if isinstance(rows, LazyRow) else _Batch
    return function(rows, *args, **kwargs)
