"""bubblewrap: no daemon and no image. The agent gets the system's programs and this Python."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from mlebench_hub.common.files import real_path
from mlebench_hub.errors import UsageError
from mlebench_hub.runner.machine.gpus import gpu_uuids
from mlebench_hub.runner.sandboxes import home, host_python, namespaces
from mlebench_hub.runner.sandboxes.base import RUNTIME_DIR, require_program
from mlebench_hub.runner.sandboxes.child_process import ChildProcessEngine, ChildProcessSandbox
from mlebench_hub.runner.sandboxes.secret_paths import paths_with_secrets

UID = "1000"
ISOLATION = (
    *("--unshare-all", "--unshare-user", "--uid", UID, "--gid", UID, "--cap-drop", "ALL"),
    *("--hostname", "sandbox", "--new-session", "--as-pid-1"),
)
SYSTEM_DIRS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
# The rest of /etc stays hidden, because it may hold passwords of package indexes and proxies.
ETC_FILES = (
    *("alternatives", "ca-certificates", "fonts", "ld.so.cache", "ld.so.conf", "ld.so.conf.d"),
    *("localtime", "matplotlibrc", "R", "mime.types", "OpenCL", "os-release", "protocols"),
    *("pki/ca-trust", "pki/tls/cert.pem", "pki/tls/certs", "services"),
    *("ssl/cert.pem", "ssl/certs", "ssl/openssl.cnf"),
)
GENERATED_ETC_FILES = {
    "passwd": f"{home.USER}:x:{UID}:{UID}::/home/{home.USER}:/bin/bash\n",
    "group": f"{home.USER}:x:{UID}:\n",
    "hosts": "127.0.0.1 localhost sandbox\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}
SYSTEM_PATH = "/usr/local/cuda/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
DRIVER = Path("/proc/driver/nvidia/gpus")
SHARED_DEVICES = ("nvidiactl", "nvidia-uvm", "nvidia-uvm-tools", "nvidia-modeset")

Argument = str | Path


class BubblewrapSandbox(ChildProcessSandbox):
    inherited_variables = ("LD_LIBRARY_PATH",)

    def command(self) -> list[Argument]:
        host_python.write_commands(self.runtime_dir / "bin", self.spec.program)
        (self.folder / "var-tmp").mkdir()
        return [
            *(_program(), *ISOLATION, "--proc", "/proc", *self._devices()),
            *("--bind", self.home, "/home", "--bind", self.folder / "tmp", "/tmp"),
            *("--bind", self.folder / "var-tmp", "/var/tmp"),
            *("--ro-bind", self.runtime_dir, RUNTIME_DIR, *self._mounts()),
            *("--remount-ro", "/", "--chdir", "/home"),
            *(sys.executable, "-I", "-S", f"{RUNTIME_DIR}/init.py"),
        ]

    def engine_environment(self) -> dict[str, str]:
        return {
            **host_python.variables(),
            **super().engine_environment(),
            "PATH": f"{RUNTIME_DIR}/bin:{Path(sys.executable).parent}:{SYSTEM_PATH}",
            "HOME": f"/home/{home.USER}",
            "USER": home.USER,
            "LANG": "C.UTF-8",
        }

    @staticmethod
    def cuda_ids(gpus: Sequence[str]) -> list[str]:
        """UUIDs, because an index would mean another GPU in a sandbox that hides some of them."""
        return gpu_uuids(gpus)

    def _devices(self) -> Iterator[Argument]:
        yield from ("--dev", "/dev")
        if (shm := self.spec.limits.shm) and _can_size_tmpfs(_program()):
            yield from ("--size", str(shm))
        yield from ("--tmpfs", "/dev/shm")
        for device in device_files(self.spec.gpus):
            yield from ("--dev-bind-try", device, device)
        if self.spec.gpus and (tool := shutil.which("nvidia-smi")):
            shutil.copy(tool, self.runtime_dir / "bin")  # its own folder may not be mounted

    def _mounts(self) -> Iterator[Argument]:
        for name, text in GENERATED_ETC_FILES.items():
            (self.runtime_dir / name).write_text(text)
            yield from ("--ro-bind", self.runtime_dir / name, f"/etc/{name}")
        for path in (*home.KERNEL_FILES, *(f"/etc/{name}" for name in ETC_FILES)):
            yield from ("--ro-bind-try", path, path)
        mounted: list[Path] = []
        hidden = [*self.spec.hidden, self.spec.scratch, self.spec.run_dir]
        program = self.spec.program
        installed = program.paths if program else []
        secret = paths_with_secrets([*hidden, *host_python.installer_configs(installed)])
        for folder in (*map(Path, SYSTEM_DIRS), *host_python.folders(), *installed):
            if folder.parent == folder or not folder.exists() or _is_inside(folder, mounted):
                continue
            mounted.append(folder)
            yield from ("--ro-bind", folder, folder)
            yield from _masks(folder, secret)
        interpreters = [Path(sys.executable), *(program.command[:1] if program else ())]
        for link in dict.fromkeys(one for path in interpreters for one in host_python.links(path)):
            if not _is_inside(link, mounted):
                yield from ("--symlink", real_path(link), link)
        for source, target, is_writable in home.binds(self.spec):
            yield from ("--bind" if is_writable else "--ro-bind", source, target)


class BubblewrapEngine(ChildProcessEngine):
    name = "bubblewrap"
    is_isolated = True
    sandbox_class = BubblewrapSandbox

    def __init__(self) -> None:
        if (program := shutil.which("bwrap")) and _can_size_tmpfs(program):
            self.enforces |= {"shm"}

    def check(self) -> str:
        whole_machine = ("--ro-bind", "/", "/", "--proc", "/proc")
        command = [_program(), *ISOLATION, *whole_machine, "/bin/sh", "-c", ":"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise namespaces.explain_failure("bubblewrap", done.stderr)
        return subprocess.check_output([_program(), "--version"], text=True).split()[-1]


def _masks(folder: Path, secret: list[Path]) -> Iterator[Argument]:
    """Hide the secret paths that are inside a mounted folder. They are sorted, parents first."""
    source = real_path(folder)
    if source in secret:
        raise UsageError(
            f"The agent would see {source}, which holds both Python and the data or the runs.",
            hint="Keep the data and the runs in folders of their own.",
        )
    masked: list[Path] = []
    for path in secret:
        if source in path.parents and not _is_inside(path, masked):
            masked.append(path)
            inside = folder / path.relative_to(source)
            if path.is_dir():
                yield from ("--tmpfs", inside, "--remount-ro", inside)
            else:
                yield from ("--ro-bind", os.devnull, inside)


def _is_inside(path: Path, folders: list[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _program() -> str:
    return require_program("bwrap", hint="Install the package bubblewrap.")


@cache
def _can_size_tmpfs(program: str) -> bool:
    return b"--size" in subprocess.run([program, "--help"], capture_output=True).stdout


def device_files(gpus: Sequence[str]) -> list[str]:
    """The N of /dev/nvidiaN comes from the driver, and can differ from nvidia-smi's index."""
    if not gpus:
        return []
    minors = {}
    for path in DRIVER.glob("*/information"):
        fields = dict(re.findall(r"^([^:\n]+):\s*(.*)$", path.read_text(), re.MULTILINE))
        minors[fields.get("GPU UUID", "")] = fields.get("Device Minor")
    numbers = [
        next((minor for full, minor in minors.items() if full.startswith(uuid)), gpu)
        for gpu, uuid in zip(gpus, gpu_uuids(gpus), strict=True)
    ]
    return [f"/dev/{name}" for name in (*(f"nvidia{minor}" for minor in numbers), *SHARED_DEVICES)]
