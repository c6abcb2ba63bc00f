import pandas as pd

from mlebench_hub.prepare import Output, Source, holdout
from mlebench_hub.prepare.recipes._tables import filled, holdout_patients

ID = "StudyInstanceUID"


def prepare(raw: Source, out: Output) -> None:
    train, test = holdout(raw.read_csv("train.csv"), test_size=0.1)
    _write(raw, out, train, test, label_count=9)  # the reference leaves out Kaggle's last two


def prepare_fixed(raw: Source, out: Output) -> None:
    images = raw.read_csv("train.csv", text=["PatientID"])
    train, test = holdout_patients(images, by="PatientID", test_size=0.1)
    _write(raw, out, train, test, label_count=11)


def _write(
    raw: Source, out: Output, train: pd.DataFrame, test: pd.DataFrame, label_count: int
) -> None:
    annotations = raw.read_csv("train_annotations.csv")
    scored_labels = list(test.columns.drop([ID, "PatientID"], errors="ignore"))[:label_count]

    out.public.write_csv("train.csv", train)
    out.public.write_csv("train_annotations.csv", annotations[annotations[ID].isin(train[ID])])
    out.public.write_csv("sample_submission.csv", filled(test[ID], scored_labels, 0))
    out.public.copy(raw.files("train/{}.jpg", train[ID]), into="train")
    out.public.copy(raw.files("train/{}.jpg", test[ID]), into="test")
    out.private.write_csv("test.csv", test)
