"""From a task's public side to a `DatasetDict`, by way of memory-mapped Arrow files."""

import functools
import hashlib
import logging
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets.table import MemoryMappedTable, concat_tables

from mlebench_hub.catalog import Task
from mlebench_hub.common.files import atomic_writer
from mlebench_hub.common.permissions import group_rights, share_tree
from mlebench_hub.common.wording import quoted
from mlebench_hub.datadir.layout import Tree
from mlebench_hub.datadir.presence import partial_note
from mlebench_hub.datadir.stamps import read_stamp
from mlebench_hub.errors import DataError, UsageError, explain
from mlebench_hub.loaders import byte_ranges
from mlebench_hub.loaders.cache import Cache
from mlebench_hub.loaders.columns import TEXT, column, map_items, with_column
from mlebench_hub.loaders.decoding import Decoded, decoded_features, naming_bad_pictures
from mlebench_hub.loaders.examples import Examples, loader_of
from mlebench_hub.loaders.folder import Folder, split_archive
from mlebench_hub.loaders.loader import Loader, Redaction, Redactions
from mlebench_hub.loaders.options import LoadOptions
from mlebench_hub.loaders.split import Split
from mlebench_hub.loaders.validation import fold_numbers, held_out
from mlebench_hub.loaders.withholding import (
    for_validation,
    warn_of_flattered_folds,
    without_leak,
    write_redacted,
)

log = logging.getLogger(__name__)

_SPLITS = ("train", "validation", "test")
_INDICES = pa.schema({"indices": pa.uint64()})
_FOLDS = pa.schema({"fold": pa.int64()})


def load_tree(
    task: Task, tree: Tree, options: LoadOptions, *, allow_leak: bool
) -> datasets.DatasetDict:
    """`task` is in the edition that the tree holds."""
    byte_ranges.register()
    validation, folds, seed, decode = options
    folder = Folder(tree.side("public"))
    root = Path(datasets.config.HF_DATASETS_CACHE).expanduser().absolute() / "mlebench_hub"
    try:
        stamp = read_stamp(tree, "public")
        cache = Cache(root / task.id, folder.root, stamp.content if stamp else None)
        loader, test_redactions = loader_of(task, folder), dict[str, Redaction]()
        if missing := loader.missing_media(folder):
            log.warning("%s It is loaded without %s.", partial_note(tree), quoted(missing))
            loader = loader.without_columns(missing)
        if not allow_leak:
            loader, test_redactions = without_leak(task, loader, folder)
        settings = (task.custom and task.custom.config, *loader.drop)
        entry = cache.tables(settings, lambda into: _write_splits(loader, folder, cache, into))
        parts = {split: _Part(entry / f"{split}.arrow") for split in loader.readers}
        if validation is not None and loader.validation:
            log.warning("%s has a validation split of its own, so no other is made.", task.id)
        elif validation is not None:
            parts |= _split_off_validation(loader, parts["train"], validation, seed)
        test = parts["test"].table if "test" in parts else None
        if folds:
            parts["train"] = _with_folds(loader, parts["train"], folds, seed)
            warn_of_flattered_folds(loader, folder, parts["train"].table, test)
        if "validation" in parts:
            labelled = parts["validation"]
            parts["validation"] = labelled.redacted(
                lambda: for_validation(loader, folder, labelled.table, test)
            )
        if test_redactions:
            parts["test"] = parts["test"].redacted(lambda: test_redactions)
        share_tree(entry, group_rights(cache.root))  # with the files that were added to it above
        decoded = decoded_features(loader, parts["train"].table) if decode else {}
        splits = {split: parts[split].open(split, decoded) for split in _SPLITS if split in parts}
    except OSError as error:
        hint = f"Loading reads {folder.root} and writes to {root}, which HF_DATASETS_CACHE moves."
        raise DataError(explain(error).message, hint=hint) from error
    return datasets.DatasetDict(splits)


def _write_splits(loader: Loader, folder: Folder, cache: Cache, into: Path) -> set[Path]:
    """Write each split with its classes as numbers. Returns the paths that this depends on."""
    log.info("Reading %s into the cache; later loads will be quick.", folder.root)
    examples = Examples(loader, folder)
    schema = _features(loader, examples).arrow_schema
    converters = {name: each.encoder() for name, each in examples.vocabularies.items()}
    absolute = _path_resolver(folder, cache)
    for name, file in loader.media.items():
        converters[name] = (lambda paths: _images(absolute(paths))) if file.is_image else absolute
    for split in loader.readers:
        with (
            atomic_writer(into / f"{split}.arrow") as stream,
            pa.ipc.new_stream(stream, schema) as writer,
            examples.explain_errors(),
        ):
            for batch in examples.batches(split):
                for name, convert in converters.items():
                    batch = with_column(batch, name, map_items(column(batch, name), convert))
                writer.write_table(batch.cast(schema))
    return folder.inputs


def _features(loader: Loader, examples: Examples) -> datasets.Features:
    features = datasets.Features.from_arrow_schema(examples.schema)
    vocabularies = examples.vocabularies.items()
    special = {name: datasets.ClassLabel(names=list(each.names)) for name, each in vocabularies}
    special |= {name: datasets.Image() for name, file in loader.media.items() if file.is_image}
    for name, feature in special.items():
        is_list = pa.types.is_list(examples.schema.field(name).type)
        features[name] = datasets.List(feature) if is_list else feature
    return features


def _images(paths: pa.Array) -> pa.Array:
    fields = [pa.nulls(len(paths), pa.binary()), paths]
    return pa.StructArray.from_arrays(fields, ["bytes", "path"], mask=paths.is_null())


def _path_resolver(folder: Folder, cache: Cache) -> Callable[[pa.Array], pa.Array]:
    """A function from paths in `public/` to the places where those files can be opened."""

    @functools.cache
    def location_of(name: str) -> str:
        with folder.reading(name) as archive:
            if archive.suffix == ".bson":
                return byte_ranges.url_of(archive)
            folder.inputs.add(unpacked := cache.unpacked(archive))
            return str(unpacked)

    def in_archive(path: str) -> str:
        name, member = split_archive(path)
        return f"{location_of(name)}/{member}"

    def resolve(paths: pa.Array) -> pa.Array:
        # A column's files are all loose or all in archives.
        first = pc.first(paths).as_py()
        if first is None or not split_archive(first)[1]:
            return pc.binary_join_element_wise(str(folder.root), paths, "/")
        return pa.array([path and in_archive(path) for path in paths.to_pylist()], TEXT)

    return resolve


@dataclass(frozen=True)
class _Part:
    """The rows of an Arrow file: all of them, or those that a file of row numbers lists.

    `folds` is a file with one more column for `file`.
    """

    file: Path
    indices: Path | None = None
    folds: Path | None = None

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

    def open(self, split: str, decoded: Mapping[str, Decoded]) -> Split:
        table = MemoryMappedTable.from_file(str(self.file))
        if self.folds:
            table = concat_tables([table, MemoryMappedTable.from_file(str(self.folds))], axis=1)
        features = naming_bad_pictures(datasets.Features.from_arrow_schema(table.schema))
        return Split(
            table,
            datasets.DatasetInfo(features=datasets.Features({**features, **decoded})),
            split=datasets.NamedSplit(split),
            indices_table=MemoryMappedTable.from_file(str(self.indices)) if self.indices else None,
            # The paths identify the content, and hashing 60,000 class names takes seconds.
            fingerprint=hashlib.sha256(repr((self, decoded)).encode()).hexdigest()[:16],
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


def _with_folds(loader: Loader, train: _Part, count: int, seed: int) -> _Part:
    table = train.table
    if "fold" in table.column_names:
        raise UsageError(
            "No folds can be made: the task has a column `fold` of its own.",
            hint="Load it without `folds`, and use that column.",
        )
    path = (train.indices or train.file).with_suffix(f".folds-{count}-{seed}.arrow")
    if not path.exists():
        is_kept = np.full(len(table), not train.indices)
        for rows in _mapped(train.indices)["indices"].chunks if train.indices else ():
            is_kept[rows.to_numpy()] = True
        with atomic_writer(path) as stream, pa.ipc.new_stream(stream, _FOLDS) as writer:
            for numbers in fold_numbers(table, is_kept, loader, count, seed):
                writer.write_table(pa.table([pa.array(numbers, mask=numbers < 0)], schema=_FOLDS))
    return replace(train, folds=path)
