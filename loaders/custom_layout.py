"""What the data of a task with a recipe shows by itself: its patients, and its rows' files."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from mlebench_hub.catalog.config import PATIENT_COLUMN
from mlebench_hub.formats.suffixes import DICOM, NIFTI, PICTURES, suffix_of
from mlebench_hub.loaders.loader import File, Image

MIN_GROUPS = 5
MAX_COLUMNS = 200  # that are looked at, in a wide table
ROWS_CHECKED = 20

_MASK = re.compile(r"mask|label|seg|annot", re.IGNORECASE)


def find_group(train: pa.Table, test: pa.Table, inputs: Sequence[str]) -> str | None:
    """The column that the recipe split by: its values repeat in train, and test has none of them.

    A patient's id counts even if test lacks it. Of several, the one with fewest values is taken.
    """
    found = {}
    for name in inputs[:MAX_COLUMNS]:
        cells, is_person = train[name].drop_null(), PATIENT_COLUMN.fullmatch(name)
        values = cells.unique()
        if name in test.column_names:
            is_apart = not pc.any(pc.is_in(test[name], values)).as_py()
            is_group = is_apart and (is_person or MIN_GROUPS <= len(values) <= 0.8 * len(cells))
        else:
            is_group = bool(is_person)
        if is_group and 1 < len(values) < len(cells):
            found[name] = (not is_person, len(values))
    return min(found, key=found.__getitem__, default=None)


def find_images(root: Path, train: pa.Table, test: pa.Table, inputs: Sequence[str]) -> File | None:
    """The pictures or scans that the rows of both tables name, by an id or by a path."""
    if not (len(train) and (in_train := _template(root, train, inputs))):
        return None
    if not (in_test := _template(root, test, inputs) if len(test) else in_train):
        return None
    kind = Image if suffix_of(in_train[1]) in PICTURES else File
    return kind(in_train[0], in_test[0], optional=True)


def _template(root: Path, rows: pa.Table, inputs: Sequence[str]) -> tuple[str, str] | None:
    """A template that fits the first rows, and the first row's path."""
    usable = [name for name in rows.column_names if re.fullmatch(r"(?!split$)[^\W\d][\w -]*", name)]
    rows = rows.select(usable[:MAX_COLUMNS])[:ROWS_CHECKED]
    first = {name: cell for name, cell in rows[:1].to_pylist()[0].items() if cell}
    columns: dict[str, list[str]] = {}  # by the file's name, or its stem
    for name in (name for name in inputs if name in first):
        columns.setdefault(first[name].rpartition("/")[2], []).append(name)
    for path, key in _files_named(root, columns):
        for name in columns[key]:
            for template in _templates(path, name, first):
                paths = [template.format_map(row) for row in rows.to_pylist()]
                is_distinct = len(set(paths)) > len(paths) / 2
                if is_distinct and all((root / one).is_file() for one in paths):
                    return template, path
    return None


def _files_named(root: Path, names: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    for folder, subfolders, files in os.walk(root, followlinks=True):
        subfolders.sort(key=lambda name: (bool(_MASK.search(name)), name))
        for file in files:
            key = file if file in names else file.rpartition(".")[0].removesuffix(".nii")
            if key in names and suffix_of(file) in (*PICTURES, *DICOM, *NIFTI):
                yield os.path.relpath(f"{folder}/{file}", root), key


def _templates(path: str, name: str, row: Mapping[str, str]) -> Iterator[str]:
    """A folder's name may be fixed, or be a cell of the row, such as its class."""
    before, cell, after = path.rpartition(row[name])
    if cell and not re.search("[{}*]", path):
        by_cell = {cell: f"{{{column}}}" for column, cell in row.items()}
        yield f"{before}{{{name}}}{after}"
        yield "/".join(by_cell.get(part, part) for part in before.split("/")) + f"{{{name}}}{after}"
