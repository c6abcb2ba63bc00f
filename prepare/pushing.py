"""Pushing a task as it is prepared, and deleting what the repos then make needless."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.batch import Outcome
from mlebench_hub.common.space import Space, low_space_message
from mlebench_hub.common.wording import format_size
from mlebench_hub.datadir.layout import SIDES, TaskDir, Tree
from mlebench_hub.datadir.manifest import Manifest
from mlebench_hub.datadir.readers import current_readers
from mlebench_hub.datadir.staging import locked, remove_side, updating
from mlebench_hub.datadir.stamps import DataVersion, DescriptionSource, read_stamp
from mlebench_hub.errors import RepoError
from mlebench_hub.prepare.packed_output import PackedSide
from mlebench_hub.prepare.raw_files import ZipFiles, find_raw
from mlebench_hub.store.checking import check_stored, finished_manifests
from mlebench_hub.store.inventory import Inventory
from mlebench_hub.store.packing import PackingPush
from mlebench_hub.store.push import Pusher
from mlebench_hub.store.push_side import RepoSide
from mlebench_hub.store.push_tree import TreePush

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PushTarget:
    pusher: Pusher
    clean: bool

    def has_task(self, task: Task, folder: TaskDir, verify: bool) -> bool:
        """Whether `--clean` is done with the task, so that it needs neither raw data nor a tree."""
        manifests = finished_manifests(self.pusher.stores, task) if self.clean else None
        if not manifests:
            return False
        version, labels = manifests["private"].version, read_stamp(folder.prepared, "private")
        if _version_of(task).difference(version, task):
            return False
        has_raw = find_raw(task, folder, verify) is not None
        if has_raw and manifests["public"].description == "catalog":
            return False  # the real description may be at hand by now
        if labels:
            is_same = not labels.version.difference(version, task)
            return is_same and labels.content == manifests["private"].content
        return not has_raw and not (verify and version.unverified)

    def check(self, task: Task, size: Space) -> None:
        """Before the download: refuse what the repos would refuse after it."""
        self.pusher.check_visibility()
        store, options = self.pusher.stores["public"], self.pusher.options
        RepoSide(task, "public", _version_of(task), None, store, options)
        job = f"Pushing {task.id}"
        if not store.on_hub and (warning := low_space_message(Path(store.name), size, job)):
            log.warning("%s That is only an estimate, so preparing goes on.", warning)

    def send(
        self,
        task: Task,
        tree: Tree,
        public: PackedSide,
        version: DataVersion,
        description: DescriptionSource,
    ) -> tuple[Outcome, Manifest]:
        """Push a tree that is being built. The manifest is that of `public.packed`, if it stays."""
        stores, options = self.pusher.stores, self.pusher.options
        self.pusher.check_visibility()  # again, as the download can take all night
        for_labels = version, None, stores["private"], options, tree
        labels = TreePush(task, "private", *for_labels, Inventory.of(tree, "private"))
        for_data = version, description, stores["public"], options, tree
        data = PackingPush(task, "public", *for_data, public, keep=not self.clean)
        outcome, manifest = self.pusher.send(labels, data, tree.root.parent)
        if self.clean:
            self._check_repos(task, manifest.version, manifest.content)
        return outcome, manifest.model_copy(update=data.kept._asdict()) if data.kept else manifest

    def clean_up(self, task: Task, folder: TaskDir, outcome: Outcome, is_checked: bool) -> Outcome:
        """Delete the zip that we downloaded and the shards that we made, if that was asked for."""
        if not self.clean or not folder.root.is_dir():
            return outcome
        with locked(folder):
            tree, files, notes = folder.prepared, ZipFiles(folder), []
            data, labels = (read_stamp(tree, side) for side in SIDES)
            has_shards = data and not data.origin and not tree.side("public").exists()
            if not (labels and (has_shards or files.is_downloaded())):
                return outcome
            content = data.content if data else None
            manifest = self._check_repos(task, labels.version, content, is_read=not is_checked)
            if has_shards and current_readers(folder):
                notes.append("Its shards stay, as a run is using them.")
            elif has_shards:
                with updating(folder, ["public"]):
                    remove_side(folder, "public")
                notes.append("Deleted its shards.")
            if files.is_downloaded() and manifest.description == "catalog":
                notes.append("The zip stays until the repo has the real description.")
            elif files.is_downloaded():
                notes.append(f"Deleted the zip, {format_size(files.whole.stat().st_size)}.")
                files.delete_download()
        return replace(outcome, message=" ".join([outcome.message, *notes]))

    def _check_repos(
        self, task: Task, version: DataVersion, content: str | None, is_read: bool = True
    ) -> Manifest:
        """Returns the data's manifest, if both repos hold this version and all its files."""
        manifests = finished_manifests(self.pusher.stores, task)
        if (
            not manifests
            or manifests["public"].version.difference(version, task)
            or content not in (None, manifests["public"].content)
        ):
            hint = "Nothing was deleted. Run the command again."
            raise RepoError("The repos do not hold all that was pushed to them.", hint=hint)
        for side in SIDES if is_read else ():
            check_stored(self.pusher.stores[side], manifests[side])
        return manifests["public"]


def _version_of(task: Task) -> DataVersion:
    """What is known of the version before the task is prepared."""
    revision = task.recipe_revision
    return DataVersion(edition=task.edition, recipe_revision=revision, definition=task.definition)
