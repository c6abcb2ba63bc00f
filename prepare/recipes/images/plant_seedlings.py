import pandas as pd

from mlebench_hub.prepare import Output, Source, holdout
from mlebench_hub.prepare.recipes._unpredictable import in_hash_order


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    images = sorted(raw.glob("train/*/*.png"), key=lambda image: (image.folder_name, image.name))
    train, test = holdout(images, test_size=0.14)
    if fixed:
        test = in_hash_order(test, test)
    names = [f"{number:09}.png" if fixed else image.name for number, image in enumerate(test)]
    answers = pd.DataFrame({"file": names, "species": [image.folder_name for image in test]})

    out.public.write_csv("sample_submission.csv", answers.assign(species="Sugar beet"))
    out.public.copy({image.path: image for image in train})
    out.public.copy(dict(zip(names, test, strict=True)), into="test")
    out.private.write_csv("answers.csv", answers)
