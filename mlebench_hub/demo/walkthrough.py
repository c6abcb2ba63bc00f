"""The demo's steps. Each prints a real command, and then runs it."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from mlebench_hub.api.grading import grade_submission
from mlebench_hub.common.parallel import core_count
from mlebench_hub.demo.models import reference_models, write_submission
from mlebench_hub.demo.tasks import TARGETS, write_task_folders
from mlebench_hub.errors import MLEBenchHubError, UsageError
from mlebench_hub.runner.sandboxes import engine_for_trusted_agent
from mlebench_hub.settings import PathLike

FIRST = "--task-dir tasks --data-dir first-data"
SECOND = "--task-dir tasks --data-dir second-data"


def run_demo(folder: PathLike | None = None) -> Path:
    """Go through the whole flow on three small tasks, offline, printing each command.

    Args:
        folder: A new or empty folder to work in. Defaults to a temporary one.

    Returns:
        The path of the HTML report.

    Raises:
        MLEBenchHubError: The folder is not empty, or a step failed.
    """
    root = _empty_folder(folder)
    _say(f"Working in {root}, with no account and no network.")

    _heading("1. Three custom tasks, from data that scikit-learn bundles, are split once.")
    write_task_folders(root / "tasks")
    _run(root, f"prepare {FIRST}")

    _heading("2. No people competed, so each leaderboard holds the scores of reference models:")
    _say(f"{', '.join(reference_models('digits'))}.")
    for task in TARGETS:
        _write_leaderboard(root, task)
    _run(root, f"tasks --subset custom {FIRST}")

    _heading(
        "3. The tasks go to a data repo and a labels repo: folders here, or ORG/NAME on the Hub."
    )
    _run(root, f"push --repo ./repos/demo --private {FIRST}")

    _heading("4. A colleague pulls them into a data dir of their own.")
    _run(root, f"pull --repo ./repos/demo {SECOND}")

    _heading("5. The baseline agent trains a model on public/ alone, with two seeds per task.")
    limits = f"--n-seeds 2 --n-workers {min(core_count(), 6)} --time-limit 2m"
    _run(root, f"run --agent baseline --sandbox {_sandbox()} {limits} {SECOND}")
    group = next(root.glob("runs/*")).relative_to(root)

    _heading("6. The run ended by grading, which needs only the labels and can be done again.")
    _run(root, f"grade {group} {SECOND}")

    _heading("7. The grades become a medal report.")
    _run(root, f"report {group} {SECOND}")
    page = Path(shutil.copy(root / group / "report.html", root))
    _say(f"\nOpen {page} in a browser. The folders in tasks/ show how to add a task.")
    return page


def _sandbox() -> str:
    name, error = engine_for_trusted_agent()
    if error:
        _say(f"{error.message} So it runs as a plain process, which suits only a trusted agent.")
    return name


def _empty_folder(folder: PathLike | None) -> Path:
    root = Path(folder or tempfile.mkdtemp(prefix="mlebench-hub-demo-")).expanduser().absolute()
    root.mkdir(parents=True, exist_ok=True)
    if any(root.iterdir()):
        raise UsageError(f"{root} is not empty.", hint="Give the demo a new folder.")
    return root


def _write_leaderboard(root: Path, task: str) -> None:
    data_dir, folder = root / "first-data", root / "tasks" / task
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "submission.csv")
        for name, model in reference_models(task).items():
            write_submission(model, task, data_dir, path)
            grade = grade_submission(path, task, data_dir=data_dir, task_dirs=folder)
            rows.append({"reference_model": name, "score": grade.score})
    leaderboard = pd.DataFrame(rows).sort_values("score", ascending=grade.is_lower_better)
    leaderboard.to_csv(folder / "leaderboard.csv", index=False)


def _run(root: Path, arguments: str) -> None:
    _say(f"$ mlebench-hub {arguments}")
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("MLEBENCH_HUB_")
    }
    command = [sys.executable, "-m", "mlebench_hub", *arguments.split()]
    done = subprocess.run(command, cwd=root, env=environment | {"MLEBENCH_HUB_OFFLINE": "1"})
    if done.returncode:
        raise MLEBenchHubError("The demo stopped at that command.", hint="Its message says why.")


def _heading(text: str) -> None:
    _say(f"\n{text}")


def _say(text: str) -> None:
    print(text, flush=True)
