"""Running a recipe on a recorded case, whose raw files a test may change, and reading its tree."""

import io

import pandas as pd

import mlebench_hub
from mlebench_hub.formats.tfrecord import read_records, text_feature, with_features


def prepare_case(recorded, data_dir, edition=None, zip_order=0):
    recorded.put_zip(data_dir, zip_order)
    [outcome] = mlebench_hub.prepare_tasks(
        recorded.task, data_dir=data_dir, edition=edition, skip_verification=True
    )
    return outcome


def fixed_tree(recorded, data_dir, zip_order=0):
    outcome = prepare_case(recorded, data_dir, "fixed", zip_order)
    assert outcome.status == "done", outcome.message
    return data_dir / recorded.task / "prepared"


def records_in(*shards):
    return [record for shard in shards for record in read_records(io.BytesIO(shard.read_bytes()))]


def names_of(records):
    return [text_feature(record, "image_name") for record in records]


def features_of(records):
    names = set()
    for record in records:
        with_features(record, lambda name, _: names.add(name))
    return names


def shards_of(tree, part):
    return sorted(tree.glob(f"public/*tfrecords/*{part}[0-9]*"))


def sides_of(tree):
    return (pd.read_csv(tree / path) for path in ("public/train.csv", "private/test.csv"))
