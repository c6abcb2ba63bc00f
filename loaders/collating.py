"""Making a batch of rows for PyTorch, whose own rule fails on None, pictures and unequal sizes.

The rule here is for the rows of a `Split` alone, and is imported only once PyTorch is in use.
"""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import PIL.Image
import pyarrow as pa
import torch
from torch.utils.data._utils.collate import default_collate, default_collate_fn_map


class Row(dict[str, Any]):
    """A row with the Arrow types of its columns, which say what a None or an empty list is."""

    types: Mapping[str, pa.DataType] = {}

    @classmethod
    def of(cls, cells: Mapping[str, Any], types: Mapping[str, pa.DataType]) -> "Row":
        row = cls(cells)
        row.types = types
        return row


def _collate(rows: Sequence[Row], **_: Any) -> dict[str, Any]:
    types = rows[0].types
    return {name: _column([row[name] for row in rows], types.get(name)) for name in rows[0]}


default_collate_fn_map[Row] = _collate  # the documented way to extend `default_collate`


def _column(cells: list[Any], kind: pa.DataType | None = None) -> Any:
    """One tensor if the cells are numbers, or arrays of one shape. Otherwise a list."""
    if _is_numeric(kind) and any(cell is None for cell in cells):
        cells = [math.nan if cell is None else float(cell) for cell in cells]
    if all(isinstance(cell, Real) for cell in cells):
        return torch.from_numpy(np.array(cells))
    if all(isinstance(cell, Mapping) and cell.keys() == cells[0].keys() for cell in cells):
        return {key: _column([cell[key] for cell in cells]) for key in cells[0]}
    return _stacked([_tensor(cell, kind) for cell in cells])


def _tensor(cell: Any, kind: pa.DataType | None = None) -> Any:
    """Pictures, arrays and lists of numbers become tensors. Anything else stays as it is."""
    if isinstance(cell, PIL.Image.Image):
        return torch.from_numpy(np.atleast_3d(np.array(cell))).permute(2, 0, 1)
    if isinstance(cell, np.ndarray):
        return torch.tensor(cell) if cell.dtype.kind in "biuf" else _tensor(cell.tolist(), kind)
    if not isinstance(cell, list | tuple):
        return cell
    is_numeric = _is_numeric(getattr(kind, "value_type", None))
    if not cell:
        return torch.empty(0, dtype=torch.int64) if is_numeric else []
    if all(isinstance(item, Real) or (item is None and is_numeric) for item in cell):
        return torch.from_numpy(np.array(cell, float if None in cell else None))
    return _stacked([_plain(item) if isinstance(item, Mapping) else _tensor(item) for item in cell])


def _stacked(items: list[Any]) -> Any:
    if not all(isinstance(item, torch.Tensor) and item.shape == items[0].shape for item in items):
        return items
    # In a worker, `default_collate` stacks straight into shared memory, but only of one type.
    is_uniform = all(item.dtype == items[0].dtype for item in items)
    return default_collate(items) if is_uniform else torch.stack(items)


def _plain(value: Any) -> Any:
    """Records stay Python values: each tensor takes a file descriptor to leave a worker."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return value.tolist() if isinstance(value, torch.Tensor | np.ndarray | np.generic) else value


def _is_numeric(kind: pa.DataType | None) -> bool:
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
    return kind is not None and any(check(kind) for check in checks)
