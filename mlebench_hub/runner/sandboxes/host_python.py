"""The runner's own Python environment, for the sandboxes that have no image."""

import os
import shlex
import site
import sys
from pathlib import Path

from mlebench_hub.common.files import real_path


def folders() -> list[Path]:
    """The folders of the interpreter and its packages, both with and without resolving links."""
    named = {sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix}
    if variables():
        named.add(site.getusersitepackages())
    return sorted({path for name in named for path in (Path(name), real_path(name))})


def installer_configs() -> list[Path]:
    """Files in those folders that often hold the password of a package index."""
    names = (".condarc", "conda-meta/state", "pip.conf")
    return [Path(prefix, name) for prefix in (sys.prefix, sys.base_prefix) for name in names]


def links() -> list[Path]:
    """The links that lead from `sys.executable` to the interpreter itself."""
    found, path = [], Path(sys.executable)
    while path.is_symlink():
        found.append(path)
        path = Path(os.path.normpath(path.parent / path.readlink()))
    return found if path == real_path(path) else [*found, path]


def variables() -> dict[str, str]:
    """Packages from `pip install --user` must still be found when $HOME changes."""
    is_used = site.ENABLE_USER_SITE and site.getusersitepackages() in sys.path
    return {"PYTHONUSERBASE": site.getuserbase()} if is_used else {}


def write_commands(folder: Path) -> None:
    """Add the commands `python` and `python3`, unless they already start this interpreter."""
    folder.mkdir(exist_ok=True)
    for name in ("python", "python3"):
        if real_path(Path(sys.executable).with_name(name)) != real_path(sys.executable):
            (folder / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
            (folder / name).chmod(0o755)
