"""Replacements for the cells and files that would reveal a row's label."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from mlebench_hub.common.files import atomic_writer
from mlebench_hub.loaders.columns import TEXT, map_distinct

# From a column, and a folder for the files that it makes, to a column of the same type.
Redaction = Callable[[pa.Array, Path], pa.Array]


def blank(cells: pa.Array, into: Path) -> pa.Array:
    return pa.nulls(len(cells), cells.type)


def renamed(names: pa.Array, into: Path) -> pa.Array:
    return map_distinct(names, _neutral_name, TEXT)


def linked(files: pa.Array, into: Path) -> pa.Array:
    """The same files or pictures, through symbolic links whose paths say nothing."""
    if pa.types.is_struct(files.type):
        content, paths = files.flatten()
        fields = [content, linked(paths, into)]
        return pa.StructArray.from_arrays(fields, fields=list(files.type), mask=files.is_null())

    def link(path: str) -> str:
        place = _place_for(path, into)
        with suppress(FileExistsError):  # another seed has drawn this row too
            place.symlink_to(path)
        return str(place)

    return map_distinct(files, link, TEXT)


def unlabelled_recordings(files: pa.Array, into: Path) -> pa.Array:
    """Copies of Kinect recordings, as edition `fixed` has them in its test set."""
    from mlebench_hub.prepare import Source
    from mlebench_hub.prepare.recipes.scenes._gesture_labels import write_unlabelled

    def copy(path: str) -> str:
        place = _place_for(path, into)
        if not place.exists():
            with atomic_writer(place) as stream:
                write_unlabelled(lambda: Source(Path(path), into), stream)
        return str(place)

    return map_distinct(files, copy, TEXT)


def _place_for(path: str, into: Path) -> Path:
    name = _neutral_name(path) + os.path.splitext(path)[1]
    (into / name[:2]).mkdir(parents=True, exist_ok=True)
    return into / name[:2] / name


def _neutral_name(name: str) -> str:
    """A digest, as a running number would follow the classes of a sorted table."""
    return hashlib.sha256(name.encode()).hexdigest()[:24]
