"""Measure the memory of grading large masks, and what each worker of a run adds on a large task."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from bench import command_line
from measure import MB, Usage, measure
from workloads import Command

HERE = Path(__file__).resolve().parent
MASK_TASKS = (
    "vesuvius-challenge-ink-detection",
    "hubmap-kidney-segmentation",
    "google-research-identify-contrails-reduce-global-warming",
    "uw-madison-gi-tract-image-segmentation",
)
KEYWORDS = "facebook-recruiting-iii-keyword-extraction"
WORKERS = 4
# Each agent waits for the others, so that all their validators are in memory at once.
AGENT = """touch "{folder}/started-$SEED"
until [ "$(ls "{folder}"/started-* | wc -l)" = {workers} ]; do sleep 0.2; done
sleep 1
"""


def build(task: str, folder: Path) -> None:
    subprocess.run([sys.executable, HERE / "memory_data.py", task, folder], check=True)


def masks(cli: Command, folder: Path) -> None:
    print("| Task | File, MB | Peak, MB | Peak over file | CPU seconds | Score |")
    print("|---|---|---|---|---|---|")
    for task in MASK_TASKS:
        build(task, folder)
        file = folder / "submission.csv"
        usage = measure([*cli, "grade-sample", file, task, "--data-dir", folder], folder)
        size, score = file.stat().st_size / MB, usage.output.partition("Score")[2].split()[0]
        figures = f"{size:.0f} | {usage.rss_mb:.0f} | {usage.rss_mb / size:.1f} | {usage.cpu_s:.1f}"
        print(f"| {task} | {figures} | {score} |", flush=True)


def run(cli: Command, folder: Path, workers: int) -> Usage:
    (agent := folder / f"agent-{workers}").mkdir()
    (marks := folder / f"marks-{workers}").mkdir()
    (agent / "start.sh").write_text(AGENT.format(folder=marks, workers=workers))
    options = ["--sandbox", "process", "--n-seeds", str(workers), "--n-workers", str(workers)]
    places = ["--data-dir", folder, "--run-dir", folder / "runs"]
    return measure([*cli, "run", "--agent", agent, "--task", KEYWORDS, *options, *places], folder)


def validator(cli: Command, folder: Path) -> None:
    build(KEYWORDS, folder)
    one, several = (run(cli, folder, workers).rss_mb for workers in (1, WORKERS))
    added = (several - one) / (WORKERS - 1)
    print(f"A run on {KEYWORDS} peaks at {one:.0f} MB with one worker.")
    print(f"{WORKERS} workers take {several / one:.2f} times that, or {added:.0f} MB more each.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cli", type=command_line, default="mlebench-hub", help="the command")
    parser.add_argument("--only", choices=["masks", "validator"])
    args = parser.parse_args()
    for part in (masks, validator):
        if args.only in (None, part.__name__):
            with tempfile.TemporaryDirectory() as folder:
                part(args.cli, Path(folder))


if __name__ == "__main__":
    main()
