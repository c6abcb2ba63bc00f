"""Steps for JSON documents that list millions of records, which are too large as dicts."""

import json
import marshal
from array import array
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any

from mlebench_hub.formats.json_stream import stream_members
from mlebench_hub.prepare import File
from mlebench_hub.prepare.destination import Destination

Record = dict[str, Any]

BATCH_RECORDS = 1000
INDENT = " " * 4


class Records:
    """Like a list of dicts, in a sixth of the memory: each record's values are kept as bytes."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._content = bytearray()
        self._starts = array("Q", [0])
        shapes: dict[tuple[str, ...], int] = {}
        for record in records:
            shape = shapes.setdefault(tuple(record), len(shapes))
            self._content += marshal.dumps((shape, *record.values()))
            self._starts.append(len(self._content))
        self._keys = list(shapes)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, position: int) -> Record:
        start, end = self._starts[position], self._starts[position + 1]
        shape, *values = marshal.loads(self._content[start:end])
        return dict(zip(self._keys[shape], values, strict=True))

    def __iter__(self) -> Iterator[Record]:
        return map(self.__getitem__, range(len(self)))


def read_document(file: File, long_lists: Collection[str], encoding: str) -> Record:
    """A JSON object, in which the values of the keys `long_lists` are `Records`."""
    document = {}
    for key, value in stream_members(file.open(), encoding):
        is_list = isinstance(value, Iterator)
        document[key] = (Records if key in long_lists else list)(value) if is_list else value
    return document


def write_document(destination: Destination, path: str, document: Record | Records) -> None:
    """Write what `json.dump` does with `indent=4` and `sort_keys`. An iterator counts as a list."""
    with destination.open(path) as stream:
        stream.writelines(piece.encode() for piece in _pieces(document, "\n"))


def _pieces(value: Any, new_line: str) -> Iterator[str]:
    if isinstance(value, Records | Iterator):
        records, mark = iter(value), "["
        while batch := list(islice(records, BATCH_RECORDS)):
            yield mark + _dumps(batch).removeprefix("[").removesuffix("\n]").replace("\n", new_line)
            mark = ","
        yield "[]" if mark == "[" else f"{new_line}]"
    elif isinstance(value, dict) and value:
        for number, key in enumerate(sorted(value)):
            yield f"{',' if number else '{'}{new_line}{INDENT}{_dumps(key)}: "
            yield from _pieces(value[key], new_line + INDENT)
        yield f"{new_line}}}"
    else:
        yield _dumps(value).replace("\n", new_line)


def _dumps(value: Any) -> str:
    return json.dumps(value, indent=INDENT, sort_keys=True)
