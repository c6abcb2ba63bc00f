"""Real engines for tests: a Docker daemon of our own, and a tiny image in both formats.

Import the fixtures that you need. The image has bash and busybox, and the user `nonroot`.
"""

import atexit
import io
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import docker
import pytest

from mlebench_hub.errors import MLEBenchHubError
from mlebench_hub.runner.sandboxes import find_engine

IMAGE = "mlebench-hub-test"
NONROOT = 1234
# Tests that use the daemon run in one worker, so that only one is started.
uses_docker = pytest.mark.xdist_group("docker")


def require(is_there, what):
    """Skip without it, but fail in CI, where a skip would pass for a success."""
    if not is_there:
        give_up = pytest.fail if os.environ.get("MLEBENCH_HUB_REQUIRE_SHARED") else pytest.skip
        give_up(f"needs {what}")


def require_engine(name):
    engine = find_engine(name)
    try:
        engine.check()
    except MLEBenchHubError as error:
        require(False, f"{name}: {error.message}")
    return engine


@cache
def _folder():
    """On disk and with a short path, as a socket's must be. Any user may look inside."""
    folder = Path(tempfile.mkdtemp(prefix="engines-", dir="/tmp"))
    folder.chmod(0o755)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@cache
def root_filesystem():
    require(shutil.which("busybox"), "busybox")
    root = _folder() / "root"
    for name in ("bin", "etc", "home/agent", "home/nonroot", "root", "tmp", "usr/bin", "var/tmp"):
        (root / name).mkdir(parents=True)
    for name in ("tmp", "var/tmp"):
        (root / name).chmod(0o1777)
    for name in ("bash", "busybox"):
        program = shutil.which(name)
        shutil.copy(program, root / "bin")
        linked = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
        for library in re.findall(r"/\S+", linked):
            (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, root / library[1:])
    for name in subprocess.check_output(["busybox", "--list"], text=True).split():
        if not (root / "bin" / name).exists():
            (root / "bin" / name).symlink_to("busybox")
    for name in ("env", "timeout"):
        (root / "usr/bin" / name).symlink_to("../../bin/busybox")
    (root / "etc/passwd").write_text(
        f"root:x:0:0::/root:/bin/bash\nnonroot:x:{NONROOT}:{NONROOT}::/home/nonroot:/bin/bash\n"
    )
    (root / "etc/group").write_text(f"root:x:0:\nnonroot:x:{NONROOT}:\n")
    (root / "home/agent/installed.txt").write_text("from the image\n")
    return root


@cache
def sif_image():
    """The path of the tiny image as a .sif file."""
    require_engine("apptainer")
    path = _folder() / "test.sif"
    command = ["apptainer", "--silent", "build", path, root_filesystem()]
    subprocess.run(command, check=True, capture_output=True)
    return str(path)


@dataclass
class Daemon:
    host: str
    client: docker.DockerClient

    def import_image(self, name, root, changes=()):
        """Make an image of a folder."""
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            tar.add(root, arcname=".")
        self.client.api.import_image_from_data(archive.getvalue(), name, changes=list(changes))
        return name

    def containers(self):
        return [container.name for container in self.client.containers.list(all=True)]


@cache
def docker_daemon(path=None):
    """Started at first use, with `IMAGE` in it, and stopped when the tests end.

    `path` stands in for PATH, to choose another version.
    """
    path = path or os.environ["PATH"]
    require(shutil.which("dockerd", path=path) and os.geteuid() == 0, "dockerd, and root for it")
    folder = Path(tempfile.mkdtemp(prefix="docker-", dir=_folder()))
    (folder / "daemon.json").write_text("{}")
    host = f"unix://{folder}/docker.sock"
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [
                *("dockerd", "--host", host, "--config-file", folder / "daemon.json"),
                *("--data-root", folder / "data", "--exec-root", folder / "exec"),
                *("--pidfile", folder / "pid", "--bridge=none", "--ip-forward=false"),
                *("--iptables=false", "--ip6tables=false"),
            ],
            env={**os.environ, "PATH": path},
            stdout=log,
            stderr=log,
        )
    atexit.register(_stop, process, folder)
    daemon = Daemon(host, _connect(host, process, folder / "log"))
    # Like the reference's images, it has an entrypoint that must not run.
    daemon.import_image(IMAGE, root_filesystem(), ['ENTRYPOINT ["false"]', "ENV FROM_IMAGE=yes"])
    return daemon


def _connect(host, process, log):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        try:
            return docker.DockerClient(host)
        except docker.errors.DockerException:
            time.sleep(0.1)
    return require(False, f"a dockerd that starts: {log.read_text()[-500:]}")


def _stop(process, folder):
    process.terminate()
    process.wait()
    for line in reversed(Path("/proc/mounts").read_text().splitlines()):
        if Path(mounted := line.split()[1]).is_relative_to(folder):
            subprocess.run(["umount", mounted])


@pytest.fixture
def dockerd(monkeypatch):
    """The daemon, named by DOCKER_HOST for this test and the commands that it runs."""
    daemon = docker_daemon()
    monkeypatch.setenv("DOCKER_HOST", daemon.host)
    return daemon


def image_for(sandbox, monkeypatch):
    """Get a sandbox ready by name. Returns the tiny image's name for it, or None."""
    if sandbox == "docker":
        monkeypatch.setenv("DOCKER_HOST", docker_daemon().host)
        return IMAGE
    require_engine(sandbox)
    return sif_image() if sandbox == "apptainer" else None
