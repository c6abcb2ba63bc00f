"""Small made-up inputs for the prepare engine, and ways to look at what it leaves."""

import io
import os
import subprocess
import sys
import textwrap
import zipfile
from contextlib import contextmanager
from dataclasses import replace

import pytest

import mlebench_hub
from mlebench_hub.catalog import lookup

TITANIC = "spaceship-titanic"

RECIPE = """
from mlebench_hub.prepare import holdout

def prepare(raw, out):
    train, test = holdout(raw.read_csv("train.csv"), test_size=0.25)
    out.public.write_csv("train.csv", train)
    out.public.write_csv("sample_submission.csv", test.assign(label=0))
    out.public.copy(raw.files("train/{}.bin", train["id"]), into="train")
    out.public.copy(raw.files("train/{}.bin", test["id"]), into="test")
    out.private.write_csv("test.csv", test)
"""


def zip_of(members, method=zipfile.ZIP_STORED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member, method)
    return content.getvalue()


def toy_members(count=8):
    table = "id,label\n" + "".join(f"{number},{number % 2}\n" for number in range(count))
    pictures = {f"train/{number}.bin": b"picture %d" % number for number in range(count)}
    return {"train.csv": table.encode(), **pictures}


def titanic_zip(rows=2000, **more):
    lines = "".join(f"{number:04}_01,{number % 3 == 0}\n" for number in range(rows))
    return zip_of({"train.csv": f"PassengerId,Transported\n{lines}", **more})


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def contents_of(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def names_in(folder):
    return sorted(os.listdir(folder))


def publish(monkeypatch, task_id, **digests):
    """Replace a task's published digests by those of made-up data."""
    tasks = [
        replace(task, published=replace(task.published, **digests)) if task.id == task_id else task
        for task in lookup.builtin_tasks()
    ]
    monkeypatch.setattr(lookup, "builtin_tasks", lambda: tasks)


class Toy:
    """A custom task with a table and a few files, whose zip lies in a data dir."""

    def __init__(self, task_dir, data_dir):
        self.task_dir, self.data_dir = task_dir, data_dir
        self.root = data_dir / "toy"
        self.prepared = self.root / "prepared"
        self.zip = put(self.root / "toy.zip", zip_of(toy_members()))
        put(task_dir / "task.toml", b'id = "toy"\ntargets = "label"\nmetric = "accuracy"\n')
        self.extend_recipe("")
        self.arguments = ["--task-dir", task_dir, "--data-dir", data_dir]

    def extend_recipe(self, code):
        extension = textwrap.indent(textwrap.dedent(code), "    ")
        (self.task_dir / "recipe.py").write_text(RECIPE + extension)

    def prepare(self, **options):
        [outcome] = mlebench_hub.prepare_tasks(
            task_dirs=self.task_dir, data_dir=self.data_dir, **options
        )
        return outcome

    def verify(self):
        [outcome] = mlebench_hub.verify_tasks(task_dirs=self.task_dir, data_dir=self.data_dir)
        return outcome


@contextmanager
def started(*arguments, setup="", env=None):
    """Run the command in a process of its own, after some lines of Python; kill it at the end."""
    code = f"{textwrap.dedent(setup)}\nfrom mlebench_hub.cli import main\nmain()"
    with subprocess.Popen(
        [sys.executable, "-B", "-c", code, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def finished(process):
    """The exit code, standard output and standard error. No run may end in a traceback."""
    output, errors = process.communicate(timeout=100)
    assert "Traceback" not in errors, errors
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


@contextmanager
def small_disk(folder, options):
    folder.mkdir(parents=True, exist_ok=True)
    mount = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def make_read_only(disk):
    subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
