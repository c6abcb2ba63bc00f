"""What is particular to each engine, and the paths that only some machines take."""

import os
import pickle
import pwd
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from mlebench_hub.errors import UsageError
from mlebench_hub.groups.plan import Mount
from mlebench_hub.runner.sandboxes import bubblewrap, find_engine
from mlebench_hub.runner.sandboxes.base import EngineFault, Exit
from mlebench_hub.runner.sandboxes.docker_requests import gpu_requests
from support.cases import ROOT
from support.engines import require
from support.sandboxes import LABEL, Bench, bench_for, console, each_of

FAKE_NVIDIA_SMI = """#!/bin/sh
case $1 in
-L) printf 'GPU 0: A10 (UUID: GPU-aaa)\\nGPU 1: A10 (UUID: GPU-bbb)\\n' ;;
*) printf '0, GPU-aaa, A10, 23028, 550.1\\n1, GPU-bbb, A10, 23028, 550.1\\n' ;;
esac
"""


@pytest.fixture
def two_gpus(tmp_path, monkeypatch):
    """A driver whose device numbers are not nvidia-smi's indexes."""
    tool = tmp_path / "tools" / "nvidia-smi"
    tool.parent.mkdir()
    tool.write_text(FAKE_NVIDIA_SMI)
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tool.parent}:{os.environ['PATH']}")
    for uuid, minor in (("GPU-aaa", 3), ("GPU-bbb", 2)):
        (card := tmp_path / "driver" / uuid).mkdir(parents=True)
        (card / "information").write_text(f"GPU UUID: \t {uuid}\nDevice Minor: \t {minor}\n")
    monkeypatch.setattr(bubblewrap, "DRIVER", tmp_path / "driver")


def test_engines_are_found_by_any_spelling():
    assert [find_engine(name).name for name in (" BWrap", "Docker")] == ["bubblewrap", "docker"]
    with pytest.raises(UsageError, match="Choose from docker, bubblewrap, apptainer, process"):
        find_engine("podman")


@pytest.mark.parametrize("name", ["bubblewrap", "apptainer", "docker"])
def test_a_missing_engine_says_how_to_get_it(name, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    with pytest.raises(EngineFault, match=r"Install|Start Docker"):
        find_engine(name).check()


@each_of("docker", "apptainer")
def test_an_image_keeps_what_it_has_in_the_agent_s_folder_unless_the_folder_has_it_too(bench):
    script = "echo more >> /home/agent/installed.txt; cat /home/agent/installed.txt"
    assert bench.run(bench.spec(script))[1] == ["from the image", "more"]
    spec = bench.spec(script)
    (spec.agent_dir / "installed.txt").write_text("from the folder\n")
    assert bench.run(spec)[1] == ["from the folder", "more"]


@each_of("docker", "apptainer")
def test_an_image_has_a_digest_or_a_hint_on_building_it(bench):
    assert bench.engine.image_digest(bench.image).startswith("sha256:")
    for missing in ("no-such-image", "Not An Image", None):
        with pytest.raises(UsageError, match="agent build"):
            bench.engine.image_digest(missing)


@each_of("apptainer")
def test_a_damaged_sif_is_the_engine_s_fault_and_leaves_nothing(bench, tmp_path):
    (tmp_path / "bad.sif").write_text("no image")
    spec = bench.spec("true", image=str(tmp_path / "bad.sif"))
    with pytest.raises(EngineFault, match=r"cannot run .*bad\.sif"):
        bench.start(spec)
    assert os.listdir(spec.scratch) == []


@each_of("bubblewrap", "process")
def test_python_is_the_runner_s_own(bench):
    script = "python -c 'import sys, h11; print(sys.prefix, h11.__file__)'"
    assert bench.run(bench.spec(script))[1] == [f"{sys.prefix} {sys.modules['h11'].__file__}"]


def test_bubblewrap_hides_labels_that_lie_inside_python_s_folder(tmp_path, monkeypatch):
    prefix = tmp_path / "environment"
    for name in ("hub/token", "elsewhere/test.csv", "kaggle.json", "shown.txt"):
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text(LABEL)
    monkeypatch.setenv("HF_HOME", str(prefix / "hub"))
    monkeypatch.setattr(sys, "exec_prefix", str(prefix))
    with bench_for("bubblewrap", prefix, monkeypatch) as bench:
        (linked := bench.data_dir / "other" / "prepared").mkdir(parents=True)
        (linked / "private").symlink_to(prefix / "elsewhere")
        hidden = [tmp_path, bench.data_dir, prefix / "kaggle.json"]
        spec = bench.spec(
            f"umount {bench.data_dir} 2>&-; grep -rsl {LABEL} {prefix}", hidden=hidden
        )
        (spec.agent_dir / "start.sh").rename(start := tmp_path / "start.sh")
        assert bench.run(replace(spec, agent_dir=start.parent))[1] == [f"{prefix}/shown.txt"]


@each_of("bubblewrap", "process")
def test_only_the_leased_gpu_is_offered(bench, two_gpus):
    spec = bench.spec(
        "echo $CUDA_VISIBLE_DEVICES", gpus=["1"], environment={"CUDA_VISIBLE_DEVICES": "0"}
    )
    assert bench.engine.visible_gpus(spec) == ["GPU 1: A10 (UUID: GPU-bbb)"]
    assert bench.run(spec)[1] == ["1" if bench.engine.name == "process" else "GPU-bbb"]


def test_docker_is_asked_for_gpus_by_uuid_because_a_job_numbers_its_own(two_gpus, tmp_path):
    spec = Bench(None, None, tmp_path).spec("true", gpus=["0", "MIG-ccc"])

    assert gpu_requests(spec)[0]["DeviceIDs"] == ["GPU-aaa", "MIG-ccc"]


def test_a_gpu_s_device_file_is_found_through_the_driver(two_gpus):
    assert bubblewrap.device_files([]) == []
    files = bubblewrap.device_files(["1"])
    assert [name for name in files if name[-1].isdigit()] == ["/dev/nvidia2"]
    assert {"/dev/nvidiactl", "/dev/nvidia-uvm"} < set(files)


@each_of("apptainer")
def test_a_sandbox_that_sees_no_gpu_says_so(bench):
    assert bench.engine.visible_gpus(bench.spec("true", gpus=["GPU-none"])) == []


@each_of("process")
def test_what_a_plain_process_cannot_do_is_refused(bench, tmp_path):
    with pytest.raises(UsageError, match="Leave out the target"):
        bench.start(bench.spec("true", mounts=[Mount(tmp_path, "/weights")]))
    with pytest.raises(UsageError, match="Only Docker"):
        bench.start(bench.spec("true", privileged=True))


@each_of("bubblewrap")
def test_retain_keeps_scratch(bench):
    spec = bench.spec("echo kept > /tmp/note", retain=True)
    bench.run(spec)
    assert [path.read_text() for path in spec.scratch.rglob("note")] == ["kept\n"]


AS_NOBODY = """
import os, pickle, sys
from mlebench_hub.runner.sandboxes import find_engine
name, spec, uid, gid = pickle.load(sys.stdin.buffer)
engine = find_engine(name)
os.setgroups([]); os.setgid(gid); os.setuid(uid)
engine.check()
sandbox = engine.create(spec)
sandbox.start()
print(sandbox.wait(120))
sandbox.stop(0)
"""


def with_python_in_reach():
    """A command's prefix: root's Python may lie in /root, so give the command a view without it."""
    needed = {Path(path) for path in (sys.prefix, sys.base_prefix, ROOT)}
    needed.add(Path(shutil.which("apptainer") or "/usr/bin/bwrap").resolve().parents[1])
    closed = {up for path in needed for up in path.parents if not up.stat().st_mode & 1}
    command = ["bwrap", "--dev-bind", "/", "/"]
    for folder in sorted(closed):
        command += ["--tmpfs", folder]
    for path in sorted(needed):
        if closed.intersection(path.parents):
            for parent in reversed(path.parents):
                command += ["--dir", parent]
            command += ["--ro-bind", path, path]
    return command


@pytest.mark.skipif(os.geteuid() != 0, reason="every other test already runs without root")
@pytest.mark.parametrize("name", ["bubblewrap", "apptainer"])
def test_a_user_who_is_not_root_can_run_it(name, monkeypatch):
    require(shutil.which("bwrap"), "bwrap")
    nobody = pwd.getpwnam("nobody")
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        bench_for(name, Path(folder), monkeypatch) as bench,
    ):
        spec = bench.spec(
            f"""
            /home/validate_submission.sh /home/data/train.csv
            cat {bench.data_dir}/task/prepared/private/test.csv 2>/dev/null
            for folder in /tmp "$HOME" /home/agent /home/logs; do
                mkdir "$folder/locked" && touch "$folder/locked/file" && chmod 0 "$folder/locked"
            done
            dd if=/dev/zero of=/tmp/large bs=1M count=200 2>/dev/null
            """,
            validate={}.get,  # finds no fault, and can be pickled
        )
        subprocess.run(["chown", "-R", "nobody", folder], check=True)
        done = subprocess.run(
            [*with_python_in_reach(), sys.executable, "-c", AS_NOBODY],
            input=pickle.dumps((name, spec, nobody.pw_uid, nobody.pw_gid)),
            env={
                "PATH": os.environ["PATH"],
                "HOME": folder,
                "APPTAINER_CONFIGDIR": f"{folder}/own",
            },
            capture_output=True,
        )
        assert done.stdout.decode().strip() == str(Exit(0)), done.stderr.decode()
        assert console(spec) == ['{"result": "Submission is valid.", "is_valid": true}']
        assert (spec.run_dir / "logs" / "locked").stat().st_mode & 0o777 == 0o700
        assert os.listdir(spec.scratch) == []
