from pathlib import Path

import mlebench_hub
from mlebench_hub.cli.options import option


def demo(
    folder: Path | None = option(
        "DIR", "Keep the demo's files in this new folder. Default: a temporary folder.", "--dir"
    ),
) -> None:
    """Run the whole flow on three small tasks, offline."""
    mlebench_hub.run_demo(folder)
