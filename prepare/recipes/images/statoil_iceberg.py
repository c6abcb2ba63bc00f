import json

import pandas as pd

from mlebench_hub.prepare import File, Output, Source, holdout

MAX_PATCH_BYTES = 4 << 20  # bytes, far more than 11,250 numbers take


def prepare(raw: Source, out: Output) -> None:
    patches = raw.archive("train.json.7z").read_json("data/processed/train.json")
    train, test = holdout(patches, test_size=0.2)
    keys = _first_keys(raw.archive("test.json.7z").file("data/processed/test.json"))
    unlabelled = [{key: patch[key] for key in keys} for patch in test]
    answers = pd.DataFrame(test, columns=["id", "is_iceberg"])
    sample = answers.assign(is_iceberg=0.5)

    for name, part in (("train.json", train), ("test.json", unlabelled)):
        with out.public.archive(f"{name}.7z") as archive:
            archive.write_json(name, part)
    with out.public.archive("sample_submission.csv.7z") as archive:
        archive.write_csv("sample_submission.csv", sample)
    out.private.write_csv("test.csv", answers)
    out.private.write_csv("sample_submission.csv", sample)


def _first_keys(patches: File) -> list[str]:
    """The keys of a list's first object, without parsing the rest of a very large file."""
    with patches.open() as stream:
        opening = stream.read(MAX_PATCH_BYTES).decode()
    first, _ = json.JSONDecoder().raw_decode(opening, opening.index("{"))
    return list(first)
