"""A stand-in for the images of `aide` and `vision`, as no registry can be reached.

It is the tiny image with a fake `nvidia-smi`. Its two Pythons are this machine's, and are mounted.
"""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from support.engines import require, root_filesystem
from support.python_image import LIBRARIES
from support.runs import FAKE_NVIDIA_SMI


def write_program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def make_root(root):
    """Write the image's files. Returns the options of `run` that mount its Pythons."""
    aide = os.environ.get("MLEBENCH_HUB_TEST_AIDE_PYTHON")
    require(aide, "MLEBENCH_HUB_TEST_AIDE_PYTHON")
    require(find_spec("timm"), "the extra `vision`")
    shutil.copytree(root_filesystem(), root, symlinks=True)
    known = subprocess.check_output(["/sbin/ldconfig", "-p"], text=True)
    for library in set(re.findall(LIBRARIES, known)):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    timm_prefix = Path(find_spec("timm").origin).parents[4]  # conda's PyTorch has libraries there
    pythons = {
        "opt/conda/envs/agent": aide,
        "opt/vision": f"env LD_LIBRARY_PATH={timm_prefix}/lib {sys.executable}",
    }
    for folder, python in pythons.items():
        write_program(root / folder / "bin/python", f'#!/bin/sh\nexec {python} "$@"\n')
    write_program(root / "usr/bin/nvidia-smi", FAKE_NVIDIA_SMI.replace("TAG", f"{os.getpid()}"))

    prefixes = {sys.prefix, sys.base_prefix, Path(aide).parents[1], timm_prefix}
    return [f"--mount={prefix}" for prefix in sorted(set(map(str, prefixes)))]
