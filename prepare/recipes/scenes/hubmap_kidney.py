import pandas as pd

from mlebench_hub.prepare import Output, Source, holdout
from mlebench_hub.prepare.recipes._tables import holdout_patients

INFORMATION = "HuBMAP-20-dataset_information.csv"
INPUTS = ("train/{}.tiff", "train/{}-anatomical-structure.json")
OUTLINES = "train/{}.json"  # of the glomeruli, which are the answer


def prepare(raw: Source, out: Output) -> None:
    train, test = holdout(raw.read_csv("train.csv"), test_size=3)
    _write(raw, out, train, test)
    out.public.copy(raw.files(OUTLINES, test["id"]), into="test")


def prepare_fixed(raw: Source, out: Output) -> None:
    labels = raw.read_csv("train.csv")
    with_donors = labels.join(_information(raw).filter(["patient_number"]), on="id")
    train, test = holdout_patients(with_donors, by="patient_number", test_size=0.2)
    _write(raw, out, train[labels.columns], test[labels.columns])


def _information(raw: Source) -> pd.DataFrame:
    information = raw.read_csv(INFORMATION)
    return information.set_index(information["image_file"].str.removesuffix(".tiff"))


def _write(raw: Source, out: Output, train: pd.DataFrame, test: pd.DataFrame) -> None:
    information = _information(raw)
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
