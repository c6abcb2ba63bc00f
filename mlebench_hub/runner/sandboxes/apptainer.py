"""Apptainer: an image in one file, run without root or a daemon, as on a cluster."""

import csv
import io
import json
import os
import re
import subprocess
import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from mlebench_hub.common.files import digest_of, real_path
from mlebench_hub.common.wording import last_lines
from mlebench_hub.errors import UsageError
from mlebench_hub.groups.plan import Setup
from mlebench_hub.runner.agents import Agent, sif_path
from mlebench_hub.runner.sandboxes import home, namespaces, portable_python
from mlebench_hub.runner.sandboxes.base import (
    BASE_IMAGE_VARIABLE,
    RUNTIME_DIR,
    EngineFault,
    require_program,
)
from mlebench_hub.runner.sandboxes.child_process import ChildProcessEngine, ChildProcessSandbox

ISOLATION = (
    *("--containall", "--no-init", "--no-eval", "--no-privs", "--net", "--network", "none"),
    # A cluster binds its shared disks into every container, and the labels are on those disks.
    *("--no-mount", "bind-paths,cwd,home,hostfs"),
)
# APPTAINER_BIND, APPTAINERENV_* and the like are left out, as they would expose the host.
SAFE_SETTINGS = ("APPTAINER_CACHEDIR", "APPTAINER_CONFIGDIR", "APPTAINER_TMPDIR")
# A site may allow only certain images. That says nothing about the sandbox of a real run.
IMAGE_POLICY = re.compile("disallows users from running|allowed configured path|owned by required")


class ApptainerSandbox(ChildProcessSandbox):
    inherited_variables = (*SAFE_SETTINGS, "HOME", "LD_LIBRARY_PATH", "PATH")
    _must_unpack = False

    def command(self) -> list[str | Path]:
        init = portable_python.install(self.runtime_dir)
        (self.runtime_dir / "hosts").write_text("127.0.0.1 localhost\n")
        self._copy_image_home(init)
        if folder := _docker_workdir(_image_path(self.spec.setup.image)):
            self.job_settings["folder"] = folder
        binds = [(self.home, "/home", True), (self.runtime_dir / "hosts", "/etc/hosts", False)]
        return [*self._exec(binds + home.binds(self.spec), with_gpus=bool(self.spec.gpus)), *init]

    def engine_environment(self) -> dict[str, str]:
        return {"APPTAINER_TMPDIR": str(self.folder)} | super().engine_environment()

    def agent_environment(self) -> dict[str, str]:
        return {"HOME": f"/home/{home.USER}", "USER": home.USER} | super().agent_environment()

    def _copy_image_home(self, init: list[str]) -> None:
        """An image is read-only, so its /home is copied to scratch. The agent's own files win."""
        done = subprocess.run(
            [*self._exec([(self.home, "/.home", True)]), *init, "--copy", "/home", "/.home"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=self.engine_environment(),
            cwd=self.folder,
        )
        if done.returncode and b"fuse" in done.stderr and not self._must_unpack:
            self._must_unpack = True  # this user may not mount the image
            self._copy_image_home(init)
        elif done.returncode:
            reason = last_lines(done.stderr.decode(errors="replace"))
            raise EngineFault(
                f"Apptainer cannot run {self.spec.setup.image}: {reason}.",
                hint="Check that `apptainer exec --net --network none IMAGE true` works here.",
            )

    def _exec(self, binds: list[home.Bind], with_gpus: bool = False) -> list[str | Path]:
        return [
            *(program(), "--quiet", "exec", *ISOLATION),
            *(_confine_root() if os.geteuid() == 0 else []),
            *(["--unsquash"] if self._must_unpack else []),
            *(["--nv"] if with_gpus else []),
            *("--workdir", self.folder, "--pwd", "/"),  # /tmp and /var/tmp are folders in there
            *(_mount(*bind) for bind in [(self.runtime_dir, RUNTIME_DIR, False), *binds]),
            _image_path(self.spec.setup.image),
        ]


class ApptainerEngine(ChildProcessEngine):
    name = "apptainer"
    is_isolated = True
    sandbox_class = ApptainerSandbox

    def check(self) -> str:
        done = subprocess.run([program(), "--version"], capture_output=True, text=True, check=False)
        if done.returncode or not done.stdout.strip():
            message = f"Apptainer does not work: {last_lines(done.stderr)}."
            raise EngineFault(message, hint="Install it again.")
        _try_sandbox(program())
        return done.stdout.split()[-1]

    def find_image(self, given: str | None, agent: Agent) -> str | None:
        file = Path(given or "").expanduser()
        is_path = given and (file.exists() or file.suffix == ".sif")
        return str(file.absolute() if is_path else sif_path(given or agent.image))

    def check_setup(self, setup: Setup) -> None:
        super().check_setup(setup)
        _image_path(setup.image)

    def image_digest(self, image: str | None, pinned: str | None = None) -> str | None:
        path = _image_path(image)
        status = path.stat()
        return None if path.is_dir() else _digest(path, status.st_size, status.st_mtime_ns)

    def base_image(self, image: str | None, pinned: str | None = None) -> str | None:
        command = [program(), "inspect", "--environment", str(_image_path(image))]
        scripts = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
        # An image that was converted from Docker's has the form NAME="${NAME:-"value"}".
        names = re.findall(rf'{BASE_IMAGE_VARIABLE}(?:=|:-)"([\w-]+)"', scripts)
        return names[-1] if names else None


@lru_cache
def _try_sandbox(apptainer: str) -> None:
    """Start a container as a run does, from an empty folder with this machine's programs in it."""
    system = [Path(path) for path in ("/bin", "/lib", "/lib64", "/usr") if os.path.exists(path)]
    inherited = os.environ.keys() & set(ApptainerSandbox.inherited_variables)
    with tempfile.TemporaryDirectory() as root:
        for name in ("dev", "etc", "proc", "sys", "tmp", "var/tmp", *(one.name for one in system)):
            Path(root, name).mkdir(parents=True)
        done = subprocess.run(
            [
                *(apptainer, "--silent", "exec", *ISOLATION, "--pwd", "/"),
                *(["--userns"] if os.geteuid() == 0 else []),
                *(_mount(path, str(path), False) for path in system),
                *(root, "/bin/sh", "-c", ":"),
            ],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env={name: os.environ[name] for name in inherited},
        )
    if done.returncode and not IMAGE_POLICY.search(done.stderr):
        raise namespaces.explain_failure("Apptainer", re.sub(r"\x1b\[\d*m", "", done.stderr))


def _docker_workdir(image: Path) -> str | None:
    """A .sif that was converted from a Docker image keeps that image's config, as a JSON part."""
    command = [program(), "sif", "list", str(image)]
    listing = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
    for start, end in re.findall(r"\|(\d+)-(\d+) *\|JSON", listing):
        with image.open("rb") as stream, suppress(ValueError, LookupError, TypeError):
            stream.seek(int(start))
            return str(json.loads(stream.read(int(end) - int(start)))["WorkingDir"])
    return None


def _confine_root() -> list[str]:
    mounts = [_mount(Path(path), path, False) for path in filter(os.path.exists, home.KERNEL_FILES)]
    return ["--userns", "--no-mount", "sys", *mounts]


def _mount(source: Path, target: str, is_writable: bool) -> str:
    """Unlike --bind, this takes paths with commas and colons."""
    fields = io.StringIO()
    row = ["type=bind", f"src={source}", f"dst={target}", *([] if is_writable else ["ro"])]
    csv.writer(fields, lineterminator="").writerow(row)
    return f"--mount={fields.getvalue()}"


def _image_path(image: str | None) -> Path:
    if not image or not os.path.exists(path := real_path(os.path.expanduser(image))):
        raise UsageError(
            f"There is no Apptainer image at {image}." if image else "Apptainer needs an image.",
            hint="Build it with `mlebench-hub agent build AGENT --sandbox apptainer`, "
            "name a .sif file with --image, or use --sandbox bubblewrap.",
        )
    return path


@lru_cache
def _digest(path: Path, size: int, mtime: int) -> str:
    """`size` and `mtime` only serve as the cache's key."""
    return f"sha256:{digest_of(path)}"


def program() -> str:
    hint = "Install it (conda-forge has it, for users without root), or `module load apptainer`."
    return require_program("apptainer", "singularity", hint=hint)
