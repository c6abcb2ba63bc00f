"""Which sides of a task a data dir holds."""

from mlebench_hub.catalog.task import Task
from mlebench_hub.common.files import has_files
from mlebench_hub.datadir.layout import SIDES, Side, Tree


def has_side(task: Task, tree: Tree, side: Side) -> bool:
    """Whether a side is usable. This looks at its files, because the reference writes no stamp."""
    if side == "public" and tree.packed.is_dir():
        return True
    needed = [path for path in (task.answers, task.sample_submission) if path.startswith(side)]
    return has_files(tree.side(side)) and all((tree.root / path).is_file() for path in needed)


def sides_on_disk(task: Task, tree: Tree) -> tuple[Side, ...]:
    return tuple(side for side in SIDES if has_side(task, tree, side))
