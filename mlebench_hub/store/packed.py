"""Reading and writing `public.packed`: a public side kept as a small repo with one task.

A pull and a run both unpack and check shards here, so that they apply the same limits.
"""

from collections.abc import Callable, Iterable
from contextlib import closing
from itertools import chain
from pathlib import Path

from mlebench_hub.common.files import (
    FileRecord,
    digest_of,
    read_blocks,
    safe_path,
    write_atomically,
    write_blocks,
)
from mlebench_hub.common.parallel import thread_map
from mlebench_hub.common.space import Space
from mlebench_hub.common.wording import quote
from mlebench_hub.datadir.integrity import was_pulled
from mlebench_hub.datadir.layout import FILE_MODE, Tree
from mlebench_hub.datadir.manifest import SUMS, Manifest, StoredFile, manifest_path
from mlebench_hub.datadir.stamps import DESCRIPTION, ContentDigest, data_digest
from mlebench_hub.errors import DataError, RepoError
from mlebench_hub.store.base import ChecksumMismatch
from mlebench_hub.store.folder import FolderStore
from mlebench_hub.store.index import format_sums, parse_sums
from mlebench_hub.store.remote import RemoteSide, find_remote_side
from mlebench_hub.store.shards import unpack

# An archive made by hand states no size. No real task compresses anywhere near this well.
MAX_EXPANSION = 1000
ALWAYS_ALLOWED_SIZE = 1_000_000_000
MAX_FILES = 20_000_000
MAX_FOLDERS_PER_SHARD = 10_000


def unpack_shard(
    remote: RemoteSide,
    number: int,
    local: Path,
    into: Path,
    is_wanted: Callable[[str], bool] = lambda _: True,
) -> list[FileRecord]:
    """Unpack the local copy of one of a side's shards. Returns its files, sorted."""
    limit = Space(MAX_EXPANSION * remote.shards[number].size + ALWAYS_ALLOWED_SIZE, MAX_FILES)
    if remote.manifest:
        shard = remote.manifest.shards[number]
        limit = Space(shard.unpacked_size, shard.file_count + MAX_FOLDERS_PER_SHARD)
    records = unpack(local, remote.task_id, remote.side, into, limit, is_wanted)
    # If a name occurs twice, as after `tar --append`, only its last content is on disk.
    return sorted({record.path: record for record in records}.values())


def finish_unpacking(remote: RemoteSide, root: Path, digest: ContentDigest) -> None:
    """Check the digest of all the files below `root`, and add the empty folders."""
    if remote.manifest and digest.content != remote.manifest.content:
        raise ChecksumMismatch(
            f"The files in {remote.revision.repo} do not add up to its manifest's checksum.",
            hint="Have the task pushed again with --force.",
        )
    for folder in remote.manifest.empty_folders if remote.manifest else []:
        (root / folder).mkdir(parents=True, exist_ok=True)


def write_packed_index(
    tree: Tree, manifest: Manifest | None, stored: Iterable[FileRecord | StoredFile]
) -> ContentDigest:
    """Add the manifest and SHA256SUMS to the stored files. Returns the unpacked side's totals."""
    sums, digest = {record.path: record.sha256 for record in stored}, ContentDigest()
    if manifest:
        digest.include(manifest.file_count, manifest.size, manifest.content)
        path = manifest_path(manifest.task)
        write_atomically(tree.packed / path, manifest.as_bytes())
        sums[path] = digest_of(tree.packed / path)
    write_atomically(tree.packed / SUMS, format_sums(sums))
    return digest


def open_packed(tree: Tree, task_id: str) -> RemoteSide:
    return find_remote_side(FolderStore(tree.packed).revision(), task_id, "public")


def packed_data_digest(tree: Tree, task_id: str, scratch: Path) -> str | None:
    """Compute what an earlier release did not record, by unpacking the description's shard."""
    remote = open_packed(tree, task_id)
    if remote.manifest is None:
        return None
    records = []
    for number, shard in enumerate(remote.manifest.shards):
        if shard.first <= DESCRIPTION <= shard.last:
            records += unpack_shard(remote, number, tree.packed / shard.path, scratch)
    return remote.version.data_digest or data_digest(remote.manifest.content, records)


def unpack_packed(tree: Tree, task_id: str, into: Path, is_stopped: Callable[[], bool]) -> None:
    """Write the side's plain files into a folder, unless `is_stopped` ends that early."""
    remote, digest = open_packed(tree, task_id), ContentDigest()

    def unpack_one(number: int) -> list[FileRecord]:
        shard = remote.shards[number]
        # With a manifest, checking the unpacked files is enough, and saves a second read.
        if not (remote.manifest or shard.is_at(tree.packed / shard.path)):
            raise shard.damaged(remote.revision.repo)
        return unpack_shard(remote, number, tree.packed / shard.path, into)

    def copy(path: str) -> FileRecord:
        blocks = read_blocks(tree.packed / remote.loose[path].path)
        return FileRecord(path, *write_blocks(f"{into}/{path}", blocks, FILE_MODE["public"]))

    shards = thread_map(unpack_one, range(len(remote.shards)))
    try:
        with closing(shards), closing(thread_map(copy, remote.loose)) as loose:
            for record in chain(chain.from_iterable(shards), loose):
                if is_stopped():
                    return
                digest.add(record)
        finish_unpacking(remote, into, digest)
    except (RepoError, FileNotFoundError):
        raise damaged_packed(tree) from None


def damaged_packed(tree: Tree) -> DataError:
    return DataError(f"The packed data in {tree.packed} is damaged.", hint=_how_to_repair(tree))


def _how_to_repair(tree: Tree) -> str:
    command = "pull" if was_pulled(tree) else "prepare"
    return f"Run `mlebench-hub {command} --task {tree.root.parent.name} --packed --force`."


def packed_records(tree: Tree) -> list[FileRecord]:
    """The files that SHA256SUMS lists, sorted. It states no sizes, so those on disk are used."""
    path, hint = tree.packed / SUMS, _how_to_repair(tree)
    if not path.is_file():
        raise DataError(f"{path} is missing.", hint=hint)
    sums, malformed = parse_sums(path.read_bytes())
    if malformed:
        raise DataError(f"{path} is damaged at the line {quote(malformed[0])}.", hint=hint)
    files = {name: tree.packed / safe_path(name) for name in sorted(sums)}
    return [
        FileRecord(name, file.stat().st_size if file.exists() else 0, sums[name])
        for name, file in files.items()
    ]
