"""The recipe of a fork's task: its `prepare(raw, public, private)`, which takes three folders."""

import errno
import os
import shutil
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path

import pandas as pd

from mlebench_hub.catalog.forks import ForkTask
from mlebench_hub.common.files import walk
from mlebench_hub.common.lazy_files import DiskFolder, LazyFile
from mlebench_hub.common.space import Space, require_space
from mlebench_hub.datadir.layout import SIDES, TaskDir, Tree
from mlebench_hub.errors import MLEBenchHubError
from mlebench_hub.graders.forks.imports import Importer
from mlebench_hub.graders.forks.libraries import strict_pandas
from mlebench_hub.prepare.output import Output
from mlebench_hub.prepare.public_answers import PublicAnswers, check_no_public_answers
from mlebench_hub.prepare.source import Source
from mlebench_hub.prepare.storage import FolderStorage
from mlebench_hub.prepare.unpacking import space_to_unpack, unpack_zip

FOLD_COLUMN = r"(?i)(?<![a-z])k?fold"


class ForkRecipe:
    """Runs the function in a scratch folder, and hands what it wrote to the engine."""

    def __init__(self, task: ForkTask) -> None:
        self._task = task
        self._importer = Importer(task, on_print=print)
        self._prepare = self._importer.function(task.config.recipe)
        self._importer.function(task.config.metric)  # so that a missing package is named at once

    def __call__(self, raw: Source, out: Output) -> None:
        work = TaskDir(raw.new_scratch(), "task")
        work.raw.mkdir(parents=True)
        work.prepared.root.mkdir()
        origin = self._fill_raw(raw, work)
        public, private = map(work.prepared.make_side, SIDES)
        try:
            with (
                redirect_stdout(sys.stderr),  # --json needs standard output for itself
                chdir("."),  # to come back, if it changes the working directory
                strict_pandas(),
                pd.option_context("future.infer_string", False),  # text columns as in pandas 2
            ):
                self._prepare(work.raw, public, private)
        except (Exception, SystemExit) as error:
            if isinstance(error, MemoryError) or getattr(error, "errno", 0) == errno.ENOSPC:
                raise
            raise self._explain(error, work, origin) from error
        if leak := self._check_labels(work.prepared):
            out.leak = f"{leak} The task is scored by cross-validation, so an agent can copy them."
            out.warnings.append(f"{out.leak} Grades and reports will say so.")
        for folder, side in ((public, out.public), (private, out.private)):
            side.copy({file.path: file for file in Source(folder, work.root).glob("**/*")})
            for path, entry in walk(folder):
                if entry.is_dir(follow_symlinks=False):
                    side.mkdir(path)

    def _check_labels(self, tree: Tree) -> str | None:
        """Refuse public answers. If they are the task's design, only say where they are."""
        config, public = self._task.config, DiskFolder(tree.side("public"))
        sample, answers = map(DiskFolder(tree.root).get, (config.sample_submission, config.answers))
        if not (sample and answers and (columns := _likely_columns(sample, answers))):
            return None  # the engine reports that
        try:
            check_no_public_answers(self._task.with_columns(columns), answers, public)
        except PublicAnswers as error:
            is_split = any(one.lower().startswith(("train", "test")) for one in public.names_in(""))
            if is_split or not _is_cross_validated(error, answers):
                raise
            return error.message
        return None

    def _fill_raw(self, raw: Source, work: TaskDir) -> Path | None:
        """Recipes unpack, rewrite and delete files in `raw`, so they never get the user's own."""
        storage = raw.storage
        if not isinstance(storage, FolderStorage):
            require_space(work.raw, space_to_unpack(storage), "Unpacking the zip")
            unpack_zip(storage, work.raw, 0o600, "the zip")
            return Path("<the zip>")
        if storage.root == self._task.folder:  # there is no raw data; see `find_raw`
            return None
        sizes = map(storage.size, range(len(storage.paths)))
        require_space(work.raw, Space.of_files(sizes), "A copy of the raw data")
        for path in storage.paths:  # a hard link would not protect a file that is rewritten
            (work.raw / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(storage.root / path, work.raw / path)
        # Some read a table that a family of tasks shares, from a folder above `raw`.
        for source, target in zip(storage.root.parents, (work.root, work.data_dir), strict=False):
            for file in filter(os.path.isfile, source.glob("*.*")):
                (target / file.name).symlink_to(file)
        return storage.root

    def _explain(
        self, error: BaseException, work: TaskDir, origin: Path | None
    ) -> MLEBenchHubError:
        """Name the user's folders, and not the scratch folder, which is gone by then."""
        explained = self._importer.explain(error)
        origin_or_default = origin or self._task.require_folder() / "raw"
        names = (origin_or_default, origin_or_default.parent, origin_or_default.parent.parent)
        for scratch, name in zip((work.raw, work.root, work.data_dir), names, strict=True):
            explained.message = explained.message.replace(str(scratch), str(name))
        if origin is None and not isinstance(error, ImportError):
            explained.hint = (
                f"The task has no raw data. Put its files in {origin_or_default} or in "
                "<data dir>/<task>/raw, or a zip of them at <data dir>/<task>/<task>.zip."
            )
        return explained


def _likely_columns(sample_file: LazyFile, answers: LazyFile) -> list[str]:
    """The id, and then the targets. Both files may also hold inputs, which are not constant."""
    try:
        sample = pd.read_csv(sample_file.open(), dtype=str, na_filter=False)
        names = list(pd.read_csv(answers.open(), nrows=0).columns)
    except ValueError:
        return []
    constant = [name for name in sample.columns if sample[name].nunique() == 1]
    key = next((name for name in sample.columns.drop(constant) if name in names), sample.columns[0])
    targets = names if len(names) == 2 else constant or list(sample.columns[-1:])
    return [key, *(name for name in targets if name != key)]


def _is_cross_validated(found: PublicAnswers, answers: LazyFile) -> bool:
    """Whether the table assigns its rows to folds, and all its labelled rows are scored."""
    separator = "\t" if found.table.path.endswith(".tsv") else ","
    rows = pd.read_csv(found.table.open(), sep=separator, dtype=str).dropna(subset=found.column)
    has_folds = (rows.filter(regex=FOLD_COLUMN).nunique() > 1).any()
    return bool(has_folds) and len(rows) <= len(pd.read_csv(answers.open(), usecols=[0]))
