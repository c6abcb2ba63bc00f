"""Real grading reports give the figures that the reference computes from them."""

import json
import shutil

import pytest

from mlebench_hub import build_report
from mlebench_hub.datadir.layout import TaskDir
from support.cases import SHARED, needs_shared

pytestmark = needs_shared

FACTS = SHARED / "facts"
MEASURE_OF = {
    "submission_exists_percentage": "submitted",
    "valid_submissions_percentage": "valid",
    "above_median_percentage": "above_median",
    "gold_medal_percentage": "gold",
    "silver_medal_percentage": "silver",
    "bronze_medal_percentage": "bronze",
    "any_medal_percentage": "any_medal",
}


def close_to(expected):
    return pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("rule", ["default", "pad_missing"])
@pytest.mark.parametrize("agent", ["famou-agent", "its-bench-o3-mini"])
def test_every_published_figure_and_refusal(agent, rule, data_dir):
    splits = json.loads((FACTS / "published.json").read_text())["agents"][agent]["figures"]
    report = build_report(
        FACTS / "reports" / agent,
        subsets=list(splits),
        pad_missing=rule == "pad_missing",
        data_dir=data_dir,
    )
    assert not report.inputs.unreadable
    assert "other_thresholds" not in {warning.kind for warning in report.warnings}
    for subset, split in zip(report.subsets, splits.values(), strict=True):
        if "error" in split[rule]:
            assert_refused(subset, split[rule])
        else:
            assert_figures(subset.figures, split[rule])


def assert_refused(subset, expected):
    assert subset.figures is None
    assert subset.refusal.reason == expected["error"]
    assert len(subset.missing_tasks) == expected.get("missing_count", len(subset.tasks))


def assert_figures(figures, expected):
    assert len(figures.seeds) == expected["num_seeds_averaged"]
    assert figures.task_count == expected["num_competitions_per_seed"]
    assert figures.task_count == expected["metrics"].pop("total_competitions")["mean"]
    per_seed = expected["any_medal_percentage_per_seed"]
    assert figures.rates["any_medal"].per_seed == close_to(per_seed)
    for name, metric in expected["metrics"].items():
        rate = figures.rates[MEASURE_OF[name]]
        assert rate.mean == close_to(metric["mean"])
        assert rate.standard_error == close_to(metric["standard_error"])
        assert rate.seed_interval == close_to((metric["ci_lower"], metric["ci_upper"]))


def test_the_reports_give_their_own_row_of_the_leaderboard(data_dir):
    report = build_report(FACTS / "reports" / "famou-agent", data_dir=data_dir)
    [row] = [row for row in report.published.rows if row.agent == "Famou-Agent"]
    figures = {subset.name: subset.figures for subset in report.subsets}
    for name, printed in row.any_medal.items():
        rate = figures[name].rates["any_medal"]
        assert rate.mean == pytest.approx(printed.mean, abs=0.01)
        assert rate.standard_error == pytest.approx(printed.standard_error, abs=0.01)

    bio8 = figures["bio8"].rates["any_medal"]
    assert (bio8.mean, bio8.standard_error, bio8.task_interval) == (25, 0, (0, 62.5))


def test_every_real_leaderboard_gives_percentiles(data_dir):
    for file in (FACTS / "leaderboards").iterdir():
        target = TaskDir(data_dir, file.stem).prepared.leaderboard
        target.parent.mkdir(parents=True)
        shutil.copy(file, target)
    report = build_report(FACTS / "reports" / "famou-agent", subsets="all", data_dir=data_dir)
    assert report.warnings == []
    runs = [run for task in report.tasks for run in task.runs if run.score is not None]
    assert len(runs) == 218
    assert all(run.percentile >= 50 for run in runs if run.above_median)
    assert all(run.to_next_medal > 0 for run in runs if run.medal != "gold")
