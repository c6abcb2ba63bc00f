"""Every task loads from the public side of its recorded case, and gives `push` its tables."""

import csv
import io
import json
import os
import re
import zipfile
from collections import Counter
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import datasets
import numpy as np
import PIL.Image
import py7zr
import pyarrow.parquet
import pytest

import mlebench_hub
from mlebench_hub.loaders.decoding import Decoded
from mlebench_hub.loaders.examples import loader_of
from mlebench_hub.loaders.tables import write_main_tables
from support.cases import TASK_IDS


def content(public, path):
    """A file's bytes, or those of the only member of an archive."""
    if path.endswith(".zip"):
        with zipfile.ZipFile(public / path) as archive:
            return archive.read(archive.namelist()[0])
    if path.endswith(".7z"):
        memory = py7zr.io.BytesIOFactory(1 << 30)
        with py7zr.SevenZipFile(public / path) as archive:
            archive.extractall(factory=memory)
        (member,) = memory.products.values()
        member.seek(0)
        return member.read()
    return (public / path).read_bytes()


def rows(public, path):
    text = io.StringIO(content(public, path).decode(), newline="")
    return list(csv.DictReader(text, delimiter="\t" if ".tsv" in path else ","))


def table(*paths):
    return lambda public: sum(len(rows(public, path)) for path in paths)


def distinct(path, name):
    return lambda public: len({row[name] for row in rows(public, path)})


def files(pattern):
    return lambda public: len(list(public.glob(pattern)))


def lines(path):
    return lambda public: content(public, path).count(b"\n")


def objects(path, key=None):
    def count(public):
        parsed = json.loads(content(public, path))
        return len(parsed[key] if key else parsed)

    return count


def products(public):
    bson, position, count = content(public, "train.bson"), 0, 0
    while position < len(bson):
        position += int.from_bytes(bson[position : position + 4], "little")
        count += 1
    return count


def ground_truths(public):
    paths = public.glob("train/*/*/ground_truth.csv")
    return sum(len(rows(public, str(path))) for path in paths)


def labelled_birds(public):
    return sum(row["fold"] == "0" for row in rows(public, "essential_data/CVfolds_2.txt"))


def whale_clips(public):
    with zipfile.ZipFile(public / "train2.zip") as archive:
        return sum(name.endswith(".aif") for name in archive.namelist())


# By the task's code. Any other task has a row for each row of train.csv.
TRAIN_ROWS = {
    "ai4code": files("train/*.json"),
    "alaska2": files("[CJU]*/*.jpg"),
    "billion_word": lines("train_v2.txt.zip"),
    "bms_molecules": files("train/*/*/*/*.png"),
    "cdiscount": products,
    "contrails": files("train/*"),
    "covid_vaccine": lines("train.json"),
    "denoising": files("train/*.png"),
    "dog_breed": table("labels.csv"),
    "dogs_vs_cats": files("train/*.jpg"),
    "freesound": table("train_curated.csv", "train_noisy.csv"),
    "gestures": table("training.csv"),
    "gi_tract": files("train/*/*/scans/*.png"),
    "h_and_m": table("transactions_train.csv"),
    "herbarium_2020": files("nybg2020/train/**/*.jpg"),
    "herbarium_2021": files("train/**/*.jpg"),
    "herbarium_2022": files("train_images/**/*.jpg"),
    "histopathology": table("train_labels.csv"),
    "icecube": lambda public: pyarrow.parquet.read_metadata(public / "train_meta.parquet").num_rows,
    "inaturalist": objects("train2019.json", "images"),
    "invasive_species": table("train_labels.csv.zip"),
    "iwildcam_2020": files("train/*.jpg"),
    "mlsp_birds": labelled_birds,
    "movie_reviews": table("train.tsv.zip"),
    "natural_questions": lines("simplified-nq-train.jsonl"),
    "nfl_contact": table("train_labels.csv"),
    "normalization_english": table("en_train.csv.zip"),
    "normalization_russian": table("ru_train.csv.zip"),
    "phonemes": lambda public: len(np.load(public / "timit_11/timit_11/train_label_11.npy")),
    "pizza": objects("train.json"),
    "plant_seedlings": files("train/*/*.png"),
    "right_whale": whale_clips,
    "rsna_brain": files("train/*"),
    "seti": files("train/*/*.npy"),
    "siim_covid": files("train/*/*/*.dcm"),
    "smartphone_decimeter": ground_truths,
    "speech_commands": files("train/audio/*/*.wav"),
    "statoil_iceberg": objects("train.json.7z"),
    "taxi_fare": table("labels.csv"),
    "ventilator": distinct("train.csv", "breath_id"),
    "vesuvius": files("train/*"),
    "vinbigdata": files("train/*.dicom"),
}

# Where a test example is not one row of the sample submission: the ids that it stands for.
SUBMISSION_IDS = {
    "covid_vaccine": lambda row: [f"{row['id']}_{at}" for at in range(row["seq_length"])],
    "gi_tract": lambda row: [row["id"]] * len(row["class"]),
    "herbarium_2020": lambda row: [row["id"]],
    "herbarium_2021": lambda row: [row["id"]],
    "herbarium_2022": lambda row: [row["image_id"]],
    "insults": lambda row: [row["Comment"]],
    "iwildcam_2019": lambda row: [row["id"]],
    "iwildcam_2020": lambda row: [row["id"]],
    "mlsp_birds": lambda row: [100 * row["rec_id"] + species for species in range(19)],
    "natural_questions": lambda row: [f"{row['example_id']}_{end}" for end in ("short", "long")],
    "rsna_spine": lambda row: row["row_id"],
    "ventilator": lambda row: row["id"],
}

# The column that validation must not cut through, and the part of it that counts.
GROUPS = {
    "ai4code": ("ancestor_id", ".*"),
    "alaska2": ("Id", ".*"),
    "brain_activity": ("patient_id", ".*"),
    "chaii": ("context", ".*"),
    "champs_coupling": ("molecule_name", ".*"),
    "chatbot_arena": ("prompt", ".*"),
    "facebook_keywords": ("Title", ".*"),
    "gi_tract": ("id", r"case\d+"),
    "google_quest": ("question_body", ".*"),
    "h_and_m": ("t_dat", ".*"),
    "hubmap_kidney": ("patient_number", ".*"),
    "icecube": ("batch_id", ".*"),
    "insults": ("Comment", ".*"),
    "iwildcam_2019": ("location", ".*"),
    "iwildcam_2020": ("location", ".*"),
    "lyft_3d": ("scene_token", ".*"),
    "movie_reviews": ("SentenceId", ".*"),
    "nfl_contact": ("contact_id", r"\d+"),
    "normalization_english": ("sentence_id", ".*"),
    "normalization_russian": ("sentence_id", ".*"),
    "osic_fibrosis": ("Patient", ".*"),
    "ranzcr_catheters": ("PatientID", ".*"),
    "right_whale": ("clip", ".{8}"),
    "rsna_breast": ("patient_id", ".*"),
    "siim_covid": ("StudyInstanceUID", ".*"),
    "siim_melanoma": ("patient_id", ".*"),
    "smartphone_decimeter": ("tripId", ".{10}"),
    "spaceship_titanic": ("PassengerId", ".{4}"),
    "speech_commands": ("fname", "[^_]*"),
    "statoil_iceberg": ("inc_angle", ".*"),
    "us_patent": ("anchor", ".*"),
    "ventilator": ("breath_id", ".*"),
    "vinbigdata": ("image_id", ".*"),
}

# What is to be predicted, beside a loader's labels and the columns of a submission.
OTHER_TARGETS = {
    "contrails": ["mask"],
    "denoising": ["cleaned"],
    "h_and_m": ["article_id"],
    "jigsaw_bias": [
        *("male", "female", "homosexual_gay_or_lesbian", "christian", "jewish", "muslim"),
        *("black", "white", "psychiatric_or_mental_illness"),
    ],
    "lyft_3d": ["boxes"],
    "siim_covid": ["boxes"],
    "tgs_salt": ["mask"],
    "vesuvius": ["inklabels"],
    "vinbigdata": ["class_name", "x_min", "y_min", "x_max", "y_max"],
}

CLASS_IN_PATH = {
    *("alaska2", "dogs_vs_cats", "herbarium_2020", "herbarium_2021", "herbarium_2022"),
    *("inaturalist", "paddy", "plant_seedlings", "right_whale", "speech_commands"),
}

WITHOUT_MEDIA = {
    *("champs_coupling", "covid_vaccine", "invasive_species", "phonemes", "playground_dec_2021"),
    *("playground_may_2022", "playground_s3e18", "spaceship_titanic", "statoil_iceberg"),
    *("taxi_fare", "ventilator"),
}

DECODED = {
    **dict.fromkeys(["freesound", "mlsp_birds", "right_whale", "speech_commands"], ("audio",)),
    **dict.fromkeys(["rsna_breast", "siim_covid", "siim_melanoma", "vinbigdata"], ("dicom",)),
    "osic_fibrosis": ("dicom",),
    "rsna_brain": ("dicom",) * 4,
    "rsna_spine": ("dicom", "nifti"),
}


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.glob("*")]}


def flatten(value):
    return value if isinstance(value, list) else [value]


def check_test_ids(test, sample, name):
    """Test has what the rows of a submission are called, and nothing that the sample made up."""
    id_column = {"insults": "Comment", "iwildcam_2019": "Id"}.get(name, next(iter(sample[0])))
    wanted = [row[id_column] for row in sample]
    table = test.data.table
    if name == "denoising":
        found, wanted = table["id"].to_pylist(), {pixel.split("_")[0] for pixel in wanted}
    elif name == "siim_covid":
        found = [*table["id"].to_pylist(), *set(table["study_id"].to_pylist())]
    elif name == "rsna_breast":
        found = set(table[id_column].to_pylist())
    elif name in SUBMISSION_IDS:
        found = [each for row in table.to_pylist() for each in SUBMISSION_IDS[name](row)]
    else:
        found = table[id_column].to_pylist()
    assert sorted(map(str, found)) == sorted(wanted)

    inputs = {id_column, "Id", "class", "UnixTimeMillis", "Title", "Body", "Date", "sentence"}
    for target in set(sample[0]) & set(test.column_names) - inputs:
        assert table[target].null_count == len(test), target


def count_media(split):
    """Open the first example's images, and check that the paths of the first examples exist."""
    found = sum(
        isinstance(item, PIL.Image.Image) for value in split[0].values() for item in flatten(value)
    )
    for row in split.data.table[:200].to_pylist():
        for item in (item for value in row.values() for item in flatten(value)):
            if isinstance(item, dict) and "bytes" in item:
                assert item["bytes"] is None
                item = item["path"]
            if isinstance(item, str) and re.match(r"/.*/.*\.\w+$", item):
                assert Path(item).is_file()
                found += 1
    return found


def check_validation(loaded, carved, name):
    assert list(carved) == ["train", "validation", "test"]
    assert len(carved["train"]) and len(carved["validation"])
    if name == "contrails":
        assert carved.num_rows == loaded.num_rows
        return
    assert len(carved["train"]) + len(carved["validation"]) == len(loaded["train"])
    if name not in GROUPS:
        assert len(carved["validation"]) == pytest.approx(0.2 * len(loaded["train"]), abs=1)
        return
    column, part = GROUPS[name]
    # Validation may not show the group, so each group must be whole in train, or not there.
    everyone, train = (
        Counter(re.match(part, str(cell), re.DOTALL)[0] for cell in split["train"][column] if cell)
        for split in (loaded, carved)
    )
    assert train < everyone and all(train[group] == everyone[group] for group in train)


def cells_of(split):
    """By column, with the path in place of each picture."""
    table = split.with_format("arrow")[:]
    pictures = [name for name, kind in split.features.items() if isinstance(kind, datasets.Image)]
    cells = table.to_pydict()
    return cells | {name: [cell and cell["path"] for cell in cells[name]] for name in pictures}


def spells_class(cells, labels, names):
    """Whether each text has its class's name or number, which the herbaria cut into two folders."""
    if len(set(labels)) < 2 or not all(isinstance(cell, str) for cell in cells):
        return False
    shared = os.path.commonprefix(cells)  # noqa: RUF071
    pairs = {
        (cell.removeprefix(shared.rstrip("0")), label)
        for cell, label in zip(cells, labels, strict=True)
    }
    return all(
        re.search(rf"(?<![^\W_])0*({re.escape(names[label])}|{label})(?![^\W_])", text)
        or f"{label // 100:03}/{label % 100:02}/" in text
        for text, label in pairs
    )


def check_validation_inputs(loaded, carved, name, loader, submitted):
    """Validation has its targets, each input that test has, and nothing else."""
    train, validation, test = (cells_of(carved[split]) for split in carved)
    labels = loader.labels
    targets = {*labels, *OTHER_TARGETS.get(name, ()), *(submitted & set(train))}
    filled = [
        {column for column, cells in split.items() if any(cell is not None for cell in cells)}
        for split in (train, validation, test)
    ]
    in_train, in_validation, in_test = filled
    assert in_validation <= in_test | targets
    assert in_train & (in_test | targets) - in_validation == (
        {"id"} if name == "inaturalist" else set()
    )
    assert carved["validation"].features == carved["test"].features
    assert bool(count_media(carved["validation"])) == (
        bool(count_media(carved["train"])) and name != "h_and_m"
    )

    def telling(split):
        return {
            column
            for label, kind in carved["train"].features.items()
            if isinstance(kind, datasets.ClassLabel)
            for column in in_test
            if spells_class(split[column], split[label], kind.names)
        }

    assert bool(telling(train)) == (name in CLASS_IN_PATH)
    assert not telling(validation)
    if name != "contrails":  # each row is one of train's, and its paths lead to the same files
        columns = sorted(in_validation & {*labels, "image", "photo", "audio"})
        everyone = cells_of(loaded["train"])
        assert rows_of(train, columns) + rows_of(validation, columns) == rows_of(everyone, columns)


def rows_of(cells, columns):
    def resolved(cell):
        return os.path.realpath(cell) if str(cell).startswith("/") else str(cell)

    return Counter(zip(*(map(resolved, cells[column]) for column in columns), strict=True))


def check_main_tables(task, public, loaded, scratch):
    counts = write_main_tables(task, public, scratch / "first")
    assert counts == {split: len(loaded[split]) for split in ("train", "test")}
    assert write_main_tables(task, public, scratch / "second") == counts
    schemas = []
    for split in counts:
        path = scratch / "first" / f"{split}.parquet"
        assert path.read_bytes() == (scratch / "second" / path.name).read_bytes()
        written = pyarrow.parquet.read_table(path)
        assert len(written) == counts[split]
        assert str(scratch.parent) not in str(written[:5].to_pylist())
        schemas.append(written.schema)
    assert schemas[0] == schemas[1]
    assert schemas[0].names == loaded["train"].column_names


class FirstRows(list):
    """Each batch is the start of one split, so that a single worker serves them all."""

    def __getitems__(self, keys):
        split = self[keys[0]]
        return split.__getitems__(list(range(len(split)))[:6])


def check_data_loader(splits):
    from torch.utils.data import DataLoader

    splits = [*splits, *(split.with_format("torch") for split in splits)]
    for split, batch in zip(splits, DataLoader(FirstRows(splits), num_workers=1), strict=True):
        assert list(batch) == split.column_names
        for cells in batch.values():
            parts = cells.values() if isinstance(cells, dict) else [cells]
            assert {len(part) for part in parts} == {min(len(split), 6)}


def check_folds(train, name):
    assert set(train.unique("fold")) == {0, 1}
    if name in GROUPS:
        column, part = GROUPS[name]
        cells = train.select_columns([column, "fold"])[:]
        pairs = zip(cells[column], cells["fold"], strict=True)
        placed = {(re.match(part, str(cell), re.DOTALL)[0], fold) for cell, fold in pairs if cell}
        assert len(placed) == len(dict(placed))


@pytest.mark.parametrize("task_id", TASK_IDS)
def test_case_loads(task_id, case, data_dir, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    recorded, task = case(task_id), mlebench_hub.get_task(task_id)
    family, name = task.code.split(".")
    sample = rows(recorded.prepared, task.sample_submission)
    public = data_dir / task_id / "prepared" / "public"
    public.parent.mkdir(parents=True)
    (recorded.prepared / "public").rename(public)
    before = snapshot(public)

    load = partial(mlebench_hub.load, task_id, data_dir=data_dir, edition="v1")
    loaded = load()

    assert set(loaded) == {"train", "test"} | ({"validation"} if name == "contrails" else set())
    assert len(loaded["train"]) == TRAIN_ROWS.get(name, table("train.csv"))(public)
    assert loaded["train"].features == loaded["test"].features
    check_test_ids(loaded["test"], sample, name)
    has_media = name == "ai4code" or (family != "text" and name not in WITHOUT_MEDIA)
    assert bool(count_media(loaded["train"])) == has_media
    assert bool(count_media(loaded["test"])) == (has_media and name != "h_and_m")
    carved = load(validation=0.2)
    check_validation(loaded, carved, name)
    check_validation_inputs(loaded, carved, name, loader_of(task, None), set(sample[0]))
    check_main_tables(task, public, loaded, tmp_path / "tables")
    decoded = load(decode=True, folds=2)
    check_folds(decoded["train"], name)
    features = decoded["test"].features
    assert decoded["train"].features == {**features, "fold": datasets.Value("int64")}
    kinds = [one.kind for one in features.values() if isinstance(one, Decoded)]
    assert tuple(kinds) == DECODED.get(name, ())
    if find_spec("torch"):  # test_data_loader.py fails in CI without it
        check_data_loader([*carved.values(), *decoded.values()])
    assert snapshot(public) == before
