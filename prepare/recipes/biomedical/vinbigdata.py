import pandas as pd

from mlebench_hub.prepare import Output, Source, holdout
from mlebench_hub.prepare.splits import partition

NO_FINDING = 14
CORNERS = ["x_min", "y_min", "x_max", "y_max"]


def prepare(raw: Source, out: Output) -> None:
    boxes = raw.read_csv("train.csv")
    train_ids, test_ids = holdout(boxes["image_id"].unique().tolist(), test_size=0.1)
    train, test = partition(boxes, boxes["image_id"].isin(test_ids))
    answers = _first_box_per_class(test)
    sample = pd.DataFrame({"image_id": test_ids, "PredictionString": f"{NO_FINDING} 1 0 0 1 1"})

    out.public.write_csv("train.csv", train)
    out.public.write_csv("sample_submission.csv", sample)
    out.public.copy(raw.files("train/{}.dicom", train_ids), into="train")
    out.public.copy(raw.files("train/{}.dicom", test_ids), into="test")
    out.private.write_csv("answers.csv", answers)
    out.private.write_csv("gold_submission.csv", _as_submission(answers))


def _first_box_per_class(boxes: pd.DataFrame) -> pd.DataFrame:
    firsts = boxes.groupby(["image_id", "class_id"], as_index=False).first()
    firsts = firsts.fillna(dict.fromkeys(CORNERS, 0.0))
    firsts.loc[firsts["class_id"] == NO_FINDING, ["x_max", "y_max"]] = 1.0
    return firsts


def _as_submission(answers: pd.DataFrame) -> pd.DataFrame:
    fields = answers.assign(confidence=1.0)[["class_id", "confidence", *CORNERS]]
    texts = [" ".join(map(str, box)) for box in fields.itertuples(index=False)]
    by_image = answers.assign(PredictionString=texts).groupby("image_id")
    return by_image["PredictionString"].agg(" ".join).reset_index()
