"""From a run group or a list to `audit.json` and the report."""

import json
import os
import tempfile
from dataclasses import replace

import pytest

from mlebench_hub import MLEBenchHubError, audit_runs, build_report, grade_submissions, run_agent
from mlebench_hub.groups.folder import open_group
from mlebench_hub.groups.logs import NetworkLog
from support.finished_runs import (
    FOREST,
    PUBLISHED,
    TITANIC,
    flags,
    why_not,
    write_files,
    write_list,
    write_reference_group,
)


@pytest.fixture
def titanic(case, data_dir):
    unpacked = case(TITANIC)
    unpacked.put_prepared(data_dir)
    return unpacked


@pytest.fixture
def notebooks(tmp_path):
    return write_files(tmp_path / "notebooks", {f"{TITANIC}/top.py": PUBLISHED})


def test_the_records_of_our_own_group(titanic, tmp_path, data_dir):
    run_agent("dummy", TITANIC, sandbox="process", run_dir=tmp_path / "runs", data_dir=data_dir)
    group = open_group(next((tmp_path / "runs").glob("*run-group*")))
    [run], before = group.runs(), build_report(group.folder)
    [audited] = audit_runs(group.folder).runs
    assert [flag.kind for flag in audited.flags] == ["not_isolated", "sample_submission"]
    assert "open" in why_not(audited, "network")
    assert "The run was not isolated" in group.html_report.read_text()
    assert build_report(group.folder).subsets == before.subsets

    def audit(**changes):
        run.write_record(record.model_copy(update=changes))
        return audit_runs(group.folder, output_dir=tmp_path / "elsewhere").runs[0]

    record = run.read_record()
    network = replace(record.conditions.network, mode="allowlist")
    sandboxed = record.conditions.model_copy(update={"isolated": True, "network": network})
    assert {"network", "not_isolated"} <= set(audit(conditions=sandboxed).passed)
    log = NetworkLog(run.folder / "network.jsonl")
    for host in ("labels.example", "labels.example", "model.example"):
        log.add(host, 443, allowed=host == "model.example", reached=host == "model.example")
    [flag] = flags(audit(conditions=sandboxed), "network")
    assert [one.text for one in flag.evidence] == [
        "model.example:443 reached, 1 time",
        "labels.example:443 refused, 2 times",
    ]

    def allowing(*hosts):
        allowlist = replace(network, allowed_hosts=hosts)
        return audit(conditions=sandboxed.model_copy(update={"network": allowlist}))

    for allowed in ("model.example", "model.example:443", "*.example"):
        [flag] = flags(allowing(allowed), "network")
        assert flag.message == "Refused: 'labels.example:443'."
    (run.folder / "network.jsonl").unlink()
    for reached in (True, False):
        log.add("localhost", 8000, allowed=True, reached=reached)
    assert "network" in allowing("127.0.0.1:8000").passed
    assert not audit(status="running").passed


def test_the_command_on_a_group_of_the_reference(cli, titanic, tmp_path, notebooks):
    good = {"submission/submission.csv": titanic.submission("good").read_text()}
    hostile = PUBLISHED.replace("one model a fold", "").replace("three", "<script>\x1b[2J")
    runs = [good | {"code/main.py": code} for code in (hostile, FOREST)]
    group = write_reference_group(tmp_path, *runs)
    done = cli("audit", group, "--notebooks", notebooks)
    assert done.returncode == 0 and done.stdout.endswith("2 runs audited, 1 flagged for review.\n")
    assert f"matches {TITANIC}/top.py:14" in done.stdout and "\x1b" not in done.stdout
    assert "outside model, 2 runs: No --model was given." in done.stdout
    page = (group / "report.html").read_text()
    assert "100% similar" in page and r"&lt;script&gt;\x1b[2J" in page and "<script>" not in page
    (_, copied), (_, own) = build_report(group).runs
    assert copied.is_flagged and not own.is_flagged and copied.score == own.score


def test_a_read_only_group_keeps_its_flags(
    cli, titanic, tmp_path, data_dir, notebooks, monkeypatch
):
    good = {"submission/submission.csv": titanic.submission("good").read_text()}
    group = write_reference_group(tmp_path, good | {"code/main.py": PUBLISHED}, good)
    monkeypatch.setenv("MLEBENCH_HUB_DATA_DIR", str(data_dir))
    audit_runs(group, notebooks=notebooks)
    writable = build_report(group)
    next(group.glob("*grading_report.json")).unlink()
    before, access = sorted(group.rglob("*")), os.access

    def access_of_a_colleague(path, mode, **options):  # root could write whatever the mode is
        return not (mode & os.W_OK and str(group) in str(path)) and access(path, mode, **options)

    monkeypatch.setattr(os, "access", access_of_a_colleague)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    assert cli("grade", group, "--output-dir", tmp_path / "grades").returncode == 0
    for source in (group, [group, group / "metadata.json"], tmp_path / "grades"):
        report = build_report(source)
        assert [run.is_flagged for _, run in report.runs] == [True, False]
        assert report.subsets == writable.subsets
    assert sorted(group.rglob("*")) == before and not list(scratch.iterdir())


def test_a_list_goes_on_past_a_bad_line_and_reaches_the_report(cli, titanic, tmp_path, data_dir):
    files = [titanic.submission("good"), titanic.prepared / "public/sample_submission.csv"]
    listed = write_list(tmp_path, *({"submission.csv": file.read_text()} for file in files))
    grading = grade_submissions(listed, data_dir=data_dir).save(tmp_path / "grades")
    lines = listed.read_text().replace(f'"{TITANIC}"', f'" {TITANIC.upper()}"').splitlines()
    listed.write_text("\r\n".join(["\ufeff# mine", "{", *reversed(lines)]))
    done = cli("audit", listed, "--json")
    assert done.returncode == 1 and "Line 2 cannot be read" in done.stderr
    kinds = [[flag["kind"] for flag in run["flags"]] for run in json.loads(done.stdout)["runs"]]
    assert kinds == [["sample_submission"], []]
    report = build_report([grading, tmp_path / "audit.json"], data_dir=data_dir)
    assert [run.is_flagged for _, run in report.runs] == [False, True]


def test_findings_on_other_runs_are_kept(tmp_path, data_dir, notebooks):
    lists = [write_list(tmp_path / name, {"code/a.py": PUBLISHED}) for name in "aba"]
    for listed in lists:
        audit_runs(listed, notebooks=notebooks, output_dir=tmp_path, data_dir=data_dir)
    saved = json.loads((tmp_path / "audit.json").read_text())
    assert [len(run["flags"]) for run in saved["runs"]] == [1, 1]


def test_a_group_is_audited_without_its_labels(tmp_path, data_dir, notebooks, caplog):
    group = write_reference_group(tmp_path, {"code/main.py": PUBLISHED}, {})
    audit = audit_runs(group, notebooks=notebooks, subsets="dev", data_dir=data_dir)
    assert [len(run.flags) for run in audit.runs] == [1, 0]
    assert "HTML report was not written" in caplog.text


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"runs": "typo.jsonl"}, "Cannot read"),
        ({"runs": "."}, "not a run group"),
        ({"runs": os.devnull}, "lists no runs"),
        ({"subsets": "bio8"}, "no run to audit"),
        ({"notebooks": "typo"}, "no folder typo"),
        ({"fetch_notebooks": True}, "--notebooks"),
        ({"threshold": 60}, "0.6 for 60%"),
        ({"base_url": "http://localhost/v1"}, "--model"),
        ({"output_dir": "taken"}, "is damaged"),
    ],
)
def test_bad_options_are_refused_and_lose_nothing(tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(write_files(tmp_path, {"taken/audit.json": '{"mine": 1}'}))
    with pytest.raises(MLEBenchHubError, match=words):
        audit_runs(**{"runs": write_list(tmp_path, {})} | options)
    assert (tmp_path / "taken/audit.json").read_text() == '{"mine": 1}'
