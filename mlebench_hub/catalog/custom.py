"""Custom tasks: a folder with a `task.toml`, and perhaps a recipe, a metric and a leaderboard."""

import re
import sys
import tomllib
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mlebench_hub.catalog.builtin import subset_name
from mlebench_hub.catalog.config import Config, DataSection
from mlebench_hub.catalog.leaderboard import read_leaderboard
from mlebench_hub.catalog.medals import Thresholds, is_better
from mlebench_hub.catalog.metrics import NAMED_METRICS
from mlebench_hub.catalog.task import Task
from mlebench_hub.common.files import read_user_text
from mlebench_hub.common.wording import did_you_mean, first_error, quote
from mlebench_hub.errors import UsageError

CONFIG_NAME = "task.toml"
TASK_ID = r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}"
RESERVED_IDS = ("manifests", "tables")  # folders of the repo format


@dataclass(frozen=True)
class CustomTask:
    folder: Path | None  # None for a task that a repo or a data dir defines
    config: Config

    def require_folder(self) -> Path:
        if self.folder is None:
            raise UsageError(
                "This needs the folder of the task, with its raw data.",
                hint="Name it with --task-dir, or get the prepared task with `mlebench-hub pull`.",
            )
        return self.folder

    def place_of(self, error: BaseException) -> str | None:
        """The last line of the task's own code that an error passed, as `FILE, line N`."""
        places = [(one.filename, one.lineno) for one in traceback.extract_tb(error.__traceback__)]
        if isinstance(error, SyntaxError) and error.filename:
            places.append((error.filename, error.lineno))
        for file, line in reversed(places):
            is_installed = "site-packages" in Path(file).parts  # in a venv inside the folder
            if self.folder and Path(file).is_relative_to(self.folder) and not is_installed:
                return f"{Path(file).relative_to(self.folder)}, line {line}"
        return None

    def own_error(self, error: BaseException, reference: str = "") -> UsageError:
        """A mistake in the task's code, with the file, the line and the error.

        `reference` is the `FILE.py:FUNCTION` that was called, in case the call itself failed.
        """
        text = error.msg if isinstance(error, SyntaxError) else str(error)
        cause = ": ".join(filter(None, [type(error).__name__, " ".join(text.split())[:500]]))
        place = self.require_folder() / (self.place_of(error) or reference.partition(":")[0])
        return UsageError(f"{place}: {cause.rstrip('.')}.", hint="Fix that line.")

    def function(self, reference: str) -> Callable[..., Any]:
        """Import `FILE.py:FUNCTION` from the task's folder: the only user code that we run."""
        file, _, name = reference.partition(":")
        path = self.require_folder() / file
        spec = spec_from_file_location(f"mlebench_hub_custom_{abs(hash(path))}", path)
        if not path.is_file() or spec is None:
            hint = f"Check {CONFIG_NAME}. A task without a recipe needs a section [data] there."
            raise UsageError(f"There is no Python file {path}.", hint=hint)
        module = sys.modules[spec.name] = module_from_spec(spec)
        try:
            # Python's cache of bytecode can miss an edit that keeps the file's size.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            raise self.own_error(error) from error
        function: Callable[..., Any] | None = getattr(module, name or "prepare", None)
        if not callable(function):
            raise UsageError(f"{path} has no function {quote(name or 'prepare')}.", hint="Add it.")
        return function


def make_task(task_id: str, config: Config, folder: Path | None, origin: object) -> Task:
    """`origin` is where the config is written, for messages."""
    if not re.fullmatch(TASK_ID, task_id) or task_id.lower() in RESERVED_IDS:
        raise UsageError(
            f"{quote(task_id)} cannot be a task's id.",
            hint=f"Set `id` in {origin} to another name, of letters, digits, - and _.",
        )
    lower_is_better = _lower_is_better(config, origin)
    leaderboard = folder and folder / "leaderboard.csv"
    scores = read_leaderboard(leaderboard) if leaderboard and leaderboard.exists() else []
    scores.sort(reverse=not lower_is_better)
    if config.thresholds:
        _check_order(config.thresholds, lower_is_better, origin)
    return Task(
        id=task_id,
        name=config.name or task_id,
        summary=config.summary,
        metric=config.metric,
        lower_is_better=lower_is_better,
        answers=config.answers,
        sample_submission=config.sample_submission,
        thresholds=config.thresholds or (Thresholds.from_leaderboard(scores) if scores else None),
        top_score=scores[0] if scores else None,
        teams=len(scores) or None,
        subsets=("custom", *map(subset_name, config.subsets)),
        recipe_revision=config.recipe_revision,
        custom=CustomTask(folder, config),
    )


def read_task(path: Path) -> Task:
    config = _read_config(path)
    return make_task(config.id or path.parent.name, config, path.parent, path)


def _read_config(path: Path) -> Config:
    try:
        return Config.model_validate(tomllib.loads(read_user_text(path)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = "Fix that line. Put text in straight quotes, and write paths with /."
        raise UsageError(f"{path} is not valid TOML: {error}.", hint=hint) from None
    except ValidationError as error:
        hint = next(_misplaced_keys(error), "docs/custom-tasks.md lists the keys.")
        raise UsageError(f"{path} is wrong at {first_error(error)}.", hint=hint) from None


def _misplaced_keys(error: ValidationError) -> Iterator[str]:
    """In TOML, every key below the line `[data]` belongs to that section."""
    keys = (str(one["loc"][-1]) for one in error.errors() if one["type"] == "extra_forbidden")
    for key in keys:
        if key in Config.model_fields:
            yield f"Move `{key}` above the line [data]."
        elif key in DataSection.model_fields:
            yield f"Put `{key}` below a line [data]."
        elif meant := did_you_mean(key, [*Config.model_fields, *DataSection.model_fields]):
            yield f"There is no key {quote(key)}. {meant}"


def _lower_is_better(config: Config, origin: object) -> bool:
    named = NAMED_METRICS.get(config.metric)
    lower_is_better = named.lower_is_better if named else config.lower_is_better
    if lower_is_better is None:
        raise UsageError(
            f"{origin} does not say whether lower or higher is better for its metric.",
            hint="Add `lower_is_better = true` or `lower_is_better = false`.",
        )
    if config.lower_is_better not in (None, lower_is_better):
        message = f"`lower_is_better` in {origin} contradicts the metric {config.metric}."
        raise UsageError(message, hint="Remove that line.")
    return lower_is_better


def _check_order(thresholds: Thresholds, lower_is_better: bool, origin: object) -> None:
    neighbours = [(thresholds.silver, thresholds.gold), (thresholds.bronze, thresholds.silver)]
    if any(is_better(lesser, greater, lower_is_better) for lesser, greater in neighbours):
        raise UsageError(
            f"The thresholds in {origin} are out of order for its metric.",
            hint="Make gold the hardest to reach and bronze the easiest.",
        )
