"""What pushing and pulling need from a repo, on the Hub or in a folder."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from mlebench_hub.common.files import read_blocks
from mlebench_hub.common.lazy_files import LazyFile
from mlebench_hub.common.progress import Advance
from mlebench_hub.datadir.manifest import StoredFile
from mlebench_hub.errors import RepoError

TAG_NAME = r"\w([\w-]|\.(?=\w))*"  # safe both in git and as a folder

Visibility = Literal["missing", "private", "public"]


class NoAccess(RepoError):
    """The repo does not exist, or we may not read it. The Hub does not say which."""


class NoRevision(RepoError):
    """The repo has no such tag, branch or commit."""


class ChecksumMismatch(RepoError):
    """A file's bytes are not those that the repo states."""


@dataclass(frozen=True, slots=True)
class RepoFile:
    """A file in a repo, with whichever digest of it is known."""

    path: str
    size: int
    sha256: str | None = None
    git_id: str | None = None  # the Hub has no SHA-256 of a small file
    modified: int | None = None  # a folder has no digests, only timestamps

    def is_at(self, path: Path) -> bool:
        """Whether a local file has these bytes, as far as can be told."""
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        return self.has_content(read_blocks(path))

    def has_content(self, blocks: Iterable[bytes]) -> bool:
        """Whether the bytes have the file's digest. Without one, they are not read."""
        if not (wanted := self.sha256 or self.git_id):
            return True
        header = b"" if self.sha256 else b"blob %d\0" % self.size
        digest = hashlib.new(
            "sha1" if len(wanted) == 40 else "sha256", header, usedforsecurity=False
        )
        for block in blocks:
            digest.update(block)
        return digest.hexdigest() == wanted

    def damaged(self, repo: str) -> ChecksumMismatch:
        return ChecksumMismatch(
            f"{self.path} in {repo} does not match its checksum.",
            hint="Run the command again; if that fails too, have the task pushed with --force.",
        )


@dataclass(frozen=True)
class CommitChanges:
    """The small files that complete a commit, and the files that it removes."""

    writes: Mapping[str, bytes]
    deletes: list[str]


class Revision(Protocol):
    """A repo at one commit."""

    repo: str
    commit: str | None

    def files(
        self, prefix: str = "", recursive: bool = False, limit: int | None = None
    ) -> dict[str, RepoFile]:
        """The files in a folder such as `manifests/`, by path; none if there is no such folder."""

    def folders(self, prefix: str = "") -> list[str]:
        """The names of the folders directly in a folder, sorted."""

    def read(self, file: RepoFile) -> bytes: ...

    def at(self, commit: str) -> "Revision":
        """The same repo at another commit."""

    def fetch(
        self, file: RepoFile, scratch: Path, advance: Advance, is_one_of_many: bool = False
    ) -> AbstractContextManager[Path]:
        """A local path with the file's checked bytes. It may be moved if it lies in `scratch`.

        `advance` is called with the bytes downloaded, including those of failed attempts.
        `is_one_of_many` asks for as few requests as possible.
        """


# Gets a repo's head and returns what to commit on it, or None if there is nothing to do.
Edit = Callable[[Revision], CommitChanges | None]


class Upload(Protocol):
    """One task on its way into a repo. Readers see none of it before `commit`."""

    scratch: Path  # a folder for this task alone; it may still hold what a killed push left
    max_files: int  # that one commit may add or delete

    def add(self, files: Mapping[str, Path | LazyFile]) -> None:
        """Send files, by their path in the repo. Those in `scratch` are moved or deleted."""

    def discard(self) -> None:
        """Drop all that is waiting, also from a killed push."""

    def add_if_uploaded(self, file: StoredFile) -> bool:
        """Add a file that a killed push sent, if it is known to have arrived."""

    def waiting(self) -> list[str]:
        """The paths that were added and are not committed yet, in the order of adding."""

    def commit(self, message: str, edit: Edit, paths: Sequence[str]) -> None:
        """Publish these waiting files and the edit in one step."""


class Store(Protocol):
    name: str
    on_hub: bool

    def visibility(self) -> Visibility: ...

    def make_writable(self, private: bool) -> None:
        """Create the repo if it is missing, and check that we may write to it."""

    def revision(self, name: str | None = None) -> Revision:
        """The repo at a tag, branch or commit. The default is its head."""

    def upload(self, task_id: str, scratch_parent: Path) -> AbstractContextManager[Upload]: ...

    def can_tag(self, name: str) -> bool:
        """Whether a tag is free, or names the head already."""

    def tag(self, name: str) -> None:
        """Tag the head. A tag that exists is never moved."""
