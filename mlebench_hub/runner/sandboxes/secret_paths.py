"""What an agent must never see: labels, the files that they come from, and credentials."""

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
SECRET_PLACE_VARIABLES = (
    *("HF_DATASETS_CACHE", "HF_HOME", "HF_HUB_CACHE", "HF_TOKEN_PATH", "HF_XET_CACHE"),
    *("HUGGINGFACE_HUB_CACHE", "KAGGLE_CONFIG_DIR"),
)
# A lab with several disks makes any of these a link that leads out of the data dir.
LINKED_PARTS = ("*", "*/raw", "*/*.zip", "*/prepared", "*/prepared/private")


def secret_places(hidden: Iterable[Path]) -> list[Path]:
    """The real paths of `hidden`, the Hub's caches and the user's credentials."""
    home = Path.home()
    places = [home / name for name in CREDENTIALS]
    places.append(Path(os.environ.get("XDG_CACHE_HOME") or home / ".cache", "huggingface"))
    places += [
        Path(value).expanduser() for name in SECRET_PLACE_VARIABLES if (value := os.getenv(name))
    ]
    for place in (*hidden, settings.data_dir()):
        places.append(place)
        places += [part for parts in LINKED_PARTS for part in _linked_parts(place, parts)]
    return sorted({real_path(place) for place in places if os.path.exists(place)})


def _linked_parts(place: Path, pattern: str) -> list[Path]:
    """Only tasks' links count: others, such as one to pretrained weights, hide nothing."""
    return [
        part
        for part in place.glob(pattern)
        if os.path.islink(part) and _is_task_folder(place / part.relative_to(place).parts[0])
    ]


def labels_at(path: Path) -> str | None:
    """What a path is, if its name shows that it holds labels, whichever data dir it is part of."""
    name, parent = path.name, path.parent
    if name == "private" and (parent.name == "prepared" or parent.name in _task_ids()):
        return "a task's private labels"
    if name == "raw" and _is_task_folder(parent):
        return "a task's raw data"
    if path.suffix == ".zip" and (
        path.stem in _task_ids() or (path.stem == parent.name and _is_task_folder(parent))
    ):
        return "a task's zip"
    if "_run-group_" in name:
        return "a run group"
    if name.startswith("datasets--"):
        return "a dataset in a Hub cache"
    if name.endswith(SUFFIXES["private"]):
        return "a repo of labels"
    return None


def download_at(path: Path) -> str | None:
    """A task's zip as a browser or a failed `prepare` names it, which may be cut short."""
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
