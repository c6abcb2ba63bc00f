"""The pins of the base images and of AIDE's image."""

import json
import re
import shutil
import subprocess
import tomllib

import pytest

from mlebench_hub.runner.agents import find_agent
from mlebench_hub.runner.images.building import BASE, DATA, SLIM_BASE
from support.cases import SHARED, needs_shared

STAND_IN = tomllib.loads((DATA / "opencv-python.toml").read_text())["project"]


def versions_in(text):
    """Each library's version, or "" where the line names none."""
    found = re.findall(r"^(\w[\w.-]*)(?:==(\S+))?", text, re.MULTILINE)
    assert len(dict(found)) == len(found)
    return dict(found)


PINS = versions_in((DATA / "requirements.txt").read_text())


@needs_shared
def test_the_base_has_each_library_of_the_reference_s_image_in_its_version():
    wanted = json.loads((SHARED / "facts/agent-libraries.json").read_text())["libraries"]
    offered = PINS | {STAND_IN["name"]: STAND_IN["version"]}

    wanted |= {"openai": "0.28.0", "bayespy": "0.5.28", "pydicom": "3.0.1"}
    assert {name: offered.get(name) for name in wanted} == wanted


@pytest.mark.parametrize("base", [BASE, SLIM_BASE])
def test_each_base_is_pinned_and_has_dicom_decoders_and_only_the_headless_opencv(base):
    listed = versions_in((DATA / f"{base}.in").read_text())

    assert all(PINS.values())
    assert all(version in ("", PINS[name]) for name, version in listed.items())
    assert {"pydicom", "pylibjpeg", "pylibjpeg-libjpeg", "pylibjpeg-openjpeg"} <= listed.keys()
    opencv = [f"{name}=={version}" for name, version in PINS.items() if "opencv" in name]
    assert opencv == STAND_IN["dependencies"] == [f"opencv-python-headless=={STAND_IN['version']}"]


def test_aide_s_constraints_replace_nothing_in_the_base():
    constraints = versions_in((find_agent("aide").folder / "constraints.txt").read_text())

    assert all(constraints.values()) and "protobuf" in constraints
    assert constraints == {name: PINS.get(name, version) for name, version in constraints.items()}


def test_the_pins_resolve_together_and_are_complete(tmp_path):
    if not (uv := shutil.which("uv")):
        pytest.skip("needs uv")
    command = [uv, "pip", "compile", "--quiet", "--python-version=3.11", "--no-annotate"]
    command += ["--python-platform=x86_64-manylinux_2_28", "--no-emit-package=opencv-python"]
    options = {"capture_output": True, "text": True, "cwd": tmp_path}
    if subprocess.run([*command, "-"], input="six", **options).returncode:
        pytest.skip("needs a package index")

    lists = [DATA / f"{BASE}.in", "--constraints", DATA / "requirements.txt"]
    done = subprocess.run([*command, *lists], **options)

    assert done.returncode == 0, done.stderr
    assert versions_in(done.stdout) == PINS
