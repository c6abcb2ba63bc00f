"""Pulling a task: decide what is needed, build it separately, and only then move it into place."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.batch import Outcome, for_each_task
from mlebench_hub.catalog.editions import how_to_close_leaks, leaks_answers
from mlebench_hub.common.space import free_space
from mlebench_hub.common.wording import format_size, pluralize
from mlebench_hub.datadir.editions import edition_on_disk
from mlebench_hub.datadir.layout import SIDES, Side, TaskDir, Tree
from mlebench_hub.datadir.presence import (
    HOW_TO_OPEN_LABELS,
    closed_labels_note,
    has_closed_labels,
    has_side,
    require_open_labels,
    sides_begun,
)
from mlebench_hub.datadir.staging import (
    WORK_FOLDER,
    clean_up,
    install,
    is_half_installed,
    locked,
    remove_tree,
    scratch_in,
    updating,
)
from mlebench_hub.datadir.stamps import DataVersion
from mlebench_hub.datadir.versions import check_ids, check_versions, version_on_disk
from mlebench_hub.errors import DataError, RepoError
from mlebench_hub.loaders.pull_copy import as_unverified, check_copies
from mlebench_hub.loaders.pull_part import check_before_download, check_matches
from mlebench_hub.loaders.pull_plan import log_totals, planned
from mlebench_hub.loaders.pull_side import SidePull
from mlebench_hub.store.base import Revision
from mlebench_hub.store.packed import packed_data_digest
from mlebench_hub.store.remote import FINISH_THE_PUSH, RemoteSide, find_remote_side


@dataclass(frozen=True)
class Puller:
    data_dir: Path
    revisions: Mapping[Side, Revision]  # one commit for each side, for the whole batch
    packed: bool = False
    force: bool = False
    edition: str | None = None  # the one that the user asked for
    labels_error: str | None = None  # why the labels cannot be read, if they were wanted too
    include: Sequence[str] = ()  # patterns of the public files to take; by default, all
    verify: bool = True  # whether a one-repo copy must have the published MD5s

    def pull(self, task: Task) -> Outcome:
        return self.with_missing_labels(self._pull(task))

    def plan_all(self, tasks: Sequence[Task]) -> list[Outcome]:
        """Say what `pull` would do. This takes no lock, and writes nothing."""
        outcomes = for_each_task(lambda task: self.with_missing_labels(self._plan(task)), tasks)
        log_totals(outcomes, self.data_dir)
        return outcomes

    def with_missing_labels(self, outcome: Outcome) -> Outcome:
        """Mark a pull as failed if both sides were wanted and only the data was pulled."""
        if not self.labels_error or not outcome.ok:
            return outcome
        message = (
            f"{outcome.message} Its labels were not pulled. {self.labels_error} "
            "If you need only the data, add --side public."
        )
        return replace(outcome, status="failed", message=message)

    def _find(self, task: Task, tree: Tree) -> tuple[list[RemoteSide], tuple[str, ...]]:
        """The sides in the repos, once they are known to be what was asked for, and warnings."""
        remotes = [find_remote_side(self.revisions[side], task.id, side) for side in self.revisions]
        if not self.verify:
            remotes = list(map(as_unverified, remotes))
        versions = {remote.side: remote.version for remote in remotes}
        self._check_pair(task, versions)
        edition = remotes[0].version.edition
        if task.fixed_data and self.edition not in (None, edition):
            raise RepoError(
                f"{remotes[0].revision.repo} holds edition {edition}, not {self.edition}.",
                hint=f"Check --repo, or prepare the task with --edition {self.edition}.",
            )
        warnings = tuple(self._warnings(task, remotes))
        if "private" in self.revisions and has_closed_labels(tree):
            note = f"{closed_labels_note(tree)} They were left as they are."
            warnings += (f"{note} {HOW_TO_OPEN_LABELS}",)
        if self.include:
            [data] = (remote for remote in remotes if remote.side == "public")
            warnings += check_before_download(data, self.include)
        return remotes, warnings

    def _plan(self, task: Task) -> Outcome:
        folder = TaskDir(self.data_dir, task.id)
        remotes, warnings = self._find(task, folder.prepared)
        if is_half_installed(folder):
            warnings += ("An interrupted update would be finished first, so less may be needed.",)
        if needed := self._needed(task, folder, remotes, folder.root):
            return planned(task, [side.estimate() for side in needed], folder, warnings)
        outcome = self._up_to_date(task, folder.prepared, warnings)
        return replace(outcome, needed_space=0, free_space=free_space(folder.root))

    def _pull(self, task: Task) -> Outcome:
        folder = TaskDir(self.data_dir, task.id)
        tree = folder.prepared
        remotes, warnings = self._find(task, tree)
        if self._is_up_to_date(task, folder, remotes):
            clean_up(folder)
            return self._up_to_date(task, tree, warnings)
        with locked(folder), scratch_in(folder) as scratch:
            if not (needed := self._needed(task, folder, remotes, scratch)):
                return self._up_to_date(task, tree, warnings)
            with updating(folder, [side.remote.side for side in needed]):
                note, mismatches = check_copies(task, needed, self.verify)
                for side in needed:
                    side.build()
                built = {side.remote.side: side.tree for side in needed}
                warnings = self._with_unmatched(warnings, built.get("public", tree)) + mismatches
                self._check_result(task, built, folder, scratch)
                install(_merge_sides(built, folder.root / WORK_FOLDER, scratch), folder)
        files = sum(side.totals.files for side in needed)
        size = sum(side.totals.size for side in needed)
        downloads = [file.size for side in needed for file in side.downloaded]
        message = (
            f"Pulled {pluralize(files, 'file')}, {format_size(size)}, into {tree.root}, "
            f"with {pluralize(len(downloads), 'download')} of {format_size(sum(downloads))} in all."
            f"{note}{self._partial_note(tree)}"
        )
        return Outcome(task.id, "done", message, warnings, files, size, sum(downloads))

    def _up_to_date(self, task: Task, tree: Tree, warnings: tuple[str, ...]) -> Outcome:
        message = f"It is up to date.{self._partial_note(tree)}"
        return Outcome(task.id, "skipped", message, self._with_unmatched(warnings, tree), 0, 0, 0)

    def _partial_note(self, tree: Tree) -> str:
        note = " Its data is partial, until a pull without --include completes it."
        return note if tree.partial.exists() else ""

    def _with_unmatched(self, warnings: tuple[str, ...], tree: Tree) -> tuple[str, ...]:
        found = check_matches(tree.side("public"), self.include) if self.include else ()
        return tuple(dict.fromkeys(warnings + found))

    def _check_pair(self, task: Task, versions: Mapping[Side, DataVersion]) -> None:
        """A push changes the labels repo first, and then the data repo."""
        if len(self.revisions) < len(SIDES):
            check_versions(task, versions)
        elif why := versions["public"].difference(versions["private"], task):
            raise RepoError(
                f"The labels belong to another version of the data ({why}), so a push of this "
                "task is unfinished, or the two repos are not a pair.",
                hint=FINISH_THE_PUSH,
            )

    def _check_result(
        self, task: Task, built: Mapping[Side, Tree], folder: TaskDir, scratch: Path
    ) -> None:
        for side, tree in built.items():
            if not (has_side(task, tree, side) or tree.partial.exists()):
                wanted = task.answers if side == "private" else task.sample_submission
                hint = "Have it pushed again."
                raise RepoError(f"The repo's {side} side lacks {wanted}.", hint=hint)
        trees = dict.fromkeys(sides_begun(task, folder.prepared), folder.prepared) | dict(built)
        if len(trees) < len(SIDES):
            return
        data, labels = (version_on_disk(task, trees[side], side) for side in SIDES)
        if labels.data_digest and not data.data_digest and trees["public"].packed.is_dir():
            digest = packed_data_digest(trees["public"], task.id, scratch / "shard")
            data = data.model_copy(update={"data_digest": digest})
        if data.difference(labels, task):  # nothing of this pull is worth resuming
            remove_tree(folder.root / WORK_FOLDER)
        self._check_pair(task, {"public": data, "private": labels})
        if labels.test_ids is None:
            sample = trees["public"].root / task.sample_submission
            check_ids(sample, trees["private"].root / task.answers)

    def _is_up_to_date(self, task: Task, folder: TaskDir, remotes: list[RemoteSide]) -> bool:
        """Look without the lock, which a read-only or full disk cannot give."""
        # An error may come from another process's update, so it counts only under the lock.
        with suppress(DataError, OSError):
            if not (self.force or is_half_installed(folder)):
                return not self._needed(task, folder, remotes, folder.root)
        return False

    def _needed(
        self, task: Task, folder: TaskDir, remotes: list[RemoteSide], scratch: Path
    ) -> list[SidePull]:
        tree = folder.prepared
        if "public" not in self.revisions:
            require_open_labels(tree)
        elif has_closed_labels(tree):
            remotes = [remote for remote in remotes if remote.side == "public"]
        self._check_edition_on_disk(task, tree, remotes[0].version.edition)
        # Before any download: what is pulled must match a side that stays on disk.
        local = {side: version_on_disk(task, tree, side) for side in sides_begun(task, tree)}
        check_versions(task, local | {remote.side: remote.version for remote in remotes})
        needed: list[SidePull] = []
        for remote in remotes:
            side = SidePull(remote, folder, scratch, self.packed, self.include)
            if side.is_needed(task, self.force, is_update=bool(needed)):
                needed.append(side)
        return needed

    def _warnings(self, task: Task, remotes: list[RemoteSide]) -> Iterator[str]:
        if any(remote.manifest and remote.manifest.description == "catalog" for remote in remotes):
            yield (
                "Its description.md is a short placeholder, since it was prepared offline. "
                "Run `mlebench-hub prepare` on it online to get the real one."
            )
        has_leak = "public" in self.revisions and leaks_answers(task, remotes[0].version.edition)
        if has_leak and not self.edition:
            yield (
                "The repo holds its edition v1, in which the public files leak the test answers, "
                f"so `run` and `push` refuse it. {how_to_close_leaks([task.id])}"
            )

    def _check_edition_on_disk(self, task: Task, tree: Tree, edition: str) -> None:
        found = edition_on_disk(task, tree)
        if found not in (None, edition) and not (self.force and self.edition):
            raise DataError(
                f"{tree.root} holds edition {found}, and the repo holds {edition}.",
                hint=f"Choose another --data-dir, or replace it with --edition {edition} --force.",
            )


def _merge_sides(built: Mapping[Side, Tree], work: Path, scratch: Path) -> Tree:
    """Move the finished sides into one tree."""
    (whole := Tree(scratch / "prepared")).root.mkdir()
    for side, tree in built.items():
        # Moved as a whole first, so that no later pull finds a half-emptied folder and resumes it.
        moved = tree.root.parent.rename(scratch / f"work-{side}")
        for entry in (moved / tree.root.name).iterdir():
            entry.rename(whole.root / entry.name)
    if not (whole.partial.exists() and any(work.iterdir())):  # else a full pull can still resume
        work.rename(scratch / "work")
    return whole
