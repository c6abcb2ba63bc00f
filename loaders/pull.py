"""Pulling a task: decide what is needed, build it apart, and only then move it into place."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.batch import Outcome
from mlebench_hub.catalog.editions import how_to_close_leaks, leaks_answers
from mlebench_hub.common.wording import format_size, pluralize
from mlebench_hub.datadir.editions import edition_on_disk
from mlebench_hub.datadir.integrity import require_no_local_changes
from mlebench_hub.datadir.layout import SIDES, Side, TaskDir, Tree
from mlebench_hub.datadir.presence import has_side, sides_on_disk
from mlebench_hub.datadir.staging import install, locked, scratch_in
from mlebench_hub.datadir.stamps import ContentDigest, read_stamp
from mlebench_hub.datadir.versions import check_ids, check_versions, version_on_disk
from mlebench_hub.errors import DataError, RepoError
from mlebench_hub.loaders.pull_side import SidePull
from mlebench_hub.loaders.reuse import Reuse
from mlebench_hub.store.base import RepoFile, Revision
from mlebench_hub.store.inventory import Inventory
from mlebench_hub.store.remote import RemoteSide, find_remote_side

WORK_FOLDER = ".pulling"


@dataclass(frozen=True)
class Puller:
    data_dir: Path
    snapshots: Mapping[Side, Revision]  # one commit for each side, for the whole batch
    packed: bool = False
    force: bool = False
    edition: str | None = None  # the one that the user demands
    why_no_labels: str | None = None  # set if they were wanted too, and cannot be read

    def pull(self, task: Task) -> Outcome:
        return self.with_missing_labels(self._pull(task))

    def with_missing_labels(self, outcome: Outcome) -> Outcome:
        """A pull that was to bring both sides, and brings one, has failed."""
        if not self.why_no_labels or not outcome.ok:
            return outcome
        message = (
            f"{outcome.message} Its labels were not pulled. {self.why_no_labels} "
            "If you need only the data, add --side public."
        )
        return replace(outcome, status="failed", message=message)

    def _pull(self, task: Task) -> Outcome:
        folder = TaskDir(self.data_dir, task.id)
        offers = self._offers(task)
        offered = offers[0].version.edition
        warnings = _warnings(offers) + self._leak_warnings(task, offered)
        with locked(folder):
            tree = folder.prepared
            self._check_edition_on_disk(task, tree, offered)
            _check_pair(task, tree, offers)
            on_disk = {offer.side: Inventory.of(tree, offer.side) for offer in offers}
            needed = [
                offer for offer in offers if self._is_needed(tree, offer, on_disk[offer.side])
            ]
            if not needed:
                return Outcome(task.id, "skipped", "It is up to date.", warnings, 0, 0)
            downloaded = self._update(task, folder, needed, on_disk)
        size = sum(file.size for file in downloaded)
        message = (
            f"Pulled {pluralize(len(downloaded), 'file')}, {format_size(size)}, into {tree.root}."
        )
        return Outcome(task.id, "done", message, warnings, len(downloaded), size)

    def _offers(self, task: Task) -> list[RemoteSide]:
        offers = [
            find_remote_side(snapshot, task.id, side) for side, snapshot in self.snapshots.items()
        ]
        check_versions(task, {offer.side: offer.version for offer in offers})
        offered = offers[0].version.edition
        if task.fixed_data and self.edition not in (None, offered):
            raise RepoError(
                f"{offers[0].snapshot.repo} holds edition {offered}, not {self.edition}.",
                hint=f"Check --repo, or prepare the task with --edition {self.edition}.",
            )
        return offers

    def _leak_warnings(self, task: Task, offered: str) -> tuple[str, ...]:
        if self.edition or "public" not in self.snapshots or not leaks_answers(task, offered):
            return ()
        return (
            "The repo holds its edition v1, in which the public files leak the test answers, so "
            f"`run` and `push` refuse it. {how_to_close_leaks([task.id])}",
        )

    def _check_edition_on_disk(self, task: Task, tree: Tree, offered: str) -> None:
        found = edition_on_disk(task, tree)
        if found not in (None, offered) and not (self.force and self.edition):
            raise DataError(
                f"{tree.root} holds edition {found}, and the repo holds {offered}.",
                hint=f"Choose another --data-dir, or replace it with --edition {offered} --force.",
            )

    def _keeps_packed(self, offer: RemoteSide) -> bool:
        return self.packed and offer.side == "public" and bool(offer.shards)

    def _is_needed(self, tree: Tree, offer: RemoteSide, inventory: Inventory) -> bool:
        """Whether to replace a side. What cannot be pulled again is never lost without `force`."""
        is_packed = offer.side == "public" and tree.packed.exists()
        if self.force or not (inventory.files or is_packed):
            return True
        stamp = read_stamp(tree, offer.side)
        origin = stamp.origin if stamp else None
        has_extras = all(
            file.is_at(tree.extras / file.path.rpartition("/")[2]) for file in offer.extras
        )
        if is_packed:
            is_current = origin is not None and origin.digest == offer.origin.digest
            return not (is_current and has_extras and self._keeps_packed(offer))

        listed = [file for file in inventory.files if file.recorded] if origin else inventory.files
        wanted = offer.manifest.content if offer.manifest else None
        if stamp and origin and origin.digest == offer.origin.digest:
            wanted = stamp.content
        is_current = (
            wanted is not None and ContentDigest(inventory.records(listed)).content == wanted
        )
        if is_current and has_extras and not self._keeps_packed(offer):
            return False
        if not origin and not is_current:
            raise DataError(
                f"{inventory.root} was not pulled, and may differ from the repo's.",
                hint="Add --force to replace it, or use another data dir.",
            )
        if origin:
            require_no_local_changes(tree, offer.side)
        return True

    def _update(
        self,
        task: Task,
        folder: TaskDir,
        offers: list[RemoteSide],
        on_disk: Mapping[Side, Inventory],
    ) -> list[RepoFile]:
        work = folder.root / WORK_FOLDER
        work.mkdir(0o700, exist_ok=True)
        downloaded: list[RepoFile] = []
        built: dict[Side, Tree] = {}
        with scratch_in(folder) as scratch:
            for offer in offers:
                reuse = Reuse(task.id, offer.side, folder.prepared, on_disk[offer.side])
                side = SidePull(offer, self._work_for(offer, work), scratch, reuse)
                built[offer.side] = side.packed() if self._keeps_packed(offer) else side.unpacked()
                downloaded += side.downloaded
            _check_result(task, built, folder.prepared)
            install(_joined(built, work, scratch), folder)
        return downloaded

    def _work_for(self, offer: RemoteSide, work: Path) -> Path:
        """The folder that an unfinished pull of just these files left. Any other is of no use."""
        form = "packed" if self._keeps_packed(offer) else "files"
        ours = work / f"{offer.side}-{form}-{offer.stored_digest[:16]}"
        for other in work.glob(f"{offer.side}-*"):
            if other != ours:
                shutil.rmtree(other)
        return ours


def _check_pair(task: Task, tree: Tree, offers: list[RemoteSide]) -> None:
    """Before any download: what is pulled must pair with a side that stays on disk."""
    versions = {side: version_on_disk(task, tree, side) for side in sides_on_disk(task, tree)}
    check_versions(task, versions | {offer.side: offer.version for offer in offers})


def _check_result(task: Task, built: Mapping[Side, Tree], earlier: Tree) -> None:
    for side, tree in built.items():
        if not has_side(task, tree, side):
            wanted = task.answers if side == "private" else task.sample_submission
            raise RepoError(f"The repo's {side} side lacks {wanted}.", hint="Have it pushed again.")
    trees = dict.fromkeys(sides_on_disk(task, earlier), earlier) | dict(built)
    versions = {side: version_on_disk(task, tree, side) for side, tree in trees.items()}
    check_versions(task, versions)
    if len(trees) == len(SIDES) and versions["private"].test_ids is None:
        check_ids(
            trees["public"].root / task.sample_submission, trees["private"].root / task.answers
        )


def _joined(built: Mapping[Side, Tree], work: Path, scratch: Path) -> Tree:
    """One tree of the finished sides."""
    # Moved as a whole first, so that no later pull finds a half-emptied folder and resumes it.
    moved, whole = work.rename(scratch / "work"), scratch / "prepared"
    whole.mkdir()
    for tree in built.values():
        for entry in (moved / tree.root.relative_to(work)).iterdir():
            entry.rename(whole / entry.name)
    return Tree(whole)


def _warnings(offers: list[RemoteSide]) -> tuple[str, ...]:
    if any(offer.manifest and offer.manifest.description == "catalog" for offer in offers):
        return (
            "Its description.md is a short stand-in, since it was prepared offline. "
            "Run `mlebench-hub prepare` on it online to get the real one.",
        )
    return ()
