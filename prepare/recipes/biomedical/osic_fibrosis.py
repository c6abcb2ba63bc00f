import pandas as pd

from mlebench_hub.formats.text import as_text
from mlebench_hub.prepare import Output, Source
from mlebench_hub.prepare.recipes.biomedical._scans import scan_files
from mlebench_hub.prepare.source import BadRawData
from mlebench_hub.prepare.splits import holdout_sorted_groups


def prepare(raw: Source, out: Output) -> None:
    train, test = holdout_sorted_groups(raw.read_csv("train.csv"), by="Patient", test_size=0.1)
    first_visits = test.sort_values(["Patient", "Weeks"]).drop_duplicates("Patient")
    answers = _every_week(test)
    sample = answers[["Patient_Week"]].assign(FVC=2000, Confidence=100)

    out.public.write_csv("train.csv", train)
    out.public.write_csv("test.csv", first_visits)
    out.public.write_csv("sample_submission.csv", sample)
    for folder, visits in (("train", train), ("test", test)):
        out.public.copy(scan_files(raw, "train", visits["Patient"].unique()), into=folder)
    out.private.write_csv("test.csv", answers)


def _every_week(visits: pd.DataFrame) -> pd.DataFrame:
    """A row for each patient in each week, so that the ids do not tell when the visits were."""
    weeks = pd.DataFrame({"Weeks": range(visits["Weeks"].min(), visits["Weeks"].max() + 1)})
    calendar = visits[["Patient"]].drop_duplicates().merge(weeks, how="cross")
    rows = calendar.merge(visits, how="left", on=["Patient", "Weeks"])
    if rows["Patient"].value_counts().nunique() > 1:
        raise BadRawData("A test patient in train.csv has two visits in one week.")
    return rows.assign(Patient_Week=rows["Patient"] + "_" + as_text(rows["Weeks"]), Confidence=100)
