import random

import pandas as pd

from mlebench_hub.prepare import Output, Source, holdout
from mlebench_hub.prepare.recipes._unpredictable import random_from

COVER = "Cover"
METHODS = ("JMiPOD", "JUNIWARD", "UERD")


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    names = [cover.name for cover in raw.glob(f"{COVER}/*.jpg")]
    train, test = holdout(names, test_size=5000, seed=42)
    rng = random_from(raw.files(COVER + "/{}", test)) if fixed else random.Random(0)
    rng.shuffle(test)
    versions = [COVER if rng.choice((True, False)) else rng.choice(METHODS) for _ in test]
    train_ids = [f"{number:05}.jpg" for number in range(1, len(train) + 1)]
    test_ids = [f"{number:04}.jpg" for number in range(1, len(test) + 1)]
    answers = pd.DataFrame({"Id": test_ids, "Label": [int(used != COVER) for used in versions]})

    for folder in (COVER, *METHODS):
        images = raw.files(folder + "/{}", train)
        out.public.copy(dict(zip(train_ids, images, strict=True)), into=folder)
    images = raw.files("{}/{}", versions, test)
    out.public.copy(dict(zip(test_ids, images, strict=True)), into="Test")
    out.public.write_csv("sample_submission.csv", answers.assign(Label=0))
    out.private.write_csv("test.csv", answers)
