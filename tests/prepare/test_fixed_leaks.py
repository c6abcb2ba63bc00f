"""Each answer leak is used on the public files: it works in `v1`, and fails in `fixed`."""

import hashlib
import io
import json
import math
import random
import tarfile
import zipfile

import datasets
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import loadmat, savemat

import mlebench_hub
from mlebench_hub.formats.tfrecord import read_records, text_feature
from support.fingerprint import fingerprint_tree
from support.recipes import fixed_tree, prepare_case

GESTURES = "multi-modal-gesture-recognition"


@pytest.fixture
def both(tmp_path):
    """The trees of `v1` and of `fixed`, from a case's raw files as they are now."""

    def prepare(recorded):
        assert prepare_case(recorded, tmp_path / "v1", "v1").ok
        return tmp_path / "v1" / recorded.task / "prepared", fixed_tree(
            recorded, tmp_path / "fixed"
        )

    return prepare


def answers_in(tree):
    return pd.read_csv(tree / mlebench_hub.get_task(tree.parent.name).answers)


def share_right(guesses, tree):
    """The labels are the answers' second column, and the sample has the same order."""
    return np.mean(np.array(guesses) == answers_in(tree).iloc[:, 1].to_numpy())


def replayed(sorted_labels, test_count):
    order = np.random.RandomState(0).permutation(len(sorted_labels))
    return [sorted_labels[place] for place in order[:test_count]]


def assert_in_hash_order(contents):
    digests = [hashlib.sha256(content).digest() for content in contents]
    assert len(digests) > 1 and digests == sorted(digests)


@pytest.mark.parametrize(
    ("task", "train_files", "test_file"),
    [
        ("dogs-vs-cats-redux-kernels-edition", "train/{}.*", "test/{}.jpg"),
        ("tensorflow-speech-recognition-challenge", "train/audio/{}/*", "test/audio/{}"),
        ("plant-seedlings-classification", "train/{}/*", "test/{}"),
        ("paddy-disease-classification", "train_images/{}/*", "test_images/{}"),
    ],
)
def test_replaying_the_shuffle_of_a_sorted_list(task, train_files, test_file, case, both):
    v1, fixed = both(case(task))
    names = {0: "cat", 1: "dog"}
    truth = answers_in(v1).iloc[:, 1].map(lambda label: names.get(label, label))
    # All that the replay needs is the size of each class.
    train = [
        path.relative_to(v1 / "public") for path in v1.glob("public/" + train_files.format("*"))
    ]
    labels = [path.parts[-2] if len(path.parts) > 2 else path.name[:3] for path in train]
    guesses = replayed(sorted([*labels, *truth], key=lambda label: f"{label}_"), len(truth))
    guesses = [
        {"cat": 0, "dog": 1}.get(guess, guess) if "dogs" in task else guess for guess in guesses
    ]

    assert share_right(guesses, v1) == 1
    assert share_right(guesses, fixed) < 0.75

    def labelled(tree):
        rows = answers_in(tree).iloc[:, :2].itertuples(index=False)
        return [
            ((tree / "public" / test_file.format(id)).read_bytes(), label) for id, label in rows
        ]

    assert_in_hash_order(content for content, _ in labelled(fixed))
    assert answers_in(fixed).iloc[:, 0].is_monotonic_increasing
    assert sorted(labelled(fixed)) == sorted(labelled(v1))


@pytest.mark.parametrize(
    ("task", "train_json", "test_json", "test_folder"),
    [
        (
            "herbarium-2020-fgvc7",
            "nybg2020/train/metadata.json",
            "nybg2020/test/metadata.json",
            "nybg2020/test",
        ),
        ("herbarium-2021-fgvc8", "train/metadata.json", "test/metadata.json", "test"),
        ("herbarium-2022-fgvc9", "train_metadata.json", "test_metadata.json", "test_images"),
        ("inaturalist-2019-fgvc6", "train2019.json", "test2019.json", ""),
    ],
)
def test_undoing_the_shuffle_of_species(task, train_json, test_json, test_folder, case, both):
    v1, fixed = both(case(task))
    annotations = json.loads((v1 / "public" / train_json).read_bytes())["annotations"]
    class_order = list(dict.fromkeys(entry["category_id"] for entry in annotations))

    def unshuffles_into_class_order(tree):
        species = answers_in(tree).iloc[:, 1].tolist()
        places = list(range(len(species)))
        random.Random(0).shuffle(places)
        unshuffled = [label for _, label in sorted(zip(places, species, strict=True))]
        return unshuffled == sorted(species, key=class_order.index)

    def labelled(tree):
        listed = json.loads((tree / "public" / test_json).read_bytes())
        images = listed if isinstance(listed, list) else listed["images"]
        if not test_folder:
            with tarfile.open(tree / "public/test2019.tar.gz") as archive:
                archive.extractall(tree / "public/test2019")
        contents = [
            (tree / "public" / test_folder / one["file_name"]).read_bytes() for one in images
        ]
        ids = [int(one.get("id", one.get("image_id"))) for one in images]
        assert ids == answers_in(tree).iloc[:, 0].tolist()
        return list(zip(contents, answers_in(tree).iloc[:, 1], strict=True))

    assert unshuffles_into_class_order(v1)
    assert not unshuffles_into_class_order(fixed)
    assert_in_hash_order(content for content, _ in labelled(fixed))
    assert answers_in(fixed).iloc[:, 0].tolist() == list(range(len(answers_in(v1))))
    assert sorted(labelled(fixed)) == sorted(labelled(v1))


def test_replaying_the_draws_of_alaska2(case, data_dir, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    recorded = case("alaska2-image-steganalysis")
    rng, guesses = random.Random(0), []
    rng.shuffle(list(range(5000)))
    for _ in range(5000):
        guesses.append(0 if rng.choice((True, False)) else rng.choice((1, 1, 1)))
    (data_dir / recorded.task).mkdir(parents=True)
    raw = recorded.raw.rename(data_dir / recorded.task / "raw")

    mlebench_hub.prepare_tasks(
        recorded.task, data_dir=data_dir, edition="fixed", skip_verification=True
    )

    fixed = raw.with_name("prepared")
    covers = {path.read_bytes() for path in raw.glob("Cover/*")}
    assert pd.read_csv(recorded.prepared / "private/test.csv")["Label"].tolist() == guesses
    assert share_right(guesses, fixed) == pytest.approx(0.5, abs=0.03)
    for name, label in answers_in(fixed).itertuples(index=False):
        assert label == ((fixed / "public/Test" / name).read_bytes() not in covers)
    sample = fixed / "public/sample_submission.csv"
    assert sample.read_bytes() == (recorded.prepared / "public" / sample.name).read_bytes()
    assert list(mlebench_hub.get_task(recorded.task).published.md5s) == [f"public/{sample.name}"]
    assert mlebench_hub.grade_submission(sample, recorded.task, data_dir=data_dir).valid_submission
    assert len(mlebench_hub.load(recorded.task, data_dir=data_dir)["test"]) == 5000


@pytest.mark.parametrize(
    "task", ["cassava-leaf-disease-classification", "siim-isic-melanoma-classification"]
)
def test_reading_the_target_of_test_records(task, case, both):
    v1, fixed = both(case(task))

    def targets(tree):
        found = {}
        for shard in leaking_files(tree):
            for record in read_records(io.BytesIO(shard.read_bytes())):
                _, _, feature = record.partition(b"\x0a\x06target")
                found[text_feature(record, "image_name")] = feature[6] if feature else None
        return found

    assert targets(v1) == dict(answers_in(v1).itertuples(index=False))
    assert targets(fixed) == dict.fromkeys(answers_in(fixed).iloc[:, 0])


def leaking_files(tree):
    """Those that the catalog names."""
    quirks = mlebench_hub.get_task(tree.parent.name, edition="v1").quirks
    return [path for one in quirks for files in one.files for path in tree.glob(f"public/{files}")]


def test_filling_in_the_outlines_of_hubmap(case, both):
    v1, fixed = both(case("hubmap-kidney-segmentation"))
    answers = answers_in(v1).set_index("id")

    for path in leaking_files(v1):
        encoding, width, height = answers.loc[path.stem]
        mask = np.zeros((width, height), bool)
        for outline in json.loads(path.read_bytes()):
            (left, top), _, (right, bottom), *_ = outline["geometry"]["coordinates"][0]
            mask[left:right, top:bottom] = True
        runs = np.array(encoding.split(), int).reshape(-1, 2)
        truth = [pixel for start, length in runs for pixel in range(start, start + length)]
        assert (np.flatnonzero(mask) + 1).tolist() == truth

    assert len(leaking_files(v1)) == 3 and not leaking_files(fixed)
    assert len(list(fixed.glob("public/test/*-anatomical-structure.json"))) == len(
        answers_in(fixed)
    )


def test_reading_the_reference_track_of_smartphone(case, both):
    recorded = case("smartphone-decimeter-2022")
    for log in recorded.raw.glob("train/*/*/supplemental/span_log.nmea"):  # the case's are stubs
        log.write_bytes((log.parents[1] / "ground_truth.csv").read_bytes())

    v1, fixed = both(recorded)

    track = pd.concat(map(pd.read_csv, sorted(leaking_files(v1))))
    assert track["LatitudeDegrees"].tolist() == pytest.approx(answers_in(v1)["LatitudeDegrees"])
    assert not leaking_files(fixed) and list(fixed.glob("public/train/**/span_log.nmea"))


def test_looking_for_the_giver_of_a_pizza(case, both):
    v1, fixed = both(case("random-acts-of-pizza"))

    def named(tree):
        requests = json.loads((tree / "public/test.json").read_bytes())
        return [request.get("giver_username_if_known", "N/A") != "N/A" for request in requests]

    assert set(answers_in(v1)["requester_received_pizza"][named(v1)]) == {1}
    assert not any(named(fixed))
    files = fingerprint_tree(fixed)
    assert files["public/test.zip!test.json"] == files["public/test.json"]


def test_picking_the_first_row_of_google_quest(case, both):
    recorded = case("google-quest-challenge")
    v1, fixed = both(recorded)
    pairs = pd.read_csv(recorded.raw / "train.csv")
    rare_count = (pairs["question_type_spelling"] > 0).sum()

    def rare_places(tree):
        return np.flatnonzero(answers_in(tree)["question_type_spelling"]).tolist()

    assert rare_places(v1) == [0]
    assert rare_places(fixed) != [0] and len(rare_places(fixed)) == math.ceil(rare_count / 10)
    ids = answers_in(fixed)["qa_id"].tolist()
    assert ids == pairs["qa_id"][pairs["qa_id"].isin(ids)].tolist()


def put_recordings(recorded, data_file):
    """Give each test recording the MATLAB file that `data_file` makes from its gestures."""
    rows = pd.read_csv(recorded.prepared / "private/test.csv", dtype=str)
    with tarfile.open(recorded.raw / "training4.tar.gz", "w:gz") as archive:
        for number, sequence in rows.itertuples(index=False):
            zipped = io.BytesIO()
            with zipfile.ZipFile(zipped, "w") as recording:
                recording.writestr(f"Sample0{number}_data.mat", data_file(sequence.split()))
                recording.writestr(f"Sample0{number}_audio.wav", number)
            member = tarfile.TarInfo(f"Sample0{number}.zip")
            member.size = zipped.tell()
            archive.addfile(member, io.BytesIO(zipped.getvalue()))


def matlab_file(gestures):
    fields = [("Name", object), ("Begin", object), ("End", object)]
    labels = np.array([(f"gesture {name}", 1, 2) for name in gestures], fields)
    skeleton = {"JointType": np.array(["Head", ""], object), "WorldPosition": np.eye(3)}
    frames = np.array([(skeleton,)] * 2, [("Skeleton", object)])
    stream = io.BytesIO()
    savemat(stream, {"Video": {"NumFrames": 2, "Frames": frames, "Labels": labels}})
    return stream.getvalue()


def recordings_in(tree):
    with tarfile.open(tree / "public/test.tar.gz", "r:gz") as archive:
        for member in archive:
            with zipfile.ZipFile(archive.extractfile(member)) as recording:
                yield {
                    name.partition("_")[2]: recording.read(name) for name in recording.namelist()
                }


def test_reading_the_labels_of_gestures(case, both):
    recorded = case(GESTURES)
    put_recordings(recorded, matlab_file)

    v1, fixed = both(recorded)

    def videos(tree):
        return [loadmat(io.BytesIO(one["data.mat"]))["Video"][0, 0] for one in recordings_in(tree)]

    def sequences(tree):
        names = ([label["Name"][0] for label in video["Labels"].flat] for video in videos(tree))
        return [" ".join(found).replace("gesture ", "") for found in names]

    assert sequences(v1) == answers_in(v1)["Sequence"].tolist()
    assert sequences(fixed) == [""] * len(answers_in(v1))
    assert repr(videos(fixed)[0]["Frames"]) == repr(videos(v1)[0]["Frames"])
    assert not any(b"Created on" in one["data.mat"] for one in recordings_in(fixed))


def test_a_matlab_file_that_cannot_be_read_is_withheld(case, data_dir, caplog):
    recorded = case(GESTURES)
    put_recordings(recorded, lambda gestures: matlab_file(gestures)[:-40])

    fixed = fixed_tree(recorded, data_dir)

    assert {name for one in recordings_in(fixed) for name in one} == {"audio.wav"}
    assert "_data.mat is left out" in caplog.text


def test_finding_the_clean_twin_of_a_page(case, both):
    recorded = case("denoising-dirty-documents")
    with zipfile.ZipFile(recorded.raw / "train.zip") as dirty:
        names = sorted(name.removeprefix("train/") for name in dirty.namelist() if ".png" in name)
    shades = {name: number % 5 for number, name in enumerate(names)}
    with zipfile.ZipFile(recorded.raw / "train_cleaned.zip", "w") as clean:
        for number, name in enumerate(names):
            with clean.open(f"train_cleaned/{name}", "w") as page:  # twins differ in their bytes
                Image.new("L", (9, 9), shades[name]).save(page, "png", dpi=(number + 1, 1))

    def twins(tree):
        train, test = (tree.glob(f"public/{folder}/*.png") for folder in ("train_cleaned", "test"))
        return {shades[page.name] for page in train} & {shades[page.name] for page in test}

    v1, fixed = both(recorded)

    assert twins(v1) and not twins(fixed)


def test_matching_the_frames_of_phonemes(case, both):
    recorded, folder = case("ml2021spring-hw2"), "timit_11/timit_11"
    frames = np.arange(50_010, dtype=np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(frames, 11)
    np.save(recorded.raw / folder / "train_11.npy", windows)
    np.save(recorded.raw / folder / "train_label_11.npy", windows[:, 5].astype(int) % 39)
    np.save(recorded.raw / folder / "test_11.npy", windows[:18_000])

    def parts(tree):
        return [np.load(tree / "public" / folder / f"{part}_11.npy") for part in ("train", "test")]

    v1, fixed = both(recorded)

    (train_v1, test_v1), (train, test) = parts(v1), parts(fixed)
    assert np.isin(test_v1, train_v1).mean() > 0.99
    assert not np.isin(test, train).any()
    assert np.diff(test[:, 0]).tolist() == [1] * 9_999
    assert len(train) + len(test) >= len(windows) - 20
    assert share_right(test[:, 5] % 39, fixed) == 1
