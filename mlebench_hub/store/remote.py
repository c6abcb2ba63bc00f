"""One side of a task as a repo holds it: with a manifest, or uploaded by hand."""

import hashlib
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from mlebench_hub.common.files import FileRecord, safe_path
from mlebench_hub.datadir.layout import Side, Tree
from mlebench_hub.datadir.manifest import (
    Manifest,
    StoredFile,
    extras_prefix,
    shard_path,
    side_prefix,
)
from mlebench_hub.datadir.stamps import DESCRIPTION, DataVersion, Origin, Stamp, data_digest
from mlebench_hub.errors import RepoError
from mlebench_hub.store.base import NoAccess, NoRevision, RepoFile, Revision, Store
from mlebench_hub.store.index import read_manifest, read_small_file, read_state, read_sums
from mlebench_hub.store.selection import Amount

log = logging.getLogger(__name__)

COPY_FOLDER = "data/"  # of a one-repo copy
FINISH_THE_PUSH = "Try again when it has ended. If it failed, have the task pushed again."


class NoTask(RepoError):
    """The repo has neither a manifest of the task, nor files that were uploaded by hand."""


@dataclass(frozen=True)
class RemoteSide:
    revision: Revision
    task_id: str
    side: Side
    loose: dict[str, RepoFile]  # by path within the side
    shards: list[RepoFile]
    extras: dict[str, RepoFile]  # by name
    manifest: Manifest | None = None
    copied_version: DataVersion | None = None  # only in a one-repo copy

    @property
    def is_copy(self) -> bool:
        return self.copied_version is not None

    @cached_property
    def prefix(self) -> str:
        """What comes before the side's own paths in the repo."""
        name = next(iter(self.loose), None)
        return (
            self.loose[name].path.removesuffix(name)
            if name
            else side_prefix(self.task_id, self.side)
        )

    @property
    def version(self) -> DataVersion:
        """A repo made by hand counts as the published benchmark."""
        if not self.manifest:
            return self.copied_version or DataVersion()
        version, text = self.manifest.version, self.loose.get(DESCRIPTION)
        if self.side == "public" and version.data_digest is None and text and text.sha256:
            record = FileRecord(DESCRIPTION, text.size, text.sha256)
            digest = data_digest(self.manifest.content, [record])
            return version.model_copy(update={"data_digest": digest})
        return version

    @property
    def totals(self) -> Amount | None:
        """Of the side's files. None for an archive made by hand, which does not state them."""
        if self.manifest:
            return Amount(self.manifest.file_count, self.manifest.size)
        return None if self.shards else Amount(len(self.loose), self.stored_size)

    @property
    def stored(self) -> list[RepoFile]:
        return [*self.loose.values(), *self.shards, *self.extras.values()]

    @property
    def stored_size(self) -> int:
        return sum(file.size for file in (*self.loose.values(), *self.shards))

    @property
    def origin(self) -> Origin:
        digest = self.manifest.content if self.manifest else self.stored_digest
        return Origin(repo=self.revision.repo, commit=self.revision.commit, digest=digest)

    @cached_property
    def stored_digest(self) -> str:
        """Changes with any stored file, or with how the side is cut into shards."""
        digest = hashlib.sha256()
        for file in sorted(self.stored, key=lambda file: file.path):
            identity = file.sha256 or file.git_id or file.modified
            digest.update(f"{identity} {file.size} {file.path}\n".encode())
        return digest.hexdigest()


def pin_commits(
    stores: Mapping[Side, Store], revision: str | None
) -> tuple[dict[Side, Revision], str | None]:
    """Choose one commit of each repo, so that a concurrent push cannot affect the pull.

    If only the data can be read, the second result says why the labels cannot.
    """
    labels_error = None
    revisions: dict[Side, Revision] = {}
    not_found: dict[Side, NoRevision] = {}
    for side, store in stores.items():
        try:
            revisions[side] = store.revision(revision)
        except NoRevision as error:
            not_found[side] = error
        except NoAccess as error:
            if "public" not in stores or side == "public":
                raise
            labels_error = str(error)
    for side, no_revision in not_found.items():
        # A commit's id belongs to one repo. The other's head serves if it has the same version.
        if not revisions or not re.fullmatch("[0-9a-f]{7,40}", revision or ""):
            raise no_revision
        log.warning("%s has no commit %s, so its newest is used.", stores[side].name, revision)
        revisions[side] = stores[side].revision()
    return revisions, labels_error


def find_remote_side(
    revision: Revision, task_id: str, side: Side, limit: int | None = None
) -> RemoteSide:
    """During a push of several commits, this is the side as it was before that push.

    A side without a manifest is cut off after `limit` files.
    """
    if not (commit := read_state(revision, task_id).whole_at):
        return _side_at(revision, task_id, side, limit)
    try:
        return _side_at(revision.at(commit), task_id, side, limit)
    except (NoRevision, NoTask):
        message = f"A push of this task to {revision.repo} is unfinished."
        raise RepoError(message, hint=FINISH_THE_PUSH) from None


def _side_at(revision: Revision, task_id: str, side: Side, limit: int | None) -> RemoteSide:
    manifest = read_manifest(revision, task_id, side)
    if manifest is None:
        by_hand = _made_by_hand(revision, task_id, side, limit)
        # In a folder, what was listed may have been the first files of a commit.
        manifest = read_manifest(revision, task_id, side)
        if manifest is None:
            return by_hand
    loose = _by_name(manifest.files, manifest.prefix)
    extras = _by_name(manifest.extras, extras_prefix(task_id))
    shards = [RepoFile(shard.path, shard.size, shard.sha256) for shard in manifest.shards]
    return RemoteSide(revision, task_id, side, loose, shards, extras, manifest)


def _by_name(files: list[StoredFile], prefix: str) -> dict[str, RepoFile]:
    return {f.path.removeprefix(prefix): RepoFile(f.path, f.size, f.sha256) for f in files}


def _made_by_hand(revision: Revision, task_id: str, side: Side, limit: int | None) -> RemoteSide:
    sums = read_sums(revision)

    def with_sum(file: RepoFile) -> RepoFile:
        return replace(file, sha256=sums[file.path]) if file.path in sums else file

    if archive := revision.files().get(shard_path(task_id)):
        return RemoteSide(revision, task_id, side, {}, [with_sum(archive)], {})
    in_copy = f"{COPY_FOLDER}{task_id}/prepared/"
    for folder in (f"{task_id}/", f"{task_id}/prepared/", in_copy):
        if files := revision.files(prefix := f"{folder}{side}/", recursive=True, limit=limit):
            missing = {path for path in sums if path.startswith(prefix)} - files.keys()
            if missing and len(files) != limit:
                raise RepoError(
                    f"{revision.repo} lacks {min(missing)}, which its SHA256SUMS lists.",
                    hint="Ask the repo's owner to finish the upload.",
                )
            loose = {safe_path(path.removeprefix(prefix)): with_sum(files[path]) for path in files}
            version = _copied_version(revision, folder, side) if folder == in_copy else None
            return RemoteSide(revision, task_id, side, loose, [], {}, copied_version=version)
    raise NoTask(
        f"{revision.repo} does not have this task.",
        hint=f"Check --repo, or have it pushed: `mlebench-hub push --task {task_id}`.",
    )


def _copied_version(revision: Revision, folder: str, side: Side) -> DataVersion:
    """A copy is the published benchmark, unless it is of one of our trees, with its records."""
    records, tree = revision.files(folder), Tree(Path(folder))
    hint = "Ask the repo's owner to upload the whole task."
    if side == "public" and str(tree.partial) in records:
        raise RepoError(f"{revision.repo} has only a part of this task's data.", hint=hint)
    if not (file := records.get(str(tree.stamp(side)))):
        return DataVersion()
    return Stamp.parse(
        read_small_file(revision, file), f"{file.path} in {revision.repo}", hint
    ).version
