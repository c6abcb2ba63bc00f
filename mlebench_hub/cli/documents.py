"""A report's tables in a terminal of any width."""

import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence

from mlebench_hub.cli.console import print_table, say
from mlebench_hub.report.views.document import Document, Table, one_line

GAP = 2  # between columns

Rows = Sequence[Sequence[str]]


def print_document(document: Document) -> None:
    # Nothing is wrapped in a pipe or a file, so that grep finds it.
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    first, *others = document.filled_tables
    # The end is what stays on a screen, so the details come first and the main table last.
    others.sort(key=lambda table: (table.is_headline, not table.is_detail))
    for table in [*others, first]:
        say(table.title)
        if table.rows:
            _say_wrapped(table.caption, width)
            _print_rows(table, width)
        for note in table.notes:
            _say_wrapped(note, width)
        say()
    for answer in document.answers:
        _say_wrapped(answer.text, width)
    _say_wrapped(document.summary, width)


def _say_wrapped(text: str, width: int, indent: str = "") -> None:
    wrapper = textwrap.TextWrapper(width, indent, indent, break_on_hyphens=False)
    say(wrapper.fill(one_line(text)))


def _print_rows(table: Table, width: int) -> None:
    rows = [[one_line(cell) for cell in row] for row in table.rows]
    widths = [max(map(len, column)) for column in zip(table.header, *rows, strict=True)]
    if table.is_detail and sum(widths) + GAP * (len(widths) - 1) > width:
        _print_records(table.header, rows, width)
        return
    labels = min(map(table.header.index, table.numbers), default=1)
    for number, columns in enumerate(_panels(widths, labels, width)):
        if number:
            say()
        header, *cells = ([row[column] for column in columns] for row in (table.header, *rows))
        print_table(header, cells, table.numbers)


def _panels(widths: Sequence[int], labels: int, width: int) -> Iterator[list[int]]:
    """Columns in groups that fit, each starting with the columns that name the rows."""
    columns = list(range(labels))
    for column in range(labels, len(widths)):
        needed = sum(widths[taken] + GAP for taken in columns) + widths[column]
        if needed > width and len(columns) > labels:
            yield columns
            columns = list(range(labels))
        columns.append(column)
    yield columns


def _print_records(header: Sequence[str], rows: Rows, width: int) -> None:
    """Each row under its name, as running text."""
    previous = None
    for name, *cells in rows:
        if name != previous:
            _say_wrapped(name, width)
        previous = name
        named = (f"{title}: {cell}" for title, cell in zip(header[1:], cells, strict=True) if cell)
        _say_wrapped("; ".join(named), width, indent="    ")
