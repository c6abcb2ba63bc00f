import pandas as pd

from mlebench_hub.prepare import Output, Source
from mlebench_hub.prepare.source import BadRawData

# The test labels are not on Kaggle. The organisers published them after the competition.
META = "FSDKaggle2019.meta"
META_URL = f"https://zenodo.org/records/3612637/files/{META}.zip?download=1"


def prepare(raw: Source, out: Output) -> None:
    sample = raw.read_csv("sample_submission.csv")
    meta = raw.with_download(f"{META}.zip", META_URL).archive(f"{META}.zip")
    clips = meta.read_csv(f"{META}/test_post_competition.csv")
    test = clips[clips["usage"] == "Private"]
    if sorted(test["fname"]) != sorted(sample["fname"]):
        raise BadRawData(f"The test clips in {META}.zip are not those of sample_submission.csv.")

    clip_tags = [set(labels.split(",")) for labels in test["labels"].fillna("").tolist()]
    columns = {tag: [int(tag in tags) for tags in clip_tags] for tag in sample.columns[1:]}
    out.private.write_csv("test.csv", pd.DataFrame({"fname": test["fname"].tolist()} | columns))
    files = raw.tree()
    out.public.copy({path: files[path] for path in files if META not in path.partition("/")[0]})
