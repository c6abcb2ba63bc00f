"""Graders without the reference's faults, each declared as its difference from the `v1` grader.

A task's repair has the module and the name that its grader has in `graders.tasks`. A task that is
not named here has no known fault.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.editions import in_edition
from mlebench_hub.catalog.task import V1
from mlebench_hub.errors import InvalidSubmission

if TYPE_CHECKING:
    from mlebench_hub.graders.grader import Grader


class MissingRepairColumns(InvalidSubmission):
    """The file misses columns that a repair needs, and that only the sample of `fixed` has.

    On `v1` data such a file is correct, so it gets `score`, and `note` says how that was computed.
    """

    def __init__(self, message: str, *, hint: str, score: float, note: str) -> None:
        super().__init__(message, hint=hint)
        self.score = score
        self.note = note


def has_repair(task: Task) -> bool:
    """Whether `find_repair` finds one, told from the catalog, so that no grader is imported."""
    return any(quirk.kind == "grader" and quirk.repair for quirk in in_edition(task, V1).quirks)


def find_repair(task: Task) -> "Grader | None":
    if task.custom:
        return None
    family, name = task.code.split(".")
    repair: Grader | None = getattr(import_module(f"{__name__}.{family}"), name.upper(), None)
    return repair
