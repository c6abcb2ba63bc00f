"""Runs AIDE on the task, and submits each solution that is its best so far.

It drives the fork that the image holds, and also PyPI's `aideml`, which knows no time budget.
"""

import multiprocessing
import os
import shutil
import sys
from pathlib import Path
from typing import Any

try:
    from aide import backend, run
    from aide.utils import data_preview
    from aide.utils.config import AgentConfig
except ImportError as error:
    sys.exit(
        f"AIDE cannot be loaded by {sys.executable}: {error}. Run it in the image from "
        "`mlebench-hub agent build aide`, or set AIDE_PYTHON in its env_vars."
    )

DATA = Path(os.environ.get("DATA_DIR", "/home/data"))
SUBMISSION = Path(os.environ.get("SUBMISSION_DIR", "/home/submission"))
LOGS = Path(os.environ.get("LOGS_DIR", "/home/logs"))
CODE = Path(os.environ.get("CODE_DIR", "/home/code"))
AGENT = Path(os.environ.get("AGENT_DIR", "/home/agent"))
RULES = Path(os.environ.get("INSTRUCTIONS_FILE", "/home/instructions.txt"))

IS_FORK = "time_limit" in AgentConfig.__annotations__
OUTPUT = "submission" if IS_FORK else "working"  # where AIDE tells its solutions to write

save_journal = run.save_run
preview_json = data_preview.preview_json


def main() -> None:
    seconds = int(float(os.environ.get("TIME_LIMIT_SECS", "86400")))
    task = LOGS / "task.md"
    task.write_text(task_text(seconds), encoding="utf-8")
    sys.argv[1:1] = [
        f"data_dir={DATA}",
        f"desc_file={task}",
        f"log_dir={LOGS}",
        f"workspace_dir={AGENT / 'workspaces'}",
        "exp_name=aide",
        "copy_data=False",
        f"agent.time_limit={seconds}" if IS_FORK else "generate_report=False",
    ]
    if server := os.environ.get("OPENAI_BASE_URL"):
        # Left alone, both choose a provider by the model's name, and would send the key there.
        backend.determine_provider = lambda model: "openai"
        backend.backend_openai.OPENAI_BASE_URL = server
    run.save_run = after_step
    data_preview.preview_json = preview_any_json
    try:
        run.run()
    finally:
        # After an error, Python would wait for AIDE's idle interpreter until the time limit.
        for child in multiprocessing.active_children():
            child.kill()


def task_text(seconds: int) -> str:
    """The rules and the task, with AIDE's paths: a solution must not submit by itself."""
    rules, description = (
        path.read_text("utf-8", "replace") if path.is_file() else ""
        for path in (RULES, DATA / "description.md")
    )
    rules = rules.replace(str(SUBMISSION), f"./{OUTPUT}").replace(str(DATA), "./input")
    return f"{rules}\n\nAll attempts together have {seconds / 3600:.3g} hours.\n\n{description}"


def preview_any_json(path: Path, name: str) -> str:
    """PyPI's AIDE would crash on the tasks whose .json files hold JSON Lines."""
    try:
        return str(preview_json(path, name))
    except ValueError:
        return f"-> {name} is not one JSON document. It may have one object on each line."


def after_step(config: Any, journal: Any) -> None:
    latest = journal.nodes[-1]
    predictions = Path(config.workspace_dir) / OUTPUT / "submission.csv"
    if journal.get_best_node() is latest and predictions.is_file():
        partial = shutil.copyfile(predictions, SUBMISSION / "submission.partial")
        partial.replace(SUBMISSION / "submission.csv")
        (CODE / "solution.py").write_text(latest.code, encoding="utf-8")
    predictions.unlink(missing_ok=True)  # or it could pass for the next solution's
    save_journal(config, journal)


if __name__ == "__main__":
    main()
