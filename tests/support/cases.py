"""The recorded cases: for each task a small made-up competition, with the reference's results."""

import json
import os
import random
import shutil
import subprocess
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest
import zstandard

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests" / "cases"
TASK_IDS = sorted(path.name for path in CASES.iterdir() if path.is_dir())
SHARED = ROOT.parent / "shared"

# In CI the real data must be there, so that its absence fails instead of passing quietly.
needs_shared = pytest.mark.skipif(
    not SHARED.is_dir() and not os.environ.get("MLEBENCH_HUB_REQUIRE_SHARED"),
    reason="needs real Kaggle data in ../shared, which may not be redistributed",
)


def unpack(path, into, is_wanted=None):
    """Unpack a .tar.zst file, or only the members whose names `is_wanted` accepts."""
    with zstandard.open(path) as stream:
        archive = stream.read()

    def tar(*arguments):  # many times faster than `tarfile`, on tens of thousands of files
        return subprocess.check_output(["tar", "-f", "-", *arguments], input=archive)

    Path(into).mkdir(parents=True, exist_ok=True)
    names = filter(is_wanted, tar("-t").decode().splitlines()) if is_wanted else ()
    tar("-x", "-C", into, "--no-recursion", *names)


@dataclass(frozen=True)
class Case:
    task: str
    root: Path

    @classmethod
    def unpack(cls, task, into):
        unpack(CASES / task / "case.tar.zst", into)
        return cls(task, into)

    @property
    def expected(self):
        return json.loads((CASES / self.task / "expected.json").read_text())

    @property
    def raw(self):
        return self.root / "raw"

    @property
    def prepared(self):
        """The reference's tree."""
        return self.root / "prepared"

    def submission(self, name):
        return self.root / "submissions" / f"{name}.csv"

    def put_zip(self, data_dir, seed=0):
        """Zip the raw files, in a shuffled order, to where `prepare` looks for them."""
        files = sorted(path for path in self.raw.rglob("*") if path.is_file())
        random.Random(seed).shuffle(files)
        target = data_dir / self.task / f"{self.task}.zip"
        target.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for path in files:
                archive.write(path, path.relative_to(self.raw))
        return target

    def put_prepared(self, data_dir, sides=("public", "private")):
        """Lay the reference's tree in a data dir."""
        target = data_dir / self.task / "prepared"
        for side in sides:
            shutil.copytree(self.prepared / side, target / side)
        return target
