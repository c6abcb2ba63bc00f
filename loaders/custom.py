"""The loader of a custom task, from its config."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from mlebench_hub.catalog.config import Config
from mlebench_hub.catalog.forks import ForkTask
from mlebench_hub.errors import DataError
from mlebench_hub.formats.suffixes import PICTURES, suffix_of
from mlebench_hub.loaders.columns import FLOAT
from mlebench_hub.loaders.custom_layout import find_group, find_images
from mlebench_hub.loaders.folder import Folder
from mlebench_hub.loaders.labels import BINARY, Classes, sample_columns
from mlebench_hub.loaders.loader import File, Files, Holdout, Image, Loader, Redaction, Redactions
from mlebench_hub.loaders.readers import Csv, Reader
from mlebench_hub.loaders.withholding import linked, renamed

TEST_ROWS_COMPARED = 100


class NoTrainTable(DataError):
    """A custom task keeps its training data in some form that only its author knows."""


def custom_loader(config: Config, folder: Folder) -> Loader:
    if not folder.glob("train.csv"):
        raise NoTrainTable(
            f"There is no train.csv in {folder.root}, which is what a custom task loads from.",
            hint="Have the recipe write one, or read the files in that folder directly.",
        )
    train = next(Csv()(folder, "train"))
    return (_table_loader if config.data else _recipe_loader)(config, folder, train)


def fork_loader(fork: ForkTask, folder: Folder) -> Loader:
    """Its config names no columns, so they are taken from the sample submission."""
    side, _, name = fork.config.sample_submission.partition("/")
    if side != "public" or not folder.glob("train.csv"):
        return custom_loader(fork.config, folder)
    return custom_loader(fork.with_columns(next(Csv(name)(folder, "test")).column_names), folder)


def _table_loader(config: Config, folder: Folder, train: pa.Table) -> Loader:
    """The last column of test.csv holds the paths of the rows' files, if there are any."""
    names = []
    if config.data and config.data.files:
        names += next(Csv()(folder, "test")).column_names[-1:]
    if config.kind == "mask" and "/" in (train[config.targets[0]][0].as_py() or ""):
        names += config.targets
    media = {name: _media(folder, name, train[name][0].as_py()) for name in names}
    masks = [name for name in config.targets if config.kind == "mask" and name not in media]
    labels = _labels(config, config.targets)
    if config.may_have_class_columns and len(classes := sample_columns(folder)) > 1:
        labels = {config.targets[0]: Classes(classes)}
    return Loader(
        text=[config.id_column, *filter(None, [config.group]), *masks],
        labels=labels,
        targets=config.targets,
        media=media,
        holdout=Holdout(config.group),
    )


def _media(folder: Folder, name: str, first_path: str) -> File:
    if (folder.root / first_path).is_dir():
        return Files(f"{{{name}}}/*")
    return Image() if suffix_of(first_path) in PICTURES else File()


def _recipe_loader(config: Config, folder: Folder, train: pa.Table) -> Loader:
    # A submission may have columns that are not in train, such as one for each class.
    columns, test = train.column_names, _test_rows(config, folder)
    targets = [name for name in config.targets if name in columns]
    labels = _labels(config, targets)
    targets = targets or [name for name in columns if _names_targets(train[name], config)]
    unlabelled = next(test(folder, "test")) if test else pa.table({})
    inputs = [name for name in columns if name not in targets]
    inputs.sort(key=lambda name: name != config.id_column)
    group = config.group if config.group in columns else find_group(train, unlabelled, inputs)
    images, taken = find_images(folder.root, train, unlabelled, inputs), unlabelled.column_names
    free = (name for name in ("image", "image_file") if name not in (*columns, *taken))
    media = {name: images for name in islice(free, 1) if images}
    return Loader(
        test=test,
        text=[config.id_column] if config.id_column in columns else [],
        labels=labels,
        targets=targets,
        media=media,
        holdout=Holdout(group),
        redactions=partial(_redactions, targets, test, media),
    )


def _labels(config: Config, targets: Sequence[str]) -> dict[str, Classes | pa.DataType]:
    if config.kind == "survival":
        types = dict(zip(config.targets, (FLOAT, BINARY), strict=True))
        return {name: types[name] for name in targets}
    if config.kind == "number":
        return dict.fromkeys(targets, FLOAT)
    label = BINARY if config.data and config.kind == "binary" else Classes()
    return dict.fromkeys(targets if config.kind in ("binary", "class") else (), label)


def _names_targets(cells: pa.ChunkedArray, config: Config) -> bool:
    classes = set(cells.unique().drop_null().to_pylist())
    return bool(classes) and classes <= set(config.targets)


def _test_rows(config: Config, folder: Folder) -> Reader | None:
    if folder.glob("test.csv"):
        return Csv()
    if folder.glob("test_features.csv"):  # as BioMLBench calls it
        return Csv("test_features.csv")
    side, _, name = config.sample_submission.partition("/")
    return Csv(name, [config.id_column]) if side == "public" else None


def _redactions(
    targets: Sequence[str], test: Reader | None, media: Mapping[str, File], folder: Folder
) -> Redactions:
    """For the paths and ids that reveal the class in train, and do not in test."""
    unlabelled = next(test(folder, "test")) if test else pa.table({})
    columns = next(Csv()(folder, "train")).column_names
    known = unlabelled[:TEST_ROWS_COMPARED].to_pydict()
    found: dict[str, Redaction] = {
        name: partial(_linked_or_renamed, folder)
        for name in columns
        if name not in targets and (name in known or not test)
        if any(
            _reveals_class(_pairs(folder, name, target), list(filter(None, known.get(name, []))))
            for target in targets
        )
    }
    revealing = [f"{{{name}}}" for name in (*found, *targets)]
    return found | {
        name: linked
        for name, file in media.items()
        if any(one in str(file.path) for one in revealing)
    }


def _pairs(folder: Folder, *names: str) -> Iterator[tuple[str, str]]:
    for batch in Csv(columns=names)(folder, "train"):
        yield from zip(*batch.drop_null().to_pydict().values(), strict=True)


def _reveals_class(pairs: Iterator[tuple[str, str]], in_test: Sequence[str]) -> bool:
    """Whether each cell has its class's name, or each class a folder of its own."""
    folders: dict[str, str] = {}
    by_name = by_folder = True
    for cell, label in pairs:
        parent = cell.rpartition("/")[0]
        by_name = by_name and _mentions(cell, label)
        by_folder = by_folder and bool(parent) and folders.get(label, parent) == parent
        if not (by_name or by_folder) or not re.search(r"[^\d.eE+-]", cell):  # or it is a number
            return False
        folders[label] = parent
    parents = set(folders.values())
    if by_folder and len(parents) == len(folders):
        alike = sum(cell.rpartition("/")[0] in parents for cell in in_test)
    elif by_name:
        alike = sum(any(_mentions(cell, label) for label in folders) for cell in in_test)
    else:
        return False
    return len(folders) > 1 and alike <= len(in_test) / 2


def _mentions(cell: str, label: str) -> bool:
    """A name of one or two characters counts only as a whole word."""
    cell, label = cell.lower(), label.lower()
    return label in (cell if len(label) > 2 else re.split(r"[\W_]", cell))


def _linked_or_renamed(folder: Folder, cells: pa.Array, into: Path) -> pa.Array:
    """A path may start in `public/`, or in a folder directly in it."""
    first = pc.first(cells).as_py() or ""
    for start in [folder.root, *sorted(folder.root.glob("*/"))]:
        if os.path.isfile(start / first):
            return linked(pc.binary_join_element_wise(str(start), cells, "/"), into)
    return renamed(cells, into)
