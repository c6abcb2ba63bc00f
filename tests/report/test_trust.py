"""Repaired graders, editions, audit flags, run groups and methods."""

import csv
import io
import json
import re
import sys

import pytest

from mlebench_hub import build_report, compare_runs, get_task
from mlebench_hub.cli.documents import print_document
from mlebench_hub.report.output import document_of
from support.finished_runs import TITANIC, write_files, write_reference_group
from support.gradings import BIO8, entry, graded, write, write_audit

COVID, RANZCR = "siim-covid19-detection", "ranzcr-clip-catheter-line-classification"
MELANOMA, SOUND = "siim-isic-melanoma-classification", "histopathologic-cancer-detection"
TEXT_FORMATS = ("markdown", "latex", "html")


def repaired(task, official, result, status="applied", **more):
    score = entry(task, result)["score"]
    error = "Not so." if score is None else None
    fields = {"repaired_score": score, "repaired_error": error, "repair_status": status}
    return entry(task, official, **fields, **more)


@pytest.fixture
def report(tmp_path):
    entries = [
        repaired(COVID, "gold", 0.0),
        repaired(COVID, "gold", "bronze"),
        repaired(COVID, None, "silver"),
        repaired(COVID, "gold", None),
        repaired(RANZCR, "gold", None, "unavailable"),
        repaired(SOUND, "bronze", "bronze", "not_needed"),
    ]
    file = write(
        tmp_path / "a.json", entries, methods="# We ran <it> 100% " + "long " * 500 + "end"
    )
    return build_report(file, tasks=[COVID, RANZCR, SOUND], subsets="bio8", data_dir=tmp_path)


def test_repaired_rates_stand_beside_the_official_ones(report):
    chosen = report.subsets[1]
    assert chosen.figures.rates["any_medal"].mean == 100 * 5 / 12
    assert chosen.repaired.rates["any_medal"].mean == 100 * 4 / 12
    assert (chosen.repaired.rates["gold"].mean, chosen.unrepaired_runs) == (100 / 12, 1)
    effects = [run.fault_effect for _, run in report.runs]
    assert effects == [None, "unknown", "gained", "gained", "lost", "gained"]
    rows = csv.DictReader(io.StringIO(report.render("csv")))
    means = {(row["subset"], row["scope"], row["measure"]): row["mean"] for row in rows}
    assert means["chosen-tasks", "repaired", "any_medal"] == str(100 * 4 / 12)
    rows = csv.DictReader(io.StringIO(report.render("task-csv")))
    assert [row["repaired_medal"] for row in rows] == ["bronze", "", "", "bronze", "silver", ""]


@pytest.mark.parametrize("format", TEXT_FORMATS)
def test_each_changed_medal_and_the_methods_are_shown(report, format):
    text = report.render(format)
    assert text.count("The gold exists only through a fault.") == 3
    assert "A silver was lost through a fault." in text and "not confirmed. Not so." in text
    assert "long end" in text and "<it>" not in text and "\n# We" not in text


def test_the_reference_has_no_repaired_scores_and_none_are_made_up(tmp_path):
    report = build_report(write(tmp_path / "a.json", [entry(COVID, "gold")]), subsets="bio8")
    assert report.subsets[0].repaired is None and report.runs[0][1].repaired_medal is None
    assert "have no repaired scores" in report.render("markdown")


def test_fixed_is_set_apart_and_counts_only_its_own_faults(tmp_path):
    runs = [repaired(task, "gold", "gold", "not_needed", edition="fixed") for task in BIO8]
    file = write(tmp_path / "a.json", runs)
    report = build_report(file, data_dir=tmp_path)
    assert report.published is None and not any(one.faulty_tasks for one in report.subsets)
    [melanoma] = [task for task in report.tasks if task.id == MELANOMA]
    assert melanoma.quirks == [one for one in get_task(MELANOMA).quirks if not one.repair]
    for result in (report, compare_runs(file, file, subsets="bio8")):
        for format in ("markdown", "latex", "json"):
            text = result.render(format)
            assert "do not compare with published" in text and "still come from Kaggle" in text


@pytest.mark.parametrize(
    ("graded_as", "audited_as", "is_same"),
    [
        ({"run_id": "t_1", "attempt": 2}, {"run_id": "t_1", "attempt": 2}, True),
        ({"run_id": "t_1", "attempt": 2}, {"run_id": "t_1", "attempt": 1}, False),
        ({"submission_path": "/moved/t_1/submission/submission.csv"}, {"run_id": "t_1"}, True),
        ({"submission_path": "a/s.csv"}, {"submission_path": "./a/s.csv"}, True),
        ({"submission_path": "a/s.csv"}, {"submission_path": "b/s.csv"}, False),
        ({"submission_path": None, "seed": 3}, {"seed": 3}, True),
        ({"submission_path": None}, {}, False),
    ],
)
def test_flags_go_to_their_own_run_and_change_no_figure(tmp_path, graded_as, audited_as, is_same):
    file = write(tmp_path / "a.json", [graded("t", 0.95, **graded_as)])
    before = build_report(file)
    write_audit(tmp_path / "audit.json", **audited_as)
    report = build_report(file)
    assert report.subsets[0].figures.rates == before.subsets[0].figures.rates
    assert report == build_report(tmp_path)
    assert ("0.95 gold \\[flagged\\]" in report.render("markdown")) == is_same
    assert ("unmatched_audit" in [notice.kind for notice in report.warnings]) != is_same
    [row] = csv.DictReader(io.StringIO(report.render("task-csv")))
    assert (row["flags"], row["not_checked"]) == (
        ("plagiarism", "network") if is_same else ("", "all")
    )


def test_a_group_counts_its_newest_grading_and_nothing_that_agents_wrote(tmp_path):
    forged = json.dumps({"competition_reports": [entry(TITANIC, "gold")]})
    names = ("logs/2099_grading_report.json", "code/a.json", "submission/b.json")
    group = write_reference_group(tmp_path, dict.fromkeys(names, forged))
    write(group / "2026-01-01_grading_report.json", [entry(TITANIC, 0.1)])
    write(group / "2026-01-02_grading_report.json", [entry(TITANIC, 0.2)])
    for path in (group, tmp_path, group / "metadata.json"):
        report = build_report(path, data_dir=tmp_path)
        assert [run.score for _, run in report.runs] == [0.2] and not report.inputs.unreadable
    [run_folder] = group.glob(f"{TITANIC}_*")
    other = write(tmp_path / "other.json", [graded("t", 0.5)])
    assert build_report([run_folder, other]).inputs.runs == 1


def test_a_group_that_cannot_be_graded_stops_no_other_file(tmp_path):
    write_files(write_reference_group(tmp_path, {}), {"metadata.json": "{"})
    write(tmp_path / "other.json", [graded("t", 0.5)])
    report = build_report(tmp_path)
    assert report.inputs.runs == 1 and "not valid JSON" in report.inputs.unreadable[0]


def test_tables_fit_80_columns_with_every_figure_whole(report, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_document(document := document_of(report))
    text = re.sub(r"\x1b\[\d*m", "", capsys.readouterr().out)
    assert max(map(len, text.splitlines())) <= 80
    whole = [
        cell
        for table in document.tables
        if not table.is_detail
        for row in table.rows
        for cell in row
    ]
    assert all(cell in text for cell in [*whole, COVID, RANZCR])
