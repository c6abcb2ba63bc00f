"""The command line: one small module per command, which parses, calls the API and prints."""

import atexit
import gc
import os
import sys
from copy import copy
from typing import Annotated

import typer

import mlebench_hub
from mlebench_hub.cli import (
    agent,
    audit,
    cancel,
    compare,
    demo,
    doctor,
    grade,
    info,
    logs,
    prepare,
    pull,
    push,
    repeats,
    report,
    run,
    status,
    tasks,
    verify,
)
from mlebench_hub.cli.console import logging_to_terminal, print_error
from mlebench_hub.common.progress import showing_bars
from mlebench_hub.errors import UsageError, explain

INTERRUPTED = 130
OBJECTS_BETWEEN_COLLECTIONS = 100_000

app = typer.Typer(
    name="mlebench-hub",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

COMMANDS = (
    demo.demo,
    tasks.tasks,
    info.info,
    prepare.prepare,
    verify.verify,
    push.push,
    pull.pull,
    run.run,
    status.status,
    logs.logs,
    cancel.cancel,
    grade.grade,
    grade.grade_sample,
    grade.validate,
    report.report,
    compare.compare,
    audit.audit,
    doctor.doctor,
)
for command in COMMANDS:
    app.command()(command)
app.add_typer(agent.app, name="agent")
for registered in (*app.registered_commands, *agent.app.registered_commands):
    registered.cls = repeats.Command


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"mlebench-hub {mlebench_hub.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Prepare MLE-bench once, share it through private repos, and grade offline."""


def _app_for(arguments: list[str]) -> typer.Typer:
    """Typer builds all its commands before it parses, so it gets only the one that is named."""
    for command, registered in zip(COMMANDS, app.registered_commands, strict=True):
        if arguments[:1] == [command.__name__.replace("_", "-")]:
            only = copy(app)
            only.registered_commands, only.registered_groups = [registered], []
            return only
    return app


def _set_up_process() -> None:
    """Settings of the whole process, which the library itself must leave alone."""
    # We have our own bars, and the Hub client's warnings can quote signed addresses.
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if sys.platform == "linux":  # as quick as Arrow's default allocator, in a fifth less memory
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "jemalloc")
    # Importing pandas makes a great many objects, which the collector would scan again and again.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def main() -> None:
    """Run a command. This is the one place where an error becomes a message and an exit code."""
    _set_up_process()
    try:
        with logging_to_terminal(), showing_bars():
            _app_for(sys.argv[1:])(prog_name="mlebench-hub")
    except (SystemExit, KeyboardInterrupt) as ending:
        if getattr(ending, "code", INTERRUPTED) != INTERRUPTED:
            raise
        is_run = sys.argv[1:2] == ["run"]  # which has just said how to resume
        if sys.argv[1:2] != ["logs"]:  # where Ctrl-C is the usual way out
            print_error(f"Interrupted.{'' if is_run else ' Run the command again to go on.'}")
        sys.exit(INTERRUPTED)
    except Exception as error:
        print_error(str(explain(error)))
        sys.exit(2 if isinstance(error, UsageError) else 1)
