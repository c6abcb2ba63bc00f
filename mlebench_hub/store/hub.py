"""A dataset repo on the Hugging Face Hub."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub
import tenacity
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.errors import RemoteEntryNotFoundError, RepositoryNotFoundError
from huggingface_hub.utils.tqdm import tqdm

from mlebench_hub.common.progress import Advance
from mlebench_hub.store.base import (
    Change,
    NoRevision,
    RepoFile,
    Revision,
    Visibility,
    check_record_size,
)
from mlebench_hub.store.hub_errors import CommitConflict
from mlebench_hub.store.hub_requests import call, transfer

COMMIT_ATTEMPTS = 20


class HubStore:
    on_hub = True

    def __init__(self, name: str) -> None:
        self.name = name
        self.api = HfApi(library_name="mlebench-hub")
        # The last that was read at each path, since every commit reads all manifests.
        self.records: dict[str, tuple[RepoFile, bytes]] = {}

    def visibility(self) -> Visibility:
        def ask() -> Visibility:
            try:
                info = self.api.dataset_info(self.name, expand=["private"])
            except RepositoryNotFoundError:
                return "missing"
            return "private" if info.private else "public"

        return call(self.name, ask)

    def make_writable(self, private: bool) -> None:
        def ask() -> None:
            # A token may be allowed to write to a repo and not to create any.
            if self.visibility() == "missing":
                self.api.create_repo(self.name, repo_type="dataset", private=private, exist_ok=True)
            self.api.auth_check(self.name, repo_type="dataset", write=True)

        call(self.name, ask)

    def snapshot(self, revision: str | None = None) -> "HubSnapshot":
        info = call(
            self.name, lambda: self.api.dataset_info(self.name, revision=revision, expand=["sha"])
        )
        return HubSnapshot(self, str(info.sha))

    @contextmanager
    def upload(self, task_id: str, scratch_parent: Path) -> Iterator["HubUpload"]:
        with tempfile.TemporaryDirectory(dir=scratch_parent) as scratch:
            yield HubUpload(self, Path(scratch))

    def can_tag(self, name: str) -> bool:
        try:
            return self.snapshot(name).commit == self.snapshot().commit
        except NoRevision:
            return True

    def tag(self, name: str) -> None:
        call(
            self.name,
            lambda: self.api.create_tag(self.name, tag=name, repo_type="dataset", exist_ok=True),
        )


class HubSnapshot:
    def __init__(self, store: HubStore, commit: str) -> None:
        self._store = store
        self._listings: dict[tuple[str, bool], list[RepoFile]] = {}
        self.repo = store.name
        self.commit = commit

    def files(self, folder: str = "", recursive: bool = False) -> list[RepoFile]:
        def ask() -> list[RepoFile]:
            entries = self._store.api.list_repo_tree(
                self.repo,
                folder or None,
                recursive=recursive,
                revision=self.commit,
                repo_type="dataset",
            )
            try:
                return [
                    _described(entry)
                    for entry in entries
                    if isinstance(entry, huggingface_hub.RepoFile)
                ]
            except RemoteEntryNotFoundError:
                return []

        if (folder, recursive) not in self._listings:
            self._listings[folder, recursive] = call(self.repo, ask)
        return self._listings[folder, recursive]

    def read(self, file: RepoFile) -> bytes:
        check_record_size(file, self.repo)
        known, content = self._store.records.get(file.path, (None, b""))
        if known != file:
            with (
                tempfile.TemporaryDirectory() as scratch,
                self.fetch(file, Path(scratch), lambda _: None) as path,
            ):
                content = path.read_bytes()
            self._store.records[file.path] = file, content
        return content

    @contextmanager
    def fetch(self, file: RepoFile, scratch: Path, advance: Advance) -> Iterator[Path]:
        """Download to a folder of its own: the client's cache would keep a second copy."""
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            yield transfer(self.repo, lambda: self._download(file, folder, advance))

    def _download(self, file: RepoFile, folder: str, advance: Advance) -> Path:
        downloaded = self._store.api.hf_hub_download(
            self.repo,
            file.path,
            repo_type="dataset",
            revision=self.commit,
            local_dir=folder,
            cache_dir=folder,
            tqdm_class=_bar_that_tells(advance),
        )
        path = Path(downloaded)
        if not file.is_at(path):  # the client checks only the length
            path.unlink()
            raise file.damaged(self.repo)
        return path


class HubUpload:
    def __init__(self, store: HubStore, scratch: Path) -> None:
        self._store = store
        self._additions: list[CommitOperationAdd] = []
        self.scratch = scratch

    def add(self, files: Mapping[str, Path]) -> None:
        repo, api = self._store.name, self._store.api
        additions = [CommitOperationAdd(path, local) for path, local in files.items()]
        transfer(repo, lambda: api.preupload_lfs_files(repo, additions, repo_type="dataset"))
        self._additions += additions
        for addition, local in zip(additions, files.values(), strict=True):
            # The client lets go of what it has uploaded. Small files travel in the commit.
            if addition.path_or_fileobj == b"" and local.is_relative_to(self.scratch):
                local.unlink()

    def add_again(self, path: str, sha256: str) -> bool:
        """Never: the Hub knows bytes that it has, so adding the file anew sends none of them."""
        return False

    def commit(self, message: str, change: Callable[[Revision], Change | None]) -> None:
        until_first = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(CommitConflict),
            wait=tenacity.wait_random(0, 1),
            stop=tenacity.stop_after_attempt(COMMIT_ATTEMPTS),
            reraise=True,
        )
        until_first(call, self._store.name, lambda: self._commit_on_head(message, change))

    def _commit_on_head(self, message: str, change: Callable[[Revision], Change | None]) -> None:
        """A commit can land and still fail, so each try first looks at the head."""
        head = self._store.snapshot()
        if wanted := change(head):
            writes = [CommitOperationAdd(path, content) for path, content in wanted.writes.items()]
            deletes = [CommitOperationDelete(path, is_folder=False) for path in wanted.deletes]
            self._store.api.create_commit(
                self._store.name,
                [*deletes, *self._additions, *writes],
                commit_message=message,
                repo_type="dataset",
                parent_commit=head.commit,
            )


def _bar_that_tells(advance: Advance) -> type[tqdm]:
    """The client reports a download's progress only to a bar of its own."""

    class Bar(tqdm):
        def __init__(self, name: str | None = None, **options: Any) -> None:
            super().__init__(name=name, **options)  # type: ignore[no-untyped-call]
            self._is_of_the_file = not str(name).endswith(".transfer")  # Xet has a second bar

        def update(self, n: float | None = 1) -> None:
            super().update(n)
            if n and self._is_of_the_file:
                advance(int(n))

    return Bar


def _described(entry: huggingface_hub.RepoFile) -> RepoFile:
    if entry.lfs:
        return RepoFile(entry.path, entry.size, sha256=entry.lfs.sha256)
    return RepoFile(entry.path, entry.size, git_id=entry.blob_id)
