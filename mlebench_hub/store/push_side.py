"""Pushing one side of one task: compare, send what is new, and commit."""

import logging
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from mlebench_hub.cards.render import Pair
from mlebench_hub.catalog.task import V1, Task
from mlebench_hub.common import progress
from mlebench_hub.common.files import FileRecord
from mlebench_hub.common.lazy_files import LazyFolder
from mlebench_hub.datadir.contents import Contents
from mlebench_hub.datadir.integrity import repair_command
from mlebench_hub.datadir.layout import Side, Tree
from mlebench_hub.datadir.manifest import (
    Manifest,
    Shard,
    StoredFile,
    StoredTable,
    TaskInfo,
    extras_prefix,
    shard_path,
    side_prefix,
    tables_prefix,
)
from mlebench_hub.datadir.stamps import ContentDigest, DataVersion, DescriptionSource, read_stamp
from mlebench_hub.errors import DataError, RepoError, explain
from mlebench_hub.store.base import Revision, Store, Upload
from mlebench_hub.store.index import TaskState, files_of_task, read_manifest, read_state
from mlebench_hub.store.inventory import Inventory
from mlebench_hub.store.plan import Layout
from mlebench_hub.store.publishing import Publisher
from mlebench_hub.store.sending import ReusableFiles, Sender

log = logging.getLogger(__name__)

# Writes `<split>.parquet` files from a public folder into another, and returns their row counts.
TableWriter = Callable[[Task, LazyFolder, Path], dict[str, int]]


@dataclass(frozen=True)
class PushOptions:
    pair: Pair
    write_tables: TableWriter
    layout: Layout = "auto"
    shard_size: int | None = None
    public: bool = False
    force: bool = False  # reuse none of the task's files in the repo
    edition: str | None = None  # the one that the user expects


class StoredSide(NamedTuple):
    """The files that hold a side, in a repo or in `public.packed`."""

    layout: Literal["loose", "archive"]
    shard_size: int
    files: list[StoredFile]
    shards: list[Shard]
    empty_folders: list[str]

    @classmethod
    def of(cls, manifest: Manifest) -> "StoredSide":
        return cls._make(getattr(manifest, name) for name in cls._fields)

    def manifest(
        self, task: Task, side: Side, version: DataVersion, description: DescriptionSource | None
    ) -> Manifest:
        """It lists only the side's own files."""
        prefix, digest = side_prefix(task.id, side), ContentDigest()
        for file in self.files:
            digest.add(FileRecord(file.path.removeprefix(prefix), file.size, file.sha256))
        for shard in self.shards:
            digest.include(shard.file_count, shard.unpacked_size, shard.content)
        return Manifest(
            task=task.id,
            side=side,
            version=version,
            about=TaskInfo.of(task),
            description=description,
            file_count=digest.files,
            size=digest.size,
            content=digest.content,
            extras=[],
            tables=[],
            **self._asdict(),
        )


@dataclass
class RepoSide:
    """What a repo holds of a side. Raises `RepoError` if a push would make that older."""

    task: Task
    side: Side
    version: DataVersion
    description: DescriptionSource | None
    store: Store
    options: PushOptions

    def __post_init__(self) -> None:
        earlier, present = None, {}
        self._state = TaskState()
        if self.store.visibility() != "missing":
            head = self.store.revision()
            self._state = read_state(head, self.task.id)
            stored = self._check_replacement(head)
            if (stored or self._state.unfinished) and not self.options.force:
                earlier, present = stored, files_of_task(head, self.task.id, self.side)
        self._earlier, self._reusable = earlier, ReusableFiles(self.task.id, earlier, present)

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
        return stored

    def _check_not_older(self, stored: Manifest, repo: str) -> None:
        if self.version.recipe_revision < stored.version.recipe_revision:
            raise RepoError(
                f"{repo} holds revision {stored.version.recipe_revision} of its recipe, "
                f"and the data here is of the older revision {self.version.recipe_revision}.",
                hint="Pull the newer data with --force, or push this to another --repo.",
            )
        if self.description == "catalog" and stored.description != "catalog":
            raise RepoError(
                f"Its description.md here is a short placeholder, and {repo} holds the real one.",
                hint=f"Run `mlebench-hub prepare --task {stored.task}` online, and push again.",
            )


@dataclass
class SidePush(RepoSide, ABC):
    """Each subclass takes the side's files from another place, and sets the last four fields."""

    tree: Tree
    files: LazyFolder = field(init=False)
    size: int = field(init=False)
    layout: str = field(init=False, default="archive")
    warnings: tuple[str, ...] = field(init=False, default=())

    def __post_init__(self) -> None:
        self._stamp = read_stamp(self.tree, self.side)
        self._prefix = side_prefix(self.task.id, self.side)
        super().__post_init__()

    @abstractmethod
    def pending(self) -> list[int]:
        """The size of each data file that `send` would send, or an upper bound of it."""

    @abstractmethod
    def _send_files(self, sender: Sender, upload: Upload) -> StoredSide: ...

    @abstractmethod
    def _contents(self) -> Contents | None:
        """What the card says about the files of a public side."""

    @contextmanager
    def send(self, scratch: Path) -> Iterator["SentSide"]:
        """Send the side's files. Readers see none of them before `SentSide.publish`."""
        task, title = self.task, f"Pushing {self.task.id} ({self.side})"
        with self.store.upload(task.id, scratch) as upload:
            publisher = Publisher(upload, task.id, self.side, self._state, self.options.force)
            with progress.bar(title, self.size) as advance:
                sender = Sender(upload, self._reusable, advance, publisher.commit_full_batches)
                try:
                    manifest = self._send(sender, upload)
                except DataError:
                    self._give_up(publisher)
                    raise
            current = None if sender.sent or self._state.unfinished else self._earlier
            yield SentSide(manifest, sender.sent, current, publisher, self.options.pair)

    def _give_up(self, publisher: Publisher) -> None:
        """The data turned out to be faulty. By default, what was sent stays for the next push."""

    def _send(self, sender: Sender, upload: Upload) -> Manifest:
        task, tree, stamp = self.task, self.tree, self._stamp
        stored = self._send_files(sender, upload)
        manifest = stored.manifest(task, self.side, self.version, self.description)
        if stamp and stamp.content != manifest.content:
            raise DataError(
                f"{tree.side(self.side)} is not as it was written.",
                hint=f"To restore it, run {repair_command(task, tree)}.",
            )
        if self.side == "private":
            return manifest
        texts = Inventory.of_folder(tree.extras)
        extras = sender.send_loose(texts, texts.files, extras_prefix(task.id))
        extras = sorted([*extras, *self._kept_extras(extras)], key=lambda file: file.path)
        tables = self._kept_tables(manifest.content) or self._send_tables(sender, upload)
        added = {"extras": extras, "tables": tables, "contents": self._contents()}
        return manifest.model_copy(update=added)

    def _kept_side(self, content: str) -> StoredSide | None:
        """The repo's own files, if it holds this content already, however it is cut."""
        earlier = self._earlier
        if not earlier or earlier.content != content:
            return None
        is_whole = all(map(self._reusable.has, [*earlier.files, *earlier.shards]))
        return StoredSide.of(earlier) if is_whole else None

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

    def _kept_tables(self, content: str) -> list[StoredTable]:
        """Parquet's bytes vary with its writer, so the tables of unchanged data are left alone."""
        earlier = self._earlier
        if not earlier or earlier.content != content:
            return []
        return earlier.tables if all(map(self._reusable.has, earlier.tables)) else []

    def _send_tables(self, sender: Sender, upload: Upload) -> list[StoredTable]:
        folder = upload.scratch / "tables"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            rows = self.options.write_tables(self.task, self.files, folder)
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
