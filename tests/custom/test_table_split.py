"""The split of a task without a recipe, and what it keeps from the agent."""

import hashlib
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlebench_hub.prepare.from_table.leaks import LeakFinder
from mlebench_hub.prepare.from_table.rows import codes_of
from mlebench_hub.prepare.from_table.split import Shuffler, choose_test_rows
from support.table_tasks import CONFIG, TableTask, lesions, pictures, png

NO_FILES = CONFIG.replace("files =", "# files =")
WORDS = {"0": "benign", "1": "malignant"}


def test_patients_are_kept_apart_and_every_row_keeps_its_picture(tmp_path):
    raw = pictures(lesions())
    task = TableTask(tmp_path, files=raw | {"images/notes.txt": b"", "key.csv": b""}).prepare()
    train, test, answers = map(task.table, ["public/train", "public/test", "private/test"])

    assert (len(train), len(test), task.warnings) == (96, 24, "")
    assert not set(train.patient_id) & set(test.patient_id)
    assert list(test) == ["image_id", "patient_id", "size", "site", "image"]
    assert (
        answers.malignant.tolist()
        == lesions().set_index("image_id").malignant[test.image_id].tolist()
    )
    assert set(task.table("public/sample_submission").malignant) == {"0.5"}
    files = task.files()
    assert {name[7:]: files[name] for name in files if name.startswith("public/images")} == raw
    assert len(files) == len(raw) + 5
    # No release and no library may change a split.
    assert hashlib.md5(files["private/test.csv"]).hexdigest() == "2dff13bd3fa2fc5e6ea4a8924d0cee5c"


@given(st.lists(st.integers(2, 60), min_size=2, max_size=5), st.floats(0.1, 0.5), st.integers(0, 9))
def test_each_class_gives_its_share(sizes, share, seed):
    classes = np.repeat(np.arange(len(sizes)), sizes)
    rows = np.arange(len(classes))
    is_test = choose_test_rows(rows, [classes], share, Shuffler(seed, [], [classes]))
    held = np.bincount(classes[is_test], minlength=len(sizes))

    assert (held < sizes).all() and is_test.any()
    assert (abs(held - share * np.array(sizes)) <= len(sizes)).all()
    assert held.all() or len(sizes) > max(2, share * len(classes))


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 3), st.integers(0, 1)), min_size=2))
def test_no_group_is_cut_and_no_side_is_empty(rows):
    groups, *classes = map(codes_of, zip(*rows, strict=True))
    is_test = choose_test_rows(groups, classes, 0.2, Shuffler(0, [], classes))
    assert not set(groups[is_test]) & set(groups[~is_test])
    assert not is_test.all() and is_test.any() == bool(groups.any())


def public_text(task):
    files = task.files()
    tables = (files[f"public/{name}.csv"].decode() for name in ("test", "sample_submission"))
    return " ".join([*tables, *(name for name in files if name.startswith("public"))])


@pytest.mark.parametrize(
    "template", ["images/{malignant}/{image_id}.png", "images/*/{image_id}.png", "{path}"]
)
def test_no_path_spells_the_class(template, tmp_path):
    table = lesions().replace({"malignant": WORDS})
    files = pictures(table, "images/{malignant}/{image_id}.png")
    table = table.assign(path=list(files)) if template == "{path}" else table
    config = CONFIG.replace("images/{image_id}.png", template) + 'positive_class = "malignant"'
    task = TableTask(tmp_path, table, config, files).prepare()

    assert "benign" not in public_text(task)
    for key, path in task.table("public/test")[["image_id", "image"]].to_numpy():
        assert (task.prepared / "public" / path).read_bytes() == png(shade=int(key) - 1)


def named(table, how):
    if how == "order":
        return table.sort_values("malignant").assign(image_id=table.image_id.tolist())
    if how == "patient":
        is_ill = table.groupby("patient_id").malignant.transform("max")
        return table.assign(malignant=is_ill, patient_id=is_ill.map(WORDS) + table.patient_id)
    words = table.malignant.map(WORDS)
    ids = {
        "prefix": words.str[0] + table.image_id,
        "suffix": table.image_id + "_" + table.malignant,
    }
    return table.assign(image_id=ids[how])


@pytest.mark.parametrize("how", ["prefix", "suffix", "order"])
def test_ids_that_give_the_class_away_are_replaced(how, tmp_path):
    table = named(lesions(), how)
    task = TableTask(tmp_path, table, files=pictures(table)).prepare()
    originals = task.table("private/original_ids").set_index("image_id").original_image_id
    answers = task.table("private/test")

    assert "were replaced" in task.warnings and "benign" not in public_text(task)
    assert answers.image_id.str.fullmatch(r"row_\d{3}").all()
    labels = table.set_index("image_id").malignant
    assert labels[originals[answers.image_id]].tolist() == answers.malignant.tolist()
    by_new_id = labels[originals.sort_index()].to_numpy()
    assert (by_new_id[1:] != by_new_id[:-1]).sum() > 30


def test_columns_that_copy_the_target_are_left_out(tmp_path):
    table = lesions()
    is_ill, rng = table.malignant == "1", random.Random(0)
    table = table.assign(
        copy=table.malignant,
        healthy=(~is_ill).astype(int),
        diagnosis=[rng.choice(["melanoma", "bcc"] if ill else ["nevus", "wart"]) for ill in is_ill],
        depth=[rng.random() if ill else "" for ill in is_ill],
        number=is_ill.rank(method="first").astype(int),
        scan=table.malignant.map(WORDS) + "_" + table.image_id,
        marker=is_ill + np.linspace(0, 0.5, len(table)),
        name="Someone",
    )
    task = TableTask(tmp_path, table, NO_FILES + 'drop = ["Name"]\nkeep = "diagnosis"').prepare()

    inputs = ["image_id", "patient_id", "size", "site", "diagnosis", "marker"]
    assert list(task.table("public/test")) == inputs
    assert list(task.table("public/train")) == [*inputs, "malignant"]
    assert "Left out 'copy', 'healthy', 'depth', 'number', 'scan'," in task.warnings


@pytest.mark.parametrize("rows", [12, 40, 400])
def test_unrelated_ids_and_columns_are_left_alone(rows):
    rng = np.random.RandomState(0)
    for share in [0.05, 0.2, 0.5] * 10:
        labels = pa.chunked_array([(rng.rand(rows) < share).astype(str)])
        target = LeakFinder([(labels, codes_of(labels))], np.arange(rows), [])
        assert not target.is_in_names([f"ISIC_{n:05}_{rng.randint(3)}" for n in range(rows)])
        for count in (2, 5, rows):
            cells = pa.chunked_array([rng.randint(count, size=rows).astype(str)])
            assert not target.in_column("site", cells, 10)


def small_task(parent, metric="roc_auc", **columns):
    config = f'targets = "y"\nmetric = "{metric}"\n[data]\ntable = "labels.csv"'
    return TableTask(parent, pd.DataFrame(columns), config).prepare()


def test_a_marker_that_is_right_in_all_of_a_few_rows_stays(tmp_path):
    labels = np.random.RandomState(0).permutation(30) % 2
    markers = {
        "smoker": np.where(labels, "yes", "no"),
        "age": pd.Series(labels).rank(method="first"),
    }
    task = small_task(tmp_path, id=range(30), y=labels, **markers)

    assert list(task.table("public/test")) == ["id", "smoker", "age"]
    assert task.warnings.startswith("Kept 'smoker', 'age', though")


def test_the_only_input_stays_even_if_the_target_is_its_multiple(tmp_path):
    doses = np.random.RandomState(0).rand(30)
    task = small_task(tmp_path, "rmse", id=range(30), dose=doses, y=2 * doses)
    assert list(task.table("public/test")) == ["id", "dose"]


def test_words_give_a_label_away_even_in_ten_rows(tmp_path):
    words = ["benign", "malignant"] * 5
    ids = [f"{word}_{row}" for row, word in enumerate(words)]
    task = small_task(tmp_path, id=ids, finding=words, dx=["a", "b"] * 5, y=[0, 1] * 5)

    assert list(task.table("public/test")) == ["id"] and "benign" not in public_text(task)
    assert "only the ids to predict from" in task.warnings
    assert b"`original_ids.csv`" in task.files()["public/description.md"]


def test_ids_stay_if_only_the_groups_give_the_class_away(tmp_path):
    table = named(lesions(), "patient")
    task = TableTask(tmp_path, table, NO_FILES).prepare()
    test, originals = task.table("public/test"), task.table("private/original_ids")

    assert set(test.image_id) < set(table.image_id) and "benign" not in public_text(task)
    assert originals.original_patient_id.tolist() == table.patient_id.tolist()


def test_a_column_that_sorts_the_classes_into_kinds_is_left_out(tmp_path):
    table = lesions().assign(limb=lambda rows: rows.site == "leg")
    config = NO_FILES.replace('"malignant"', '"site"').replace("roc_auc", "accuracy")
    assert "Left out 'limb'," in TableTask(tmp_path, table, config).prepare().warnings


def test_a_table_of_patients_without_a_group_gets_a_warning(tmp_path):
    task = TableTask(tmp_path, config=NO_FILES.replace("group =", "# group =")).prepare()
    assert 'add group = "patient_id"' in task.warnings
    assert task.table("private/test").malignant.astype(int).sum() == round(
        0.2 * lesions().malignant.astype(int).sum()
    )


def test_a_row_s_folder_gives_its_scans_at_any_depth_and_nothing_else(tmp_path):
    table, scan = lesions(10), bytes(128) + b"DICM"
    files = {}
    for key, label in zip(table.image_id, table.malignant.map(WORDS), strict=True):
        names = {"study/IM1": scan, f"study/z_{label}": scan, "DICOMDIR": scan, "report.txt": b""}
        files |= {f"images/{key}/{name}": content for name, content in names.items()}
    task = TableTask(tmp_path, table, CONFIG.replace(".png", ""), files).prepare()

    folder = task.prepared / "public" / task.table("public/test").image[0]
    assert sorted(path.name for path in folder.iterdir()) == ["0001.dcm", "0002.dcm"]
    assert "'images/0001/report.txt'" in task.warnings

    (task.folder / "raw/images/0001/scout").write_bytes(scan)
    assert "several DICOM series" in task.try_to_prepare(force=True).message
