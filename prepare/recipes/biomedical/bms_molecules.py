from mlebench_hub.prepare import Output, Source, holdout

WATER = "InChI=1S/H2O/h1H2"


def prepare(raw: Source, out: Output) -> None:
    train, test = holdout(raw.read_csv("train_labels.csv", text=["image_id"]), test_size=0.2)

    out.public.write_csv("train_labels.csv", train)
    out.public.write_csv("sample_submission.csv", test.assign(InChI=WATER))
    out.public.copy(raw.file("extra_approved_InChIs.csv"))
    for folder, rows in (("train", train), ("test", test)):
        paths = (f"{id_[0]}/{id_[1]}/{id_[2]}/{id_}.png" for id_ in rows["image_id"].tolist())
        out.public.copy({path: raw.file(f"train/{path}") for path in paths}, into=folder)
    out.private.write_csv("test.csv", test)
