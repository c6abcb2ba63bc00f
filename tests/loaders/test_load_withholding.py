"""What `load` keeps from a model: test answers, and inputs that test cannot have."""

import io
import os
import pickle
import subprocess
import sys
import tarfile
import zipfile
from functools import partial

import numpy as np
import pytest
from scipy.io import loadmat, savemat

import mlebench_hub
from mlebench_hub.errors import UsageError
from mlebench_hub.loaders import csv_stream
from support.cases import SHARED, needs_shared
from support.preparing import put, zip_of
from support.recipes import fixed_tree, prepare_case

GESTURES = "multi-modal-gesture-recognition"
PADDY = "paddy-disease-classification"
PIZZA = "random-acts-of-pizza"
GIVER = "giver_username_if_known"

LEAKS = {
    task.id: quirk
    for task in mlebench_hub.list_tasks(edition="v1")
    for quirk in task.quirks
    if quirk.kind == "leak"
}
LEFT_OUT = {"denoising-dirty-documents": {"cleaned"}, PIZZA: {GIVER}}


@pytest.fixture
def load(data_dir):
    return partial(mlebench_hub.load, data_dir=data_dir)


@pytest.mark.parametrize("task", LEAKS)
def test_leaking_data_loads_without_the_answers_and_with_one_warning(task, public, load, caplog):
    folder = public(task)
    leaking = [path for pattern in LEAKS[task].files for path in folder.glob(pattern)]

    published, plain = load(task, edition="v1"), load(task)

    [warning] = [message for message in caplog.messages if "leak" in message]
    assert LEAKS[task].text in warning and f"prepare --task {task} --edition fixed" in warning
    assert plain.num_rows == published.num_rows
    for split, rows in plain.items():
        assert set(published[split].features) - set(rows.features) == LEFT_OUT.get(task, set())
        cells = str(rows.data.table.to_pylist())
        for path in leaking:  # neither the file, nor its folder, nor what is unpacked from it
            assert f"/{path.relative_to(folder)}" not in cells and f"{path.parent}'" not in cells


def test_the_cache_of_published_data_is_not_used_for_the_repaired_data(case, data_dir, load):
    assert prepare_case(case(PIZZA), data_dir, "v1").ok
    assert any(load(PIZZA, edition="v1")["test"][GIVER])

    mlebench_hub.prepare_tasks(
        PIZZA, data_dir=data_dir, edition="fixed", force=True, skip_verification=True
    )

    assert GIVER not in load(PIZZA)["test"].features


def test_each_choice_has_its_own_cache_and_the_variable_chooses_too(public, load, monkeypatch):
    public(PIZZA)

    for edition in (None, "v1", None, " V1"):
        loaded = load(PIZZA, edition=edition, validation=0.2)
        assert {GIVER in split.features for split in loaded.values()} == {bool(edition)}
    monkeypatch.setenv("MLEBENCH_HUB_EDITION", "v1")
    assert set(load(PIZZA)["test"][GIVER]) > {"N/A"}


@pytest.mark.parametrize(
    ("task", "column"), [(PADDY, "image"), ("denoising-dirty-documents", "cleaned")]
)
def test_repaired_data_loads_whole(task, column, case, data_dir, load, caplog):
    fixed_tree(case(task), data_dir)

    assert load(task, validation=0.2)["validation"][0][column].width > 0
    assert "leak" not in caplog.text


def test_only_recordings_for_training_have_their_gestures(public, load):
    matlab = io.BytesIO()
    savemat(matlab, {"Video": {"NumFrames": 2, "Labels": np.arange(5)}})
    recording = zip_of({"data.mat": matlab.getvalue()})
    folder = public(GESTURES)
    for path in [*folder.glob("training*.tar.gz"), folder / "test.tar.gz"]:
        with tarfile.open(path) as archive:
            members = [member for member in archive if member.isfile()]
        with tarfile.open(path, "w:gz") as archive:
            for member in members:
                member.size = len(recording)
                archive.addfile(member, io.BytesIO(recording))

    def label_counts(**options):
        def count(path):
            with zipfile.ZipFile(path) as archive:
                return loadmat(io.BytesIO(archive.read("data.mat")))["Video"][0, 0]["Labels"].size

        loaded = load(GESTURES, validation=0.2, **options)
        return [set(map(count, split["recording"])) for split in loaded.values()]

    assert label_counts() == [{5}, {0}, {0}]
    assert label_counts(edition="v1") == [{5}, {0}, {5}]
    assert label_counts() == [{5}, {0}, {0}]


def test_validation_pictures_are_links_that_open_in_another_process(public, load, cache):
    public(PADDY)
    load(PADDY, edition="v1", validation=0.5, seed=1)
    validation = load(PADDY, edition="v1", validation=0.5)["validation"]
    script = (
        "import pickle, sys; print(sum(r['image'].width for r in pickle.load(sys.stdin.buffer)))"
    )

    worker = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(validation), capture_output=True
    )

    assert int(worker.stdout) == sum(row["image"].width for row in validation) > 0
    assert {path.is_symlink() for path in cache.rglob("*.jpg")} == {True}


def test_validation_is_not_copied_where_nothing_changes(public, load):
    public("spaceship-titanic")

    loaded = load("spaceship-titanic", validation=0.2)

    assert loaded["validation"].cache_files[0] == loaded["train"].cache_files[0]


@needs_shared
def test_real_mammograms_have_no_biopsy_in_validation(data_dir, load):
    task = "rsna-breast-cancer-detection"
    put(data_dir / task / f"{task}.zip", (SHARED / "real" / task / "raw.zip").read_bytes())
    mlebench_hub.prepare_tasks(task, data_dir=data_dir, skip_verification=True)

    train, validation, _ = load(task, validation=0.2).values()

    assert set(validation["cancer"][:]) == set(train["biopsy"][:]) == {0, 1}
    assert set(validation["biopsy"][:]) == set(validation["invasive"][:]) == {None}


@pytest.fixture
def custom(tmp_path, data_dir, load, monkeypatch):
    """The validation split of a custom task, from templates for the rows of its tables."""
    monkeypatch.setattr(csv_stream, "BLOCK_SIZE", 100)

    def run(train, test, targets='"y"', metric="accuracy"):
        config = f'targets = {targets}\nmetric = "{metric}"\nlower_is_better = false'
        put(tmp_path / "mine/task.toml", config.encode())
        put(data_dir / "mine/prepared/public/sample_submission.csv", b"id,y\n0,0\n")
        for name, columns in (("train", train), ("test", test)):
            rows = [
                ",".join(columns.values()).format(n=n, pet="cat" if n < 10 else "dog", y=n // 10)
                for n in range(20)
            ]
            text = "\n".join([",".join(columns), *rows, ""])
            put(data_dir / f"mine/prepared/public/{name}.csv", text.encode())
        return load("mine", task_dirs=tmp_path / "mine", validation=0.2)["validation"].to_dict()

    return run


@pytest.mark.parametrize("metric", ["accuracy", "pearson", "metric.py:score"])
def test_a_custom_task_keeps_its_target_and_the_inputs_of_test(custom, metric):
    inputs = {"id": "{n}", "size": "{y}.5", "words": "a {pet}"}
    train = {**inputs, "biopsy": "{y}", "y": "{y}"}

    rows = custom(train, inputs, metric=metric)

    assert rows["biopsy"] == [None] * 4
    assert rows["y"] == [int(n) // 10 for n in rows["id"]]
    assert rows["size"] == [y + 0.5 for y in rows["y"]]
    assert rows["words"] == [f"a {['cat', 'dog'][int(y)]}" for y in rows["y"]]


@pytest.mark.parametrize("start", ["", "pictures/"])
@pytest.mark.parametrize("label", ["{pet}", "{y}"])
def test_a_custom_path_does_not_spell_the_class(custom, data_dir, start, label):
    for n in range(20):
        pet = "cat" if n < 10 else "dog"
        put(data_dir / f"mine/prepared/public/pictures/{pet}/{n}.png", b"%d" % n)

    rows = custom(
        {"id": "{n}", "path": start + "{pet}/{n}.png", "y": label},
        {"id": "{n}", "path": start + "test/{n}.png"},
    )

    for number, path in zip(rows["id"], rows["path"], strict=True):
        assert not {"cat", "dog"} & set(path.split("/"))
        assert os.path.realpath(path).endswith(f"/{number}.png") and os.path.isfile(path)


def test_a_custom_id_does_not_spell_the_class(custom):
    rows = custom({"id": "{n}.{pet}", "y": "{pet}"}, {"id": "{n}"})

    assert len(set(rows["id"])) == 4
    assert not any("cat" in name or "dog" in name for name in rows["id"])


def test_a_custom_label_is_known_by_the_classes_that_a_submission_names(custom):
    rows = custom({"id": "{n}", "animal": "{pet}", "vet": "{y}"}, {"id": "{n}"}, '["cat", "dog"]')

    assert None not in rows["animal"] and set(rows["vet"]) == {None}


def test_a_custom_label_of_another_name_must_be_the_only_choice(custom):
    assert None not in custom({"id": "{n}", "animal": "{pet}"}, {"id": "{n}"})["animal"]
    with pytest.raises(UsageError, match=r"only train has 'animal'.* 'vet'"):
        custom({"id": "{n}", "animal": "{pet}", "vet": "{y}"}, {"id": "{n}"})
