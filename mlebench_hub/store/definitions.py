"""The custom tasks that a repo defines, so that they can be pulled without their folders."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import PurePosixPath

from mlebench_hub.catalog import Catalog, Task
from mlebench_hub.catalog.definition import task_of
from mlebench_hub.catalog.lookup import Names, as_names
from mlebench_hub.datadir.layout import Side
from mlebench_hub.datadir.manifest import MANIFESTS
from mlebench_hub.errors import DataError, UsageError
from mlebench_hub.store.base import Revision
from mlebench_hub.store.index import read_manifest

log = logging.getLogger(__name__)


def find_tasks(
    catalog: Catalog, tasks: Names, subsets: Names, pin: Callable[[], Mapping[Side, Revision]]
) -> list[Task]:
    """Like `Catalog.require`, but the repo is asked about a name that the catalog lacks."""
    tasks, subsets = as_names(tasks), as_names(subsets)
    try:
        return catalog.require(tasks, subsets)
    except UsageError:
        with suppress(UsageError):  # if no repo is named, the unknown name is reported
            catalog.include(tasks_defined_in(pin(), catalog) if tasks or subsets else ())
    return catalog.require(tasks, subsets)


def tasks_defined_in(revisions: Mapping[Side, Revision], catalog: Catalog) -> Iterator[Task]:
    """Those that the catalog lacks. Both repos hold a definition, so one of them is read."""
    side, revision = next(iter(revisions.items()))
    for path in map(PurePosixPath, sorted(revision.files(f"{MANIFESTS}/"))):
        if path.suffix == ".json" and path.stem not in catalog:
            try:
                manifest = read_manifest(revision, path.stem, side)
                definition = manifest.version.definition if manifest else None
                yield from filter(None, [task_of(path.stem, definition, revision.repo)])
            except DataError as error:
                log.warning("%s", error)
