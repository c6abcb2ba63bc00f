"""From a task's public side to a `DatasetDict`, by way of memory-mapped Arrow files."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
from datasets.table import MemoryMappedTable

from mlebench_hub.catalog import Task
from mlebench_hub.common.files import atomic_writer
from mlebench_hub.datadir.layout import Tree
from mlebench_hub.datadir.stamps import read_stamp
from mlebench_hub.errors import DataError, UsageError, explain
from mlebench_hub.loaders import byte_ranges
from mlebench_hub.loaders.arrow_writer import ArrowWriter
from mlebench_hub.loaders.cache import Cache
from mlebench_hub.loaders.examples import loader_of
from mlebench_hub.loaders.folder import Folder
from mlebench_hub.loaders.loader import Loader, Redactions
from mlebench_hub.loaders.redactions import Redaction
from mlebench_hub.loaders.validation import held_out
from mlebench_hub.loaders.withholding import for_validation, without_leak, write_redacted

log = logging.getLogger(__name__)

_SPLITS = ("train", "validation", "test")
_INDICES = pa.schema({"indices": pa.uint64()})


def load_tree(
    task: Task, tree: Tree, validation: float | None, seed: int, *, allow_leak: bool
) -> datasets.DatasetDict:
    """`task` is in the edition that the tree holds."""
    byte_ranges.register()
    folder = Folder(tree.side("public"))
    root = Path(datasets.config.HF_DATASETS_CACHE).expanduser().absolute() / "mlebench_hub"
    try:
        stamp = read_stamp(tree, "public")
        cache = Cache(root / task.id, folder.root, stamp.content if stamp else None)
        loader, test_redactions = loader_of(task, folder), dict[str, Redaction]()
        if not allow_leak:
            loader, test_redactions = without_leak(task, loader, folder)
        entry = cache.tables(
            (task.custom and task.custom.config, *loader.drop),
            lambda into: ArrowWriter(loader, folder, cache).write(into),
        )
        parts = {split: _Part(entry / f"{split}.arrow") for split in loader.readers}
        if validation is not None and loader.validation:
            log.warning("%s has a validation split of its own, so no other is made.", task.id)
        elif validation is not None:
            parts |= _split_off_validation(loader, parts["train"], validation, seed)
        if "validation" in parts:
            labelled, test = parts["validation"], parts.get("test")
            parts["validation"] = labelled.redacted(
                lambda: for_validation(loader, folder, labelled.table, test.table if test else None)
            )
        if test_redactions:
            parts["test"] = parts["test"].redacted(lambda: test_redactions)
        splits = {split: parts[split].open(split) for split in _SPLITS if split in parts}
    except OSError as error:
        hint = f"Loading reads {folder.root} and writes to {root}, which HF_DATASETS_CACHE moves."
        raise DataError(explain(error).message, hint=hint) from error
    return datasets.DatasetDict(splits)


@dataclass(frozen=True)
class _Part:
    """The rows of an Arrow file: all of them, or those that a file of row numbers lists."""

    file: Path
    indices: Path | None = None

    @property
    def table(self) -> pa.Table:
        return _mapped(self.file)

    def redacted(self, choose: Callable[[], Redactions]) -> "_Part":
        """Only a part in which something must change gets a file of its own."""
        copy = (self.indices or self.file).with_suffix(".redacted.arrow")
        if not copy.exists():
            if not (redactions := choose()):
                return self
            rows = _mapped(self.indices)["indices"] if self.indices else None
            write_redacted(self.table, rows, redactions, copy)
        return _Part(copy)

    def open(self, split: str) -> datasets.Dataset:
        return datasets.Dataset(
            MemoryMappedTable.from_file(str(self.file)),
            split=datasets.NamedSplit(split),
            indices_table=MemoryMappedTable.from_file(str(self.indices)) if self.indices else None,
            # The path identifies the content, and hashing 60,000 class names takes seconds.
            fingerprint=hashlib.sha256(bytes(self.indices or self.file)).hexdigest()[:16],
        )


def _mapped(file: Path) -> pa.Table:
    return MemoryMappedTable.from_file(str(file)).table


def _split_off_validation(
    loader: Loader, train: _Part, share: float, seed: int
) -> dict[str, _Part]:
    """Both parts are views of train's file, each through a cached list of row numbers."""
    indices = {
        split: train.file.with_name(f"{split}-{share}-{seed}.arrow")
        for split in ("train", "validation")
    }
    if not all(path.exists() for path in indices.values()):
        _write_indices(train.table, loader, share, seed, indices)
    kept, held = (len(_mapped(path)) for path in indices.values())
    reached = held / (kept + held)
    if not share / 2 < reached < share * 2:
        log.warning(
            "Validation has %.3g%% of the rows, not %.3g%%: train has few rows, or few groups.",
            100 * reached,
            100 * share,
        )
    return {split: _Part(train.file, path) for split, path in indices.items()}


def _write_indices(
    table: pa.Table, loader: Loader, share: float, seed: int, paths: dict[str, Path]
) -> None:
    with ExitStack() as stack:
        streams = [stack.enter_context(atomic_writer(path)) for path in paths.values()]
        writers = [stack.enter_context(pa.ipc.new_stream(stream, _INDICES)) for stream in streams]
        start = held = 0
        for is_held in held_out(table, loader.holdout, list(loader.classes), share, seed):
            for writer, mask in zip(writers, (~is_held, is_held), strict=True):
                writer.write_table(pa.table([start + np.flatnonzero(mask)], schema=_INDICES))
            start += len(is_held)
            held += is_held.sum()
        if not held:
            unit = f"value of {loader.holdout.group}" if loader.holdout.group else "row"
            raise UsageError(
                f"No validation split can be made: train has no more than one {unit}.",
                hint="Load the task without `validation`.",
            )
