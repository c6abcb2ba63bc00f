"""Preparing a batch: decide what each task needs, build it in scratch, and move it into place."""

import logging
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.batch import Outcome, for_each_task
from mlebench_hub.catalog.editions import how_to_close_leaks, in_edition, leaks_answers
from mlebench_hub.catalog.task import FIXED, V1
from mlebench_hub.common.files import has_files
from mlebench_hub.common.space import Space, low_space_message
from mlebench_hub.common.wording import format_size, pluralize, quoted
from mlebench_hub.datadir import integrity
from mlebench_hub.datadir.editions import edition_on_disk, require_edition
from mlebench_hub.datadir.layout import SIDES, TaskDir, Tree
from mlebench_hub.datadir.presence import has_closed_labels, has_side, sides_on_disk
from mlebench_hub.datadir.staging import (
    clean_up,
    install,
    is_half_installed,
    locked,
    remove_side,
    remove_tree,
    scratch_in,
    updating,
)
from mlebench_hub.datadir.stamps import read_listing, read_stamp
from mlebench_hub.errors import DataError, MLEBenchHubError
from mlebench_hub.prepare.building import Build, find_recipe
from mlebench_hub.prepare.planning import SpaceEstimate
from mlebench_hub.prepare.pushing import PushTarget
from mlebench_hub.prepare.raw_data import RawData, unpack_to_raw
from mlebench_hub.prepare.raw_files import find_raw, make_raw_data_private
from mlebench_hub.prepare.source import Source
from mlebench_hub.prepare.texts import TextLibrary, complete_texts

log = logging.getLogger(__name__)


@dataclass
class Preparer:
    """Prepares a batch. It is pickled into Slurm jobs, and holds no secret before its first use."""

    data_dir: Path
    raw_data: RawData
    library: TextLibrary
    force: bool
    edition: str | None  # the one that was asked for; without one, a tree keeps its own
    shard_size: int | None = None
    target: PushTarget | None = None

    def prepare_all(self, tasks: Sequence[Task]) -> list[Outcome]:
        """Tasks whose rules are yet to be accepted go last. Outcomes keep the given order."""
        plans = self._estimate_batch(tasks) if len(tasks) > 1 else {}
        to_download = [task for task in tasks if task.id in plans and not plans[task.id].location]
        last = self.raw_data.with_unaccepted_rules(to_download)
        outcomes = for_each_task(self._prepare, sorted(tasks, key=lambda task: task in last))
        by_task = {outcome.task: outcome for outcome in outcomes}
        return [by_task[task.id] for task in tasks]

    def plan_all(self, tasks: Sequence[Task]) -> list[Outcome]:
        outcomes = for_each_task(self._describe_plan, tasks)
        if len(tasks) > 1 and (plans := self._estimate_batch(tasks).values()):
            log.info(
                "In all, about %s would be downloaded and %s %s.",
                format_size(sum(plan.download for plan in plans)),
                format_size(sum(plan.likely.size for plan in plans)),
                "sent" if self.raw_data.form == "sent" else "written",
            )
        return outcomes

    def _estimate_batch(self, tasks: Sequence[Task]) -> dict[str, SpaceEstimate]:
        """Plan the unfinished tasks, and warn if together they may not fit."""
        plans = {}
        for task in tasks:
            folder = TaskDir(self.data_dir, task.id)
            with suppress(MLEBenchHubError, OSError):  # it is reported when the task is prepared
                task = self._in_edition(task, folder)
                if not self._is_finished(task, folder):
                    plans[task.id] = self.raw_data.plan(task, folder)
        passing = [Space(), *(plan.peak + plan.kept * -1 for plan in plans.values())]
        largest = max(passing, key=attrgetter("on_disk"))  # each is freed before the next task
        needed = sum((plan.kept for plan in plans.values()), largest)
        warning = low_space_message(self.data_dir, needed, "The whole batch")
        if len(plans) > 1 and warning:
            advice = "Later tasks may not fit. Delete the zips of finished tasks."
            is_sent = self.raw_data.form == "sent"
            log.warning("%s %s", warning, "The largest tasks may not fit." if is_sent else advice)
        return plans

    def _describe_plan(self, task: Task) -> Outcome:
        folder = TaskDir(self.data_dir, task.id)
        task = self._in_edition(task, folder)
        if self._is_finished(task, folder):
            if self.target and has_side(task, folder.prepared, "public"):
                return self.target.pusher.plan(task)
            return self._skipped(task, folder)
        plan = self.raw_data.plan(task, folder)
        if self.target:
            self.target.check(task, plan.likely)
        warning = low_space_message(folder.root, plan.peak, "It")
        files, size = plan.likely.inodes or None, plan.likely.size or None
        warnings = (warning,) if warning else ()
        return Outcome(task.id, "planned", plan.describe(folder), warnings, files, size)

    def _in_edition(self, task: Task, folder: TaskDir) -> Task:
        """The task in the edition to write. Data that is the same in both is stamped `v1`."""
        if not self.force:
            require_edition(task, folder.prepared, self.edition)
        edition = self.edition or edition_on_disk(task, folder.prepared) or FIXED
        return in_edition(task, edition if task.fixed_data else V1)

    def _is_finished(self, task: Task, folder: TaskDir) -> bool:
        """Raises `DataError` if the existing tree may be replaced only with `force`."""
        tree = folder.prepared
        if self.force or is_half_installed(folder):
            return False
        integrity.require_current_recipe(task, tree)
        sides = sides_on_disk(task, tree)
        if sides == SIDES and not self._can_pack_real_description(task, folder):
            return True
        if has_closed_labels(tree):  # they cannot be checked, and are never replaced
            return "public" in sides
        for side in SIDES:
            integrity.require_no_local_changes(tree, side)
        target, verify = self.target, self.raw_data.verify
        if target and "public" not in sides and target.has_task(task, folder, verify):
            return True
        self._require_no_data_is_lost(tree)
        return False

    def _require_no_data_is_lost(self, tree: Tree) -> None:
        """Shards take the place of a tree, and `--clean` leaves no public side at all."""
        form, stamp = self.raw_data.form, read_stamp(tree, "public")
        is_pulled = stamp is not None and stamp.origin is not None
        if (form != "tree" and has_files(tree.side("public"))) or (form == "sent" and is_pulled):
            raise DataError(
                f"The public data in {tree.root} would be deleted.",
                hint="Choose another --data-dir, or add --force.",
            )

    def _can_pack_real_description(self, task: Task, folder: TaskDir) -> bool:
        """A placeholder in a shard is replaced by preparing again, if that needs no download."""
        tree = folder.prepared
        stamp = read_stamp(tree, "public") if tree.packed.is_dir() else None
        if self.raw_data.form == "tree" or not stamp or stamp.origin:
            return False
        if stamp.description != "catalog" or not find_raw(task, folder, self.raw_data.verify):
            return False
        return self.library.texts_of(task, tree).source == "reference"

    def _skipped(self, task: Task, folder: TaskDir, warnings: tuple[str, ...] = ()) -> Outcome:
        tree, is_packed = folder.prepared, folder.prepared.packed.is_dir()
        message = "Already prepared; --force does it again."
        if self.target and not has_side(task, tree, "public"):
            message = "The repos have it already; --force prepares it again."
        elif task.fixed_data and task.edition == V1 and not self.edition:
            message = "Already prepared, in edition v1; --edition fixed --force replaces it."
        elif is_packed != (self.raw_data.form != "tree"):
            form = "but packed" if is_packed else "not packed"
            message = f"Already prepared, {form}; --force replaces it."
        return Outcome(task.id, "skipped", message, self._leak_warnings(task) + warnings)

    def _leak_warnings(self, task: Task) -> tuple[str, ...]:
        if self.edition or not leaks_answers(task, task.edition):
            return ()
        return (
            "It stays in edition v1, in which the public files leak the test answers, so `run` and "
            f"`push` refuse it. {how_to_close_leaks([task.id])}",
        )

    def _prepare(self, task: Task) -> Outcome:
        folder, target = TaskDir(self.data_dir, task.id), self.target
        make_raw_data_private(folder)
        built = self._build_if_needed(task, folder)
        task = self._in_edition(task, folder)
        if built:
            return target.clean_up(task, folder, built, is_checked=True) if target else built
        clean_up(folder)
        warnings = complete_texts(task, folder, self.library)
        if not target:
            return self._skipped(task, folder, warnings)
        outcome = self._skipped(task, folder)
        if has_side(task, folder.prepared, "public"):
            outcome = target.pusher.push(task)
        outcome = replace(outcome, warnings=warnings + outcome.warnings)
        return target.clean_up(task, folder, outcome, is_checked=False)

    def _build_if_needed(self, task: Task, folder: TaskDir) -> Outcome | None:
        is_interrupted = is_half_installed(folder)
        if is_interrupted or not self._is_finished(self._in_edition(task, folder), folder):
            with locked(folder):  # check again, as it may have changed while we waited for the lock
                if not self._is_finished(task := self._in_edition(task, folder), folder):
                    with updating(folder, SIDES):
                        return self._build(task, folder)
        return None

    def _build(self, task: Task, folder: TaskDir) -> Outcome:
        find_recipe(task)  # a faulty one is reported before the download
        if self.target:
            self.target.check(task, self.raw_data.plan(task, folder).likely)
        location, verify = self.raw_data.obtain(task, folder), self.raw_data.verify
        texts = self.library.texts_of(task, folder.prepared)
        with scratch_in(folder) as scratch:
            tree = Tree(scratch / "prepared")
            tree.root.mkdir()
            raw = Source(self.raw_data.open(location), scratch, str(location))
            # If the task has no published MD5s of its files, only the zip's MD5 verifies it.
            is_checked = verify and (location.is_file() or bool(task.published.md5s))
            has_checksums = not task.custom or bool(task.published.md5s)
            build = Build(task, raw, texts, tree, verify, has_checksums and not is_checked)
            pushed = None
            if self.raw_data.form == "tree":
                build.write_tree()
            else:
                pushed = build.write_packed(self.shard_size, self.target)
            if self.raw_data.keep_raw and location.is_file():
                unpack_to_raw(raw.storage, folder, scratch)
            kept = () if self.force else _set_aside_unknown_files(tree, folder)
            if self.raw_data.form == "sent":  # earlier data would not belong to the new labels
                remove_tree(tree.extras)
                remove_side(folder, "public")
            install(tree, folder)
        warnings = self._leak_warnings(task) + texts.warnings + build.warnings + kept
        return replace(self._done(build, folder, pushed), warnings=warnings)

    def _done(self, build: Build, folder: TaskDir, pushed: Outcome | None) -> Outcome:
        if pushed and self.raw_data.form == "sent":
            message = f"{pushed.message} Its labels are also in {folder.prepared.root}."
            return replace(pushed, status="done", message=message)
        files = sum(side.files for side in build.totals.values())
        size = sum(side.size for side in build.totals.values())
        written = f"{pluralize(files, 'file')}, {format_size(size)}"
        packed = "" if self.raw_data.form == "tree" else "packed "
        message = f"Prepared {written}, {packed}in {folder.prepared.root}."
        message += f" {pushed.message}" if pushed else ""
        return Outcome(folder.task_id, "done", message, (), files, size)


def _set_aside_unknown_files(new: Tree, folder: TaskDir) -> tuple[str, ...]:
    """Keep the files that replacing a side without a listing would lose. A user may own them."""
    earlier = folder.prepared
    paths = []
    for side in SIDES:
        root, listed = earlier.side(side), partial(read_listing, new.listing(side))
        if not new.listing(side).exists():  # it is packed, and such files were refused
            continue
        if not (earlier.listing(side).exists() or earlier.root.is_symlink() or root.is_symlink()):
            changes = integrity.compare_files(root, listed)
            paths += [f"{side}/{change.path}" for change in changes if change.kind != "Missing"]
    if not paths:
        return ()
    aside = Path(tempfile.mkdtemp(prefix="set-aside-", dir=folder.root))
    for path in paths:
        (aside / path).parent.mkdir(parents=True, exist_ok=True)
        (earlier.root / path).rename(aside / path)
    return (f"The new tree would replace or remove {quoted(paths)}, now kept in {aside}.",)
