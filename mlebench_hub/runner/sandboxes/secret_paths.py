"""Recognising labels, raw data and credentials by their paths. `label_search` reads content."""

import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from mlebench_hub import settings
from mlebench_hub.catalog.builtin import builtin_tasks
from mlebench_hub.common.files import real_path
from mlebench_hub.store.repos import SUFFIXES

CREDENTIALS = (
    *(".aws", ".azure", ".config/gcloud", ".config/gh", ".config/kaggle", ".docker"),
    *(".git-credentials", ".huggingface", ".kaggle", ".kube", ".netrc", ".ssh"),
)
SECRET_PATH_VARIABLES = (
    *("HF_DATASETS_CACHE", "HF_HOME", "HF_HUB_CACHE", "HF_TOKEN_PATH", "HF_XET_CACHE"),
    *("HUGGINGFACE_HUB_CACHE", "KAGGLE_CONFIG_DIR"),
)
# On a machine with several disks, any of these may be a link that leads out of the data dir.
LINK_PATTERNS = ("*", "*/raw", "*/*.zip", "*/prepared", "*/prepared/private")


def paths_with_secrets(hidden: Iterable[Path]) -> list[Path]:
    """The real paths of `hidden`, the Hub's caches and the user's credentials."""
    home = Path.home()
    paths = [home / name for name in CREDENTIALS]
    paths.append(Path(os.environ.get("XDG_CACHE_HOME") or home / ".cache", "huggingface"))
    paths += [Path(value).expanduser() for value in map(os.getenv, SECRET_PATH_VARIABLES) if value]
    for path in (*hidden, settings.data_dir()):
        paths.append(path)
        paths += [link for pattern in LINK_PATTERNS for link in _task_links(path, pattern)]
    return sorted({real_path(path) for path in paths if os.path.exists(path)})


def _task_links(path: Path, pattern: str) -> list[Path]:
    """Only links in task folders count. Others, such as one to weights, need not be hidden."""
    return [
        link
        for link in path.glob(pattern)
        if os.path.islink(link) and _is_task_folder(path / link.relative_to(path).parts[0])
    ]


def labels_by_name(path: Path) -> str | None:
    """Describe the labels that a path holds, if its name shows them, in any data dir."""
    name, parent = path.name, path.parent
    if name == "private" and (parent.name == "prepared" or parent.name in _task_ids()):
        return "a task's private labels"
    if name == "raw" and _is_task_folder(parent):
        return "a task's raw data"
    is_task = path.stem in _task_ids() or (path.stem == parent.name and _is_task_folder(parent))
    if path.suffix == ".zip" and is_task:
        return "a task's zip"
    if name.startswith("datasets--"):
        return "a dataset in a Hub cache"
    if name.endswith(SUFFIXES["private"]):
        return "a repo of labels"
    return None


def download_by_name(path: Path) -> str | None:
    """Recognise a task's zip, even a partial one, as a browser or a failed `prepare` names it."""
    name = re.fullmatch(r"(.+?)( ?\(\d+\)| copy( \d+)?)?\.zip([.-].*)?", path.name, re.IGNORECASE)
    is_task = name and (
        name[1].lower() in map(str.lower, _task_ids())
        or (name[1] == path.parent.name and _is_task_folder(path.parent))
    )
    return "a task's zip" if is_task else None


def _is_task_folder(folder: Path) -> bool:
    return folder.name in _task_ids() or os.path.isdir(folder / "prepared")


@cache
def _task_ids() -> frozenset[str]:
    return frozenset(task.id for task in builtin_tasks())
