"""Comparing a zip and a prepared tree with the MD5s that the reference publishes."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.common import progress
from mlebench_hub.common.files import digest_of
from mlebench_hub.common.parallel import thread_map
from mlebench_hub.datadir.layout import SIDES, Side, Tree
from mlebench_hub.formats.csv_writer import has_unquoted_return


@dataclass(frozen=True)
class ChecksumResult:
    matching: list[str]
    wrong: list[str]  # missing, or with another MD5
    known_mismatches: tuple[str, ...]  # a sentence for each file that differs for a known reason


def zip_mismatch(task: Task, path: Path) -> str | None:
    """How the zip differs from the published one, as the end of a sentence; None if it does not."""
    wanted = task.published.zip_md5
    if wanted is None:
        return None
    with progress.bar(f"Checking {path.name}", path.stat().st_size) as advance:
        found = digest_of(path, "md5", advance)
    return None if found == wanted else f"has the MD5 {found}, but the published one is {wanted}"


def compare_with_published(
    task: Task, tree: Tree, sides: Collection[Side] = SIDES
) -> ChecksumResult:
    wanted = {path: md5 for path, md5 in task.published.md5s.items() if path.split("/")[0] in sides}
    present = [path for path in wanted if (tree.root / path).is_file()]
    size = sum((tree.root / path).stat().st_size for path in present)
    with progress.bar(f"Checking {task.id}", size) as advance:
        found = list(thread_map(lambda path: digest_of(tree.root / path, "md5", advance), present))
    matching = [path for path, md5 in zip(present, found, strict=True) if md5 == wanted[path]]
    known = {
        path: f"The published MD5 of {path} cannot be reproduced. {reason}"
        for path in present
        if path not in matching and (reason := _known_reason(task, tree, path))
    }
    wrong = [path for path in wanted if path not in matching and path not in known]
    return ChecksumResult(matching, wrong, tuple(known.values()))


def _known_reason(task: Task, tree: Tree, path: str) -> str | None:
    """The known reason, if any, why an intact file does not have its published MD5."""
    if path.endswith(".csv") and has_unquoted_return(tree.root / path):
        return "This table has a lone carriage return, which Python versions quote differently."
    return task.published.unreproducible.get(path)
