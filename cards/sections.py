"""A task's description as blocks of plain text, which both its card and `info` show."""

import csv
import io
import json
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from mlebench_hub.cards.file_tree import OTHERS
from mlebench_hub.common.wording import format_size, pluralize
from mlebench_hub.datadir.contents import Contents, FileGroup, SubmissionFormat, Table

WIDTH = 96


class Section(NamedTuple):
    title: str
    text: str
    language: str = "text"


def sections_of(contents: Contents, loading_code: str) -> Iterator[Section]:
    if contents.tree:
        yield Section("Files", _format_tree(contents.tree))
    if contents.tables:
        yield Section("Columns", "\n".join(map(_format_table, contents.tables)))
    if submission := contents.submission:
        title = "Submission (the example rows hold no label)"
        yield Section(title, _format_submission(submission), "csv")
    yield Section("Load", loading_code, "python")


def can_load(is_custom: bool, contents: Contents) -> bool:
    """`load` reads a custom task from its train.csv, which unknown files may include."""
    paths = {group.path for group in contents.tree} - {OTHERS}
    return not (is_custom and paths) or "train.csv" in paths


def format_call(function: str, task_id: str, options: Mapping[str, str | None]) -> str:
    """A call of a public function, without the options that are None."""
    keywords = [f"{name}={literal(value)}" for name, value in options.items() if value]
    return f"mlebench_hub.{function}({', '.join([literal(task_id), *keywords])})"


def format_listing(folder: str) -> str:
    return f'files = sorted(pathlib.Path({literal(folder)}).rglob("*"))'


def literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else ascii(text)


def _format_tree(tree: list[FileGroup]) -> str:
    rows = [(one.path, pluralize(one.files, "file"), format_size(one.size)) for one in tree]
    path, count, size = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(f"{row[0]:{path}}  {row[1]:>{count}}  {row[2]:>{size}}" for row in rows)


def _format_table(table: Table) -> str:
    """Lines break only between names, which may hold spaces."""
    names = [*table.columns, *(["and more"] if table.has_more_columns else [])]
    lines = [f"{table.path}:"]
    for name in names:
        if len(lines[-1]) + len(name) + 2 > WIDTH:
            lines.append("   ")
        lines[-1] += f" {name},"
    return "\n".join(lines).removesuffix(",")


def _format_submission(submission: SubmissionFormat) -> str:
    text, more = io.StringIO(), ["..."] if submission.has_more_columns else []
    rows = (submission.columns, *submission.example_rows)
    csv.writer(text, lineterminator="\n").writerows(row + more for row in rows)
    return text.getvalue().removesuffix("\n")
