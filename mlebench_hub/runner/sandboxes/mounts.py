"""`--mount`: read-only folders for an agent, and the check that they give no labels away."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from mlebench_hub.common.files import real_path
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.plan import Mount
from mlebench_hub.runner.sandboxes.base import OUTPUTS, RUNTIME_DIR
from mlebench_hub.runner.sandboxes.label_search import LabelSearch
from mlebench_hub.runner.sandboxes.secret_paths import labels_at, secret_places

OWN_PLACES = (
    *(f"/home/{name}" for name in ("data", *OUTPUTS, "instructions.txt", "validate_submission.sh")),
    *(RUNTIME_DIR, "/dev", "/proc", "/sys"),
)
NOT_TO_COVER = (
    *("/bin", "/etc", "/lib", "/lib64", "/tmp", "/usr/bin"),
    *("/home/agent", "/home/nonroot"),
)
HINT = "Mount a folder that holds only what the agent needs, such as one model's weights."


def parse_mount(text: str) -> Mount:
    """Read `SRC[:TARGET]`. Without a target, the folder has the same path inside as outside."""
    typed, _, target = (part.strip() for part in text.strip().removesuffix(":ro").partition(":"))
    source = Path(os.path.abspath(os.path.expanduser(typed)))
    if not typed or not os.path.isdir(source):
        raise UsageError(
            f"There is no folder {quote(typed)} to mount.", hint="Give --mount FOLDER[:TARGET]."
        )
    if target == "rw" or target.endswith(":rw"):
        raise UsageError("A mounted folder is always read-only.", hint="Leave out ':rw'.")
    target = target or str(source)
    if not target.startswith("/") or ":" in target or not target.isprintable():
        raise UsageError(
            f"The target {quote(target)} is not an absolute path.",
            hint=f"Give one, as in --mount {typed}:/weights",
        )
    mount = Mount(real_path(source), posixpath.normpath(f"/{target.lstrip('/')}"))
    _check_target(PurePosixPath(mount.target))
    return mount


def check_mount(mount: Mount, hidden: Sequence[Path] = ()) -> None:
    """Refuse a folder that is, holds, lies in or links to labels, credentials or `hidden`."""
    source, secret = real_path(mount.source), secret_places(hidden)
    _check_place(source, source, secret)
    search = LabelSearch(hidden)
    for folder, child in zip(
        (source, *source.parents), (None, source, *source.parents), strict=False
    ):
        if what := search.around(folder, child.name if child else None):
            raise _refusal(source, f"{what}, {folder}")
    for entry in _entries_below(source):
        path = Path(entry.path)
        if what := labels_at(path) or search.at(path):
            raise _refusal(source, f"{what}, {path}")
        if entry.is_symlink():
            if not (destination := real_path(path)).is_relative_to(source):
                _check_place(source, destination, secret)
        elif not entry.is_file() and not entry.is_dir():
            # Read-only or not, a socket such as Docker's is a way out of the sandbox.
            raise _refusal(source, f"the socket, pipe or device {path}")


def _check_target(target: PurePosixPath) -> None:
    covers = any(PurePosixPath(place).is_relative_to(target) for place in OWN_PLACES + NOT_TO_COVER)
    if covers or any(target.is_relative_to(place) for place in OWN_PLACES):
        raise UsageError(
            f"Cannot mount a folder at {target}: the sandbox needs that path itself.",
            hint="Name another target, as in --mount FOLDER:/weights",
        )


def _check_place(source: Path, place: Path, secret: Sequence[Path]) -> None:
    # One model of a Hub cache is the usual home of pretrained weights, and holds no dataset.
    is_model = any(part.startswith("models--") for part in place.parts)
    for hidden in secret:
        if hidden.is_relative_to(place) or (place.is_relative_to(hidden) and not is_model):
            raise _refusal(source, f"{hidden}, where private labels or credentials may be")
    for path in (place, *place.parents):
        if what := labels_at(path):
            raise _refusal(source, f"{what}, {path}")
    for path in (place / "private", place / "prepared" / "private"):
        if os.path.isdir(path) and (what := labels_at(path)):
            raise _refusal(source, f"{what}, {path}")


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


def _refusal(source: Path, what: str) -> UsageError:
    return UsageError(f"Cannot mount {source}: it would expose {what}.", hint=HINT)
