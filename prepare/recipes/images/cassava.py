from mlebench_hub.prepare import Output, Source, holdout
from mlebench_hub.prepare.recipes import _tfrecords as tfrec
from mlebench_hub.prepare.splits import partition


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    train_shards, test_shards = holdout(raw.glob("train_tfrecords/*.tfrec"), test_size=0.1)
    test_names = tfrec.image_names(test_shards)
    labels = raw.read_csv("train.csv")
    train, test = partition(labels, labels["image_id"].isin(test_names))

    out.public.write_csv("train.csv", train)
    out.public.write_csv("sample_submission.csv", test.assign(label=4))
    out.public.copy(raw.file("label_num_to_disease_map.json"))
    out.public.copy(raw.files("train_images/{}", train["image_id"]), into="train_images")
    out.public.copy(raw.files("train_images/{}", test["image_id"]), into="test_images")
    out.private.write_csv("test.csv", test)

    shards = tfrec.renumbered(train_shards, "train_tfrecords/ld_train")
    shards |= tfrec.renumbered(test_shards, "test_tfrecords/ld_test")
    for path, shard in shards.items():
        if not fixed:
            out.public.copy({path: shard})
        elif shard in test_shards:
            tfrec.write_shard(out, path, tfrec.unlabelled(tfrec.records_in(shard)))
        else:  # a train shard may repeat a test image, with its label
            records = tfrec.records_in(shard)
            kept = (record for record in records if tfrec.image_name(record) not in test_names)
            tfrec.write_shard(out, path, kept)
