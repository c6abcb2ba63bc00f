"""The recipe of a fork's task: its `prepare(raw, public, private)`, which takes three folders."""

import errno
import os
import shutil
import sys
from contextlib import redirect_stdout
from pathlib import Path

import pandas as pd

from mlebench_hub.cards.table_heads import Head, opener_in, read_head
from mlebench_hub.catalog.forks import ForkTask
from mlebench_hub.common.files import link_or_copy, walk
from mlebench_hub.common.lazy_files import DiskFolder
from mlebench_hub.common.space import require_space
from mlebench_hub.datadir.layout import SIDES, TaskDir, Tree
from mlebench_hub.errors import DataError, MLEBenchHubError
from mlebench_hub.graders.forks.imports import Importer
from mlebench_hub.graders.scorer import without_warnings
from mlebench_hub.prepare.output import Output
from mlebench_hub.prepare.public_answers import check_no_public_answers
from mlebench_hub.prepare.source import Source
from mlebench_hub.prepare.storage import FolderStorage
from mlebench_hub.prepare.unpacking import space_to_unpack, unpack_zip

SAMPLE_ROWS = 100
MAX_COPIED_SIZE = 100_000_000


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
            # --json needs standard output for itself, and forks expect pandas 2's text columns.
            with (
                redirect_stdout(sys.stderr),
                without_warnings,
                pd.option_context("future.infer_string", False),
            ):
                self._prepare(work.raw, public, private)
        except (Exception, SystemExit) as error:
            if isinstance(error, MemoryError) or getattr(error, "errno", 0) == errno.ENOSPC:
                raise
            raise self._explain(error, work, origin) from error
        out.warnings += self._check_labels(work.prepared)
        for folder, side in ((public, out.public), (private, out.private)):
            side.copy({file.path: file for file in Source(folder, work.root).glob("**/*")})
            for path, entry in walk(folder):
                if entry.is_dir(follow_symlinks=False):
                    side.mkdir(path)

    def _check_labels(self, tree: Tree) -> list[str]:
        """Refuse public answers, unless the task has no split, as for cross-validation."""
        config, public = self._task.config, DiskFolder(tree.side("public"))
        paths = config.sample_submission, config.answers
        sample, head = (read_head(path, opener_in(tree.root), SAMPLE_ROWS) for path in paths)
        if not (sample and head and (answers := DiskFolder(tree.root).get(config.answers))):
            return []  # the engine reports that
        columns = [sample.columns[0], *_likely_targets(sample, head)]
        try:
            check_no_public_answers(self._task.with_columns(columns), answers, public)
        except DataError as error:
            names = public.names_in("")
            is_split = any(name.lower().startswith(("train", "test")) for name in names)
            if is_split or error.message.startswith(config.sample_submission):
                raise
            return [f"{error.message} An agent can read it there, so its score may mean little."]
        return []

    def _fill_raw(self, raw: Source, work: TaskDir) -> Path | None:
        """Recipes unpack, move and delete files in `raw`, so they never get the user's own."""
        storage = raw.storage
        if not isinstance(storage, FolderStorage):
            require_space(work.raw, space_to_unpack(storage), "Unpacking the zip")
            unpack_zip(storage, work.raw, 0o600, "the zip")
            return Path("<the zip>")
        if storage.root == self._task.folder:  # there is no raw data; see `find_raw`
            return None
        for number, path in enumerate(storage.paths):
            (work.raw / path).parent.mkdir(parents=True, exist_ok=True)
            # A link costs no space, but would let a table that is rewritten in place change.
            is_small = "/" not in path and storage.size(number) <= MAX_COPIED_SIZE
            place = shutil.copyfile if is_small else link_or_copy
            place(os.path.realpath(storage.root / path), work.raw / path)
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
        if isinstance(error, ImportError):
            return explained
        explained.hint = "Check that line, and that the raw data is this task's."
        if origin is None:
            explained.hint = (
                f"The task has no raw data. Put its files in {origin_or_default} or in "
                "<data dir>/<task>/raw, or a zip of them at <data dir>/<task>/<task>.zip."
            )
        return explained


def _likely_targets(sample: Head, answers: Head) -> list[str]:
    """Both files may also hold inputs. A column that is constant in the sample is none."""
    if len(answers.columns) == 2:
        return [name for name in answers.columns if name != sample.columns[0]]
    _, *columns = zip(sample.columns, *sample.rows, strict=False)
    return [name for name, *cells in columns if len(set(cells)) == 1] or sample.columns[1:][-1:]
