from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import typer

import mlebench_hub
from mlebench_hub.audit.options import AuditOptions
from mlebench_hub.cli import options
from mlebench_hub.cli.console import print_error, print_json, say
from mlebench_hub.cli.options import argument, flag, keywords, option
from mlebench_hub.common.wording import pluralize

if TYPE_CHECKING:
    from mlebench_hub.report.findings import Audit, Excerpt

MAX_SHOWN_LINES = 8  # of a passage; the JSON and the HTML report have more


def audit(
    context: typer.Context,
    runs: Path = argument("GROUP", "A run group, or JSON Lines with code_path and logs_path."),
    tasks: options.Tasks = None,
    subsets: options.Subsets = None,
    task_list: options.TaskList = None,
    all_tasks: options.AllTasks = False,
    lite: options.Lite = False,
    notebooks: Path | None = option("DIR", "Compare the code with the notebooks in DIR/TASK/."),
    fetch_notebooks: bool = flag("First download Kaggle's top notebooks.", "--fetch-notebooks"),
    notebook_count: int = option(
        "N", "Number of notebooks to download per task.", default=AuditOptions.notebook_count
    ),
    threshold: float = option(
        "SHARE", "Flag code that is more similar than this.", default=AuditOptions.threshold
    ),
    model: str | None = option("NAME", "Let this language model check the rules."),
    base_url: str | None = option(
        "URL",
        "An OpenAI-compatible server. Default: OPENAI_BASE_URL. The key is OPENAI_API_KEY.",
    ),
    piece_size: int = option(
        "N", "Maximum characters of logs or code per request.", default=AuditOptions.piece_size
    ),
    output_dir: Path | None = option("DIR", "Where audit.json goes. Default: beside the runs."),
    data_dir: options.DataDir = None,
    task_dirs: options.TaskDirs = None,
    as_json: options.Json = False,
) -> None:
    """Flag copied code and broken rules in finished runs.

    Flags are for a person to review, and change neither a score nor the exit code. Exits with 1 if
    a line or a record cannot be read, or a download or the model fails.
    """
    result = mlebench_hub.audit_runs(**keywords(context))
    if as_json:
        print_json(result.model_dump(mode="json"))
    else:
        _print_flags(result)
        _print_summary(result)
    for error in result.errors:
        print_error(error)
    raise typer.Exit(1 if result.errors else 0)


def _print_flags(result: "Audit") -> None:
    for run in (run for run in result.runs if run.flags):
        say(_one_line(run.name))
        for found in run.flags:
            say(f"  {found.title}: {_one_line(found.message)}")
            for evidence in found.evidence:
                _print_excerpt(evidence)
                if evidence.matches:
                    _print_excerpt(evidence.matches, "matches ")
        say()


def _print_excerpt(excerpt: "Excerpt", prefix: str = "") -> None:
    if excerpt.line:
        say(f"    {prefix}{_one_line(excerpt.place)}")
    lines = excerpt.text.expandtabs(4).split("\n")
    shown = lines[:MAX_SHOWN_LINES] + ["..."] * (len(lines) > MAX_SHOWN_LINES)
    say("\n".join(f"    | {line}".rstrip() for line in shown))


def _print_summary(result: "Audit") -> None:
    from mlebench_hub.report.findings import check_title

    skipped = Counter((one.kind, one.reason) for run in result.runs for one in run.not_checked)
    if skipped:
        say("Not checked, or not in full")
        for (kind, reason), runs in skipped.items():
            say(f"  {check_title(kind)}, {pluralize(runs, 'run')}: {_one_line(reason)}")
        say()
    flagged = sum(bool(run.flags) for run in result.runs)
    say(f"{pluralize(len(result.runs), 'run')} audited, {flagged:,} flagged for review.")


def _one_line(text: str) -> str:
    return " ".join(text.split())
