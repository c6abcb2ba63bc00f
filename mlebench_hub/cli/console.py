"""Printing. Results go to standard output; progress, warnings and errors to standard error."""

import json
import logging
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from itertools import zip_longest
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from mlebench_hub.catalog.batch import Outcome

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_SIMPLE_CELL = re.compile(r"(?! )[ -~]*(?<! )")
_PIPE_WIDTH = 1000  # so that nothing is wrapped or cut in a log or for grep


def plain(text: object) -> str:
    """Users' text must not steer the terminal."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], str(text))


def say(text: str = "") -> None:
    typer.echo(plain(text))


def print_error(text: str) -> None:
    typer.secho(f"Error: {plain(text)}", err=True, fg="red")


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


def print_table(
    header: Sequence[str] | None, rows: Iterable[Sequence[object]], right: Sequence[str] = ()
) -> None:
    """Print rows under a header, or without one. The columns named in `right` hold numbers."""
    cells = [["-" if cell is None else plain(cell) for cell in row] for row in rows]
    lines = None if sys.stdout.isatty() or not header else _padded_lines(header, cells, right)
    typer.echo("\n".join(line.rstrip() for line in lines or _rich_lines(header, cells, right)))


def _padded_lines(
    header: Sequence[str], rows: list[list[str]], right: Sequence[str]
) -> list[str] | None:
    """What rich gives for a table that needs no wrapping, without the time of its import."""
    columns = list(zip_longest(header, *rows, fillvalue=""))
    widths = [max(map(len, column)) for column in columns]
    is_simple = all(_SIMPLE_CELL.fullmatch(cell) for column in columns for cell in column)
    if not is_simple or min(widths) == 0 or sum(widths) + 2 * len(widths) > _PIPE_WIDTH:
        return None
    padded = [
        [cell.rjust(width) if column[0] in right else cell.ljust(width) for cell in column]
        for column, width in zip(columns, widths, strict=True)
    ]
    return ["  ".join(row) for row in zip(*padded, strict=True)]


def _rich_lines(
    header: Sequence[str] | None, rows: list[list[str]], right: Sequence[str]
) -> list[str]:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, show_header=header is not None)
    for name in header or ("", ""):
        table.add_column(name, justify="right" if name in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    with console.capture() as captured:
        console.print(table)
    return captured.get().splitlines()


def finish_batch(outcomes: "Sequence[Outcome]", as_json: bool) -> None:
    """Sum a batch up, and exit with 1 if a task failed. Each outcome was logged as it came."""
    if as_json:
        print_json([asdict(outcome) for outcome in outcomes])
    else:
        counts = Counter(outcome.status for outcome in outcomes)
        summary = ", ".join(f"{count} {status}" for status, count in counts.items())
        failed = [outcome.task for outcome in outcomes if not outcome.ok]
        say(f"Tasks: {summary}." + (f" Failed: {', '.join(failed)}." if failed else ""))
    raise typer.Exit(0 if all(outcome.ok for outcome in outcomes) else 1)


class _TerminalHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.ERROR:
            print_error(record.getMessage())
        elif record.levelno >= logging.WARNING:
            typer.secho(f"Warning: {plain(record.getMessage())}", err=True, fg="yellow")
        else:
            typer.echo(plain(record.getMessage()), err=True)


@contextmanager
def logging_to_terminal() -> Iterator[None]:
    logger, handler = logging.getLogger("mlebench_hub"), _TerminalHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
