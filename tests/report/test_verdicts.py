"""Each medal's verdict, the headline, the place on the leaderboard, and the methods paragraph."""

import csv
import io
import json
from pathlib import Path

import pytest

from mlebench_hub import build_report, compare_runs, list_tasks, report_systems
from mlebench_hub.groups.folder import open_group, read_plan
from mlebench_hub.groups.methods import methods_paragraph
from mlebench_hub.groups.plan import Mount
from mlebench_hub.report.output import document_of
from support.gradings import BIO8, entry, graded, write, write_audit

CASSAVA, COVID = "cassava-leaf-disease-classification", "siim-covid19-detection"
SOUND = "histopathologic-cancer-detection"  # it has no leak, and its grader has no fault
CONFIRMED = {"repair_status": "applied", "repaired_score": 1.0}
REPAIRED = {"edition": "fixed", "repair_status": "not_needed", "repaired_score": 1.0}


@pytest.fixture
def report_of(tmp_path):
    def build(entries, methods=None, **options):
        file = write(tmp_path / "a.json", entries, methods=methods)
        options = options or {"tasks": entries[0]["competition_id"]}
        return build_report(file, data_dir=tmp_path, **options)

    return build


def table_of(result, name):
    return next(table for table in document_of(result).tables if table.name == name)


@pytest.mark.parametrize(
    ("task", "fields", "kinds"),
    [
        (SOUND, {}, []),
        (CASSAVA, {}, ["leak", "grader"]),
        (CASSAVA, CONFIRMED, ["leak"]),
        (CASSAVA, REPAIRED | {"data_edition": "v1"}, ["leak"]),
        (CASSAVA, REPAIRED | {"data_edition": "fixed"}, []),
        (COVID, CONFIRMED, []),
        (COVID, CONFIRMED | {"repaired_score": 0.0}, ["grader"]),
        (COVID, {"repair_status": "unavailable"}, ["grader"]),
        (SOUND, {"medal_share": 0.8, "chance_medal_rate": 0.049}, []),
        (SOUND, {"medal_share": 0.79, "chance_medal_rate": 0}, ["luck"]),
        (SOUND, {"medal_share": 0.9, "chance_medal_rate": 0.16}, ["luck"]),
        (SOUND, {"medal_share": 1, "chance_medal_rate": 0.16}, []),
        (SOUND, {"medal_share": 1, "chance_medal_rate": 1}, ["luck"]),
        (SOUND, {"isolated": False, "unverified_data": True}, ["not_isolated", "unverified_data"]),
    ],
)
def test_a_medal_is_clean_or_names_its_doubts(report_of, task, fields, kinds):
    report = report_of([entry(task, 1.0, **fields), entry(task, None, **fields)])
    medal, failure = json.loads(report.render("json"))["tasks"][0]["runs"]
    assert [doubt["kind"] for doubt in medal["doubts"]] == kinds
    assert medal["verdict"] == ("doubtful" if kinds else "clean")
    assert (failure["verdict"], failure["doubts"]) == (None, [])
    figures = report.subsets[0].figures
    assert figures.rates["any_medal"].mean == 50
    assert figures.verdicts.clean_rate.mean == (0 if kinds else 50)


def test_the_report_says_which_checks_were_not_made(report_of, tmp_path):
    write_audit(tmp_path / "audit.json", competition_id=SOUND, run_id="one")
    resampled = {"medal_share": 1, "score_interval": [0.99, 1], "chance_medal_rate": 0}
    report = report_of([entry(SOUND, 1.0, run_id="one"), entry(SOUND, 1.0, **resampled)])
    flagged, clean = table_of(report, "verdicts").rows
    assert flagged[2:] == ["audit flag", "plagiarism: =Copied <b>", "luck, part of the audit"]
    assert clean[1:] == ["gold (2)", "clean", "-", "audit"]
    assert table_of(report, "resamples").rows[0][3:6] == ["0.99 to 1", "100.0%", "0.0%"]
    text = report.render("markdown")
    assert "Luck was not checked for 1 of them. No audit was made for 1 of them." in text


@pytest.mark.parametrize("format", ["json", "markdown", "latex", "html", "task-csv"])
def test_every_format_names_the_fault_for_one_system_and_for_many(tmp_path, format):
    a, b = (write(tmp_path / f"{n}.json", [entry(CASSAVA, "gold", seed=n)]) for n in (1, 2))
    options = {"tasks": CASSAVA, "data_dir": tmp_path}
    many = report_systems({"a": a, "b": b}, **options)
    for result in (many.systems[0], many, compare_runs(a, b, **options)):
        text = result.render(format)
        assert "never stripped of their labels" in text and "has not checked this medal" in text


def test_the_headline_has_the_rate_without_doubtful_medals(report_of):
    runs = [entry(task, "gold") for task in (COVID, SOUND, CASSAVA)]
    report = report_of(runs, tasks=[COVID, SOUND])
    text = report.render("markdown")
    assert "100.0% of tasks with a medal; 50.0% without the doubtful medals" in text
    assert "2 runs from 1 grading report, edition v1. Left out: 1 run of other tasks" in text
    means = {
        (r["scope"], r["measure"]): r["mean"]
        for r in csv.DictReader(io.StringIO(report.render("csv")))
    }
    assert means["all_tasks", "clean_medal"] == "50.0"


def test_the_headline_is_about_the_subset_that_was_run(report_of):
    report = report_of([entry(task, "gold") for task in BIO8], subsets=[])
    assert "Bio8: 8 tasks, 1 seed." in document_of(report).answers[0].text


def test_the_runs_take_their_place_on_the_published_leaderboard(report_of):
    lite = list_tasks(subsets="lite")
    runs = [entry(task.id, "gold" if n < 14 else None) for n, task in enumerate(lite)]
    report = report_of(runs, subsets=["lite", "all"])
    table = table_of(report, "published")
    rates = [float(row[2].split()[0]) for row in table.rows]
    [place] = table.marked
    assert rates == sorted(rates, reverse=True) and rates[place - 1] > rates[place] == 63.64
    compared = document_of(report).answers[1].text
    assert f"{place + 1}th of {len(rates)}" in compared and "in Lite" in compared


def test_each_seed_has_its_distance_to_the_next_medal(report_of):
    report = report_of([graded("t", score) for score in (0.95, 0.85, 0.6)])
    assert "0.05 to gold (2), 0.1 to bronze (3)" in table_of(report, "scores").rows[0]
    assert "auc-roc" in table_of(report_of([entry(SOUND, "gold")]), "scores").rows[0]


def test_the_most_refused_hosts_are_named(report_of):
    facts = {"agent": "a", "status": "finished", "refused_hosts": {"weights.example": 3}}
    report = report_of([graded("t", 0.5, facts=facts, seed=seed) for seed in (1, 2, 3)])
    [message] = [one.message for one in report.warnings if one.kind == "refused_hosts"]
    assert "weights.example" in message and "9 times" in message


def test_a_stored_paragraph_gains_the_leak_that_it_denied(report_of):
    stored = "It ran in Docker, where it saw the public data and no test labels, with no network."
    [leaky] = report_of([entry(CASSAVA, "gold")], stored).methods
    assert "no test labels" not in leaky and "never stripped" in leaky
    assert report_of([entry(CASSAVA, "gold")], leaky).methods == [leaky]
    assert report_of([entry(SOUND, "gold")], stored).methods == [stored]


def test_the_methods_name_every_departure_from_the_standard_setup(lab, no_page):
    lab.run("submit 1", {"kwargs": {"code.model": "big-1"}}, disk_limit="2GiB")
    [record], setup = lab.records, read_plan(open_group(lab.group)).setup
    changes = {"mounts": [Mount(Path("w"), "/weights")], "container_config": {"ipc_mode": "host"}}
    setup = setup.model_copy(update=changes | {"settings": {"steps": "5"}})
    data = record.conditions.data
    version = data.version.model_copy(update={"edition": "v1"})
    changes = {
        "isolated": True,
        "image": "/images/agent.sif",
        "image_digest": "sha256:" + "ab" * 32,
        "base_image": "mlebench-env-slim",
        "network": type(setup.network)("allowlist", ("pypi.example",)),
        "data": data.model_copy(update={"version": version}),
    }
    conditions = record.conditions.model_copy(update=changes)
    record = record.model_copy(update={"task": CASSAVA, "conditions": conditions})
    lost = record.model_copy(update={"seed": 2, "status": "engine_fault"})
    text = methods_paragraph(setup, [record, lost], "fixed")
    for part in (
        "(image agent.sif, sha256:abababababab, built on mlebench-env-slim)",
        conditions.agent_digest[:12],
        *("the model big-1", "steps=5", "a disk limit of 2", "/weights", "ipc_mode"),
        *("pypi.example", "restricted network access", "instead of the published v1"),
        *("1 failed because of the environment", f"{CASSAVA} has a known leak"),
    ):
        assert part in text
    assert "no test labels" not in text
