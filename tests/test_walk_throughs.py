"""The three walk-throughs, line by line as their pages show them, against the stand-ins."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

import mlebench_hub
from mlebench_hub.cli import app
from mlebench_hub.runner.agents import sif_path
from support.agent_image import make_root, write_program
from support.engines import docker_daemon, require, require_engine
from support.kaggle_server import TOKEN, running_kaggle
from support.manual import blocks, shell_lines
from support.model_server import call, running_model
from support.preparing import publish
from support.slurm import slurm, uses_slurm  # noqa: F401

BIO8 = [task.id for task in mlebench_hub.list_tasks(subsets="bio8")]
MELANOMA = "siim-isic-melanoma-classification"
MODEL_KEY = "sk-the-key-of-the-scripted-model"

# These need a package index or a registry. test_docs.py checks that the builds parse, and the
# tests below put stand-ins in the place of the images and the weights.
NOT_RUN = (
    "python3 -m venv",
    "source .venv",
    "pip install",
    "hf download",
    "mlebench-hub agent build",
)

# All that differs from the pages: in the lines that start so, this text becomes that.
SUBSTITUTIONS = [
    # What the pages tell the reader to replace
    ("", "YOUR_KAGGLE_TOKEN", TOKEN),
    ("", "YOUR_HUB_TOKEN", "hf_write"),
    ("", "YOUR_OPENAI_KEY", MODEL_KEY),
    ("", "/data/mlebench", "~/data"),
    ("", "/shared/lab", "~"),
    ("partition", "gpu", "long"),
    ("cpus", "36", "1"),
    ("memory", "440G", "3G"),
    ("scratch_dir", "/local/$USER", "$HOME/node"),
    # The made-up competitions do not have Kaggle's MD5s
    ("mlebench-hub prepare", "--clean", "--clean --skip-verification"),
    # One short run for each agent
    ("mlebench-hub run", "--subset bio8 --n-seeds 3", f"--task {MELANOMA}"),
    ("mlebench-hub run", "--agent aide", "--agent aide --set agent.steps=1"),
    ("mlebench-hub run", "--agent vision", "--agent vision --set epochs=1 --set image_size=32"),
    ("mlebench-hub report", "--subset bio8", f"--task {MELANOMA}"),
    # The stand-in images get their Pythons from this machine
    ("mlebench-hub run", "--time-limit 24h", "--time-limit 24h $MOUNT_PYTHONS"),
]

SOLUTION = """Submit the sample.

```python
import os, shutil
folder = "submission" if os.path.isdir("submission") else "working"
shutil.copy("input/sample_submission.csv", folder + "/submission.csv")
```
"""


def substituted(line):
    for start, text, replacement in SUBSTITUTIONS:
        if line.startswith(start):
            line = line.replace(text, replacement)
    return line


@pytest.fixture
def follow(tmp_path, hub, monkeypatch):
    """Type a page's lines in an empty home. Returns their output, by their first two words."""
    for folder in ("home", "clone"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "clone")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("HF_TOKEN")
    for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)

    def type_lines(page):
        printed = {}
        for line in shell_lines(page):
            if line.startswith(NOT_RUN):
                continue
            typed = os.path.expandvars(substituted(line)).replace("~", str(Path.home()))
            program, *words = shlex.split(typed)
            if program == "export":
                monkeypatch.setenv(*words[0].split("="))
                continue
            assert program == "mlebench-hub", line
            result = CliRunner().invoke(app, words, catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"
            printed.setdefault(" ".join(words[:2]), result.stdout)
        return printed

    return type_lines


@pytest.fixture
def kaggle(case, hub, tmp_path, monkeypatch):
    """Made-up Bio8 competitions, with their descriptions."""
    from kagglesdk import kaggle_env

    with running_kaggle() as server:
        monkeypatch.setitem(kaggle_env._env_to_endpoint, kaggle_env.KaggleEnv.PROD, server.url)
        monkeypatch.setenv("MLEBENCH_HUB_REFERENCE_URL", server.url)
        server.zips["spaceship-titanic"] = b"`doctor` asks for its address."
        for task in BIO8:
            server.zips[task] = case(task).put_zip(tmp_path / "kaggle").read_bytes()
            text = server.texts[f"{task}/description.md"] = f"# {task}\n".encode()
            digests = {"description.md": hashlib.sha256(text).hexdigest()}
            publish(monkeypatch, task, text_sha256s=digests)
        yield server


@pytest.fixture
def shared_bio8(case, hub, tmp_path):
    for task in BIO8:
        case(task).put_zip(tmp_path / "keeper")
    outcomes = mlebench_hub.prepare_tasks(
        BIO8, data_dir=tmp_path / "keeper", push="ORG/NAME", skip_verification=True
    )
    assert all(outcome.ok for outcome in outcomes)


@pytest.fixture
def model(monkeypatch):
    review = {"is_bug": False, "summary": "It ran.", "has_csv_submission": True}
    review = call("submit_review", **review, metric=0.5, lower_is_better=False)
    with running_model() as server:
        server.key = MODEL_KEY
        server.script = lambda request: review if request["tool_names"] else SOLUTION
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server


@pytest.fixture
def image_root(shared_bio8, follow, tmp_path, monkeypatch):
    """The files of the agents' image, on a machine with weights and a fake NVIDIA driver."""
    weights = os.environ.get("MLEBENCH_HUB_TEST_WEIGHTS")
    require(weights, "MLEBENCH_HUB_TEST_WEIGHTS, a Hub cache with timm/resnet18.a1_in1k")
    shutil.copytree(weights, Path.home() / "weights", symlinks=True)
    root, tools = tmp_path / "image", tmp_path / "tools"
    monkeypatch.setenv("MOUNT_PYTHONS", shlex.join(make_root(root)))
    write_program(tools / "nvidia-smi", (root / "usr/bin/nvidia-smi").read_text())
    write_program(tools / "nvidia-container-runtime-hook", "#!/bin/sh\n")
    monkeypatch.setenv("PATH", f"{tools}{os.pathsep}{os.environ['PATH']}")
    return root


def assert_ok(doctor, *checks):
    assert set(checks) <= set(re.findall(r"^(\w+) +ok ", doctor, re.MULTILINE)), doctor


def assert_a_table_of_both_agents(printed, model, sandbox):
    runs = {group.agent: group.runs for group in mlebench_hub.group_status("runs")}
    assert sorted(runs) == ["aide", "vision"]
    for (run,) in runs.values():
        logs = [path.read_text()[-3000:] for path in Path().glob("runs/*/*/console.log")]
        assert (run.status, run.grade.valid_submission) == ("finished", True), logs
    assert len(model.requests) == 2  # AIDE's solution and its review

    latex = Path("bio8.tex").read_text()
    first_table = latex.partition(r"\bottomrule")[0]
    assert "Any Medal" in first_table and f"in {sandbox}" in latex
    assert r"Its configuration names the model resnet18.a1\_in1k." in latex
    for agent in runs:
        assert re.search(rf"^.*{agent}.* & ", first_table, re.MULTILINE), first_table
        assert agent in printed["report runs"]


def test_the_keeper_shares_bio8(kaggle, follow, hub, tmp_path):
    printed = follow("share-bio8.md")

    assert_ok(printed["doctor"], "kaggle", "hub")
    assert [task for task in BIO8 if task not in printed["tasks --repo"]] == []
    kept = Path.home() / "data"
    assert not [*kept.glob("*/*.zip"), *kept.glob("*/prepared/public*/*.zst")]
    assert len(list(kept.glob("*/prepared/private"))) == 8
    assert Path("check/stanford-covid-vaccine/prepared/public/description.md").is_file()
    outcomes = mlebench_hub.pull_tasks(BIO8, repo="ORG/NAME", data_dir=tmp_path / "colleague")
    assert [outcome.status for outcome in outcomes] == ["done"] * 8


def test_a_researcher_gets_a_table_on_a_workstation(image_root, follow, model, monkeypatch):
    daemon = docker_daemon(os.environ["PATH"])  # one of its own, which finds NVIDIA's hook
    monkeypatch.setenv("DOCKER_HOST", daemon.host)
    for agent in ("aide", "vision"):
        daemon.import_image(agent, image_root)

    printed = follow("run-on-a-workstation.md")

    assert_ok(printed["doctor --repo"], "hub", "repos", "docker", "gpus")
    assert_a_table_of_both_agents(printed, model, "Docker")
    assert "run.html" in Path("bio8.html").read_text()


@uses_slurm
def test_a_researcher_gets_a_table_on_slurm(image_root, follow, model, slurm, monkeypatch):  # noqa: F811
    require_engine("apptainer")
    monkeypatch.setenv("MLEBENCH_HUB_IMAGE_DIR", str(Path.home() / "images"))
    sif_path("aide").parent.mkdir()
    subprocess.run(["apptainer", "--silent", "build", sif_path("aide"), image_root], check=True)
    shutil.copy(sif_path("aide"), sif_path("vision"))
    (config,) = blocks("run-on-slurm.md", "toml")
    Path("slurm.toml").write_text("\n".join(map(substituted, config.splitlines())))

    printed = follow("run-on-slurm.md")

    assert_ok(printed["doctor --repo"], "hub", "repos", "apptainer", "slurm")
    assert_a_table_of_both_agents(printed, model, "Apptainer")
