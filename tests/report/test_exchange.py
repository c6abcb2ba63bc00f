"""Results in the shapes that people keep them in, and in the shape that the leaderboard takes."""

import json

import pytest

from mlebench_hub import MLEBenchHubError, build_report, list_tasks, report_systems
from support.gradings import entry, graded, write

LEAF = "leaf-classification"
ONE = entry(LEAF, "gold")
UNNAMED = {key: value for key, value in ONE.items() if key != "competition_id"}
RUN = f"{LEAF}_00000000-0000-0000-0000-000000000000"
ALL = [task.id for task in list_tasks(subsets="split75")]


def messages(report, kind):
    return " ".join(warning.message for warning in report.warnings if warning.kind == kind)


@pytest.mark.parametrize(
    "content",
    [
        ONE,
        [ONE],
        {"competition_reports": {LEAF: ONE}},
        {"results": [{"report": {"competition_reports": [ONE]}}]},
        {LEAF: {"grading": UNNAMED}},
        [{"competition_id": LEAF, "hours": 24, "grading": UNNAMED}],
        {"totals": {"gold_medal": 1, "valid_submission": 1}, "runs": [ONE]},
    ],
)
def test_an_entry_is_read_in_any_nesting(tmp_path, content):
    (tmp_path / "mine.json").write_text(json.dumps(content))
    report = build_report(tmp_path, tasks=LEAF)
    assert [run.medal for _, run in report.runs] == ["gold"] and report.errors() == []


def test_json_lines_are_read_and_keys_that_may_be_agents_are_named(tmp_path):
    (tmp_path / "results.jsonl").write_text(f"{json.dumps(ONE)}\n\n" * 2)
    assert build_report(tmp_path, tasks=LEAF).inputs.runs == 2
    (tmp_path / "a.json").write_text(json.dumps({"x": [ONE], "y": [ONE]}))
    assert "'x', 'y'" in messages(build_report(tmp_path / "a.json", tasks=LEAF), "nested")


@pytest.mark.parametrize("name", ["grading_report_group_1.json", "out/a.json", f"{RUN}/a.json"])
def test_a_report_that_was_kept_in_a_group_is_read_and_nothing_is_written(tmp_path, name):
    (tmp_path / RUN).mkdir()
    (tmp_path / "metadata.json").write_text(json.dumps({"run_group": "g", "runs": {RUN: {}}}))
    write(tmp_path / name, [ONE])
    before = set(tmp_path.rglob("*"))
    assert [run.medal for _, run in build_report(tmp_path, tasks=LEAF).runs] == ["gold"]
    assert set(tmp_path.rglob("*")) == before

    empty = write(tmp_path / "2026-01-01T00-00-00-GMT_grading_report.json", [entry(LEAF, None)])
    report = build_report(tmp_path, tasks=LEAF)
    assert [run.medal for _, run in report.runs] == ["gold"]
    assert empty.name in messages(report, "passed_over")


def test_a_group_keeps_one_report_at_its_top_and_names_others(lab, no_page, cli):
    lab.run("submit 3")
    assert cli("grade", lab.group).returncode == 0
    assert len(list(lab.group.glob("*grading_report*.json"))) == 1
    assert len(list(lab.group.glob("earlier-gradings/*"))) == 1
    write(lab.group / "mine.json", [graded("t", 0.5)])
    report = build_report(lab.group)
    assert report.inputs.runs == 1 and "mine.json" in messages(report, "passed_over")


@pytest.fixture
def entries():
    results = ["gold", None, "median"]
    return [
        entry(task, results[n * seed % 3], seed=seed)
        for seed in range(3)
        for n, task in enumerate(ALL)
    ]


def test_a_leaderboard_submission_gives_the_same_figures(cli, tmp_path, entries):
    source = write(tmp_path / "a.json", entries[1:])
    done = cli("report", f"My Agent={source}", "--leaderboard", "out", "--json")
    groups = [f"My-Agent_group{n}" for n in (1, 2, 3)]
    rows = (tmp_path / "out/runs/run_group_experiments.csv").read_text().split()
    assert rows == ["experiment_id,run_group", *(f"My-Agent,{group}" for group in groups)]
    [again] = report_systems(tmp_path / "out", subsets="all").systems
    rates = again.subsets[0].figures.model_dump(mode="json")["rates"]
    assert again.name == "My-Agent"
    assert rates == json.loads(done.stdout)["subsets"][3]["figures"]["rates"]
    readme = (tmp_path / "out/README.md").read_text()
    assert "No test score steered" in readme and "padded with failing entries: 1." in readme
    with pytest.raises(MLEBenchHubError, match="not an empty folder"):
        again.save_leaderboard(tmp_path / "out")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda one: one["seed"] < 2 and one, "at least three seeds, and the runs have 2"),
        (lambda one: one["competition_id"] != LEAF and one, "1 of the 75 tasks had no run"),
        (lambda one: one | {"edition": "fixed"}, "--edition v1"),
        (lambda one: one | {"isolated": False}, "not isolated"),
        (lambda one: one != ONE | {"seed": 0} and one, "1 run lost to the environment"),
    ],
)
def test_runs_that_do_not_qualify_are_refused_with_the_reason(tmp_path, entries, change, words):
    lost = {"line": 1, "competition_id": LEAF, "submission_path": "x", "error": "", "seed": 0}
    lines = [lost | {"is_lost": True}] if "lost" in words else []
    file = write(tmp_path / "a.json", list(filter(None, map(change, entries))), not_graded=lines)
    with pytest.raises(MLEBenchHubError, match=words):
        build_report(file, subsets="all").save_leaderboard(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_published_leaderboard_shows_its_date(tmp_path):
    text = build_report(write(tmp_path / "a.json", [ONE]), subsets="all").render("markdown")
    assert "as of 2026-04-24" in text
    assert "| Famou-Agent 2.0 | Gemini-3-Pro-Preview | 64.44 ± 1.18 |" in text
