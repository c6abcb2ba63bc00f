"""The runs on a task's data hold one validator between them, and only while they need it."""

from weakref import WeakValueDictionary

from mlebench_hub.catalog import Catalog
from mlebench_hub.groups.folder import open_group, read_plan
from mlebench_hub.runner.attempts import validators
from support.runs import TASK


def test_workers_share_one_validator_and_then_let_it_go(lab, monkeypatch):
    built, build = [], validators.BlindValidator
    monkeypatch.setattr(validators, "_in_use", WeakValueDictionary())  # without other tests' ones
    monkeypatch.setattr(
        validators, "BlindValidator", lambda *given: built.append(1) or build(*given)
    )
    meet = f"""touch {lab.root}/here-$SEED
until [ $(ls {lab.root}/here-* | wc -l) = 3 ]; do sleep 0.05; done
submit 3"""

    lab.run(meet, n_seeds=3, n_workers=3, time_limit=60)

    assert [grade["valid_submission"] for grade in lab.grades] == [True] * 3
    assert len(built) == 1
    assert not validators._in_use


def test_other_data_or_another_edition_has_its_own(lab):
    lab.run("submit 3")
    task, setup = Catalog([lab.root / TASK]).get(TASK), read_plan(open_group(lab.group)).setup
    data, public = lab.records[0].conditions.data, lab.root / "data" / TASK / "prepared/public"
    other_data = data.model_copy(update={"content": "other"})
    other_edition = setup.model_copy(update={"edition": "v1"})

    uses = (setup, data), (setup.model_copy(), data), (setup, other_data), (other_edition, data)
    first, same, *others = (validators.shared_validator(task, *use, public) for use in uses)

    assert first is same and first not in others
