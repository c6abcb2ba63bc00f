"""Labels that are classes, and the numbers that stand for them."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from mlebench_hub.common.wording import quote
from mlebench_hub.formats.json_stream import stream_lists
from mlebench_hub.loaders.columns import INTEGER, TEXT, map_items, split_words
from mlebench_hub.loaders.folder import Folder
from mlebench_hub.loaders.readers import Csv, read_all

Names = Sequence[str] | Mapping[int, str]


@dataclass(frozen=True)
class Classes:
    """A class for each row or, with a `separator`, several.

    `names` is the list of all classes as the cells have them, or a name for each class number, or
    a function that reads either. Without it, the classes are those that train has.
    """

    names: Names | Callable[[Folder], Names] | None = None
    separator: str | None = None

    def as_text(self, cells: pa.Array) -> pa.Array:
        """Each row's class or list of classes, as text."""
        if self.separator:
            return split_words(cells, self.separator)
        if cells.type == pa.bool_():
            cells = cells.cast(INTEGER)
        return map_items(cells, lambda items: items.cast(TEXT))

    def declared(self, folder: Folder) -> Names | None:
        return self.names(folder) if callable(self.names) else self.names


BINARY = Classes({0: "0", 1: "1"})


@dataclass(frozen=True)
class Vocabulary:
    """A label's classes in order. If `numbered`, a cell is its class's position, else its name."""

    names: Sequence[str]
    numbered: bool

    @classmethod
    def of(cls, declared: Names | None, seen: Collection[str]) -> "Vocabulary":
        if isinstance(declared, Sequence):
            return cls(declared, numbered=False)
        if declared is None and not all(re.fullmatch(r"0|[1-9][0-9]{0,2}", name) for name in seen):
            by_number = all(name.isdecimal() for name in seen)
            return cls(sorted(sorted(seen), key=int if by_number else str), numbered=False)
        # Numbers that no row has keep their place, so that a label is the number to submit.
        known = declared or {}
        count = max([*known, *map(int, seen)], default=-1) + 1
        names = [known.get(number, str(number)) for number in range(count)]
        uses = Counter(names)
        unique = [name if uses[name] == 1 else f"{name} ({at})" for at, name in enumerate(names)]
        return cls(unique, numbered=True)

    @property
    def cell_type(self) -> pa.DataType:
        return INTEGER if self.numbered else TEXT

    def encoder(self) -> Callable[[pa.Array], pa.Array]:
        """A function from cells to the positions of their classes."""
        names = pa.array(self.names, TEXT)

        def encode(cells: pa.Array) -> pa.Array:
            positions = pc.index_in(cells, names)
            if positions.null_count > cells.null_count:
                unknown = cells.filter(positions.is_null()).drop_null()[0]
                raise ValueError(f"{quote(unknown)} is not one of the classes")
            return positions.cast(INTEGER)

        return (lambda numbers: numbers) if self.numbered else encode


def sample_columns(folder: Folder) -> Names:
    """The classes of a task whose submission has a column for each, in that order."""
    names: list[str] = read_all(Csv("sample_submission.csv"), folder).column_names
    return names[1:]


def csv_names(path: str) -> Callable[[Folder], Names]:
    """Names from a CSV file whose first column is the class's number and whose last is its name."""

    def read(folder: Folder) -> Names:
        numbers, *_, names = read_all(Csv(path), folder).drop_null().to_pydict().values()
        return dict(zip(map(int, numbers), names, strict=True))

    return read


def coco_names(path: str, number: str = "id", name: str = "name") -> Callable[[Folder], Names]:
    def read(folder: Folder) -> Names:
        with folder.open(path) as stream:
            categories = (entry for key, entry in stream_lists(stream) if key == "categories")
            return {entry[number]: str(entry.get(name, entry[number])) for entry in categories}

    return read
