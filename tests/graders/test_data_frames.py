"""A DataFrame gets the verdict of the file that its `to_csv(index=False)` writes."""

import pandas as pd
import pytest

import mlebench_hub
from mlebench_hub.errors import UsageError

TASK = "rsna-miccai-brain-tumor-radiogenomic-classification"  # its ids have leading zeros
ID, TARGET = "BraTS21ID", "MGMT_value"


@pytest.fixture
def good(case, data_dir):
    recorded = case(TASK)
    recorded.put_prepared(data_dir, sides=["private"])
    return pd.read_csv(recorded.submission("good"), dtype={ID: str})


@pytest.mark.parametrize("edition", ["fixed", "v1"])
def test_a_table_gets_its_files_verdict(edition, good, data_dir, tmp_path):
    options, file = {"data_dir": data_dir, "edition": edition}, tmp_path / "submission.csv"
    tables = [
        *(good, good.astype(str), good.astype({ID: int, TARGET: "float16"}), good[::-1]),
        *(good.set_index(ID), good[1:], good[:0], pd.DataFrame(), good.assign(**{TARGET: None})),
        good.rename(columns=str.lower),
        good[[ID, TARGET, TARGET]],
        good.assign(**{TARGET: [[0.5]] * len(good)}),
        pd.concat({"title": good}, axis="columns"),
    ]
    verdicts = []
    for table in tables:
        table.to_csv(file, index=False)
        before = table.copy()
        grades = [mlebench_hub.grade_submission(one, TASK, **options) for one in (table, file)]
        ours, wanted = (one.model_dump(exclude={"created_at", "submission_path"}) for one in grades)
        verdicts.append(mlebench_hub.validate_submission(table, TASK, **options))

        assert ours == wanted
        assert grades[0].submission_path is None
        assert verdicts[-1] == mlebench_hub.validate_submission(file, TASK, **options)
        assert table.equals(before)
    assert [verdict.valid for verdict in verdicts[:9]] == [True] * 4 + [False] * 5


def test_bare_predictions_are_refused_in_words(good, data_dir):
    with pytest.raises(UsageError, match="a path or a DataFrame, not a Series"):
        mlebench_hub.grade_submission(good[TARGET], TASK, data_dir=data_dir)
