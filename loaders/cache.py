"""What loading keeps on disk: Arrow files, and the unpacked archives of media.

An entry is named after the sizes and times of the files that it was made from, so it is never
found again once they change. It is built under another name and renamed, so it is never partial.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from mlebench_hub import __version__
from mlebench_hub.common.files import write_atomically
from mlebench_hub.common.locks import exclusive
from mlebench_hub.common.permissions import group_rights, make_shared_folder, share_tree
from mlebench_hub.common.space import require_space
from mlebench_hub.errors import DataError
from mlebench_hub.loaders.folder import RESTORE_HINT

# Fills a new folder, and returns the files and folders that it was made from.
Build = Callable[[Path], Iterable[Path]]


class Cache:
    """The entries for one `public/` folder. `content` is its digest, where that is known."""

    def __init__(self, root: Path, public: Path, content: str | None) -> None:
        self.root = root / _digest(str(public))
        self._content = content

    def tables(self, settings: object, build: Build) -> Path:
        return self._entry(f"tables-{_digest([__version__, repr(settings)])}", build)

    def unpacked(self, archive: Path) -> Path:
        return self._entry(archive.name, lambda into: _unpack(archive, into))

    def _entry(self, name: str, build: Build) -> Path:
        home = self.root / name
        if found := self._find(home):
            return found
        make_shared_folder(self.root)
        with exclusive(self.root / f"{name}.lock"):
            if found := self._find(home):
                return found
            shutil.rmtree(home, ignore_errors=True)  # out of date, or left by a killed process
            partial = home / f"partial-{os.getuid()}"  # another user's may be impossible to delete
            make_shared_folder(partial)
            try:
                inputs = sorted(map(str, build(partial)))
                entry = partial.rename(home / self._state_of(inputs))
            finally:
                shutil.rmtree(partial, ignore_errors=True)
            write_atomically(home / "inputs.json", json.dumps(inputs).encode())
            share_tree(home, group_rights(self.root))
            return entry

    def _find(self, home: Path) -> Path | None:
        try:
            entry = home / self._state_of(json.loads((home / "inputs.json").read_bytes()))
        except (FileNotFoundError, ValueError):
            return None
        return entry if entry.is_dir() else None

    def _state_of(self, inputs: list[str]) -> str:
        states = [Path(path).stat() for path in inputs]
        return _digest([self._content, *((state.st_size, state.st_mtime_ns) for state in states)])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def _unpack(archive: Path, into: Path) -> list[Path]:
    from mlebench_hub.prepare.archive_sizes import unpacked_space
    from mlebench_hub.prepare.storage import ZipStorage
    from mlebench_hub.prepare.unpacking import unpack_7z, unpack_tar, unpack_zip

    with archive.open("rb") as stream:
        needed = unpacked_space(archive.name, archive.stat().st_size, stream)
    require_space(into, needed, f"Unpacking {archive} into the cache", "HF_DATASETS_CACHE")
    try:
        if archive.suffix == ".zip":
            unpack_zip(ZipStorage(archive, str(archive)), into, 0o666, archive.name)
        elif archive.suffix == ".7z":
            unpack_7z(archive, into, str(archive))
        else:
            unpack_tar(archive.open("rb"), into, str(archive))
    except DataError as error:
        raise DataError(error.message, hint=RESTORE_HINT) from None
    return [archive]
