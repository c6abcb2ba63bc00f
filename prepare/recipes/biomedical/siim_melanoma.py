import pandas as pd

from mlebench_hub.prepare import File, Output, Source
from mlebench_hub.prepare.recipes._tables import holdout_patients
from mlebench_hub.prepare.recipes._tfrecords import (
    image_name,
    image_names,
    records_in,
    renumbered,
    unlabelled,
    write_shard,
)
from mlebench_hub.prepare.splits import partition

SHARDS = "tfrecords/train*.tfrec"
TEST_SHARDS = ["train00-2071.tfrec", "train06-2071.tfrec"]
TEST_SHARE = 2 / 16  # as those shards have it
TEST_COLUMNS = ["image_name", "patient_id", "sex", "age_approx", "anatom_site_general_challenge"]


def prepare(raw: Source, out: Output) -> None:
    test_shards = raw.files("tfrecords/{}", TEST_SHARDS)
    train_shards = [file for file in raw.glob(SHARDS) if file not in test_shards]
    lesions = raw.read_csv("train.csv", legacy_floats=True)
    train, test = partition(lesions, lesions["image_name"].isin(image_names(test_shards)))

    _write_tables_and_images(raw, out, train, test)
    out.public.copy(renumbered(train_shards, "train"), into="tfrecords")
    out.public.copy(renumbered(test_shards, "test"), into="tfrecords")


def prepare_fixed(raw: Source, out: Output) -> None:
    lesions = raw.read_csv("train.csv", legacy_floats=True)
    train, test = holdout_patients(lesions, by="patient_id", test_size=TEST_SHARE)

    _write_tables_and_images(raw, out, train, test)
    shards = {shard: list(map(image_name, records_in(shard))) for shard in raw.glob(SHARDS)}
    _rebuild_shards(out, shards, "train", set(train["image_name"]))
    _rebuild_shards(out, shards, "test", set(test["image_name"]))


def _write_tables_and_images(
    raw: Source, out: Output, train: pd.DataFrame, test: pd.DataFrame
) -> None:
    out.public.write_csv("train.csv", train)
    out.public.write_csv("test.csv", test[TEST_COLUMNS])
    out.public.write_csv("sample_submission.csv", test[["image_name"]].assign(target=0))
    for part, rows in (("train", train), ("test", test)):
        out.public.copy(raw.files("train/{}.dcm", rows["image_name"]), into=part)
        out.public.copy(raw.files("jpeg/train/{}.jpg", rows["image_name"]), into=f"jpeg/{part}")
    out.private.write_csv("test.csv", test[["image_name", "target"]])


def _rebuild_shards(
    out: Output, shards: dict[File, list[str | None]], part: str, names: set[str]
) -> None:
    """A shard for each raw one with images of this part. As on Kaggle, its name has its count."""
    counts = {shard: sum(name in names for name in held) for shard, held in shards.items()}
    for number, shard in enumerate(shard for shard in shards if counts[shard]):
        records = (record for record in records_in(shard) if image_name(record) in names)
        path = f"tfrecords/{part}{number:02}-{counts[shard]}.tfrec"
        write_shard(out, path, unlabelled(records, TEST_COLUMNS) if part == "test" else records)
