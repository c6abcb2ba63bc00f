import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mlebench_hub.common.files import BLOCK
from mlebench_hub.common.wording import quoted
from mlebench_hub.prepare import File, Output, Source, holdout
from mlebench_hub.prepare.source import BadRawData

INPUTS = ["batch_id", "event_id", "first_pulse_index", "last_pulse_index"]
ANGLES = ["azimuth", "zenith"]
BATCH_ROWS = 1 << 20


def prepare(raw: Source, out: Output) -> None:
    # Without these options, a row group of any size would be read whole.
    path = raw.local_path("train_meta.parquet")
    with pq.ParquetFile(path, buffer_size=BLOCK, pre_buffer=False) as events:
        train_batches, test_batches = holdout(_batch_ids(events), test_size=0.1)
        out.public.copy(_pulse_files(raw, train_batches), into="train")
        out.public.copy(_pulse_files(raw, test_batches), into="test")
        answers = _split_events(events, test_batches, out)

    out.public.copy(raw.file("sensor_geometry.csv"))
    out.public.write_csv("sample_submission.csv", answers[["event_id"]].assign(azimuth=1, zenith=1))
    out.private.write_csv("test.csv", answers)


def _batch_ids(events: pq.ParquetFile) -> list[int]:
    """In order of first appearance."""
    pieces = events.iter_batches(BATCH_ROWS, columns=["batch_id"])
    return list(dict.fromkeys(id_ for rows in pieces for id_ in rows[0].unique().to_pylist()))


def _pulse_files(raw: Source, batch_ids: list[int]) -> list[File]:
    batch_of = {file: int(file.stem.rpartition("_")[2]) for file in raw.glob("train/*.parquet")}
    wanted = set(batch_ids)
    if missing := wanted.difference(batch_of.values()):
        names = (f"train/batch_{batch_id}.parquet" for batch_id in sorted(missing))
        raise BadRawData(f"The raw data is missing {quoted(names)}.")
    return [file for file, batch_id in batch_of.items() if batch_id in wanted]


def _split_events(events: pq.ParquetFile, test_batches: list[int], out: Output) -> pd.DataFrame:
    """Write both tables of events in one pass, and return the answers."""
    # New schemas, since pandas' notes in the raw one describe an index of the old length.
    train_schema = pa.schema(f for f in events.schema_arrow if f.name in INPUTS + ANGLES)
    test_schema = pa.schema(f for f in train_schema if f.name in INPUTS)
    answers = []
    with (
        out.public.open("train_meta.parquet") as train_file,
        out.public.open("test_meta.parquet") as test_file,
        pq.ParquetWriter(train_file, train_schema) as train_writer,
        pq.ParquetWriter(test_file, test_schema) as test_writer,
    ):
        for rows in events.iter_batches(BATCH_ROWS, columns=train_schema.names):
            is_test = pc.is_in(rows["batch_id"], pa.array(test_batches))
            train, test = rows.filter(pc.invert(is_test)), rows.filter(is_test)
            if len(train):
                train_writer.write_batch(train)
            if len(test):
                test_writer.write_batch(test.select(test_schema.names))
                answers.append(test.select(["event_id", *ANGLES]))
    table: pd.DataFrame = pa.Table.from_batches(answers).to_pandas(ignore_metadata=True)
    return table
