"""The workloads: the command that each runs, its yardstick, and how its result is read."""

import hashlib
import json
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from measure import CommandError

READ_TABLES = """import sys, pandas
for path in sys.argv[1:]: pandas.read_csv(path, float_precision="round_trip")"""
UNZIP = "import sys, zipfile; zipfile.ZipFile(sys.argv[1]).extractall('unzipped')"
NOT_DATA = re.compile(r"\..*|description.*\.md|leaderboard\.csv")

Command = list[str | Path]
Outcome = list[float | None] | str  # scores, or the digest of a prepared tree


@dataclass(frozen=True)
class Workload:
    action: Literal["--help", "grade-sample", "grade", "prepare"]
    task: str = ""
    batch: int = 0
    answers_name: str = "test.csv"

    def archive(self, folder: Path) -> Path:
        return folder / f"{self.task}.zip"

    def answers(self, folder: Path) -> Path:
        return folder / "data" / self.task / "prepared" / "private" / self.answers_name

    def submissions(self, folder: Path) -> list[Path]:
        return [folder / "submissions" / f"{index}.csv" for index in range(self.batch)]


WORKLOADS = {
    "startup-help": Workload("--help"),
    "startup-sample": Workload("grade-sample", "spaceship-titanic", 1),
    "grade-melanoma": Workload("grade", "siim-isic-melanoma-classification", 10),
    "grade-vaccine": Workload("grade", "stanford-covid-vaccine", 10),
    "grade-ventilator": Workload("grade", "ventilator-pressure-prediction", 10),
    "grade-normalization": Workload(
        "grade", "text-normalization-challenge-english-language", 4, "answers.csv"
    ),
    "grade-molecules": Workload("grade", "bms-molecular-translation", 4),
    "grade-denoising": Workload("grade", "denoising-dirty-documents", 1, "answers.csv"),
    "grade-chest-xrays": Workload(
        "grade", "vinbigdata-chest-xray-abnormalities-detection", 3, "answers.csv"
    ),
    "grade-gi-tract": Workload("grade", "uw-madison-gi-tract-image-segmentation", 1),
    "grade-3d-boxes": Workload("grade", "3d-object-detection-for-autonomous-vehicles", 1),
    "prepare-small-files": Workload("prepare", "histopathologic-cancer-detection"),
    "prepare-large-files": Workload("prepare", "rsna-breast-cancer-detection"),
    "prepare-large-table": Workload("prepare", "tabular-playground-series-dec-2021"),
}


def stage(workload: Workload, folder: Path, scratch: Path) -> Command:
    """Link the inputs into a fresh data dir, and return the arguments that run the workload."""
    data = scratch / "data"
    if workload.action == "--help":
        return ["--help"]
    if workload.action == "prepare":
        (data / workload.task).mkdir(parents=True)
        os.link(workload.archive(folder), workload.archive(data / workload.task))
        return ["prepare", "-c", workload.task, "--skip-verification", "--data-dir", data]
    shutil.copytree(folder / "data", data, copy_function=os.link)
    paths = workload.submissions(folder)
    if workload.action == "grade-sample":
        return ["grade-sample", paths[0], workload.task, "--data-dir", data]
    entries = [{"competition_id": workload.task, "submission_path": str(path)} for path in paths]
    listing = scratch / "submissions.jsonl"
    listing.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    return ["grade", "--submission", listing, "--output-dir", scratch / "out", "--data-dir", data]


def yardstick(workload: Workload, folder: Path) -> Command:
    if workload.action == "prepare":
        return [sys.executable, "-c", UNZIP, workload.archive(folder)]
    tables = [workload.answers(folder), *workload.submissions(folder)] if workload.batch else []
    return [sys.executable, "-c", READ_TABLES, *tables]


def tree_digest(prepared: Path) -> str:
    """One digest of the names and bytes of the data files in `public/` and `private/`."""
    digest = hashlib.sha256()
    for side in ("public", "private"):
        for parent, _, names in sorted(os.walk(prepared / side)):
            for name in sorted(name for name in names if not NOT_DATA.fullmatch(name)):
                path = Path(parent, name)
                digest.update(f"{path.relative_to(prepared)}\0{path.stat().st_size}\0".encode())
                with path.open("rb") as file:
                    while block := file.read(1 << 20):
                        digest.update(block)
    return digest.hexdigest()


def outcome_of(workload: Workload, scratch: Path, output: str) -> Outcome:
    if workload.action == "--help":
        return [] if "grade-sample" in output else "help that does not list grade-sample"
    if workload.action == "grade-sample":
        return [float(score) for score in re.findall(r"(?i)\bscore\W+(\d+\.\d+)", output)[:1]]
    if workload.action == "prepare":
        return tree_digest(scratch / "data" / workload.task / "prepared")
    for report in scratch.glob("out/*_grading_report.json"):
        return [entry["score"] for entry in json.loads(report.read_text())["competition_reports"]]
    raise CommandError(f"no grading report was written:\n{output[-800:]}")
