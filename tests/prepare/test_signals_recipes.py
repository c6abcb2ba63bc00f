"""What the audio and sensor recipes do with raw data that their recorded cases lack."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

from mlebench_hub.prepare.recipes.signals import phonemes
from support.recipes import prepare_case

FREESOUND = "freesound-audio-tagging-2019"


@pytest.mark.parametrize("order", ["C", "F"])
def test_phonemes_writes_what_numpy_saves(order, case, data_dir, monkeypatch):
    monkeypatch.setattr(phonemes, "BATCH_ROWS", 4)
    recorded = case("ml2021spring-hw2")
    frames, labels = np.arange(90, dtype=np.float32).reshape(30, 3), np.arange(30)
    np.save(recorded.raw / phonemes.FOLDER / "train_11.npy", np.asarray(frames, order=order))
    np.save(recorded.raw / phonemes.FOLDER / "train_label_11.npy", labels)
    np.save(recorded.raw / phonemes.FOLDER / "test_11.npy", frames[:10])
    train, test = train_test_split(labels, test_size=0.25, random_state=0)

    assert prepare_case(recorded, data_dir, "v1").status == "done"

    prepared = data_dir / recorded.task / "prepared"
    wanted = {"train_11": frames[train], "train_label_11": train, "test_11": frames[test]}
    for name, array in wanted.items():
        np.save(saved := io.BytesIO(), array)
        path = prepared / "public" / phonemes.FOLDER / f"{name}.npy"
        assert path.read_bytes() == saved.getvalue()
    assert pd.read_csv(prepared / "private" / "answers.csv")["ClassId"].tolist() == test.tolist()


def test_freesound_keeps_unpacked_labels_out_of_public(case, data_dir):
    recorded = case(FREESOUND)
    with zipfile.ZipFile(recorded.raw / "FSDKaggle2019.meta.zip") as meta:
        meta.extractall(recorded.raw)

    assert prepare_case(recorded, data_dir).status == "done"

    public = data_dir / FREESOUND / "prepared" / "public"
    assert not [path for path in public.rglob("*") if "FSDKaggle2019" in str(path)]


def test_freesound_refuses_labels_of_other_clips(case, data_dir):
    recorded = case(FREESOUND)
    path = recorded.raw / "sample_submission.csv"
    pd.read_csv(path).iloc[1:].to_csv(path, index=False)

    assert "are not those of sample_submission.csv" in prepare_case(recorded, data_dir).message


def test_right_whale_needs_four_days(case, data_dir):
    recorded = case("the-icml-2013-whale-challenge-right-whale-redux")
    with zipfile.ZipFile(recorded.raw / "train2.zip", "a") as clips:
        clips.writestr("train2/20090501_000000_001s0ms_TRAIN99_0.aif", b"")

    assert "must be from 4 days, and are from 5" in prepare_case(recorded, data_dir).message
