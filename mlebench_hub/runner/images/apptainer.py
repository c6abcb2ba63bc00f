"""Building a .sif from a Dockerfile, with no Docker."""

import logging
import os
import re
import shlex
import subprocess
import tempfile
from collections import deque
from pathlib import Path

from mlebench_hub.common.files import link_or_copy
from mlebench_hub.common.wording import last_lines
from mlebench_hub.errors import MLEBenchHubError, UsageError
from mlebench_hub.runner.agents import sif_path
from mlebench_hub.runner.images.as_shell import as_shell
from mlebench_hub.runner.images.building import DATA, Image
from mlebench_hub.runner.images.dockerfile import Dockerfile
from mlebench_hub.runner.sandboxes.apptainer import program
from mlebench_hub.runner.sandboxes.base import require_program

log = logging.getLogger(__name__)

# A site's default binds have no mount points in an image that is still being built.
_BIND_VARIABLE = re.compile("(APPTAINER|SINGULARITY)_BIND(PATH)?")
_CAPABILITY_ERROR = "while permitted capability set is"  # the error for root in a container
_DEFINITION = """\
Bootstrap: {bootstrap}
From: {parent}

%setup
    cp -RP {build} "$SINGULARITY_ROOTFS/.build"

%post
    /bin/sh /.build/build.sh
    rm -rf /.build
"""


class ApptainerBuilder:
    def has(self, image: str) -> bool:
        return _path_of(image).exists()

    def check(self, dockerfile: Dockerfile) -> None:
        as_shell(dockerfile)

    def build(self, dockerfile: Dockerfile, image: str) -> Image:
        target = _path_of(image)
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as folder:
            scratch = Path(folder)
            parent = _path_of(dockerfile.parents[0])
            if parent.is_file() and not as_shell(dockerfile).strip():  # nothing to add to it
                link_or_copy(parent.resolve(), scratch / "image.sif")
            else:
                _build(dockerfile, scratch)
            (scratch / "image.sif").replace(target)
        return Image(str(target), target.stat().st_size)


def _is_path(image: str) -> bool:
    return image.endswith(".sif") or image.startswith((".", "/", "~"))


def _path_of(image: str) -> Path:
    return Path(image).expanduser().absolute() if _is_path(image) else sif_path(image)


def _build(dockerfile: Dockerfile, scratch: Path) -> None:
    # The build steps read nothing but this context and this script.
    dockerfile.copy_context(scratch / "build" / "context", scratch)
    script = (DATA / "steps.sh").read_text("utf-8") + as_shell(dockerfile)
    (scratch / "build" / "build.sh").write_text(script, "utf-8")
    parent = _parent_of(dockerfile)
    failure = _run_build(parent, scratch, {})
    if failure and _CAPABILITY_ERROR in failure:
        log.info("Root is missing capabilities here, so the build is repeated in a user namespace.")
        if isinstance(parent, Path) and parent.is_file():
            parent = _unpack(parent, scratch)
        failure = _run_build(parent, scratch, {"APPTAINER_USERNS": "1"})
    if failure is not None:
        raise MLEBenchHubError(
            f"Apptainer could not build {dockerfile.path}.",
            hint="Its output above says why. If space ran out, point APPTAINER_TMPDIR at a "
            "larger disk; if root lacks capabilities here, build as an ordinary user.",
        )


def _parent_of(dockerfile: Dockerfile) -> Path | str:
    """An image on this machine, or the name of one in a registry."""
    parent = dockerfile.parents[0]
    if _path_of(parent).exists():
        return _path_of(parent).resolve()
    if _is_path(parent):
        raise UsageError(f"There is no image {parent}.", hint="Check the path.")
    return parent.removeprefix("docker://")


def _run_build(parent: Path | str, scratch: Path, variables: dict[str, str]) -> str | None:
    """Returns Apptainer's last lines, if it failed."""
    definition = _DEFINITION.format(
        bootstrap="localimage" if isinstance(parent, Path) else "docker",
        parent=parent,
        build=shlex.quote(str(scratch / "build")),
    )
    (scratch / "image.def").write_text(definition)
    inherited = {key: text for key, text in os.environ.items() if not _BIND_VARIABLE.fullmatch(key)}
    tail: deque[str] = deque(maxlen=10)
    with subprocess.Popen(
        [program(), "build", "image.sif", "image.def"],
        cwd=scratch,
        env=inherited | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            log.info("%s", line.rstrip())
            tail.append(line)
    return "".join(tail) if process.returncode else None


def _unpack(image: Path, scratch: Path) -> Path:
    """Apptainer unpacks a parent in a container of its own, which ignores APPTAINER_USERNS."""
    listing = subprocess.check_output([program(), "sif", "list", image], text=True)
    partition = re.search(r"\|(\d+)-\d+ *\|FS \(Squashfs/\*System", listing)
    if partition is None:
        raise UsageError(f"{image} holds no plain SquashFS.", hint="Build as an ordinary user.")
    unsquashfs = require_program("unsquashfs", hint="Install the package squashfs-tools.")
    folder = scratch / "parent"
    command = [unsquashfs, "-no-xattrs", "-offset", partition[1], "-dest", str(folder), str(image)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        message = f"Cannot unpack {image}: {last_lines(done.stderr)}."
        raise MLEBenchHubError(message, hint=f"Check the space in {scratch.parent}.")
    return folder
