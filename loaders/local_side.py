"""What a data dir already has of a side that is to be pulled. Nothing here writes."""

from bisect import bisect_left, bisect_right
from functools import cached_property
from operator import attrgetter
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.common.files import FileRecord, digest_of
from mlebench_hub.datadir.integrity import require_no_local_changes
from mlebench_hub.datadir.layout import Tree
from mlebench_hub.datadir.manifest import extras_prefix
from mlebench_hub.datadir.presence import included_patterns
from mlebench_hub.datadir.stamps import ContentDigest, read_stamp
from mlebench_hub.errors import DataError
from mlebench_hub.store.base import RepoFile
from mlebench_hub.store.inventory import Inventory, LocalFile
from mlebench_hub.store.remote import RemoteSide

_PATH = attrgetter("path")


class LocalSide:
    """Files on disk are used instead of a download, once they are read and match the repo's."""

    def __init__(self, remote: RemoteSide, tree: Tree) -> None:
        self.inventory = Inventory.of(tree, remote.side)
        self.is_packed = remote.side == "public" and tree.packed.exists()
        self.exists = bool(self.inventory.files) or self.is_packed
        # None unless the side is partial.
        self.included = included_patterns(tree) if remote.side == "public" else None
        self._remote, self._tree = remote, tree
        self._stamp = read_stamp(tree, remote.side) if self.exists else None
        self._origin = self._stamp.origin if self._stamp else None
        self._has_same_origin = bool(self._origin and self._origin.digest == remote.origin.digest)

    def is_current(self, task: Task, is_update: bool) -> bool:
        """Whether it has the repo's files, or its part of them, and records their version.

        In an update of the other side, a stamp is also renewed if it only records less.
        """
        remote, stamp = self._remote, self._stamp
        if not (self._has_same_origin if self.is_packed else self._has_same_files):
            return False
        must_be_equal = self._origin and (is_update or remote.version.definition)
        if stamp and must_be_equal and stamp.version != remote.version:
            return False
        # The same files may have a new version, such as labels that now belong to other data.
        if stamp and stamp.version.difference(remote.version, task):
            return False
        if remote.is_copy and stamp and stamp.version.unverified > remote.version.unverified:
            return False
        return all(file.is_at(self._tree.extras / name) for name, file in remote.extras.items())

    def require_replaceable(self) -> None:
        """Raises `DataError` if replacing the side would lose anything for good."""
        stamp, manifest = self._stamp, self._remote.manifest
        if not self.exists or (self.is_packed and not stamp):
            return
        is_same_packed = self.is_packed and stamp and manifest and stamp.content == manifest.content
        if self._origin:
            require_no_local_changes(self._tree, self._remote.side)
        elif not (is_same_packed or self._has_same_files):
            folder = self._tree.packed if self.is_packed else self.inventory.root
            raise DataError(
                f"{folder} was not pulled, and may differ from the repo's.",
                hint="Add --force to replace it, or use another data dir.",
            )

    def whole_shard(self, number: int) -> list[FileRecord] | None:
        """The files of a shard, if all of them are on disk."""
        if not self._remote.manifest:
            return None
        shard, members = self._remote.manifest.shards[number], self._in_shard(number)
        if len(members) != shard.file_count:
            return None
        records = list(self.inventory.records(members, reread=True))
        return records if ContentDigest(records).content == shard.content else None

    def part_of_shard(self, number: int) -> list[FileRecord] | None:
        """What earlier partial pulls took from a shard, if none of their files is lost."""
        if not self._is_intact_part:
            return None
        listed = (file for file in self._in_shard(number) if file.recorded)
        return [FileRecord(file.path, file.size, str(file.recorded)) for file in listed]

    def copy_of(self, file: RepoFile) -> Path | None:
        """A file on disk with the same bytes as this one in the repo."""
        folders = {
            self._remote.prefix: self.inventory.root,
            extras_prefix(self._remote.task_id): self._tree.extras,
            "": self._tree.packed,
        }
        for prefix, folder in folders.items() if self.exists else ():
            if file.path.startswith(prefix):
                name = file.path.removeprefix(prefix)
                has_digest = file.sha256 or file.git_id
                if file.is_at(folder / name) if has_digest else self._is_as_pulled(folder, name):
                    return folder / name
        return None

    def _is_as_pulled(self, folder: Path, name: str) -> bool:
        """A folder without manifests has no digests, but ours hold while it stays the same."""
        if not (self._has_same_origin and folder == self.inventory.root):
            return False
        return any(file.recorded == digest_of(folder / name) for file in self._between(name, name))

    @cached_property
    def _listed(self) -> list[LocalFile]:
        files = self.inventory.files
        return [file for file in files if file.recorded] if self._origin else files

    @cached_property
    def _has_same_files(self) -> bool:
        wanted = self._stamp if self._has_same_origin else self._remote.manifest
        return bool(
            self.exists and wanted and self.inventory.content(self._listed) == wanted.content
        )

    @cached_property
    def _is_intact_part(self) -> bool:
        if not (self.included and self._stamp and self._has_same_origin):
            return False
        records = self.inventory.records(self._listed, reread=True)
        return ContentDigest(records).content == self._stamp.content

    def _in_shard(self, number: int) -> list[LocalFile]:
        files = self.inventory.files
        if manifest := self._remote.manifest:
            files = self._between(manifest.shards[number].first, manifest.shards[number].last)
        return [file for file in files if file.path not in self._remote.loose]

    def _between(self, first: str, last: str) -> list[LocalFile]:
        files = self.inventory.files
        return files[bisect_left(files, first, key=_PATH) : bisect_right(files, last, key=_PATH)]
