"""One validator for all the runs on a task's data, because its decoy answers can be large."""

import threading
from pathlib import Path
from weakref import WeakValueDictionary

from mlebench_hub.catalog import Task
from mlebench_hub.graders.blind import BlindValidator
from mlebench_hub.groups.plan import Setup
from mlebench_hub.groups.records import DataUsed

_in_use: WeakValueDictionary[str, BlindValidator] = WeakValueDictionary()
_building = threading.Lock()  # one at a time, as that takes several times the memory that stays


def shared_validator(task: Task, setup: Setup, data: DataUsed, public: Path) -> BlindValidator:
    """It lasts as long as a run holds it, and serves the other groups of a sweep too."""
    key = repr((task, task.custom, setup.data_dir, setup.edition, data))
    with _building:
        if (validator := _in_use.get(key)) is None:
            validator = _in_use[key] = BlindValidator(task, setup.data_dir, setup.edition, public)
        return validator
