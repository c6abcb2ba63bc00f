from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import mlebench_hub
from mlebench_hub.audit.options import AuditOptions
from mlebench_hub.cli import options
from mlebench_hub.cli.console import print_error, print_json, say
from mlebench_hub.common.wording import pluralize

if TYPE_CHECKING:
    from mlebench_hub.report.findings import Audit, Excerpt

MAX_SHOWN_LINES = 8  # of a passage; the JSON and the HTML report have more


def audit(
    runs: Annotated[
        Path,
        typer.Argument(
            metavar="GROUP", help="A run group, or JSON Lines with code_path and logs_path."
        ),
    ],
    task: options.Tasks = None,
    subset: options.Subsets = None,
    notebooks: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Compare the code with the notebooks in DIR/TASK/."),
    ] = None,
    fetch_notebooks: Annotated[
        bool, typer.Option("--fetch-notebooks", help="First download Kaggle's top notebooks.")
    ] = False,
    notebook_count: Annotated[
        int, typer.Option(metavar="N", help="Number of notebooks to download per task.")
    ] = AuditOptions.notebook_count,
    threshold: Annotated[
        float, typer.Option(metavar="SHARE", help="Flag code that is more similar than this.")
    ] = AuditOptions.threshold,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Let this language model check the rules.")
    ] = None,
    base_url: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Its OpenAI-compatible address. Default: OPENAI_BASE_URL. Key: OPENAI_API_KEY.",
        ),
    ] = None,
    piece_size: Annotated[
        int, typer.Option(metavar="N", help="Maximum characters of logs or code per request.")
    ] = AuditOptions.piece_size,
    output_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where audit.json goes. Default: beside the runs."),
    ] = None,
    data_dir: options.DataDir = None,
    task_dir: options.TaskDirs = None,
    as_json: options.Json = False,
) -> None:
    """Flag copied code and broken rules in finished runs.

    Flags are for a person to review, and change neither a score nor the exit code. Exits with 1 if
    a line or a record cannot be read, or a download or the model fails.
    """
    result = mlebench_hub.audit_runs(
        runs,
        tasks=task or (),
        subsets=subset or (),
        notebooks=notebooks,
        fetch_notebooks=fetch_notebooks,
        notebook_count=notebook_count,
        threshold=threshold,
        model=model,
        base_url=base_url,
        piece_size=piece_size,
        output_dir=output_dir,
        data_dir=data_dir,
        task_dirs=task_dir or (),
    )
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
        for flag in run.flags:
            say(f"  {flag.title}: {_one_line(flag.message)}")
            for evidence in flag.evidence:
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
