"""Which tasks and subsets a report is about."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from mlebench_hub.catalog import Catalog, Task
from mlebench_hub.catalog.builtin import subset_name
from mlebench_hub.catalog.task import FIXED
from mlebench_hub.report.inputs.reading import LoadedRuns
from mlebench_hub.report.inputs.runs import GradedRun

# The columns of the published leaderboard, whose "All" leaves out the seven dev tasks.
STANDARD = {"lite": "Lite", "medium": "Medium", "high": "High", "split75": "All"}
SYNONYMS = {"low": "lite", "all": "split75"}
LEADING = (*STANDARD, "bio8", "biomedical", "dev", "custom")
ON_REQUEST_ONLY = ("systemcard", *SYNONYMS)


@dataclass(frozen=True)
class Subset:
    name: str
    title: str
    tasks: list[str]


class Scope:
    """The catalog's tasks in the runs' edition, and as custom ones any others that they name."""

    def __init__(self, catalog: Catalog, *readings: LoadedRuns) -> None:
        self._catalog = catalog
        self._unknown: set[str] = set()
        self._touched: set[str] = set()
        runs = [run for reading in readings for run in reading.runs]
        runs_of = defaultdict(list)
        for run in runs:
            runs_of[run.competition_id.lower()].append(run)
        stand_in = [runs[0].model_copy(update={"data_edition": None})]  # for a task without a run
        self._tasks = {
            task.id.lower(): _as_run(task, runs_of.get(task.id.lower(), stand_in))
            for task in catalog.tasks
        }
        ungraded = [one.task for reading in readings for one in reading.ungraded if one.task]
        for name in (*(run.competition_id for run in runs), *ungraded):
            if (key := name.lower()) not in self._tasks:
                self._tasks[key] = _task_of(name, next(iter(runs_of[key]), None))
                self._unknown.add(name)
            self._touched.update(self._tasks[key].subsets)
        self._only_named = {name for name in self._unknown if not runs_of[name.lower()]}

    def task(self, name: str) -> Task:
        return self._tasks.get(name.strip().lower()) or self._catalog.get(name)

    def is_unknown(self, task: Task) -> bool:
        return task.id in self._unknown

    def is_custom(self, name: str) -> bool:
        return "custom" in self.task(name).subsets

    def respelled(self, run: GradedRun) -> GradedRun:
        """The run, with its task's id in the catalog's letter case."""
        return run.model_copy(update={"competition_id": self.task(run.competition_id).id})

    def subsets(self, tasks: Sequence[str], names: Sequence[str]) -> list[Subset]:
        """The named subsets and one of the named tasks; with neither, those that suit the runs."""
        spellings = [SYNONYMS.get(subset_name(name), subset_name(name)) for name in names]
        if not tasks and not names:
            spellings = self._default_names()
        chosen = [self._subset(name) for name in dict.fromkeys(spellings)]
        if ids := list(dict.fromkeys(self.task(name).id for name in tasks)):
            chosen.append(Subset("chosen-tasks", "Chosen tasks", ids))
        return chosen

    def subsets_within(self, tasks: Iterable[str]) -> list[Subset]:
        """The subsets that the tasks fill, led by one of them all if any is left over."""
        ids = sorted({self.task(task).id for task in tasks if task.lower() in self._tasks})
        filled = [subset for subset in self.subsets((), ()) if set(subset.tasks) <= set(ids)]
        if set(ids) <= {task for subset in filled for task in subset.tasks}:
            return filled
        return [*self.subsets(ids, ()), *filled]

    def tasks_of(self, subsets: Iterable[Subset]) -> list[Task]:
        ids = {task for subset in subsets for task in subset.tasks} - self._only_named
        return [self.task(task) for task in sorted(ids, key=str.lower)]

    def _default_names(self) -> list[str]:
        names = self._touched - set(ON_REQUEST_ONLY)
        if "split75" in names:
            names |= set(STANDARD)
        return [name for name in LEADING if name in names] + sorted(names - set(LEADING))

    def _subset(self, name: str) -> Subset:
        members = [task for task in self._tasks.values() if name in task.subsets]
        members = members or self._catalog.subset(name)  # refuses the name, with a suggestion
        categories = {subset_name(task.category or ""): task.category for task in members}
        title = STANDARD.get(name) or categories.get(name) or name.capitalize()
        return Subset(name, title, [task.id for task in members])


def has_fault(task: Task) -> bool:
    """Whether a medal on this task may come from a leak or from its grader."""
    return any(quirk.kind in ("leak", "grader") for quirk in task.quirks)


def _as_run(task: Task, runs: Sequence[GradedRun]) -> Task:
    """The task without the faults that were repaired for these runs, in its grader or its data."""
    has_fixed_grader = all(run.edition == FIXED for run in runs)
    has_fixed_data = all((run.edition_of_data(task) or run.edition) == FIXED for run in runs)
    quirks = tuple(
        quirk
        for quirk in task.quirks
        if not (quirk.repair and (has_fixed_grader if quirk.kind == "grader" else has_fixed_data))
    )
    return replace(task, quirks=quirks)


def _task_of(name: str, run: GradedRun | None) -> Task:
    thresholds, lower_is_better = (run.thresholds, run.is_lower_better) if run else (None, None)
    if lower_is_better is None:
        lower_is_better = thresholds is not None and thresholds.gold < thresholds.median
    return Task(
        id=name,
        name=name,
        summary="",
        metric="",
        lower_is_better=lower_is_better,
        answers="",
        sample_submission="",
        thresholds=thresholds,
        subsets=("custom",),
    )
