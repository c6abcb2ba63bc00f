"""Checking a prepared tree against the published MD5s, and against our own records of it."""

import logging
import stat
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from mlebench_hub.catalog import Catalog, Task
from mlebench_hub.catalog.batch import Outcome
from mlebench_hub.common import progress
from mlebench_hub.common.files import has_files
from mlebench_hub.common.lazy_files import LazyFile, LazyFolder
from mlebench_hub.common.parallel import thread_map
from mlebench_hub.common.wording import pluralize, quoted
from mlebench_hub.datadir import integrity
from mlebench_hub.datadir.editions import as_on_disk, require_edition
from mlebench_hub.datadir.layout import SIDES, Side, TaskDir, Tree
from mlebench_hub.datadir.manifest import SUMS
from mlebench_hub.datadir.presence import closed_labels_note, has_closed_labels, partial_note
from mlebench_hub.datadir.staging import is_half_installed
from mlebench_hub.datadir.stamps import ContentDigest, Stamp, read_listing, read_stamp
from mlebench_hub.datadir.versions import version_on_disk
from mlebench_hub.errors import DataError
from mlebench_hub.formats import csv_quoting
from mlebench_hub.store.packed import packed_records
from mlebench_hub.store.packed_files import files_of

log = logging.getLogger(__name__)

MAX_SHOWN = 10

Sides = Mapping[str, LazyFolder]

_READABLE_BY_ALL = stat.S_IROTH | stat.S_IXOTH
_OTHER_RAW_DATA = (
    "The files are as they were written, so the raw data was not Kaggle's. Get Kaggle's and run "
    "prepare --force, or verify with --skip-verification."
)


@dataclass
class _Findings:
    files: int = 0
    size: int = 0
    md5s: int = 0
    # By problem, such as "Missing". Only the first few paths are kept, as millions may be wrong.
    counts: Counter[str] = field(default_factory=Counter)
    paths: dict[str, list[str]] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, problem: str, path: str) -> None:
        self.counts[problem] += 1
        if self.counts[problem] <= MAX_SHOWN:
            self.paths.setdefault(problem, []).append(path)

    def messages(self) -> Iterator[str]:
        for problem, paths in self.paths.items():
            rest = self.counts[problem] - len(paths)
            yield f"{problem}: {quoted(paths, MAX_SHOWN)}{f' and {rest:,} more' if rest else ''}."
        yield from self.errors


def tasks_on_disk(catalog: Catalog, data_dir: Path) -> list[Task]:
    names = {path.name for path in data_dir.glob("*/") if _holds_task(TaskDir(data_dir, path.name))}
    if unknown := sorted(names - {task.id for task in catalog.tasks}):
        log.warning("Not checked: %s. A custom task needs --task-dir.", quoted(unknown, MAX_SHOWN))
    if tasks := [task for task in catalog.tasks if task.id in names]:
        return tasks
    hint = "Check --data-dir, or prepare or pull one."
    raise DataError(f"There is no prepared task in {data_dir}.", hint=hint)


def verify(task: Task, folder: TaskDir, skip_published: bool, edition: str | None) -> Outcome:
    tree = folder.prepared
    if is_half_installed(folder):
        raise DataError(
            "A new tree is being moved into place, or that was interrupted.",
            hint="Run that prepare or pull again; it finishes at once.",
        )
    sides = _sides_present(tree)
    if not sides:
        raise DataError(f"It is not in {folder.data_dir}.", hint="Prepare or pull it first.")
    require_edition(task, tree, edition)
    task = as_on_disk(task, tree)
    integrity.require_current_recipe(task, tree)
    found = _Findings()
    if has_closed_labels(tree):
        found.warnings.append(f"{closed_labels_note(tree)} They were not checked.")
    if tree.partial.exists():
        found.warnings.append(f"{partial_note(tree)} A pull without --include completes it.")
    stamps = {side: stamp for side in sides if (stamp := read_stamp(tree, side))}
    for side in sides:
        _check_side(task, tree, side, stamps.get(side), found)
    _check_stamps(task, tree, stamps, found)
    is_as_written = len(stamps) == len(sides) and not any(found.messages())
    if not skip_published:
        _check_published(task, tree, sides, found)
    labels = tree.side("private")
    if "private" in sides and labels.exists() and labels.stat().st_mode & _READABLE_BY_ALL:
        found.warnings.append(f"All users can read the labels. Run chmod 700 {labels}")
    if not any(found.messages()):
        return _success(task, tree, sides, found)
    repair = f"To repair it, run {integrity.repair_command(task, tree)}."
    hint = _OTHER_RAW_DATA if is_as_written else repair
    return Outcome(task.id, "failed", " ".join([*found.messages(), hint]), tuple(found.warnings))


def require_published_md5s(task: Task, sides: Sides) -> tuple[str, ...]:
    """Refuse a new tree that is not the published one. Returns warnings of known mismatches."""
    found = _Findings()
    if wrong := list(_wrong_md5s(task, sides, found)):
        raise DataError(
            f"The published MD5 checksums do not match {quoted(wrong)}.",
            hint="Check that the raw data is Kaggle's, or accept it with --skip-verification.",
        )
    return tuple(found.warnings)


def _check_side(task: Task, tree: Tree, side: Side, stamp: Stamp | None, found: _Findings) -> None:
    listing = tree.listing(side)
    if _is_packed(tree, side):
        shards = packed_records(tree)
        _check_files(tree.packed, lambda: shards, found)
    elif stamp and listing.exists():
        if ContentDigest(read_listing(listing)).content == stamp.content:
            _check_files(tree.side(side), lambda: read_listing(listing), found)
        else:
            found.errors.append(f"{listing.name} does not agree with its stamp.")
    else:
        if stamp:
            found.warnings.append(f"{listing} is missing, so {side}/ was not checked file by file.")
        for path in (task.answers, task.sample_submission):
            if path.startswith(side) and not (tree.root / path).is_file():
                found.add("Missing", path)


def _check_files(root: Path, records: integrity.Records, found: _Findings) -> None:
    digest = ContentDigest(records())
    found.files += digest.files
    found.size += digest.size
    with progress.bar(f"Checking {root.parent.parent.name}/{root.name}", digest.size) as advance:
        for kind, path in integrity.compare_files(root, records, advance=advance):
            if (root.suffix, path) != (".packed", SUMS):
                found.add(kind, f"{root.name}/{path}")


def _check_stamps(task: Task, tree: Tree, stamps: dict[Side, Stamp], found: _Findings) -> None:
    public, private = stamps.get("public"), stamps.get("private")
    if public and private:
        data = version_on_disk(task, tree, "public")
        if why := data.difference(private.version, task):
            found.errors.append(f"public/ and private/ come from different splits ({why}).")
    if public and public.description == "catalog":
        found.warnings.append(
            "Its description.md is a short placeholder. Run prepare online or with --reference-dir."
        )


def _check_published(task: Task, tree: Tree, sides: list[Side], found: _Findings) -> None:
    named = {path for paths in found.paths.values() for path in paths}
    if any(path.startswith(tree.packed.name) for path in named):  # its files cannot be read
        sides = [side for side in sides if side != "public"]
    folders: Sides = {side: files for side in sides if (files := files_of(tree, task.id, side))}
    for path, is_present in _wrong_md5s(task, folders, found).items():
        if is_present:
            found.add("Different from the published MD5", path)
        elif path not in named and not (tree.partial.exists() and path.startswith("public/")):
            found.add("Missing", path)  # a partial side's listing says what must be there


def _wrong_md5s(task: Task, sides: Sides, found: _Findings) -> dict[str, bool]:
    """Each path without its MD5, and whether it exists. A known mismatch is only a warning."""
    wanted = {path: md5 for path, md5 in task.published.md5s.items() if path.split("/")[0] in sides}
    parts = {path: path.split("/", 1) for path in wanted}
    files = {path: file for path, (side, name) in parts.items() if (file := sides[side].get(name))}
    with progress.bar(f"Checking {task.id}", sum(file.size for file in files.values())) as advance:
        digests = thread_map(lambda file: file.digest("md5", advance), files.values())
        md5s = dict(zip(files, digests, strict=True))
    wrong = {}
    for path in wanted:
        if md5s.get(path) == wanted[path]:
            found.md5s += 1
        elif path in md5s and (reason := _known_reason(task, path, files[path])):
            found.warnings.append(f"The published MD5 of {path} cannot be reproduced. {reason}")
        else:
            wrong[path] = path in md5s
    return wrong


def _known_reason(task: Task, path: str, table: LazyFile) -> str | None:
    """The known reason, if any, why an intact file does not have its published MD5."""
    md5 = task.published.md5s[path]
    if path.endswith(".csv") and csv_quoting.has_return(table):
        forms = csv_quoting.with_quoted_returns, csv_quoting.with_bare_returns
        if any(csv_quoting.has_md5(table, form, md5) for form in forms):
            return "It has the published rows, but quotes a carriage return in the other way."
    return task.published.unreproducible.get(path)


def _success(task: Task, tree: Tree, sides: list[Side], found: _Findings) -> Outcome:
    checks = [f"the recorded SHA-256 of {pluralize(found.files, 'file')}"] if found.files else []
    checks += [pluralize(found.md5s, "published MD5")] if found.md5s else []
    warnings = tuple(found.warnings)
    if not checks:
        return Outcome(task.id, "skipped", "There is no record to check it against.", warnings)
    edition = f" of edition {task.edition}" if task.fixed_data else ""
    names = (f"{s} (partial)" if s == "public" and tree.partial.exists() else s for s in sides)
    message = f"Checked {' and '.join(names)}{edition} against {' and '.join(checks)}: all match."
    return Outcome(task.id, "done", message, warnings, found.files or None, found.size or None)


def _sides_present(tree: Tree) -> list[Side]:
    """The sides of which there is any trace, however incomplete."""
    return [
        side
        for side in SIDES
        if tree.stamp(side).exists() or has_files(tree.side(side)) or _is_packed(tree, side)
        if side == "public" or not has_closed_labels(tree)
    ]


def _holds_task(folder: TaskDir) -> bool:
    with suppress(PermissionError):  # such as lost+found
        return bool(_sides_present(folder.prepared)) or is_half_installed(folder)
    return False


def _is_packed(tree: Tree, side: Side) -> bool:
    return side == "public" and tree.packed.is_dir()
