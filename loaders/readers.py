"""Where a split's rows come from. A reader yields them in one or more batches.

`{split}` in a path is the split's name.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from operator import itemgetter
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import pyarrow.parquet

from mlebench_hub.formats.content import lend
from mlebench_hub.formats.json_stream import stream_lists
from mlebench_hub.loaders.columns import TEXT, Batches, column, with_column, without
from mlebench_hub.loaders.csv_stream import BLOCK_SIZE, stream_csv
from mlebench_hub.loaders.folder import Folder

Reader = Callable[[Folder, str], Batches]

BATCH_ROWS = 1 << 16


@dataclass(frozen=True)
class Csv:
    """A table whose cells stay text until the column's type is known."""

    path: str = "{split}.csv"
    columns: Sequence[str | int] | None = None
    separator: str = ","

    def __call__(self, folder: Folder, split: str) -> Batches:
        with folder.open(self.path.format(split=split)) as stream:
            for batch in stream_csv(stream, self.separator):
                yield batch.select(self.columns or batch.column_names)


def sample_ids(path: str = "sample_submission.csv") -> Csv:
    """The test rows of a task that lists them only in the first column of its sample submission."""
    return Csv(path, columns=[0])


@dataclass(frozen=True)
class Lines:
    path: str
    name: str

    def __call__(self, folder: Folder, split: str) -> Batches:
        with folder.open(self.path) as stream:
            while lines := stream.readlines(BLOCK_SIZE):
                yield pa.table({self.name: pc.ascii_rtrim(pa.array(lines, TEXT), "\r\n")})


@dataclass(frozen=True)
class Json:
    """A list of objects, read whole. `missing` is a word that stands for no value."""

    path: str
    columns: Sequence[str] | None = None
    missing: str | None = None

    def __call__(self, folder: Folder, split: str) -> Batches:
        with folder.open(self.path.format(split=split)) as stream:
            records = json.load(stream)
            if self.missing:
                records = [
                    {name: value for name, value in record.items() if value != self.missing}
                    for record in records
                ]
            yield from_records(records, self.columns)


@dataclass(frozen=True)
class JsonLines:
    """One object per line. A field that is absent from a line becomes a null."""

    path: str
    fields: Mapping[str, pa.DataType]

    def __call__(self, folder: Folder, split: str) -> Batches:
        options = pyarrow.json.ParseOptions(
            explicit_schema=pa.schema(self.fields), unexpected_field_behavior="ignore"
        )
        with folder.open(self.path.format(split=split)) as stream:
            while block := stream.read(BLOCK_SIZE) + stream.readline():
                whole = pyarrow.json.ReadOptions(block_size=len(block) + 1, use_threads=False)
                yield pyarrow.json.read_json(pa.BufferReader(lend(block)), whole, options)


@dataclass(frozen=True)
class Coco:
    """Metadata in COCO's format: each of the `images`, with its annotation if there are any."""

    path: str
    id: str = "id"

    def __call__(self, folder: Folder, split: str) -> Batches:
        with folder.open(self.path.format(split=split)) as stream:
            tables = _lists_as_tables(stream, ["images", "annotations"])
            images = tables["images"]
            if annotations := tables.get("annotations"):
                rows = pc.index_in(images[self.id], annotations["image_id"])
                for name in without(annotations, "id", "image_id").column_names:
                    images = with_column(images, name, annotations[name].take(rows))
            # Some test files have text ids where their train file has numbers.
            images = with_column(images, self.id, column(images, self.id).cast(TEXT))
        for start in range(0, len(images), BATCH_ROWS):
            yield images.slice(start, BATCH_ROWS)


@dataclass(frozen=True)
class Parquet:
    path: str

    def __call__(self, folder: Folder, split: str) -> Batches:
        with (
            folder.reading(self.path.format(split=split)) as path,
            pyarrow.parquet.ParquetFile(path, buffer_size=BLOCK_SIZE, pre_buffer=False) as file,
        ):
            for batch in file.iter_batches(BATCH_ROWS):
                yield pa.table(batch).replace_schema_metadata()


@dataclass(frozen=True)
class Arrays:
    """NumPy files of one length, each a column. `index` names a column of row numbers."""

    paths: Mapping[str, str]
    index: str

    def __call__(self, folder: Folder, split: str) -> Batches:
        arrays = {}
        for name, path in self.paths.items():
            with folder.reading(path) as file:
                arrays[name] = np.load(file, mmap_mode="r")
        length = max(map(len, arrays.values()))
        step = max(1, BLOCK_SIZE // sum(array[:1].nbytes for array in arrays.values()))
        for start in range(0, length, step):
            cells = {name: _from_numpy(rows[start : start + step]) for name, rows in arrays.items()}
            yield pa.table({self.index: np.arange(start, min(start + step, length)), **cells})


@dataclass(frozen=True)
class Listing:
    """A row for each file that fits a pattern, as in `train/{species}/{file}`."""

    pattern: str

    def __call__(self, folder: Folder, split: str) -> Batches:
        pieces = re.split(r"\{(\w+)\}", self.pattern.replace("{split}", split))
        literals, names = pieces[::2], pieces[1::2]
        paths = folder.glob("*".join(literals))
        if not paths:
            raise folder.missing("*".join(literals))
        expression = "(?P<{}>[^/]*)".join(map(re.escape, literals)).format(*names)
        yield pa.Table.from_struct_array(pc.extract_regex(pa.array(paths), f"^{expression}$"))


@dataclass(frozen=True)
class Parts:
    """Several readers in turn, with a column `name` that says which one a row came from."""

    name: str
    readers: Mapping[str, Reader]

    def __call__(self, folder: Folder, split: str) -> Batches:
        for part, reader in self.readers.items():
            for batch in reader(folder, split):
                yield with_column(batch, self.name, pa.repeat(part, len(batch)))


def read_all(reader: Reader, folder: Folder, split: str = "train") -> pa.Table:
    """The whole of a table that is known to be small."""
    return pa.concat_tables(reader(folder, split)).combine_chunks()


def from_records(
    records: Sequence[Mapping[str, Any]], columns: Sequence[str] | None = None
) -> pa.Table:
    names = columns or dict.fromkeys(name for record in records for name in record)
    return pa.table({name: [record.get(name) for record in records] for name in names})


def _lists_as_tables(stream: IO[bytes], keys: Sequence[str]) -> dict[str, pa.Table]:
    """Millions of records are ten times smaller in Arrow, so each batch is converted at once."""
    tables = {}
    for key, items in groupby(stream_lists(stream), itemgetter(0)):
        if key in keys:
            batches = []
            while records := [record for _, record in islice(items, BATCH_ROWS)]:
                batches.append(from_records(records))
            tables[key] = pa.concat_tables(batches, promote_options="permissive")
    return tables


def _from_numpy(array: np.ndarray[Any, Any]) -> pa.Array:
    if array.ndim == 1:
        return pa.array(array)
    return pa.FixedSizeListArray.from_arrays(array.ravel(), array[0].size)
