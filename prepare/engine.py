"""Running a recipe: build the tree in a scratch folder, verify it, and then move it into place."""

import logging
import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from operator import attrgetter
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.batch import Outcome, for_each_task
from mlebench_hub.catalog.editions import how_to_close_leaks, in_edition, leaks_answers
from mlebench_hub.catalog.task import FIXED, V1
from mlebench_hub.common import progress
from mlebench_hub.common.files import digest_of
from mlebench_hub.common.space import Space, low_space_message, require_space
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
    scratch_in,
    updating,
)
from mlebench_hub.datadir.stamps import (
    DESCRIPTION,
    DataVersion,
    Stamp,
    data_digest,
    read_listing,
    write_listing,
    write_stamp,
)
from mlebench_hub.errors import DataError, MLEBenchHubError, explain
from mlebench_hub.prepare.custom import custom_recipe
from mlebench_hub.prepare.output import Output
from mlebench_hub.prepare.planning import SpaceEstimate
from mlebench_hub.prepare.public_answers import check_no_public_answers
from mlebench_hub.prepare.raw_data import RawData, unpack_to_raw
from mlebench_hub.prepare.raw_files import make_raw_data_private
from mlebench_hub.prepare.source import Source
from mlebench_hub.prepare.texts import TextLibrary, Texts, complete_texts
from mlebench_hub.prepare.trial_grading import check_grading
from mlebench_hub.prepare.verification import require_published_md5s

log = logging.getLogger(__name__)

Recipe = Callable[[Source, Output], None]


@dataclass
class Preparer:
    """Prepares a batch. It is pickled into Slurm jobs, and holds no secret before its first use."""

    data_dir: Path
    raw_data: RawData
    library: TextLibrary
    force: bool
    edition: str | None  # the one that was asked for; without one, a tree keeps its own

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
                "In all, about %s would be downloaded and %s written.",
                format_size(sum(plan.download for plan in plans)),
                format_size(sum(plan.likely.size for plan in plans)),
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
        scratches = [Space(), *(plan.scratch for plan in plans.values())]
        scratch = max(scratches, key=attrgetter("on_disk"))  # each is freed before the next task
        needed = sum((plan.total for plan in plans.values()), scratch)
        warning = low_space_message(self.data_dir, needed, "The whole batch")
        if len(plans) > 1 and warning:
            log.warning("%s Later tasks may not fit. Delete the zips of finished tasks.", warning)
        return plans

    def _describe_plan(self, task: Task) -> Outcome:
        folder = TaskDir(self.data_dir, task.id)
        task = self._in_edition(task, folder)
        if self._is_finished(task, folder):
            return self._skipped(task)
        plan = self.raw_data.plan(task, folder)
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
        if sides_on_disk(task, tree) == SIDES:
            return True
        if has_closed_labels(tree):  # they cannot be checked, and are never replaced
            return has_side(task, tree, "public")
        for side in SIDES:
            integrity.require_no_local_changes(tree, side)
        return False

    def _skipped(self, task: Task, warnings: tuple[str, ...] = ()) -> Outcome:
        message = "Already prepared; --force does it again."
        if task.fixed_data and task.edition == V1 and not self.edition:
            message = "Already prepared, in edition v1; --edition fixed --force replaces it."
        return Outcome(task.id, "skipped", message, self._leak_warnings(task) + warnings)

    def _leak_warnings(self, task: Task) -> tuple[str, ...]:
        if self.edition or not leaks_answers(task, task.edition):
            return ()
        return (
            "It stays in edition v1, in which the public files leak the test answers, so `run` and "
            f"`push` refuse it. {how_to_close_leaks([task.id])}",
        )

    def _prepare(self, task: Task) -> Outcome:
        folder = TaskDir(self.data_dir, task.id)
        make_raw_data_private(folder)
        is_interrupted = is_half_installed(folder)
        if is_interrupted or not self._is_finished(self._in_edition(task, folder), folder):
            with locked(folder):  # check again, as it may have changed while we waited for the lock
                if not self._is_finished(task := self._in_edition(task, folder), folder):
                    with updating(folder, SIDES):
                        return self._build(task, folder)
        clean_up(folder)
        warnings = complete_texts(task, folder, self.library)
        return self._skipped(self._in_edition(task, folder), warnings)

    def _build(self, task: Task, folder: TaskDir) -> Outcome:
        recipe = _find_recipe(task)
        location = self.raw_data.obtain(task, folder)
        texts = self.library.texts_of(task, folder.prepared)
        with scratch_in(folder) as scratch:
            tree = Tree(scratch / "prepared")
            tree.root.mkdir()
            raw, out = Source(location, scratch), Output(tree, scratch)
            with progress.bar(f"Splitting {task.id}"):
                _run(recipe, raw, out)
                for path, md5 in task.published.md5s.items():
                    side, _, name = path.partition("/")
                    (out.public if side == "public" else out.private).quote_as_published(name, md5)
            if not (tree.side("public") / DESCRIPTION).exists():  # a custom recipe may have its own
                out.public.write_bytes(DESCRIPTION, texts.description)
            texts.write_extras(tree)
            # If the task has no published MD5s of its files, only the zip's MD5 verifies it.
            is_checked = self.raw_data.verify and (location.is_file() or bool(task.published.md5s))
            has_checksums = not task.custom or bool(task.published.md5s)
            files, size = _finish(task, tree, out, texts, has_checksums and not is_checked)
            if task.custom:
                check_no_public_answers(task.custom.config, tree)
                tables = (
                    (tree.root / p).read_bytes() for p in (task.answers, task.sample_submission)
                )
                out.warnings += check_grading(task, task.custom, *tables)
            known_mismatches = require_published_md5s(task, tree) if self.raw_data.verify else ()
            if self.raw_data.keep_raw and location.is_file():
                unpack_to_raw(raw.storage, folder, scratch)
            kept = () if self.force else _set_aside_unknown_files(tree, folder)
            install(tree, folder)
        written = f"{pluralize(files, 'file')}, {format_size(size)}"
        message = f"Prepared {written}, in {folder.prepared.root}."
        warnings = self._leak_warnings(task) + texts.warnings + known_mismatches + kept
        warnings += tuple(out.warnings)
        return Outcome(task.id, "done", message, warnings, files, size)


def _find_recipe(task: Task) -> Recipe:
    if task.custom:
        return custom_recipe(task, task.custom)
    recipe: Callable[..., None] = import_module(f"mlebench_hub.prepare.recipes.{task.code}").prepare
    return partial(recipe, fixed=task.edition == FIXED) if task.fixed_data else recipe


def _run(recipe: Recipe, raw: Source, out: Output) -> None:
    try:
        recipe(raw, out)
    except (MLEBenchHubError, OSError, MemoryError):
        raise
    except Exception as error:
        hint = f"Check that the raw data is this task's. {explain(error).hint}"
        message = f"The recipe failed with {type(error).__name__}: {error}."
        if isinstance(error, KeyError):
            message = f"The raw data has no column or key {error}."
        raise DataError(message, hint=hint) from error


def _finish(task: Task, tree: Tree, out: Output, texts: Texts, unverified: bool) -> tuple[int, int]:
    """Make the copies and stamp both sides. Returns the count and the size of all files."""
    needed = out.public.space_for_copies() + out.private.space_for_copies()
    require_space(tree.root.parent.parent, needed, f"Preparing {task.id}")
    digests = {}
    with progress.bar(f"Writing {task.id}", needed.size) as advance:
        for side, folder in zip(SIDES, (out.public, out.private), strict=True):
            with closing(folder.finish(advance)) as records:  # no thread may outlive a failure
                digests[side] = write_listing(tree.listing(side), records, side)
    for path in (task.answers, task.sample_submission):
        if not (tree.root / path).is_file():
            hint = "Have it write that file, or name another in task.toml."
            raise DataError(f"The recipe did not write {path}.", hint=hint)
    test_ids = digest_of(tree.root / task.sample_submission)
    version = DataVersion(
        edition=task.edition,
        recipe_revision=task.recipe_revision,
        test_ids=test_ids,
        data_digest=data_digest(digests["public"].content, read_listing(tree.listing("public"))),
        unverified=unverified,
        definition=task.definition,
    )
    task_dir = task.custom.folder if task.custom and version.definition else None
    for side, digest in digests.items():
        description = texts.source if side == "public" else None
        stamp = Stamp.of(task.id, version, digest, description=description, task_dir=task_dir)
        write_stamp(tree, side, stamp)
    return sum(d.files for d in digests.values()), sum(d.size for d in digests.values())


def _set_aside_unknown_files(new: Tree, folder: TaskDir) -> tuple[str, ...]:
    """Keep the files that replacing a side without a listing would lose. A user may own them."""
    earlier = folder.prepared
    paths = []
    for side in SIDES:
        root, listed = earlier.side(side), partial(read_listing, new.listing(side))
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
