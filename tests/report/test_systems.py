"""Many systems in one report, their differences, and runs that the environment lost."""

import csv
import json
import shutil

import pytest

from mlebench_hub import MLEBenchHubError, build_report, compare_runs, report_systems
from mlebench_hub.cli.documents import print_document
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.groups.folder import open_group
from mlebench_hub.report.output import document_of, require_replaceable
from support.gradings import BIO8, entry, graded, write

GOLD, NONE = 0.95, 0.1


def facts(agent="a", status="finished", **more):
    return {"agent": agent, "status": status, **more}


def lost(task, seed, agent="a"):
    line = {"line": 1, "competition_id": task, "submission_path": f"{agent}/{task}/{seed}.csv"}
    own = facts(agent, "disk_fault")
    return line | {"error": "The disk was full.", "seed": seed, "facts": own, "is_lost": True}


def runs(scores, **own):
    """`scores` has a list for each task, with a score for each seed."""
    return [
        graded(task, score, seed=seed, facts=facts(**own))
        for task, by_seed in scores.items()
        for seed, score in enumerate(by_seed)
    ]


def rates(result):
    return {one.name: one.figures and one.figures.rates["any_medal"].mean for one in result.ranking}


def every_text(result, capsys):
    print_document(document_of(result))
    formats = ("json", "markdown", "latex", "csv", "task-csv", "html")
    return [capsys.readouterr().out, *map(result.render, formats)]


def test_a_lost_run_is_counted_apart_and_never_padded(tmp_path, capsys):
    scores = {"t": [GOLD, GOLD, GOLD], "u": [NONE], "w": [GOLD, GOLD]}
    gone = [lost("u", 1), lost("u", 2), lost("v", 0), lost("t", 0), lost("t", 3)]
    report = build_report(write(tmp_path / "a.json", runs(scores), not_graded=gone))
    [subset] = report.subsets
    figures = subset.figures
    assert (figures.task_count, figures.seeds, subset.lost_tasks) == (3, [0, 1, 2], ["v"])
    assert (figures.lost_runs, figures.padded_runs, subset.missing_tasks) == (4, 1, [])
    assert figures.rates["any_medal"].mean == pytest.approx(100 * (1 + 0 + 2 / 3) / 3)
    assert [one.k for one in figures.pass_at_k] == [1] and report.errors() == []
    terminal, as_json, markdown, latex, table, by_run, page = every_text(report, capsys)
    for text in (terminal, as_json, markdown, latex, page):
        assert "4 runs lost to the environment (4 disk fault). No run is left of" in text
    assert {row["lost_runs"] for row in csv.DictReader(table.splitlines())} == {"4"}
    assert [row["lost"] for row in csv.DictReader(by_run.splitlines())].count("True") == 4


def test_a_task_with_no_run_left_does_not_compare_with_the_leaderboard(tmp_path):
    file = write(tmp_path / "a.json", [entry(BIO8[0], "gold")], not_graded=[lost(BIO8[1], 0)])
    report = build_report(file, subsets="all")
    assert report.subsets[0].figures.task_count == 74
    assert report.published is None and "lost to the environment" in report.leaderboard_note
    assert build_report(file, tasks=BIO8[1]).subsets[0].refusal.reason == "lost"


def test_groups_of_two_agents_get_a_row_each_even_if_one_was_lost(lab, no_page):
    lab.run("submit 3", {"kwargs": {"steps": 1}})
    lab.run("submit 4", {"kwargs": {"steps": 2}})
    first, second = map(open_group, lab.groups)
    # The first release's grading reports have no facts.
    file = first.grading_reports[0]
    file.write_text(file.read_text().replace('"facts"', '"unknown"'))
    result = report_systems(lab.root / "runs")
    scores = {one.name: [run.score for _, run in one.runs] for one in result.systems}
    assert scores == {"agent (steps=1)": [lab.score_of(3)], "agent (steps=2)": [lab.score_of(4)]}

    [run] = second.runs()
    run.write_record(run.read_record().model_copy(update={"status": "model_fault"}))
    with pytest.raises(MLEBenchHubError, match=r"1 run lost to the environment \(1 model fault\)"):
        build_report(second.folder)
    for paths in (lab.root / "runs", {"x": first.folder, "y": second.folder}):
        result = report_systems(paths)
        assert [one.refusal and one.refusal.reason for one in result.ranking] == [None, "lost"]
        assert len(result.systems[1].lost) == 1 and "was lost" in result.render("markdown")


def test_runs_that_differ_in_agent_model_settings_or_label_are_never_merged(tmp_path):
    kinds = [{}, {"agent": "b"}, {"model": "x/m"}, {"settings": {"n": "2"}}, {"name": "mine"}]
    entries = [run for own in kinds for run in runs({"t": [GOLD]}, **own)]
    write(tmp_path / "others" / "a.json", [*entries, graded("t", NONE)])
    assert list(rates(report_systems(tmp_path))) == [
        "a",
        "a (n=2)",
        "a, x/m",
        "b",
        "mine",
        "others",
    ]
    assert "x: a, x/m" in rates(report_systems({"x": tmp_path}))
    for merge in (build_report, lambda path: compare_runs(path, path)):
        with pytest.raises(MLEBenchHubError, match="6 systems, which are never merged"):
            merge(tmp_path)


def test_the_references_groups_are_told_apart_by_their_agents(tmp_path):
    for day, (agent, score) in enumerate([("aide", GOLD), ("aide", NONE), ("dummy", NONE)]):
        entries = [graded("t", score, submission_path=f"{day}.csv")]
        write(tmp_path / f"{day}_run-group_{agent}" / "grading_report.json", entries)
    assert rates(report_systems(tmp_path)) == {"aide": 50, "dummy": 0}


def test_the_command_names_systems_and_keeps_the_keys_of_one(cli, tmp_path):
    write(tmp_path / "n=1" / "a.json", [graded("t", GOLD)])
    write(tmp_path / "b.json", [graded("t", NONE)])
    many = json.loads(cli("report", "x=1=n=1", "other=b.json", "--json").stdout)
    assert [one["name"] for one in many["systems"]] == ["x=1", "other"]
    one = json.loads(cli("report", "n=1", "--json").stdout)
    assert one | {"name": "x=1"} == many["systems"][0]


def test_every_format_shows_each_system_with_its_cost(tmp_path, data_dir, capsys):
    (file := TaskDir(data_dir, BIO8[0]).prepared.leaderboard).parent.mkdir(parents=True)
    file.write_text("score\n1e9\n-1e9\n")
    spent = {"seconds": 1800, "input_tokens": 900, "output_tokens": 100}
    entries = [
        entry(BIO8[0], result, seed=seed, facts=facts(agent, cost_usd=cost, **spent))
        for agent, cost, results in [("cheap", 3, ["gold", None]), ("<dear>", 90, [None, None])]
        for seed, result in enumerate(results)
    ]
    result = report_systems(write(tmp_path / "a.json", entries), tasks=BIO8[0], data_dir=data_dir)
    cheap, dear = (one.figures for one in result.ranking)
    assert (cheap.cost_usd.per_run, cheap.cost_usd.per_medal) == (3, 6)
    assert (cheap.tokens.per_medal, cheap.hours.per_medal, cheap.mean_percentile) == (2000, 1, 25)
    assert (dear.cost_usd.per_run, dear.cost_usd.per_medal, dear.mean_percentile) == (90, None, 0)
    texts = every_text(result, capsys)
    for text in texts:
        assert "cheap" in text and "dear" in text and "90" in text
        (tmp_path / "out").write_text(text)
        require_replaceable(tmp_path / "out", "--output")
    assert "Medal rate against cost" in texts[-1] and "<dear>" not in texts[-1]


def test_a_difference_is_taken_on_the_tasks_that_both_ran(tmp_path):
    entries = [entry(task, "gold", seed=seed) for task in BIO8 for seed in range(3)]
    whole, cut = write(tmp_path / "a.json", entries), write(tmp_path / "b.json", entries[:9])
    [subset] = compare_runs(whole, cut, subsets="bio8").subsets
    [pair] = report_systems({"A": whole, "B": cut}).differences
    assert subset.not_run == BIO8[3:] and pair.figures.rates == subset.figures.rates
    assert (subset.figures.rates["any_medal"].difference, subset.figures.won) == (0, [])
    assert "no difference between A and B on 3 shared tasks" in subset.figures.sentence


@pytest.mark.parametrize("rule", [{}, {"pad_missing": False}, {"max_seeds": 2}])
def test_a_difference_does_not_depend_on_the_order_of_files(tmp_path, rule):
    for seed in range(3):
        scores = {f"t{n}": GOLD if n % 3 <= seed else NONE for n in range(seed, 9)}
        entries = [graded(task, one, submission_path=f"{seed}.csv") for task, one in scores.items()]
        write(tmp_path / "a" / f"{seed}.json", entries)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    before = compare_runs(tmp_path / "a", tmp_path / "b", **rule).subsets
    (tmp_path / "b" / "0.json").rename(tmp_path / "b" / "9.json")
    assert compare_runs(tmp_path / "a", tmp_path / "b", **rule).subsets == before


@pytest.mark.parametrize(
    ("tasks", "of_a", "conclusion", "words"),
    [
        (1, [[GOLD]], "too_little_data", "too little data to tell from noise; about 4 seeds"),
        (2, [[GOLD] * 5] * 2, "on_these_tasks", "more tasks are needed"),
        (20, [[GOLD, NONE, NONE]] * 2, "within_noise", "within noise; about 20 seeds"),
        (
            20,
            [[GOLD] * 3] * 12,
            "beyond_noise",
            "by 60.0 points on 20 shared tasks, which is beyond",
        ),
    ],
)
def test_one_sentence_says_whether_a_difference_is_noise(tmp_path, tasks, of_a, conclusion, words):
    of_b = {f"t{n}": [NONE] * len(of_a[0]) for n in range(tasks)}
    a = write(tmp_path / "a.json", runs(of_b | dict(zip(of_b, of_a, strict=False))))
    comparison = compare_runs(a, write(tmp_path / "b.json", runs(of_b)))
    figures = comparison.subsets[0].figures
    low, high = figures.rates["any_medal"].interval
    assert figures.conclusion == conclusion and low < high
    assert words in comparison.render("markdown")


@pytest.mark.parametrize(("other", "said"), [(GOLD, "several share"), (NONE, "best of 2 systems")])
def test_a_tie_has_no_winner(other, said, tmp_path):
    both = runs({"t": [GOLD]}, agent="a") + runs({"t": [other]}, agent="b")
    write(tmp_path / "grading_report.json", both)

    assert said in report_systems(tmp_path).render("markdown")
