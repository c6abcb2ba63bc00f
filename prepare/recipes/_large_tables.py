"""Steps for tables of many gigabytes, which are read, shuffled and written a batch at a time."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from mlebench_hub.formats.csv_reader import read_csv
from mlebench_hub.formats.csv_writer import CsvStyle
from mlebench_hub.formats.text import TEXT
from mlebench_hub.prepare import File
from mlebench_hub.prepare.destination import Destination
from mlebench_hub.prepare.splits import Positions, holdout_positions

BATCH_BYTES = 32 << 20
MAX_BUCKETS = 200  # each batch is cut into a piece for every bucket


def read_batches(
    file: File, text: Collection[str] = (), columns: Collection[str] | None = None, shrink: int = 1
) -> Iterator[pd.DataFrame]:
    """A table in pieces. Each piece infers the types of the columns not in `text` by itself.

    A piece takes several times its size in memory, and `shrink` divides that size.
    """
    with file.open() as stream:
        header = stream.readline()
        while start := stream.read(BATCH_BYTES // shrink) + stream.readline():
            lines, quotes = [header, start], start.count(b'"')
            while quotes % 2 and (line := stream.readline()):  # the last line ended inside a cell
                lines.append(line)
                quotes += line.count(b'"')
            if not start.isspace():
                yield read_csv(b"".join(lines), text=text, columns=columns)


def write_batches(destination: Destination, path: str, batches: Iterable[pd.DataFrame]) -> None:
    """Write what `write_csv` does for the batches as one table."""
    with destination.open(path) as stream:
        for number, batch in enumerate(batches):
            pieces = CsvStyle().encode(batch)
            header = next(pieces)
            if number == 0:
                stream.write(header)
            stream.writelines(pieces)


@dataclass(frozen=True)
class Shuffled:
    """Shuffled rows on disk, which can be iterated over in batches more than once."""

    _file: Path
    _buckets: dict[int, Positions]  # each bucket's rows, as positions in the raw table
    _bucket_count: int  # of the file, which holds other rows too

    def __iter__(self) -> Iterator[pd.DataFrame]:
        with pa.OSFile(str(self._file)) as file, pa.ipc.open_file(file) as reader:
            for number, positions in self._buckets.items():
                pieces = range(number, reader.num_record_batches, self._bucket_count)
                in_raw_order = pa.Table.from_batches(map(reader.get_batch, pieces))
                ranks = np.empty(len(positions), np.intp)
                ranks[np.argsort(positions)] = np.arange(len(positions))
                yield in_raw_order.take(ranks).to_pandas(types_mapper={pa.large_string(): TEXT}.get)


def holdout_batches(
    batches: Iterable[pd.DataFrame], test_size: float, scratch: Path
) -> tuple[Shuffled, Shuffled]:
    """Split as `holdout` does, with the rows in `scratch` and only their positions in memory.

    The order depends on the number of rows, so all are written to disk first. Then they are sorted
    into buckets. Each bucket is a slice of the result that is small enough to order in memory.
    """
    files, schemas, row_count = [], [], 0
    for number, batch in enumerate(batches):
        rows = pa.Table.from_pandas(batch, preserve_index=False).replace_schema_metadata()
        files.append(scratch / f"{number}.arrow")
        with pa.ipc.new_stream(str(files[-1]), rows.schema) as writer:
            writer.write_table(rows)
        schemas.append(rows.schema)
        row_count += len(rows)

    parts = holdout_positions(row_count, test_size)
    bucket_size = math.ceil(row_count / min(len(files), MAX_BUCKETS))
    train, test = (np.array_split(part, math.ceil(len(part) / bucket_size)) for part in parts)
    buckets, merged = [*train, *test], scratch / "buckets.arrow"
    # As in pandas, one batch with a fraction or a gap makes the whole column floats.
    _write_buckets(files, pa.unify_schemas(schemas, promote_options="permissive"), buckets, merged)
    return (
        Shuffled(merged, dict(enumerate(train)), len(buckets)),
        Shuffled(merged, dict(enumerate(test, start=len(train))), len(buckets)),
    )


def _write_buckets(
    files: list[Path], schema: pa.Schema, buckets: list[Positions], merged: Path
) -> None:
    """Merge the files into one, in which each file's rows are cut into a batch per bucket."""
    bucket_of_row = np.empty(sum(map(len, buckets)), np.min_scalar_type(len(buckets)))
    for number, positions in enumerate(buckets):
        bucket_of_row[positions] = number

    with pa.ipc.new_file(str(merged), schema) as writer:
        for path in files:
            with pa.OSFile(str(path)) as file:
                table = pa.ipc.open_stream(file).read_all().cast(schema, safe=False)
            path.unlink()
            numbers, bucket_of_row = np.split(bucket_of_row, [len(table)])
            [rows] = table.take(np.argsort(numbers, kind="stable")).combine_chunks().to_batches()
            ends = np.bincount(numbers, minlength=len(buckets)).cumsum().tolist()
            for start, end in pairwise([0, *ends]):
                writer.write_batch(rows.slice(start, end - start))
