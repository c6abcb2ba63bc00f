"""In `v1`, every task gives the reference's files and verdicts on its recorded case."""

import json

import pytest

import mlebench_hub
from mlebench_hub.catalog.editions import in_edition
from mlebench_hub.common.files import walk
from mlebench_hub.datadir import staging
from mlebench_hub.prepare.planning import SpaceEstimate
from support.cases import TASK_IDS
from support.fingerprint import fingerprint_tree

pytestmark = pytest.mark.usefixtures("edition_v1")

RECORDS = (".stamp.json", ".files.tsv", "description.md")
SLACK = 8_000  # small tables that a recipe makes up, and the padding of a tar
# The estimate over the real peak, where a case has other proportions than Kaggle's data.
UNLIKE_KAGGLES = {
    # The number of test rows is fixed, so nearly all rows of the case are test rows.
    "alaska2-image-steganalysis": (1, 4),
    "new-york-city-taxi-fare-prediction": (0.55, 1),
    "tabular-playground-series-may-2022": (0.5, 1),
    # Made-up text that shrinks far better, or tables that are small beside the sample submission.
    "billion-word-imputation": (1, 2.1),
    "dog-breed-identification": (0.7, 1),
    "jigsaw-unintended-bias-in-toxicity-classification": (1, 1.5),
    "osic-pulmonary-fibrosis-progression": (0.7, 1),
    "rsna-2022-cervical-spine-fracture-detection": (0.5, 1),
    "ventilator-pressure-prediction": (1, 1.4),
    # The headers of a tar outweigh such tiny members, and this test compares only content.
    "inaturalist-2019-fgvc6": (0.5, 1),
    "multi-modal-gesture-recognition": (0.5, 1),
}


@pytest.mark.parametrize("task", TASK_IDS)
def test_recipe_gives_the_reference_tree_in_the_planned_space(task, case, data_dir, monkeypatch):
    recorded, peaks = case(task), []
    published = in_edition(mlebench_hub.get_task(task), "v1")
    plan = SpaceEstimate.from_raw(published, recorded.put_zip(data_dir), keep_raw=False)

    def measure_and_install(tree, folder):
        """Nothing is deleted before the install, so the scratch folder is now at its peak."""
        found = (entry for path, entry in walk(tree.root.parent) if not path.endswith(RECORDS))
        peaks.append(sum(entry.stat().st_size for entry in found if entry.is_file()))
        staging.install(tree, folder)

    monkeypatch.setattr("mlebench_hub.prepare.engine.install", measure_and_install)

    [outcome] = mlebench_hub.prepare_tasks(task, data_dir=data_dir, skip_verification=True)

    assert outcome.status == "done", outcome.message
    assert fingerprint_tree(data_dir / task / "prepared") == recorded.expected["files"]
    low, high = UNLIKE_KAGGLES.get(task, (0.8, 1.25))
    assert low * peaks[0] - SLACK < plan.peak.size < high * peaks[0] + SLACK


@pytest.mark.parametrize("task", TASK_IDS)
def test_grader_gives_the_reference_verdicts(task, case, data_dir, tmp_path):
    recorded = case(task)
    recorded.put_prepared(data_dir, sides=["private"])
    wanted = {name: verdict["score"] for name, verdict in recorded.expected["submissions"].items()}
    lines = [
        {"competition_id": task, "submission_path": str(recorded.submission(name))}
        for name in wanted
    ]
    (tmp_path / "list.jsonl").write_text("\n".join(map(json.dumps, lines)))

    report = mlebench_hub.grade_submissions(tmp_path / "list.jsonl", data_dir=data_dir)

    assert report.not_graded == []
    grades = dict(zip(wanted, report.competition_reports, strict=True))
    assert {name: grade.score for name, grade in grades.items()} == wanted
    for name, grade in grades.items():
        assert bool(grade.error) == (wanted[name] is None)
        assert "The metric failed" not in (grade.error or ""), f"{name} is refused without a cause"
