"""`doctor`, with every client aimed at a stand-in or at a socket of the test's own."""

import json
import os
import socket

import pytest

import mlebench_hub
from mlebench_hub.doctor import accounts, checks, machine
from mlebench_hub.runner.machine import hardware
from support.engines import dockerd, require_engine, uses_docker  # noqa: F401
from support.kaggle_server import KEY, TOKEN, USERNAME, running_kaggle
from support.slurm import slurm, uses_slurm  # noqa: F401

NVIDIA_SMI = """
echo "0, GPU-aaa, NVIDIA A10, 23028, 550.90.07"
echo "1, GPU-bbb, NVIDIA A10, [N/A], 550.90.07"
"""


@pytest.fixture(autouse=True)
def program(tmp_path, monkeypatch):
    """An empty home, and no Docker. Puts a script on the PATH of a `bare` machine."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")

    def put(name, script):
        path = tmp_path / "bin" / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    return put


@pytest.fixture
def bare(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))


@pytest.fixture
def kaggle(monkeypatch, hub):
    from kagglesdk import kaggle_env

    with running_kaggle() as server:
        monkeypatch.setitem(kaggle_env._env_to_endpoint, kaggle_env.KaggleEnv.PROD, server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        server.zips[accounts.SMALL_TASK] = b"zip"
        yield server


def by_name(**options):
    return {check.name: check for check in mlebench_hub.check_machine(**options)}


def test_a_bare_machine_is_told_how_to_get_each_thing(cli, bare):
    done = cli("doctor", "--json", env={"HF_TOKEN": ""})

    found = {check["name"]: check for check in json.loads(done.stdout)}
    assert done.returncode == 0
    for name in ("kaggle", "hub", "docker", "bubblewrap", "apptainer", "slurm", "gpus"):
        assert found[name]["status"] == "missing" and found[name]["hint"]
    assert "free" in found["disk"]["message"] and "CPU" in found["cpus"]["message"]


def test_what_is_set_up_and_broken_fails_the_command(cli, bare, program, data_dir):
    program("nvidia-smi", "echo 'Driver/library version mismatch'; exit 18")
    data_dir.touch()

    done = cli("doctor")

    assert done.returncode == 1
    assert "version mismatch" in done.stdout and "is a file" in done.stdout
    assert "hf_write" not in done.stdout + done.stderr
    assert hardware.this_machine().gpus == []


def test_offline_nothing_is_sent(kaggle, hub, bare, monkeypatch):
    monkeypatch.setenv("MLEBENCH_HUB_OFFLINE", "1")
    monkeypatch.setenv("KAGGLE_API_TOKEN", TOKEN)

    found = by_name(repo="lab/bench")

    assert {found[name].status for name in ("kaggle", "hub", "repos")} == {"unchecked"}
    assert not kaggle.requests and not hub.stats


def test_good_accounts_pass_and_public_labels_do_not(kaggle, hub, bare, monkeypatch):
    from huggingface_hub import create_repo

    monkeypatch.setenv("KAGGLE_API_TOKEN", TOKEN)
    monkeypatch.setenv("HF_TOKEN", "hf_read")
    create_repo("lab/bench-Private", repo_type="dataset", private=False, token="hf_write")

    found = by_name(repo="lab/bench")

    assert [found[name].status for name in ("kaggle", "hub", "repos")] == ["ok", "ok", "failed"]
    assert "can pull but not push" in found["hub"].message
    assert "anyone can read it" in found["repos"].message
    assert not kaggle.sent("zip", "Host")


@pytest.mark.parametrize("secret", ["stale-secret", "stale-secret\x01é"])
def test_refused_credentials_fail_and_are_never_shown(kaggle, bare, monkeypatch, capfd, secret):
    monkeypatch.setenv("KAGGLE_API_TOKEN", secret)
    monkeypatch.setenv("HF_TOKEN", secret)

    found = by_name()

    assert found["kaggle"].status == found["hub"].status == "failed"
    assert "stale-secret" not in f"{found} {capfd.readouterr()}"


def test_a_key_works_before_any_rules_are_accepted(kaggle, monkeypatch):
    monkeypatch.setenv("KAGGLE_USERNAME", USERNAME)
    monkeypatch.setenv("KAGGLE_KEY", KEY)
    kaggle.not_accepted.add(accounts.SMALL_TASK)

    assert accounts.kaggle().status == "ok"


def test_a_service_that_never_answers_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(checks, "TIMEOUT_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{mute.getsockname()[1]}")

        (check,) = checks.run_checks({"docker": lambda: machine.sandbox("docker")})

    assert (check.status, check.message) == ("unchecked", "There was no answer in 1 s.")


def test_gpus_are_read_from_the_driver(program, bare):
    program("nvidia-smi", NVIDIA_SMI)

    gpus = hardware.list_gpus()

    assert [(gpu.uuid, gpu.memory) for gpu in gpus] == [("GPU-aaa", 23028 << 20), ("GPU-bbb", None)]
    assert machine.gpus() == ("ok", "2 x NVIDIA A10, with the driver 550.90.07.", "")
    program("dockerd", "")
    assert "Container Toolkit" in machine.gpus().hint


@pytest.mark.parametrize(
    ("blocks", "inodes", "words"),
    [(10**6, 10**8, "All of Lite takes"), (10**10, 5000, "more files than that")],
)
def test_a_small_disk_gets_a_warning(monkeypatch, data_dir, blocks, inodes, words):
    disk = os.statvfs_result((4096, 4096, *[blocks] * 3, *[inodes] * 3, 0, 255))
    monkeypatch.setattr(os, "statvfs", lambda _: disk)

    assert machine.disk(data_dir).status == "warning" and words in machine.disk(data_dir).message


@uses_docker
def test_real_engines_give_their_versions(dockerd):  # noqa: F811
    for name in ("docker", "bubblewrap", "apptainer"):
        assert machine.sandbox(name) == ("ok", f"Version {require_engine(name).check()}.", "")


@uses_slurm
def test_a_real_cluster_lists_its_partitions(slurm):  # noqa: F811
    assert machine.slurm().message.endswith("long* (2-00:00:00), short (30:00).")
