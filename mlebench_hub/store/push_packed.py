"""Pushing a public side that is packed on disk: its shards are sent as they are."""

from contextlib import closing
from dataclasses import dataclass

from mlebench_hub.common.parallel import thread_map
from mlebench_hub.common.space import Space, require_space
from mlebench_hub.datadir.contents import Contents
from mlebench_hub.datadir.manifest import StoredFile
from mlebench_hub.errors import DataError, UsageError
from mlebench_hub.store.base import RepoFile, Upload
from mlebench_hub.store.packed import damaged_packed, open_packed
from mlebench_hub.store.packed_files import PackedFiles
from mlebench_hub.store.plan import check_hub_limits
from mlebench_hub.store.push_side import SidePush, StoredSide
from mlebench_hub.store.sending import MAX_CONCURRENT_SHARDS, Sender, staged_space


@dataclass
class PackedPush(SidePush):
    """The shards were searched for the answers when they were made, by `prepare` or by `push`."""

    def __post_init__(self) -> None:
        manifest, options = open_packed(self.tree, self.task.id).manifest, self.options
        if manifest is None:
            message = "Its data is packed in an archive that was made by hand."
            raise DataError(message, hint="Pull it again without --packed.")
        if options.layout == "loose" or options.shard_size not in (None, manifest.shard_size):
            hint = "Leave out --layout and --shard-size, or get the task again without --packed."
            raise UsageError("Packed data is sent in the shards that it has.", hint=hint)
        super().__post_init__()
        if self._stamp and self._stamp.content != manifest.content:
            raise damaged_packed(self.tree)
        self._manifest = manifest
        self._stored = self._kept_side(manifest.content) or StoredSide.of(manifest)
        files = [*self._stored.files, *self._stored.shards]
        self._new = [file for file in files if not self._reusable.has(file)]
        self.files = PackedFiles(self.tree, manifest)
        self.size, self.layout = sum(file.size for file in self._new), self._stored.layout
        if self.store.on_hub and self._new:
            check_hub_limits(manifest.files, len(manifest.shards), manifest.shard_size)

    def pending(self) -> list[int]:
        return [file.size for file in self._new]

    def _contents(self) -> Contents | None:
        """Data that was pulled from an earlier release's repo has no such record."""
        alike = (one for one in (self._manifest, self._earlier) if one and one.contents)
        return next((one.contents for one in alike if one.content == self._manifest.content), None)

    def _send_files(self, sender: Sender, upload: Upload) -> StoredSide:
        def send(file: StoredFile) -> None:
            path = self.tree.packed / file.path
            if path.is_symlink() or not RepoFile(file.path, file.size, file.sha256).is_at(path):
                raise damaged_packed(self.tree)
            sender.send(file, path)
            sender.advance(file.size)

        if not self.store.on_hub:  # a killed push may have staged a part of it
            needed = Space.of_files(self.pending()) + staged_space(upload) * -1
            require_space(upload.scratch, needed, f"Pushing {self.task.id}", "--repo")
        with closing(thread_map(send, self._new, MAX_CONCURRENT_SHARDS)) as sent:
            for _ in sent:
                sender.checkpoint()
        return self._stored
