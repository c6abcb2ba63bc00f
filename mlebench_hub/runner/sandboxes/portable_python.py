"""A small copy of the runner's Python that starts `init` in any image, even one without libc."""

import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from mlebench_hub.common.files import real_path
from mlebench_hub.errors import UsageError
from mlebench_hub.runner.sandboxes import init
from mlebench_hub.runner.sandboxes.base import RUNTIME_DIR, EngineFault

# Prints the files of the modules that `init` needs. Each is compiled already, for a quick start.
LIST_MODULES = """
import array, sys, warnings
exec(open(sys.argv[1]).read(), {"__name__": "init", "__package__": "", "__file__": sys.argv[1]})
del sys.modules["init_files"]
for name, module in list(sys.modules.items()):
    if (path := getattr(module, "__file__", None)) and name == module.__name__:
        print(name, path, getattr(module, "__cached__", None) or "", sep="\\t")
"""
LIBRARY = re.compile(r"^\s*(?:(?P<name>\S+) => )?(?P<path>/.*) \(0x", re.MULTILINE)
LOADER = re.compile(r"ld-.*\.so.*|ld64\.so.*")


def install(runtime_dir: Path) -> list[str]:
    """Fill the folder that is mounted at `RUNTIME_DIR`. Returns the command that starts `init`."""
    for name, source in _files(sys.executable).items():
        (runtime_dir / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, runtime_dir / name)
    (runtime_dir / "bin" / "python._pth").write_text("../modules\n")  # its whole sys.path
    if os.statvfs(runtime_dir).f_flag & os.ST_NOEXEC:
        raise UsageError(
            f"The scratch folder {runtime_dir.parent} is on a disk mounted with noexec.",
            hint="Put scratch on another disk, where programs may run.",
        )
    loader = [f"{RUNTIME_DIR}/ld.so", "--library-path", f"{RUNTIME_DIR}/lib"]
    python = [f"{RUNTIME_DIR}/bin/python", "-I", "-S", "-B", "-Xutf8"]
    return [*loader, *python, f"{RUNTIME_DIR}/init.py"]


@cache
def _files(python: str) -> dict[str, Path]:
    binaries = {"bin/python": real_path(python)}
    files: dict[str, Path] = {}
    for line in _output(python, "-I", "-S", "-c", LIST_MODULES, init.__file__).splitlines():
        module, path, compiled = line.split("\t")
        source = Path(path)
        depth = module.count(".") + source.name.startswith("__init__.")
        target = Path("modules", *source.parts[-1 - depth :])
        (binaries if source.suffix == ".so" else files)[str(target)] = source
        if source.name == "__init__.py":  # a package loads some of its modules late, or renamed
            files |= {str(target.with_name(part.name)): part for part in source.parent.glob("*.py")}
        if Path(compiled).is_file():
            files[str(target.parent / "__pycache__" / Path(compiled).name)] = Path(compiled)
    for binary in binaries.values():
        for library in LIBRARY.finditer(_output("ldd", str(binary))):
            name = Path(library["name"] or library["path"]).name
            copy = "ld.so" if LOADER.fullmatch(name) else f"lib/{name}"
            files.setdefault(copy, Path(library["path"]))
    return files | binaries


def _output(*command: str) -> str:
    try:
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        raise EngineFault(
            f"Cannot copy this Python into a container: {command[0]} failed.",
            hint="Containers need a Linux host, with ldd and a dynamically linked Python.",
        ) from None
