"""The reference's rates beside those of `fixed`, and what may stand beside the leaderboard."""

import csv
import io

import pytest

from mlebench_hub import MLEBenchHubError, build_report, compare_runs, list_tasks
from support.gradings import entry, write

LEAF, PIZZA = "leaf-classification", "random-acts-of-pizza"  # pizza's labels serve both editions
MELANOMA, COVID = "siim-isic-melanoma-classification", "siim-covid19-detection"
TEXT_FORMATS = ("markdown", "latex", "html")
LITE = list_tasks(subsets="lite")


def fixed(task, result, reference, **more):
    score = entry(task, reference)["score"]
    return entry(task, result, edition="fixed", reference_score=score, **more)


def rows_of(result, format="csv"):
    return list(csv.DictReader(io.StringIO(result.render(format))))


@pytest.fixture
def report_of(tmp_path):
    return lambda runs, **options: build_report(
        write(tmp_path / "a.json", runs), data_dir=tmp_path, **options
    )


def test_the_reference_rates_cover_the_tasks_with_its_labels(report_of, tmp_path):
    runs = [
        fixed(COVID, 0.0, "gold"),
        fixed(LEAF, "gold", None, reference_error="Rows must sum to 1."),
        fixed(PIZZA, "bronze", "bronze", data_edition="fixed"),
        fixed(MELANOMA, "gold", None, data_edition="fixed"),
    ]
    tasks = [COVID, LEAF, PIZZA, MELANOMA]
    report = report_of(runs, tasks=tasks)
    [subset] = report.subsets
    assert subset.figures.rates["any_medal"].mean == 75
    assert (subset.reference.task_count, subset.tasks_without_reference) == (3, [MELANOMA])
    assert subset.reference.rates["valid"].mean == 200 / 3
    assert subset.fixed_on_reference_tasks.rates["valid"].mean == 100
    means = {(row["scope"], row["measure"]): row["mean"] for row in rows_of(report)}
    assert means["reference", "bronze"] == str(100 / 3)
    medals = [row["reference_medal"] for row in rows_of(report, "task-csv")]
    assert medals == ["", "bronze", "gold", ""]

    other = write(
        tmp_path / "b.json",
        [
            fixed(COVID, 0.0, 0.0),
            fixed(LEAF, 9.0, 9.0),
            fixed(PIZZA, 0.0, 0.0, data_edition="fixed"),
        ],
    )
    comparison = compare_runs(tmp_path / "a.json", other, tasks=tasks)
    assert set(comparison.subsets[0].reference.won) == {COVID, PIZZA}
    assert rows_of(comparison)[-1]["reference_difference"] == str(200 / 3)
    for result in (report, comparison):
        for format in ("markdown", "latex"):
            assert "3 of 4" in result.render(format)


def test_fixed_stands_beside_the_leaderboard_by_the_reference_graders(report_of):
    runs = [fixed(task.id, "gold", "median", data_edition="v1") for task in LITE]
    runs[0] = fixed(LITE[0].id, "gold", "gold", data_edition="v1")
    report = report_of(runs, subsets="lite")
    assert (report.published.subsets, report.leaderboard_note) == (["lite"], None)
    assert "These runs, by the reference's graders | - | 4.55 ± 0.00 |" in report.render("markdown")
    assert "graders: 4.5%" in report.render("html")
    assert MELANOMA in report.subsets[0].faulty_tasks  # its published files still leak
    assert LEAF not in report.subsets[0].faulty_tasks


@pytest.mark.parametrize(
    ("run", "flag"),
    [
        (fixed(PIZZA, "gold", "gold", data_edition="fixed"), "run with --edition v1"),
        (entry(PIZZA, "gold", data_edition="fixed"), "run with --edition v1"),
        (entry(PIZZA, "gold", edition="fixed"), "run with --edition v1"),
        (entry(LEAF, "gold", edition="fixed"), "grade with --edition v1"),
        (entry(LEAF, "gold", unverified_data=True), "--skip-verification"),
        (entry(LEAF, "gold", isolated=False), "--sandbox"),
    ],
)
def test_the_leaderboard_is_left_out_with_the_task_and_the_flag(report_of, run, flag):
    report = report_of([run])
    assert report.published is None
    assert run["competition_id"] in report.leaderboard_note and flag in report.leaderboard_note
    assert "leaderboard is left out, because" in report.render("markdown")


def test_only_the_subsets_that_compare_stand_beside_the_leaderboard(report_of):
    report = report_of([entry(LEAF, "gold", unverified_data=True), entry(COVID, "gold")])
    assert report.published.subsets == ["high"]
    assert "left out for Lite, All, because" in report.leaderboard_note
    assert "| Agent | Model | High | Hours |" in report.render("markdown")


@pytest.mark.parametrize("asked", ["v1", "fixed"])
def test_a_report_keeps_the_edition_of_its_grades(report_of, monkeypatch, asked):
    monkeypatch.setenv("MLEBENCH_HUB_EDITION", asked)
    old = report_of([entry(PIZZA, "gold")], tasks=PIZZA)
    assert (old.inputs.editions, old.subsets[0].faulty_tasks) == (["v1"], [PIZZA])
    assert old.subsets[0].reference is None and old.edition_note is None
    new = report_of([fixed(PIZZA, "gold", "gold", data_edition="fixed")], tasks=PIZZA)
    assert (new.inputs.editions, new.subsets[0].faulty_tasks) == (["fixed"], [])


@pytest.mark.parametrize(
    "first", [entry(PIZZA, "gold"), fixed(PIZZA, "gold", "gold", data_edition="v1")]
)
def test_editions_are_neither_pooled_nor_compared(cli, tmp_path, first):
    a = write(tmp_path / "runs" / "a.json", [first, first | {"competition_id": LEAF}])
    b = write(tmp_path / "runs" / "b.json", [fixed(PIZZA, "gold", "gold", data_edition="fixed")])
    done = cli("report", "runs")
    assert done.returncode == 1 and done.stdout == ""
    assert "a.json" in done.stderr and "Report each edition separately" in done.stderr
    with pytest.raises(MLEBenchHubError, match="different editions"):
        compare_runs(a, b)
    assert build_report([a, b], tasks=LEAF).subsets[0].figures.task_count == 1


def test_unverified_data_open_sandboxes_and_notes_show_in_every_format(report_of, tmp_path, cli):
    runs = [entry(LEAF, "gold", unverified_data=True, isolated=False, note="Scored on nine.")]
    report = report_of(runs, tasks=LEAF)
    comparison = compare_runs(tmp_path / "a.json", tmp_path / "a.json", tasks=LEAF)
    texts = [result.render(format) for result in (report, comparison) for format in TEXT_FORMATS]
    for text in [*texts, cli("report", "a.json", "--task", LEAF).stdout]:
        assert "Unverified data in 1 run" in text and "not isolated in 1 run" in text
        assert "Scored on nine." in text
    assert texts[2].count("Some runs had unverified data.") == texts[2].count('class="plot ') == 3
    assert "| Padded | Unverified | Not isolated |" in texts[0]
    assert {(row["unverified_runs"], row["not_isolated_runs"]) for row in rows_of(report)} == {
        ("1", "1")
    }
    assert rows_of(comparison)[0]["not_isolated_runs_b"] == "1"
    [row] = rows_of(report, "task-csv")
    assert (row["unverified_data"], row["isolated"]) == ("True", "False")
    assert row["note"] == "Scored on nine."
