"""A task's main tables as Parquet, which `push` adds for the viewer and plain `load_dataset`."""

from contextlib import ExitStack
from pathlib import Path

import pyarrow.parquet as pq

from mlebench_hub.catalog import Task
from mlebench_hub.common.files import atomic_writer
from mlebench_hub.loaders.custom import NoTrainTable
from mlebench_hub.loaders.examples import Examples, loader_of
from mlebench_hub.loaders.folder import Folder, OverLimit

MAX_INPUT_BYTES = 10**9


def write_main_tables(task: Task, public: Path, into: Path) -> dict[str, int]:
    """Write `<into>/<split>.parquet` under one schema, and count each split's rows.

    Classes are written as in the task's files, and media are paths relative to `public`. A task
    that has no table, or more than 1 GB of them, gives {} and no file.
    """
    folder = Folder(public, limit=MAX_INPUT_BYTES)
    try:
        loader = loader_of(task, folder)
        examples = Examples(loader, folder)
        counts = {split: 0 for split in loader.readers if split != "validation"}
        with ExitStack() as stack:  # no file appears unless all do
            for split in counts:
                stream = stack.enter_context(atomic_writer(into / f"{split}.parquet"))
                with pq.ParquetWriter(stream, examples.schema, compression="zstd") as writer:
                    for batch in filter(len, examples.batches(split)):
                        writer.write_table(batch)
                        counts[split] += len(batch)
    except (NoTrainTable, OverLimit):
        return {}
    return counts
