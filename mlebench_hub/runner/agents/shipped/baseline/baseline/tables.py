"""Finding a task's tables, and reading them in bounded memory. Every cell is read as text."""

import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from . import UnsupportedTask

CHUNK_ROWS = 20_000
MAX_BYTES = 500 << 20  # of training rows in memory, and of a JSON file, which is read whole

_TABLE = re.compile(r"\.(csv|tsv|json)(\.zip|\.gz)?$")
_SAMPLE = re.compile(r"(submission.*|predictions)\.csv(\.zip|\.gz|\.7z)?$", re.IGNORECASE)


def read_sample(data: Path) -> pd.DataFrame | None:
    path = min((path for path in data.iterdir() if _SAMPLE.search(path.name)), default=None)
    if path is None:
        return None
    if path.suffix != ".7z":
        return pd.read_csv(path, dtype=str, keep_default_na=False)
    import py7zr

    with tempfile.TemporaryDirectory() as unpacked, py7zr.SevenZipFile(path) as archive:
        archive.extractall(unpacked)
        return read_sample(Path(unpacked))


def find_train_and_test(data: Path) -> tuple[Path, Path]:
    """The training table is the one with most of the test table's columns, and more."""
    paths = [path for path in sorted(data.iterdir()) if _TABLE.search(path.name) and path.is_file()]
    paths = [path for path in paths if not _SAMPLE.search(path.name)]
    test = next((path for path in paths if "test" in path.name.lower()), None)
    if test is None:
        raise UnsupportedTask("the test examples are not in a CSV, TSV or JSON table")
    given = set(columns_of(test))
    columns = {path: set(columns_of(path)) for path in paths if path != test}
    labelled = [path for path in columns if columns[path] - given and columns[path] & given]
    if not labelled:
        raise UnsupportedTask(f"no table has the columns of {test.name} and labels")
    return max(labelled, key=lambda path: (len(columns[path] & given), "train" in path.name)), test


def columns_of(path: Path) -> list[str]:
    return list(next(chunks(path, rows=1)).columns)


def chunks(path: Path, rows: int = CHUNK_ROWS) -> Iterator[pd.DataFrame]:
    try:
        if ".json" in path.suffixes:
            yield _read_json(path)
            return
        separator = "\t" if ".tsv" in path.suffixes else ","
        with pd.read_csv(
            path, sep=separator, dtype=str, keep_default_na=False, chunksize=rows
        ) as reader:
            yield from (chunk.reset_index(drop=True).fillna("") for chunk in reader)
    except ValueError as error:
        raise UnsupportedTask(f"{path.name} is not one table") from error


def random_rows(path: Path, max_rows: int, seed: int, deadline: float) -> pd.DataFrame:
    """A shuffled uniform sample from as much of the table as can be read by the deadline."""
    generator = np.random.default_rng(seed)
    kept: list[pd.DataFrame] = []
    threshold = 1.0  # each row gets a random rank, and the lowest ranks are kept
    for chunk in chunks(path):
        if not kept and len(chunk):
            row_bytes = chunk.memory_usage(deep=True).sum() // len(chunk)
            max_rows = min(max_rows, MAX_BYTES // row_bytes)
        ranks = generator.random(len(chunk))
        kept.append(chunk.set_axis(ranks)[ranks < threshold])
        if sum(map(len, kept)) > 1.5 * max_rows:
            kept = [pd.concat(kept).sort_index().head(max_rows)]
            threshold = kept[0].index[-1]
        if time.monotonic() > deadline:
            break
    return pd.concat(kept).sort_index().head(max_rows).reset_index(drop=True)


def _read_json(path: Path) -> pd.DataFrame:
    if path.stat().st_size > MAX_BYTES:
        raise UnsupportedTask(f"{path.name} is too large to read whole")
    table = pd.read_json(path, orient="records", dtype=False, convert_dates=False)
    return table.astype(object).fillna("").astype(str).rename(columns=str)
