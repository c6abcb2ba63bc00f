"""A task's splits under one schema of plain Arrow types.

The splits are read twice: first to find the type that fits every cell of a column and the classes
of each label, then to convert them. So no late cell can contradict an early guess.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc

from mlebench_hub.catalog.task import Task, declared_in
from mlebench_hub.common.wording import quote, quoted
from mlebench_hub.errors import DataError
from mlebench_hub.loaders.columns import FLOAT, INTEGER, TEXT, Batches, column, with_column
from mlebench_hub.loaders.custom import custom_loader, fork_loader
from mlebench_hub.loaders.folder import RESTORE_HINT, Folder
from mlebench_hub.loaders.labels import Vocabulary
from mlebench_hub.loaders.loader import Loader

# A number would lose the leading zeros of these, or the last of their digits.
_LOOKS_LIKE_AN_ID = r"^-?(0[0-9xX]|[0-9]{19,}$)"
_BOOLEANS = ("True", "False", "true", "false", "TRUE", "FALSE")


def loader_of(task: Task, folder: Folder) -> Loader:
    if task.fork:
        return fork_loader(task.fork, folder)
    if task.custom:
        return custom_loader(task.custom.config, folder)
    loader: Loader = declared_in("mlebench_hub.loaders.tasks", task)
    return loader


class Examples:
    def __init__(self, loader: Loader, folder: Folder) -> None:
        self._loader = loader
        self._folder = folder
        typed = {name: kind for name, kind in loader.labels.items() if name not in loader.classes}
        self._stated: dict[str, pa.DataType] = typed | dict.fromkeys(loader.text, TEXT)
        self._types: dict[str, pa.DataType] = {}
        self._seen: dict[str, set[str]] = defaultdict(set)
        with self.explain_errors():
            declared = {name: label.declared(folder) for name, label in loader.classes.items()}
            open_ended = {name for name in declared if not isinstance(declared[name], Sequence)}
            for split in loader.readers:
                self._infer_types(split, open_ended)
            self.vocabularies = {
                name: Vocabulary.of(names, self._seen[name]) for name, names in declared.items()
            }
        if missing := [name for name in (*loader.text, *loader.labels) if name not in self._types]:
            message = f"The tables in {folder.root} are missing {quoted(missing)}."
            raise DataError(message, hint=RESTORE_HINT)
        self.schema = pa.schema({name: self._final_type(name) for name in self._types})

    def batches(self, split: str) -> Batches:
        """A split's rows. A column that the split does not have is filled with nulls."""
        with self.explain_errors():
            for batch in self._rows(split):
                columns = [
                    batch[field.name].cast(field.type)
                    if field.name in batch.column_names
                    else pa.nulls(len(batch), field.type)
                    for field in self.schema
                ]
                yield pa.table(columns, schema=self.schema)

    @contextmanager
    def explain_errors(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, LookupError, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
            message = f"The tables in {self._folder.root} do not fit the task: {quote(error)}."
            raise DataError(message, hint=RESTORE_HINT) from error

    def _rows(self, split: str) -> Batches:
        for batch in self._loader.rows(self._folder, split):
            for name in batch.column_names:
                if label := self._loader.classes.get(name):
                    batch = with_column(batch, name, label.as_text(column(batch, name)))
                elif self._stated.get(name) == TEXT:
                    batch = with_column(batch, name, batch[name].cast(TEXT).fill_null(""))
            yield batch

    def _infer_types(self, split: str, open_ended: set[str]) -> None:
        for batch in self._rows(split):
            is_final = True
            for name in batch.column_names:
                cells = batch[name]
                if name in open_ended:
                    items = pc.list_flatten(cells) if pa.types.is_list(cells.type) else cells
                    self._seen[name].update(items.unique().drop_null().to_pylist())
                    is_final = False
                known = self._types.get(name, pa.null())
                if name in self._stated:
                    self._types[name] = self._stated[name]
                elif cells.type == TEXT and name not in self._loader.classes:
                    self._types[name] = _widen(known, cells)
                    is_final &= self._types[name] == TEXT
                else:
                    self._types[name] = _common_type(known, cells.type)
            if is_final:
                return

    def _final_type(self, name: str) -> pa.DataType:
        kind = self._types[name]
        if vocabulary := self.vocabularies.get(name):
            is_list = pa.types.is_list(kind)
            return pa.list_(vocabulary.cell_type) if is_list else vocabulary.cell_type
        return TEXT if kind == pa.null() else kind


def _widen(known: pa.DataType, cells: pa.ChunkedArray) -> pa.DataType:
    """The narrowest type that fits these texts, and the earlier ones that `known` fitted."""
    if known == TEXT or cells.null_count == len(cells):
        return known
    if known in (pa.null(), pa.bool_()):
        if pc.all(pc.is_in(cells.drop_null(), pa.array(_BOOLEANS))).as_py():
            return pa.bool_()
        if known == pa.bool_():
            return TEXT
    if pc.any(pc.match_substring_regex(cells, _LOOKS_LIKE_AN_ID)).as_py():
        return TEXT
    for kind in [FLOAT] if known == FLOAT else [INTEGER, FLOAT]:
        try:
            cells.cast(kind)
        except pa.ArrowInvalid:
            continue
        return kind
    return TEXT


def _common_type(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    schemas = [pa.schema({"": first}), pa.schema({"": second})]
    return pa.unify_schemas(schemas, promote_options="permissive").types[0]
