from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta

import pandas as pd

from mlebench_hub.prepare import Output, Source
from mlebench_hub.prepare.recipes._large_tables import read_batches, write_batches
from mlebench_hub.prepare.splits import partition

COPIED_TABLES = ("articles.csv", "customers.csv", "sample_submission.csv")


def prepare(raw: Source, out: Output) -> None:
    sales = raw.file("transactions_train.csv")
    last_day = max(batch["t_dat"].max() for batch in read_batches(sales, columns=["t_dat"]))
    first_test_day = date.fromisoformat(last_day) - timedelta(days=7)
    test_batches = []

    def train_batches() -> Iterator[pd.DataFrame]:
        for batch in read_batches(sales, text=["customer_id"]):
            is_test = batch["t_dat"] >= first_test_day.isoformat()
            # The prices of a single batch might all be read as integers.
            train, test = partition(batch.astype({"price": float}), is_test)
            test_batches.append(test)
            yield train

    write_batches(out.public, "transactions_train.csv", train_batches())
    out.public.copy(map(raw.file, COPIED_TABLES))
    out.public.copy(raw.tree("images"), into="images")
    out.private.write_csv("answers.csv", _purchases(pd.concat(test_batches)))


def _purchases(sales: pd.DataFrame) -> pd.DataFrame:
    """Each buyer's articles in one cell. They were read as integers, so have no leading zero."""
    articles = defaultdict(list)
    pairs = zip(sales["customer_id"].tolist(), sales["article_id"].tolist(), strict=True)
    for customer, article in pairs:
        articles[customer].append(str(article))
    rows = [(customer, " ".join(articles[customer])) for customer in sorted(articles)]
    return pd.DataFrame(rows, columns=["customer_id", "prediction"])
