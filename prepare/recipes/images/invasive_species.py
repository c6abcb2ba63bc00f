from mlebench_hub.prepare import Output, Source, holdout


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    labels = raw.archive("train_labels.csv.zip").read_csv("train_labels.csv")
    train, test = holdout(labels, test_size=0.2)
    sample = test.assign(invasive=0.5)

    for name, table in (("train_labels.csv", train), ("sample_submission.csv", sample)):
        with out.public.archive(f"{name}.zip") as archive:
            archive.write_csv(name, table)
    out.private.write_csv("answers.csv", test)
    out.private.write_csv("sample_submission.csv", sample)
    for part, rows in (("train", train), ("test", test)):
        with out.public.archive(f"{part}.7z", compress=not fixed) as archive:
            if fixed:
                archive.copy(raw.archive("train.7z").files("train/{}.jpg", rows["name"]), into=part)
            else:  # the reference archives each folder without its files, so v1 has no images
                archive.mkdir(part)
