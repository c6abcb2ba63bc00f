"""Pushing a task: its labels first, so that nobody gets data that they cannot grade."""

import fnmatch
import logging
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.batch import Outcome
from mlebench_hub.catalog.task import V1
from mlebench_hub.common.files import digest_of
from mlebench_hub.common.lazy_files import LazyFolder
from mlebench_hub.common.wording import format_size, pluralize
from mlebench_hub.datadir.editions import as_on_disk, require_edition
from mlebench_hub.datadir.integrity import (
    require_current_recipe,
    require_no_answers_in_public,
    require_unchanged,
)
from mlebench_hub.datadir.layout import SIDES, Side, TaskDir, Tree
from mlebench_hub.datadir.manifest import Manifest
from mlebench_hub.datadir.presence import require_open_labels, require_whole, sides_on_disk
from mlebench_hub.datadir.staging import locked, scratch_in
from mlebench_hub.datadir.stamps import (
    DESCRIPTION,
    DataVersion,
    data_digest,
    read_stamp,
    stamped_version,
)
from mlebench_hub.errors import DataError, RepoError
from mlebench_hub.store.base import Store
from mlebench_hub.store.index import read_manifest
from mlebench_hub.store.inventory import Inventory
from mlebench_hub.store.publishing import pushed_meanwhile
from mlebench_hub.store.push_packed import PackedPush
from mlebench_hub.store.push_side import PushOptions, SidePush
from mlebench_hub.store.push_tree import TreePush

log = logging.getLogger(__name__)

FREE_PRIVATE_STORAGE = 100_000_000_000


@dataclass(frozen=True)
class Pusher:
    data_dir: Path
    stores: dict[Side, Store]
    options: PushOptions
    _walked: dict[Path, Inventory] = field(default_factory=dict)  # by `begin`, for the first task

    def begin(self, tasks: list[Task], dry_run: bool) -> None:
        """Log the total size, and check that both repos are private and writable."""
        # In reverse, because the first task's walk is the one to keep.
        sizes = [size for size in map(self._size_of, reversed(tasks)) if size is not None]
        if not sizes:
            return
        pair = self.options.pair
        amount = f"{pluralize(len(sizes), 'task')}, {format_size(sum(sizes))}"
        log.info("To push: %s, to %s and %s.", amount, pair.public, pair.private)
        if sum(sizes) > FREE_PRIVATE_STORAGE and self.stores["public"].on_hub:
            log.warning("That is more than the 100 GB of private storage that the Hub gives free.")
        self.open_repos(dry_run)

    def open_repos(self, dry_run: bool) -> None:
        """Check that both repos are private and writable, and create those that are missing."""
        self.check_visibility()
        if not dry_run:
            self.stores["private"].make_writable(private=True)
            self.stores["public"].make_writable(private=not self.options.public)
            if self.options.public and self.stores["public"].visibility() == "private":
                name = self.options.pair.public
                log.warning("%s stays private: only its owner's settings can open it.", name)

    def plan(self, task: Task) -> Outcome:
        labels, data = self._sides(task, self._ready_tree(task))
        sizes = labels.pending() + data.pending()
        message = (
            f"Would send {pluralize(len(sizes), 'file')}, up to {format_size(sum(sizes))}, "
            f"with the data in the {data.layout} layout."
        )
        return Outcome(task.id, "planned", message, data.warnings, len(sizes), sum(sizes))

    def push(self, task: Task) -> Outcome:
        tree = self._ready_tree(task)
        with _locked_scratch(TaskDir(self.data_dir, task.id)) as scratch:
            self.check_visibility()  # again, as a push can take all night
            return self.send(*self._sides(task, tree), scratch)[0]

    def send(self, labels: SidePush, data: SidePush, scratch: Path) -> tuple[Outcome, Manifest]:
        """Send and publish two sides that have passed their checks. The manifest is the data's."""
        task = data.task
        # Both are sent before either is published, so that the repos disagree only briefly.
        with labels.send(scratch) as sent_labels, data.send(scratch) as sent_data:
            version = with_data_digest(data.version, sent_data.manifest, data.files)
            is_new = not (sent_labels.is_in_repo(version) and sent_data.is_in_repo(version))
            if is_new:
                sent_labels.publish(version)
                sent_data.publish(version)
                self._check_pair(task, version)
        manifest = sent_data.manifest.model_copy(update={"version": version})
        warnings = labels.warnings + data.warnings
        if not is_new:
            return Outcome(
                task.id, "skipped", "The repos have it already.", warnings, 0, 0
            ), manifest
        sizes = [file.size for file in sent_labels.files + sent_data.files]
        count = sent_labels.manifest.file_count + manifest.file_count
        message = (
            f"Pushed {pluralize(count, 'file')}, "
            f"with {pluralize(len(sizes), 'upload')} of {format_size(sum(sizes))} in all."
        )
        if not sizes:
            message = "Pushed its manifests; the repos had all of its files."
        return Outcome(task.id, "done", message, warnings, len(sizes), sum(sizes)), manifest

    def tag(self, name: str, outcomes: list[Outcome]) -> None:
        if not all(outcome.ok for outcome in outcomes):
            log.warning("The tag %s was not set, because a task failed.", name)
            return
        for store in self.stores.values():  # both first, so that the tag never names a mixed pair
            if not store.can_tag(name):
                raise RepoError(
                    f"The tag {name} names an earlier state of {store.name}.",
                    hint="The tasks are pushed; run the command again with another tag.",
                )
        for store in self.stores.values():
            store.tag(name)
        log.info("Tagged both repos as %s.", name)

    def _check_pair(self, task: Task, version: DataVersion) -> None:
        """Two repos cannot change in one step, so another push may have replaced one side."""
        for side, store in self.stores.items():
            manifest = read_manifest(store.revision(), task.id, side)
            if manifest and manifest.version.difference(version, task):
                raise pushed_meanwhile(task.id, store.name)

    def check_visibility(self) -> None:
        """Asking the Hub for a private repo leaves an existing public one public, so we look."""
        data, labels = self.stores["public"], self.stores["private"]
        if labels.visibility() == "public":
            raise RepoError(
                f"{labels.name} is public, and labels go only to a private repo.",
                hint="Make it private in its settings on the Hub, or choose another name.",
            )
        if not self.options.public and data.visibility() == "public":
            raise RepoError(
                f"{data.name} is public, and most competitions forbid redistribution.",
                hint="Make it private in its settings on the Hub. If you do hold the rights, "
                "use `push` with --public --i-have-redistribution-rights.",
            )

    def _size_of(self, task: Task) -> int | None:
        """None for a task that is not ready. An error is left for the push itself to report."""
        try:
            tree = self._ready_tree(task)
        except DataError:
            return None
        self._walked.clear()
        size = 0
        with suppress(DataError, OSError):
            for side in SIDES:
                if stamp := read_stamp(tree, side):
                    size += stamp.size
                else:
                    self._walked[tree.side(side)] = inventory = Inventory.of(tree, side)
                    size += inventory.size
        return size

    def _inventory(self, tree: Tree, side: Side) -> Inventory:
        """A tree without stamps was just walked for its size, unless it was replaced since."""
        walked = self._walked.pop(tree.side(side), None)
        return walked if walked and not read_stamp(tree, side) else Inventory.of(tree, side)

    def _ready_tree(self, task: Task) -> Tree:
        tree = TaskDir(self.data_dir, task.id).prepared
        require_whole(task, tree)
        require_open_labels(tree)
        if sides_on_disk(task, tree) != SIDES:
            raise DataError(
                f"It is not prepared in {self.data_dir}: a push needs both public/ and private/.",
                hint=f"Run `mlebench-hub prepare --task {task.id}` first.",
            )
        require_edition(task, tree, self.options.edition)
        return tree

    def _sides(self, task: Task, tree: Tree) -> tuple[SidePush, SidePush]:
        """Returns the labels and the data. Both pass every check before either is sent."""
        version, task = _version_of(task, tree), as_on_disk(task, tree)
        in_folders = (side for side in SIDES if side == "private" or not tree.packed.is_dir())
        inventories = {side: self._inventory(tree, side) for side in in_folders}
        if "public" in inventories:
            sizes = ((file.path, file.size) for file in inventories["public"].files)
            require_no_answers_in_public(task, tree, sizes)
            _check_no_secrets_in(inventories["public"], task)
        pushes: dict[Side, SidePush] = {}
        for side in SIDES:
            require_unchanged(task, tree, side)
            description = stamp.description if (stamp := read_stamp(tree, side)) else None
            given = task, side, version, description, self.stores[side], self.options, tree
            inventory = inventories.get(side)
            pushes[side] = TreePush(*given, inventory) if inventory else PackedPush(*given)
        require_current_recipe(task, tree)
        return pushes["private"], pushes["public"]


def _version_of(task: Task, tree: Tree) -> DataVersion:
    """The stamps' version, or the published benchmark's for a tree that the reference prepared."""
    data, labels = (stamped_version(task, read_stamp(tree, side)) for side in SIDES)
    if data.difference(labels, task):
        raise _not_a_pair()
    sample = tree.root / task.sample_submission
    return DataVersion(
        edition=data.edition if task.fixed_data else V1,
        recipe_revision=data.recipe_revision,
        test_ids=digest_of(sample) if sample.exists() else data.test_ids,  # it may be packed
        data_digest=labels.data_digest or data.data_digest,
        unverified=data.unverified or labels.unverified,
        leak=data.leak or labels.leak,
        definition=task.definition,
    )


def with_data_digest(version: DataVersion, data: Manifest, files: LazyFolder) -> DataVersion:
    """A tree may not record the digest. Sending its data gives it without a second read."""
    description = files.get(DESCRIPTION)
    digest = data_digest(data.content, [description.record()] if description else [])
    if version.data_digest not in (None, digest):
        raise _not_a_pair()
    return version.model_copy(update={"data_digest": digest})


def _not_a_pair() -> DataError:
    hint = "Prepare it again with --force."
    return DataError("Its data and its labels are of different versions.", hint=hint)


@contextmanager
def _locked_scratch(folder: TaskDir) -> Iterator[Path]:
    """Lock the task and yield a scratch folder. A read-only task is pushed without the lock."""
    if os.access(folder.root, os.W_OK):
        with locked(folder), scratch_in(folder) as scratch:
            yield scratch
    else:
        with tempfile.TemporaryDirectory() as elsewhere:
            yield Path(elsewhere)


def _check_no_secrets_in(public: Inventory, task: Task) -> None:
    """Without a listing, only its name can show that a file is not part of the task."""
    patterns = (".env", ".env.*", "*.env", "kaggle.json", f"{task.id.lower()}*.zip*")
    is_suspicious = re.compile("|".join(map(fnmatch.translate, patterns))).match
    for file in public.files:
        if not file.recorded and is_suspicious(file.path.rpartition("/")[2].lower()):
            raise DataError(
                f"public/{file.path} is not part of the task, and may hold labels or keys.",
                hint=f"Move it out of {public.root}.",
            )
