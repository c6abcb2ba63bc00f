"""A task's main tables as Parquet, which `push` adds for the viewer and plain `load_dataset`."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import pyarrow.parquet as pq

from mlebench_hub.catalog import Task
from mlebench_hub.common.files import atomic_writer, write_blocks
from mlebench_hub.common.lazy_files import DiskFolder, LazyFolder
from mlebench_hub.loaders.custom import NoTrainTable
from mlebench_hub.loaders.examples import Examples, loader_of
from mlebench_hub.loaders.folder import Folder, OverLimit

MAX_INPUT_BYTES = 10**9


class _CopyingFolder(Folder):
    """A side that has no tree. Each file that is read is first copied to `root`."""

    def __init__(self, files: LazyFolder, root: Path, limit: int) -> None:
        super().__init__(root, limit)
        self._files = files

    def _size_of(self, name: str) -> int:
        if not (file := self._files.get(name)):
            raise FileNotFoundError(name)
        return file.size

    def _count_input(self, name: str) -> None:
        super()._count_input(name)
        if not (self.root / name).exists() and (file := self._files.get(name)):
            write_blocks(f"{self.root}/{name}", file.checked_blocks(), 0o600)

    def _list_archive(self, name: str) -> None:
        self._count_input(name)
        super()._list_archive(name)

    def _list_folder(self, folder: str) -> None:
        self._listings[folder] = self._files.names_in(folder)


def write_main_tables(
    task: Task, public: Path | LazyFolder, into: Path, limit: int | None = None
) -> dict[str, int]:
    """Write `<into>/<split>.parquet` under one schema, and count each split's rows.

    Classes are written as in the task's files, and media are paths relative to `public`. A task
    that has no table, or more bytes of them than `limit` or 1 GB, gives {} and no file.
    """
    limit = limit or MAX_INPUT_BYTES
    public = public.root if isinstance(public, DiskFolder) else public
    if isinstance(public, Path):
        return _write_tables(task, Folder(public, limit), into)
    with tempfile.TemporaryDirectory(dir=into.parent) as copies:
        return _write_tables(task, _CopyingFolder(public, Path(copies), limit), into)


def _write_tables(task: Task, folder: Folder, into: Path) -> dict[str, int]:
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
