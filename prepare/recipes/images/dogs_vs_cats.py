from collections import defaultdict
from collections.abc import Iterator
from itertools import count

import pandas as pd

from mlebench_hub.prepare import File, Output, Source, holdout
from mlebench_hub.prepare.recipes._unpredictable import in_hash_order


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    train, test = holdout(raw.archive("train.zip").glob("train/*.jpg"), test_size=0.1)
    if fixed:
        test = in_hash_order(test, test)
    is_dog = [int(_animal(image) == "dog") for image in test]
    answers = pd.DataFrame({"id": range(1, len(test) + 1), "label": is_dog})
    test_images = {f"{number}.jpg": image for number, image in enumerate(test, start=1)}
    numbers: dict[str, Iterator[int]] = defaultdict(count)  # each animal is numbered from 0
    train_images = {f"{_animal(file)}.{next(numbers[_animal(file)])}.jpg": file for file in train}

    for name, images in (("train", train_images), ("test", test_images)):
        out.public.copy(images, into=name)
        with out.public.archive(f"{name}.zip") as archive:
            archive.copy(images)
    out.public.write_csv("sample_submission.csv", answers.assign(label=0.5))
    out.private.write_csv("answers.csv", answers)


def _animal(image: File) -> str:
    return image.name.partition(".")[0]
