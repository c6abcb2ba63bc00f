from collections.abc import Iterator

import pandas as pd

from mlebench_hub.common import progress
from mlebench_hub.common.files import BLOCK
from mlebench_hub.formats import bson
from mlebench_hub.prepare import File, Output, Source
from mlebench_hub.prepare.splits import holdout_positions

EXAMPLE_COUNT = 100
COLUMNS = ["_id", "category_id"]


def prepare(raw: Source, out: Output) -> None:
    out.public.copy(raw.file("category_names.csv"))
    catalogue = raw.file("train.bson")
    # The split depends on the count of products, which takes a pass of its own.
    count = sum(1 for _ in _products(catalogue, "Counting products"))
    test_positions = set(holdout_positions(count, test_size=0.1)[1].tolist())

    examples: list[bytes] = []
    labels: list[tuple[int, ...]] = []
    with out.public.open("train.bson") as train, out.public.open("test.bson") as test:
        for position, product in enumerate(_products(catalogue, "Splitting products")):
            if position in test_positions:
                test.write(bson.without_field(product, "category_id"))
                labels.append(tuple(bson.integer_field(product, name) for name in COLUMNS))
            else:
                train.write(product)
                if len(examples) < EXAMPLE_COUNT:
                    examples.append(product)
    answers = pd.DataFrame(sorted(labels), columns=COLUMNS)

    out.public.write_bytes("train_example.bson", b"".join(examples))
    out.public.write_csv("sample_submission.csv", answers.assign(category_id=1000010653))
    out.private.write_csv("answers.csv", answers)


def _products(catalogue: File, activity: str) -> Iterator[bytes]:
    with catalogue.open() as stream, progress.bar(activity, catalogue.size) as advance:
        reported = 0
        for offset, product in bson.read_documents(stream):
            yield bson.with_id_first(product)
            if offset - reported >= BLOCK:  # updating the bar takes longer than reading a product
                advance(offset - reported)
                reported = offset
