"""The program that an agent needs, as it is installed on the host, for sandboxes with no image."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from mlebench_hub.common.files import real_path
from mlebench_hub.common.wording import last_lines
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.plan import Setup
from mlebench_hub.runner.agents import Agent

PLACES_IN_A_MOUNT = ("bin", "node_modules/.bin", ".")
# pip moves a long path from the first line to the second.
_PYTHON_SCRIPT = re.compile(r"""#!(?:/bin/sh\n'''exec' ['"]?)?(/[^\n'"]*/python[\d.]*)\b""")
_NODE_SCRIPT = re.compile(r"#!.*\bnode\b")
_PRINT_PREFIXES = "import sys; print(sys.prefix, sys.base_prefix, sep='\\n')"


@dataclass(frozen=True)
class HostProgram:
    name: str
    command: list[Path]  # its interpreter, if it has one, and the program
    paths: list[Path]  # the folders and files that it needs, and no others of the host


def find_program(agent: Agent, setup: Setup) -> HostProgram | None:
    """Look in the mounted folders, then on PATH. None if the agent needs none, or has an image."""
    name = agent.variant.requires.program
    if not name or setup.image:
        return None
    places = [str(mount.source / place) for mount in setup.mounts for place in PLACES_IN_A_MOUNT]
    try:
        return _describe(name, os.pathsep.join([*places, *os.get_exec_path()]))
    except OSError as error:
        install = agent.variant.requires.install
        raise UsageError(
            f"{agent.id} needs the program {name}, as {setup.sandbox} has no image, but {error}.",
            hint=f"Install it{f' with `{install}`' if install else ''}, and put it on PATH or name "
            "its folder with --mount. Or build the image with `mlebench-hub agent build`, and "
            "pass --sandbox docker.",
        ) from None


def _describe(name: str, search_path: str) -> HostProgram:
    program = real_path(_which(name, search_path))
    with program.open("rb") as stream:
        head = os.fsdecode(stream.read(1024))
    # npm puts what a package depends on anywhere in the outermost of these folders.
    packages = [folder for folder in program.parents if folder.name == "node_modules"][-1:]
    if found := _PYTHON_SCRIPT.match(head):
        prefixes = _ask(found[1], "-I", "-c", _PRINT_PREFIXES).splitlines()
        if not program.is_relative_to(real_path(prefixes[0])):
            raise OSError(f"{program} is not in a Python environment of its own")
        folders = {path for prefix in prefixes for path in (Path(prefix), real_path(prefix))}
        return HostProgram(name, [Path(found[1]), program], sorted(folders))
    if _NODE_SCRIPT.match(head):
        node = Path(_ask(_which("node", search_path), "--print", "process.execPath"))
        return HostProgram(name, [node, program], [*packages, program, node, *_libraries(node)])
    if program.parent.name == "shims" or program.name.endswith(("-shim", "mise")):
        raise OSError(f"{program} is only a version manager's link to it")
    return HostProgram(name, [program], [*packages, program, *_libraries(program)])


def _which(name: str, search_path: str) -> str:
    if path := shutil.which(name, path=search_path):
        return path
    raise OSError(f"{name} is neither on PATH nor in a mounted folder")


def _ask(*command: str) -> str:
    if not os.access(command[0], os.X_OK):
        raise OSError(f"its interpreter {command[0]} is missing")
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise OSError(f"its interpreter {command[0]} fails: {last_lines(done.stderr)}")
    return done.stdout.strip()


def _libraries(program: Path) -> list[Path]:
    """Conda's Node, for example, has shared libraries of its own."""
    if not shutil.which("ldd"):
        return []
    listed = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    return [Path(os.path.normpath(path)) for path in re.findall(r"=> (/.*) \(0x", listed)]
