"""A repo in a folder, such as on a lab's shared disk.

A commit is gathered in a staging folder, renamed to `.committing` under the repo's lock, and then
moved into place. If that process is killed, the next one to take the lock completes the commit.
"""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from mlebench_hub.common.files import (
    digest_of,
    link_or_copy,
    safe_path,
    walk,
    write_atomically,
    write_blocks,
)
from mlebench_hub.common.lazy_files import LazyFile
from mlebench_hub.common.locks import exclusive
from mlebench_hub.common.permissions import group_rights, make_shared_folder, share_tree
from mlebench_hub.common.progress import Advance
from mlebench_hub.datadir.manifest import MANIFESTS, StoredFile
from mlebench_hub.errors import RepoError
from mlebench_hub.store.base import TAG_NAME, Edit, NoAccess, NoRevision, RepoFile, Visibility

PRIVATE_MODE = 0o770  # the lab's group may read it, and nobody else


class FolderStore:
    on_hub = False

    def __init__(self, root: Path) -> None:
        self.root = root
        self.name = str(root)

    def visibility(self) -> Visibility:
        return "private" if self.root.is_dir() else "missing"

    def make_writable(self, private: bool) -> None:
        make_shared_folder(self.root, PRIVATE_MODE if private else 0o777)
        if private and (mode := self.root.stat().st_mode) & 0o007:
            try:
                self.root.chmod(mode & ~0o007)
            except PermissionError:
                message = f"Every user of this machine can read {self.root}."
                raise RepoError(message, hint="Ask its owner to run chmod o-rwx on it.") from None
        if not os.access(self.root, os.W_OK):
            raise RepoError(f"You may not write to {self.root}.", hint="Ask its owner for access.")

    def revision(self, name: str | None = None) -> "FolderRevision":
        if not os.access(self.root, os.R_OK | os.X_OK):
            raise NoAccess(
                f"The folder {self.root} does not exist, or you may not read it.",
                hint="Check --repo, or ask its owner for access.",
            )
        if name in (None, "main"):
            return FolderRevision(self, self.root, None)
        tagged = self.root / ".tags" / str(name)
        if not re.fullmatch(TAG_NAME, str(name)) or not tagged.is_dir():
            raise NoRevision(f"{self.root} has no tag {name!r}.", hint="Check --revision.")
        return FolderRevision(self, tagged, name)

    @contextmanager
    def upload(self, task_id: str, scratch_parent: Path) -> Iterator["FolderUpload"]:
        staging = self.root / ".staging" / task_id
        make_shared_folder(staging.parent)
        with exclusive(staging.with_name(f"{task_id}.lock")):
            if staging.exists() and staging.stat().st_uid != os.geteuid():  # another user's try
                staging = staging.with_name(f"{task_id}.{os.geteuid()}")
            yield FolderUpload(self, staging)
            shutil.rmtree(staging, ignore_errors=True)

    def can_tag(self, name: str) -> bool:
        tagged = self.root / ".tags" / name
        return not tagged.exists() or _manifests_in(tagged) == _manifests_in(self.root)

    def tag(self, name: str) -> None:
        """Keep hard links to today's files. Commits replace files and never write into them."""
        tagged, partial = (
            self.root / ".tags" / name,
            self.root / ".tags" / f".partial-{os.geteuid()}",
        )
        with self.locked():
            if tagged.exists():
                return
            make_shared_folder(tagged.parent)
            shutil.rmtree(partial, ignore_errors=True)
            shutil.copytree(self.root, partial, copy_function=link_or_copy, ignore=self._dot_files)
            partial.rename(tagged)

    def _dot_files(self, folder: str, names: list[str]) -> list[str]:
        return [name for name in names if name.startswith(".") and Path(folder) == self.root]

    @contextmanager
    def locked(self) -> Iterator[None]:
        with exclusive(self.root / ".lock"):
            self.complete_commit()
            yield

    def wait_for_commit(self) -> None:
        if not (self.root / ".committing").exists():
            return
        if not os.access(self.root, os.W_OK):
            raise RepoError(
                f"A push to {self.root} is just finishing, or was killed at its very end.",
                hint="Try again in a minute, or have it pushed again.",
            )
        with self.locked():
            pass

    def complete_commit(self) -> None:
        committing = self.root / ".committing"
        if not committing.exists():
            return
        journal = committing / "journal.json"
        if journal.exists():
            steps = json.loads(journal.read_bytes())
            for path in steps["deletes"]:
                self._delete(path)
            for path in steps["moves"]:
                if (committing / "files" / path).exists():
                    make_shared_folder((self.root / path).parent)
                    (committing / "files" / path).replace(self.root / path)
            journal.unlink()
        shutil.rmtree(committing)

    def _delete(self, path: str) -> None:
        target = self.root / safe_path(path)
        if target.is_file():
            target.unlink()
        with suppress(OSError):  # the folders above it go only if they are empty
            os.removedirs(target.parent)


class FolderRevision:
    def __init__(self, store: FolderStore, root: Path, commit: str | None) -> None:
        self.store = store
        self.root = root
        self.repo = store.name
        self.commit = commit

    def files(
        self, prefix: str = "", recursive: bool = False, limit: int | None = None
    ) -> dict[str, RepoFile]:
        self.store.wait_for_commit()
        top = self.root / prefix
        if not top.is_dir():
            return {}
        entries = walk(top) if recursive else ((entry.name, entry) for entry in os.scandir(top))
        found = (  # a link to a folder is listed, so that a pull refuses it and does not skip it
            (prefix + path, entry.stat(follow_symlinks=entry.is_file()))
            for path, entry in entries
            if entry.is_file() or (recursive and entry.is_symlink())
        )
        return {
            path: RepoFile(path, info.st_size, modified=info.st_mtime_ns)
            for path, info in islice(found, limit)
        }

    def folders(self, prefix: str = "") -> list[str]:
        return sorted(path.name for path in (self.root / prefix).glob("*") if path.is_dir())

    def read(self, file: RepoFile) -> bytes:
        return (self.root / file.path).read_bytes()

    def at(self, commit: str) -> "FolderRevision":
        return self.store.revision(commit)

    @contextmanager
    def fetch(
        self, file: RepoFile, scratch: Path, advance: Advance, is_one_of_many: bool = False
    ) -> Iterator[Path]:
        path = self.root / file.path
        if path.resolve() != self.root.resolve() / file.path:  # it could lead to the labels
            raise RepoError(f"{path} is a link.", hint="Replace it with the file itself.")
        checked = path.stat() if path.exists() else None
        if not checked or not file.is_at(path):
            raise file.damaged(self.repo)
        yield path
        if not os.path.samestat(checked, path.stat()):  # what was used is not what was checked
            raise RepoError(f"A push replaced {path} meanwhile.", hint="Run the command again.")


class FolderUpload:
    max_files = sys.maxsize

    def __init__(self, store: FolderStore, staging: Path) -> None:
        self._store = store
        self._staging = staging
        self._paths: list[str] = []
        self.scratch = staging / "scratch"
        self.scratch.mkdir(parents=True, exist_ok=True)

    def add(self, files: Mapping[str, Path | LazyFile]) -> None:
        for path, local in files.items():
            staged = self._staging / "files" / path
            staged.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(local, LazyFile):
                write_blocks(str(staged), local.checked_blocks(), 0o666)
            elif local.is_relative_to(self.scratch):
                local.replace(staged)
            else:
                shutil.copyfile(local, staged)
            self._paths.append(path)

    def discard(self) -> None:
        self._paths.clear()
        shutil.rmtree(self._staging, ignore_errors=True)

    def add_if_uploaded(self, file: StoredFile) -> bool:
        staged = self._staging / "files" / file.path
        has_arrived = staged.is_file() and digest_of(staged) == file.sha256
        if has_arrived:
            self._paths.append(file.path)
        return has_arrived

    def waiting(self) -> list[str]:
        return list(self._paths)

    def commit(self, message: str, edit: Edit, paths: Sequence[str]) -> None:
        with self._store.locked():
            wanted = edit(self._store.revision())
            if wanted is None:
                return
            for path, content in wanted.writes.items():
                write_atomically(self._staging / "files" / path, content)
            journal = {"deletes": wanted.deletes, "moves": [*paths, *wanted.writes]}
            write_atomically(self._staging / "journal.json", json.dumps(journal).encode())
            share_tree(self._staging, group_rights(self._store.root))
            self._staging.rename(self._store.root / ".committing")
            self._store.complete_commit()


def _manifests_in(root: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in root.glob(f"{MANIFESTS}/*.json")}
