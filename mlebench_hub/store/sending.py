"""Sending one side's files to a repo, except those that it already has."""

from collections.abc import Mapping
from contextlib import suppress

from pydantic import ValidationError

from mlebench_hub.common.files import write_atomically
from mlebench_hub.common.parallel import thread_map
from mlebench_hub.common.progress import Advance
from mlebench_hub.datadir.manifest import Manifest, Shard, StoredFile, shard_path
from mlebench_hub.store.base import RepoFile, Upload
from mlebench_hub.store.inventory import Inventory, LocalFile
from mlebench_hub.store.shards import check_unchanged, pack

MAX_CONCURRENT_SHARDS = 3  # packing and uploading overlap; this bounds the scratch space
FILES_PER_REQUEST = 100
PART_DIGITS = 16


class ReusableFiles:
    """The parts of a task's earlier push that are still in the repo, and so can stay."""

    def __init__(self, earlier: Manifest | None, present: Mapping[str, RepoFile]) -> None:
        self._files = {
            file.path: file
            for file in (earlier.stored if earlier else [])
            if (there := present.get(file.path))
            and there.size == file.size
            and there.sha256 in (None, file.sha256)
        }
        self._shards = {one.first: one for one in self._files.values() if isinstance(one, Shard)}

    def has(self, file: StoredFile) -> bool:
        return file.path in self._files and self._files[file.path].sha256 == file.sha256

    def shard_of(self, inventory: Inventory, members: list[LocalFile]) -> Shard | None:
        shard = self._shards.get(members[0].path)
        return shard if shard and _has_members(shard, inventory, members) else None


class Sender:
    def __init__(self, upload: Upload, reusable: ReusableFiles, advance: Advance) -> None:
        self._upload = upload
        self._reusable = reusable
        self._advance = advance
        self.sent: list[StoredFile] = []

    def send_loose(
        self, inventory: Inventory, files: list[LocalFile], prefix: str
    ) -> list[StoredFile]:
        stored = inventory.as_stored(files, prefix)
        new = [
            (local, file)
            for local, file in zip(files, stored, strict=True)
            if not (self._reusable.has(file) or self._upload.add_if_uploaded(file))
        ]
        self._advance(sum(file.size for file in files) - sum(local.size for local, _ in new))
        for start in range(0, len(new), FILES_PER_REQUEST):
            batch = new[start : start + FILES_PER_REQUEST]
            members = [local for local, _ in batch]
            for local, found in zip(members, inventory.records(members, reread=True), strict=True):
                check_unchanged(inventory.root, local, found)
            self._upload.add({file.path: inventory.root / local.path for local, file in batch})
            self._advance(sum(local.size for local in members))
        self.sent += [file for _, file in new]
        return stored

    def send_shards(
        self, task_id: str, inventory: Inventory, groups: list[list[LocalFile]], prefix: str
    ) -> list[Shard]:
        def send(number: int) -> Shard:
            members = groups[number]
            receipt = self._upload.scratch / f"{number}.json"
            shard = self._reusable.shard_of(inventory, members)
            if not shard:
                with suppress(FileNotFoundError, ValidationError):  # a killed push may have sent it
                    old = Shard.model_validate_json(receipt.read_bytes())
                    if _has_members(old, inventory, members) and self._upload.add_if_uploaded(old):
                        shard = old
            if shard and shard.path == name_for(shard.content):
                self._advance(shard.unpacked_size)
                return shard
            packed = receipt.with_suffix(".tar.zst")
            folders = inventory.empty_folders if number == 0 else []
            record, digest = pack(inventory.root, members, folders, prefix, packed, self._advance)
            shard = Shard(
                path=name_for(digest.content),
                size=record.size,
                sha256=record.sha256,
                first=members[0].path,
                last=members[-1].path,
                file_count=digest.files,
                unpacked_size=digest.size,
                content=digest.content,
            )
            self._upload.add({shard.path: packed})
            write_atomically(receipt, shard.model_dump_json().encode())
            self.sent.append(shard)
            return shard

        def name_for(content: str) -> str:
            # Named by content, so that a shard keeps its name when others come or go.
            return shard_path(task_id, content[:PART_DIGITS] if len(groups) > 1 else None)

        return list(thread_map(send, range(len(groups)), MAX_CONCURRENT_SHARDS))


def _has_members(shard: Shard, inventory: Inventory, members: list[LocalFile]) -> bool:
    size = sum(file.size for file in members)
    if (shard.file_count, shard.unpacked_size) != (len(members), size):
        return False
    return inventory.content(members) == shard.content
