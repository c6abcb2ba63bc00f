import pandas as pd

from mlebench_hub.prepare import File, Output, Source, holdout
from mlebench_hub.prepare.recipes._unpredictable import in_hash_order


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    train, test = holdout(raw.read_csv("train.csv"), test_size=0.25)
    if fixed:
        test = test.take(in_hash_order(range(len(test)), _images(raw, test)))
    names = [f"{number:06}.jpg" for number in range(len(test))] if fixed else test["image_id"]
    answers = test.assign(image_id=names)

    out.public.write_csv("train.csv", train)
    out.public.write_csv("sample_submission.csv", answers[["image_id"]].assign(label=""))
    out.public.copy({image.path: image for image in _images(raw, train)})
    out.public.copy(dict(zip(names, _images(raw, test), strict=True)), into="test_images")
    out.private.write_csv("test.csv", answers)


def _images(raw: Source, rows: pd.DataFrame) -> list[File]:
    return raw.files("train_images/{}/{}", rows["label"], rows["image_id"])
