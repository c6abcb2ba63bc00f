"""Pushing a side whose files are in a folder."""

from dataclasses import dataclass

from mlebench_hub.cards.contents import describe_contents
from mlebench_hub.cards.table_heads import opener_in
from mlebench_hub.common.lazy_files import DiskFolder
from mlebench_hub.common.space import Space, low_space_message, require_space
from mlebench_hub.datadir.contents import Contents
from mlebench_hub.datadir.manifest import Manifest
from mlebench_hub.errors import RepoError
from mlebench_hub.store.base import Upload
from mlebench_hub.store.inventory import Inventory
from mlebench_hub.store.plan import make_plan
from mlebench_hub.store.push_side import SidePush, StoredSide
from mlebench_hub.store.sending import MAX_CONCURRENT_SHARDS, Sender, staged_space
from mlebench_hub.store.shards import packed_size


@dataclass
class TreePush(SidePush):
    inventory: Inventory

    def __post_init__(self) -> None:
        super().__post_init__()
        inventory, options = self.inventory, self.options
        self.plan = make_plan(
            inventory, options.layout, options.shard_size, self._earlier, self.store.on_hub
        )
        self.files, self.size = DiskFolder(inventory.root), inventory.size
        self.layout, self.warnings = self.plan.layout, self.plan.warnings

    def pending(self) -> list[int]:
        loose = self.inventory.as_stored(self.plan.loose, self._prefix)
        paths = (self.inventory.root / file.path for file in self.plan.loose)
        pairs = zip(loose, paths, strict=True)
        sizes = [file.size for file, path in pairs if not self._reusable.has(file, path)]
        for members in self.plan.shards:
            if not self._reusable.shard_of(self.inventory, members):
                sizes.append(sum(file.size for file in members))
        return sizes

    def _check_not_older(self, stored: Manifest, repo: str) -> None:
        """Without a stamp, damage shows only against the repo's labels for the same test set."""
        super()._check_not_older(stored, repo)
        if self.side == "public" or self.options.force or self._stamp:
            return
        labels, has_same_ids = self.inventory, self.version.test_ids == stored.version.test_ids
        if has_same_ids and labels.content(labels.files) != stored.content:
            raise RepoError(
                f"{labels.root} differs from the labels that {repo} holds for the same test set.",
                hint="Check it with `mlebench-hub verify`. If it is right, push with --force.",
            )

    def _send_files(self, sender: Sender, upload: Upload) -> StoredSide:
        inventory, plan = self.inventory, self.plan
        self._require_space(upload)
        files = sender.send_loose(inventory, plan.loose, self._prefix)
        shards = sender.send_shards(self.task.id, inventory, plan.shards, self._prefix)
        return StoredSide(plan.layout, plan.shard_size, files, shards, inventory.empty_folders)

    def _contents(self) -> Contents:
        sizes = ((file.path, file.size) for file in self.inventory.files)
        return describe_contents(self.task, sizes, opener_in(self.inventory.root))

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
            needed += staged_space(upload) * -1
        require_space(upload.scratch, needed, job, "--data-dir" if on_hub else "--repo")
