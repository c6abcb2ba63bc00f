"""What a repo offers of one side of a task, with a manifest or made by hand."""

import hashlib
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from mlebench_hub.common.files import (
    safe_path,
)
from mlebench_hub.datadir.layout import Side
from mlebench_hub.datadir.manifest import (
    Manifest,
    StoredFile,
    shard_path,
    side_prefix,
)
from mlebench_hub.datadir.stamps import (
    DataVersion,
    Origin,
)
from mlebench_hub.errors import RepoError
from mlebench_hub.store.base import NoAccess, NoRevision, RepoFile, Revision, Store
from mlebench_hub.store.index import read_manifest, read_sums

log = logging.getLogger(__name__)
# An archive made by hand states no size. No real task's compresses anything like this well.
MOST_EXPANSION = 1000
ALWAYS_ALLOWED = 1_000_000_000
MOST_FILES = 20_000_000


@dataclass(frozen=True)
class RemoteSide:
    snapshot: Revision
    task_id: str
    side: Side
    loose: dict[str, RepoFile]  # by path within the side
    shards: list[RepoFile]
    manifest: Manifest | None = None

    @property
    def extras(self) -> list[RepoFile]:
        return [_in_repo(file) for file in self.manifest.extras] if self.manifest else []

    @property
    def version(self) -> DataVersion:
        """A repo made by hand is taken for the published benchmark."""
        return self.manifest.version if self.manifest else DataVersion()

    @property
    def stored_size(self) -> int:
        return sum(file.size for file in (*self.loose.values(), *self.shards))

    @property
    def origin(self) -> Origin:
        digest = self.manifest.content if self.manifest else self.stored_digest
        return Origin(repo=self.snapshot.repo, commit=self.snapshot.commit, digest=digest)

    @property
    def stored_digest(self) -> str:
        """Changes with any stored file, or with how the side is cut into shards."""
        files = sorted(
            (*self.loose.values(), *self.shards, *self.extras), key=lambda file: file.path
        )
        lines = (
            f"{file.sha256 or file.git_id or file.modified} {file.size} {file.path}\n"
            for file in files
        )
        return hashlib.sha256("".join(lines).encode()).hexdigest()


def pin_commits(
    stores: Mapping[Side, Store], revision: str | None
) -> tuple[dict[Side, Revision], str | None]:
    """Fix one commit of each repo, so that a push meanwhile cannot mix into the pull.

    If only the data can be read, the second result says why the labels cannot.
    """
    why_no_labels = None
    snapshots: dict[Side, Revision] = {}
    lacking: dict[Side, NoRevision] = {}
    for side, store in stores.items():
        try:
            snapshots[side] = store.snapshot(revision)
        except NoRevision as error:
            lacking[side] = error
        except NoAccess as error:
            if "public" not in stores or side == "public":
                raise
            why_no_labels = str(error)
    for side, refusal in lacking.items():
        # A commit's id belongs to one repo. The other's head serves if it has the same version.
        if not snapshots or not re.fullmatch("[0-9a-f]{7,40}", revision or ""):
            raise refusal
        log.warning("%s has no commit %s, so its newest is used.", stores[side].name, revision)
        snapshots[side] = stores[side].snapshot()
    return snapshots, why_no_labels


def find_remote_side(snapshot: Revision, task_id: str, side: Side) -> RemoteSide:
    manifest = read_manifest(snapshot, task_id, side)
    if manifest is None:
        by_hand = _made_by_hand(snapshot, task_id, side)
        # In a folder, what was listed may have been the first files of a commit.
        manifest = read_manifest(snapshot, task_id, side)
        if manifest is None:
            return by_hand
    prefix = side_prefix(task_id, side)
    loose = {file.path.removeprefix(prefix): _in_repo(file) for file in manifest.files}
    return RemoteSide(
        snapshot, task_id, side, loose, [_in_repo(shard) for shard in manifest.shards], manifest
    )


def _in_repo(file: StoredFile) -> RepoFile:
    return RepoFile(file.path, file.size, file.sha256)


def _made_by_hand(snapshot: Revision, task_id: str, side: Side) -> RemoteSide:
    sums = read_sums(snapshot)
    top = {file.path: file for file in snapshot.files()}

    def checked(file: RepoFile) -> RepoFile:
        return replace(file, sha256=sums.get(file.path, file.sha256))

    if shard_path(task_id) in top:
        return RemoteSide(snapshot, task_id, side, {}, [checked(top[shard_path(task_id)])])
    for folder in (f"{task_id}/{side}", f"{task_id}/prepared/{side}"):
        if files := snapshot.files(folder, recursive=True):
            _check_complete(
                snapshot, {path for path in sums if path.startswith(f"{folder}/")}, files
            )
            loose = {
                safe_path(file.path.removeprefix(f"{folder}/")): checked(file) for file in files
            }
            return RemoteSide(snapshot, task_id, side, loose, [])
    raise RepoError(
        f"{snapshot.repo} does not have this task.",
        hint=f"Check --repo, or have it pushed: `mlebench-hub push --task {task_id}`.",
    )


def _check_complete(snapshot: Revision, listed: set[str], files: list[RepoFile]) -> None:
    if missing := sorted(listed - {file.path for file in files}):
        raise RepoError(
            f"{snapshot.repo} lacks {missing[0]}, which its SHA256SUMS lists.",
            hint="Ask whoever keeps the repo to finish the upload.",
        )


def most_unpacked_size(archive: RepoFile) -> int:
    """The bound for an archive without a manifest."""
    return MOST_EXPANSION * archive.size + ALWAYS_ALLOWED
