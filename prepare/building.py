"""Running a recipe in a scratch folder, and checking and stamping what it wrote."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.batch import Outcome
from mlebench_hub.catalog.task import FIXED
from mlebench_hub.common import progress
from mlebench_hub.common.lazy_files import DiskFolder, LazyFile, LazyFolder
from mlebench_hub.common.space import Space, require_space
from mlebench_hub.datadir.layout import SIDES, Side, Tree
from mlebench_hub.datadir.manifest import Manifest
from mlebench_hub.datadir.stamps import (
    DESCRIPTION,
    ContentDigest,
    DataVersion,
    Stamp,
    data_digest,
    read_listing,
    write_listing,
    write_stamp,
)
from mlebench_hub.errors import DataError, MLEBenchHubError, explain
from mlebench_hub.prepare.custom import Recipe, custom_recipe
from mlebench_hub.prepare.output import Output, SideFolder
from mlebench_hub.prepare.packed_output import PackedSide
from mlebench_hub.prepare.public_answers import check_no_copy_of_answers, check_no_public_answers
from mlebench_hub.prepare.pushing import PushTarget
from mlebench_hub.prepare.rewriting import Rewriter
from mlebench_hub.prepare.source import Source
from mlebench_hub.prepare.texts import Texts
from mlebench_hub.prepare.trial_grading import check_grading
from mlebench_hub.prepare.verification import require_published_md5s
from mlebench_hub.store.packed import write_packed_index
from mlebench_hub.store.packing import Packer, contents_of, default_shard_size
from mlebench_hub.store.push import with_data_digest


@dataclass
class Build:
    """Fills `tree`, which lies in a scratch folder."""

    task: Task
    raw: Source
    texts: Texts
    tree: Tree
    verify: bool
    unverified: bool  # nothing shows that the raw data is Kaggle's

    def __post_init__(self) -> None:
        self._scratch = self.tree.root.parent
        self._recipe = find_recipe(self.task)
        self.totals: dict[Side, ContentDigest] = {}
        self.warnings: tuple[str, ...] = ()
        self._leak: str | None = None

    def write_tree(self) -> None:
        tree, scratch = self.tree, self._scratch
        sides = {side: SideFolder(tree, side, scratch) for side in SIDES}
        self._split(Output(sides["public"], sides["private"]))
        self._copy(sides)
        version = self._check(DiskFolder(tree.side("public")))
        digest = data_digest(self.totals["public"].content, read_listing(tree.listing("public")))
        self._stamp(version.model_copy(update={"data_digest": digest}))

    def write_packed(self, shard_size: int | None, target: PushTarget | None) -> Outcome | None:
        """Every check comes before the first shard. Returns the outcome of the push, if any."""
        task, tree, scratch = self.task, self.tree, self._scratch
        is_cleaned = target is not None and target.clean
        with closing(Rewriter(self._run_again, scratch)) as rewriter:
            public = PackedSide(scratch, rewriter.blocks if is_cleaned else None)
            labels = SideFolder(tree, "private", scratch)
            self._split(Output(public, labels))
            self._copy({"private": labels})
            version = self._check(public)
            check_no_copy_of_answers(tree.root / task.answers, public)
            public.check_paths()
            self._stamp(version)  # the push compares the labels with their stamp
            if target:
                pushed, manifest = target.send(task, tree, public, version, self.texts.source)
            else:
                pushed, manifest = None, self._pack(public, version, shard_size)
        if not is_cleaned:
            stored = [*manifest.files, *manifest.shards]
            self.totals["public"] = write_packed_index(tree, manifest, stored)
        self._stamp(manifest.version)
        return pushed

    def _pack(self, public: PackedSide, version: DataVersion, shard_size: int | None) -> Manifest:
        task, tree = self.task, self.tree
        shard_size = shard_size or default_shard_size(public.size, public.count)
        with progress.bar(f"Packing {task.id}", public.size) as advance:
            stored = Packer(task.id, public, shard_size, tree.packed, advance).pack()
        manifest = stored.manifest(task, "public", version, self.texts.source)
        version = with_data_digest(version, manifest, public)
        return manifest.model_copy(
            update={"version": version, "contents": contents_of(task, public)}
        )

    def _split(self, out: Output) -> None:
        with progress.bar(f"Splitting {self.task.id}"):
            _run(self._recipe, self.raw, out)
            for path, md5 in self.task.published.md5s.items():
                side, _, name = path.partition("/")
                (out.public if side == "public" else out.private).quote_as_published(name, md5)
        if not out.public.written(DESCRIPTION):  # a custom recipe may have its own
            out.public.write_bytes(DESCRIPTION, self.texts.description)
        self.texts.write_extras(self.tree)
        self.warnings += tuple(out.warnings)
        self._leak = out.leak

    def _run_again(self, out: Output, scratch: Path) -> None:
        _run(self._recipe, self.raw.with_scratch(scratch), out)

    def _copy(self, sides: dict[Side, SideFolder]) -> None:
        task, tree = self.task, self.tree
        needed = sum((folder.space_for_copies() for folder in sides.values()), Space())
        require_space(self._scratch.parent, needed, f"Preparing {task.id}")
        with progress.bar(f"Writing {task.id}", needed.size) as advance:
            for side, folder in sides.items():
                with closing(folder.finish(advance)) as records:  # no thread may outlive a failure
                    self.totals[side] = write_listing(tree.listing(side), records, side)

    def _check(self, public: LazyFolder) -> DataVersion:
        """Returns the version, but for the data's digest."""
        task = self.task
        sides: dict[str, LazyFolder] = {"public": public}
        sides["private"] = DiskFolder(self.tree.side("private"))

        def required(path: str) -> LazyFile:
            side, _, name = path.partition("/")
            if not (file := sides[side].get(name)):
                hint = "Have it write that file, or name another in the task's config."
                raise DataError(f"The recipe did not write {path}.", hint=hint)
            return file

        answers, sample = required(task.answers), required(task.sample_submission)
        if task.custom:
            check_no_public_answers(task.custom.config, answers, public)
            tables = (b"".join(file.blocks()) for file in (answers, sample))
            self.warnings += tuple(check_grading(task, task.custom, *tables))
        if self.verify:
            self.warnings += require_published_md5s(task, sides)
        return DataVersion(
            edition=task.edition,
            recipe_revision=task.recipe_revision,
            test_ids=sample.digest(),
            unverified=self.unverified,
            leak=self._leak,
            definition=task.definition,
        )

    def _stamp(self, version: DataVersion) -> None:
        task = self.task
        task_dir = task.custom.folder if task.custom and version.definition else None
        for side, digest in self.totals.items():
            description = self.texts.source if side == "public" else None
            stamp = Stamp.of(task.id, version, digest, description=description, task_dir=task_dir)
            write_stamp(self.tree, side, stamp)


def find_recipe(task: Task) -> Recipe:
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
