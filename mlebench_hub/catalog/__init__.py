"""What the tasks are: facts, subsets, thresholds and quirks. It imports no task's code."""

from mlebench_hub.catalog.lookup import Catalog
from mlebench_hub.catalog.medals import Thresholds
from mlebench_hub.catalog.task import Quirk, Task

__all__ = ["Catalog", "Quirk", "Task", "Thresholds"]
