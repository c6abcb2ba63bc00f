"""The files that describe a repo as a whole: manifests, SHA256SUMS and the card."""

import re
from collections.abc import Iterable, Mapping

from mlebench_hub.cards.render import CARD_MARK, Pair, render_card
from mlebench_hub.datadir.layout import Side
from mlebench_hub.datadir.manifest import (
    MANIFESTS,
    SUMS,
    Manifest,
    extras_prefix,
    is_shard_of,
    manifest_path,
    side_prefix,
    tables_prefix,
)
from mlebench_hub.errors import RepoError
from mlebench_hub.store.base import Change, RepoFile, Revision

CARD = "README.md"
CARD_BY_HAND = "README.by-hand.md"


class WrongSide(RepoError):
    """A repo of data was named for the labels, or the other way round."""


def read_manifest(snapshot: Revision, task_id: str, side: Side) -> Manifest | None:
    file = _find(snapshot.files(MANIFESTS), manifest_path(task_id))
    return _parse(snapshot, file, side) if file else None


def read_manifests(snapshot: Revision, side: Side, but: str = "") -> list[Manifest]:
    files = [file for file in snapshot.files(MANIFESTS) if file.path.endswith(".json")]
    return [_parse(snapshot, file, side) for file in files if file.path != manifest_path(but)]


def read_sums(revision: Revision) -> dict[str, str]:
    file = _find(revision.files(), SUMS)
    return parse_sums(revision.read(file))[0] if file else {}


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


def files_of_task(snapshot: Revision, task_id: str, side: Side) -> list[RepoFile]:
    """The data files that a task has in a repo, whether or not a manifest lists them."""
    files = [*snapshot.files(), *snapshot.files(task_id, recursive=True)]
    files += snapshot.files(tables_prefix(task_id).rstrip("/"))
    return [file for file in files if _belongs_to(task_id, side, file.path)]


def change_for(head: Revision, manifest: Manifest, pair: Pair) -> Change:
    """What publishes a manifest on top of `head`. Other tasks stay listed, hand-made ones too."""
    task_id, side = manifest.task, manifest.side
    manifests = [*read_manifests(head, side, but=task_id), manifest]
    sums = {
        path: digest
        for path, digest in read_sums(head).items()
        if not _belongs_to(task_id, side, path)
    }
    sums |= {file.path: file.sha256 for one in manifests for file in one.stored}
    writes = {
        manifest_path(task_id): manifest.as_bytes(),
        SUMS: format_sums(sums),
        CARD: render_card(manifests, side, pair).encode(),
    }
    card = _find(head.files(), CARD)
    if card and CARD_MARK.encode() not in (earlier := head.read(card)):
        writes[CARD_BY_HAND] = earlier
    stale = [file.path for file in files_of_task(head, task_id, side) if file.path not in sums]
    return Change(writes, stale)


def _belongs_to(task_id: str, side: Side, path: str) -> bool:
    folders = side_prefix(task_id, side), extras_prefix(task_id), tables_prefix(task_id)
    return path.startswith(folders) or is_shard_of(task_id, path)


def _find(files: Iterable[RepoFile], path: str) -> RepoFile | None:
    return next((file for file in files if file.path == path), None)


def _parse(snapshot: Revision, file: RepoFile, side: Side) -> Manifest:
    place = f"{file.path} in {snapshot.repo}"
    hint = "Have that task pushed again with --force."
    manifest = Manifest.parse(snapshot.read(file), place, hint)
    if manifest.side != side:
        raise WrongSide(
            f"{snapshot.repo} holds the {manifest.side} side, and was named for the {side} one.",
            hint="Check that --public-repo and --private-repo are not swapped.",
        )
    if manifest_path(manifest.task) != file.path:
        raise RepoError(f"{place} describes another task, {manifest.task}.", hint=hint)
    return manifest
