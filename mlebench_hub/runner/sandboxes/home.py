"""The agent's /home, as it is laid out in scratch before a run."""

import logging
import os
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from mlebench_hub.common.blanking import Blanker
from mlebench_hub.common.files import read_blocks, write_atomically
from mlebench_hub.common.secrets import is_key_file, secrets_in_file
from mlebench_hub.errors import DataError, UsageError
from mlebench_hub.runner.sandboxes.base import OUTPUTS, RunSpec
from mlebench_hub.runner.sandboxes.label_search import LabelSearch
from mlebench_hub.runner.sandboxes.secret_paths import labels_at, real, secret_places
from mlebench_hub.runner.services.hosts import VALIDATOR_PORT

log = logging.getLogger(__name__)

USER = "nonroot"
TEMPLATES = Path(__file__).parent / "templates"


def binds(spec: RunSpec) -> list[tuple[Path, str, bool]]:
    """What every sandbox shows of the host, as (source, target, is writable), outermost first."""
    return [
        (real(spec.data), "/home/data", False),
        *((real(spec.run_dir / name), f"/home/{name}", True) for name in OUTPUTS),
        *(
            (real(mount.source), mount.target, False)
            for mount in sorted(spec.setup.mounts, key=lambda mount: mount.target)
        ),
    ]


def variables(home: str) -> dict[str, str]:
    return {
        **{f"{name.upper()}_DIR": f"{home}/{name}" for name in ("agent", "data", *OUTPUTS)},
        "INSTRUCTIONS_FILE": f"{home}/instructions.txt",
    }


def check_agent_folder(folder: Path, hidden: Sequence[Path]) -> None:
    """Refuse labels among the files that a sandbox would get."""
    left_out, search = set(secret_places(hidden)), LabelSearch(hidden)
    for path in filter(is_key_file, sorted(folder.glob("*"))):
        log.info("%s stays out of the sandbox. Pass keys in env_vars of config.yaml.", path)
    pending = [real(folder)]
    while pending:
        if what := search.at(path := pending.pop()):
            raise UsageError(
                f"The agent's folder holds {what}: {path}.", hint="Move that out of the folder."
            )
        if os.path.isdir(path) and os.access(path, os.R_OK | os.X_OK):
            inside = (one for one in path.iterdir() if not _is_left_out(one, left_out))
            pending += [one for one in inside if not one.is_symlink()]


def _is_left_out(path: Path, places: set[Path]) -> bool:
    is_special = not (path.is_symlink() or path.is_file() or path.is_dir())
    return is_special or path in places or is_key_file(path) or labels_at(path) is not None


def copy_agent(spec: RunSpec, into: Path) -> None:
    """Copy the agent's folder, but for any data, runs or credentials that it happens to hold."""
    left_out = {*secret_places(spec.hidden), real(spec.scratch), real(spec.run_dir)}

    def ignore(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if _is_left_out(Path(folder, name), left_out)]

    try:
        shutil.copytree(real(spec.agent_dir), into, symlinks=True, ignore=ignore)
    except shutil.Error as error:
        _, _, reason = error.args[0][0]
        raise DataError(
            f"Cannot copy the agent's folder: {reason}.",
            hint="Check its permissions, and the space in scratch.",
        ) from None
    _run("chmod", "-R", "u+rwX", into)  # an installed agent may be read-only
    blank_configs(into, spec.withheld_keys)


def blank_configs(copy: Path, keys: Iterable[str]) -> None:
    """In a copy of an agent's folder: its config, backups of that, and its git remote."""
    git = [] if (copy / ".git").is_symlink() else [copy / ".git" / "config"]
    blanker = Blanker(set(keys).union(*map(secrets_in_file, git)))
    for path in filter(os.path.isfile, [*copy.glob("*config*.y*ml*"), *git]):
        if blanker.is_in(read_blocks(path)):
            write_atomically(path, b"".join(blanker.blocks(read_blocks(path))))


def write_texts(into: Path, home: str = "/home", validator_url: str | None = None) -> None:
    for name, mode in (("instructions.txt", 0o644), ("validate_submission.sh", 0o755)):
        text = (TEMPLATES / name).read_text(encoding="utf-8")
        if validator_url:
            text = text.replace(
                f"localhost:{VALIDATOR_PORT}", validator_url.removeprefix("http://")
            )
        text = text.replace("/home/", f"{home}/")
        (into / name).write_text(text, encoding="utf-8")
        (into / name).chmod(mode)


def remove(folder: Path) -> None:
    """Delete what an agent wrote. Unlike `rmtree`, these tools take a tree of any depth."""
    if os.path.isdir(folder):
        _run("chmod", "-R", "u+rwX", folder)
        _run("rm", "-rf", folder)


def _run(program: str, *arguments: str | Path) -> None:
    command = [shutil.which(program, path=os.defpath) or program, *arguments]
    subprocess.run(command, stderr=subprocess.DEVNULL, check=False, start_new_session=True)
