"""The copy of mlebench-hub that `requires.library` gives to an agent."""

from mlebench_hub.catalog import builtin
from mlebench_hub.runner.attempts.agent_copy import _copy_library


def test_it_tells_no_recipe_fault_medal_or_digest_of_answers(tmp_path, monkeypatch):
    copy, tasks = tmp_path / "mlebench_hub", builtin.builtin_tasks()
    _copy_library(copy)
    monkeypatch.setattr(builtin, "DATA", copy / "catalog/data")

    shown = builtin.builtin_tasks.__wrapped__()

    assert not list(copy.rglob("recipes"))
    for task, blanked in zip(tasks, shown, strict=True):
        assert blanked.thresholds is blanked.top_score is None
        assert not any(blanked.published.md5s.values())
        for quirk, rest in zip(task.quirks, blanked.quirks, strict=True):
            assert quirk.text not in rest.full_text
            assert (rest.kind, bool(rest.repair)) == (quirk.kind, bool(quirk.repair))
            assert not quirk.repair or quirk.repair not in rest.full_text
