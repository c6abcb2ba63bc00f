from mlebench_hub.prepare import Output, Source, holdout
from mlebench_hub.prepare.recipes._tables import renumbered


def prepare(raw: Source, out: Output) -> None:
    train, test = holdout(raw.read_csv("train.csv"), test_size=100_000)
    train, test = renumbered(train, start=0), renumbered(test, start=len(train))

    out.public.write_csv("train.csv", train)
    out.public.write_csv("test.csv", test.drop(columns="target"))
    out.public.write_csv("sample_submission.csv", test[["id"]].assign(target=0.5))
    out.private.write_csv("test.csv", test)
    out.private.write_csv("gold_submission.csv", test[["id", "target"]])
