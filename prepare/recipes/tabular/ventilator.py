from mlebench_hub.prepare import Output, Source
from mlebench_hub.prepare.recipes._tables import renumbered
from mlebench_hub.prepare.splits import holdout_sorted_groups

TEN_DIGITS = "%.10g"


def prepare(raw: Source, out: Output) -> None:
    train, test = holdout_sorted_groups(raw.read_csv("train.csv"), "breath_id", test_size=0.1)
    train, test = renumbered(train, start=1), renumbered(test, start=1)

    out.public.write_csv("train.csv", train, float_format=TEN_DIGITS)
    out.public.write_csv("test.csv", test.drop(columns="pressure"), float_format=TEN_DIGITS)
    out.public.write_csv("sample_submission.csv", test[["id"]].assign(pressure=0))
    out.private.write_csv("test.csv", test, float_format=TEN_DIGITS)
