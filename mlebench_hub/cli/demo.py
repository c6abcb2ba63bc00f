from pathlib import Path

import mlebench_hub
from mlebench_hub.cli.options import option


def demo(
    folder: Path | None = option("DIR", "A new folder. Default: a temporary one.", "--dir"),
) -> None:
    """Run the whole flow on three small tasks, offline."""
    mlebench_hub.run_demo(folder)
