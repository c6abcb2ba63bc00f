"""What an agent sees: its /home, with a copy of its folder, and the host's mounted paths."""

import logging
import os
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from mlebench_hub.common.files import read_blocks, real_path, write_atomically
from mlebench_hub.common.secrets import Blanker, is_key_file, secrets_in_file
from mlebench_hub.errors import DataError, UsageError
from mlebench_hub.groups.folder import OUTPUTS
from mlebench_hub.groups.plan import OBFUSCATED_FILES
from mlebench_hub.runner.sandboxes.base import RunSpec
from mlebench_hub.runner.sandboxes.label_search import LabelSearch
from mlebench_hub.runner.sandboxes.result_search import results_in
from mlebench_hub.runner.sandboxes.secret_paths import labels_by_name, paths_with_secrets
from mlebench_hub.runner.services.hosts import VALIDATOR_PORT

log = logging.getLogger(__name__)

USER = "nonroot"
TEMPLATES = Path(__file__).parent / "templates"
TEMPLATE_NAMES = ("instructions.txt", "validate_submission.sh")
INSTRUCTIONS = ("instructions.txt", OBFUSCATED_FILES[0])
DESCRIPTIONS = ("description.md", OBFUSCATED_FILES[1])
MAX_DATA_MOUNTS = 1000
# These are mounted read-only: CUDA reads them, and root could write them even without capabilities.
KERNEL_FILES = (
    *("/proc/sys", "/proc/sysrq-trigger"),
    *("/sys/bus", "/sys/class", "/sys/dev", "/sys/devices", "/sys/module"),
)

Bind = tuple[Path, str, bool]  # the source, the target, and whether it is writable


def binds(spec: RunSpec) -> list[Bind]:
    """The host's folders that every sandbox mounts, outermost first."""
    mounts = sorted(spec.setup.mounts, key=lambda mount: mount.target)
    return [
        *data_binds(spec),
        *((real_path(spec.run_dir / name), f"/home/{name}", True) for name in OUTPUTS),
        *((real_path(mount.source), mount.target, False) for mount in mounts),
    ]


def data_binds(spec: RunSpec) -> list[Bind]:
    """With obfuscated texts, /home/data is the agent's own, and each file in it is a mount.

    That hides the real description, and agents expect to rename the obfuscated one there.
    """
    if spec.texts is None:
        return [(real_path(spec.data), "/home/data", False)]
    paths = [path for path in _data_but_descriptions(spec) if not path.is_symlink()]
    if len(paths) > MAX_DATA_MOUNTS:
        raise UsageError(
            f"--obfuscated needs a task with at most {MAX_DATA_MOUNTS} files outside of folders.",
            hint=f"Leave out the task of {spec.data}.",
        )
    return [(path, f"/home/data/{path.name}", False) for path in paths]


def _data_but_descriptions(spec: RunSpec) -> list[Path]:
    return [path for path in real_path(spec.data).iterdir() if path.name not in DESCRIPTIONS]


def variables(home: str) -> dict[str, str]:
    return {
        **{f"{name.upper()}_DIR": f"{home}/{name}" for name in ("agent", "data", *OUTPUTS)},
        "INSTRUCTIONS_FILE": f"{home}/instructions.txt",
    }


def write_templates(
    into: Path, spec: RunSpec, home: str = "/home", validator_url: str | None = None
) -> None:
    address = (validator_url or f"localhost:{VALIDATOR_PORT}").removeprefix("http://")
    texts = {name: (TEMPLATES / name).read_text("utf-8") for name in TEMPLATE_NAMES}
    if spec.texts:
        texts |= dict.fromkeys(INSTRUCTIONS, spec.texts.instructions)
    for name, template in texts.items():
        text = template.replace(f"localhost:{VALIDATOR_PORT}", address)
        text = text.replace("{resources}", spec.resources).replace("/home/", f"{home}/")
        (into / name).write_text(text, "utf-8")
        (into / name).chmod(0o755 if name.endswith(".sh") else 0o644)


def write_obfuscated_data(into: Path, spec: RunSpec, description: str) -> None:
    """Links are copied, because a mount would follow them on the host."""
    into.mkdir()
    for name in DESCRIPTIONS:
        (into / name).write_text(description, "utf-8")
    for link in filter(Path.is_symlink, _data_but_descriptions(spec)):
        shutil.copy(link, into, follow_symlinks=False)


def remove(folder: Path) -> None:
    """Delete what an agent wrote. Unlike `rmtree`, these tools handle a tree of any depth."""
    if os.path.isdir(folder):
        _run_system_tool("chmod", "-R", "u+rwX", folder)
        _run_system_tool("rm", "-rf", folder)


def size_on_disk(folders: Iterable[Path]) -> int:
    """Bytes in use. Like `remove`, `du` handles any depth, and files that vanish meanwhile."""
    lines = _run_system_tool("du", "-skc", "--", *folders).splitlines()
    return int(lines[-1].split()[0]) << 10 if lines else 0


def check_agent_folder(folder: Path, hidden: Sequence[Path]) -> None:
    """Refuse labels among the files that a sandbox would get."""
    excluded, search = set(paths_with_secrets(hidden)), LabelSearch(hidden)
    for path in filter(is_key_file, sorted(folder.glob("*"))):
        log.info("%s stays out of the sandbox. Pass keys in env_vars of config.yaml.", path)
    pending = [real_path(folder)]
    while pending:
        if what := search.find(path := pending.pop()):
            raise UsageError(
                f"The agent's folder holds {what}: {path}.", hint="Move that out of the folder."
            )
        if os.path.isdir(path) and os.access(path, os.R_OK | os.X_OK):
            children = (child for child in path.iterdir() if not child.is_symlink())
            pending += [child for child in children if not _is_excluded(child, excluded)]


def _is_excluded(path: Path, excluded: set[Path]) -> bool:
    is_special = not (path.is_symlink() or path.is_file() or path.is_dir())
    is_secret = path in excluded or is_key_file(path) or labels_by_name(path) is not None
    return is_special or is_secret or results_in(path) is not None


def copy_agent(source: Path, into: Path, hidden: Sequence[Path]) -> None:
    """Copy the agent's folder, except for any data, runs, reports or credentials in it."""
    excluded = set(paths_with_secrets(hidden))

    def ignore(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if _is_excluded(Path(folder, name), excluded)]

    try:
        shutil.copytree(real_path(source), into, symlinks=True, ignore=ignore)
    except shutil.Error as error:
        _, _, reason = error.args[0][0]
        raise DataError(
            f"Cannot copy the agent's folder: {reason}.",
            hint="Check its permissions, and the free disk space.",
        ) from None
    _run_system_tool("chmod", "-R", "u+rwX", into)  # an installed agent may be read-only


def blank_configs(copy: Path, keys: Iterable[str], more: Iterable[str] = ()) -> None:
    """Blank the keys in a copied agent's config, its backups, the git remote and `more` files."""
    git = [] if (copy / ".git").is_symlink() else [copy / ".git" / "config"]
    blanker = Blanker(set(keys).union(*map(secrets_in_file, git)))
    paths = [*copy.glob("*config*.y*ml*"), *git, *(copy / name for name in more)]
    for path in filter(os.path.isfile, paths):
        if blanker.is_in(read_blocks(path)):
            content = b"".join(blanker.blocks(read_blocks(path)))
            write_atomically(path, content, path.stat().st_mode & 0o777)


def _run_system_tool(program: str, *arguments: str | Path) -> bytes:
    command = [shutil.which(program, path=os.defpath) or program, *arguments]
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
    ).stdout
