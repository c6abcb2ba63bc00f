"""Tables as people save them: CSV with any separator, Excel and Parquet. Every cell becomes text.

The names that the caller wants tell where the header is, so nothing else about a file is guessed.
"""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing, suppress
from itertools import islice, product
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pcsv

from mlebench_hub.common.wording import quote, quoted
from mlebench_hub.errors import DataError
from mlebench_hub.formats.content import lend

SEPARATORS = ",;\t|"
MAX_HEADER_LINE = 100
MAX_WORKBOOK_SIZE = 2 << 30  # unpacked
UNNAMED = "Unnamed: "

_LINE = re.compile(rb"[^\r\n]+")
_COMMA_NUMBER = r"^([-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][-+]?\d+)?|[-+]?\d+|NA|)$"
_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"


class BadTable(DataError):
    def __init__(self, name: str, problem: str, hint: str) -> None:
        super().__init__(f"{quote(name)} {problem}.", hint=hint)


class Header(NamedTuple):
    start: int  # in bytes
    separator: str
    cells: list[str]


def folded(name: str) -> str:
    """`Image ID` and `image_id` are one name."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def read_table(
    content: bytes, name: str, wanted: Collection[str], sheet: str | None, encoding: str
) -> pa.Table:
    """Cells are stripped, and an empty one is `""`. Empty rows, and any title, are left out."""
    if content.startswith(b"PAR1"):
        return _read_parquet(content, name)
    if content.startswith(b"PK\x03\x04"):
        return _read_workbook(content, name, wanted, sheet)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise BadTable(name, "is an old or an encrypted Excel file", "Save it as .xlsx or as CSV.")
    hint = 'Save it as CSV in UTF-8, or name its encoding under [data], as in encoding = "cp1252".'
    content = as_utf8(content, name, encoding, hint)
    return read_delimited(content, name, find_header(content, wanted), wanted)


def as_utf8(content: bytes, name: str, encoding: str, hint: str) -> bytes:
    try:
        return content.decode(encoding).removeprefix("\ufeff").encode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        problem = (
            f"is not in the encoding {encoding.upper()}, at line {line:,}; "
            "Excel on Windows often saves cp1252 or utf-16"
        )
        raise BadTable(name, problem, hint) from None
    except LookupError:
        raise BadTable(name, f"cannot be in the unknown encoding {quote(encoding)}", hint) from None


def find_header(content: bytes, wanted: Collection[str], separators: str = SEPARATORS) -> Header:
    """The line and the separator that give most of the wanted names, or else the first line."""
    names, best, most = set(map(folded, wanted)), Header(0, separators[0], []), (0, 0)
    lines = islice(_LINE.finditer(content), MAX_HEADER_LINE)
    for (number, line), separator in product(enumerate(lines), separators):
        with suppress(csv.Error):
            cells = next(csv.reader([line[0].decode()], delimiter=separator, skipinitialspace=True))
            found = len(names.intersection(map(folded, cells)))
            if found == len(names):
                return Header(line.start(), separator, cells)
            # Below the first line, one name alone may be the value of a cell.
            merit = (found, 0) if found > 1 else (0, len(cells) * (number == 0))
            if merit > most:
                best, most = Header(line.start(), separator, cells), merit
    return best


def read_delimited(
    content: bytes, name: str, header: Header, text: Collection[str], has_decimals: bool = True
) -> pa.Table:
    """Beside any separator but the comma, `0,5` becomes `0.5`, except in the columns `text`."""
    bad_rows: list[Any] = []

    def skip_if_empty(row: Any) -> str:
        bad_rows.extend([row] if row.text.strip(f'{header.separator}" \t') else [])
        return "error" if bad_rows else "skip"

    body = pa.py_buffer(lend(content + b"\n")).slice(header.start)
    block_size = min(body.size + 1, 1 << 30)
    types = dict.fromkeys((f"f{n}" for n in range(_width(body, header))), pa.large_string())
    try:
        table = pcsv.read_csv(
            body,
            pcsv.ReadOptions(autogenerate_column_names=True, block_size=block_size),
            pcsv.ParseOptions(
                delimiter=header.separator,
                newlines_in_values=True,
                invalid_row_handler=skip_if_empty,
            ),
            pcsv.ConvertOptions(column_types=types),
        )
    except pa.ArrowInvalid:
        if not bad_rows:
            raise BadTable(name, "holds no table", "Give it a header and its rows.") from None
        row = bad_rows[0]
        raise BadTable(
            name,
            f"has {row.expected_columns} cells in its header, {quoted(header.cells)}, and "
            f"{row.actual_columns} in the row {quote(row.text)}",
            "Remove any notes, close every quote, and quote cells that hold the separator, such "
            "as a decimal comma.",
        ) from None
    columns = [cells.combine_chunks() for cells in table.columns]
    table = _tidied([cells[0].as_py() for cells in columns], [one[1:] for one in columns], name)
    is_plain = header.separator == "," or not has_decimals
    return table if is_plain else _with_decimal_points(table, name, text)


def _width(body: pa.Buffer, header: Header) -> int:
    """A name may hold a line break, so the header's first line may not be all of it."""
    with suppress(csv.Error, StopIteration):
        lines = io.TextIOWrapper(pa.BufferReader(body), encoding="utf-8", newline="")
        return len(next(csv.reader(lines, delimiter=header.separator)))
    return len(header.cells)


def _with_decimal_points(table: pa.Table, name: str, text: Collection[str]) -> pa.Table:
    kept, columns = (
        set(map(folded, text)),
        dict(zip(table.column_names, table.columns, strict=True)),
    )
    with_commas = {
        title: commas
        for title, cells in columns.items()
        if len(commas := cells.filter(pc.match_substring(cells, ",")))
        if _all_match(cells, _COMMA_NUMBER) and folded(title) not in kept
    }
    if with_commas and all(_all_match(commas, _THOUSANDS) for commas in with_commas.values()):
        title, commas = next(iter(with_commas.items()))
        problem = f"has {quote(commas[0])} in {quote(title)}, where the comma may mark thousands"
        raise BadTable(name, problem, "Write numbers with a decimal point, and with no comma.")
    for title in with_commas:
        without_points = pc.replace_substring(columns[title], ".", "")
        columns[title] = pc.replace_substring(without_points, ",", ".")
    return pa.table(columns)


def _all_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(cells, pattern)).as_py())


def _tidied(header: Sequence[str], columns: Iterable[pa.Array], name: str) -> pa.Table:
    tidy: dict[str, pa.Array] = {}
    is_filled: Any = False
    for place, (title, cells) in enumerate(zip(header, columns, strict=True)):
        cells, title = pc.utf8_trim_whitespace(cells.fill_null("")), " ".join(title.split())
        has_text = pc.not_equal(cells, "")
        if title in tidy:
            raise BadTable(name, f"has two columns {quote(title)}", "Rename or remove one.")
        if title or pc.any(has_text).as_py():
            tidy[title or f"{UNNAMED}{place}"], is_filled = cells, pc.or_(has_text, is_filled)
    return pa.table(tidy).filter(is_filled) if tidy else pa.table({})


def _read_parquet(content: bytes, name: str) -> pa.Table:
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(pa.BufferReader(lend(content))).read()
    except (pa.ArrowException, OSError) as error:
        raise BadTable(name, f"is damaged: {error}", "Replace it with a good copy.") from None
    titles = [re.sub(r"^__index_level_\d+__$", "", title) for title in table.column_names]
    return _tidied(titles, (_as_text(cells.combine_chunks()) for cells in table.columns), name)


def _as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
        with suppress(pa.ArrowException):  # or a long id would get an exponent
            cells = cells.cast(pa.int64())
    if not (pa.types.is_boolean(cells.type) or pa.types.is_temporal(cells.type)):
        with suppress(pa.ArrowException):
            return cells.cast(pa.large_string())
    return pa.array(map(_text_of, cells.to_pylist()), pa.large_string())


def _read_workbook(
    content: bytes, name: str, wanted: Collection[str], sheet: str | None
) -> pa.Table:
    names, sheets = set(map(folded, wanted)), _read_sheets(content, name, sheet)

    def matches(row: list[str]) -> int:
        return len(names.intersection(map(folded, row)))

    headers = {title: max(rows[:MAX_HEADER_LINE], key=matches) for title, rows in sheets.items()}
    hint = 'Name the one to read under [data], as in sheet = "Labels".'
    if not headers:
        problem = f"has no sheet {quote(sheet)} with rows" if sheet else "has no rows"
        raise BadTable(name, problem, hint)
    if len(whole := [title for title in headers if matches(headers[title]) == len(names)]) > 1:
        raise BadTable(name, f"has several sheets with the task's columns: {quoted(whole)}", hint)
    title = max(headers, key=lambda title: matches(headers[title]))
    rows = sheets[title][sheets[title].index(headers[title]) :]
    places = range(max(map(len, rows)))
    cells = ([row[at] if at < len(row) else "" for row in rows[1:]] for at in places)
    header = rows[0] + [""] * (len(places) - len(rows[0]))
    return _tidied(header, (pa.array(one, pa.large_string()) for one in cells), name)


def _read_sheets(content: bytes, name: str, only: str | None) -> dict[str, list[list[str]]]:
    """The rows with any content, of the visible sheets or of the named one."""
    import openpyxl

    sheets = {}
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_SIZE:
                raise ValueError("it is over the limit of 2 GiB when unpacked")
        with (
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(io.BytesIO(content), True, data_only=True)) as book,
        ):
            for page in book.worksheets:
                if folded(page.title) == folded(only) if only else page.sheet_state == "visible":
                    page.reset_dimensions()  # some programs state a wrong size
                    rows = (list(map(_text_of_cell, row)) for row in page.iter_rows())
                    sheets[page.title] = list(filter(any, rows))
    except MemoryError:
        raise
    except Exception as error:  # openpyxl has no error of its own
        problem = f"cannot be read as an Excel workbook: {quote(error)}"
        raise BadTable(name, problem, "Save it as .xlsx or as CSV.") from None
    return {title: rows for title, rows in sheets.items() if rows}


def _text_of_cell(cell: Any) -> str:
    """The number 7 in the format `0000` is the id 0007, as Excel shows it."""
    text = _text_of(cell.value).strip()
    if text.isdecimal() and cell.data_type == "n" and re.fullmatch("00+", cell.number_format):
        return text.zfill(len(cell.number_format))
    return text


def _text_of(value: Any) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)
