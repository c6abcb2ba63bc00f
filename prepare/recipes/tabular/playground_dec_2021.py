"""Four million rows of integers, which are shuffled as lines of text where that changes nothing."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlebench_hub.formats.csv_reader import read_csv
from mlebench_hub.formats.csv_writer import CsvStyle
from mlebench_hub.prepare import Output, Source, holdout
from mlebench_hub.prepare.splits import Positions, holdout_positions

BATCH_BYTES = 32 << 20
BATCH_LINES = 1 << 16

# An integer that pandas would write back unchanged, and that is sure to fit in 64 bits.
_PLAIN_INTEGER = r"(?:0|-?[1-9][0-9]{0,17})"


def prepare(raw: Source, out: Output) -> None:
    train, test = split(raw.read_bytes("train.csv"), test_size=0.1)

    with out.public.open("train.csv") as stream:
        stream.writelines(train)
    out.public.write_csv("test.csv", test.drop(columns="Cover_Type"))
    out.public.write_csv("sample_submission.csv", test[["Id"]].assign(Cover_Type=2))
    out.private.write_csv("test.csv", test)


def split(content: bytes, test_size: float) -> tuple[Iterator[bytes | memoryview], pd.DataFrame]:
    """Split as `holdout` does: into the bytes of the train part, and the test table."""
    header = re.match(rb"\w+(,\w+)*\n", content)
    names = header[0].decode().rstrip().split(",") if header else []
    if header and len(set(names)) == len(names) and content.endswith(b"\n"):
        lines = _lines_after_header(content)
        plain_line = "^" + ",".join([_PLAIN_INTEGER] * len(names)) + "\n$"
        if pc.all(pc.match_substring_regex(lines, plain_line)).as_py():
            parts = holdout_positions(len(lines), test_size)
            train_lines, test_lines = (_gather(header[0], lines, part) for part in parts)
            return train_lines, read_csv(b"".join(test_lines), text=names)
    train, test = holdout(read_csv(content), test_size)
    return CsvStyle().encode(train), test


def _lines_after_header(content: bytes) -> pa.Array:
    codes = np.frombuffer(content, np.uint8)
    starts = range(0, len(content), BATCH_BYTES)
    ends = [np.flatnonzero(codes[at : at + BATCH_BYTES] == ord("\n")) + at + 1 for at in starts]
    offsets = np.concatenate(ends)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def _gather(header: bytes, lines: pa.Array, positions: Positions) -> Iterator[bytes | memoryview]:
    yield header
    for start in range(0, len(positions), BATCH_LINES):
        chosen = lines.take(positions[start : start + BATCH_LINES])
        yield memoryview(chosen.buffers()[2])[: chosen.total_values_length]
