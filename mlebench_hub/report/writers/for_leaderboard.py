"""The files that the leaderboard of openai/mle-bench asks of a submission."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from typing import Any

from mlebench_hub.catalog.task import V1
from mlebench_hub.common.wording import pluralize, quoted
from mlebench_hub.errors import DataError
from mlebench_hub.graders.records import Grade, GradingReport, score_fields
from mlebench_hub.groups.folder import SUBMISSION
from mlebench_hub.report.analysis.checks import RECOMMENDED_SEEDS
from mlebench_hub.report.analysis.scope import STANDARD
from mlebench_hub.report.analysis.systems import EXPERIMENTS
from mlebench_hub.report.model import Figures, Report, RunResult, TaskResult
from mlebench_hub.report.views.document import EMPTY, MAX_PARAGRAPH, plus_minus
from mlebench_hub.report.writers.as_markdown import escape

ALL = "split75"
STATEMENT = """\
The leaderboard asks for this statement. Only you can know whether it is true, so tick it yourself:

- [ ] No test score steered any run: no agent saw one, and no run was repeated, stopped or chosen
  because of one."""


def leaderboard_files(report: Report) -> dict[str, str]:
    """The text of each file by its path. Raises `DataError` if the runs do not qualify."""
    subsets = {subset.name: subset for subset in report.subsets}
    figures = {
        name: found
        for name in STANDARD
        if name in subsets and (found := subsets[name].reference or subsets[name].figures)
    }
    if reasons := list(_obstacles(report, figures)):
        raise DataError(
            f"The runs do not qualify for the leaderboard. {' '.join(reasons)}",
            hint="Nothing was written. Without --leaderboard, they can still be reported.",
        )
    experiment = re.sub(r"[^A-Za-z0-9.]+", "-", report.name or "").strip("-.")[:100] or "agent"
    tasks = [task for task in report.tasks if task.id in subsets[ALL].tasks]
    seeds = figures[ALL].seeds
    # The aggregation numbers the seeds by the plain order of the paths.
    groups = [f"{experiment}_group{n:0{len(str(len(seeds)))}}" for n in range(1, len(seeds) + 1)]
    files = {
        f"runs/{group}/grading_report.json": _grading_report(tasks, seed)
        for group, seed in zip(groups, seeds, strict=True)
    }
    rows = ["experiment_id,run_group", *(f"{experiment},{group}" for group in groups)]
    files[f"runs/{EXPERIMENTS}"] = "\n".join(rows) + "\n"
    return files | {"README.md": _readme(report, experiment, figures)}


def _obstacles(report: Report, figures: dict[str, Figures]) -> Iterator[str]:
    yield from report.unreadable
    subset = next((one for one in report.subsets if one.name == ALL), None)
    if subset is None:
        yield "It needs runs of the benchmark's 75 tasks, and a report without --subset or --task."
        return
    if missing := subset.missing_tasks:
        yield f"{len(missing)} of the 75 tasks had no run: {quoted(missing)}."
    if subset.figures is None:
        yield subset.refusal.message if subset.refusal else ""
        return
    if len(seeds := subset.figures.seeds) < RECOMMENDED_SEEDS:
        yield f"It needs at least three seeds, and the runs have {len(seeds)}."
    if lost := [run for run in report.lost if run.task in subset.tasks and run.seed in seeds]:
        yield (
            f"It would count {pluralize(len(lost), 'run')} lost to the environment as the agent's "
            "failure; repeat lost runs with `mlebench-hub run --resume`."
        )
    if not report.published or ALL not in report.published.subsets:
        yield report.leaderboard_note or ""
    elif any(notice.kind == "other_thresholds" for notice in report.warnings):
        yield "Some runs were graded against other thresholds than the benchmark's."
    if not missing and any(figures[name].seeds != seeds for name in figures):
        yield "Its Low, Medium and High tasks must have the same seeds; see --max-seeds."


def _grading_report(tasks: list[TaskResult], seed: int) -> str:
    runs = (next((run for run in task.runs if run.seed == seed), None) for task in tasks)
    grades = [_grade(task, run, seed) for task, run in zip(tasks, runs, strict=True)]
    content = GradingReport(competition_reports=grades).model_dump(mode="json")
    names = list(Grade.model_fields)
    kept = [*names[: names.index("submission_path") + 1], "seed"]  # the reference's come first
    entries = [{name: entry[name] for name in kept} for entry in content["competition_reports"]]
    totals = {name: value for name, value in content.items() if name.startswith("total_")}
    return json.dumps(totals | {"competition_reports": entries}, indent=2) + "\n"


def _grade(task: TaskResult, run: RunResult | None, seed: int) -> Grade:
    """By the reference's grader. A missing run is written as a failure, so that no seed moves."""
    score = run.reference_score if run else None
    fields: dict[str, Any] = score_fields(score, task.thresholds, task.lower_is_better)
    if run and run.edition == V1:  # a score of NaN is valid
        fields |= {"valid_submission": run.valid}
    limits = asdict(task.thresholds) if task.thresholds else {}
    return Grade(
        competition_id=task.id,
        submission_exists=bool(run and run.submitted),
        is_lower_better=task.lower_is_better,
        created_at=_time_of_grading(run),
        submission_path=f"{run.run_id}/{SUBMISSION}" if run and run.run_id else "None",
        seed=seed,
        **fields,
        **{f"{name}_threshold": limit for name, limit in limits.items()},
    )


def _time_of_grading(run: RunResult | None) -> datetime:
    """Where it is not known, the time of writing stands in, as the format needs one."""
    try:
        return datetime.fromisoformat((run and run.created_at) or "")
    except ValueError:
        return datetime.now()


def _readme(report: Report, experiment: str, figures: dict[str, Figures]) -> str:
    runs = [run for _, run in report.runs]
    models = sorted({run.facts.model for run in runs if run.facts and run.facts.model})
    rates = (plus_minus(figures[name].rates["any_medal"]) for name in STANDARD if name in figures)
    row = [escape(report.name or experiment), escape(", ".join(models)) or EMPTY, *rates]
    header = ["Agent", "LLM(s) used", *(f"{STANDARD[name]} (%)" for name in figures)]
    disclosures = {
        "Missing runs, padded with failing entries": figures[ALL].padded_runs,
        "Runs that are not their first attempt": sum((run.attempt or 1) > 1 for run in runs),
        "Runs that the audit flagged": sum(run.is_flagged for run in runs),
    }
    blocks = [
        f"# Leaderboard submission: {experiment}",
        f"Copy the groups in `runs/` to the same folder of openai/mle-bench, and add the rows of "
        f"`runs/{EXPERIMENTS}` to its file of that name. Add the running time and the date to "
        "this row, and put it in its README:",
        "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), row)),
        *(f"{what}: {count:,}." for what, count in disclosures.items() if count),
        *(escape(notice.message) for notice in report.warnings if notice.kind == "replaced"),
        STATEMENT,
        *(f"**Methods.** {escape(text, MAX_PARAGRAPH)}" for text in report.methods),
    ]
    return "\n\n".join(blocks) + "\n"
