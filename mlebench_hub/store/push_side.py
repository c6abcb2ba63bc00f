"""Pushing one side of one task: compare, send what is new, and commit."""

import logging
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mlebench_hub.cards.render import Pair
from mlebench_hub.catalog import Task
from mlebench_hub.common import progress
from mlebench_hub.common.files import FileRecord
from mlebench_hub.datadir.integrity import repair_command
from mlebench_hub.datadir.manifest import (
    Manifest,
    StoredFile,
    StoredTable,
    TaskInfo,
    extras_prefix,
    side_prefix,
    tables_prefix,
)
from mlebench_hub.datadir.stamps import ContentDigest
from mlebench_hub.errors import DataError, RepoError, explain
from mlebench_hub.store.base import CommitChanges, Revision, Store, Upload
from mlebench_hub.store.index import changes_to_publish, files_of_task, read_manifest
from mlebench_hub.store.inventory import Inventory
from mlebench_hub.store.plan import Layout, make_plan
from mlebench_hub.store.replacing import LocalSide
from mlebench_hub.store.sending import ReusableFiles, Sender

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


class SidePush:
    def __init__(
        self, local: LocalSide, store: Store, head: Revision | None, options: PushOptions
    ) -> None:
        """`head` is None if the repo does not exist yet."""
        self._local, self._task, self._side = local, local.task, local.side
        self._store = store
        self._options = options
        self._prefix = side_prefix(local.task.id, local.side)
        self._earlier, present = None, []
        if head and not options.force:
            self._earlier = read_manifest(head, local.task.id, local.side)
            present = files_of_task(head, local.task.id, local.side) if self._earlier else []
        self._reusable = ReusableFiles(self._earlier, present)
        self.plan = make_plan(
            local.inventory, options.layout, options.shard_size, self._earlier, store.on_hub
        )

    def pending(self) -> list[int]:
        """The size of each data file that `run` would send. A shard's is before compression."""
        inventory = self._local.inventory
        loose = inventory.as_stored(self.plan.loose, self._prefix)
        sizes = [file.size for file in loose if not self._reusable.has(file)]
        for members in self.plan.shards:
            if not self._reusable.shard_of(inventory, members):
                sizes.append(sum(file.size for file in members))
        return sizes

    def run(self, scratch: Path) -> list[StoredFile] | None:
        """Returns the files that were sent, or None if the repo needed no change."""
        title = f"Pushing {self._task.id} ({self._side})"
        with (
            self._store.upload(self._task.id, scratch) as upload,
            progress.bar(title, self._local.inventory.size) as advance,
        ):
            sender = Sender(upload, self._reusable, advance)
            manifest = self._send(sender, upload)
            if manifest == self._earlier and not sender.sent:
                return None
            upload.commit(f"Push {self._task.id}", lambda head: self._change(head, manifest))
        return sender.sent

    def _send(self, sender: Sender, upload: Upload) -> Manifest:
        task, side, tree, version, stamp, inventory = self._local
        files = sender.send_loose(inventory, self.plan.loose, self._prefix)
        shards = sender.send_shards(task.id, inventory, self.plan.shards, self._prefix)
        digest = ContentDigest()
        for file in files:
            digest.add(FileRecord(file.path.removeprefix(self._prefix), file.size, file.sha256))
        for shard in shards:
            digest.include(shard.file_count, shard.unpacked_size, shard.content)
        extras, tables = [], []
        if side == "public":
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
            side=side,
            version=version,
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
        )

    def _kept_extras(self, ours: list[StoredFile]) -> list[StoredFile]:
        """A tree that was prepared offline lacks the leaderboard, which the repo must not lose."""
        if self._task.custom or len(ours) >= len(self._task.published.text_sha256s) - 1:
            return []
        head, paths = self._store.revision(), {file.path for file in ours}
        try:
            earlier = read_manifest(head, self._task.id, self._side)
        except DataError:
            return []
        present = {file.path for file in head.files(extras_prefix(self._task.id).rstrip("/"))}
        return [file for file in earlier.extras if file.path in present - paths] if earlier else []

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
            rows = self._options.write_tables(self._task, self._local.inventory.root, folder)
        except Exception as error:  # the tables are optional, so the push goes on without them
            reason = explain(error).message
            log.warning("%s: It gets no tables for the viewer. %s", self._task.id, reason)
            return []
        written = Inventory.of_folder(folder)
        stored = sender.send_loose(written, written.files, tables_prefix(self._task.id))
        by_split = {Path(file.path).stem: file for file in stored}
        return [
            StoredTable(**by_split[split].model_dump(), split=split, rows=count)
            for split, count in rows.items()
        ]

    def _change(self, head: Revision, manifest: Manifest) -> CommitChanges | None:
        if not self._options.force:
            current = read_manifest(head, self._task.id, self._side)
            if current == manifest != self._earlier:
                return None  # an earlier attempt succeeded, although it reported an error
            if current != self._earlier:  # the parts that we left in place may be gone
                raise RepoError(
                    f"Someone else pushed {self._task.id} to {head.repo} meanwhile.",
                    hint="Push again if yours is to replace theirs.",
                )
        return changes_to_publish(head, manifest, self._options.pair)
