"""Pushing one side of one task: compare, send what is new, and commit."""

import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mlebench_hub.cards.contents import describe_contents
from mlebench_hub.cards.render import Pair
from mlebench_hub.cards.table_heads import opener_in
from mlebench_hub.catalog.task import V1, Task
from mlebench_hub.common import progress
from mlebench_hub.common.files import FileRecord
from mlebench_hub.common.space import Space, low_space_message, require_space
from mlebench_hub.datadir.integrity import repair_command
from mlebench_hub.datadir.layout import Side, Tree
from mlebench_hub.datadir.manifest import (
    Manifest,
    StoredFile,
    StoredTable,
    TaskInfo,
    extras_prefix,
    shard_path,
    side_prefix,
    tables_prefix,
)
from mlebench_hub.datadir.stamps import ContentDigest, DataVersion, read_stamp
from mlebench_hub.errors import DataError, RepoError, explain
from mlebench_hub.store.base import Revision, Store, Upload
from mlebench_hub.store.index import TaskState, files_of_task, read_manifest, read_state
from mlebench_hub.store.inventory import Inventory
from mlebench_hub.store.plan import Layout, make_plan
from mlebench_hub.store.publishing import Publisher
from mlebench_hub.store.sending import MAX_CONCURRENT_SHARDS, ReusableFiles, Sender
from mlebench_hub.store.shards import packed_size

log = logging.getLogger(__name__)

# Writes `<split>.parquet` files from a public folder into another, and returns their row counts.
TableWriter = Callable[[Task, Path, Path], dict[str, int]]


@dataclass(frozen=True)
class PushOptions:
    pair: Pair
    write_tables: TableWriter
    layout: Layout = "auto"
    shard_size: int | None = None
    public: bool = False
    force: bool = False  # reuse none of the task's files in the repo
    edition: str | None = None  # the one that the user expects


@dataclass
class SidePush:
    """The constructor raises `RepoError` if the push would return the repo to an older state."""

    task: Task
    side: Side
    tree: Tree
    version: DataVersion
    inventory: Inventory
    store: Store
    options: PushOptions

    def __post_init__(self) -> None:
        self._stamp = read_stamp(self.tree, self.side)
        self._prefix = side_prefix(self.task.id, self.side)
        earlier, present, options = None, {}, self.options
        self._state = TaskState()
        if self.store.visibility() != "missing":
            head = self.store.revision()
            self._state = read_state(head, self.task.id)
            stored = self._check_replacement(head)
            if (stored or self._state.unfinished) and not options.force:
                earlier, present = stored, files_of_task(head, self.task.id, self.side)
        self._earlier, self._reusable = earlier, ReusableFiles(self.task.id, earlier, present)
        self.plan = make_plan(
            self.inventory, options.layout, options.shard_size, earlier, self.store.on_hub
        )

    def pending(self) -> list[int]:
        """The size of each data file that `send` would send. A shard's is before compression."""
        loose = self.inventory.as_stored(self.plan.loose, self._prefix)
        paths = (self.inventory.root / file.path for file in self.plan.loose)
        pairs = zip(loose, paths, strict=True)
        sizes = [file.size for file, path in pairs if not self._reusable.has(file, path)]
        for members in self.plan.shards:
            if not self._reusable.shard_of(self.inventory, members):
                sizes.append(sum(file.size for file in members))
        return sizes

    @contextmanager
    def send(self, scratch: Path) -> Iterator["SentSide"]:
        """Send the side's files. Readers see none of them before `SentSide.publish`."""
        task, title = self.task, f"Pushing {self.task.id} ({self.side})"
        with self.store.upload(task.id, scratch) as upload:
            publisher = Publisher(upload, task.id, self.side, self._state, self.options.force)
            with progress.bar(title, self.inventory.size) as advance:
                sender = Sender(upload, self._reusable, advance, publisher.commit_full_batches)
                manifest = self._send(sender, upload)
            current = None if sender.sent or self._state.unfinished else self._earlier
            yield SentSide(manifest, sender.sent, current, publisher, self.options.pair)

    def _check_replacement(self, head: Revision) -> Manifest | None:
        """Returns the manifest that this push will replace."""
        task, ours, force = self.task, self.version.edition, self.options.force
        try:
            stored = read_manifest(head, task.id, self.side)
        except DataError:
            if force:  # this is how a damaged manifest is repaired
                return None
            raise
        theirs = stored.version.edition if stored else V1  # an upload by hand is as published
        may_be_by_hand = not self._state.unfinished
        if (
            task.fixed_data
            and theirs != ours
            and (stored or (may_be_by_hand and _has_files(head, task.id)))
        ):
            if not force or (ours == V1 and self.options.edition != V1):
                raise RepoError(
                    f"{head.repo} holds its edition {theirs}, and the one here is {ours}.",
                    hint=f"Choose another --repo, or add --edition {ours} --force.",
                )
        elif stored:
            self._check_not_older(stored, head.repo)
            if self.side == "private" and not force and not self._stamp:
                self._check_unstamped_labels(stored, head.repo)
        return stored

    def _check_not_older(self, stored: Manifest, repo: str) -> None:
        if self.version.recipe_revision < stored.version.recipe_revision:
            raise RepoError(
                f"{repo} holds revision {stored.version.recipe_revision} of its recipe, "
                f"and the data here is of the older revision {self.version.recipe_revision}.",
                hint="Pull the newer data with --force, or push this to another --repo.",
            )
        if self._stamp and self._stamp.description == "catalog" and stored.description != "catalog":
            raise RepoError(
                f"Its description.md here is a short placeholder, and {repo} holds the real one.",
                hint=f"Run `mlebench-hub prepare --task {stored.task}` online, and push again.",
            )

    def _check_unstamped_labels(self, stored: Manifest, repo: str) -> None:
        """Without a stamp, damage shows only against the repo's labels for the same test set."""
        labels, has_same_ids = self.inventory, self.version.test_ids == stored.version.test_ids
        if has_same_ids and labels.content(labels.files) != stored.content:
            raise RepoError(
                f"{labels.root} differs from the labels that {repo} holds for the same test set.",
                hint="Check it with `mlebench-hub verify`. If it is right, push with --force.",
            )

    def _require_space(self, upload: Upload) -> None:
        """A folder stages all that is new. For the Hub, only a few shards are on disk at a time."""
        inventory, plan, on_hub = self.inventory, self.plan, self.store.on_hub
        job, loose = f"Pushing {self.task.id}", [] if on_hub else plan.loose
        at_most = Space.of_files(file.size for file in inventory.files)
        if not low_space_message(upload.scratch, at_most, job):
            return
        new = (one for one in plan.shards if not self._reusable.shard_of(inventory, one))
        sizes = sorted(packed_size(inventory.root, members) for members in new)
        stored = inventory.as_stored(loose, self._prefix)
        sizes = sizes[-MAX_CONCURRENT_SHARDS:] if on_hub else sizes
        needed = Space.of_files([*sizes, *(f.size for f in stored if not self._reusable.has(f))])
        if not on_hub:  # a killed push may have staged a part of it
            staged = Inventory.of_folder(upload.scratch.parent).files
            needed += Space.of_files(file.size for file in staged) * -1
        require_space(upload.scratch, needed, job, "--data-dir" if on_hub else "--repo")

    def _send(self, sender: Sender, upload: Upload) -> Manifest:
        task, tree, stamp, inventory = self.task, self.tree, self._stamp, self.inventory
        self._require_space(upload)
        files = sender.send_loose(inventory, self.plan.loose, self._prefix)
        shards = sender.send_shards(task.id, inventory, self.plan.shards, self._prefix)
        digest = ContentDigest()
        for file in files:
            digest.add(FileRecord(file.path.removeprefix(self._prefix), file.size, file.sha256))
        for shard in shards:
            digest.include(shard.file_count, shard.unpacked_size, shard.content)
        extras, tables, contents = [], [], None
        if self.side == "public":
            sizes = ((file.path, file.size) for file in inventory.files)
            contents = describe_contents(task, sizes, opener_in(inventory.root))
            texts = Inventory.of_folder(tree.extras)
            extras = sender.send_loose(texts, texts.files, extras_prefix(task.id))
            extras = sorted([*extras, *self._kept_extras(extras)], key=lambda file: file.path)
            tables = self._kept_tables(digest) or self._send_tables(sender, upload)
        if stamp and stamp.content != digest.content:
            raise DataError(
                f"{inventory.root} is not as it was written.",
                hint=f"To restore it, run {repair_command(task, tree)}.",
            )
        return Manifest(
            task=task.id,
            side=self.side,
            version=self.version,
            about=TaskInfo.of(task),
            description=stamp.description if stamp else None,
            layout=self.plan.layout,
            shard_size=self.plan.shard_size,
            file_count=digest.files,
            size=digest.size,
            content=digest.content,
            files=files,
            shards=shards,
            empty_folders=inventory.empty_folders,
            extras=extras,
            tables=tables,
            contents=contents,
        )

    def _kept_extras(self, ours: list[StoredFile]) -> list[StoredFile]:
        """A tree that was prepared offline lacks the leaderboard, which the repo must not lose."""
        if self.task.custom or len(ours) >= len(self.task.published.text_sha256s) - 1:
            return []
        head, paths = self.store.revision(), {file.path for file in ours}
        try:
            earlier = read_manifest(head, self.task.id, self.side)
        except DataError:
            return []
        theirs = head.files(extras_prefix(self.task.id)).keys() - paths
        return [file for file in earlier.extras if file.path in theirs] if earlier else []

    def _kept_tables(self, digest: ContentDigest) -> list[StoredTable]:
        """Parquet's bytes vary with its writer, so the tables of unchanged data are left alone."""
        earlier = self._earlier
        if not earlier or earlier.content != digest.content:
            return []
        return earlier.tables if all(map(self._reusable.has, earlier.tables)) else []

    def _send_tables(self, sender: Sender, upload: Upload) -> list[StoredTable]:
        folder = upload.scratch / "tables"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            rows = self.options.write_tables(self.task, self.inventory.root, folder)
        except Exception as error:  # the tables are optional, so the push goes on without them
            reason = explain(error).message
            log.warning("%s: It gets no tables for the viewer. %s", self.task.id, reason)
            return []
        written = Inventory.of_folder(folder)
        stored = sender.send_loose(written, written.files, tables_prefix(self.task.id))
        by_split = {Path(file.path).stem: file for file in stored}
        return [
            StoredTable(**by_split[split].model_dump(), split=split, rows=count)
            for split, count in rows.items()
        ]


@dataclass(frozen=True)
class SentSide:
    manifest: Manifest
    files: list[StoredFile]  # those that the repo lacked
    current: Manifest | None  # the repo's manifest, if its files need no commit
    publisher: Publisher
    pair: Pair

    def is_in_repo(self, version: DataVersion) -> bool:
        """A manifest of an earlier release is not rewritten only to add what it did not record."""
        contents = self.manifest.contents if self.current and self.current.contents else None
        versions = (version, version.model_copy(update={"data_digest": None}))
        wanted = (
            self.manifest.model_copy(update={"version": one, "contents": contents})
            for one in versions
        )
        return any(manifest == self.current for manifest in wanted)

    def publish(self, version: DataVersion) -> None:
        manifest = self.manifest.model_copy(update={"version": version})
        if manifest != self.current:
            self.publisher.publish(manifest, self.pair)


def _has_files(head: Revision, task_id: str) -> bool:
    return shard_path(task_id) in head.files() or bool(head.files(f"{task_id}/", recursive=True))
