from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from mlebench_hub.prepare import Output, Source, holdout
from mlebench_hub.prepare.splits import partition

TRAIN_FILE = "iwildcam2020_train_annotations.json"
TEST_FILE = "iwildcam2020_test_information.json"
TEST_SHARE = 0.22
CATEGORY_COUNT = 676


def prepare(raw: Source, out: Output) -> None:
    metadata = raw.read_json(TRAIN_FILE)
    images, annotations = _table(metadata["images"]), _table(metadata["annotations"])
    train, test = partition(images, images["location"].isin(_test_sites(images["location"])))
    train_labels = annotations[annotations["image_id"].isin(train["id"])]
    test_labels = annotations[annotations["image_id"].isin(test["id"])]
    answers = pd.DataFrame({"Id": test_labels["image_id"], "Category": test_labels["category_id"]})
    guesses = np.random.RandomState(0).randint(0, CATEGORY_COUNT, len(answers))

    out.public.write_json(TRAIN_FILE, _document(metadata, annotations=train_labels, images=train))
    out.public.write_json(TEST_FILE, _document(raw.read_json(TEST_FILE), images=test))
    out.public.write_csv("sample_submission.csv", answers.assign(Category=guesses))
    out.public.copy(raw.file("iwildcam2020_megadetector_results.json"))
    out.public.copy(raw.files("train/{}.jpg", train["id"]), into="train")
    out.public.copy(raw.files("train/{}.jpg", test["id"]), into="test")
    out.private.write_csv("answers.csv", answers)


def _test_sites(locations: pd.Series) -> list[int]:
    """Draw sites, and then move them one by one until their images come close to the share."""
    sizes = Counter(locations.tolist())
    train, test = holdout(sizes, TEST_SHARE)
    count = sum(sizes[site] for site in test)
    # The reference's divisor has the test images in it twice.
    while count / (len(locations) + count) < TEST_SHARE:
        test.append(train.pop())
        count += sizes[test[-1]]
    while count / (len(locations) + count) > TEST_SHARE:
        count -= sizes[test.pop()]
    return test


def _table(records: list[dict[str, Any]]) -> pd.DataFrame:
    """Records as pandas 2.2 holds them: numbers share a type, and a null among texts stays null."""
    numbers = pd.DataFrame(records).select_dtypes("number")
    table = pd.DataFrame(records, dtype=object)
    return table.assign(**{key: numbers[key] for key in numbers.columns})


def _document(metadata: dict[str, Any], **tables: pd.DataFrame) -> dict[str, Any]:
    """The tables as lists of records, followed by the metadata's categories and info."""
    tables["categories"] = _table(metadata["categories"])
    lists = {name: table.to_dict("records") for name, table in tables.items()}
    return lists | {"info": metadata["info"]}
