"""Which sides of a task a data dir holds."""

import os
from collections.abc import Sequence

from mlebench_hub.catalog.task import Task
from mlebench_hub.common.files import has_files, read_user_text, write_atomically
from mlebench_hub.common.permissions import owner_of
from mlebench_hub.common.wording import quoted
from mlebench_hub.datadir.layout import SIDES, Side, Tree
from mlebench_hub.errors import DataError

HOW_TO_OPEN_LABELS = "Their owner can open them to a group; see docs/sharing.md."


def has_side(task: Task, tree: Tree, side: Side) -> bool:
    """Whether a side is usable. This looks at its files, because the reference writes no stamp."""
    if side == "public" and tree.packed.is_dir():
        return True
    if has_closed_labels(tree) if side == "private" else tree.partial.exists():
        return False
    needed = [path for path in (task.answers, task.sample_submission) if path.startswith(side)]
    return has_files(tree.side(side)) and all((tree.root / path).is_file() for path in needed)


def sides_on_disk(task: Task, tree: Tree) -> tuple[Side, ...]:
    return tuple(side for side in SIDES if has_side(task, tree, side))


def sides_begun(task: Task, tree: Tree) -> tuple[Side, ...]:
    """The usable sides, and a partial one, which has an edition and a version like any other."""
    whole = sides_on_disk(task, tree)
    return ("public", *whole) if tree.partial.exists() else whole


def mark_partial(tree: Tree, patterns: Sequence[str]) -> None:
    write_atomically(tree.partial, "".join(f"{pattern}\n" for pattern in patterns).encode())


def included_patterns(tree: Tree) -> list[str] | None:
    """The patterns of `pull --include` that the public side holds. None unless it is partial."""
    return read_user_text(tree.partial).splitlines() if tree.partial.exists() else None


def partial_note(tree: Tree) -> str:
    patterns = quoted(included_patterns(tree) or ())
    return f"The data in {tree.root} is partial: it has only what --include {patterns} matches."


def require_whole(task: Task, tree: Tree) -> None:
    if tree.partial.exists():
        hint = f"To complete it, run `mlebench-hub pull --task {task.id}` without --include."
        raise DataError(partial_note(tree), hint=hint)


def has_closed_labels(tree: Tree) -> bool:
    """Whether there are labels that this user may not read. They count as absent, but are kept."""
    labels = tree.side("private")
    if os.path.isdir(labels) and not os.access(labels, os.R_OK | os.X_OK):
        return True
    paths = (tree.stamp("private"), tree.listing("private"), *labels.glob("*"))
    return any(os.path.exists(path) and not os.access(path, os.R_OK) for path in paths)


def closed_labels_note(tree: Tree) -> str:
    labels = tree.side("private")
    owner = owner_of(labels if os.path.lexists(labels) else tree.root)
    return f"The labels in {tree.root} belong to {owner}, and you may not read them."


def require_open_labels(tree: Tree) -> None:
    """Before labels are used or replaced."""
    if has_closed_labels(tree):
        hint = f"{HOW_TO_OPEN_LABELS} Or choose another --data-dir."
        raise DataError(closed_labels_note(tree), hint=hint)
