"""The trees of edition `fixed`. Its leaks are tried in test_fixed_leaks.py."""

from importlib import import_module
from inspect import signature
from pathlib import Path

import datasets
import pandas as pd
import pytest

import mlebench_hub
from mlebench_hub.formats.tfrecord import read_records, text_feature
from support.fingerprint import fingerprint_tree
from support.recipes import fixed_tree

REPAIRED = [task.id for task in mlebench_hub.list_tasks() if task.fixed_data]
RANZCR = "ranzcr-clip-catheter-line-classification"
MELANOMA = "siim-isic-melanoma-classification"
ALASKA2 = "alaska2-image-steganalysis"  # its 20,000 files are prepared only once, for its leak


def test_a_task_has_other_data_exactly_if_a_fault_of_its_data_is_repaired():
    for task in mlebench_hub.list_tasks(edition="v1"):
        recipes = import_module(f"mlebench_hub.prepare.recipes.{task.code}")
        repairs = any(one.repair and one.kind in ("leak", "overlap", "data") for one in task.quirks)
        has_editions = "fixed" in signature(recipes.prepare).parameters
        assert repairs == bool(task.fixed_data) == has_editions, task.id
    assert len(REPAIRED) == 23


@pytest.mark.parametrize("task_id", [task for task in REPAIRED if task != ALASKA2])
def test_fixed_tree_is_repeatable_and_can_be_loaded_and_graded(
    task_id, case, data_dir, tmp_path, monkeypatch
):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    recorded, task = case(task_id), mlebench_hub.get_task(task_id, edition="fixed")

    tree = fixed_tree(recorded, data_dir)
    files = fingerprint_tree(tree)
    grade = mlebench_hub.grade_submission(tree / task.sample_submission, task_id, data_dir=data_dir)
    loaded = mlebench_hub.load(task_id, data_dir=data_dir, edition="fixed")

    assert (grade.edition, grade.error) == ("fixed", None)
    assert len(loaded["train"]) and len(loaded["test"])
    published = mlebench_hub.get_task(task_id, edition="v1").published.md5s
    unchanged = {path for path in published if files[path] == recorded.expected["files"][path]}
    if task_id != "denoising-dirty-documents":  # its case has no twins, so the split is the same
        assert set(task.published.md5s) == unchanged
    other = fixed_tree(recorded, tmp_path / "other", zip_order=1)
    for listing in ("public.files.tsv", "private.files.tsv"):
        assert (other / listing).read_text() == (tree / listing).read_text()


@pytest.mark.parametrize(
    ("task", "only"),
    [
        ("cassava-leaf-disease-classification", "public/test_tfrecords/"),
        ("multi-modal-gesture-recognition", "public/test.tar.gz"),
        ("smartphone-decimeter-2022", "span_log.nmea"),
        ("random-acts-of-pizza", "test.json"),
        ("champs-scalar-coupling", "public/structures"),
        ("invasive-species-monitoring", ".7z!"),
    ],
)
def test_a_repair_of_public_files_changes_nothing_else(task, only, case, data_dir):
    recorded = case(task)

    files = fingerprint_tree(fixed_tree(recorded, data_dir))

    assert all(only in path for path, _ in files.items() ^ recorded.expected["files"].items())


def patients(tree, table, key, patient):
    """Of the training rows and of the answers, going by a raw table."""
    sides = (pd.read_csv(tree / path)[key] for path in ("public/train.csv", "private/test.csv"))
    return [set(table[patient][table[key].isin(ids)]) for ids in sides]


@pytest.mark.parametrize(
    ("task", "raw_table", "key", "patient"),
    [
        (RANZCR, "train.csv", "StudyInstanceUID", "PatientID"),
        (MELANOMA, "train.csv", "image_name", "patient_id"),
        ("hms-harmful-brain-activity-classification", "train.csv", "label_id", "patient_id"),
        ("hubmap-kidney-segmentation", "HuBMAP-20-dataset_information.csv", "id", "patient_number"),
    ],
)
def test_no_patient_is_on_both_sides(task, raw_table, key, patient, case, data_dir):
    recorded = case(task)
    table = pd.read_csv(recorded.raw / raw_table)
    if "image_file" in table:
        table["id"] = table["image_file"].str.removesuffix(".tiff")
    train_v1, test_v1 = patients(recorded.prepared, table, key, patient)

    train, test = patients(fixed_tree(recorded, data_dir), table, key, patient)

    assert train_v1 & test_v1
    assert len(train) > len(test) > 0 and not train & test
    assert train | test == train_v1 | test_v1


def test_melanoma_shards_follow_the_new_split_and_state_their_counts(case, data_dir):
    public = fixed_tree(case(MELANOMA), data_dir) / "public"

    for part in ("train", "test"):
        names = []
        for shard in public.glob(f"tfrecords/{part}*"):
            with shard.open("rb") as stream:
                records = list(read_records(stream))
            assert shard.stem.endswith(f"-{len(records)}")
            assert {b"target" in record for record in records} == {part == "train"}
            names += [text_feature(record, "image_name") for record in records]
        assert sorted(names) == sorted(pd.read_csv(public / f"{part}.csv")["image_name"])


def test_rsna_2022_trains_on_nine_tenths_with_all_their_annotations(case, data_dir):
    recorded, key = case("rsna-2022-cervical-spine-fracture-detection"), "StudyInstanceUID"

    public = fixed_tree(recorded, data_dir) / "public"

    train, test = (set(pd.read_csv(public / f"{part}.csv")[key]) for part in ("train", "test"))
    assert len(test) / len(train | test) == pytest.approx(0.1, abs=0.02) and not train & test
    for annotated in (
        lambda folder: set(pd.read_csv(folder / "train_bounding_boxes.csv")[key]),
        lambda folder: {mask.stem for mask in folder.glob("segmentations/*.nii")},
    ):
        assert annotated(public) == annotated(recorded.raw) & train


def test_champs_has_the_structures_of_test_molecules_but_not_their_side_tables(case, data_dir):
    public = fixed_tree(case("champs-scalar-coupling"), data_dir) / "public"

    def molecules(name):
        return set(pd.read_csv(public / f"{name}.csv")["molecule_name"])

    assert molecules("structures") == molecules("train") | molecules("test")
    assert {path.stem for path in public.glob("structures/*")} == molecules("structures")
    assert molecules("scalar_coupling_contributions") == molecules("train")


def test_invasive_species_has_an_image_for_each_row(case, data_dir, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    recorded = case("invasive-species-monitoring")
    fixed_tree(recorded, data_dir)

    for split in mlebench_hub.load(recorded.task, data_dir=data_dir).values():
        for row in split.cast_column("image", datasets.Image(decode=False)):
            assert Path(row["image"]["path"]).name == f"{row['name']}.jpg"
            assert Path(row["image"]["path"]).is_file()
