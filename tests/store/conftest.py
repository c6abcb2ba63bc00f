from dataclasses import dataclass
from pathlib import Path

import pytest
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

import mlebench_hub
from support.trees import TASK


@dataclass
class Lab:
    """A pair of repos, the data dir that is pushed from, and the one that is pulled into."""

    repo: str
    source: Path
    target: Path
    hub: object = None

    def push(self, task=TASK, **options):
        options = {"repo": self.repo, "data_dir": self.source} | options
        return mlebench_hub.push_tasks(task, **options)[0]

    def pull(self, task=TASK, **options):
        options = {"repo": self.repo, "data_dir": self.target} | options
        return mlebench_hub.pull_tasks(task, **options)[0]

    def files(self, side="Public"):
        if self.hub:
            return self.hub.files(f"{self.repo}-{side}")
        root = Path(f"{self.repo}-{side}")
        paths = (path.relative_to(root) for path in root.rglob("*") if path.is_file())
        return {
            str(path): (root / path).read_bytes() for path in paths if not str(path).startswith(".")
        }

    def shards(self):
        return sorted(path for path in self.files() if path.endswith(".tar.zst"))

    def put(self, files, side="Public", private=True):
        """Change a repo without our tool. None deletes a file."""
        name = f"{self.repo}-{side}" if side else self.repo
        if self.hub:
            HfApi().create_repo(name, repo_type="dataset", private=private, exist_ok=True)
            operations = [
                CommitOperationDelete(path)
                if content is None
                else CommitOperationAdd(path, content)
                for path, content in files.items()
            ]
            HfApi().create_commit(name, operations, commit_message="By hand", repo_type="dataset")
            return
        for path, content in files.items():
            Path(name, path).parent.mkdir(parents=True, exist_ok=True)
            Path(name, path).unlink(missing_ok=True)
            if content is not None:
                Path(name, path).write_bytes(content)


@pytest.fixture
def on_hub(hub, tmp_path):
    return Lab("lab/bench", tmp_path / "source", tmp_path / "target", hub)


@pytest.fixture
def in_folder(tmp_path):
    return Lab(str(tmp_path / "shared disk" / "bench"), tmp_path / "source", tmp_path / "target")


@pytest.fixture(params=["on_hub", "in_folder"])
def lab(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("mlebench_hub.store.hub_requests._backoff", lambda _: 0)
