"""Reading single files of a side, also out of `public.packed`, without unpacking the rest."""

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import lru_cache, partial

import zstandard

from mlebench_hub.common.files import as_stream
from mlebench_hub.common.lazy_files import DiskFolder, LazyFile, LazyFolder
from mlebench_hub.datadir.layout import Side, Tree
from mlebench_hub.datadir.manifest import Manifest
from mlebench_hub.errors import DataError
from mlebench_hub.formats import tar
from mlebench_hub.store.folder import FolderStore
from mlebench_hub.store.index import read_manifest
from mlebench_hub.store.packed import damaged_packed
from mlebench_hub.store.shards import decompressed


def files_of(tree: Tree, task_id: str, side: Side) -> LazyFolder | None:
    """None for an archive that was made by hand, which has no index."""
    if side == "private" or not tree.packed.is_dir():
        return DiskFolder(tree.side(side))
    manifest = read_manifest(FolderStore(tree.packed).revision(), task_id, "public")
    return PackedFiles(tree, manifest) if manifest else None


class PackedFiles:
    """The manifest tells which shard holds a path, so only that shard is read."""

    def __init__(self, tree: Tree, manifest: Manifest) -> None:
        self._tree, self._manifest = tree, manifest
        self._loose = {file.path.removeprefix(manifest.prefix): file for file in manifest.files}
        self._sizes_in = lru_cache(maxsize=4)(self._read_sizes)

    def get(self, path: str) -> LazyFile | None:
        if path in self._loose:
            return LazyFile.on_disk(self._tree.packed / self._loose[path].path, path)
        for shard in self._manifest.shards:
            if shard.first <= path <= shard.last and path in (sizes := self._sizes_in(shard.path)):
                return LazyFile(path, sizes[path], partial(self._blocks, shard.path, path))
        return None

    def names_in(self, folder: str) -> set[str]:
        prefix = f"{folder}/" if folder else ""

        def name_of(path: str) -> str | None:
            return path[len(prefix) :].partition("/")[0] if path.startswith(prefix) else None

        names = set(map(name_of, [*self._loose, *self._manifest.empty_folders]))
        for shard in self._manifest.shards:
            first, last = name_of(shard.first), name_of(shard.last)
            if first and first == last and shard.first.startswith(f"{prefix}{first}/"):
                names.add(first)  # the whole shard lies in that one folder
            elif first or last or shard.first < prefix < shard.last:
                names.update(map(name_of, self._sizes_in(shard.path)))
        return set(filter(None, names))

    def _read_sizes(self, shard: str) -> dict[str, int]:
        return {path: member.size for path, member in self._members(shard)}

    def _blocks(self, shard: str, path: str) -> Iterator[bytes]:
        with closing(self._members(shard)) as members:
            yield from next(member.blocks for name, member in members if name == path)

    def _members(self, shard: str) -> Generator[tuple[str, tar.Member], None, None]:
        try:
            with closing(decompressed(self._tree.packed / shard)) as blocks:
                for member in tar.read_members(as_stream(blocks)):
                    if not member.is_folder:
                        yield member.name.removeprefix(self._manifest.prefix), member
        except (ValueError, zstandard.ZstdError, DataError, FileNotFoundError):
            raise damaged_packed(self._tree) from None
