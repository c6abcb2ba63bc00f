from typing import Annotated

import typer

import mlebench_hub
from mlebench_hub.cli import options
from mlebench_hub.cli.status import Group, print_status


def cancel(
    group: Group,
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RUNS...]", help="Ids, TASK[:SEED] or a status. Default: all."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Stop a run group's unfinished runs, from any node. Finished runs are kept."""
    print_status(mlebench_hub.cancel_runs(group, runs or ()), as_json)
