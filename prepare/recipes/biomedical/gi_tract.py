import re
from collections import defaultdict

import pandas as pd

from mlebench_hub.common.wording import pluralize, quote
from mlebench_hub.prepare import File, Output, Source, holdout
from mlebench_hub.prepare.source import BadRawData
from mlebench_hub.prepare.splits import partition

TRAIN_DAYS_PER_CASE = 4

_ID = r"^(?P<scan>(?P<case>case\d+)_day(?P<day>\d+))_"
_SLICE_PATH = re.compile(
    r"train/[^/]+/(?P<scan>[^/]+)/scans/(?P<slice>slice_\d+)_"
    r"(?P<width>\d+)_(?P<height>\d+)[^/]*\.png"
)


def prepare(raw: Source, out: Output) -> None:
    masks = raw.read_csv("train.csv")
    places = masks["id"].str.extract(_ID).astype({"day": int})
    train_cases, test_cases = holdout(places["case"].unique().tolist(), test_size=0.1, seed=42)
    is_late = places.groupby("case")["day"].rank(method="dense") > TRAIN_DAYS_PER_CASE
    late_scans = set(places.loc[is_late, "scan"])
    train, test = partition(masks, is_late | places["case"].isin(test_cases))
    sizes = _image_sizes(raw.glob("train/**/*.png"), test["id"])
    answers = test.rename(columns={"segmentation": "predicted"}).join(sizes)

    out.public.write_csv("train.csv", train)
    out.public.write_csv("test.csv", test[["id", "class"]])
    out.public.write_csv("sample_submission.csv", test[["id", "class"]].assign(predicted="1 1 5 2"))
    for case in train_cases + test_cases:
        for path, file in raw.tree(f"train/{case}").items():
            is_test = case in test_cases or path.partition("/")[0] in late_scans
            out.public.copy({f"{case}/{path}": file}, into="test" if is_test else "train")
    out.private.write_csv("test.csv", answers)


def _image_sizes(images: list[File], ids: pd.Series) -> pd.DataFrame:
    """The width and height of each id's slice, which only the name of its file tells."""
    sizes = defaultdict(list)
    for image in images:
        if name := _SLICE_PATH.fullmatch(image.path):
            sizes[f"{name['scan']}_{name['slice']}"].append((name["width"], name["height"]))
    for slice_id in ids.unique().tolist():
        if (count := len(sizes[slice_id])) != 1:
            raise BadRawData(f"The raw data has {pluralize(count, 'image')} of {quote(slice_id)}.")
    rows = [sizes[slice_id][0] for slice_id in ids.tolist()]
    return pd.DataFrame(rows, ids.index, ["image_width", "image_height"]).astype(float)
