from mlebench_hub.prepare import Output, Source, holdout
from mlebench_hub.prepare.recipes._tables import filled
from mlebench_hub.prepare.splits import holdout_patients

ID = "StudyInstanceUID"


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    if fixed:
        images = raw.read_csv("train.csv", text=["PatientID"])
        train, test = holdout_patients(images, by="PatientID", test_size=0.1)
    else:
        train, test = holdout(raw.read_csv("train.csv"), test_size=0.1)
    label_count = 11 if fixed else 9  # the reference leaves out Kaggle's last two labels
    annotations = raw.read_csv("train_annotations.csv")
    scored_labels = list(test.columns.drop([ID, "PatientID"], errors="ignore"))[:label_count]

    out.public.write_csv("train.csv", train)
    out.public.write_csv("train_annotations.csv", annotations[annotations[ID].isin(train[ID])])
    out.public.write_csv("sample_submission.csv", filled(test[ID], scored_labels, 0))
    out.public.copy(raw.files("train/{}.jpg", train[ID]), into="train")
    out.public.copy(raw.files("train/{}.jpg", test[ID]), into="test")
    out.private.write_csv("test.csv", test)
