"""Cleaning up a CSV file from a spreadsheet or an editor, guided by the task's column names."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, product
from typing import NamedTuple

import pandas as pd

from mlebench_hub.common.wording import quote, quoted
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.formats.text import is_text
from mlebench_hub.graders.grader import OTHER_SEPARATORS

MAX_HEADER_LINE, MAX_HEADER_OFFSET = 100, 1_000_000

_Bytes = bytes | memoryview

_LINE = re.compile(rb"[^\r\n]+")
_NUMBER = r"\s*[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?\s*"


class _Line(NamedTuple):
    start: int
    end: int
    separator: str
    cells: list[str]


def tidy(content: bytes, names: Sequence[str]) -> tuple[bytes, str] | None:
    """The file with the task's header and without a title or empty rows, and its separator.

    Every line keeps its number. Returns None if no line looks like the header or nothing changes.
    """
    wanted = set(map(_folded, names))

    def matches(line: _Line) -> int:
        return len(wanted.intersection(map(_folded, line.cells)))

    header = max(_first_lines(content), key=matches, default=None)
    if not header or not matches(header):
        return None
    separator, view = header.separator, memoryview(content)  # the file may be large
    rows: _Bytes = view[header.end :]
    cells = _renamed(header.cells, names)
    above = b"\n" * content.count(b"\n", 0, header.start)
    empty_row = rf'(?<=[\r\n])(?:[ \t{separator}]|"")++(?![^\r\n])'
    rows = _without(empty_row, rows, edges=separator)
    if _is_padded(view[header.start :], separator) and _is_padded(rows, separator):
        edge = rf"[{separator}\r\n]"
        rows = _without(rf"(?<={edge}) ++|(?<! ) ++(?={edge}|\Z)", rows, edges=f"{separator} ")
    line = io.StringIO()
    csv.writer(line, delimiter=separator, lineterminator="").writerow(cells)
    tidied = above + line.getvalue().encode() + rows
    return None if separator == "," and tidied == content else (tidied, separator)


def refuse_decimal_commas(table: pd.DataFrame) -> None:
    """`1,234` is one number in Berlin and another in London, so it is never guessed."""
    for name, column in table.items():
        cells = column.dropna()
        if not is_text(cells) or not cells.str.fullmatch(_NUMBER).all():
            continue
        if len(found := cells[cells.str.contains(",", regex=False)]):
            raise InvalidSubmission(
                f"Row {found.index[0] + 1:,} of column {quote(name)} holds {quote(found.iloc[0])}, "
                "which may have a decimal comma or a thousands separator.",
                hint="Write decimals with a point, and no commas in numbers.",
            )


def _first_lines(content: bytes) -> Iterator[_Line]:
    """Each line that may be the header, as each separator would split it."""
    lines = islice(_LINE.finditer(content, 0, MAX_HEADER_OFFSET), MAX_HEADER_LINE)
    for line, separator in product(lines, [",", *OTHER_SEPARATORS]):
        with suppress(UnicodeDecodeError, csv.Error):
            text = line[0].decode("utf-8-sig")
            [cells] = csv.reader([text], delimiter=separator, skipinitialspace=True)
            yield _Line(*line.span(), separator, cells)


def _renamed(cells: list[str], names: Sequence[str]) -> list[str]:
    """Give the task's names to the columns that differ only in case or spaces. Exact names win."""
    cells = [cell if cell in names else cell.strip() for cell in cells]
    for name in [name for name in names if name not in cells]:
        alike = [cell for cell in cells if _folded(cell) == _folded(name) and cell not in names]
        if len(alike) > 1:
            raise InvalidSubmission(
                f"The header has {quoted(alike)}, and each may be the column {quote(name)}.",
                hint="Keep only one of them.",
            )
        if alike:
            cells[cells.index(alike[0])] = name
    return cells


def _is_padded(text: _Bytes, separator: str) -> bool:
    """Whether the first line has a space around a cell, as in `id, label`."""
    line = _LINE.search(text)
    bare = re.sub(rb'"[^"]*+"', b"x", line[0]) if line else b""
    return any(cell != cell.strip(b" ") for cell in bare.split(separator.encode()))


def _without(pattern: str, rows: _Bytes, edges: str) -> _Bytes:
    """Remove what matches, except within a quoted cell, which starts a line or follows `edges`."""
    if not re.search(pattern.encode(), rows):
        return rows
    in_quotes = rf'(?<=[{edges}\r\n])"(?:[^"]++|"")*+"'
    return re.sub(rf"{pattern}|({in_quotes})".encode(), lambda found: found[1] or b"", rows)


def _folded(name: str) -> str:
    return name.strip().casefold()
