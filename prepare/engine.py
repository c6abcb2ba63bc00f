"""Running a recipe: build apart, verify, and only then move into place."""

import logging
import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from importlib import import_module
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.batch import Outcome, for_each_task
from mlebench_hub.catalog.editions import how_to_close_leaks, in_edition, leaks_answers
from mlebench_hub.catalog.task import FIXED, V1
from mlebench_hub.common import progress
from mlebench_hub.common.files import digest_of
from mlebench_hub.common.space import Space, low_space_message, require_space
from mlebench_hub.common.wording import format_size, pluralize, quoted
from mlebench_hub.datadir.editions import edition_on_disk, require_edition
from mlebench_hub.datadir.integrity import (
    compare_files,
    require_current_recipe,
    require_no_local_changes,
)
from mlebench_hub.datadir.layout import SIDES, TaskDir, Tree
from mlebench_hub.datadir.presence import sides_on_disk
from mlebench_hub.datadir.staging import clean_up, install, is_half_installed, locked, scratch_in
from mlebench_hub.datadir.stamps import DataVersion, Stamp, read_listing, write_listing, write_stamp
from mlebench_hub.errors import DataError, MLEBenchHubError, explain
from mlebench_hub.prepare.checksums import compare_with_published
from mlebench_hub.prepare.output import Output
from mlebench_hub.prepare.planning import SpaceEstimate
from mlebench_hub.prepare.public_answers import check_no_public_answers
from mlebench_hub.prepare.raw_data import RawData, keep_raw
from mlebench_hub.prepare.raw_files import close_raw_data
from mlebench_hub.prepare.source import Source
from mlebench_hub.prepare.texts import TextLibrary, Texts, complete_texts

log = logging.getLogger(__name__)

Recipe = Callable[[Source, Output], None]


class Preparer:
    """`edition` is the one that was asked for. Without one, a tree keeps its own."""

    def __init__(
        self,
        data_dir: Path,
        library: TextLibrary,
        *,
        verify: bool,
        keep_raw: bool,
        force: bool,
        edition: str | None,
    ) -> None:
        self._data_dir = data_dir
        self._library = library
        self._raw_data = RawData(verify=verify, keep_raw=keep_raw)
        self._verify = verify
        self._keep_raw = keep_raw
        self._force = force
        self._edition = edition

    def prepare_all(self, tasks: Sequence[Task]) -> list[Outcome]:
        """Tasks whose rules are yet to be accepted go last. Outcomes keep the given order."""
        plans = self._survey(tasks) if len(tasks) > 1 else {}
        to_download = [task for task in tasks if task.id in plans and not plans[task.id].location]
        last = self._raw_data.lacking_consent(to_download)
        outcomes = for_each_task(self._prepare, sorted(tasks, key=lambda task: task in last))
        by_task = {outcome.task: outcome for outcome in outcomes}
        return [by_task[task.id] for task in tasks]

    def plan_all(self, tasks: Sequence[Task]) -> list[Outcome]:
        outcomes = for_each_task(self._describe_plan, tasks)
        if len(tasks) > 1 and (plans := self._survey(tasks).values()):
            log.info(
                "In all, about %s would be downloaded and %s written.",
                format_size(sum(plan.download for plan in plans)),
                format_size(sum(plan.likely.size for plan in plans)),
            )
        return outcomes

    def _survey(self, tasks: Sequence[Task]) -> dict[str, SpaceEstimate]:
        """Plan the unfinished tasks, and warn if together they may not fit."""
        plans = {}
        for task in tasks:
            folder = TaskDir(self._data_dir, task.id)
            with suppress(MLEBenchHubError, OSError):  # it is told at the task's own turn
                task = self._in_edition(task, folder)
                if not self._is_finished(task, folder):
                    plans[task.id] = self._raw_data.plan(task, folder)
        needed = sum((plan.total for plan in plans.values()), Space())
        if len(plans) > 1 and (
            doubt := low_space_message(self._data_dir, needed, "The whole batch")
        ):
            log.warning("%s Later tasks may not fit; a zip can go once its task is done.", doubt)
        return plans

    def _describe_plan(self, task: Task) -> Outcome:
        folder = TaskDir(self._data_dir, task.id)
        task = self._in_edition(task, folder)
        if self._is_finished(task, folder):
            return self._skipped(task)
        plan = self._raw_data.plan(task, folder)
        doubt = low_space_message(folder.root, plan.peak, "It")
        files, size = plan.likely.inodes or None, plan.likely.size or None
        warnings = (doubt,) if doubt else ()
        return Outcome(task.id, "planned", plan.in_words(folder), warnings, files, size)

    def _in_edition(self, task: Task, folder: TaskDir) -> Task:
        """The task as it is to be on disk. Files that serve both editions are stamped `v1`."""
        if not self._force:
            require_edition(task, folder.prepared, self._edition)
        edition = self._edition or edition_on_disk(task, folder.prepared) or FIXED
        return in_edition(task, edition if task.fixed_data else V1)

    def _is_finished(self, task: Task, folder: TaskDir) -> bool:
        """Raises `DataError` where only `force` allows it to go on."""
        tree = folder.prepared
        if self._force or is_half_installed(folder):
            return False
        require_current_recipe(task, tree)
        if sides_on_disk(task, tree) == SIDES:
            return True
        for side in SIDES:
            require_no_local_changes(tree, side)
        return False

    def _skipped(self, task: Task, warnings: tuple[str, ...] = ()) -> Outcome:
        message = "Already prepared; --force does it again."
        if task.fixed_data and task.edition == V1 and not self._edition:
            message = "Already prepared, in edition v1; --edition fixed --force replaces it."
        return Outcome(task.id, "skipped", message, self._leak_warnings(task) + warnings)

    def _leak_warnings(self, task: Task) -> tuple[str, ...]:
        if self._edition or not leaks_answers(task, task.edition):
            return ()
        return (
            "It stays in edition v1, in which the public files leak the test answers, so `run` and "
            f"`push` refuse it. {how_to_close_leaks([task.id])}",
        )

    def _prepare(self, task: Task) -> Outcome:
        folder = TaskDir(self._data_dir, task.id)
        close_raw_data(folder)
        if is_half_installed(folder) or not self._is_finished(
            self._in_edition(task, folder), folder
        ):
            with locked(folder):  # look again, as it may have changed while we waited
                if not self._is_finished(task := self._in_edition(task, folder), folder):
                    return self._build(task, folder)
        clean_up(folder)
        warnings = complete_texts(task, folder, self._library)
        return self._skipped(self._in_edition(task, folder), warnings)

    def _build(self, task: Task, folder: TaskDir) -> Outcome:
        recipe = find_recipe(task)
        location = self._raw_data.obtain(task, folder)
        texts = self._library.texts_of(task, folder.prepared)
        with scratch_in(folder) as scratch:
            tree = Tree(scratch / "prepared")
            tree.root.mkdir()
            raw, out = Source(location, scratch), Output(tree, scratch)
            with progress.bar(f"Splitting {task.id}"):
                _run(recipe, raw, out)
            texts.write(out, tree)
            # Only the zip's own MD5 can vouch for a task of which no file is left as published.
            is_checked = self._verify and (location.is_file() or bool(task.published.md5s))
            files, size = _finish(task, tree, out, texts, not (is_checked or task.custom))
            if task.custom:
                check_no_public_answers(task.custom.config, tree)
            known_mismatches = _verify(task, tree) if self._verify else ()
            if self._keep_raw and location.is_file():
                keep_raw(raw, folder, scratch)
            kept = () if self._force else _set_aside_unknown_files(tree, folder)
            install(tree, folder)
        message = (
            f"Prepared {pluralize(files, 'file')}, {format_size(size)}, in {folder.prepared.root}."
        )
        warnings = self._leak_warnings(task) + texts.warnings + known_mismatches + kept
        return Outcome(task.id, "done", message, warnings, files, size)


def find_recipe(task: Task) -> Recipe:
    if task.custom:
        return task.custom.function(task.custom.config.recipe)
    recipe: Callable[..., None] = import_module(f"mlebench_hub.prepare.recipes.{task.code}").prepare
    return partial(recipe, fixed=task.edition == FIXED) if task.fixed_data else recipe


def _run(recipe: Recipe, raw: Source, out: Output) -> None:
    try:
        recipe(raw, out)
    except (MLEBenchHubError, OSError, MemoryError):
        raise
    except Exception as error:
        hint = f"Check that the raw data is this task's. {explain(error).hint}"
        if isinstance(error, KeyError):
            raise DataError(f"The raw data lacks the column or key {error}.", hint=hint) from error
        raise DataError(
            f"The recipe failed with {type(error).__name__}: {error}.", hint=hint
        ) from error


def _finish(task: Task, tree: Tree, out: Output, texts: Texts, unverified: bool) -> tuple[int, int]:
    """Make the copies and stamp both sides. Returns the count and the size of all files."""
    folders = dict(zip(SIDES, (out.public, out.private), strict=True))
    needed = out.public.space_for_copies() + out.private.space_for_copies()
    require_space(tree.root.parent.parent, needed, f"Preparing {task.id}")
    tallies = {}
    with progress.bar(f"Writing {task.id}", needed.size) as advance:
        for side, folder in folders.items():
            with closing(folder.finish(advance)) as records:  # no thread may outlive a failure
                tallies[side] = write_listing(tree.listing(side), records, side)
    for path in (task.answers, task.sample_submission):
        if not (tree.root / path).is_file():
            hint = "Have it write that file, or name another in task.toml."
            raise DataError(f"The recipe did not write {path}.", hint=hint)
    test_ids = digest_of(tree.root / task.sample_submission)
    version = DataVersion(
        edition=task.edition,
        recipe_revision=task.recipe_revision,
        test_ids=test_ids,
        unverified=unverified,
    )
    for side, tally in tallies.items():
        description = texts.source if side == "public" else None
        write_stamp(tree, side, Stamp.of(task.id, version, tally, description=description))
    return sum(t.files for t in tallies.values()), sum(t.size for t in tallies.values())


def _set_aside_unknown_files(new: Tree, folder: TaskDir) -> tuple[str, ...]:
    """Keep what would be lost with a side that has no listing, and so may hold someone's work."""
    earlier = folder.prepared
    paths = [
        f"{side}/{change.path}"
        for side in SIDES
        if not earlier.listing(side).exists() and not earlier.root.is_symlink()
        for change in compare_files(earlier.side(side), partial(read_listing, new.listing(side)))
        if change.kind != "Missing" and not earlier.side(side).is_symlink()
    ]
    if not paths:
        return ()
    aside = Path(tempfile.mkdtemp(prefix="set-aside-", dir=folder.root))
    for path in paths:
        (aside / path).parent.mkdir(parents=True, exist_ok=True)
        (earlier.root / path).rename(aside / path)
    return (f"The new tree lacks or differs from {quoted(paths)}, now kept in {aside}.",)


def _verify(task: Task, tree: Tree) -> tuple[str, ...]:
    comparison = compare_with_published(task, tree)
    if comparison.wrong:
        raise DataError(
            f"The published MD5 checksums do not match {quoted(comparison.wrong)}.",
            hint="Check that the raw data is Kaggle's, or accept it with --skip-verification.",
        )
    return comparison.known_mismatches
