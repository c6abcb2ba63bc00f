"""A task's descriptions and leaderboard. They are Kaggle's, so they are fetched and not shipped."""

import hashlib
import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.builtin import REFERENCE_COMMIT
from mlebench_hub.common.files import FileRecord, digest_of, write_atomically
from mlebench_hub.common.permissions import group_rights, share, share_tree
from mlebench_hub.datadir import stamps
from mlebench_hub.datadir.layout import TaskDir, Tree
from mlebench_hub.datadir.staging import locked, scratch_in, updating
from mlebench_hub.datadir.stamps import DESCRIPTION
from mlebench_hub.errors import DataError, RepoError, UsageError
from mlebench_hub.prepare.downloads import Unreachable, download

LEADERBOARD = "leaderboard.csv"
HOW_TO_PACK_DESCRIPTION = (
    "To fix it, run prepare --packed online or with --reference-dir, with the raw data on disk."
)

# The leaderboards are in Git LFS, which GitHub serves from another host.
TEXT_URL = f"https://raw.githubusercontent.com/openai/mle-bench/{REFERENCE_COMMIT}"
LFS_URL = f"https://media.githubusercontent.com/media/openai/mle-bench/{REFERENCE_COMMIT}"


@dataclass(frozen=True)
class Texts:
    description: bytes
    source: stamps.DescriptionSource
    extras: dict[str, bytes] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    def write_extras(self, tree: Tree) -> None:
        for name, content in self.extras.items():
            write_atomically(tree.extras / name, content)


class TextLibrary:
    """Finds texts in a checkout of the reference if one is given, and else at its pinned commit."""

    def __init__(self, reference_dir: Path | None = None) -> None:
        if reference_dir and not reference_dir.is_dir():
            raise UsageError(
                f"There is no folder {reference_dir}.",
                hint="Give --reference-dir a checkout of openai/mle-bench.",
            )
        self._reference_dir = reference_dir
        self._unreachable: Unreachable | None = None

    def texts_of(self, task: Task, earlier: Tree) -> Texts:
        """An earlier tree's texts are reused, so that preparing again offline loses nothing."""
        if task.custom:
            paths = (task.custom.require_folder() / name for name in (DESCRIPTION, LEADERBOARD))
            own = {path.name: path.read_bytes() for path in paths if path.is_file()}
            return Texts(own.pop(DESCRIPTION, _placeholder_description(task)), "custom", own)
        found: dict[str, bytes] = {}
        errors: dict[str, str] = {}
        for name, sha256 in task.published.text_sha256s.items():
            try:
                content = _read_from_tree(earlier, name, sha256)
                found[name] = content or self._read(task, name, sha256)
            except (DataError, RepoError) as error:
                errors[name] = error.message
        if DESCRIPTION in found:
            warnings = tuple(f"{errors[name]} The task works without {name}." for name in errors)
            return Texts(found.pop(DESCRIPTION), "reference", found, warnings)
        warning = (
            f"{errors[DESCRIPTION]} A short placeholder was written, so agents' results will not "
            "compare with published ones. To fix it, run prepare again online or with "
            "--reference-dir; a plain tree is not split again."
        )
        return Texts(_placeholder_description(task), "catalog", found, (warning,))

    def _read(self, task: Task, name: str, sha256: str) -> bytes:
        if self._reference_dir:
            return _read_from_checkout(self._reference_dir, task, name, sha256)
        if self._unreachable:  # otherwise a batch would wait for every file of every task
            raise self._unreachable
        mirror = os.environ.get("MLEBENCH_HUB_REFERENCE_URL", "").rstrip("/")
        base = mirror or (LFS_URL if name == LEADERBOARD else TEXT_URL)
        with tempfile.TemporaryDirectory() as folder:
            try:
                url = f"{base}/mlebench/competitions/{task.id}/{name}"
                download(url, Path(folder, name), sha256=sha256)
            except Unreachable as error:
                self._unreachable = error
                raise
            return Path(folder, name).read_bytes()


def complete_texts(task: Task, folder: TaskDir, library: TextLibrary) -> tuple[str, ...]:
    """Give a tree that was prepared offline its missing texts. Returns warnings."""
    tree = folder.prepared
    stamp = stamps.read_stamp(tree, "public")
    if stamp is None or task.custom:
        return ()
    has_placeholder = stamp.description == "catalog"
    if tree.packed.exists():
        warning = f"Its {DESCRIPTION} is a short placeholder. {HOW_TO_PACK_DESCRIPTION}"
        return (warning,) if has_placeholder else ()
    extras = task.published.text_sha256s.keys() - {DESCRIPTION}
    if not has_placeholder and all((tree.extras / name).exists() for name in extras):
        return ()
    if not all(os.access(path, os.W_OK) for path in (folder.root, tree.root, tree.side("public"))):
        warning = f"Its {DESCRIPTION} is a short placeholder, and the folder is read-only."
        return (warning,) if has_placeholder else ()
    texts = library.texts_of(task, tree)
    has_real_one = has_placeholder and texts.source == "reference"
    if has_real_one or any(not (tree.extras / name).exists() for name in texts.extras):
        with locked(folder):
            texts.write_extras(tree)
            share_tree(tree.extras, group_rights(folder.root))
            if has_real_one and stamps.read_stamp(tree, "public") == stamp:
                with updating(folder, ["public"]):
                    _replace_description(folder, stamp, texts.description)
    return texts.warnings if has_placeholder else ()


def _replace_description(folder: TaskDir, stamp: stamps.Stamp, description: bytes) -> None:
    """The stamp changes last, so that the next run does it all again after a kill."""
    tree = folder.prepared
    with scratch_in(folder) as scratch:  # no temporary file may be left where agents look
        write_atomically(scratch / DESCRIPTION, description)
        (scratch / DESCRIPTION).replace(tree.side("public") / DESCRIPTION)
    changes: dict[str, object] = {"description": "reference"}
    if (listing := tree.listing("public")).exists():
        new = FileRecord(DESCRIPTION, len(description), _sha256(description))
        records = (new if old.path == DESCRIPTION else old for old in stamps.read_listing(listing))
        listed_at = listing.stat().st_mtime_ns
        digest = stamps.write_listing(listing, records, "public")
        os.utime(listing, ns=(listed_at, listed_at))  # or earlier edits would go undetected
        changes |= {"size": digest.size, "content": digest.content}
    stamps.write_stamp(tree, "public", stamp.model_copy(update=changes))
    for path in (tree.side("public") / DESCRIPTION, listing, tree.stamp("public")):
        share(path, group_rights(folder.root))


def _read_from_tree(tree: Tree, name: str, sha256: str) -> bytes | None:
    path = (tree.side("public") if name == DESCRIPTION else tree.extras) / name
    return path.read_bytes() if path.is_file() and digest_of(path) == sha256 else None


def _read_from_checkout(checkout: Path, task: Task, name: str, sha256: str) -> bytes:
    folders = (checkout / "mlebench" / "competitions", checkout / "competitions", checkout)
    path = next((path for folder in folders if (path := folder / task.id / name).is_file()), None)
    if path is None:
        raise DataError(f"{checkout} has no {name} for this task.")
    content = path.read_bytes()
    if content.startswith(b"version https://git-lfs"):
        raise DataError(f"{path} is a Git LFS pointer: run `git lfs pull` there.")
    content = content if _sha256(content) == sha256 else content.replace(b"\r\n", b"\n")  # autocrlf
    if _sha256(content) != sha256:
        raise DataError(f"{path} does not have the SHA-256 of commit {REFERENCE_COMMIT[:7]}.")
    return content


def _placeholder_description(task: Task) -> bytes:
    side, _, sample = task.sample_submission.partition("/")
    direction = "lower" if task.lower_is_better else "higher"
    lines = [
        f"# {task.name}",
        task.summary,
        f"Submissions are scored by {task.metric}; {direction} is better.",
        f"Write your predictions in the form of `{sample}`." if side == "public" else "",
        "" if task.custom else "This is mlebench-hub's summary, not the competition's description.",
    ]
    return ("\n\n".join(filter(None, lines)) + "\n").encode()


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
