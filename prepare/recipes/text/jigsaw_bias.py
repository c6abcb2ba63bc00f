from mlebench_hub.prepare import Output, Source
from mlebench_hub.prepare.source import BadRawData

LABELLED_TEST = "test_private_expanded.csv"
COLUMN_COUNT = 45


def prepare(raw: Source, out: Output) -> None:
    test = raw.read_csv(LABELLED_TEST)
    if len(test.columns) != COLUMN_COUNT:
        raise BadRawData(f"{LABELLED_TEST} has {len(test.columns)} columns, not {COLUMN_COUNT}.")
    out.public.copy(raw.file("train.csv"))
    out.public.write_csv("test.csv", test[["id", "comment_text"]])
    out.public.write_csv("sample_submission.csv", test[["id"]].assign(prediction=0.0))
    out.private.copy({"test.csv": raw.file(LABELLED_TEST)})
