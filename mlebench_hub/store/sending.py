"""Sending one side's files to a repo, except those that it already has."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

from pydantic import ValidationError

from mlebench_hub.common.files import FileRecord, write_atomically
from mlebench_hub.common.lazy_files import LazyFile
from mlebench_hub.common.parallel import thread_map
from mlebench_hub.common.progress import Advance
from mlebench_hub.common.space import Space
from mlebench_hub.datadir.manifest import Manifest, Shard, StoredFile, shard_path
from mlebench_hub.store.base import RepoFile, Upload
from mlebench_hub.store.inventory import Inventory, LocalFile
from mlebench_hub.store.selection import describe_members
from mlebench_hub.store.shards import Member, check_unchanged, pack

MAX_CONCURRENT_SHARDS = 3  # packing and uploading overlap; this bounds the scratch space
FILES_PER_REQUEST = 100
PART_DIGITS = 16


class ReusableFiles:
    """The files of earlier pushes, finished or not, that are in the repo and so can stay."""

    def __init__(
        self, task_id: str, earlier: Manifest | None, present: Mapping[str, RepoFile]
    ) -> None:
        self._task_id = task_id
        self._present = present
        listed = {file.path: file for file in (earlier.stored if earlier else [])}
        self._files = {
            path: file
            for path, file in listed.items()
            if (there := present.get(path))
            and there.size == file.size
            and there.sha256 in (None, file.sha256)
        }
        self._shards = {one.first: one for one in self._files.values() if isinstance(one, Shard)}
        self._unlisted_shards = {
            path: present[path]
            for path in present.keys() - listed
            if "/" not in path and present[path].sha256
        }

    def has(self, file: StoredFile, local: Path | None = None) -> bool:
        """The repo's own digest counts first, as an unfinished push may have replaced the file."""
        there = self._present.get(file.path)
        if there and there.sha256:
            return there.sha256 == file.sha256
        if there and there.git_id and local:
            return there.is_at(local)
        return file.path in self._files and self._files[file.path].sha256 == file.sha256

    def shard_of(self, inventory: Inventory, members: list[LocalFile]) -> Shard | None:
        shard = self._shards.get(members[0].path)
        if shard and _has_members(shard, inventory, members):
            return shard
        if not self._unlisted_shards:
            return None
        content = inventory.content(members)  # an unfinished push's shards are known by their names
        stored = self.shard_with(content)
        return describe_shard(stored, members, content) if stored else None

    def shard_with(self, content: str) -> FileRecord | None:
        """One of several shards with these members. Another zstd may have given it other bytes."""
        path = shard_name(self._task_id, content, is_only=False)
        there = self._files.get(path) or self._unlisted_shards.get(path)
        return FileRecord(path, there.size, there.sha256) if there and there.sha256 else None


class Sender:
    """`checkpoint` is called as files arrive, so that a push that fails can keep them."""

    def __init__(
        self,
        upload: Upload,
        reusable: ReusableFiles,
        advance: Advance,
        checkpoint: Callable[[], None],
    ) -> None:
        self.checkpoint = checkpoint
        self.advance = advance
        self.reusable = reusable
        self._upload = upload
        self.sent: list[StoredFile] = []

    def send(self, file: StoredFile, source: Path | LazyFile) -> None:
        """Send one file, unless the repo has it. Several threads may call this at once."""
        local = source if isinstance(source, Path) else None
        if not (self.reusable.has(file, local) or self._upload.add_if_uploaded(file)):
            self._upload.add({file.path: source})
            self.sent.append(file)
        elif local and local.is_relative_to(self._upload.scratch):
            local.unlink()

    def send_loose(
        self, inventory: Inventory, files: list[LocalFile], prefix: str
    ) -> list[StoredFile]:
        stored = inventory.as_stored(files, prefix)
        new = [
            (local, file)
            for local, file in zip(files, stored, strict=True)
            if not self.reusable.has(file, inventory.root / local.path)
            and not self._upload.add_if_uploaded(file)
        ]
        self.advance(sum(file.size for file in files) - sum(local.size for local, _ in new))
        for start in range(0, len(new), FILES_PER_REQUEST):
            batch = new[start : start + FILES_PER_REQUEST]
            members = [local for local, _ in batch]
            for local, found in zip(members, inventory.records(members, reread=True), strict=True):
                check_unchanged(inventory.root, local, found)
            self._upload.add({file.path: inventory.root / local.path for local, file in batch})
            self.advance(sum(local.size for local in members))
            self.checkpoint()
        self.sent += [file for _, file in new]
        return stored

    def send_shards(
        self, task_id: str, inventory: Inventory, groups: list[list[LocalFile]], prefix: str
    ) -> list[Shard]:
        def send(number: int) -> Shard:
            members = groups[number]
            receipt = self._upload.scratch / f"{number}.json"
            shard = self.reusable.shard_of(inventory, members)
            if not shard:
                with suppress(FileNotFoundError, ValidationError):  # a killed push may have sent it
                    old = Shard.model_validate_json(receipt.read_bytes())
                    if _has_members(old, inventory, members) and self._upload.add_if_uploaded(old):
                        shard = old
            if shard and shard.path == name_for(shard.content):
                self.advance(shard.unpacked_size)
                return shard
            packed = receipt.with_suffix(".tar.zst")
            folders = inventory.empty_folders if number == 0 else []
            record, digest = pack(inventory.root, members, folders, prefix, packed, self.advance)
            stored = record._replace(path=name_for(digest.content))
            shard = describe_shard(stored, members, digest.content)
            self._upload.add({shard.path: packed})
            write_atomically(receipt, shard.model_dump_json().encode())
            self.sent.append(shard)
            return shard

        def name_for(content: str) -> str:
            return shard_name(task_id, content, is_only=len(groups) == 1)

        shards = []
        with closing(thread_map(send, range(len(groups)), MAX_CONCURRENT_SHARDS)) as sent:
            for shard in sent:
                shards.append(shard)
                self.checkpoint()
        return shards


def staged_space(upload: Upload) -> Space:
    """What a killed push to a folder has left in the repo for this one."""
    return Space.of_files(file.size for file in Inventory.of_folder(upload.scratch.parent).files)


def shard_name(task_id: str, content: str, is_only: bool) -> str:
    """Named by content, so that a shard keeps its name when others come or go."""
    return shard_path(task_id, None if is_only else content[:PART_DIGITS])


def describe_shard(stored: FileRecord, members: Sequence[Member], content: str) -> Shard:
    return Shard(
        path=stored.path,
        size=stored.size,
        sha256=stored.sha256,
        first=members[0].path,
        last=members[-1].path,
        file_count=len(members),
        unpacked_size=sum(file.size for file in members),
        padding=Space.of_files(file.size for file in members).padding,
        content=content,
        parts=describe_members(members),
    )


def _has_members(shard: Shard, inventory: Inventory, members: list[LocalFile]) -> bool:
    size = sum(file.size for file in members)
    if (shard.file_count, shard.unpacked_size) != (len(members), size):
        return False
    return inventory.content(members) == shard.content
