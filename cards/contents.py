"""Describing a task's public side: its files, its tables' columns and the submission's format.

An example row takes only its ids from the sample submission. Its predictions are fixed values from
`submissions.toml`, or placeholders, so it holds no label even if the sample does.
"""

import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from mlebench_hub.cards.file_tree import ANY, OTHERS, summarize_files
from mlebench_hub.cards.table_heads import Head, OpenFile, is_table, open_nothing, read_head
from mlebench_hub.catalog import Task
from mlebench_hub.datadir.contents import Contents, FileGroup, SubmissionFormat, Table
from mlebench_hub.datadir.manifest import Manifest

MAX_TABLES = 12
MAX_COLUMNS = 50
MAX_TEXT_LENGTH = 100
EXAMPLE_ROWS = 2

_FROM_SAMPLE, _MORE = "?", "..."  # see submissions.toml


def describe_contents(
    task: Task | None, files: Iterable[tuple[str, int]], open_file: OpenFile
) -> Contents:
    """`files` are the public side's paths and sizes, in sorted order. Few of them are opened."""
    sample = task.sample_submission.removeprefix("public/") if task else ""
    tree = summarize_files(files, named={"train.csv", "test.csv", sample})
    paths = [one.path for one in tree if ANY not in one.path and is_table(one.path)]
    # The main tables come first, in case there are too many.
    paths.sort(key=lambda path: (path.count("/"), "train" not in path, "test" not in path))
    heads = {path: read_head(path, open_file) for path in paths[:MAX_TABLES] if path != sample}
    return Contents(
        tree=[one.model_copy(update={"path": _shown(one.path)}) for one in tree],
        tables=[
            Table(
                path=_shown(path),
                columns=_shown_cells(head.columns),
                has_more_columns=len(head.columns) > MAX_COLUMNS,
            )
            for path, head in heads.items()
            if head
        ],
        submission=_submission_format(task, open_file) if task else None,
    )


def describe_manifest(
    task: Task | None, manifest: Manifest, open_file: OpenFile = open_nothing
) -> Contents:
    """A manifest of an earlier release lacks the contents, but names the files outside shards."""
    if manifest.contents:
        return manifest.contents
    loose = [(file.path.removeprefix(manifest.prefix), file.size) for file in manifest.files]
    contents = describe_contents(task, loose, open_file)
    count = sum(shard.file_count for shard in manifest.shards)
    size = sum(shard.unpacked_size for shard in manifest.shards)
    packed = [FileGroup(path=OTHERS, files=count, size=size)] if count else []
    return contents.model_copy(update={"tree": [*contents.tree, *packed]})


def _submission_format(task: Task, open_file: OpenFile) -> SubmissionFormat | None:
    side, _, name = task.sample_submission.partition("/")
    max_rows = None if task.custom else EXAMPLE_ROWS
    sample = read_head(name, open_file, max_rows) if side == "public" else None
    example = _custom_example(task, sample) if task.custom else _builtin_examples()[task.id]
    columns = sample.columns if sample else [name for name in example if name != _MORE]
    if not columns:
        return None
    given = [dict(zip(columns, row, strict=False)) for row in sample.rows[:2]] if sample else []

    def cell(name: str, row: int) -> str:
        value = example.get(name, example.get(_MORE, f"<{name}>"))
        if value != _FROM_SAMPLE:
            return value
        return given[row].get(name, "") if row < len(given) else f"<{name} {row + 1}>"

    return SubmissionFormat(
        columns=_shown_cells(columns),
        has_more_columns=len(columns) > MAX_COLUMNS or (not sample and _MORE in example),
        example_rows=[
            _shown_cells([cell(name, row) for name in columns[:MAX_COLUMNS]])
            for row in range(EXAMPLE_ROWS)
        ],
    )


@cache
def _builtin_examples() -> dict[str, dict[str, str]]:
    return tomllib.loads((Path(__file__).parent / "data/submissions.toml").read_text("utf-8"))


def _custom_example(task: Task, sample: Head | None) -> dict[str, str]:
    """A value of the sample is shown only if every row has it, as it then tells no row's label."""
    assert task.custom
    config = task.custom.config
    example = {config.id_column: _FROM_SAMPLE} | {name: f"<{name}>" for name in config.predicted}
    if task.fork:  # its config names no columns, and the first is an id if no cell of it repeats
        firsts = [row[0] for row in sample.rows] if sample else []
        is_id = len(set(firsts)) == len(firsts)
        example = {sample.columns[0]: _FROM_SAMPLE} if sample and is_id else {}
    if sample and sample.is_whole and len(sample.rows) > EXAMPLE_ROWS:
        columns = zip(sample.columns[:MAX_COLUMNS], *sample.rows, strict=False)
        example |= {name: cells[0] for name, *cells in columns if len(set(cells)) == 1}
    return example


def _shown_cells(cells: list[str]) -> list[str]:
    return [_shown(cell) for cell in cells[:MAX_COLUMNS]]


def _shown(text: str) -> str:
    """One short line of printable characters."""
    start = text[: MAX_TEXT_LENGTH + 1]
    line = "".join(one if one.isprintable() else ascii(one)[1:-1] for one in start)
    return line if len(line) <= MAX_TEXT_LENGTH else f"{line[:MAX_TEXT_LENGTH]}..."
