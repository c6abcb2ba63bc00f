"""What `load` gives, what it keeps in the cache, and what it says when it cannot."""

import csv
import io
import json
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import datasets
import py7zr
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlebench_hub
from mlebench_hub.datadir.layout import Tree
from mlebench_hub.errors import DataError, RepoError, UsageError
from mlebench_hub.formats import bson
from mlebench_hub.loaders import csv_stream, tables
from support.recipes import prepare_case

CACTUS = "aerial-cactus-identification"
TITANIC = "spaceship-titanic"


@pytest.fixture
def load(data_dir):
    """The cases' trees are the reference's."""
    return lambda task, **options: mlebench_hub.load(
        task, data_dir=data_dir, edition="v1", **options
    )


@pytest.fixture
def load_custom(tmp_path, data_dir, load):
    """Load a custom task whose public side has these files."""

    def run(metric="rmse", targets='"y"', **files):
        (tmp_path / "mine").mkdir(exist_ok=True)
        (tmp_path / "mine" / "task.toml").write_text(f'targets = {targets}\nmetric = "{metric}"')
        folder = data_dir / "mine" / "prepared" / "public"
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in {"sample_submission": "id,y\n008,0\n", **files}.items():
            (folder / f"{name}.csv").write_bytes(text.encode())
        return load("mine", task_dirs=tmp_path / "mine")

    return run


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


@pytest.mark.parametrize(
    ("task", "file", "label"),
    [
        ("dog-breed-identification", "labels.csv", "breed"),
        ("hotel-id-2021-fgvc8", "train.csv", "hotel_id"),
        ("tabular-playground-series-dec-2021", "train.csv", "Cover_Type"),
        (TITANIC, "train.csv", "Transported"),
    ],
)
def test_a_class_name_is_what_the_table_says(public, load, task, file, label):
    rows = read_rows(public(task) / file)
    train = load(task)["train"]
    assert train.features[label].int2str(train[label][:]) == [row[label] for row in rows]


def test_numbered_classes_keep_their_numbers_across_gaps(public, load):
    metadata = json.loads((public("herbarium-2022-fgvc9") / "train_metadata.json").read_text())
    train = load("herbarium-2022-fgvc9")["train"]
    class_of = {each["image_id"]: each["category_id"] for each in metadata["annotations"]}
    assert train["category_id"] == [class_of[image["image_id"]] for image in metadata["images"]]
    for category in metadata["categories"]:
        name = train.features["category_id"].int2str(category["category_id"])
        assert name == category["scientificName"]
    assert set(train["image_id"]) == {None} and "file_name" not in train.features


def test_tag_sets_and_texts_are_as_written(public, load):
    rows = read_rows(public("facebook-recruiting-iii-keyword-extraction") / "train.csv")
    train = load("facebook-recruiting-iii-keyword-extraction")["train"]
    tags = train.features["Tags"].feature
    assert [tags.int2str(each) for each in train["Tags"]] == [row["Tags"].split() for row in rows]
    assert train["Body"] == [row["Body"] for row in rows]


def test_slices_are_in_numeric_order(public, load):
    folder = public("osic-pulmonary-fibrosis-progression")
    scan = folder / "train" / read_rows(folder / "train.csv")[0]["Patient"]
    shutil.rmtree(scan)
    scan.mkdir()
    for name in ("10.dcm", "9.dcm", "100.dcm", "._9.dcm"):
        (scan / name).touch()
    slices = load("osic-pulmonary-fibrosis-progression")["train"][0]["slices"]
    assert slices == [str(scan / name) for name in ("9.dcm", "10.dcm", "100.dcm")]


def test_breaths_stay_whole_across_blocks(public, load, monkeypatch):
    monkeypatch.setattr(csv_stream, "BLOCK_SIZE", 1000)
    rows = read_rows(public("ventilator-pressure-prediction") / "train.csv")
    pressures = load("ventilator-pressure-prediction")["train"]["pressure"]
    assert {len(breath) for breath in pressures} == {80}
    assert [each for breath in pressures for each in breath] == [float(r["pressure"]) for r in rows]


def test_each_player_of_a_pair_gets_their_own_tracking(public, load):
    path = public("nfl-player-contact-detection") / "train_player_tracking.csv"
    path.write_text(path.read_text().replace("Z,-1,", "Z,0,"))
    speeds = {(row["game_play"], row["nfl_player_id"]): row["speed"] for row in read_rows(path)}
    for row in load("nfl-player-contact-detection")["train"].filter(lambda row: row["step"] == 0):
        for player in "12":
            speed = speeds.get((row["game_play"], row[f"nfl_player_id_{player}"]))
            assert row[f"speed_{player}"] == (speed and float(speed))


def test_pictures_open_in_place_in_bson_even_in_a_fresh_process(public, load, cache):
    with (public("cdiscount-image-classification-challenge") / "train.bson").open("rb") as stream:
        *_, (_, product) = bson.read_documents(stream)
    train = load("cdiscount-image-classification-challenge")["train"]
    script = "import pickle, sys; print(len(pickle.load(sys.stdin.buffer)[-1]['images']))"
    worker = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(train), capture_output=True
    )
    assert int(worker.stdout or 0) == len(bson.pictures(product)), worker.stderr
    expected = [
        datasets.Image().decode_example({"bytes": picture, "path": None}).tobytes()
        for picture in bson.pictures(product)
    ]
    assert [image.tobytes() for image in train[-1]["images"]] == expected
    assert not list(cache.rglob("*.jpg"))


def test_images_in_a_7z_open_once_it_has_some(public, load, case):
    folder = public("invasive-species-monitoring")
    first = load("invasive-species-monitoring")["train"][0]
    assert first["image"] is None
    picture = next((case("leaf-classification").prepared / "public" / "images").iterdir())
    with py7zr.SevenZipFile(folder / "train.7z", "w") as archive:
        archive.write(picture, f"train/{first['name']}.jpg")
    assert load("invasive-species-monitoring")["train"][0]["image"].width > 0


def test_a_second_load_writes_nothing(public, load, cache):
    public(CACTUS)
    first = load(CACTUS, validation=0.1)
    written = {path: path.stat().st_mtime_ns for path in [cache, *cache.rglob("*")]}
    assert load(CACTUS, validation=0.1)["validation"]["id"][:] == first["validation"]["id"][:]
    assert {path: path.stat().st_mtime_ns for path in [cache, *cache.rglob("*")]} == written


def test_a_changed_table_replaces_its_cache(public, load, cache):
    path = public(TITANIC) / "train.csv"
    assert load(TITANIC)["train"][0]["HomePlanet"] == "Europa"
    path.write_text(path.read_text().replace("Europa", "Saturn"))
    os.utime(path, (1, 1))
    assert load(TITANIC)["train"][0]["HomePlanet"] == "Saturn"
    assert len(list(cache.rglob("train.arrow"))) == 1


def test_a_file_added_to_a_listed_folder_is_found(public, load):
    folder = public("plant-seedlings-classification") / "train" / "Maize"
    count = len(load("plant-seedlings-classification")["train"])
    shutil.copy(next(folder.iterdir()), folder / "new.png")
    os.utime(folder, (1, 1))
    assert len(load("plant-seedlings-classification")["train"]) == count + 1


def test_deleted_media_are_unpacked_again(public, load, cache):
    public(CACTUS)
    load(CACTUS)
    shutil.rmtree(next(cache.rglob("train.zip")))
    assert load(CACTUS)["train"][0]["image"].width > 0


def test_loads_at_the_same_time_share_one_cache(public, load, cache):
    count = len(read_rows(public(CACTUS) / "train.csv"))
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: len(load(CACTUS)["train"]), range(3))) == [count] * 3
    assert len(list(cache.rglob("train.arrow"))) == 1


def test_a_column_gets_the_type_that_fits_every_cell(load_custom, monkeypatch):
    monkeypatch.setattr(csv_stream, "BLOCK_SIZE", 100)
    header = "id,whole,late,code,word,huge,flag,other"
    train = f"{header},y\n" + "1,1,1,1,1,1,True,1,1\n" * 100 + f"2,,1.5,007,NA,{10**19},,2,2\n"
    loaded = load_custom(train=train, test=f"{header}\n3,1,1,1,1,1,False,1.50x\n")
    assert loaded["train"][-1] == {
        "id": "2",
        "whole": None,
        "late": 1.5,
        "code": "007",
        "word": "NA",
        "huge": str(10**19),
        "flag": None,
        "other": "2",
        "y": 2.0,
    }
    types = {name: feature.dtype for name, feature in loaded["test"].features.items()}
    assert (types["whole"], types["flag"], types["y"]) == ("int64", "bool", "float64")


def test_a_table_as_a_spreadsheet_saves_it(load_custom):
    loaded = load_custom("accuracy", train="\ufeffid,y\r\n007,dog\r\n\r\n1e5,cat\r\n\r\n")
    assert loaded["train"].to_dict() == {"id": ["007", "1e5"], "y": [1, 0]}
    assert loaded["train"].features["y"].names == ["cat", "dog"]
    assert loaded["test"].to_dict() == {"id": ["008"], "y": [None]}


def test_a_custom_task_may_score_columns_that_train_lacks(load_custom):
    loaded = load_custom("log_loss", '["cat", "dog"]', train="id,animal\n1,cat\n")
    assert loaded["train"][0] == {"id": "1", "animal": "cat"}


def test_a_custom_task_needs_a_train_table(load_custom):
    with pytest.raises(DataError, match=r"no train\.csv"):
        load_custom()


@given(
    st.lists(st.tuples(*[st.text(',"\r\n \ufeffaé1', max_size=6)] * 2), max_size=20),
    st.integers(1, 40),
)
def test_cells_survive_any_block_size(rows, block_size):
    text = io.StringIO(newline="")
    csv.writer(text).writerows([("a", "b"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_stream, "BLOCK_SIZE", block_size)
        table = pa.concat_tables(csv_stream.stream_csv(io.BytesIO(text.getvalue().encode())))
    assert [(row["a"] or "", row["b"] or "") for row in table.to_pylist()] == rows


@pytest.mark.parametrize(
    ("task", "file", "content", "words"),
    [
        (CACTUS, "train.csv", None, "is missing 'train.csv'"),
        (CACTUS, "train.csv", b"", "train.csv is damaged"),
        (CACTUS, "train.csv", b"id,has_cactus\n1,2,3\n", "train.csv is damaged"),
        (CACTUS, "train.csv", b"id\n1\n", "are missing 'has_cactus'"),
        (CACTUS, "train.zip", None, "is missing 'train.zip'"),
        (CACTUS, "train.zip", b"PK", "train.zip is damaged"),
        ("spooky-author-identification", "train.csv", b"id,text,author\n1,a,Me\n", "'Me' is not"),
        ("statoil-iceberg-classifier-challenge", "train.json.7z", b"7z", "is damaged"),
        ("cdiscount-image-classification-challenge", "test.bson", b"\x09\0\0\0", "cut short"),
        ("inaturalist-2019-fgvc6", "train2019.json", b"[", "train2019.json is damaged"),
    ],
)
def test_damage_is_named_and_leaves_no_cache(public, load, cache, task, file, content, words):
    path = public(task) / file
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(DataError, match=f"{words}.* again"):
        load(task)
    assert not [*cache.rglob("*.arrow"), *cache.rglob("*partial*")]


def test_a_cache_that_cannot_be_written_is_named(public, load, cache):
    public(TITANIC)
    cache.write_text("a file")
    with pytest.raises(DataError, match="HF_DATASETS_CACHE"):
        load(TITANIC)


def test_an_absent_or_packed_task_says_how_to_get_it(load, data_dir):
    with pytest.raises(DataError, match=r"is not in .* Pass repo="):
        load(TITANIC)
    (data_dir / TITANIC / "prepared" / "public.packed").mkdir(parents=True)
    with pytest.raises(DataError, match=r"is packed.*without --packed"):
        load(TITANIC)


def test_a_tree_of_an_older_recipe_is_refused(case, load, data_dir):
    assert prepare_case(case(TITANIC), data_dir).ok
    assert len(load(TITANIC)["train"])
    path = Tree(data_dir / TITANIC / "prepared").stamp("public")
    stamp = json.loads(path.read_text())
    stamp["version"]["recipe_revision"] -= 1
    path.write_text(json.dumps(stamp))
    with pytest.raises(DataError, match=r"revision 0 of the recipe.*prepare --force"):
        load(TITANIC)


@pytest.mark.parametrize("share", [0, 1, 10, -0.1, True, "0.1", float("nan")])
def test_validation_must_be_a_share(load, share):
    with pytest.raises(UsageError, match="between 0 and 1"):
        load(TITANIC, validation=share)


def test_the_seed_must_be_whole(load):
    with pytest.raises(UsageError, match="whole number"):
        load(TITANIC, validation=0.1, seed=None)


def test_a_single_group_is_never_cut(public, load):
    (public("us-patent-phrase-to-phrase-matching") / "train.csv").write_text(
        "id,anchor,target,context,score\n" + "1,valve,tap,A47,0.5\n" * 20
    )
    with pytest.raises(UsageError, match="one value of anchor"):
        load("us-patent-phrase-to-phrase-matching", validation=0.1)


def test_validation_is_the_last_days_of_sales_and_the_curated_clips(public, load):
    public("h-and-m-personalized-fashion-recommendations")
    sales = load("h-and-m-personalized-fashion-recommendations", validation=0.2)
    days = sorted(load("h-and-m-personalized-fashion-recommendations")["train"]["t_dat"])
    kept = len(sales["train"])
    assert sorted(sales["train"]["t_dat"]) == days[:kept] and days[kept - 1] < days[kept]
    folder = public("freesound-audio-tagging-2019")
    clips = load("freesound-audio-tagging-2019", validation=0.2)
    curated = {row["fname"] for row in read_rows(folder / "train_curated.csv")}
    assert set(clips["validation"]["fname"]) <= curated


@pytest.fixture
def repo(case, tmp_path):
    case(TITANIC).put_prepared(tmp_path / "source")
    (outcome,) = mlebench_hub.push_tasks(
        TITANIC, repo=tmp_path / "lab", data_dir=tmp_path / "source"
    )
    assert outcome.ok, outcome.message
    return tmp_path / "lab"


def test_a_repo_is_pulled_first_and_only_its_public_side(repo, load, data_dir):
    train = load(TITANIC, repo=repo)["train"]
    prepared = data_dir / TITANIC / "prepared"
    assert len(train) == len(read_rows(prepared / "public" / "train.csv"))
    assert not (prepared / "private").exists()


def test_the_copy_on_disk_serves_when_the_repo_is_gone(repo, load, monkeypatch, caplog):
    count = len(load(TITANIC, repo=repo)["train"])
    shutil.rmtree(f"{repo}-Public")
    caplog.clear()
    assert len(load(TITANIC, repo=repo)["train"]) == count
    assert not caplog.text  # offline, it does not even try
    monkeypatch.delenv("MLEBENCH_HUB_OFFLINE")
    assert len(load(TITANIC, repo=repo)["train"]) == count
    assert "the pull failed" in caplog.text


def test_a_failed_pull_is_an_error_without_a_copy(repo, load):
    with pytest.raises(RepoError, match=CACTUS):
        load(CACTUS, repo=repo)


def test_main_tables_load_as_two_splits_of_plain_types(public, tmp_path, cache):
    folder = public("dog-breed-identification")
    tables.write_main_tables(
        mlebench_hub.get_task("dog-breed-identification"), folder, tmp_path / "t"
    )
    assert not cache.exists()
    plain = datasets.load_dataset(str(tmp_path / "t"))
    first = read_rows(folder / "labels.csv")[0]
    assert plain["train"][0] == {**first, "image": f"train/{first['id']}.jpg"}
    assert plain["test"][0]["breed"] is None


def test_main_tables_need_no_datasets(public, tmp_path):
    script = (
        "import sys, pathlib, mlebench_hub; from mlebench_hub.loaders import tables\n"
        "paths = map(pathlib.Path, sys.argv[2:])\n"
        "assert tables.write_main_tables(mlebench_hub.get_task(sys.argv[1]), *paths)\n"
        "assert 'datasets' not in sys.modules"
    )
    subprocess.run(
        [sys.executable, "-c", script, CACTUS, public(CACTUS), tmp_path / "t"], check=True
    )
    assert sorted(os.listdir(tmp_path / "t")) == ["test.parquet", "train.parquet"]


def test_huge_tables_are_not_written(public, tmp_path):
    folder = public(TITANIC)
    os.truncate(folder / "test.csv", tables.MAX_INPUT_BYTES)
    assert tables.write_main_tables(mlebench_hub.get_task(TITANIC), folder, tmp_path / "t") == {}
    assert not (tmp_path / "t").exists()
