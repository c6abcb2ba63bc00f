"""Filling a folder with a task's most-voted Kaggle notebooks."""

import logging
import re
from functools import partial
from pathlib import Path

from mlebench_hub import settings
from mlebench_hub.catalog import Task
from mlebench_hub.common.files import write_atomically
from mlebench_hub.common.wording import pluralize, quote
from mlebench_hub.errors import RepoError, explain
from mlebench_hub.prepare.kaggle_client import Kaggle
from mlebench_hub.prepare.kaggle_errors import NotAvailable

log = logging.getLogger(__name__)

SCRIPT_SUFFIXES = {"r": ".R", "rmarkdown": ".Rmd", "julia": ".jl"}


def fetch_notebooks(tasks: list[Task], folder: Path, count: int) -> dict[str, str]:
    """Fill `<folder>/<task>/`. Returns an error for each task whose notebooks are incomplete."""
    kaggle, errors = Kaggle(), {}
    for task in tasks:
        try:
            _fetch_missing(kaggle, task, folder / task.id, count)
        except Exception as error:
            errors[task.id] = f"Not all notebooks of {task.id} were fetched. {explain(error)}"
    return errors


def _fetch_missing(kaggle: Kaggle, task: Task, folder: Path, count: int) -> None:
    """Each notebook is saved as `<author>__<name>.<suffix>`."""
    if settings.is_offline():
        raise RepoError("MLEBENCH_HUB_OFFLINE is set.", hint="Unset it.")
    present = {path.stem for path in folder.glob("*")}
    fetched = 0
    for name in kaggle.with_retries(partial(kaggle.most_voted_notebooks, task, count)):
        stem = re.sub(r"[^\w-]", "__", name, flags=re.ASCII)[:200]
        if stem in present:
            continue
        try:
            notebook = kaggle.with_retries(partial(kaggle.notebook, name))
        except NotAvailable as error:
            log.warning("%s: %s is left out. %s", task.id, quote(name), error.message)
            continue
        suffix = SCRIPT_SUFFIXES.get(notebook.language, ".py") if notebook.is_script else ".ipynb"
        write_atomically(folder / f"{stem}{suffix}", notebook.source.encode(errors="replace"))
        fetched += 1
    log.info("%s: fetched %s into %s", task.id, pluralize(fetched, "notebook"), folder)
