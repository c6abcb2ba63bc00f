"""Finding the reference's entries in JSON of any shape."""

import json
import re
from collections.abc import Iterator
from typing import Any

from mlebench_hub.catalog import Catalog

Entry = dict[str, Any]
Place = tuple[str, ...]  # the keys under which an entry is nested

ENTRY_KEYS = ("competition_id", "score", "gold_medal", "submission_exists", "valid_submission")
_NOT_BLANK = re.compile(r"\S")


def parse_values(text: str) -> Any:
    """One JSON value, or a list of them if several follow each other, as in JSON Lines."""
    decoder, values, end = json.JSONDecoder(), [], 0
    while start := _NOT_BLANK.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        values.append(value)
    if not values:
        raise ValueError("it is empty")
    return values if len(values) > 1 else values[0]


def find_reports(value: Any) -> Iterator[tuple[Place, Entry]]:
    """The grading reports in a value, in order. An entry outside of one is a report of its own."""
    waiting: list[tuple[Place, str | None, Any]] = [((), None, value)]
    while waiting:
        place, task, value = waiting.pop()
        if isinstance(value, list):
            waiting += [(place, task, item) for item in reversed(value)]
        elif not isinstance(value, dict):
            continue
        elif isinstance(value.get("competition_reports"), list):
            yield place, value
        elif _is_entry(value):
            task = value.get("competition_id") or task or _task_among(place)
            yield place, {"competition_reports": [value | {"competition_id": task}]}
        else:
            task = value.get("competition_id", task)
            waiting += [((*place, key), task, item) for key, item in reversed(value.items())]


def _is_entry(value: Entry) -> bool:
    """A summary may have the same keys, but it holds counts where an entry holds flags."""
    if isinstance(value.get("gold_medal"), bool):
        return True
    return "competition_id" in value and sum(key in value for key in ENTRY_KEYS) > 2


def _task_among(keys: Place) -> str | None:
    """In a mapping from tasks to entries, an entry need not repeat its task's id."""
    known = {task.id for task in Catalog().tasks} if keys else set()
    return next((key for key in keys if key.lower() in known), None)
