"""What the recipes do with raw data that their recorded cases do not have."""

import json
import shutil

import pandas as pd
import pytest

LYFT = "3d-object-detection-for-autonomous-vehicles"


def test_contrails_without_validation_records_gets_an_empty_folder(case, prepare_recorded):
    recorded = case("google-research-identify-contrails-reduce-global-warming")
    shutil.rmtree(recorded.raw / "validation")

    _, prepared = prepare_recorded(recorded)

    assert list((prepared / "public" / "validation").iterdir()) == []


def test_kuzushiji_pages_without_characters_stay_empty(case, prepare_recorded):
    recorded = case("kuzushiji-recognition")
    labels = recorded.raw / "train.csv"
    pd.read_csv(labels).assign(labels="").to_csv(labels, index=False)

    _, prepared = prepare_recorded(recorded)

    for path in ("public/train.csv", "private/test.csv", "private/gold_submission.csv"):
        assert set(pd.read_csv(prepared / path, keep_default_na=False)["labels"]) == {""}


def test_vesuvius_gives_agents_no_unknown_file_of_the_test_fragment(case, prepare_recorded):
    recorded = case("vesuvius-challenge-ink-detection")
    (recorded.raw / "train" / "3" / "inklabels.npy").write_bytes(b"labels")

    outcome, prepared = prepare_recorded(recorded)

    assert "'inklabels.npy'" in outcome.message
    assert not (prepared / "public").exists()


def test_gestures_needs_one_row_for_each_test_recording(case, prepare_recorded):
    recorded = case("multi-modal-gesture-recognition")
    labels = recorded.raw / "training.csv"
    pd.concat([pd.read_csv(labels, dtype=str)] * 2).to_csv(labels, index=False)

    outcome, _ = prepare_recorded(recorded)

    assert "one row for each recording" in outcome.message


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        ("sample_token", "belong to no log"),
        ("ego_pose_token", "ego_pose.json has no token 'lost'"),
        ("calibrated_sensor_token", "calibrated_sensor.json has no token 'lost'"),
        ("filename", "/lost'"),
    ],
)
def test_lyft_names_a_reference_that_leads_nowhere(case, prepare_recorded, field, cause):
    recorded = case(LYFT)
    table = recorded.raw / "train_data" / "sample_data.json"
    first, *others = json.loads(table.read_bytes())
    table.write_text(json.dumps([first | {field: "lost"}, *others]))

    outcome, _ = prepare_recorded(recorded)

    assert outcome.status == "failed"
    assert cause in outcome.message


def test_a_trailing_space_adds_no_box_to_lyfts_answers(case, prepare_recorded):
    recorded = case(LYFT)
    labels = pd.read_csv(recorded.raw / "train.csv")
    labels["PredictionString"] += " "
    labels.to_csv(recorded.raw / "train.csv", index=False)

    _, prepared = prepare_recorded(recorded)

    answers = "private/test.csv"
    assert (prepared / answers).read_text() == (recorded.prepared / answers).read_text()
