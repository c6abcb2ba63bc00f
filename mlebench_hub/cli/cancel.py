import mlebench_hub
from mlebench_hub.cli import options
from mlebench_hub.cli.options import argument
from mlebench_hub.cli.status import Group, print_status


def cancel(
    group: Group,
    runs: list[str] | None = argument(
        "[RUNS...]", "Ids, TASK[:SEED] or a status. Default: all.", default=None
    ),
    as_json: options.Json = False,
) -> None:
    """Stop a run group's unfinished runs, from any node. Finished runs are kept."""
    print_status(mlebench_hub.cancel_runs(group, runs or ()), as_json)
