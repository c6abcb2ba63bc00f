"""What pushing and pulling need from a repo, be it on the Hub or in a folder."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from mlebench_hub.common.files import digest_of, read_blocks
from mlebench_hub.common.progress import Advance
from mlebench_hub.errors import RepoError

LARGEST_RECORD = 256 << 20  # a manifest, a card or SHA256SUMS

TAG_NAME = r"\w([\w-]|\.(?=\w))*"  # safe both in git and as a folder

Visibility = Literal["missing", "private", "public"]


class NoAccess(RepoError):
    """The repo does not exist, or is not ours to read. The Hub does not say which."""


class NoRevision(RepoError):
    """The repo has no such tag, branch or commit."""


class Damaged(RepoError):
    """A file's bytes are not those that the repo states."""


@dataclass(frozen=True)
class RepoFile:
    """A file in a repo, with whichever digest of it is known."""

    path: str
    size: int
    sha256: str | None = None
    git_id: str | None = None  # all that the Hub knows of a small file
    modified: int | None = None  # all that a folder knows of any file

    def is_at(self, path: Path) -> bool:
        """Whether a local file has these bytes, as far as can be told."""
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        if self.sha256:
            return digest_of(path) == self.sha256
        return not self.git_id or _git_id(path, self.size, len(self.git_id)) == self.git_id

    def damaged(self, repo: str) -> Damaged:
        return Damaged(
            f"{self.path} in {repo} does not match its checksum.",
            hint="Run the command again; if that fails too, have the task pushed with --force.",
        )


@dataclass(frozen=True)
class Change:
    """The small files that complete a commit, and the files that it removes."""

    writes: Mapping[str, bytes]
    deletes: list[str]


class Revision(Protocol):
    """A repo at one commit."""

    @property
    def repo(self) -> str: ...

    @property
    def commit(self) -> str | None: ...

    def files(self, folder: str = "", recursive: bool = False) -> list[RepoFile]:
        """The files in a folder; none if there is no such folder."""

    def read(self, file: RepoFile) -> bytes: ...

    def fetch(
        self, file: RepoFile, scratch: Path, advance: Advance
    ) -> AbstractContextManager[Path]:
        """A local path with the file's checked bytes. It may be moved if it lies in `scratch`.

        `advance` hears of the bytes that are downloaded, also of those of a failed try.
        """


class Upload(Protocol):
    """One task on its way into a repo. Readers see none of it before `commit`."""

    @property
    def scratch(self) -> Path:
        """A folder for this task alone, which may still hold what a killed push left there."""

    def add(self, files: Mapping[str, Path]) -> None:
        """Send files, by their path in the repo. Those in `scratch` are used up."""

    def add_again(self, path: str, sha256: str) -> bool:
        """Add a file that a killed push sent, if it is known to have arrived."""

    def commit(self, message: str, change: Callable[[Revision], Change | None]) -> None:
        """Publish in one step. `change` sees the head that it lands on; None means it is there."""


class Store(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def on_hub(self) -> bool: ...

    def visibility(self) -> Visibility: ...

    def make_writable(self, private: bool) -> None:
        """Create the repo if it is missing, and check that we may write to it."""

    def snapshot(self, revision: str | None = None) -> Revision: ...

    def upload(self, task_id: str, scratch_parent: Path) -> AbstractContextManager[Upload]: ...

    def can_tag(self, name: str) -> bool:
        """Whether a tag is free, or names the head already."""

    def tag(self, name: str) -> None:
        """Name the head. A tag that exists is never moved."""


def check_record_size(file: RepoFile, repo: str) -> None:
    if file.size > LARGEST_RECORD:
        raise RepoError(
            f"{file.path} in {repo} is over the limit of 256 MiB.", hint="Check --repo."
        )


def _git_id(path: Path, size: int, digits: int) -> str:
    digest = hashlib.new(
        "sha1" if digits == 40 else "sha256", b"blob %d\0" % size, usedforsecurity=False
    )
    for block in read_blocks(path):
        digest.update(block)
    return digest.hexdigest()
