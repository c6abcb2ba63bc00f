"""The repaired recipes on unconfirmed details of Kaggle's files."""

import io
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat, savemat

from mlebench_hub.formats.tfrecord import write_records
from support.preparing import zip_of
from support.recipes import features_of, fixed_tree, names_of, records_in, shards_of, sides_of

CASSAVA = "cassava-leaf-disease-classification"
HUBMAP = "hubmap-kidney-segmentation"
MELANOMA = "siim-isic-melanoma-classification"
RANZCR = "ranzcr-clip-catheter-line-classification"
JPEG = b"\xff\xd8\xff\xe0 picture"


def field(number, value):
    assert len(value) < 128
    return bytes([number * 8 + 2, len(value)]) + value


def example(**features):
    entries = (
        field(1, field(1, name.encode()) + field(2, field(1, field(1, value))))
        for name, value in features.items()
    )
    return b"".join(field(1, entry) for entry in entries)


def put_records(shard, records):
    with shard.open("wb") as stream:
        write_records(stream, records)


@pytest.mark.parametrize("task", [CASSAVA, MELANOMA])
def test_a_test_record_loses_its_label_under_any_name_and_keeps_its_picture(task, case, data_dir):
    recorded = case(task)
    for shard in recorded.raw.glob("*tfrecords/*train*"):
        names = [name.encode() for name in names_of(records_in(shard))]
        labels = {"label": b"1", "diagnosis": b"melanoma"}
        put_records(shard, [example(img=JPEG, image_name=name, **labels) for name in names])

    tree = fixed_tree(recorded, data_dir)

    assert features_of(records_in(*shards_of(tree, "test"))) == {"img", "image_name"}
    assert features_of(records_in(*shards_of(tree, "train"))) > {"label", "diagnosis"}


@pytest.mark.parametrize("task", [CASSAVA, MELANOMA])
def test_a_test_image_that_shards_repeat_is_never_labelled(task, case, data_dir):
    recorded = case(task)
    shards = sorted(recorded.raw.glob("*tfrecords/*train*"))
    put_records(shards[-1], [*records_in(*shards), example(image_name=b"not in the table")])
    shards[-1].rename(shards[-1].with_stem(shards[-1].stem.partition("-")[0]))

    tree = fixed_tree(recorded, data_dir)

    train, answers = (set(rows.iloc[:, 0]) for rows in sides_of(tree))
    in_train_shards = set(names_of(records_in(*shards_of(tree, "train"))))
    assert train <= in_train_shards and not answers & in_train_shards
    assert set(names_of(records_in(*shards_of(tree, "test")))) == answers


def test_a_melanoma_record_without_a_name_is_on_neither_side(case, data_dir):
    recorded = case(MELANOMA)
    put_records(recorded.raw / "tfrecords/train16-1.tfrec", [example(image=JPEG, target=b"1")])
    put_records(recorded.raw / "tfrecords/train17-0.tfrec", [])

    tree = fixed_tree(recorded, data_dir)

    names = names_of(records_in(*tree.glob("public/tfrecords/*")))
    assert sorted(names) == sorted(pd.read_csv(recorded.raw / "train.csv")["image_name"])


@pytest.mark.parametrize("step", [4, 1])
@pytest.mark.parametrize(
    ("task", "file", "key", "patient"),
    [
        (MELANOMA, "train.csv", "image_name", "patient_id"),
        (RANZCR, "train.csv", "StudyInstanceUID", "PatientID"),
        (HUBMAP, "HuBMAP-20-dataset_information.csv", "image_file", "patient_number"),
    ],
)
def test_rows_without_a_patient_are_kept(task, file, key, patient, step, case, data_dir, caplog):
    recorded = case(task)
    table = pd.read_csv(recorded.raw / file, dtype=str, keep_default_na=False)
    table.loc[::step, patient] = ""
    table.to_csv(recorded.raw / file, index=False)
    patient_of = dict(zip(table[key].str.removesuffix(".tiff"), table[patient], strict=True))

    train, test = (rows.iloc[:, 0] for rows in sides_of(fixed_tree(recorded, data_dir)))

    assert len(train) > 0 < len(test)
    assert sorted([*train, *test]) == sorted(pd.read_csv(recorded.raw / "train.csv").iloc[:, 0])
    shared = set(train.map(patient_of)) & set(test.map(patient_of))
    assert shared == ({""} if step == 1 else set())
    assert (f"No row has a {patient}" in caplog.text) == (step == 1)


def test_the_sample_of_ranzcr_has_the_labels_wherever_the_patient_stands(case, data_dir):
    recorded = case(RANZCR)
    table = pd.read_csv(recorded.raw / "train.csv", dtype=str)
    table[["PatientID", *table.columns[:-1]]].to_csv(recorded.raw / "train.csv", index=False)

    sample = pd.read_csv(fixed_tree(recorded, data_dir) / "public/sample_submission.csv")

    assert list(sample) == list(table.columns[:-1])


def test_no_gesture_label_stays_whatever_a_recording_holds(case, data_dir, caplog):
    recorded = case("multi-modal-gesture-recognition")
    matlab = io.BytesIO()
    savemat(matlab, {"Video": {"NumFrames": 2, "labels": np.arange(5)}})
    untitled = b"Kinect" + matlab.getvalue()[6:]
    sound = zip_of({"data.mat": untitled, "Sample_labels.csv": b"3,1,20", "audio.wav": b"sound"})
    path = recorded.raw / "training4.tar.gz"
    with tarfile.open(path) as archive:
        damaged, *others = [member for member in archive if member.name.endswith(".zip")]
    with tarfile.open(path, "w:gz") as archive:
        for member in (damaged, *others):
            content = sound[:-30] if member is damaged else sound
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))

    with tarfile.open(fixed_tree(recorded, data_dir) / "public/test.tar.gz") as archive:
        found = {
            one.name: zipfile.ZipFile(io.BytesIO(archive.extractfile(one).read()))
            for one in archive
        }

    assert not found.pop(damaged.name).namelist() and "left empty" in caplog.text
    assert len(found) == len(others) > 0
    for recording in found.values():
        assert recording.namelist() == ["audio.wav", "data.mat"]
        video = loadmat(io.BytesIO(recording.read("data.mat")))["Video"][0, 0]
        assert (video["labels"].size, video["NumFrames"].item()) == (0, 2)
