"""Custom tasks: a folder with a `task.toml`, a recipe and perhaps a metric and a leaderboard."""

import re
import sys
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, ValidationError, field_validator

from mlebench_hub.catalog.builtin import subset_name
from mlebench_hub.catalog.leaderboard import read_leaderboard
from mlebench_hub.catalog.medals import Thresholds, is_better
from mlebench_hub.catalog.task import Task
from mlebench_hub.common.files import read_user_text
from mlebench_hub.common.wording import first_error, quote
from mlebench_hub.errors import UsageError

CONFIG_NAME = "task.toml"
TASK_ID = r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}"
RESERVED_IDS = ("manifests", "tables")  # folders of the repo format

# The metrics that a config may name, and whether lower is better.
NAMED_METRICS = {
    **dict.fromkeys(["accuracy", "macro_f1", "roc_auc", "quadratic_kappa", "pearson"], False),
    **dict.fromkeys(["log_loss", "mae", "rmse", "rmsle"], True),
}


def _path_under(*sides: str) -> AfterValidator:
    def check(path: str) -> str:
        if not re.fullmatch(rf"({'|'.join(sides)})/\w[\w. -]*", path):
            raise ValueError(f"must be a file directly in {'/ or '.join(sides)}/")
        return path

    return AfterValidator(check)


class Config(
    BaseModel, frozen=True, extra="forbid", str_strip_whitespace=True, allow_inf_nan=False
):
    format_version: Annotated[int, Field(le=1)] = 1
    id: str | None = None
    name: str | None = None
    summary: str = ""
    license: str | None = None
    id_column: str = "id"
    group_column: str | None = None
    targets: Annotated[list[str], Field(min_length=1)]
    metric: str
    lower_is_better: bool | None = None
    thresholds: Thresholds | None = None
    subsets: list[str] = []
    recipe: str = "recipe.py:prepare"
    recipe_revision: int = 1
    answers: Annotated[str, _path_under("private")] = "private/test.csv"
    sample_submission: Annotated[str, _path_under("public", "private")] = (
        "public/sample_submission.csv"
    )

    @field_validator("targets", "subsets", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @field_validator("metric")
    @classmethod
    def _named_or_function(cls, metric: str) -> str:
        if ".py:" in metric:
            return metric
        name = subset_name(metric).replace("-", "_")
        if name not in NAMED_METRICS:
            raise ValueError(f"must be one of {', '.join(NAMED_METRICS)}, or FILE.py:FUNCTION")
        return name


@dataclass(frozen=True)
class CustomTask:
    folder: Path
    config: Config

    def function(self, reference: str) -> Callable[..., Any]:
        """Import `FILE.py:FUNCTION` from the task's folder: the only user code that we run."""
        file, _, name = reference.partition(":")
        path = self.folder / file
        spec = spec_from_file_location(f"mlebench_hub_custom_{abs(hash(path))}", path)
        if not path.is_file() or spec is None:
            raise UsageError(f"There is no Python file {path}.", hint=f"Check {CONFIG_NAME}.")
        module = sys.modules[spec.name] = module_from_spec(spec)
        try:
            # Python's cache of bytecode can miss an edit that keeps the file's size.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except Exception as error:
            message = f"{path} cannot be imported: {type(error).__name__}: {error}."
            raise UsageError(message, hint="Fix that file.") from error
        function: Callable[..., Any] | None = getattr(module, name or "prepare", None)
        if not callable(function):
            raise UsageError(f"{path} has no function {quote(name or 'prepare')}.", hint="Add it.")
        return function


def read_task_dir(folder: Path) -> list[Task]:
    """The task in a folder, or else the tasks in its subfolders. None of their code is run."""
    folder = folder.expanduser().resolve()
    configs = list(folder.glob(CONFIG_NAME)) or sorted(folder.glob(f"*/{CONFIG_NAME}"))
    if not configs:
        raise UsageError(
            f"There is no {CONFIG_NAME} in {folder} or its subfolders.",
            hint="Give --task-dir the folder of a custom task; see docs/custom-tasks.md.",
        )
    return [_read_task(path) for path in configs]


def _read_task(path: Path) -> Task:
    config = _read_config(path)
    task_id = config.id or path.parent.name
    if not re.fullmatch(TASK_ID, task_id) or task_id.lower() in RESERVED_IDS:
        raise UsageError(
            f"{quote(task_id)} cannot be a task's id.",
            hint=f"Set `id` in {path} to another name, of letters, digits, - and _.",
        )
    lower_is_better = _lower_is_better(config, path)
    leaderboard = path.with_name("leaderboard.csv")
    scores = read_leaderboard(leaderboard) if leaderboard.exists() else []
    scores.sort(reverse=not lower_is_better)
    if config.thresholds:
        _check_order(config.thresholds, lower_is_better, path)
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
        custom=CustomTask(path.parent, config),
    )


def _read_config(path: Path) -> Config:
    try:
        return Config.model_validate(tomllib.loads(read_user_text(path)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}.", hint="Fix that line.") from None
    except ValidationError as error:
        hint = "docs/custom-tasks.md lists the keys."
        raise UsageError(f"{path} is wrong at {first_error(error)}.", hint=hint) from None


def _lower_is_better(config: Config, path: Path) -> bool:
    lower_is_better = NAMED_METRICS.get(config.metric, config.lower_is_better)
    if lower_is_better is None:
        raise UsageError(
            f"{path} does not say whether lower or higher is better for its metric.",
            hint="Add `lower_is_better = true` or `lower_is_better = false`.",
        )
    if config.lower_is_better not in (None, lower_is_better):
        message = f"`lower_is_better` in {path} contradicts the metric {config.metric}."
        raise UsageError(message, hint="Remove that line.")
    return lower_is_better


def _check_order(thresholds: Thresholds, lower_is_better: bool, path: Path) -> None:
    neighbours = [(thresholds.silver, thresholds.gold), (thresholds.bronze, thresholds.silver)]
    if any(is_better(lesser, greater, lower_is_better) for lesser, greater in neighbours):
        raise UsageError(
            f"The thresholds in {path} are out of order for its metric.",
            hint="Make gold the hardest to reach and bronze the easiest.",
        )
