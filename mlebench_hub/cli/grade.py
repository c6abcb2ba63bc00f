import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import mlebench_hub
from mlebench_hub.cli import options
from mlebench_hub.cli.console import print_error, print_json, print_table, say
from mlebench_hub.cli.options import argument, keywords, option
from mlebench_hub.common.wording import pluralize
from mlebench_hub.errors import UsageError

if TYPE_CHECKING:
    from mlebench_hub import Grade, GradingReport

Submission = Annotated[Path, typer.Argument(metavar="FILE", help="The submission's CSV file.")]
_RESAMPLES = "Resample the test set N times, such as 1000, to give each score a 95% interval."
Resamples = Annotated[int | None, options.shared("N", _RESAMPLES)]

_UNVERIFIED = "is unverified: it was prepared without a check of the published checksums."
_LUCK_COLUMNS = ["95% interval", "Medal share", "By chance"]
_BY_GRADER = {"Reference": ", by the reference's grader", "Repaired": ", by the repaired grader"}


def grade(
    source: Path | None = argument("GROUP", "A run group, or a list of submissions.", default=None),
    submission: Path | None = option(
        "FILE", "A JSON Lines file with competition_id and submission_path."
    ),
    output_dir: Path | None = option(
        "DIR", "Where the report goes. Default: the group, or the current folder."
    ),
    resamples: Resamples = None,
    edition: options.Edition = None,
    data_dir: options.DataDir = None,
    task_dirs: options.TaskDirs = None,
    as_json: options.Json = False,
) -> None:
    """Grade a run group or a list of submissions.

    The run group may also be one of the reference's. Exits with 1 if a line or a run could not be
    graded. An invalid submission counts as graded.
    """
    given = source or submission
    if not given or (source and submission):
        raise UsageError("Name one thing to grade.", hint="Give a run group, or --submission FILE.")
    if output_dir is None:
        is_own_group = given.is_dir() and os.access(given, os.W_OK)
        output_dir = given if is_own_group else Path()
    output_dir.expanduser().mkdir(parents=True, exist_ok=True)  # fail before the work, not after
    report = mlebench_hub.grade_submissions(
        given, data_dir=data_dir, task_dirs=task_dirs or (), edition=edition, resamples=resamples
    )
    from mlebench_hub.groups.saving import save_grading  # pydantic is slow to import

    path = save_grading(report, output_dir.expanduser())
    if as_json:
        print_json(report.model_dump(mode="json") | {"report_path": str(path)})
    else:
        _print_report(report)
        say(f"The report is {path}")
    for line in report.not_graded:
        print_error(
            f"{'Run' if given.is_dir() else 'Line'} {line.line} was not graded. {line.error}"
        )
    raise typer.Exit(1 if report.not_graded else 0)


def grade_sample(
    context: typer.Context,
    file: Submission,
    task: options.TaskArgument,
    resamples: Resamples = None,
    edition: options.Edition = None,
    data_dir: options.DataDir = None,
    task_dirs: options.TaskDirs = None,
    as_json: options.Json = False,
) -> None:
    """Grade one submission. Exits with 1 if it is invalid."""
    result = mlebench_hub.grade_submission(**keywords(context))
    if as_json:
        print_json(result.model_dump(mode="json"))
    elif result.error:
        say(f"Submission invalid: {result.error}")
    else:
        direction = "lower" if result.is_lower_better else "higher"
        say(f"Task        {result.competition_id}")
        say(f"Score       {result.score:.5f} ({direction} is better)")
        say(f"Medal       {format_medal(result)}")
        if result.gold_threshold is not None:
            names = ("gold", "silver", "bronze", "median")
            limits = (f"{name} {getattr(result, f'{name}_threshold'):.10g}" for name in names)
            say(f"Thresholds  {', '.join(limits)}")
        _print_luck(result)
    if not as_json:
        for heading, remark in _remarks(result):
            say(f"{heading:<12}{remark}")
        if result.unverified_data:
            say(f"Data        It {_UNVERIFIED}")
    raise typer.Exit(0 if result.valid_submission else 1)


def validate(
    context: typer.Context,
    file: Submission,
    task: options.TaskArgument,
    edition: options.Edition = None,
    data_dir: options.DataDir = None,
    task_dirs: options.TaskDirs = None,
    as_json: options.Json = False,
) -> None:
    """Say whether a submission is valid, without its score."""
    verdict = mlebench_hub.validate_submission(**keywords(context))
    if as_json:
        print_json(verdict.model_dump())
    else:
        say("Submission is valid." if verdict.valid else f"Submission invalid: {verdict.error}")
    raise typer.Exit(0 if verdict.valid else 1)


def _print_luck(result: "Grade") -> None:
    interval, share, chance = _luck_cells(result)
    if interval:
        drawn = f"{pluralize(result.resamples or 0, 'resample')} by {result.resampled_by}"
        say(f"Interval    {interval} (95%, from {drawn})")
    if share:
        say(f"Medal share {share} of the resamples earn a medal")
    if chance:
        say(f"By chance   {chance} earn a medal with the predictions shuffled")


def _luck_cells(result: "Grade") -> tuple[str | None, ...]:
    interval = result.score_interval and "{:.5f} to {:.5f}".format(*result.score_interval)
    shares = result.medal_share, result.chance_medal_rate
    return interval, *(None if share is None else f"{share:.1%}" for share in shares)


def _print_report(report: "GradingReport") -> None:
    grades = report.competition_reports
    for result in grades:
        name = result.submission_path or result.competition_id
        if result.error:
            say(f"{name} is invalid. {result.error}")
        for heading, remark in _remarks(result):
            say(f"{name}{_BY_GRADER.get(heading, '')}: {remark}")
    for task in dict.fromkeys(one.competition_id for one in grades if one.unverified_data):
        say(f"The data of {task} {_UNVERIFIED}")
    luck = _LUCK_COLUMNS if any(one.resamples for one in grades) else []
    rows = [
        (
            one.competition_id,
            one.score,
            format_medal(one),
            one.bronze_threshold,
            one.gold_threshold,
            *(_luck_cells(one) if luck else ()),
            one.run_id or one.submission_path,
        )
        for one in grades
    ]
    rows += [
        (
            one.competition_id or "-",
            None,
            "not graded",
            *[None] * (2 + len(luck)),
            one.submission_path,
        )
        for one in report.not_graded
    ]
    print_table(
        ["Task", "Score", "Medal", "Bronze", "Gold", *luck, "Submission"],
        rows,
        right=["Score", "Bronze", "Gold", *luck],
    )
    valid = sum(result.valid_submission for result in grades)
    medals = sum(result.any_medal for result in grades)
    skipped = f", {len(report.not_graded)} not graded" if report.not_graded else ""
    say(f"\n{len(grades)} graded, {valid} valid, {medals} with a medal{skipped}.")


def _remarks(result: "Grade") -> Iterator[tuple[str, str]]:
    """The grade's note, and the other grader's result if it differs, each with a heading."""
    from mlebench_hub.graders.records import medal_for  # pydantic is slow to import

    if result.leak:
        yield "Leak", result.leak
    if result.note:
        yield "Note", result.note
    if result.resampling_note and result.valid_submission:
        yield "Resampling", result.resampling_note
    for heading, score, error in (
        ("Reference", result.reference_score, result.reference_error),
        ("Repaired", result.repaired_score, result.repaired_error),
    ):
        if score is not None and score != result.score:
            yield heading, f"{score:.5f} (medal: {medal_for(result, score) or 'none'})"
        elif error and result.valid_submission:
            verdict = "unknown" if result.repair_status == "unavailable" else "invalid"
            yield heading, f"{verdict}. {error}"


def format_medal(result: "Grade") -> str:
    if not result.valid_submission:
        return "invalid"
    if result.gold_threshold is None:
        return "not defined"
    return result.medal or ("none, above the median" if result.above_median else "none")
