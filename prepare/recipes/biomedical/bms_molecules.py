from mlebench_hub.prepare import Output, Source
from mlebench_hub.prepare.recipes._large_tables import holdout_batches, read_batches, write_batches

WATER = "InChI=1S/H2O/h1H2"


def prepare(raw: Source, out: Output) -> None:
    # Small batches, because the zip's index of four million files is in memory too.
    labels = read_batches(raw.file("train_labels.csv"), text=["image_id", "InChI"], shrink=8)
    train, test = holdout_batches(labels, test_size=0.2, scratch=raw.new_scratch())

    write_batches(out.public, "train_labels.csv", train)
    write_batches(out.public, "sample_submission.csv", (rows.assign(InChI=WATER) for rows in test))
    out.public.copy(raw.file("extra_approved_InChIs.csv"))
    for folder, part in (("train", train), ("test", test)):
        for rows in part:
            paths = (f"{id_[0]}/{id_[1]}/{id_[2]}/{id_}.png" for id_ in rows["image_id"].tolist())
            out.public.copy({path: raw.file(f"train/{path}") for path in paths}, into=folder)
    write_batches(out.private, "test.csv", test)
