"""What `report` and `compare` share: their options, and where the result goes."""

import io
import logging
from contextlib import redirect_stdout
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mlebench_hub.cli.console import print_error
from mlebench_hub.cli.options import shared
from mlebench_hub.errors import UsageError

if TYPE_CHECKING:
    from mlebench_hub.report.model import AnyResult

logger = logging.getLogger(__name__)


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    MARKDOWN = "markdown"
    LATEX = "latex"
    CSV = "csv"
    TASK_CSV = "task-csv"
    HTML = "html"


FORMAT_OF_SUFFIX = {
    ".txt": Format.TABLE,
    ".json": Format.JSON,
    ".md": Format.MARKDOWN,
    ".tex": Format.LATEX,
    ".csv": Format.CSV,
    ".html": Format.HTML,
    ".htm": Format.HTML,
}

_FORMAT = f"One of {', '.join(Format)}. Default: from the suffix of --output, or table."
FormatOption = Annotated[
    Format | None,
    typer.Option("--format", "-f", metavar="NAME", case_sensitive=False, help=_FORMAT),
]
Output = Annotated[Path | None, shared("FILE", "Write to a file.", "--output", "-o")]
FigureDir = Annotated[Path | None, shared("DIR", "Save each plot as SVG and PDF.")]
_PAD_MISSING = "Count a missing run as a failure, or use only the seeds that every task has."
PadMissing = Annotated[bool, typer.Option(help=_PAD_MISSING)]
MaxSeeds = Annotated[int | None, shared("N", "Count only the first N seeds.")]


def choose_format(format: Format | None, as_json: bool, output: Path | None) -> Format:
    if as_json and format not in (None, Format.JSON):
        raise UsageError(f"--json contradicts --format {format}.", hint="Give only one of them.")
    if chosen := Format.JSON if as_json else format:
        return chosen
    if output is None:
        return Format.TABLE
    if by_suffix := FORMAT_OF_SUFFIX.get(output.suffix.lower()):
        return by_suffix
    raise UsageError(
        f"The format cannot be inferred from the name {output}.",
        hint=f"Add --format, or end it in one of {', '.join(FORMAT_OF_SUFFIX)}.",
    )


def show(
    result: "AnyResult",
    format: Format,
    output: Path | None,
    figures: Path | None,
    every_subset: bool,
) -> None:
    """Print or write the result. Exit with 1 if it has errors."""
    from mlebench_hub.report.output import require_replaceable

    if output:
        require_replaceable(output.expanduser(), "--output")
    if figures:
        logger.info("Saved %d files in %s", len(result.save_figures(figures)), figures)
    if output:
        _write(result, format, output.expanduser())
    elif format is Format.TABLE:
        _print_tables(result)
    else:
        typer.echo(result.render(format).encode(), nl=False)
    for notice in result.warnings:
        logger.warning("%s", notice.message)
    errors = result.errors(every_subset=every_subset)
    for error in errors:
        print_error(error)
    raise typer.Exit(1 if errors else 0)


def _write(result: "AnyResult", format: Format, path: Path) -> None:
    from mlebench_hub.common.files import write_atomically
    from mlebench_hub.report.output import render_for_file

    if format is Format.TABLE:
        with redirect_stdout(io.StringIO()) as printed:
            _print_tables(result)
    text = printed.getvalue() if format is Format.TABLE else render_for_file(result, format, path)
    write_atomically(path, text.encode())
    logger.info("Wrote %s", path)


def _print_tables(result: "AnyResult") -> None:
    from mlebench_hub.cli.documents import print_document
    from mlebench_hub.report.output import document_of

    print_document(document_of(result))
