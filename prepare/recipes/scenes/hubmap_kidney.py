from mlebench_hub.prepare import Output, Source, holdout
from mlebench_hub.prepare.splits import holdout_patients

INFORMATION = "HuBMAP-20-dataset_information.csv"
INPUTS = ("train/{}.tiff", "train/{}-anatomical-structure.json")
OUTLINES = "train/{}.json"  # of the glomeruli, which are the answer


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    labels, information = raw.read_csv("train.csv"), raw.read_csv(INFORMATION)
    information = information.set_index(information["image_file"].str.removesuffix(".tiff"))
    if fixed:
        with_donors = labels.join(information.filter(["patient_number"]), on="id")
        parts = holdout_patients(with_donors, by="patient_number", test_size=0.2)
        train, test = (part[labels.columns] for part in parts)
    else:
        train, test = holdout(labels, test_size=3)
        out.public.copy(raw.files(OUTLINES, test["id"]), into="test")
    is_used = information.index.isin([*train["id"], *test["id"]])
    sizes = information.loc[test["id"], ["width_pixels", "height_pixels"]]
    sample = test[["id"]].assign(predicted="")

    out.public.write_csv("train.csv", train)
    out.public.write_csv(INFORMATION, information[is_used])
    out.public.write_csv("sample_submission.csv", sample)
    out.public.write_csv("test/sample_submission.csv", sample)
    for folder, rows in (("train", train), ("test", test)):
        for template in INPUTS:
            out.public.copy(raw.files(template, rows["id"]), into=folder)
    out.public.copy(raw.files(OUTLINES, train["id"]), into="train")
    out.private.write_csv("test.csv", test.join(sizes.astype(int), on="id"))
    out.private.write_csv("gold_submission.csv", sample.assign(predicted=test["encoding"]))
