"""Reading one row's prediction of boxes, of a mask or of a picture. A fault is a `ValueError`."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from mlebench_hub.common.wording import pluralize, quote, quoted
from mlebench_hub.errors import DataError
from mlebench_hub.formats.run_lengths import Runs
from mlebench_hub.formats.suffixes import NIFTI, suffix_of
from mlebench_hub.loaders.folder import RESTORE_HINT
from mlebench_hub.loaders.submission.predictions import THRESHOLD, Array, finite
from mlebench_hub.prepare.from_table.masks import read_mask

Box = dict[str, Any]
Size = tuple[int, ...]  # height and width, after the slices if it is a volume

CORNERS = ("x_min", "y_min", "x_max", "y_max")
_OTHER_NAMES = {
    **dict.fromkeys(["score", "scores"], "confidence"),
    **dict.fromkeys(["class", "label", "labels"], "class_id"),
}


def read_boxes(item: Any, fields: Sequence[str]) -> list[Box]:
    """A list of sequences or of dicts, or a dict of lists. Only the confidence may be left out."""
    if isinstance(item, dict):
        item = _transposed(item, fields)
    if not isinstance(item, list | np.ndarray):
        raise ValueError("is missing" if item is None else f"is {quote(item)}, not a list of boxes")
    return [_box(box, fields) for box in item]


def _transposed(columns: dict[str, Any], fields: Sequence[str]) -> Any:
    names = [*fields, "boxes", *_OTHER_NAMES]
    lists = {name: columns[name] for name in names if columns.get(name) is not None}
    if not all(isinstance(column, list | np.ndarray) for column in lists.values()) or not lists:
        return [columns]
    if len(set(map(len, lists.values()))) > 1:
        raise ValueError(f"has lists of different lengths in {quoted(lists)}")
    return [dict(zip(lists, box, strict=True)) for box in zip(*lists.values(), strict=True)]


def _box(box: Any, fields: Sequence[str]) -> Box:
    needed = [name for name in fields if name != "confidence"]
    if isinstance(box, list | np.ndarray) and len(box) in (len(fields), len(needed)):
        return dict(zip(fields if len(box) == len(fields) else needed, box, strict=True))
    if not isinstance(box, dict):
        size = len(box) if isinstance(box, list | np.ndarray) else 1
        raise ValueError(f"has a box of {pluralize(size, 'value')}")
    corners = box.get("boxes", ())  # as torchvision's detectors give them
    found = dict(zip(CORNERS, corners, strict=True)) if np.shape(corners) == (4,) else {}
    found |= {name: box[other] for other, name in _OTHER_NAMES.items() if other in box} | box
    if missing := [name for name in needed if name not in found]:
        raise ValueError(f"has a box without {quoted(missing)}")
    return found


def number(value: Any) -> float:
    if (array := finite(value)).size != 1:
        raise ValueError(f"has {quote(value)} in place of a number")
    return float(array.item())


def words(*values: Any) -> str:
    """Names and finite numbers, with single spaces between them."""
    return " ".join(
        value if isinstance(value, str) else repr(number(value)).removesuffix(".0")
        for value in values
    )


def corners_of(box: Box) -> list[float]:
    corners = [number(box[name]) for name in CORNERS]
    if corners[2] < corners[0] or corners[3] < corners[1]:
        raise ValueError("has a box whose corners are reversed")
    return corners


def run_lengths(item: Any, size: Size, order: Any) -> str:
    """A mask as a submission has it. `order` is "F" down the columns, or "C" along the rows."""
    if isinstance(item, str) and not os.path.splitext(item)[1]:
        runs = "" if item == "-" else item
        try:
            Runs.parse(runs, math.prod(size))
        except ValueError as error:
            raise ValueError(f"is text, but no run-length encoding: {error}") from None
        return runs
    values = pixels(item, size)
    if values.min() < 0 or (values[values > 1] % 1).any():  # larger whole numbers are labels
        raise ValueError("has a probability that is not from 0 to 1")
    return str(Runs.from_pixels((values >= THRESHOLD).ravel(order)))


def pixels(item: Any, size: Size) -> Array:
    """One channel of the given size, from an array, a picture or the path of either."""
    if isinstance(item, str | os.PathLike):
        try:
            item = _read_file(item)
        except (OSError, ValueError, EOFError):
            raise ValueError(f"is {quote(item)}, which is no picture or NumPy file") from None
    values = finite(item.convert("L") if isinstance(item, PIL.Image.Image) else item)
    if values.squeeze().shape != tuple(side for side in size if side != 1):
        raise ValueError(f"has the shape {values.shape}, not {size}")
    return values.reshape(size)


def size_of(path: str) -> Size:
    """From the header of a picture or of a NumPy file."""
    try:
        if path.endswith(".npy"):
            height, width, *_ = np.load(path, mmap_mode="r").shape
            return height, width
        with PIL.Image.open(path) as picture:
            return picture.height, picture.width
    except (OSError, ValueError, EOFError):
        raise DataError(f"{path} is missing or damaged.", hint=RESTORE_HINT) from None


def _read_file(path: Any) -> Any:
    if str(path).endswith(".npy"):
        return np.load(path)
    if suffix_of(str(path)) in NIFTI:
        return read_mask(str(path), Path(path).read_bytes()) != 0
    with PIL.Image.open(path) as picture:
        return picture.convert("L")
