"""Grading a run group, ours or the reference's, without opening anything but plain files."""

import logging
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path

from pydantic import ValidationError

from mlebench_hub import settings
from mlebench_hub.catalog import Catalog, Task
from mlebench_hub.catalog.editions import edition_or_default
from mlebench_hub.catalog.lookup import Paths, as_paths
from mlebench_hub.common import progress
from mlebench_hub.common.locks import exclusive
from mlebench_hub.common.secrets import Blanker, without_secrets
from mlebench_hub.datadir.definitions import open_catalog
from mlebench_hub.datadir.integrity import checked_labels_digest
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.datadir.stamps import read_stamp, stamped_version
from mlebench_hub.errors import DataError, MLEBenchHubError, explain
from mlebench_hub.graders.judge import Judge
from mlebench_hub.graders.records import (
    RESAMPLED_FIELDS,
    Grade,
    GradingReport,
    NotGraded,
    RunFacts,
    Snapshot,
)
from mlebench_hub.groups.agent_files import NotAPlainFile, open_agent_file
from mlebench_hub.groups.folder import (
    SUBMISSION,
    RunFolder,
    RunGroup,
    open_group,
    read_plan,
)
from mlebench_hub.groups.known_secrets import blanker_for
from mlebench_hub.groups.logs import NETWORK_LOG, most_refused_hosts
from mlebench_hub.groups.methods import methods_paragraph
from mlebench_hub.groups.plan import Setup
from mlebench_hub.groups.records import LOST, RunRecord
from mlebench_hub.groups.saving import save_grading
from mlebench_hub.settings import PathLike

log = logging.getLogger(__name__)


def grade_group(
    group: RunGroup,
    data_dir: PathLike | None = None,
    task_dirs: Paths = (),
    edition: str | None = None,
    resamples: int | None = None,
    earlier: GradingReport | None = None,
) -> GradingReport:
    """Grade each run that has a result. Data dir and edition are the group's own, unless given.

    A run keeps its resampled figures from the `earlier` report, if its result is still the same.
    """
    known = grades_by_attempt(earlier)
    edition = group_edition(group, edition)
    labels, runs = group_data_dir(group.folder, data_dir), group.runs()
    catalog = open_catalog(as_paths(task_dirs) or group_task_dirs(group.folder), labels)
    if not runs:
        raise DataError(f"{group.folder} holds no run.", hint="Check the path.")
    by_task = defaultdict(list)
    for number, run in enumerate(runs, start=1):
        by_task[run.task].append(number)
    results: dict[int, Grade | NotGraded] = {}
    blanker = blanker_for([group.folder])
    setup = read_plan(group).setup if group.has_plan else None
    for task, numbers in by_task.items():
        judge = cache(partial(_judge, catalog, task, labels, edition))
        with progress.bar(f"Grading {task}"):
            for number in numbers:
                run, record, facts = runs[number - 1], None, None
                try:
                    if setup:
                        record = run.read_record()
                        facts = _run_facts(setup, run, record, blanker)
                        _require_result(record)
                    before = known.get((run.id, record.attempt if record else None))
                    results[number] = _grade_run(judge(), run, record, facts, resamples, before)
                except Exception as error:
                    results[number] = _not_graded(number, run, record, facts, error)
    methods = methods_paragraph(setup, group.records(), edition) if setup else None
    return blanker.record(GradingReport.of(results, methods))


def group_edition(group: RunGroup, given: str | None = None) -> str:
    """A group of ours keeps the edition that it was started with, whatever the environment says."""
    if given is None and group.has_plan:
        return read_plan(group).setup.edition
    return edition_or_default(given)


def current_grading(
    group: Path, data_dir: PathLike | None = None, task_dirs: Paths = ()
) -> Path | GradingReport:
    """The group's grading report, made again if it lacks a result or the labels have changed.

    Returns its path, or the report itself if the group is read-only and cannot keep it.
    """
    opened = open_group(group)
    if saved := _report_if_current(opened, data_dir, task_dirs):
        return saved
    log.info("Grading %s.", opened.folder)
    if not os.access(opened.folder, os.W_OK):  # a colleague's
        return _grade_again(opened, data_dir, task_dirs)
    with exclusive(opened.folder / ".grading.lock"):
        saved = _report_if_current(opened, data_dir, task_dirs)
        return saved or save_grading(_grade_again(opened, data_dir, task_dirs), opened.folder)


def facts_by_run(group: RunGroup) -> dict[str, RunFacts]:
    setup, blanker = read_plan(group).setup, blanker_for([group.folder])
    return {
        record.run_id: _run_facts(setup, group.run(record.run_id), record, blanker)
        for record in group.records()
    }


def read_grades(group: RunGroup) -> GradingReport | None:
    newest = newest_grading(group)
    return blanker_for([group.folder]).record(newest[1]) if newest else None


def newest_grading(group: RunGroup) -> tuple[Path, GradingReport] | None:
    """Of a group of ours, only a report in the group's own edition counts."""
    edition = group_edition(group) if group.has_plan else None
    for path in group.grading_reports:
        try:
            report = GradingReport.model_validate_json(path.read_bytes())
        except ValidationError:
            return None
        if all(edition in (None, grade.edition) for grade in report.competition_reports):
            return path, report
    return None


def grades_by_attempt(report: GradingReport | None) -> dict[tuple[str | None, int | None], Grade]:
    """The grades by run id and attempt, so that a repeated run never shows its earlier grade."""
    grades = report.competition_reports if report else []
    return {(grade.run_id, grade.attempt): grade for grade in grades}


def group_task_dirs(group: Path) -> list[Path]:
    """The custom tasks' folders that the group was run with, as far as they are still there."""
    opened = open_group(group)
    recorded = read_plan(opened).setup.task_dirs if opened.has_plan else []
    return [folder for folder in recorded if folder.is_dir()]


def group_data_dir(group: Path, given: PathLike | None = None) -> Path:
    opened = open_group(group)
    if not given and opened.has_plan and os.path.isdir(own := read_plan(opened).setup.data_dir):
        return own
    return settings.data_dir(given)


def _grade_again(group: RunGroup, data_dir: PathLike | None, task_dirs: Paths) -> GradingReport:
    """A run keeps its earlier grade if its labels or its submission are no longer at hand."""
    earlier = read_grades(group)
    grades = earlier.competition_reports if earlier else []
    edition = grades[0].edition if grades else None
    resamples = next((grade.resamples for grade in grades if grade.resamples), None)
    report = grade_group(group, data_dir, task_dirs, edition, resamples, earlier)
    ended = _ended_attempts(group)
    kept = {
        one.run_id: one for one in grades if ended is None or (one.run_id, one.attempt) in ended
    }
    for grade in report.competition_reports:
        if grade.submission_exists or grade.run_id not in kept:
            kept[grade.run_id] = grade
    results: dict[int, Grade | NotGraded] = {one.line: one for one in report.not_graded}
    results |= {at: kept[run.id] for at, run in enumerate(group.runs(), start=1) if run.id in kept}
    report = GradingReport.of(results, report.methods)
    if not report.competition_reports and not any(one.is_lost for one in report.not_graded):
        raise DataError(f"No run of {group.folder} can be graded.", hint=report.not_graded[0].error)
    return report


def _report_if_current(group: RunGroup, data_dir: PathLike | None, task_dirs: Paths) -> Path | None:
    if (newest := newest_grading(group)) is None:
        return None
    path, report = newest
    graded = set(grades_by_attempt(report))
    if (graded != _ended_attempts(group)) if group.has_plan else report.not_graded:
        return None
    lost = {record.run_id for record in group.records() if record.status in LOST}
    if lost != {run.run_id for run in report.not_graded if run.is_lost}:
        return None
    labels = group_data_dir(group.folder, data_dir)
    catalog = open_catalog(as_paths(task_dirs) or group_task_dirs(group.folder), labels)
    repeatable = {
        (grade.competition_id, grade.labels_sha256): grade
        for grade in report.competition_reports
        if grade.run_id and os.path.lexists(group.folder / grade.run_id / SUBMISSION)
    }
    for grade in repeatable.values():
        with suppress(MLEBenchHubError, OSError):  # without usable labels, the grade stands
            if _has_new_labels(group, path, grade, catalog.get(grade.competition_id), labels):
                return None
    return path


def _ended_attempts(group: RunGroup) -> set[tuple[str, int]] | None:
    if not group.has_plan:
        return None
    return {(record.run_id, record.attempt) for record in group.records() if record.has_result}


def _has_new_labels(
    group: RunGroup, report: Path, grade: Grade, task: Task, data_dir: Path
) -> bool:
    """Whether the labels of the run's own data are no longer those that gave this grade."""
    tree = TaskDir(data_dir, task.id).prepared
    version = stamped_version(task, read_stamp(tree, "private"))
    ran_on = version.model_copy(update={"edition": grade.data_edition or grade.edition})
    if group.has_plan and (conditions := group.run(str(grade.run_id)).read_record().conditions):
        ran_on = conditions.data.version
    if ran_on.difference(version, task):
        return False
    if grade.labels_sha256:
        return checked_labels_digest(task, tree) != grade.labels_sha256
    return (tree.root / task.answers).stat().st_mtime > report.stat().st_mtime


def _judge(catalog: Catalog, task: str, data_dir: Path, edition: str) -> Judge:
    return Judge(catalog.get(task), data_dir, edition)


def _require_result(record: RunRecord) -> None:
    if not record.has_result:
        raise MLEBenchHubError(
            f"{record.run_id} has no result: its status is {record.status.replace('_', ' ')}.",
            hint="Wait for it, or go on with `mlebench-hub run --resume`.",
        )


def _grade_run(
    judge: Judge,
    run: RunFolder,
    record: RunRecord | None,
    facts: RunFacts | None,
    resamples: int | None,
    earlier: Grade | None,
) -> Grade:
    conditions = record.conditions if record else None
    if conditions and (why := conditions.data.version.difference(judge.data_version, judge.task)):
        raise DataError(
            f"The labels belong to another version of the data than {run.id} ran on ({why}).",
            hint="Give the data dir that it ran on with --data-dir.",
        )
    grade = _grade_submission(judge, run, resamples, earlier)
    added: dict[str, object] = {"run_id": run.id, "facts": facts}
    if record:
        snapshots = _grade_snapshots(judge, run, record)
        added |= {"seed": record.seed, "attempt": record.attempt, "snapshots": snapshots}
    if record and conditions:
        unverified = grade.unverified_data or conditions.data.version.unverified
        added |= {"isolated": conditions.isolated, "unverified_data": unverified}
    return grade.model_copy(update=added)


def _grade_submission(
    judge: Judge, run: RunFolder, resamples: int | None, earlier: Grade | None
) -> Grade:
    if earlier and earlier.resamples:
        grade = _grade_file(judge, run, SUBMISSION)
        if (grade.score, grade.labels_sha256) == (earlier.score, earlier.labels_sha256):
            return grade.model_copy(update=earlier.model_dump(include=RESAMPLED_FIELDS))
    return _grade_file(judge, run, SUBMISSION, resamples)


def _run_facts(setup: Setup, run: RunFolder, record: RunRecord, blanker: Blanker) -> RunFacts:
    """Secrets are removed again, because a record of an earlier release may still hold one."""
    config = record.conditions.agent_config if record.conditions else setup.agent_config
    settings = {
        prefix + name: blanker.message(str(without_secrets(value, name)))
        for key, prefix in (("kwargs", ""), ("env_vars", "env."))
        if isinstance(values := config.get(key), dict)
        for name, value in values.items()
    }
    budget = {"budget.max_cost": setup.max_cost, "budget.max_tokens": setup.max_tokens}
    settings |= {name: f"{limit:.15g}" for name, limit in budget.items() if limit}
    settings |= {"instructions": "obfuscated"} if setup.obfuscated else {}
    usage = record.usage
    return RunFacts(
        name=setup.name,
        agent=setup.agent_id,
        settings=settings,
        status=record.status,
        model=", ".join(map(str, setup.models)) or None,
        seconds=record.elapsed_seconds,
        input_tokens=usage.input_tokens if usage else None,
        output_tokens=usage.output_tokens if usage else None,
        cost_usd=usage.cost_usd if usage else None,
        refused_hosts=most_refused_hosts(run.folder / NETWORK_LOG, blanker),
    )


def _grade_snapshots(judge: Judge, run: RunFolder, record: RunRecord) -> list[Snapshot]:
    """Those that were deleted to save space are passed over."""
    files = {kept.file for kept in record.snapshots}
    grades = {file: _grade_file(judge, run, f"{run.snapshots.name}/{file}") for file in files}
    return [
        Snapshot(elapsed_seconds=kept.elapsed_seconds, score=grades[kept.file].score)
        for kept in record.snapshots
        if grades[kept.file].submission_exists
    ]


def _grade_file(judge: Judge, run: RunFolder, relative: str, resamples: int | None = None) -> Grade:
    path = run.folder / relative
    try:
        file = open_agent_file(run.folder, relative)
    except FileNotFoundError:
        changes = {"error": "The agent left no submission."}
    except NotAPlainFile:
        changes = {"error": "Its path has a link or a special file in it, so it was not opened."}
    else:
        with file, _path_to(file.fileno()) as pinned:
            grade = judge.grade(pinned, resamples=resamples)
            return grade.model_copy(update={"submission_path": str(path)})
    grade = judge.grade(None, resamples=resamples)
    return grade.model_copy(update={"submission_path": str(path), **changes})


@contextmanager
def _path_to(descriptor: int) -> Iterator[Path]:
    """A name for the very file that is open, whatever is done to its folder meanwhile."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "submission.csv")).symlink_to(f"/dev/fd/{descriptor}")
        yield path


def _not_graded(
    number: int, run: RunFolder, record: RunRecord | None, facts: RunFacts | None, error: Exception
) -> NotGraded:
    return NotGraded(
        line=number,
        competition_id=run.task,
        submission_path=str(run.folder / SUBMISSION),
        error=str(explain(error)),
        run_id=run.id,
        seed=record.seed if record else None,
        facts=facts,
        is_lost=record is not None and record.status in LOST,
    )
