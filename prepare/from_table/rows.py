"""The rows of a task's table: read, checked, and in the order of their ids."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mlebench_hub.catalog.config import COLUMN_IN_PATH, Config, DataSection
from mlebench_hub.common.wording import did_you_mean, pluralize, quote, quoted
from mlebench_hub.formats.user_tables import BadTable, folded, read_table
from mlebench_hub.prepare.source import Source

TOTALS = ("total", "totals", "grand_total", "sum", "mean", "average")

Codes = NDArray[np.intp]  # equal values have the same number, counted from 0


class Rows:
    """Every cell is text. The columns that `task.toml` names are spelled as they are there."""

    def __init__(self, raw: Source, config: Config, data: DataSection) -> None:
        self.config, self.data = config, data
        self.in_paths = COLUMN_IN_PATH.findall(f"{data.files} {data.masks}")
        targets = [] if data.masks else config.targets
        needed = [config.id_column, *targets, *filter(None, [config.group]), *self.in_paths]
        self.table_path = _find_table(raw, data.table)
        content = raw.read_bytes(self.table_path)
        self.table = read_table(content, data.table, needed, data.sheet, data.encoding)
        self._use_names([*needed, *data.drop, *data.keep])
        self._check_ids()
        self.table = self.table.take(natural_order(self.ids))
        if config.group:
            self.require_filled(config.group)
            self.require_one_spelling(config.group)

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, name: str) -> list[str]:
        cells: list[str] = self.table[name].to_pylist()
        return cells

    def __setitem__(self, name: str, cells: Sequence[str]) -> None:
        column, place = pa.array(cells, pa.large_string()), self.table.schema.get_field_index(name)
        if place < 0:
            self.table = self.table.append_column(name, column)
        else:
            self.table = self.table.set_column(place, name, column)

    @property
    def ids(self) -> list[str]:
        return self[self.config.id_column]

    def error(self, problem: str, hint: str) -> BadTable:
        return BadTable(self.data.table, problem, hint)

    def refuse(self, name: str, is_bad: Callable[[str], Any], problem: str, hint: str) -> None:
        """`problem` completes "The table has ...", and its `{}` is the first bad cell."""
        cells = self[name]
        if bad := set(filter(is_bad, set(cells))):
            found = [(key, cell) for key, cell in zip(self.ids, cells, strict=True) if cell in bad]
            ids = quoted(key for key, _ in found)
            where = f"in the column {quote(name)}, in {pluralize(len(found), 'row')}: {ids}"
            raise self.error(f"has {problem.format(quote(found[0][1]))} {where}", hint)

    def require_filled(self, name: str) -> None:
        hint = "Fill in those cells, or remove their rows."
        self.refuse(name, lambda cell: not cell, "an empty cell", hint)

    def require_one_spelling(self, name: str) -> None:
        spellings: dict[str, str] = {}
        for cell in sorted(set(self[name])) if name not in self.data.keep else ():
            if (other := spellings.setdefault(loose_form(cell), cell)) != cell:
                raise self.error(
                    f"has both {quote(other)} and {quote(cell)} in the column {quote(name)}",
                    f'Spell them alike. If they do differ, add keep = ["{name}"] under [data].',
                )

    def _use_names(self, wanted: list[str]) -> None:
        names = self.table.column_names
        for name in (name for name in wanted if name not in names):
            alike = [one for one in names if folded(one) == folded(name) and one not in wanted]
            if len(alike) != 1:
                key = "`id_column`" if name == self.config.id_column else "the name"
                hint = (
                    did_you_mean(name, names) or f"Correct {key} in task.toml, or add the column."
                )
                problem = f"has no column {quote(name)}; it has {quoted(names, 8) or 'none'}"
                raise self.error(problem, hint)
            names[names.index(alike[0])] = name
        self.table = self.table.rename_columns(names)

    def _check_ids(self) -> None:
        ids, name = self.ids, quote(self.config.id_column)
        if len(ids) < 2:
            raise self.error(f"has {pluralize(len(ids), 'row')}", "Put the rows below its header.")
        if "" in ids:
            row = self.table.slice(ids.index(""), 1).to_pylist()[0].values()
            problem = f"has no {name} in the row {quote(', '.join(filter(None, row)))}"
            raise self.error(problem, "Give it one, or remove the row.")
        if folded(ids[-1]).rstrip(":") in TOTALS or self.config.id_column in ids:
            key = self.config.id_column if self.config.id_column in ids else ids[-1]
            problem = f"has a row {quote(key)}, which looks like totals or a second header"
            raise self.error(problem, "Remove it, or give it another id.")
        if repeated := sorted(key for key, count in Counter(ids).items() if count > 1):
            raise self.error(
                f"has duplicate ids in the column {name}: {quoted(repeated)}",
                "Give each row an id of its own. A patient's id belongs in `group` under [data].",
            )


def _find_table(raw: Source, path: str) -> str:
    if found := next((one for one in (path, path.removeprefix("raw/")) if one in raw), None):
        return found
    tables = (one for one in raw.storage.paths if re.search(r"\.(.sv|txt|xls.?|parquet)$", one))
    hint = did_you_mean(path, tables) or "Put it there, or correct `table` in task.toml."
    raise BadTable(path, "is not in the task's raw data", hint)


def loose_form(text: str) -> str:
    """Without what a spreadsheet or a file system may change: letter case and leading zeros."""
    return re.sub(r"(?<![\d.])0+(?=\d)|(?<=\d)\.0+$", "", text.casefold())


def natural_order(names: Sequence[str]) -> list[int]:
    """The positions in sorted order, with `2` before `10`."""
    keys = [(re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name) for name in names]
    return sorted(range(len(keys)), key=keys.__getitem__)


def codes_of(values: Any) -> Codes:
    """Numbered in the order of first appearance."""
    array = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else pa.array(values)
    return np.asarray(array.dictionary_encode().indices, dtype=np.intp)
