"""A dataset repo on the Hugging Face Hub."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, cast

import tenacity
from huggingface_hub import (
    CommitOperationAdd,
    CommitOperationDelete,
    HfApi,
    get_session,
    hf_hub_url,
)
from huggingface_hub import RepoFile as HubFile
from huggingface_hub.errors import RemoteEntryNotFoundError, RepositoryNotFoundError
from huggingface_hub.lfs import UploadInfo
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]
from huggingface_hub.utils.tqdm import tqdm

from mlebench_hub.common.lazy_files import LazyFile, SeekableReader
from mlebench_hub.common.progress import Advance
from mlebench_hub.datadir.manifest import StoredFile
from mlebench_hub.store.base import Edit, NoRevision, RepoFile, Visibility
from mlebench_hub.store.hub_requests import CommitConflict, call, transfer

COMMIT_ATTEMPTS = 20
MAX_CACHED_ENTRIES = 20_000  # of a listing; a batch would otherwise keep millions
MAX_SMALL_FILE_SIZE = 10_000_000


class HubStore:
    on_hub = True

    def __init__(self, name: str) -> None:
        self.name = name
        self.api = HfApi(library_name="mlebench-hub")
        # The content last read at each path is cached, because every commit reads all manifests.
        self.cache: dict[str, tuple[RepoFile, bytes]] = {}

    def visibility(self) -> Visibility:
        def request() -> Visibility:
            try:
                info = self.api.dataset_info(self.name, expand=["private"])
            except RepositoryNotFoundError:
                return "missing"
            return "private" if info.private else "public"

        return call(self.name, request, is_read=True)

    def make_writable(self, private: bool) -> None:
        def request() -> None:
            # A token may be allowed to write to a repo and not to create any.
            if self.visibility() == "missing":
                self.api.create_repo(self.name, repo_type="dataset", private=private, exist_ok=True)
            self.api.auth_check(self.name, repo_type="dataset", write=True)

        call(self.name, request)

    def revision(self, name: str | None = None) -> "HubRevision":
        request = partial(self.api.dataset_info, self.name, revision=name, expand=["sha"])
        return HubRevision(self, str(call(self.name, request, is_read=True).sha))

    @contextmanager
    def upload(self, task_id: str, scratch_parent: Path) -> Iterator["HubUpload"]:
        with tempfile.TemporaryDirectory(dir=scratch_parent) as scratch:
            yield HubUpload(self, Path(scratch))

    def can_tag(self, name: str) -> bool:
        try:
            return self.revision(name).commit == self.revision().commit
        except NoRevision:
            return True

    def tag(self, name: str) -> None:
        request = partial(self.api.create_tag, tag=name, repo_type="dataset", exist_ok=True)
        call(self.name, lambda: request(self.name))


class HubRevision:
    def __init__(self, store: HubStore, commit: str) -> None:
        self._store = store
        self._listings: dict[tuple[str, bool, int | None], list[RepoFile | str]] = {}
        self.repo = store.name
        self.commit: str | None = commit

    def files(
        self, prefix: str = "", recursive: bool = False, limit: int | None = None
    ) -> dict[str, RepoFile]:
        return {
            one.path: one
            for one in self._entries(prefix, recursive, limit)
            if isinstance(one, RepoFile)
        }

    def folders(self, prefix: str = "") -> list[str]:
        return sorted(one for one in self._entries(prefix, False, None) if isinstance(one, str))

    def _entries(self, prefix: str, recursive: bool, limit: int | None) -> list[RepoFile | str]:
        if (key := (prefix, recursive, limit)) in self._listings:
            return self._listings[key]
        listed = partial(self._list, prefix.rstrip("/"), recursive)
        entries = call(self.repo, lambda: list(islice(listed(), limit)), is_read=True)
        if len(entries) <= MAX_CACHED_ENTRIES:
            self._listings[key] = entries
        return entries

    def _list(self, folder: str, recursive: bool) -> Iterator[RepoFile | str]:
        """The files, and the names of the folders unless it is recursive."""
        list_tree = partial(self._store.api.list_repo_tree, self.repo, repo_type="dataset")
        with suppress(RemoteEntryNotFoundError):
            for entry in list_tree(folder or None, recursive=recursive, revision=self.commit):
                if isinstance(entry, HubFile) and entry.lfs:
                    yield RepoFile(entry.path, entry.size, sha256=entry.lfs.sha256)
                elif isinstance(entry, HubFile):
                    yield RepoFile(entry.path, entry.size, git_id=entry.blob_id)
                elif not recursive:
                    yield entry.path.rpartition("/")[2]

    def read(self, file: RepoFile) -> bytes:
        known, content = self._store.cache.get(file.path, (None, b""))
        if known != file:
            content = self._get(file)
            self._store.cache[file.path] = file, content
        return content

    def at(self, commit: str) -> "HubRevision":
        return self._store.revision(commit)

    @contextmanager
    def fetch(
        self, file: RepoFile, scratch: Path, advance: Advance, is_one_of_many: bool = False
    ) -> Iterator[Path]:
        """Download to a folder of its own: the client's cache would keep a second copy."""
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            if is_one_of_many and file.size <= MAX_SMALL_FILE_SIZE:
                (path := Path(folder, "file")).write_bytes(self._get(file))
                yield path
            else:
                yield transfer(
                    self.repo, lambda: self._download(file, folder, advance), is_read=True
                )

    def _get(self, file: RepoFile) -> bytes:
        """One request and no file on disk, where the client's download takes two and several.

        The Hub redirects this to a signed link for LFS and Xet files alike, and the session sends
        the token to no other host.
        """

        def request() -> bytes:
            url = hf_hub_url(self.repo, file.path, repo_type="dataset", revision=self.commit)
            headers = build_hf_headers(library_name=self._store.api.library_name)
            response = get_session().get(url, headers=headers, follow_redirects=True)
            hf_raise_for_status(response)
            if not file.has_content([response.content]):
                raise file.damaged(self.repo)
            return response.content

        return transfer(self.repo, request, is_read=True)

    def _download(self, file: RepoFile, folder: str, advance: Advance) -> Path:
        downloaded = self._store.api.hf_hub_download(
            self.repo,
            file.path,
            repo_type="dataset",
            revision=self.commit,
            local_dir=folder,
            cache_dir=folder,
            tqdm_class=_progress_bar_class(advance),
        )
        path = Path(downloaded)
        if not file.is_at(path):  # the client checks only the length
            path.unlink()
            raise file.damaged(self.repo)
        return path


class HubUpload:
    max_files = 100  # as the Hub advises: a larger commit may time out every time

    def __init__(self, store: HubStore, scratch: Path) -> None:
        self._store = store
        self._additions: dict[str, CommitOperationAdd] = {}
        self.scratch = scratch

    def add(self, files: Mapping[str, Path | LazyFile]) -> None:
        repo, api = self._store.name, self._store.api
        additions = [_addition(path, local) for path, local in files.items()]
        transfer(repo, lambda: api.preupload_lfs_files(repo, additions, repo_type="dataset"))
        self._additions.update(zip(files, additions, strict=True))
        for addition, local in zip(additions, files.values(), strict=True):
            # The client clears the path of a file it has uploaded. Small files go in the commit.
            is_sent = addition.path_or_fileobj == b""
            if isinstance(local, LazyFile):
                if not is_sent:  # a fault in it must show before anything is published
                    addition.path_or_fileobj = b"".join(local.checked_blocks())
            elif is_sent and local.is_relative_to(self.scratch):
                local.unlink()

    def discard(self) -> None:
        """Nobody can read an upload that no commit names, and the Hub deletes it in time."""
        self._additions.clear()

    def add_if_uploaded(self, file: StoredFile) -> bool:
        """Not needed here: adding a file again sends none of the bytes that the Hub has."""
        return False

    def waiting(self) -> list[str]:
        return list(self._additions)

    def commit(self, message: str, edit: Edit, paths: Sequence[str]) -> None:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(CommitConflict),
            wait=tenacity.wait_random(0, 1),
            stop=tenacity.stop_after_attempt(COMMIT_ATTEMPTS),
            reraise=True,
        )
        retrying(call, self._store.name, lambda: self._commit_on_head(message, edit, paths))
        for path in paths:
            del self._additions[path]

    def _commit_on_head(self, message: str, edit: Edit, paths: Sequence[str]) -> None:
        """A commit can succeed and still report an error, so each attempt checks the head first."""
        head = self._store.revision()
        if wanted := edit(head):
            writes = [CommitOperationAdd(path, content) for path, content in wanted.writes.items()]
            deletes = [CommitOperationDelete(path, is_folder=False) for path in wanted.deletes]
            self._store.api.create_commit(
                self._store.name,
                [*deletes, *(self._additions[path] for path in paths), *writes],
                commit_message=message,
                repo_type="dataset",
                parent_commit=head.commit,
            )


def _addition(path: str, local: Path | LazyFile) -> CommitOperationAdd:
    if isinstance(local, Path):
        return CommitOperationAdd(path, local)
    # Given the stream at once, the client would read all of it for a digest that we know.
    addition, stream = CommitOperationAdd(path, b""), SeekableReader(local)
    addition.upload_info = UploadInfo(local.size, stream.read(512), bytes.fromhex(local.digest()))
    addition.path_or_fileobj = cast(BinaryIO, stream)
    stream.seek(0)
    return addition


def _progress_bar_class(advance: Advance) -> type[tqdm]:
    """The client reports a download's progress only to a bar of its own."""

    class Bar(tqdm):
        def __init__(self, name: str | None = None, **options: Any) -> None:
            super().__init__(name=name, **options)  # type: ignore[no-untyped-call]
            self._is_main_bar = not str(name).endswith(".transfer")  # Xet has a second bar

        def update(self, n: float | None = 1) -> None:
            super().update(n)
            if n and self._is_main_bar:
                advance(int(n))

    return Bar
