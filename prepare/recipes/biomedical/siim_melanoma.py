from itertools import compress

from mlebench_hub.prepare import File, Output, Source
from mlebench_hub.prepare.recipes import _tfrecords as tfrec
from mlebench_hub.prepare.splits import holdout_patients, partition

SHARDS = "tfrecords/train*.tfrec"
TEST_SHARDS = ["train00-2071.tfrec", "train06-2071.tfrec"]
TEST_SHARE = 2 / 16  # the same share as those two shards
TEST_COLUMNS = ["image_name", "patient_id", "sex", "age_approx", "anatom_site_general_challenge"]


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    lesions, shards = raw.read_csv("train.csv", legacy_floats=True), raw.glob(SHARDS)
    if fixed:
        train, test = holdout_patients(lesions, by="patient_id", test_size=TEST_SHARE)
        contents = {shard: list(map(tfrec.image_name, tfrec.records_in(shard))) for shard in shards}
        _rebuild_shards(out, contents, "train", set(train["image_name"]))
        _rebuild_shards(out, contents, "test", set(test["image_name"]))
    else:
        test_shards = raw.files("tfrecords/{}", TEST_SHARDS)
        train_shards = [shard for shard in shards if shard not in test_shards]
        train, test = partition(lesions, lesions["image_name"].isin(tfrec.image_names(test_shards)))
        out.public.copy(tfrec.renumbered(train_shards, "train"), into="tfrecords")
        out.public.copy(tfrec.renumbered(test_shards, "test"), into="tfrecords")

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
    """Write a shard for each raw shard with images of this part, named by its record count."""
    counts = {shard: sum(name in names for name in found) for shard, found in shards.items()}
    for number, shard in enumerate(shard for shard in shards if counts[shard]):
        records = compress(tfrec.records_in(shard), (name in names for name in shards[shard]))
        kept = tfrec.unlabelled(records, TEST_COLUMNS) if part == "test" else records
        tfrec.write_shard(out, f"tfrecords/{part}{number:02}-{counts[shard]}.tfrec", kept)
