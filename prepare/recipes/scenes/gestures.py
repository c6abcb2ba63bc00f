import random
from functools import partial

import pandas as pd

from mlebench_hub.prepare import Output, Source
from mlebench_hub.prepare.recipes.scenes._gesture_labels import write_unlabelled
from mlebench_hub.prepare.source import BadRawData
from mlebench_hub.prepare.splits import partition

TEST_ARCHIVE = "training4.tar.gz"
UNCHANGED = (
    *(f"{part}{number}.tar.gz" for part in ("training", "validation") for number in (1, 2, 3)),
    "devel01-40.7z",
    "valid_all_files_combined.7z",
    "sample_code_mmrgc.zip",
)
GESTURES = [str(number) for number in range(1, 21)]


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    recordings = raw.archive(TEST_ARCHIVE)
    test_ids = sorted(file.stem[-4:] for file in recordings.glob("*.zip"))
    labels = raw.read_csv("training.csv", text=["Id", "Sequence"])
    train, test = partition(labels, labels["Id"].isin(test_ids))
    if sorted(test["Id"]) != test_ids:
        raise BadRawData(f"training.csv must have one row for each recording in {TEST_ARCHIVE}.")
    ids = pd.DataFrame({"Id": test_ids})
    generator = random.Random(0)
    guesses = [" ".join(generator.sample(GESTURES, len(GESTURES))) for _ in test_ids]

    out.public.write_csv("training.csv", train)
    out.public.write_csv("test.csv", ids)
    out.public.write_csv("randomPredictions.csv", ids.assign(Sequence=guesses))
    out.public.copy(raw.files("{}", UNCHANGED))
    out.private.write_csv("test.csv", test)
    if fixed:
        with out.public.archive("test.tar.gz", compress=False, gzipped=True) as archive:
            for recording in recordings.glob("*.zip"):
                with archive.open(recording.path) as stream:
                    write_unlabelled(partial(recordings.archive, recording.path), stream)
    else:
        out.public.copy({"test.tar.gz": raw.file(TEST_ARCHIVE)})
