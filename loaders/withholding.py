"""Keeping from a model what it must not see: test answers, and inputs that test cannot have."""

import hashlib
import logging
import os
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pyarrow as pa

from mlebench_hub.catalog import Task
from mlebench_hub.common.files import atomic_writer
from mlebench_hub.common.wording import quoted
from mlebench_hub.errors import UsageError
from mlebench_hub.loaders.columns import TEXT, Batches, column, map_distinct, with_column
from mlebench_hub.loaders.folder import Folder
from mlebench_hub.loaders.loader import Loader, Redaction, Redactions

log = logging.getLogger(__name__)


def without_leak(task: Task, loader: Loader, folder: Folder) -> tuple[Loader, dict[str, Redaction]]:
    """A loader that drops the columns of the task's leak, and redactions for those that test needs.

    A leak in the order of the ids or in the split is in no column, so it only gets a warning.
    """
    leaks = [quirk.text for quirk in task.quirks if quirk.kind == "leak"]
    if not leaks:
        return loader, {}
    available = loader.redactions_in(folder)
    redactions = {name: available[name] for name in available if name in loader.leaks}
    dropped = [name for name in loader.leaks if name not in redactions]
    log.warning(
        "The data of %s is edition v1, which has a leak. %s %s For the repaired data, run "
        "`mlebench-hub prepare --task %s --edition fixed --force`, or `pull` with the same flags "
        'from a repo that has it. To load it as published, pass edition="v1".',
        task.id,
        " ".join(leaks),
        f"The dataset is loaded without {quoted(dropped)}."
        if dropped
        else "No loaded column or file holds a test answer.",
        task.id,
    )
    return loader.without_columns(dropped), redactions


def for_validation(
    loader: Loader, folder: Folder, labelled: pa.Table, test: pa.Table | None
) -> dict[str, Redaction]:
    """What to do to each column, so that labelled rows have no input that test rows cannot have."""
    unwanted = _inputs_that_test_lacks(loader, labelled, test)
    if not loader.labels and not loader.targets:
        if len(unwanted) > 1:
            raise UsageError(
                f"No validation split can be made: only train has {quoted(unwanted)}, and the "
                "task does not say which of them is the label.",
                hint="In train.csv, give the label a name from `targets` in task.toml.",
            )
        unwanted = []
    return {**loader.redactions_in(folder), **dict.fromkeys(unwanted, blank)}


def warn_of_flattered_folds(
    loader: Loader, folder: Folder, train: pa.Table, test: pa.Table | None
) -> None:
    """Each fold is also trained on, where such columns serve as further targets or as filters."""
    if not loader.labels and not loader.targets:
        return
    ids = [name for name in loader.redactions_in(folder) if name not in loader.media]
    if names := [*_inputs_that_test_lacks(loader, train, test), *ids]:
        log.warning(
            "Do not use %s as input: test lacks that information, so the folds' scores would be "
            "too good.",
            quoted(names, len(names)),
        )


def _inputs_that_test_lacks(loader: Loader, labelled: pa.Table, test: pa.Table | None) -> list[str]:
    train_only = sorted(_empty_in(test) - _empty_in(labelled))
    return [name for name in train_only if not _is_target(loader, name)]


def write_redacted(
    table: pa.Table, rows: pa.ChunkedArray | None, redactions: Redactions, file: Path
) -> None:
    """Write the given rows, which are in ascending order, or else all of them."""
    with atomic_writer(file) as stream, pa.ipc.new_stream(stream, table.schema) as writer:
        for batch in _batches(table, rows):
            for name, redaction in redactions.items():
                cells = redaction(column(batch, name), file.with_name("files"))
                batch = with_column(batch, name, cells)
            writer.write_table(batch.cast(table.schema))


def _batches(table: pa.Table, rows: pa.ChunkedArray | None) -> Batches:
    """One batch at a time, since taking rows from a whole table would first join its batches."""
    numbers = np.arange(len(table)) if rows is None else rows.cast(pa.int64()).to_numpy()
    start = 0
    for batch in table.to_batches():
        first, last = np.searchsorted(numbers, [start, start + len(batch)])
        if first < last:
            yield pa.table(batch.take(numbers[first:last] - start))
        start += len(batch)


def _empty_in(table: pa.Table | None) -> set[str]:
    if not table:
        return set()
    return {name for name in table.column_names if table[name].null_count == len(table)}


def _is_target(loader: Loader, name: str) -> bool:
    is_named = name in loader.labels or name in loader.targets
    return is_named or any(fnmatchcase(name, pattern) for pattern in loader.targets)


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
