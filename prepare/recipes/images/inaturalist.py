import pandas as pd

from mlebench_hub.prepare import Output, Source
from mlebench_hub.prepare.recipes._large_json import Records
from mlebench_hub.prepare.recipes.images import _species as coco


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    specimens = coco.read_specimens(raw.file("train2019.json"))
    train, test = coco.split_each_species(specimens, test_size=0.12)
    # A raw/ folder that the reference has used holds the images unpacked.
    is_unpacked = all(image["file_name"] in raw for image in specimens.images())
    images = raw if is_unpacked else raw.archive("train_val2019.tar.gz")
    train_files = list(train.files(images))
    if fixed:
        test = test.in_hash_order(images)
    test_files = list(test.files(images))
    ids, names = [image["id"] for image in test.images()], [file.name for file in test_files]
    if fixed:  # an original id would reveal the species, as the ids of a species are consecutive
        ids = list(range(len(ids)))
        names = [f"{number:06}.jpg" for number in ids]
    test_images = Records(
        image | {"id": number, "file_name": f"test2019/{name}"}
        for image, number, name in zip(test.images(), ids, names, strict=True)
    )
    answers = pd.DataFrame({"id": ids, "predicted": list(test.species())})

    coco.write_labelled(out, "train2019.json", train)
    coco.write_unlabelled(out, "test2019.json", specimens.metadata, test_images)
    out.public.copy(raw.file("val2019.json"))
    out.public.write_csv("kaggle_sample_submission.csv", answers.assign(predicted=654))
    with out.public.archive("train_val2019.tar.gz") as archive:
        archive.copy({file.path.removeprefix("train_val2019/"): file for file in train_files})
    with out.public.archive("test2019.tar.gz") as archive:
        archive.copy(dict(zip(names, test_files, strict=True)))
    out.private.write_csv("answers.csv", answers)
