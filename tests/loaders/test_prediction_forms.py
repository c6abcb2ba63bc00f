"""The forms in which predictions and splits may come, and the refusal of all others."""

from functools import partial
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from scipy.sparse import csr_matrix
from sklearn.metrics import roc_auc_score

import mlebench_hub
from mlebench_hub.errors import DataError, UsageError
from mlebench_hub.loaders.submission import build_submission
from mlebench_hub.loaders.submission.shapes import run_lengths
from support.engines import require

MELANOMA = "siim-isic-melanoma-classification"
COVID = "siim-covid19-detection"
VACCINE = "stanford-covid-vaccine"
VINBIGDATA = "vinbigdata-chest-xray-abnormalities-detection"
BREAST = "rsna-breast-cancer-detection"
SPOOKY = "spooky-author-identification"
SEEDLINGS = "plant-seedlings-classification"
SALT = "tgs-salt-identification-challenge"
ORGANS = "uw-madison-gi-tract-image-segmentation"


@pytest.fixture
def task(public, data_dir):
    """A task's splits and both functions, with no private side on disk."""

    def load(task_id, **options):
        folder = public(task_id)
        splits = mlebench_hub.load(task_id, data_dir=data_dir, edition="v1", **options)
        submit = partial(mlebench_hub.make_submission, task_id, data_dir=data_dir)
        return SimpleNamespace(
            **splits,
            public=folder,
            submit=submit,
            evaluate=partial(mlebench_hub.evaluate, task_id, data_dir=data_dir),
            cells=lambda item: submit(splits["test"].take(1), [item]).iloc[:, -1].tolist(),
        )

    return load


@pytest.fixture
def torch():
    require(find_spec("torch"), "PyTorch")
    import torch

    return torch


def test_a_probability_comes_in_any_container(task):
    melanoma = task(MELANOMA)
    train = melanoma.train.shuffle(seed=0)
    values = np.random.default_rng(0).random(len(train), np.float32)
    both = np.column_stack([1 - values, values])
    forms = [
        *(values, values.tolist(), tuple(values), iter(values), values[:, None], both),
        *(values.astype(object), values[:, None].tolist(), list(both), {"target": values}),
        csr_matrix(both),
        pd.Series(values, index=range(len(train), 0, -1)),
        pd.Series(values, index=pd.Index(train["image_name"], name="image_name")),
        pd.Series(values, dtype="Float32"),
        *(pd.DataFrame(both), pd.DataFrame({"p": values}), pd.DataFrame(both, columns=[0, 1])),
        pd.DataFrame({"target": values, "image_name": train["image_name"], "other": 0}),
        [{"target": value} for value in values],
    ]
    wanted = round(roc_auc_score(train["target"], values), 5)

    assert [melanoma.evaluate(train, form) for form in forms] == [wanted] * len(forms)


def test_tensors_and_splits_in_torch_format(task, torch):
    spooky = task(SPOOKY)
    train = spooky.train.with_format("torch")
    logits = torch.randn(len(train), 3, generator=torch.manual_seed(0), requires_grad=True)
    wanted = torch.nn.functional.cross_entropy(logits, train["author"][:]).item()
    probabilities = logits.softmax(dim=1)

    assert spooky.evaluate(train, probabilities) == pytest.approx(wanted, abs=1e-5)
    assert spooky.evaluate(train, list(probabilities)) == pytest.approx(wanted, abs=1e-5)
    for half in (probabilities.half(), probabilities.bfloat16()):  # v1 is strict about the sums
        assert spooky.evaluate(train, half, edition="v1") == pytest.approx(wanted, abs=1e-2)
    assert spooky.evaluate(train, train["author"]) == 0

    boxes = {"boxes": torch.tensor([[1, 2, 3, 4.5]]), "labels": torch.tensor([7])}
    assert task(VINBIGDATA).cells(boxes | {"scores": torch.tensor([0.5])}) == ["7 0.5 1 2 3 4.5"]
    salt = task(SALT)
    assert salt.evaluate(salt.train, salt.train.with_format("torch")["mask"]) == 1


def test_any_part_of_a_split_serves_and_no_file_is_opened(task):
    require(find_spec("pydicom"), "the extra decode")
    melanoma = task(MELANOMA, validation=0.3, folds=2, decode=True)
    for path in [*melanoma.public.rglob("*.dcm"), *melanoma.public.rglob("*.jpg")]:
        path.unlink()
    train = melanoma.train
    parts = [
        melanoma.validation,
        train.filter(lambda row: row["fold"] == 1).shuffle(seed=0).with_format("numpy"),
        train.select([*range(40), *range(40)]),
        train.select_columns(["target"]).sort("target").flatten_indices(),
    ]
    for part in parts:
        assert melanoma.evaluate(part, part["target"]) == 1
        assert melanoma.evaluate(part.with_transform(lambda _: 1 / 0), [0.5] * len(part)) == 0.5

    some = melanoma.test.select([3, 1])
    assert melanoma.submit(some, [0.25, 0.75]).to_dict("list") == {
        "image_name": list(some["image_name"]),
        "target": [0.25, 0.75],
    }


def test_a_shuffled_test_split_comes_back_in_the_samples_order(task):
    nomad = task("nomad2018-predict-transparent-conductors")  # whose v1 grader ignores the ids
    test = nomad.test.shuffle(seed=0)

    submission = nomad.submit(test, [[number, 2 * number] for number in test["id"]])

    ids = pd.read_csv(nomad.public / "sample_submission.csv")["id"].tolist()
    assert submission.to_numpy().tolist() == [[number, number, 2 * number] for number in ids]


def test_a_task_and_its_public_folder_are_enough(task, tmp_path):
    seedlings = task(SEEDLINGS)
    folder = seedlings.public.rename(tmp_path / "home")
    test = seedlings.test.remove_columns("species")  # the names of the classes go with it

    submission = build_submission(mlebench_hub.get_task(SEEDLINGS), folder, test, [1] * len(test))

    assert set(submission["species"]) == {seedlings.train.features["species"].names[1]}
    with pytest.raises(DataError, match="Pass the same data_dir as to `load`"):
        seedlings.submit(test, [1] * len(test))


def test_a_class_is_its_number_its_name_or_the_highest_probability(task):
    seedlings, cassava = task(SEEDLINGS), task("cassava-leaf-disease-classification")
    names = seedlings.train.features["species"].names
    scores = np.eye(len(names))[2] - 0.5
    by_name = dict(zip(names[::-1], scores[::-1], strict=True))
    for form in (2, 2.0, [2], names[2], scores, by_name):
        assert seedlings.cells(form) == [names[2]]
    for form in (3, "3", cassava.train.features["label"].names[3]):
        assert cassava.cells(form) == [3]
    titanic = task("spaceship-titanic")
    for form in (1, True, "True", 0.7, [0.3, 0.7]):
        assert titanic.cells(form) == ["True"]


def test_several_classes_are_a_list_or_probabilities(task):
    plants, whales = task("plant-pathology-2021-fgvc8"), task("whale-categorization-playground")
    names = plants.train.features["labels"].feature.names
    flags = np.isin(range(len(names)), [0, 2])
    tags = f"{names[0]} {names[2]}"
    for form in ([0, 2], [names[0], 2], tags, flags, flags.astype(int), 0.2 + 0.5 * flags):
        assert plants.cells(form) == [tags]
    assert plants.cells([]) == [""]
    names = whales.train.features["Id"].names
    assert whales.cells(np.linspace(0, 1, len(names))) == [" ".join(names[:-6:-1])]
    assert whales.cells([1, 0]) == [f"{names[1]} {names[0]}"]


def test_a_word_that_is_no_command_is_unknown_unless_v1_grades(task):
    speech = task("tensorflow-speech-recognition-challenge")
    names = speech.train.features["label"].names
    word = next(name for name in names if name in ("bed", "bird", "cat", "dog", "happy", "zero"))

    assert speech.cells(word) == speech.cells(names.index(word)) == speech.cells("unknown")
    assert speech.submit(speech.test.take(1), [word], edition="v1")["label"].tolist() == [word]


def test_a_breast_gets_the_mean_of_its_images(task):
    breast = task(BREAST)
    ids, values = list(breast.test["prediction_id"]), np.linspace(0, 1, len(breast.test))

    submission = breast.submit(breast.test, values)

    assert len(submission) < len(ids)
    for name, value in submission.to_numpy():
        assert value == pytest.approx(values[np.equal(ids, name)].mean())


def test_a_molecule_is_padded_or_cut_to_its_length(task):
    vaccine = task(VACCINE)
    molecule = vaccine.test.take(1)
    length, scored = molecule[0]["seq_length"], molecule[0]["seq_scored"]
    values = np.arange((length + 3) * 5).reshape(-1, 5)
    submission = vaccine.submit(molecule, [values]).set_index("id_seqpos")
    by_name = {name: submission[name] for name in submission.columns[::-1]}

    assert submission.index.tolist() == [f"{molecule[0]['id']}_{at}" for at in range(length)]
    for form in (values[:length], values.T, by_name):
        assert (vaccine.submit(molecule, [form]).iloc[:, 1:] == values[:length]).all(axis=None)
    assert vaccine.cells(values[:scored]) == [*values[:scored, 4], *[0] * (length - scored)]


def test_boxes_are_tuples_dicts_or_text(task):
    xrays, text = task(VINBIGDATA), "3 0.5 1 2 30 40.5"
    box = {"class_id": 3, "confidence": 0.5, "x_min": 1, "y_min": 2, "x_max": 30, "y_max": 40.5}
    forms = [text, [tuple(box.values())], np.array([list(box.values())]), [box], box]
    for form in [*forms, pd.DataFrame([box]), {name: [value] for name, value in box.items()}]:
        assert xrays.cells(form) == [text]
    for form in ([], "", np.zeros((0, 6)), {"boxes": [], "labels": [], "scores": []}):
        assert xrays.cells(form) == ["14 1 0 0 1 1"]
    assert xrays.cells([(3, 1, 2, 3, 4), (3, 5, 6, 7, 8)]) == ["3 1 1 2 3 4 3 0.5 5 6 7 8"]


def test_a_study_gets_the_mean_of_its_images_and_an_image_its_boxes(task):
    covid, kinds = task(COVID), ["negative", "typical", "indeterminate", "atypical"]

    def study(*values):
        return " ".join(f"{kind} {at} 0 0 1 1" for kind, at in zip(kinds, values, strict=True))

    image, box = "opacity 0.75 1 2 3 4 none 0.25 0 0 1 1", (0.75, 1, 2, 3, 4)
    for form in (
        ([0, 1, 0, 0], [box]),
        ("Typical Appearance", np.array([box])),
        {"study": 1, "boxes": [box]},
        {"study": "typical", "boxes": [box[1:]], "scores": [0.75]},
    ):
        assert covid.cells(form) == [study(0, 1, 0, 0), image]
    assert covid.cells([0.5, 0.5, 0, 0]) == [study(0.5, 0.5, 0, 0), "none 0.5 0 0 1 1"]
    assert covid.cells({"study": 0, "boxes": [], "none": 0.9})[1] == "none 0.9 0 0 1 1"

    studies = list(covid.train["study_id"])
    twice = next(name for name in studies if studies.count(name) > 1)
    images = covid.train.filter(lambda name: name == twice, input_columns="study_id").take(2)
    assert covid.submit(images, [0, 3]).iloc[0].tolist() == [twice, study(0.5, 0, 0, 0.5)]


def test_a_mask_is_an_array_a_picture_or_its_run_lengths(task):
    salt, mask = task(SALT), np.zeros((101, 101), bool)
    mask[2:5, 1] = True  # this task counts down the columns
    for form in (mask, mask * 255, mask[None] * 0.6 + 0.1, Image.fromarray(mask), "104 3"):
        assert salt.cells(form) == ["104 3"]

    organs = task(ORGANS)
    width, height = organs.test[0]["image"].size
    masks = np.zeros((3, height, width))
    masks[1, 1, 2:5] = 1  # and this one along the rows
    by_organ = dict(zip(organs.test[0]["class"], masks, strict=True))
    for form in (masks, np.moveaxis(masks, 0, -1), list(masks), by_organ):
        assert organs.cells(form) == ["", f"{width + 3} 3", ""]


def test_ink_is_numbered_as_in_the_competitions_own_files(task):
    scrolls = task("vesuvius-challenge-ink-detection")
    files = [scrolls.public / "train" / name / "inklabels_rle.csv" for name in scrolls.train["Id"]]

    submission = scrolls.submit(scrolls.train, scrolls.train["inklabels"])

    assert list(submission["Predicted"]) == [pd.read_csv(file)["Predicted"][0] for file in files]


@given(arrays(bool, array_shapes(min_dims=2, max_dims=3)), st.sampled_from("CF"))
def test_run_lengths_give_the_mask_back(mask, order):
    numbers = list(map(int, run_lengths(mask, mask.shape, order).split()))
    flat = np.zeros(mask.size, bool)
    for start, length in zip(numbers[::2], numbers[1::2], strict=True):
        flat[start - 1 : start - 1 + length] = True
    assert (flat.reshape(mask.shape, order=order) == mask).all()


REFUSED = {
    MELANOMA: [
        ([0.5] * 3, "The split has 2 rows, and was given 3 predictions."),
        (0.5, "The predictions, a float, have no item for each row"),
        ({0.25, 0.5}, "The predictions, a set, have no item for each row"),
        ("ab", "The predictions, a str, have no item for each row"),
        (np.array([0.5, np.nan]), "predictions[1] holds NaN or an infinity."),
        (pd.Series([0.5, None], dtype="Float64"), "predictions[1] "),
        ([0.5, None], "predictions[1] is missing."),
        ([0.5, "high"], "predictions[1] has 'high', which is no class of this task."),
        ([0.5, [0.5, 0.5]], "predictions[1] has the shape (2,), and the first item has ()."),
        (np.zeros((2, 3)), "The predictions have the shape (2, 3)."),
        ([[0.5, 0.5], [-2, 3]], "predictions[1] has two numbers that are not probabilities"),
        ({"image_name": ["a", "b"], "target": [0, 1]}, "differs from the split's ids"),
    ],
    SEEDLINGS: [([0, 99], "predictions[1] is no whole number from 0 to"), ([0.5, 1], "[0] is no")],
    "bms-molecular-translation": [([["C", "H4"]] * 2, "predictions[0] is \"['C', 'H4']\", not")],
    SPOOKY: [({"EAP": [1, 1], "HPL": [0, 0]}, "The predictions lack 'MWS'.")],
    VACCINE: [
        (np.zeros((2, 200, 3)), "predictions[0] has the shape (200, 3)."),
        (np.zeros((2, 2, 5)), "predictions[0] covers 2 bases, and the first"),
    ],
    VINBIGDATA: [
        ([[], [(1, 2, 3, 4)]], "predictions[1] has a box of 4 values."),
        ([[], [(100, 100, 200, 200, 0.9, 3)]], "has a box of class 100, which is none of 0 to 14"),
        ([[], [(3, 0.9, 100, 100, 20, 20)]], "has a box whose corners are reversed"),
        ([[], [(3, np.nan, 0, 0, 1, 1)]], "predictions[1] holds NaN"),
        ([[], [{"class_id": 3}]], "has a box without 'x_min'"),
    ],
    SALT: [
        (np.zeros((2, 128, 128)), "predictions[0] has the shape (128, 128), not (101, 101)."),
        (np.full((2, 101, 101), -1.5), "has a probability that is not from 0 to 1"),
        (["1 1", "salt"], "predictions[1] is text, but no run-length encoding"),
        (["1 1", "gone.png"], "predictions[1] is 'gone.png', which is no picture"),
    ],
}


@pytest.mark.parametrize("task_id", REFUSED)
def test_a_wrong_form_is_refused_in_words(task_id, task):
    loaded = task(task_id)
    for predictions, message in REFUSED[task_id]:
        for function in (loaded.submit, loaded.evaluate):
            with pytest.raises(UsageError) as refusal:
                function(loaded.train.take(2), predictions)
            assert message in refusal.value.message
            assert refusal.value.hint


def test_a_split_that_cannot_serve_is_refused_in_words(task):
    melanoma, xrays = task(MELANOMA), task(VINBIGDATA)
    train, test = melanoma.train, melanoma.test
    benign = train.filter(lambda target: target == 0, input_columns="target")
    for function, split, item, message in [
        (melanoma.evaluate, test, 0.5, "The split has no labels in 'target'"),
        (melanoma.evaluate, benign, 0.5, "auc-roc is undefined here. Look for labels"),
        (melanoma.evaluate, train, 1.5, "Each cell must be a number from 0 to 1"),
        (melanoma.submit, {"test": test}, 0.5, "must be one split of a loaded task, not a dict"),
        (melanoma.submit, test.select([]), 0.5, "The split has no rows"),
        (melanoma.submit, xrays.test, 0.5, "The split has no column 'image_name'"),
        (xrays.evaluate, xrays.train.select([0, 0]), [], "more than once"),
    ]:
        with pytest.raises(UsageError, match=message):
            function(split, [item] * len(split))
