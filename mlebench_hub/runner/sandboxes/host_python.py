"""The runner's own Python environment, for the sandboxes that have no image."""

import os
import shlex
import site
import sys
from collections.abc import Sequence
from pathlib import Path

from mlebench_hub.common.files import real_path
from mlebench_hub.runner.sandboxes.host_program import HostProgram


def folders() -> list[Path]:
    """The folders of the interpreter and its packages, both with and without resolving links."""
    named = {sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix}
    if variables():
        named.add(site.getusersitepackages())
    return sorted({path for name in named for path in (Path(name), real_path(name))})


def installer_configs(others: Sequence[Path] = ()) -> list[Path]:
    """Files in those folders that often hold the password of a package index."""
    names = (".condarc", "conda-meta/state", "pip.conf")
    prefixes = (Path(sys.prefix), Path(sys.base_prefix), *others)
    return [prefix / name for prefix in prefixes for name in names]


def links(path: Path) -> list[Path]:
    """The links that lead from an environment's Python to the interpreter itself."""
    found = []
    while path.is_symlink():
        found.append(path)
        path = Path(os.path.normpath(path.parent / path.readlink()))
    return found if path == real_path(path) else [*found, path]


def variables() -> dict[str, str]:
    """Packages from `pip install --user` must still be found when $HOME changes."""
    is_used = site.ENABLE_USER_SITE and site.getusersitepackages() in sys.path
    return {"PYTHONUSERBASE": site.getuserbase()} if is_used else {}


def write_commands(folder: Path, program: HostProgram | None) -> None:
    """Add the agent's program, and `python` and `python3` unless they start this interpreter."""
    folder.mkdir(exist_ok=True)
    commands = {program.name: program.command} if program else {}
    for name in ("python", "python3"):
        if real_path(Path(sys.executable).with_name(name)) != real_path(sys.executable):
            commands[name] = [Path(sys.executable)]
    for name, command in commands.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        (folder / name).chmod(0o755)
