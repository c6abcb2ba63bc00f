"""Which runs may be counted together, and which may stand beside the published leaderboard."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.task import FIXED
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import DataError
from mlebench_hub.report.analysis.scope import Scope
from mlebench_hub.report.inputs.runs import GradedRun

# Why a run does not compare, and what gives one that does.
_REPAIRED = "the data of {} is repaired", "prepare and run with --edition v1"
_NO_SCORE = "the reference's graders gave no verdict on {}", "grade with --edition v1"
_UNVERIFIED = "the data of {} is unverified", "prepare without --skip-verification"
_NOT_ISOLATED = "the runs of {} were not isolated from the labels", "use an isolating --sandbox"


def require_one_edition(runs: Iterable[GradedRun], tasks: Sequence[Task], scope: Scope) -> None:
    """All runs must have had one edition's graders, and a task's runs one edition's data."""
    ids = {task.id for task in tasks}
    graders: dict[str, str] = {}
    data: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for run in runs:
        if (task := scope.task(run.competition_id)).id in ids:
            graders.setdefault(run.edition, run.file)
            if edition := run.edition_of_data(task):
                data[task.id].setdefault(edition, run.file)
    if len(graders) > 1:
        raise DataError(
            f"The runs were graded in different editions, which do not mix: {_where(graders)}.",
            hint="Report each edition apart, or grade all runs again into a new folder with "
            "`mlebench-hub grade --edition EDITION --output-dir DIR`, and use that folder.",
        )
    for task_id, editions in data.items():
        if len(editions) > 1:
            raise DataError(
                f"The runs of {task_id} had different editions of its data: {_where(editions)}.",
                hint="Report each edition apart, or choose other tasks with --task or --subset.",
            )


def edition_note(runs: Iterable[GradedRun], scope: Scope) -> str | None:
    if any(run.edition == FIXED and not scope.is_custom(run.competition_id) for run in runs):
        return (
            "Figures of the edition fixed do not compare with published ones, since it repairs "
            "data and graders. Its medal thresholds still come from Kaggle."
        )
    return None


def obstacles(
    runs: Iterable[tuple[str, GradedRun]], scope: Scope
) -> dict[tuple[str, str], set[str]]:
    """What keeps runs of the benchmark's tasks from its leaderboard, with the tasks concerned."""
    found = defaultdict(set)
    for task_id, run in runs:
        if scope.is_custom(task_id):
            continue
        task = scope.task(task_id)
        if run.edition_of_data(task) == FIXED:
            found[_REPAIRED].add(task_id)
        elif run.by_reference(task) is None:
            found[_NO_SCORE].add(task_id)
        if run.unverified_data:
            found[_UNVERIFIED].add(task_id)
        if run.isolated is False:
            found[_NOT_ISOLATED].add(task_id)
    return found


def leaderboard_note(runs: Iterable[tuple[str, GradedRun]], scope: Scope, where: str) -> str | None:
    if not (found := obstacles(runs, scope)):
        return None
    causes = (cause.format(", ".join(sorted(tasks))) for (cause, _), tasks in found.items())
    return (
        f"The published leaderboard is left out{where}, because {' and '.join(causes)}; "
        f"for runs that compare with it, {' and '.join(remedy for _, remedy in found)}."
    )


def _where(files: Mapping[str, str]) -> str:
    return " and ".join(f"{quote(edition)} in {file}" for edition, file in sorted(files.items()))
