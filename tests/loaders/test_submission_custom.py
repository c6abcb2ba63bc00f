"""Predictions for a lab's own tasks, of every kind of target."""

from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import mlebench_hub
from mlebench_hub.errors import UsageError
from support.custom_tasks import RECIPE, make_task
from support.engines import require
from support.forks import PREPARE, make_fork_task

NUMBERS = np.arange(40)


@pytest.fixture
def prepare(data_dir):
    def run(folder, **loading):
        options = {"task_dirs": folder, "data_dir": data_dir}
        [outcome] = mlebench_hub.prepare_tasks(**options)
        assert outcome.ok, outcome.message
        splits = mlebench_hub.load(folder.name, **options, **loading)

        def grade(predictions):
            table = mlebench_hub.make_submission(
                folder.name, splits["test"], predictions, **options
            )
            return mlebench_hub.grade_submission(table, folder.name, **options).score

        evaluate = partial(mlebench_hub.evaluate, folder.name, splits["train"], **options)
        return splits["train"], splits["test"], evaluate, grade

    return run


def table_task(parent, metric, data="", targets=None, **columns):
    folder = parent / "own"
    (folder / "raw").mkdir(parents=True)
    table = pd.DataFrame({"id": [f"r{n * 7 % 40}" for n in NUMBERS], "x": NUMBERS, **columns})
    table.to_csv(folder / "raw" / "labels.csv", index=False)
    config = f'targets = {targets or list(columns)}\nmetric = "{metric}"\n'
    (folder / "task.toml").write_text(f'{config}[data]\ntable = "labels.csv"\nkeep = "x"\n{data}')
    return folder


def words(x):
    return np.array(["cyst", "polyp", "tumour"])[x % 3]


@pytest.mark.parametrize(
    ("metric", "columns", "predict", "best"),
    [
        ("accuracy", {"y": words(NUMBERS)}, words, 1),
        ("macro_f1", {"y": words(NUMBERS)}, lambda x: np.eye(3)[x % 3], 1),
        ("accuracy", {"y": words(NUMBERS), "z": NUMBERS % 2}, lambda x: np.c_[x % 3, x % 2], 1),
        ("quadratic_kappa", {"y": 1 + NUMBERS % 3}, lambda x: 1 + x % 3, 1),
        ("roc_auc", {"y": NUMBERS % 2}, lambda x: 0.1 + x % 2 / 10, 1),
        ("average_precision", {"y": NUMBERS % 2}, lambda x: 0.1 + x % 2 / 10, 1),
        ("log_loss", {"y": NUMBERS % 2, "z": 1 - NUMBERS % 2}, lambda x: np.eye(2)[1 - x % 2], 0),
        ("rmse", {"y": NUMBERS / 7, "z": -NUMBERS}, lambda x: np.c_[x / 7, -x], 0),
        ("spearman", {"y": NUMBERS / 7}, np.exp, 1),
        ("concordance_index", {"days": 1 + NUMBERS, "died": NUMBERS % 2}, np.negative, 1),
        ("dice", {"y": [f"1 {n}" if n % 2 else "" for n in NUMBERS]}, None, 1),
    ],
)
def test_a_table_task(metric, columns, predict, best, prepare, tmp_path):
    train, test, evaluate, grade = prepare(table_task(tmp_path, metric, **columns))
    predict = predict or (lambda x: [columns["y"][number] for number in x])

    assert evaluate(predict(np.array(train["x"]))) == best
    assert grade(predict(np.array(test["x"]))) == best
    assert evaluate(predict(np.roll(train["x"], 1))) != best
    if metric == "dice":
        with pytest.raises(UsageError, match="does not say how pixels are numbered"):
            evaluate(np.zeros((len(train), 4, 4)))


def triangle(x):
    return np.tri(4, 6, x % 3, dtype=bool)


def test_masks_in_pictures(prepare, tmp_path):
    folder = table_task(tmp_path, "dice", 'masks = "{x}.png"', ["mask"])
    for x in NUMBERS:
        Image.fromarray(triangle(x)).save(folder / "raw" / f"{x}.png")
    train, test, evaluate, grade = prepare(folder)

    assert evaluate(train["mask"]) == evaluate(map(triangle, train["x"])) == 1
    assert grade(map(triangle, test["x"])) == 1


def test_masks_in_volumes_have_the_axes_that_load_gives(prepare, tmp_path):
    require(find_spec("nibabel"), "the extra decode")
    import nibabel

    folder = table_task(tmp_path, "dice", 'masks = "{x}.nii.gz"', ["mask"])
    voxels = np.random.default_rng(0).integers(3, size=(3, 4, 5)).astype(np.float32)
    for x in NUMBERS:
        nibabel.Nifti1Image(voxels, np.diag([-1, 1, 2, 1])).to_filename(f"{folder}/raw/{x}.nii.gz")
    train, test, evaluate, grade = prepare(folder, decode=True)

    assert evaluate(train["mask"]) == 1
    assert grade([train[0]["mask"]] * len(test)) == 1


def test_a_recipe_whose_label_names_the_columns(prepare, tmp_path):
    recipe = RECIPE.replace(".assign(y=0)", ".assign(**{'2': 0.5, '3': 0.5})").replace(
        'test[["id", "y"]]', 'test[["id"]].assign(**{"2": 3 - test["y"], "3": test["y"] - 2})'
    )
    folder = make_task(tmp_path, {"recipe.py": recipe}, targets=["2", "3"], metric="log_loss")
    train, test, evaluate, grade = prepare(folder)

    assert evaluate(train["y"]) == evaluate(np.eye(2)[np.array(train["x"]) % 2]) == 0
    assert grade(np.eye(2)[np.array(test["x"]) % 2]) == 0


def test_rows_are_not_scaled_for_a_function_whatever_its_name(prepare, tmp_path):
    folder = table_task(tmp_path, "metric.py:log_loss", y=NUMBERS % 2, z=NUMBERS % 3)
    config = folder / "task.toml"
    config.write_text(f"lower_is_better = true\n{config.read_text()}")
    (folder / "metric.py").write_text("def log_loss(truth, found):\n    return found.max()")
    train, _, evaluate, _ = prepare(folder)

    assert evaluate([[0.5, 0.51]] * len(train)) == 0.51


def test_a_forks_task_goes_by_its_sample_submission(prepare, tmp_path):
    train, test, evaluate, grade = prepare(make_fork_task(tmp_path))

    assert evaluate([age / 2 + 1 for age in train["age"]]) == 0.125
    assert grade([age / 2 + 1 for age in test["age"]]) == 0.125


def test_a_forks_task_is_refused_if_its_sample_is_private(prepare, tmp_path):
    folder = make_fork_task(
        tmp_path, {"prepare.py": PREPARE.replace('public / "sa', 'private / "sa')}
    )
    config = folder / "config.yaml"
    config.write_text(config.read_text().replace("public/sample", "private/sample"))
    train, test, evaluate, grade = prepare(folder)

    for function, split in ((evaluate, train), (grade, test)):
        with pytest.raises(UsageError, match="its sample submission is not public"):
            function([1.0] * len(split))


def test_a_metric_of_ones_own(prepare, tmp_path):
    files = {"metric.py": "def worst(truth, predicted):\n    return abs(truth - predicted).max()"}
    folder = make_task(tmp_path, files, metric="metric.py:worst", lower_is_better=True)
    train, test, evaluate, grade = prepare(folder)

    assert evaluate([2.25] * len(train)) == 0.75
    assert grade([2.25 + x % 2 for x in test["x"]]) == 0.25
