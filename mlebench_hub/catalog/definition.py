"""From the `definition` that a repo or a data dir holds back to a task. It is not trusted."""

from dataclasses import replace
from typing import Any

from pydantic import PositiveInt, ValidationError

from mlebench_hub.catalog.builtin import builtin_tasks, subset_name
from mlebench_hub.catalog.config import Config
from mlebench_hub.catalog.custom import make_task
from mlebench_hub.catalog.task import Task
from mlebench_hub.common.wording import first_error
from mlebench_hub.errors import DataError, UsageError


class _StoredConfig(Config, frozen=True):
    top_score: float | None = None
    teams: PositiveInt | None = None


def task_of(task_id: str, definition: dict[str, Any] | None, origin: str) -> Task | None:
    """None if the task needs its folder. Raises `DataError` if the definition is not acceptable."""
    if not definition or "metric" not in definition:
        return None
    place, hint = f"The definition of {task_id} in {origin}", "Have the task pushed again."
    try:
        config = _StoredConfig.model_validate(definition)
        if not (config.data and config.kind):
            raise DataError(f"{place} names code, which is never run from there.", hint=hint)
        task = make_task(task_id, config, None, origin)
    except (ValidationError, UsageError) as error:
        cause = first_error(error) if isinstance(error, ValidationError) else error.message
        hint = f"Upgrade mlebench-hub, or else {hint.lower()}"
        raise DataError(f"{place} cannot be used ({cause.rstrip('.')}).", hint=hint) from None
    # What `--subset lite` means does not depend on what was pulled.
    taken = {name for builtin in builtin_tasks() for name in builtin.subsets}
    subsets = ("custom", *(name for name in map(subset_name, config.subsets) if name not in taken))
    has_best = config.top_score is not None and config.teams
    best = {"top_score": config.top_score, "teams": config.teams} if has_best else {}
    return replace(task, subsets=subsets, **best)  # type: ignore[arg-type]
