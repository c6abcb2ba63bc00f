"""Reusing the files on disk that an update has not changed, instead of downloading them."""

from bisect import bisect_left, bisect_right
from collections.abc import Container
from pathlib import Path

from mlebench_hub.common.files import FileRecord, link_or_copy
from mlebench_hub.datadir.layout import Side, Tree
from mlebench_hub.datadir.manifest import Shard, extras_prefix, side_prefix
from mlebench_hub.datadir.stamps import ContentDigest
from mlebench_hub.store.base import RepoFile
from mlebench_hub.store.inventory import Inventory


class Reuse:
    """Each file is read and compared with the repo's digest before it is reused."""

    def __init__(self, task_id: str, side: Side, tree: Tree, inventory: Inventory) -> None:
        self._inventory = inventory
        self._folders = {
            side_prefix(task_id, side): tree.side(side),
            extras_prefix(task_id): tree.extras,
            "": tree.packed,
        }

    def find(self, file: RepoFile) -> Path | None:
        for prefix, folder in self._folders.items():
            local = folder / file.path.removeprefix(prefix)
            if (file.sha256 or file.git_id) and file.path.startswith(prefix) and file.is_at(local):
                return local
        return None

    def link_members(
        self, shard: Shard, loose: Container[str], into: Path
    ) -> list[FileRecord] | None:
        """If all of a shard's members are on disk, link them below `into` and return them."""
        inventory = self._inventory
        start = bisect_left(inventory.files, shard.first, key=lambda file: file.path)
        stop = bisect_right(inventory.files, shard.last, key=lambda file: file.path)
        members = [file for file in inventory.files[start:stop] if file.path not in loose]
        if len(members) != shard.file_count:
            return None
        records = list(inventory.records(members, reread=True))
        if ContentDigest(records).content != shard.content:
            return None
        for record in records:
            target = into / record.path
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            link_or_copy(inventory.root / record.path, target)
        return records
