from collections import Counter

import pandas as pd

from mlebench_hub.prepare import Output, Source
from mlebench_hub.prepare.source import BadRawData
from mlebench_hub.prepare.splits import partition

TEST_SIZE = 20_000


def prepare(raw: Source, out: Output) -> None:
    orders = raw.read_csv("train_orders.csv", text=["id"])
    ancestors = raw.read_csv("train_ancestors.csv", text=["id", "ancestor_id", "parent_id"])
    ancestors = ancestors.sample(frac=1, random_state=0)
    is_test = ancestors["ancestor_id"].isin(_test_families(ancestors["ancestor_id"]))
    train_ancestors, test_ancestors = partition(ancestors, is_test)
    train = orders[orders["id"].isin(train_ancestors["id"])]
    test = orders[orders["id"].isin(test_ancestors["id"])]
    file_orders = [
        " ".join(raw.read_json(f"train/{notebook}.json")["cell_type"]) for notebook in test["id"]
    ]

    out.public.copy(raw.files("train/{}.json", train["id"]), into="train")
    out.public.copy(raw.files("train/{}.json", test["id"]), into="test")
    out.public.write_csv("train_orders.csv", train)
    out.public.write_csv("train_ancestors.csv", train_ancestors)
    out.public.write_csv("sample_submission.csv", test.assign(cell_order=file_orders))
    out.private.write_csv("test_orders.csv", test)


def _test_families(family_of_notebook: pd.Series) -> list[str]:
    """Take each family that still fits whole, in order of first appearance."""
    families = []
    room = TEST_SIZE
    for family, size in Counter(family_of_notebook.tolist()).items():
        if size <= room:
            families.append(family)
            room -= size
    if room:
        raise BadRawData(
            f"Whole families give only {TEST_SIZE - room:,} of the {TEST_SIZE:,} test notebooks."
        )
    return families
