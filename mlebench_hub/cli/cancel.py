from pathlib import Path

import mlebench_hub
from mlebench_hub.cli import options
from mlebench_hub.cli.options import argument
from mlebench_hub.cli.status import print_status


def cancel(
    group: Path = argument("GROUP...", "A run group's folder, or a run dir."),
    runs: list[str] | None = argument(
        "[RUNS...]", "Run ids, TASK[:SEED] or a status. Default: all runs.", default=None
    ),
    as_json: options.Json = False,
) -> None:
    """Stop the unfinished runs of run groups, from any node. Finished runs are kept."""
    from mlebench_hub.groups.folder import is_group  # pydantic would slow down --help

    words = runs or []
    others = [word for word in words if "_run-group_" in Path(word).name or is_group(Path(word))]
    selectors = [word for word in words if word not in others]
    print_status(mlebench_hub.cancel_runs([group, *others], selectors), as_json)
