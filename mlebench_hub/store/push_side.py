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
from mlebench_hub.datadir.layout import Side, Tree
from mlebench_hub.datadir.manifest import (
    Manifest,
    Shard,
    StoredFile,
    StoredTable,
    TaskInfo,
    extras_prefix,
    side_prefix,
    tables_prefix,
)
from mlebench_hub.datadir.stamps import ContentDigest, DataVersion, read_stamp
from mlebench_hub.errors import DataError, RepoError, explain
from mlebench_hub.store.base import Change, Revision, Store, Upload
from mlebench_hub.store.index import change_for, files_of_task, read_manifest
from mlebench_hub.store.inventory import Inventory
from mlebench_hub.store.plan import Layout, make_plan
from mlebench_hub.store.sending import ReusableFiles, Sender, describe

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
    force: bool = False  # trust nothing that the repo has of the task


class SidePush:
    def __init__(
        self,
        task: Task,
        side: Side,
        tree: Tree,
        inventory: Inventory,
        store: Store,
        options: PushOptions,
    ) -> None:
        self._task = task
        self._side = side
        self._tree = tree
        self._store = store
        self._options = options
        self._prefix = side_prefix(task.id, side)
        self._earlier, self._holdings = self._look_in_repo()
        self.inventory = inventory
        self.plan = make_plan(
            inventory, options.layout, options.shard_size, self._earlier, store.on_hub
        )

    def pending(self) -> list[int]:
        """The size of each data file that `run` would send; a shard's before compression."""
        loose = describe(self.inventory, self.plan.loose, self._prefix)
        sizes = [file.size for file in loose if not self._holdings.has(file)]
        for members in self.plan.shards:
            if not self._holdings.shard_of(self.inventory, members):
                sizes.append(sum(file.size for file in members))
        return sizes

    def run(self, version: DataVersion, scratch: Path) -> list[StoredFile] | None:
        """Returns the files that were sent, or None if the repo needed no change."""
        title = f"Pushing {self._task.id} ({self._side})"
        with (
            self._store.upload(self._task.id, scratch) as upload,
            progress.bar(title, self.inventory.size) as advance,
        ):
            sender = Sender(upload, self._holdings, advance)
            manifest = self._send(sender, upload, version)
            if manifest == self._earlier and not sender.sent:
                return None
            upload.commit(f"Push {self._task.id}", lambda head: self._change(head, manifest))
        return sender.sent

    def _look_in_repo(self) -> tuple[Manifest | None, ReusableFiles]:
        if self._options.force or self._store.visibility() == "missing":
            return None, ReusableFiles(None, [])
        head = self._store.snapshot()
        earlier = read_manifest(head, self._task.id, self._side)
        present = files_of_task(head, self._task.id, self._side) if earlier else []
        return earlier, ReusableFiles(earlier, present)

    def _send(self, sender: Sender, upload: Upload, version: DataVersion) -> Manifest:
        task, inventory = self._task, self.inventory
        files = sender.send_loose(inventory, self.plan.loose, self._prefix)
        shards = sender.send_shards(task.id, inventory, self.plan.shards, self._prefix)
        tally = self._tally(files, shards)
        extras, tables = [], []
        if self._side == "public":
            texts = Inventory.of_folder(self._tree.extras)
            extras = sender.send_loose(texts, texts.files, extras_prefix(task.id))
            extras = sorted([*extras, *self._kept_extras(extras)], key=lambda file: file.path)
            tables = self._kept_tables(tally) or self._send_tables(sender, upload)
        stamp = read_stamp(self._tree, self._side)
        if stamp and stamp.content != tally.content:
            raise DataError(
                f"{inventory.root} is not as it was written.",
                hint=f"To restore it, run {repair_command(task, self._tree)}.",
            )
        return Manifest(
            task=task.id,
            side=self._side,
            version=version,
            about=TaskInfo.of(task),
            description=stamp.description if stamp else None,
            layout=self.plan.layout,
            shard_size=self.plan.shard_size,
            file_count=tally.files,
            size=tally.size,
            content=tally.content,
            files=files,
            shards=shards,
            empty_folders=inventory.empty_folders,
            extras=extras,
            tables=tables,
        )

    def _tally(self, files: list[StoredFile], shards: list[Shard]) -> ContentDigest:
        tally = ContentDigest(
            FileRecord(file.path.removeprefix(self._prefix), file.size, file.sha256)
            for file in files
        )
        for shard in shards:
            tally.include(shard.file_count, shard.unpacked_size, shard.content)
        return tally

    def _kept_extras(self, ours: list[StoredFile]) -> list[StoredFile]:
        """A tree that was prepared offline lacks the leaderboard, which the repo must not lose."""
        if self._task.custom or len(ours) >= len(self._task.published.text_sha256s) - 1:
            return []
        head, paths = self._store.snapshot(), {file.path for file in ours}
        try:
            earlier = read_manifest(head, self._task.id, self._side)
        except DataError:
            return []
        present = {file.path for file in head.files(extras_prefix(self._task.id).rstrip("/"))}
        return [file for file in earlier.extras if file.path in present - paths] if earlier else []

    def _kept_tables(self, tally: ContentDigest) -> list[StoredTable]:
        """Parquet's bytes vary with its writer, so the tables of unchanged data are left alone."""
        earlier = self._earlier
        if not earlier or earlier.content != tally.content:
            return []
        return earlier.tables if all(map(self._holdings.has, earlier.tables)) else []

    def _send_tables(self, sender: Sender, upload: Upload) -> list[StoredTable]:
        folder = upload.scratch / "tables"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            rows = self._options.write_tables(self._task, self.inventory.root, folder)
        except Exception as error:  # they are a convenience, and the data must not wait for them
            log.warning(
                "%s: It gets no tables for the viewer. %s", self._task.id, explain(error).message
            )
            return []
        written = Inventory.of_folder(folder)
        stored = sender.send_loose(written, written.files, tables_prefix(self._task.id))
        by_split = {Path(file.path).stem: file for file in stored}
        return [
            StoredTable(**by_split[split].model_dump(), split=split, rows=count)
            for split, count in rows.items()
        ]

    def _change(self, head: Revision, manifest: Manifest) -> Change | None:
        if not self._options.force:
            current = read_manifest(head, self._task.id, self._side)
            if current == manifest != self._earlier:
                return None  # an earlier try landed although it failed
            if current != self._earlier:  # the parts that we left in place may be gone
                raise RepoError(
                    f"Someone else pushed {self._task.id} to {head.repo} meanwhile.",
                    hint="Push again if yours is to replace theirs.",
                )
        return change_for(head, manifest, self._options.pair)
