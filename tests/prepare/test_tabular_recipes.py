"""What the tabular recipes do at sizes, and on faults, that their recorded cases lack."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlebench_hub.prepare import Source, holdout
from mlebench_hub.prepare.recipes import _large_tables
from mlebench_hub.prepare.recipes.tabular import icecube, playground_dec_2021
from support.fingerprint import fingerprint_tree
from support.recipes import prepare_case

ICECUBE = "icecube-neutrinos-in-deep-ice"


@pytest.mark.parametrize(
    ("task", "batch_bytes"),
    [
        ("new-york-city-taxi-fare-prediction", 100_000),
        ("h-and-m-personalized-fashion-recommendations", 1_000),
        ("tabular-playground-series-dec-2021", 1_000),
        (ICECUBE, 1_000),
    ],
)
def test_small_batches_give_the_same_tree(task, batch_bytes, case, data_dir, monkeypatch):
    monkeypatch.setattr(_large_tables, "BATCH_BYTES", batch_bytes)
    monkeypatch.setattr(playground_dec_2021, "BATCH_BYTES", batch_bytes)
    monkeypatch.setattr(playground_dec_2021, "BATCH_LINES", 7)
    monkeypatch.setattr(icecube, "BATCH_ROWS", 7)
    recorded = case(task)

    assert prepare_case(recorded, data_dir).status == "done"
    assert fingerprint_tree(data_dir / task / "prepared") == recorded.expected["files"]


@pytest.mark.parametrize("batch_bytes", [1, 20, 1_000])
@pytest.mark.parametrize("test_size", [1, 0.5])
def test_batches_split_as_the_whole_table(batch_bytes, test_size, tmp_path, monkeypatch):
    """The types of `count` and `size` are decided by a late row, and a cell spans lines."""
    rows = [f'{number},{number},"a ""b""\nc",{number}' for number in range(8)]
    path = tmp_path / "table.csv"
    path.write_text("\n".join(["id,count,note,size", *rows, "8,,NA,0.5", "", ""]))
    monkeypatch.setattr(_large_tables, "BATCH_BYTES", batch_bytes)
    monkeypatch.setattr(_large_tables, "MAX_BUCKETS", 4)

    batches = _large_tables.read_batches(Source(tmp_path, tmp_path).file(path.name), text=["note"])
    parts = _large_tables.holdout_batches(batches, test_size, tmp_path)

    for part, wanted in zip(parts, holdout(pd.read_csv(path), test_size), strict=True):
        assert pd.concat(part).to_csv(index=False) == wanted.to_csv(index=False)


ODD_CELLS = ["", "-0", "007", "+1", "1.5", " 2", '"3"', "NA", "x", str(2**62)]


def assert_splits_as_the_parsed_table(text):
    content = text.encode()
    table = pd.read_csv(io.BytesIO(content))
    wanted_train, wanted_test = holdout(table, test_size=0.5)

    train, test = playground_dec_2021.split(content, test_size=0.5)

    assert b"".join(train).decode() == wanted_train.to_csv(index=False)
    assert test.to_csv(index=False) == wanted_test.to_csv(index=False)


@given(
    st.lists(st.integers(-(10**18), 10**18), min_size=8, max_size=8),
    st.dictionaries(st.integers(0, 7), st.sampled_from(ODD_CELLS), max_size=1),
)
def test_integer_lines_with_at_most_one_odd_cell(numbers, odd):
    cells = [odd.get(place, number) for place, number in enumerate(numbers)]
    assert_splits_as_the_parsed_table("a,b\n" + ("{},{}\n" * 4).format(*cells))


@pytest.mark.parametrize(
    "text",
    [
        "a,a\n1,2\n3,4\n",
        "\ufeffa,b\n1,2\n3,4\n",
        '"a",b\n1,2\n3,4\n',
        "a,b\r\n1,2\r\n3,4\r\n",
        "a,b\n1,2\n\n3,4\n",
        "a,b\n1,2\n3,4",
        "a,b\n1,2\n3\n",
    ],
)
def test_integer_lines_in_an_odd_layout(text):
    assert_splits_as_the_parsed_table(text)


def test_icecube_keeps_narrow_types(case, data_dir):
    recorded = case(ICECUBE)
    path = recorded.raw / "train_meta.parquet"
    events = pd.read_parquet(path).astype({"batch_id": np.int16})
    events.assign(azimuth=np.float32(0.1), zenith=np.float32(3.1e-5)).to_parquet(path)

    assert prepare_case(recorded, data_dir).status == "done"

    prepared = data_dir / ICECUBE / "prepared"
    schema = pq.read_schema(prepared / "public" / "train_meta.parquet")
    assert (schema.field("batch_id").type, schema.field("zenith").type) == (
        pa.int16(),
        pa.float32(),
    )
    _, *answers = (prepared / "private" / "test.csv").read_text().splitlines()
    assert {line.partition(",")[2] for line in answers} == {"0.1,3.1e-05"}


def test_icecube_names_a_missing_batch(case, data_dir):
    recorded = case(ICECUBE)
    batch_id = pd.read_parquet(recorded.raw / "train_meta.parquet")["batch_id"].iloc[0]
    (recorded.raw / "train" / f"batch_{batch_id}.parquet").unlink()

    assert f"missing 'train/batch_{batch_id}.parquet'" in prepare_case(recorded, data_dir).message


def test_champs_names_a_table_that_lacks_training_molecules(case, data_dir):
    recorded = case("champs-scalar-coupling")
    path = recorded.raw / "potential_energy.csv"
    pd.read_csv(path).head(1).to_csv(path, index=False)

    assert "potential_energy.csv has no rows for 'dsgdb" in prepare_case(recorded, data_dir).message


def test_s3e18_refuses_another_count_of_columns(case, data_dir):
    recorded = case("playground-series-s3e18")
    path = recorded.raw / "train.csv"
    pd.read_csv(path).to_csv(path, index=True)

    assert "has 39 columns" in prepare_case(recorded, data_dir).message
