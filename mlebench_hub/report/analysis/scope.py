"""Which tasks and subsets a report is about."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from mlebench_hub import settings
from mlebench_hub.catalog import Catalog, Task
from mlebench_hub.catalog.builtin import subset_name
from mlebench_hub.catalog.task import FIXED
from mlebench_hub.common.wording import pluralize
from mlebench_hub.datadir.definitions import tasks_defined_in
from mlebench_hub.errors import DataError
from mlebench_hub.report.inputs.reading import LoadedRuns
from mlebench_hub.report.inputs.runs import GradedRun
from mlebench_hub.report.model import RESUME_HINT

# The columns of the published leaderboard, whose "All" leaves out the seven dev tasks.
STANDARD = {"lite": "Lite", "medium": "Medium", "high": "High", "split75": "All"}
SYNONYMS = {"low": "lite", "all": "split75"}
SHOWN_FIRST = (*STANDARD, "bio8", "biomedical", "dev", "custom")
ON_REQUEST_ONLY = ("systemcard", *SYNONYMS)


@dataclass(frozen=True, eq=False)
class Subset:
    name: str
    title: str
    tasks: Sequence[Task]

    @property
    def ids(self) -> list[str]:
        return [task.id for task in self.tasks]


class Scope:
    """The catalog's tasks in the runs' edition. Any other task that a run names is custom."""

    def __init__(self, *sides: LoadedRuns) -> None:
        self._catalog = Catalog(dict.fromkeys(path for side in sides for path in side.task_dirs))
        runs = [run for side in sides for run in side.runs]
        if not runs:
            raise DataError("Every run was lost to the environment.", hint=RESUME_HINT)
        runs_of: defaultdict[str, list[GradedRun]] = defaultdict(list)
        for run in runs:
            runs_of[run.competition_id.lower()].append(run)
        self._catalog.include(_defined_by_data_dirs(sides, self._catalog))
        # A task without a run is taken to be in the edition of the first run's grader.
        default = [runs[0].model_copy(update={"data_edition": None})]
        self._tasks = {
            task.id.lower(): _without_repaired_quirks(task, runs_of.get(task.id.lower(), default))
            for task in self._catalog.tasks
        }
        self.unknown: set[str] = set()  # the ids that are not in the catalog
        self._used_subsets: set[str] = set()
        ungraded = [one.task for side in sides for one in side.ungraded if one.task]
        for name in (*(run.competition_id for run in runs), *ungraded):
            if (key := name.lower()) not in self._tasks:
                self._tasks[key] = _unknown_task(name, next(iter(runs_of[key]), None))
                self.unknown.add(name)
            self._used_subsets.update(self._tasks[key].subsets)
        lost = {one.task for side in sides for one in side.ungraded if one.is_lost}
        self._unknown_without_run = {
            name for name in self.unknown - lost if not runs_of[name.lower()]
        }

    def task(self, name: str) -> Task:
        return self._tasks.get(name.strip().lower()) or self._catalog.get(name)

    def subsets(self, tasks: Sequence[str], names: Sequence[str]) -> list[Subset]:
        """The named subsets, and one of the named tasks. By default, the subsets that have runs."""
        wanted = [SYNONYMS.get(name, name) for name in map(subset_name, names)]
        if not tasks and not names:
            used = self._used_subsets - set(ON_REQUEST_ONLY)
            used |= set(STANDARD) if "split75" in used else set()
            wanted = [name for name in SHOWN_FIRST if name in used] + sorted(used)
        chosen = [self._subset(name) for name in dict.fromkeys(wanted)]
        if by_id := {task.id: task for task in map(self.task, tasks)}:
            chosen.append(Subset("chosen-tasks", "Chosen tasks", list(by_id.values())))
        return chosen

    def subsets_within(self, tasks: Iterable[str]) -> list[Subset]:
        """The subsets that the tasks fill. If a task is left over, one of all tasks comes first."""
        ids = {self.task(task).id for task in tasks if task.lower() in self._tasks}
        filled = [subset for subset in self.subsets((), ()) if ids.issuperset(subset.ids)]
        left_over = ids.difference(*(subset.ids for subset in filled))
        return [*self.subsets(sorted(ids), ()), *filled] if left_over else filled

    def union(self, ids: Iterable[str], known: Sequence[Subset]) -> Subset:
        """A subset of these tasks. It is one of `known`, if that has exactly the same tasks."""
        tasks = [self.task(task) for task in sorted(set(ids), key=str.lower)]
        same = (subset for subset in known if set(subset.ids) == {task.id for task in tasks})
        return next(same, Subset("overall", pluralize(len(tasks), "task"), tasks))

    def tasks_of(self, subsets: Iterable[Subset]) -> list[Task]:
        ids = {task for subset in subsets for task in subset.ids} - self._unknown_without_run
        return [self.task(task) for task in sorted(ids, key=str.lower)]

    def _subset(self, name: str) -> Subset:
        members = [task for task in self._tasks.values() if name in task.subsets]
        members = members or self._catalog.subset(name)  # refuses the name, with a suggestion
        categories = {subset_name(task.category or ""): task.category for task in members}
        title = STANDARD.get(name) or categories.get(name) or name.capitalize()
        return Subset(name, title, members)


def _defined_by_data_dirs(sides: Sequence[LoadedRuns], catalog: Catalog) -> list[Task]:
    """Only those that have runs, or whatever else was pulled would count as not run."""
    named = {run.competition_id.lower() for side in sides for run in side.runs}
    named |= {one.task.lower() for side in sides for one in side.ungraded if one.task}
    if all(name in catalog for name in named):
        return []
    used = (path for side in sides for path in (*side.data_dirs, settings.data_dir(side.data_dir)))
    defined = (task for path in dict.fromkeys(used) for task in tasks_defined_in(path, catalog))
    return [task for task in defined if task.id.lower() in named]


def _without_repaired_quirks(task: Task, runs: Sequence[GradedRun]) -> Task:
    """Drop the faults that were repaired for all of these runs, in the grader or in the data."""
    has_fixed_grader = all(run.edition == FIXED for run in runs)
    has_fixed_data = all((run.edition_of_data(task) or run.edition) == FIXED for run in runs)
    quirks = tuple(
        quirk
        for quirk in task.quirks
        if not (quirk.repair and (has_fixed_grader if quirk.kind == "grader" else has_fixed_data))
    )
    return replace(task, quirks=quirks)


def _unknown_task(name: str, run: GradedRun | None) -> Task:
    """A custom task with no more than its run says about it."""
    thresholds, lower = (run.thresholds, run.is_lower_better) if run else (None, None)
    if lower is None:
        lower = thresholds is not None and thresholds.gold < thresholds.median
    blank = Task(name, name, "", metric="", lower_is_better=lower, answers="", sample_submission="")
    return replace(blank, thresholds=thresholds, subsets=("custom",))
