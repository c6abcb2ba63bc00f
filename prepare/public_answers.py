"""Finding a task's answers among the files that its recipe made public."""

import io
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlebench_hub.catalog.config import Config
from mlebench_hub.common.files import digest_of
from mlebench_hub.common.lazy_files import LazyFile, LazyFolder
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import DataError
from mlebench_hub.store.packing import NewSide

BATCH_ROWS = 200_000
MAX_TABLES = 200
MAX_CHANCE = 1e-3  # that some column of another name equals a target by coincidence

# The tables that are searched, by the end of their names.
COMPRESSIONS: dict[str, Any] = {"": None, ".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd"}
TEXT_TABLES = {
    kind + suffix: (separator, compression)
    for kind, separator in ((".csv", ","), (".tsv", "\t"))
    for suffix, compression in COMPRESSIONS.items()
}
PARQUET = ".parquet"

_NUMBERS = {"True": "1", "False": "0"}


class PublicAnswers(DataError):
    def __init__(self, table: LazyFile, column: str, target: str) -> None:
        super().__init__(
            f"public/{table.path} holds the true {quote(target)} of every test row.",
            hint=f"Drop its column {quote(column)}, or leave the test rows out.",
        )
        self.table, self.column = table, column


def check_no_public_answers(config: Config, answers: LazyFile, public: LazyFolder) -> None:
    """Refuse a table in which every test id has its true value of some target, in any column."""
    key = config.id_column
    truth = pd.concat(list(_chunks(answers, key)) or [pd.DataFrame()])
    # A constant sample would match a constant target by chance.
    targets = [name for name in config.targets if name in truth and truth[name].nunique() > 1]
    if not targets or key not in truth:
        return
    ids, pairs = set(truth[key]), {name: _pairs(truth, key, name) for name in targets}
    for table in islice(_tables(public), MAX_TABLES):
        parts = _chunks(table, key, only_key=True)
        if not ids <= set().union(*(ids.intersection(part[key]) for part in parts)):
            continue
        found_rows = [part[part[key].isin(ids)] for part in _chunks(table, key)]
        rows = pd.concat(found_rows or [truth[[key]]])
        max_chance = MAX_CHANCE / len(rows.columns) / len(targets)
        distinctive = [name for name in targets if _chance_of(truth[name]) < max_chance]
        for column in rows.columns.drop(key) if distinctive else rows.columns.intersection(targets):
            found = _pairs(rows, key, column)
            copied = [name for name in distinctive if pairs[name] == found]
            if column in targets and pairs[column] <= found:
                copied = [column]
            if copied:
                raise PublicAnswers(table, column, copied[0])


def check_no_copy_of_answers(answers: Path, public: NewSide) -> None:
    """`push` and `run` search a tree for such a copy, but they do not look into shards."""
    size, digest = answers.stat().st_size, cache(partial(digest_of, answers))
    for file in public.with_size(size.__eq__):
        if file.digest() == digest():
            message = f"public/{file.path} is a copy of the answers."
            raise DataError(message, hint="Fix the recipe that wrote it.")


def _tables(public: LazyFolder) -> Iterator[LazyFile]:
    """Those at the top, and then those one folder down."""
    top = sorted(public.names_in(""))
    folders = (name for name in top if "." not in name)
    below = (f"{folder}/{name}" for folder in folders for name in sorted(public.names_in(folder)))
    paths = (path for path in chain(top, below) if path.lower().endswith((*TEXT_TABLES, PARQUET)))
    return filter(None, map(public.get, paths))


def _chunks(table: LazyFile, key: str, only_key: bool = False) -> Iterator[pd.DataFrame]:
    """There are none if the file is not a table with that id column."""
    with suppress(ValueError, KeyError):
        for chunk in _read(table, [key] if only_key else None):
            # pandas writes the id 1 as 1.0 if another row has none.
            yield chunk.assign(**{key: chunk[key].str.removesuffix(".0")})


def _read(table: LazyFile, columns: list[str] | None) -> Iterator[pd.DataFrame]:
    """Every cell is text."""
    name = table.path.lower()
    if name.endswith(PARQUET):
        from pyarrow.parquet import ParquetFile

        with ParquetFile(table.place or io.BytesIO(table.open().read())) as file:
            for batch in file.iter_batches(BATCH_ROWS, columns=columns):
                yield batch.to_pandas(ignore_metadata=True).map(str)
        return
    found = (form for ending, form in TEXT_TABLES.items() if name.endswith(ending))
    sep, compression = next(found, TEXT_TABLES[".csv"])
    with pd.read_csv(
        table.open(),
        sep=sep,
        compression=compression,
        usecols=columns,
        dtype=str,
        na_filter=False,
        chunksize=BATCH_ROWS,
    ) as chunks:
        yield from chunks


def _pairs(rows: pd.DataFrame, key: str, column: str) -> set[tuple[str, str]]:
    """`1`, `1.0` and `True` are one value."""
    values = (cell.removesuffix(".0") for cell in rows[column].tolist())
    return set(zip(rows[key].tolist(), (_NUMBERS.get(one, one) for one in values), strict=True))


def _chance_of(cells: pd.Series) -> float:
    """How likely a column with the same shares of values is to equal this one."""
    counts = cells.value_counts().to_numpy()
    return float(np.exp(counts @ np.log(counts / len(cells))))
