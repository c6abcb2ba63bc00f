"""Reading a CSV file of any size a block at a time, with every cell as text.

Arrow's own streaming reader fails on a row longer than its block, and drops the LF of a quoted CRLF
that falls between two blocks. So the blocks are cut here, always at the end of a row.
"""

import csv
from typing import IO

import pyarrow as pa
import pyarrow.csv as pcsv

from mlebench_hub.common.parallel import core_count, thread_map
from mlebench_hub.formats.content import lend
from mlebench_hub.formats.csv_quoting import row_blocks, with_quoted_returns
from mlebench_hub.loaders.columns import TEXT, Batches

BLOCK_SIZE = 4 << 20
MAX_THREADS = 4  # each has a few blocks in memory


def stream_csv(stream: IO[bytes], separator: str = ",") -> Batches:
    """Yield at least one batch. Only an empty cell becomes a null."""
    header = stream.readline().decode("utf-8-sig")
    cells = next(csv.reader([header], delimiter=separator))
    names = [name or f"Unnamed: {position}" for position, name in enumerate(cells)]
    if not names or len(set(names)) < len(names):
        raise ValueError("its first line does not give each column a name of its own")

    parsing = pcsv.ParseOptions(delimiter=separator, newlines_in_values=True)
    types = dict.fromkeys(names, TEXT)
    as_text = pcsv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)

    def parse(block: bytes) -> pa.Table:
        if not header.endswith("\r\n"):  # Arrow would end a row at a bare carriage return
            block = with_quoted_returns(block, separator)
        block = b"\n" + block  # Arrow refuses empty input, and drops a leading BOM
        whole = pcsv.ReadOptions(column_names=names, block_size=len(block) + 1, use_threads=False)
        return pcsv.read_csv(pa.py_buffer(lend(block)), whole, parsing, as_text)

    return thread_map(parse, row_blocks(stream, BLOCK_SIZE), min(core_count(), MAX_THREADS))
