import pandas as pd

from mlebench_hub.prepare import Output, Source, holdout

LABEL = "requester_received_pizza"
GIVER = "giver_username_if_known"  # only a request that succeeded has one


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    requests, kaggle_test = raw.read_json("train.json"), raw.read_json("test.json")
    kaggle_test_share = len(kaggle_test) / (len(requests) + len(kaggle_test))
    train, test = holdout(list(requests), test_size=kaggle_test_share)
    fields = [field for field in kaggle_test[0] if not (fixed and field == GIVER)]
    unlabelled = [{field: request[field] for field in fields} for request in test]
    answers = pd.DataFrame(test)[["request_id", LABEL]].astype({LABEL: int})

    for name, part in (("train", train), ("test", unlabelled)):
        out.public.write_json(f"{name}.json", part, indent=4)
        with out.public.archive(f"{name}.zip") as archive:
            archive.write_json(f"{name}.json", part, indent=4)
    out.public.write_csv("sampleSubmission.csv", answers.assign(**{LABEL: 0}))
    out.private.write_csv("test.csv", answers)
