"""Describing a task as a data dir holds it: plain, packed, in part or not at all."""

import os
import shlex
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mlebench_hub import settings
from mlebench_hub.cards.contents import describe_contents, describe_manifest
from mlebench_hub.cards.sections import can_load, format_call, format_listing, literal
from mlebench_hub.cards.table_heads import opener_in
from mlebench_hub.catalog import Task
from mlebench_hub.common.files import has_files, walk
from mlebench_hub.datadir.contents import Contents
from mlebench_hub.datadir.layout import TaskDir, Tree
from mlebench_hub.datadir.manifest import Manifest, manifest_path
from mlebench_hub.datadir.stamps import read_listing

# Where there is no listing, the files must be looked at one by one.
MAX_WALKED_PER_FOLDER = 50_000
MAX_WALKED = 300_000


class Description(NamedTuple):
    contents: Contents
    note: str | None  # why they may be incomplete
    loading_code: str


def describe_on_disk(task: Task, data_dir: Path | None) -> Description:
    """The code names the data dir only if it was given."""
    root = settings.data_dir(data_dir)
    tree = TaskDir(root, task.id).prepared
    contents, note = _describe(task, tree)
    return Description(contents, note, _loading_code(task, tree, contents, data_dir and root))


def _describe(task: Task, tree: Tree) -> tuple[Contents, str | None]:
    public, listing = tree.side("public"), tree.listing("public")
    if tree.packed.is_dir():
        return _describe_packed(task, tree)
    note: str | None
    if not has_files(public):
        note = "Its files and columns are shown once its data is on disk."
        return describe_contents(task, (), opener_in(public)), note
    if listing.is_file():
        files = ((record.path, record.size) for record in read_listing(listing))
        note = "Only the files that were pulled are shown." if tree.partial.exists() else None
        return describe_contents(task, files, opener_in(public)), note
    found, is_whole = _walk_within_limits(public)
    note = "There are more files than were counted, as this tree has no listing."
    return describe_contents(task, found, opener_in(public)), None if is_whole else note


def _loading_code(task: Task, tree: Tree, contents: Contents, data_dir: Path | None) -> str:
    lines = []
    if tree.partial.exists() or not has_files(tree.side("public")):
        how = "without --packed" if tree.packed.is_dir() else "or `prepare`"
        how = "without --include" if tree.partial.exists() else how
        places = {"--data-dir": data_dir, "--task-dir": task.custom and task.custom.folder}
        flags = "".join(f" {flag} {_shell_word(path)}" for flag, path in places.items() if path)
        lines = [f"# First run `mlebench-hub pull --task {task.id}{flags}` {how}."]
    if not can_load(task.custom is not None, contents):
        return "\n".join([*lines, "import pathlib", "", format_listing(str(tree.side("public")))])
    is_defined_on_disk = contents.tree and "metric" in (task.definition or {})
    folder = task.custom.folder if task.custom and not is_defined_on_disk else None
    options = {
        "data_dir": str(data_dir) if data_dir else None,
        "task_dirs": str(folder) if folder else None,
    }
    call = format_call("load", task.id, options)
    return "\n".join([*lines, "import mlebench_hub", "", f"splits = {call}"])


def _shell_word(path: Path) -> str:
    """On one line, since it stands in a comment."""
    return shlex.quote(str(path)) if str(path).isprintable() else literal(str(path))


def _describe_packed(task: Task, tree: Tree) -> tuple[Contents, str | None]:
    """Shards are never opened, as a file may lie at the end of a gigabyte."""
    path, note = tree.packed / manifest_path(task.id), "The files in its shards are not known."
    if not path.is_file():  # the repo was made by hand
        return describe_contents(task, (), opener_in(tree.side("public"))), note
    manifest = Manifest.parse(path.read_bytes(), path, "Pull the task again with --force.")
    contents = describe_manifest(task, manifest, opener_in(tree.packed / manifest.prefix))
    return contents, None if manifest.contents else note


def _walk_within_limits(public: Path) -> tuple[list[tuple[str, int]], bool]:
    """Each top folder has a limit of its own, so that a large one does not hide the next."""
    with os.scandir(public) as scan:
        entries = sorted(scan, key=lambda entry: (entry.is_dir(), entry.name))
    found: list[tuple[str, int]] = []
    is_whole = True
    for entry in entries:
        files = _sizes(walk(public, f"{entry.name}/") if entry.is_dir() else [(entry.name, entry)])
        found += islice(files, min(MAX_WALKED_PER_FOLDER, MAX_WALKED - len(found)))
        is_whole = is_whole and next(files, None) is None
    return found, is_whole


def _sizes(entries: Iterable[tuple[str, os.DirEntry[str]]]) -> Iterator[tuple[str, int]]:
    for path, entry in entries:
        if entry.is_file():
            yield path, os.stat(entry).st_size
