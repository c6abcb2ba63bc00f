from mlebench_hub.prepare import Output, Source, holdout
from mlebench_hub.prepare.source import BadRawData

COLUMN_COUNT = 38
ENZYME_CLASSES = [f"EC{number}" for number in range(1, 7)]


def prepare(raw: Source, out: Output) -> None:
    molecules = raw.read_csv("train.csv")
    if len(molecules.columns) != COLUMN_COUNT:
        raise BadRawData(f"train.csv has {len(molecules.columns)} columns, not {COLUMN_COUNT}.")
    train, test = holdout(molecules, test_size=0.1)

    out.public.write_csv("train.csv", train)
    out.public.write_csv("test.csv", test.drop(columns=ENZYME_CLASSES))
    out.public.write_csv("sample_submission.csv", test[["id"]].assign(EC1=0.5, EC2=0.5))
    out.private.write_csv("test.csv", test)
