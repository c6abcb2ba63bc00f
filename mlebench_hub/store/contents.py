"""Which tasks a repo holds, and how large they are."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass

from mlebench_hub.catalog import Catalog
from mlebench_hub.common.parallel import thread_map
from mlebench_hub.common.wording import quoted
from mlebench_hub.datadir.layout import Side
from mlebench_hub.datadir.manifest import MANIFESTS, TABLES
from mlebench_hub.errors import MLEBenchHubError, explain
from mlebench_hub.store.base import NoAccess, Revision
from mlebench_hub.store.remote import COPY_FOLDER, NoTask, RemoteSide, find_remote_side

log = logging.getLogger(__name__)

MAX_LISTED_FILES = 20_000  # for each side without a manifest: the Hub lists 1,000 per request
MAX_CONCURRENT_TASKS = 8


@dataclass(frozen=True)
class RepoTask:
    """A task as a repo holds it. The figures are those of a pull of all its `sides`.

    Attributes:
        id: The name that `pull_tasks` takes.
        name: The title, if the repo or the catalog knows it.
        sides: "public" for the data, "private" for the labels, or both.
        edition: "fixed" or "v1". None if the task's files are the same in both.
        files: The number of files. None for an archive made by hand, which does not state it.
        size: Their size in bytes, or None in the same case.
        download_size: The bytes that the repo stores them in.
        is_exact: False if the figures are lower bounds, because a repo without manifests has too
            many files to count them all.
        error: Why the task cannot be pulled, if that is known.
    """

    id: str
    name: str | None = None
    sides: tuple[Side, ...] = ()
    edition: str | None = None
    files: int | None = None
    size: int | None = None
    download_size: int | None = None
    is_exact: bool = True
    error: str | None = None


def tasks_in(
    revisions: Mapping[Side, Revision], catalog: Catalog, tasks: list[str], subsets: list[str]
) -> list[RepoTask]:
    """All tasks, or those of the given names, which the catalog need not know."""
    names = _names_in(revisions)
    if not (tasks or subsets):
        return _describe_all(revisions, names, catalog)
    stored = {name.lower(): name for name in names}
    wanted = {stored.get(name.strip().lower()) or catalog.get(name).id for name in tasks}
    wanted |= {task.id for name in subsets for task in catalog.subset(name)}
    found = _describe_all(revisions, [name for name in names if name in wanted], catalog)
    if absent := sorted(wanted - {task.id for task in found}):
        log.warning("The repo does not have %s.", quoted(absent, limit=10))
    return found


def _names_in(revisions: Mapping[Side, Revision]) -> list[str]:
    """The names that may be tasks: of manifests, of archives and of folders."""
    names = set()
    for revision in revisions.values():
        manifests = revision.files(f"{MANIFESTS}/")
        archives = (path for path in revision.files() if path.endswith(".tar.zst"))
        names |= {path.rpartition("/")[2].partition(".")[0] for path in (*manifests, *archives)}
        names |= set(revision.folders()) - {MANIFESTS, TABLES, COPY_FOLDER.rstrip("/")}
        names |= set(revision.folders(COPY_FOLDER))
    return sorted(name for name in names if re.fullmatch(r"\w[\w-]*", name))


def _describe_all(
    revisions: Mapping[Side, Revision], names: list[str], catalog: Catalog
) -> list[RepoTask]:
    """Names that turn out to be no task are left out. A damaged task stops no other."""
    known = {task.id: task for task in catalog.tasks}

    def describe(name: str) -> RepoTask | None:
        task = known.get(name)
        try:
            remotes = [remote for side in revisions if (remote := _find(revisions, name, side))]
        except NoAccess:
            raise
        except (MLEBenchHubError, OSError) as error:
            return RepoTask(name, task.name if task else None, error=str(explain(error)))
        if not remotes:
            return None
        manifest, totals = remotes[0].manifest, [remote.totals for remote in remotes]
        counted = [total for total in totals if total]
        return RepoTask(
            id=name,
            name=task.name if task else manifest.about.name if manifest else None,
            sides=tuple(remote.side for remote in remotes),
            edition=remotes[0].version.edition if task and task.fixed_data else None,
            files=sum(total.files for total in counted) if all(totals) else None,
            size=sum(total.size for total in counted) if all(totals) else None,
            download_size=sum(file.size for remote in remotes for file in remote.stored),
            is_exact=all(one.manifest or len(one.loose) < MAX_LISTED_FILES for one in remotes),
        )

    found = list(filter(None, thread_map(describe, names, MAX_CONCURRENT_TASKS)))
    for task in found:
        if task.error:
            log.warning("%s: %s", task.id, task.error)
    return found


def _find(revisions: Mapping[Side, Revision], name: str, side: Side) -> RemoteSide | None:
    try:
        return find_remote_side(revisions[side], name, side, MAX_LISTED_FILES)
    except NoTask:
        return None
