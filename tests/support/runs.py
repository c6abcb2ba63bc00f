"""A small prepared task, agents written in bash, and ways to watch a run group."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import pytest

import mlebench_hub
from mlebench_hub.groups.folder import open_group
from support.custom_tasks import make_task

TASK = "my-task"
# The labels are 2 or 3, so a constant c of 3 or more has an error of its own: see `score_of`.
PRELUDE = """
write() { sed "2,\\$s/,0$/,$1/" "$DATA_DIR/sample_submission.csv"; }
submit() { write "$1" > "$SUBMISSION_DIR/submission.csv"; }
hang() { touch "$LOGS_DIR/hanging"; while :; do sleep 0.1; done; }
await() { until [ -e "$LOGS_DIR/$1" ]; do sleep 0.05; done; }
"""
FAKE_NVIDIA_SMI = """#!/bin/sh
for n in 0 1; do
  if [ "$1" = -L ]; then echo "GPU $n: Test A10 (UUID: GPU-TAG-$n)"
  else echo "$n, GPU-TAG-$n, Test A10, 24000, 550.1"; fi
done
"""


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


@dataclass
class Lab:
    root: Path
    processes: list = field(default_factory=list)

    @property
    def places(self):
        return {"data_dir": self.root / "data", "task_dirs": self.root / TASK}

    @property
    def flags(self):
        return ["--data-dir", self.root / "data", "--task-dir", self.root / TASK]

    @property
    def groups(self):
        return sorted(path.parent for path in self.root.glob("runs/*/metadata.json"))

    @property
    def group(self):
        return self.groups[-1]

    @property
    def runs(self):
        return open_group(self.group).runs()

    @property
    def records(self):
        return open_group(self.group).records()

    @property
    def grades(self):
        return json.loads(open_group(self.group).grading_reports[0].read_text())[
            "competition_reports"
        ]

    @property
    def once_mended(self):
        """A group keeps its agent, so an agent that must change starts with this command."""
        return f"if [ -e {self.root}/mended ]; then submit 3; exit; fi"

    def mend(self):
        (self.root / "mended").touch()

    def score_of(self, constant):
        answers = self.root / "data" / TASK / "prepared/private/test.csv"
        labels = [int(line.split(",")[1]) for line in answers.read_text().splitlines()[1:]]
        return constant - sum(labels) / len(labels)

    def agent(self, script, config=None):
        folder = self.root / "agent"
        folder.mkdir(exist_ok=True)
        (folder / "start.sh").write_text(PRELUDE + script + "\n")
        if config:
            (folder / "config.yaml").write_text(json.dumps({"agent": config}))
        return folder

    def run(self, script, config=None, **options):
        options = {"sandbox": "process", "run_dir": self.root / "runs", **self.places, **options}
        return mlebench_hub.run_agent(self.agent(script, config), **options)

    def start(self, *arguments):
        """The real command, in the background."""
        process = subprocess.Popen(
            [sys.executable, "-m", "mlebench_hub", *map(str, arguments)],
            cwd=self.root,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.processes.append(process)
        return process

    def hanging(self):
        """The runs whose agent has reached `hang`."""
        return [mark.parents[1] for mark in self.root.glob("runs/*/*/logs/hanging")]

    def fake_gpus(self, monkeypatch):
        """Two GPUs that only `nvidia-smi` knows of, and that no other test leases."""
        tool = self.root / "bin" / "nvidia-smi"
        tool.parent.mkdir()
        tool.write_text(FAKE_NVIDIA_SMI.replace("TAG", f"test-{os.getpid()}"))
        tool.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tool.parent}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.fixture
def lab(tmp_path):
    made = Lab(tmp_path)
    make_task(tmp_path)
    assert mlebench_hub.prepare_tasks(**made.places)[0].ok
    yield made
    for process in made.processes:
        process.kill()
        process.wait()
        process.stdout.close()


@pytest.fixture
def no_page(monkeypatch):
    """Drawing the report's plots takes longer than most of these runs."""
    from mlebench_hub.groups.grading import current_grading

    monkeypatch.setattr("mlebench_hub.report.pages.write_page", current_grading)
