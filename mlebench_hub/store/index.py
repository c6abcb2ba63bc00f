"""The files that describe a repo: manifests, unfinished pushes, SHA256SUMS and the card."""

import hashlib
import re
from collections.abc import Mapping
from typing import Annotated, NamedTuple

from pydantic import Field

from mlebench_hub.cards.render import CARD_MARK, Pair, render_card
from mlebench_hub.common.versioned import Versioned
from mlebench_hub.datadir.layout import Side
from mlebench_hub.datadir.manifest import (
    MANIFESTS,
    SUMS,
    Manifest,
    belongs_to,
    manifest_path,
    tables_prefix,
)
from mlebench_hub.errors import RepoError
from mlebench_hub.store.base import CommitChanges, RepoFile, Revision

CARD = "README.md"
CARD_BY_HAND = "README.by-hand.md"
MAX_METADATA_SIZE = 256 << 20  # a manifest, a card or SHA256SUMS


class UnfinishedPush(Versioned, frozen=True):
    """It lies beside a task's manifest while a push takes several commits."""

    whole_at: Annotated[str, Field(pattern="^[0-9a-f]{40,64}$")] | None  # None if the head is whole
    manifest: str | None  # the SHA-256 of the task's manifest at that commit, if it had one
    nonce: str  # new in each commit, so that a push notices the commits of another


class TaskState(NamedTuple):
    """Every commit of a task's files changes this, unless it only repairs them."""

    manifest: str | None = None  # its SHA-256
    unfinished: bytes | None = None

    @classmethod
    def of(cls, manifest: Manifest) -> "TaskState":
        return cls(_sha256(manifest.as_bytes()))

    @property
    def whole_at(self) -> str | None:
        """The commit to read the task from, if a push has begun to replace its files."""
        if self.unfinished is None:
            return None
        hint = "Delete that file in the repo's manifests/, and push the task with --force."
        push = UnfinishedPush.parse(self.unfinished, "The record of an unfinished push", hint)
        # An earlier release may have pushed the task since, and left the record in place.
        return push.whole_at if push.manifest == self.manifest else None

    def after(self, changes: CommitChanges, task_id: str) -> "TaskState":
        manifest = _sha256(changes.writes.get(manifest_path(task_id)))
        return TaskState(manifest or self.manifest, changes.writes.get(unfinished_path(task_id)))


def unfinished_path(task_id: str) -> str:
    return f"{MANIFESTS}/{task_id}.unfinished"


def read_state(revision: Revision, task_id: str) -> TaskState:
    files = revision.files(f"{MANIFESTS}/")
    paths = manifest_path(task_id), unfinished_path(task_id)
    manifest, record = (
        read_small_file(revision, files[path]) if path in files else None for path in paths
    )
    return TaskState(_sha256(manifest), record)


def read_manifest(revision: Revision, task_id: str, side: Side) -> Manifest | None:
    file = revision.files(f"{MANIFESTS}/").get(manifest_path(task_id))
    return _parse(revision, file, side) if file else None


def read_sums(revision: Revision) -> dict[str, str]:
    file = revision.files().get(SUMS)
    return parse_sums(read_small_file(revision, file))[0] if file else {}


def parse_sums(content: bytes) -> tuple[dict[str, str], list[str]]:
    """Read the output of `sha256sum`. Returns the digests by path, and the malformed lines."""
    sums, malformed = {}, []
    for line in filter(None, re.split(r"\r?\n", content.decode("utf-8-sig", "replace"))):
        if match := re.fullmatch(r"([0-9a-fA-F]{64}) [ *]?(?:\./)?(.+?)\r?", line):
            sums[match[2]] = match[1].lower()
        else:
            malformed.append(line)
    return sums, malformed


def format_sums(sums: Mapping[str, str]) -> bytes:
    return "".join(f"{sums[path]}  {path}\n" for path in sorted(sums)).encode()


def files_of_task(revision: Revision, task_id: str, side: Side) -> dict[str, RepoFile]:
    """The data files that a task has in a repo, whether or not a manifest lists them."""
    files = revision.files() | revision.files(f"{task_id}/", recursive=True)
    files |= revision.files(tables_prefix(task_id))
    return {path: file for path, file in files.items() if belongs_to(task_id, side, path)}


def changes_to_publish(head: Revision, manifest: Manifest, pair: Pair) -> CommitChanges:
    """The commit that publishes a manifest. Other tasks stay listed, also hand-made ones."""
    task_id, side = manifest.task, manifest.side
    files = [file for path, file in head.files(f"{MANIFESTS}/").items() if path.endswith(".json")]
    manifests = [_parse(head, file, side) for file in files if file.path != manifest_path(task_id)]
    manifests.append(manifest)
    old_sums = read_sums(head)
    sums = {path: old_sums[path] for path in old_sums if not belongs_to(task_id, side, path)}
    sums |= {file.path: file.sha256 for one in manifests for file in one.stored}
    writes = {
        manifest_path(task_id): manifest.as_bytes(),
        SUMS: format_sums(sums),
        CARD: render_card(manifests, side, pair).encode(),
    }
    card = head.files().get(CARD)
    if card and CARD_MARK.encode() not in (earlier := read_small_file(head, card)):
        writes[CARD_BY_HAND] = earlier
    return CommitChanges(writes, stale_files(head, manifest))


def stale_files(head: Revision, manifest: Manifest) -> list[str]:
    listed = {file.path for file in manifest.stored}
    return sorted(files_of_task(head, manifest.task, manifest.side).keys() - listed)


def _sha256(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()


def read_small_file(revision: Revision, file: RepoFile) -> bytes:
    if file.size > MAX_METADATA_SIZE:
        message = f"{file.path} in {revision.repo} is over the limit of 256 MiB."
        raise RepoError(message, hint="Check --repo.")
    return revision.read(file)


def _parse(revision: Revision, file: RepoFile, side: Side) -> Manifest:
    place = f"{file.path} in {revision.repo}"
    hint = "Have that task pushed again with --force."
    manifest = Manifest.parse(read_small_file(revision, file), place, hint)
    if manifest.side != side:
        raise RepoError(
            f"{revision.repo} holds the {manifest.side} side, and was named for the {side} one.",
            hint="Check that --public-repo and --private-repo are not swapped.",
        )
    if manifest_path(manifest.task) != file.path:
        raise RepoError(f"{place} describes another task, {manifest.task}.", hint=hint)
    return manifest
