"""`--mount`: read-only folders for an agent, and the check that they expose no labels."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path

from mlebench_hub.common.files import real_path
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.folder import OUTPUTS
from mlebench_hub.groups.plan import Mount
from mlebench_hub.runner.sandboxes.base import RUNTIME_DIR
from mlebench_hub.runner.sandboxes.label_search import LabelSearch
from mlebench_hub.runner.sandboxes.result_search import results_in
from mlebench_hub.runner.sandboxes.secret_paths import labels_by_name, paths_with_secrets

RESERVED_TREES = (
    *(f"/home/{name}" for name in ("data", *OUTPUTS, "instructions.txt", "validate_submission.sh")),
    *(RUNTIME_DIR, "/dev", "/proc", "/sys"),
)
REQUIRED_DIRS = (
    *("/bin", "/etc", "/lib", "/lib64", "/tmp", "/usr/bin"),
    *("/home/agent", "/home/nonroot"),
)
HINT = "Mount a folder that holds only what the agent needs, such as one model's weights."


def parse_mount(text: str) -> Mount:
    """Read `SRC[:TARGET]`. Without a target, the folder has the same path inside as outside."""
    typed, _, target = (part.strip() for part in text.strip().removesuffix(":ro").partition(":"))
    source = Path(os.path.abspath(os.path.expanduser(typed)))
    if not typed or not os.path.isdir(source):
        message = f"There is no folder {quote(typed)} to mount."
        raise UsageError(message, hint="Give --mount FOLDER[:TARGET].")
    if target == "rw" or target.endswith(":rw"):
        raise UsageError("A mounted folder is always read-only.", hint="Leave out ':rw'.")
    target = target or str(source)
    if not target.startswith("/") or ":" in target or not target.isprintable():
        message = f"The target {quote(target)} is not an absolute path."
        raise UsageError(message, hint=f"Give one, as in --mount {typed}:/weights")
    mount = Mount(real_path(source), posixpath.normpath(f"/{target.lstrip('/')}"))
    _check_target(Path(mount.target))
    return mount


def check_mount(mount: Mount, hidden: Sequence[Path] = ()) -> None:
    """Refuse a folder that would expose labels, credentials or `hidden`, even through a link."""
    source, secret = real_path(mount.source), paths_with_secrets(hidden)
    _check_path(source, source, secret)
    search = LabelSearch(hidden)
    child = None
    for folder in (source, *source.parents):
        if what := search.in_folder(folder, child):
            raise _exposure_error(source, f"{what}, {folder}")
        child = folder.name
    for entry in _entries_below(source):
        path = Path(entry.path)
        if what := labels_by_name(path) or results_in(path) or search.find(path):
            raise _exposure_error(source, f"{what}, {path}")
        if entry.is_symlink():
            if not (destination := real_path(path)).is_relative_to(source):
                _check_path(source, destination, secret)
        elif not entry.is_file() and not entry.is_dir():
            # Read-only or not, a socket such as Docker's is a way out of the sandbox.
            raise _exposure_error(source, f"the socket, pipe or device {path}")


def check_run_dir(mount: Mount, run_dir: Path) -> None:
    """The group's folder does not exist yet when `check_mount` looks for results."""
    if real_path(run_dir).is_relative_to(source := real_path(mount.source)):
        raise _exposure_error(source, f"the other runs, in {run_dir}")


def _check_target(target: Path) -> None:
    hides = any(Path(path).is_relative_to(target) for path in RESERVED_TREES + REQUIRED_DIRS)
    if hides or any(map(target.is_relative_to, RESERVED_TREES)):
        raise UsageError(
            f"Cannot mount a folder at {target}: the sandbox needs that path itself.",
            hint="Name another target, as in --mount FOLDER:/weights",
        )


def _check_path(source: Path, place: Path, secret: Sequence[Path]) -> None:
    # A model's folder in a Hub cache is allowed: it holds pretrained weights, and no dataset.
    is_model = any(part.startswith("models--") for part in place.parts)
    for hidden in secret:
        if hidden.is_relative_to(place) or (place.is_relative_to(hidden) and not is_model):
            raise _exposure_error(source, f"{hidden}, where private labels or credentials may be")
    below = filter(os.path.isdir, (place / "private", place / "prepared" / "private"))
    for path in (place, *place.parents, *below):
        if what := labels_by_name(path) or results_in(path):
            raise _exposure_error(source, f"{what}, {path}")


def _entries_below(folder: Path) -> Iterator[os.DirEntry[str]]:
    pending = [str(folder)]
    while pending:
        try:
            with os.scandir(pending.pop()) as entries:
                for entry in entries:
                    yield entry
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
        except PermissionError as error:
            if os.path.basename(error.filename) != "lost+found":
                raise UsageError(
                    f"Cannot mount {folder}: {error.filename} cannot be checked for labels.",
                    hint="Make it readable, or mount another folder.",
                ) from None


def _exposure_error(source: Path, what: str) -> UsageError:
    return UsageError(f"Cannot mount {source}: it would expose {what}.", hint=HINT)
