"""Steps of the herbaria. Those of 2020 and 2021 differ only in a folder and an encoding."""

import pandas as pd

from mlebench_hub.prepare import File, Output, Source
from mlebench_hub.prepare.recipes._unpredictable import in_hash_order
from mlebench_hub.prepare.recipes.images import _species as coco


def prepare_herbarium(raw: Source, out: Output, *, root: str, encoding: str, fixed: bool) -> None:
    metadata = raw.read_json(f"{root}train/metadata.json", encoding)
    train, test = coco.split_each_species(coco.read_specimens(metadata), test_size=0.2)
    if fixed:
        test = in_hash_order(test, coco.images_of(test, raw, f"{root}train/"))
    test_images = [
        image | {"id": str(number), "file_name": f"images/{number // 1000:03}/{number}.jpg"}
        for number, (_, image) in enumerate(test)
    ]

    test_files = coco.images_of(test, raw, f"{root}train/")
    out.public.copy({file.path: file for file in coco.images_of(train, raw, f"{root}train/")})
    out.public.copy(renamed(test_files, test_images), into=f"{root}test")
    coco.write_labelled(out, f"{root}train/metadata.json", metadata, train)
    coco.write_unlabelled(out, f"{root}test/metadata.json", metadata, test_images)
    write_tables(out, test, sample_species=0)


def renamed(files: list[File], images: list[coco.Record]) -> dict[str, File]:
    """The files, under the names that their published records have."""
    return {image["file_name"]: file for file, image in zip(files, images, strict=True)}


def write_tables(out: Output, test: list[coco.Specimen], *, sample_species: int) -> None:
    species = [specimen.species for specimen in test]
    answers = pd.DataFrame({"Id": range(len(test)), "Predicted": species})
    out.public.write_csv("sample_submission.csv", answers.assign(Predicted=sample_species))
    out.private.write_csv("answers.csv", answers)
