from mlebench_hub.prepare import File, Output, Source, holdout
from mlebench_hub.prepare.recipes._tfrecords import (
    image_name,
    image_names,
    records_in,
    renumbered,
    unlabelled,
    write_shard,
)
from mlebench_hub.prepare.splits import partition

Shards = dict[str, File]


def prepare(raw: Source, out: Output) -> None:
    train_shards, test_shards, _ = _write_all_but_shards(raw, out)
    out.public.copy(train_shards, into="train_tfrecords")
    out.public.copy(test_shards, into="test_tfrecords")


def prepare_fixed(raw: Source, out: Output) -> None:
    train_shards, test_shards, test_names = _write_all_but_shards(raw, out)
    for name, shard in test_shards.items():
        write_shard(out, f"test_tfrecords/{name}", unlabelled(records_in(shard)))
    for name, shard in train_shards.items():  # one may repeat a test image, with its label
        records = (record for record in records_in(shard) if image_name(record) not in test_names)
        write_shard(out, f"train_tfrecords/{name}", records)


def _write_all_but_shards(raw: Source, out: Output) -> tuple[Shards, Shards, set[str]]:
    """Returns the train and the test shards by their new names, and the test images' names."""
    train_shards, test_shards = holdout(raw.glob("train_tfrecords/*.tfrec"), test_size=0.1)
    test_names = image_names(test_shards)
    labels = raw.read_csv("train.csv")
    train, test = partition(labels, labels["image_id"].isin(test_names))

    out.public.write_csv("train.csv", train)
    out.public.write_csv("sample_submission.csv", test.assign(label=4))
    out.public.copy(raw.file("label_num_to_disease_map.json"))
    out.public.copy(raw.files("train_images/{}", train["image_id"]), into="train_images")
    out.public.copy(raw.files("train_images/{}", test["image_id"]), into="test_images")
    out.private.write_csv("test.csv", test)
    return renumbered(train_shards, "ld_train"), renumbered(test_shards, "ld_test"), test_names
