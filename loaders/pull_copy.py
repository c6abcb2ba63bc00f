"""Checking a pull from a one-repo copy, which has no checksums, against the published MD5s."""

from collections.abc import Sequence
from dataclasses import replace

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.editions import in_edition
from mlebench_hub.catalog.task import V1
from mlebench_hub.common.lazy_files import DiskFolder, LazyFolder
from mlebench_hub.common.wording import pluralize, quoted
from mlebench_hub.datadir.layout import SIDES
from mlebench_hub.errors import DataError, RepoError
from mlebench_hub.loaders.pull_side import SidePull
from mlebench_hub.store.remote import RemoteSide

_HINT = "Pull from another repo, or accept this one with --skip-verification."


def as_unverified(remote: RemoteSide) -> RemoteSide:
    if not remote.is_copy:
        return remote
    return replace(remote, copied_version=remote.version.model_copy(update={"unverified": True}))


def check_copies(
    task: Task, sides: Sequence[SidePull], verify: bool
) -> tuple[str, tuple[str, ...]]:
    """Fetch and check the files that have a published MD5, before all others.

    Returns a sentence on what that covers, and warnings of the mismatches that are known.
    """
    copies = [side for side in sides if side.remote.is_copy]
    if not copies:
        return "", ()
    if not verify:
        return " No file was checked against the published MD5s.", ()
    checked, warnings = 0, tuple[str, ...]()
    for side in copies:
        covered, mismatches = _check_side(task, side)
        checked, warnings = checked + covered - len(mismatches), warnings + mismatches
    note = f" The published MD5s match {pluralize(checked, 'file')}."
    if rest := sum(len(side.part.loose) for side in copies) - checked:
        note += f" They do not cover the other {rest:,}, nor show whether any such file is missing."
    return note, warnings


def _check_side(task: Task, side: SidePull) -> tuple[int, tuple[str, ...]]:
    from mlebench_hub.prepare.verification import require_published_md5s  # it imports pandas

    remote, prefix = side.remote, f"{side.remote.side}/"
    task = in_edition(task, remote.version.edition if task.fixed_data else V1)
    md5s = {
        path: md5
        for path, md5 in task.published.md5s.items()
        if path.startswith(prefix) and side.part.has(path.removeprefix(prefix))
    }
    if missing := [path for path in md5s if path.removeprefix(prefix) not in remote.loose]:
        raise RepoError(f"{remote.revision.repo} lacks {quoted(missing)}.", hint=_HINT)
    side.fetch_ahead([path.removeprefix(prefix) for path in md5s])
    try:
        wanted = replace(task, published=replace(task.published, md5s=md5s))
        folders: dict[str, LazyFolder] = {one: DiskFolder(side.tree.side(one)) for one in SIDES}
        return len(md5s), require_published_md5s(wanted, folders)
    except DataError as error:
        message = f"{remote.revision.repo} does not hold the published data. {error.message}"
        raise RepoError(message, hint=_HINT) from None
