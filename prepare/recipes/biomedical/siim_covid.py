import pandas as pd

from mlebench_hub.prepare import Output, Source, holdout
from mlebench_hub.prepare.recipes.biomedical._scans import scan_files

APPEARANCES = {
    "Negative for Pneumonia": "negative",
    "Typical Appearance": "typical",
    "Indeterminate Appearance": "indeterminate",
    "Atypical Appearance": "atypical",
}
ONE_PIXEL = "1 0 0 1 1"  # the confidence and the box of a label for a whole image or study


def prepare(raw: Source, out: Output) -> None:
    train, test = holdout(raw.read_csv("train_study_level.csv"), test_size=0.1)
    train, test = train.sort_values("id"), test.sort_values("id")
    images = raw.read_csv("train_image_level.csv", text=["StudyInstanceUID"]).sort_values("id")
    train_images = images[images["StudyInstanceUID"].isin(_study_names(train))]
    test_images = images[images["StudyInstanceUID"].isin(_study_names(test))]

    def submission(of_studies: pd.Series | str, of_images: pd.Series | str) -> pd.DataFrame:
        study_rows = test[["id"]].assign(PredictionString=of_studies)
        return pd.concat([study_rows, test_images[["id"]].assign(PredictionString=of_images)])

    appearances = test[list(APPEARANCES)].idxmax(axis="columns").map(APPEARANCES)
    answers = submission(appearances + f" {ONE_PIXEL}", test_images["label"])
    sample = submission(f"negative {ONE_PIXEL}", f"none {ONE_PIXEL}")

    out.public.write_csv("train_study_level.csv", train)
    out.public.write_csv("train_image_level.csv", train_images)
    out.public.write_csv("sample_submission.csv", sample)
    out.public.copy(scan_files(raw, "train", _study_names(train)), into="train")
    out.public.copy(scan_files(raw, "train", _study_names(test)), into="test")
    out.private.write_csv("test.csv", answers)


def _study_names(studies: pd.DataFrame) -> pd.Series:
    return studies["id"].str.removesuffix("_study")
