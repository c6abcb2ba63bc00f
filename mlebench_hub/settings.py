"""Defaults that come from the environment."""

import os
from pathlib import Path

PathLike = str | os.PathLike[str]


def data_dir(given: PathLike | None = None) -> Path:
    """The data dir: as given, else MLEBENCH_HUB_DATA_DIR, else the reference's own default."""
    if chosen := given or os.environ.get("MLEBENCH_HUB_DATA_DIR"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path() / "mle-bench" / "data"


def default_repo() -> str | None:
    return os.environ.get("MLEBENCH_HUB_REPO") or None


def default_edition() -> str | None:
    return os.environ.get("MLEBENCH_HUB_EDITION", "").strip() or None


def default_task_dirs() -> list[Path]:
    folders = os.environ.get("MLEBENCH_HUB_TASK_DIR", "").split(os.pathsep)
    return [Path(folder) for folder in folders if folder]


def is_offline() -> bool:
    return os.environ.get("MLEBENCH_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on")
