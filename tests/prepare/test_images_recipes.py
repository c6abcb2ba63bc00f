import hashlib
import io
import json
import random
import shutil
import zipfile
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import train_test_split

import mlebench_hub
from mlebench_hub.prepare.recipes import _large_json
from mlebench_hub.prepare.recipes.images._species import Specimens, split_each_species
from support.bson_documents import encode
from support.fingerprint import fingerprint_tree

pytestmark = pytest.mark.usefixtures("edition_v1")  # these files are the published ones


@pytest.fixture
def prepare(data_dir):
    """Prepare a task from a zip of the given files, and return the outcome and the tree."""

    def run(task, files):
        (data_dir / task).mkdir(parents=True)
        with zipfile.ZipFile(data_dir / task / f"{task}.zip", "w") as archive:
            for path, content in files.items():
                archive.writestr(path, content)
        [outcome] = mlebench_hub.prepare_tasks(task, data_dir=data_dir, skip_verification=True)
        return outcome, data_dir / task / "prepared"

    return run


def herbarium(count, id_key="id"):
    return {
        "annotations": [{"image_id": n, "category_id": n // 2} for n in range(count)],
        "images": [{id_key: n, "file_name": f"{n}.jpg"} for n in range(count)],
        "info": {},
        "licenses": [],
    }


@settings(max_examples=30)
@given(st.lists(st.integers(0, 5), max_size=60), st.sampled_from([0.12, 0.2]))
def test_species_are_split_as_by_one_scikit_learn_call_each(labels, test_size):
    metadata = {"annotations": [{"category_id": label} for label in labels]}
    train, test = [], []
    for species in dict.fromkeys(labels):
        group = [position for position, label in enumerate(labels) if label == species]
        if len(group) >= 5:
            kept, held = train_test_split(group, test_size=test_size, random_state=0)
        else:
            kept, held = (group, []) if len(group) == 1 else (group[:-1], group[-1:])
        train += kept
        test += held
    random.Random(0).shuffle(test)

    parts = split_each_species(Specimens(metadata, range(len(labels))), test_size)

    assert [list(part.positions) for part in parts] == [train, test]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text('[]\n"é', max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=1), inner),
    max_leaves=4,
)


@settings(max_examples=40)
@given(st.lists(st.dictionaries(st.sampled_from("abc"), JSON), max_size=5), JSON)
def test_a_large_document_is_written_as_json_writes_it(records, other):
    document = {"other": other, "long": records}
    raw = SimpleNamespace(open=lambda: io.BytesIO(json.dumps(document).encode()))
    read, written = _large_json.read_document(raw, ["long"], "utf-8"), io.BytesIO()
    side = SimpleNamespace(open=lambda path: nullcontext(written))

    with patch.object(_large_json, "BATCH_RECORDS", 2):
        _large_json.write_document(side, "object.json", read)
        _large_json.write_document(side, "list.json", read["long"])

    wanted = (json.dumps(value, indent=4, sort_keys=True) for value in (document, records))
    assert written.getvalue().decode() == "".join(wanted)


@pytest.mark.parametrize(
    ("task", "metadata", "id_key", "folder", "last_image"),
    [
        ("herbarium-2021-fgvc8", "train/metadata.json", "id", "train", "test/images/001/1000.jpg"),
        (
            "herbarium-2022-fgvc9",
            "train_metadata.json",
            "image_id",
            "train_images",
            "test_images/001/test-001000.jpg",
        ),
    ],
)
def test_herbarium_test_images_go_a_thousand_to_a_folder(
    prepare, task, metadata, id_key, folder, last_image
):
    images = {f"{folder}/{n}.jpg": str(n // 2) for n in range(2002)}

    _, tree = prepare(task, images | {metadata: json.dumps(herbarium(2002, id_key))})

    species = (tree / "public" / last_image).read_text()
    assert (tree / "private/answers.csv").read_text().endswith(f"\n1000,{species}\n")


def test_annotations_out_of_step_with_their_images_are_refused(prepare):
    metadata = herbarium(4)
    metadata["images"].reverse()

    outcome, tree = prepare("herbarium-2021-fgvc8", {"train/metadata.json": json.dumps(metadata)})

    assert "same order" in outcome.message
    assert not tree.exists()


def test_inaturalist_takes_images_that_are_unpacked_already(case, data_dir):
    recorded = case("inaturalist-2019-fgvc6")
    archive = recorded.raw / "train_val2019.tar.gz"
    shutil.unpack_archive(archive, recorded.raw)
    archive.unlink()
    recorded.put_zip(data_dir)

    mlebench_hub.prepare_tasks(recorded.task, data_dir=data_dir, skip_verification=True)

    assert fingerprint_tree(data_dir / recorded.task / "prepared") == recorded.expected["files"]


def test_cdiscount_moves_ids_to_the_front(prepare):
    products = [encode({"category_id": 5, "imgs": [], "_id": n}) for n in range(3)]
    files = {"train.bson": b"".join(products), "category_names.csv": ""}

    _, tree = prepare("cdiscount-image-classification-challenge", files)

    train = [encode({"_id": n, "category_id": 5, "imgs": []}) for n in (0, 1)]
    assert (tree / "public/train.bson").read_bytes() == b"".join(train)
    assert (tree / "public/test.bson").read_bytes() == encode({"_id": 2, "imgs": []})


def test_iwildcam_records_get_the_keys_and_number_types_of_their_list(prepare):
    images = [{"id": f"i{n}", "location": n} for n in range(10)]
    lists = {
        "annotations": [{"image_id": image["id"], "category_id": 1} for image in images],
        "images": images,
        "categories": [{"id": 1, "name": None}, {"count": 2, "name": "fox", "id": 2}],
        "info": {},
    }
    files = {f"train/{image['id']}.jpg": "" for image in images} | {
        "iwildcam2020_train_annotations.json": json.dumps(lists),
        "iwildcam2020_test_information.json": json.dumps(lists),
        "iwildcam2020_megadetector_results.json": "{}",
    }

    _, tree = prepare("iwildcam-2020-fgvc7", files)

    assert (tree / "public/iwildcam2020_test_information.json").read_text() == (
        '{"images": [{"id": "i2", "location": 2}, {"id": "i8", "location": 8}], "categories": '
        '[{"id": 1, "name": null, "count": NaN}, {"id": 2, "name": "fox", "count": 2.0}], '
        '"info": {}}'
    )


def test_dogs_and_cats_give_the_published_answers_from_their_names_alone(prepare, tmp_path):
    with zipfile.ZipFile(tmp_path / "train.zip", "w") as archive:
        for number in range(12_500):
            archive.writestr(f"train/cat.{number}.jpg", "")
            archive.writestr(f"train/dog.{number}.jpg", "")
    files = {"train.zip": (tmp_path / "train.zip").read_bytes()}

    _, tree = prepare("dogs-vs-cats-redux-kernels-edition", files)

    answers = (tree / "private/answers.csv").read_bytes()
    assert hashlib.md5(answers).hexdigest() == "98f293fd3f37f967c17aa9263e866c30"
