"""Checking that a pair of repos holds a task whole, before its source is deleted."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.common import progress
from mlebench_hub.common.parallel import thread_map
from mlebench_hub.datadir.layout import Side
from mlebench_hub.datadir.manifest import Manifest, StoredFile
from mlebench_hub.errors import DataError
from mlebench_hub.store.base import ChecksumMismatch, RepoFile, Store
from mlebench_hub.store.index import files_of_task, read_manifest, read_state


def finished_manifests(stores: Mapping[Side, Store], task: Task) -> dict[Side, Manifest] | None:
    """None unless the two sides are a pair, no push is under way, and no file is missing."""
    manifests = {}
    for side, store in stores.items():
        if store.visibility() == "missing":
            return None
        head = store.revision()
        try:
            manifest = read_manifest(head, task.id, side)
        except DataError:  # the push says what is wrong with it
            return None
        if manifest is None or read_state(head, task.id).unfinished:
            return None
        present = files_of_task(head, task.id, side)
        if not all(_agrees(present.get(file.path), file) for file in manifest.stored):
            return None
        manifests[side] = manifest
    data, labels = manifests["public"].version, manifests["private"].version
    return None if data.difference(labels, task) else manifests


def check_stored(store: Store, manifest: Manifest) -> None:
    """Read back each file whose SHA-256 the repo does not state: all of a folder's."""
    head = store.revision()
    present = files_of_task(head, manifest.task, manifest.side)
    unknown = [f for f in manifest.stored if f.path not in present or not present[f.path].sha256]

    def check(file: StoredFile) -> None:
        try:
            with head.fetch(RepoFile(file.path, file.size, file.sha256), Path(scratch), advance):
                pass
        except ChecksumMismatch as error:
            hint = "Nothing was deleted. Run the command again with --force."
            raise ChecksumMismatch(error.message, hint=hint) from None

    with (
        tempfile.TemporaryDirectory() as scratch,
        progress.bar(f"Checking {manifest.task} in {store.name}") as advance,
    ):
        list(thread_map(check, unknown))


def _agrees(there: RepoFile | None, file: StoredFile) -> bool:
    return there is not None and there.size == file.size and there.sha256 in (None, file.sha256)
