"""What a run's record says reaches its grade and the report, without secrets."""

import json

from mlebench_hub import build_report
from mlebench_hub.graders.records import RunFacts
from mlebench_hub.groups.folder import open_group
from support.gradings import graded, write

CONFIG = {"kwargs": {"steps": 5}, "env_vars": {"MODE": "fast", "KEY": "${{ secrets.LAB_KEY }}"}}


def test_the_facts_of_a_run_reach_the_report_without_secrets(lab, no_page, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "made-up-value-of-the-lab")
    lab.run("submit 3; exit 7", CONFIG)
    [(_, result)] = build_report(lab.group).runs
    settings = {"steps": "5", "env.MODE": "fast", "env.KEY": "${{ secrets.LAB_KEY }}"}
    seconds = lab.records[0].elapsed_seconds
    assert result.facts == RunFacts(
        agent="agent", settings=settings, status="crashed", seconds=seconds
    )
    assert lab.grades[0]["facts"] == result.facts.model_dump()

    # An earlier release could leave a secret's value in the record.
    record = json.loads((path := lab.runs[0].folder / "run.json").read_text())
    typed = {"URL": "x?made-up-value-of-the-lab", "API_KEY": "typed-into-the-config"}
    record["conditions"]["agent_config"]["env_vars"] |= typed
    path.write_text(json.dumps(record))
    open_group(lab.group).grading_reports[0].unlink()
    [(_, result)] = build_report(lab.group).runs
    hidden = {"env.URL": "x?[secret]", "env.API_KEY": "[secret]"}
    assert result.facts.settings == settings | hidden


def test_an_entry_without_facts_has_none(tmp_path):
    [(_, result)] = build_report(write(tmp_path / "a.json", [graded("t", 0.5)])).runs
    assert result.facts is None
