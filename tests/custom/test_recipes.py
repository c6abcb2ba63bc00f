"""A task with a recipe of its own: its tables, its mistakes, and how it loads."""

import pytest

import mlebench_hub
from support.table_tasks import TableTask, lesions, pictures

CONFIG = 'targets = "malignant"\nmetric = "roc_auc"\nid_column = "image_id"\n'
RECIPE = """from mlebench_hub.prepare import holdout_groups

def prepare(raw, out):
    table = raw.read_csv("labels.csv")
    train, test = holdout_groups(table, "patient_id", test_size=0.25)
    out.public.copy(raw.files("images/{}.png", train["image_id"]), into="train")
    out.public.copy(raw.files("images/{}.png", test["image_id"]), into="test")
    out.public.write_csv("train.csv", train)
    out.public.write_csv("test.csv", test.drop(columns="malignant"))
    out.public.write_csv("sample_submission.csv", test[["image_id"]].assign(malignant=0.5))
    out.private.write_csv("test.csv", test[["image_id", "malignant"]])
"""
TABLE = lesions(20)
CLEAN = TABLE.to_csv(index=False)


def make_task(parent, table=TABLE, recipe=RECIPE, config=CONFIG):
    task = TableTask(parent, table, config, pictures(TABLE))
    (task.folder / "recipe.py").write_text(recipe)
    return task


@pytest.mark.parametrize(
    "text",
    [
        CLEAN + ",,,,\n,,,,\n",
        CLEAN.replace("\n", ",,\r\n"),
        "\ufeff" + CLEAN.replace(",", ";").replace(".", ","),
        "Lesions\n\n" + CLEAN.replace(",", "\t"),
    ],
    ids=["empty rows", "empty columns", "semicolons", "title"],
)
def test_a_table_from_a_spreadsheet_gives_the_clean_one_s_files(text, tmp_path):
    clean = make_task(tmp_path / "clean").prepare().files()
    assert make_task(tmp_path, text.encode()).prepare().files() == clean
    assert b"\n0007,P02," in clean["public/train.csv"] + clean["public/test.csv"]


@pytest.mark.parametrize(
    ("table", "old", "new", "words"),
    [
        (CLEAN.encode("cp1252"), "", "", "line 4: 'labels.csv' is not in the encoding UTF-8"),
        (TABLE.astype({"image_id": int}), "", "", "There is 'images/00"),
        (TABLE.rename(columns={"patient_id": "Patient ID"}), "", "", "is called 'Patient ID'"),
        (TABLE, "(table,", "(tabel,", "recipe.py, line 5: NameError: name 'tabel' is not"),
        (TABLE, '"patient_id"', '"who"', "recipe.py, line 5: KeyError: 'who'"),
        (TABLE, "raw.read_csv", "open", "recipe.py, line 4: FileNotFoundError"),
        (TABLE, "out):", "out)", "recipe.py, line 3: SyntaxError: expected ':'"),
        (TABLE, "from mlebench_hub.", "from nowhere.", "recipe.py, line 1: ModuleNotFoundError"),
        (
            TABLE,
            "    table =",
            "    raise SystemExit(3)\n    table =",
            "recipe.py, line 4: SystemExit: 3",
        ),
        (TABLE, "(raw, out)", "(raw)", "recipe.py: TypeError: prepare() takes 1"),
        (TABLE.replace({"malignant": {"0": "benign", "1": "bad"}}), "", "", "1 for the positive"),
        (TABLE.assign(malignant=0), "", "", "labels that differ"),
        (TABLE, "malignant=0.5", "score=0.5", "sample_submission.csv gets no score. The header"),
        (TABLE, 'test[["image_id"]]', 'train[["image_id"]]', "and 15 are needed"),
        (TABLE, '"image_id", "malignant"]', '"image_id"]', "private/test.csv lacks 'malignant'"),
        (TABLE.assign(biopsy=TABLE.malignant + ".0"), "", "", "Drop its column 'biopsy'"),
        (TABLE, '"train.csv", train', '"more/all.tsv", table, sep="\\t"', "more/all.tsv holds"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_mistake_is_named_at_prepare(table, old, new, words, tmp_path):
    task = make_task(tmp_path, table, RECIPE.replace(old, new))
    outcome = task.try_to_prepare()
    assert not outcome.ok and words in outcome.message
    assert "is this task's" not in outcome.message and not task.prepared.exists()


def test_a_mistake_in_a_metric_is_named_by_its_line(tmp_path):
    config = CONFIG.replace('"roc_auc"', '"score.py:score"\nlower_is_better = true')
    task = make_task(tmp_path, config=config)
    code = "def score(truth, predicted):\n    assert predicted.max() <= 1, truth\n    return {}\n"
    (task.folder / "score.py").write_text(code.format("mean(truth)"))
    assert "score.py, line 3: NameError: name 'mean'" in task.try_to_prepare().message

    (task.folder / "score.py").write_text(code.format(0))
    error = task.prepare().grade(task.table("private/test").assign(malignant=2)).error
    assert "AssertionError, at score.py, line 2." in error and "[" not in error


BY_CLASS = """    for label, rows in train.groupby("malignant"):
        out.public.copy(raw.files("images/{}.png", rows["image_id"]), into=f"train/{label}")
    #"""


@pytest.mark.parametrize(
    "recipe",
    [
        RECIPE,
        RECIPE.replace('columns="malignant"', 'columns=["malignant", "patient_id"]'),
        RECIPE.replace("    out.public.copy", BY_CLASS, 1),
    ],
    ids=["plain", "patients only in train", "a folder for each class"],
)
def test_it_loads_with_pictures_and_keeps_patients_apart(recipe, tmp_path):
    task = make_task(tmp_path, recipe=recipe).prepare()
    data = mlebench_hub.load("skin", validation=0.3, **task.places)

    patient_of = TABLE.set_index("image_id").patient_id
    patients = [set(patient_of[list(split["image_id"])]) for split in data.values()]
    assert sum(map(len, patients)) == len(set.union(*patients)) == 20
    for row in (row for split in data.values() for row in split):
        assert row["image"].getpixel((0, 0)) == int(row["image_id"]) - 1
    row = data["validation"][0]
    assert f"/train/{row['malignant']}/" not in data["validation"].data["image"][0]["path"].as_py()
