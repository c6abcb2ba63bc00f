"""Steps of the herbaria and iNaturalist, whose COCO-style metadata is split species by species."""

import random
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import pandas as pd

from mlebench_hub.prepare import File, Output, Source, holdout
from mlebench_hub.prepare.recipes._unpredictable import in_hash_order
from mlebench_hub.prepare.source import BadRawData

Record = dict[str, Any]


class Specimen(NamedTuple):
    annotation: Record
    image: Record

    @property
    def species(self) -> int:
        species: int = self.annotation["category_id"]
        return species


def read_specimens(metadata: Record, id_key: str = "id") -> list[Specimen]:
    """Each annotation with the image at the same position. `id_key` names an image's id."""
    annotations, images = metadata["annotations"], metadata["images"]
    if [entry["image_id"] for entry in annotations] != [entry[id_key] for entry in images]:
        raise BadRawData("The metadata's annotations and images are not in the same order.")
    return list(map(Specimen, annotations, images))


def split_each_species(
    specimens: Iterable[Specimen], test_size: float, *, rare_below: int = 5
) -> tuple[list[Specimen], list[Specimen]]:
    """The train part, species by species, and the test part, shuffled.

    A rare species is not drawn from: it gives its last specimen to the test, unless that is its
    only one.
    """

    # Every species gets the same seed, so the draw depends on its size alone.
    @cache
    def positions(count: int) -> tuple[Iterable[int], Iterable[int]]:
        if count >= rare_below:
            return holdout(range(count), test_size)
        train_count = max(1, count - 1)
        return range(train_count), range(train_count, count)

    by_species = defaultdict(list)
    for specimen in specimens:
        by_species[specimen.species].append(specimen)
    train: list[Specimen] = []
    test: list[Specimen] = []
    for group in by_species.values():
        train_positions, test_positions = positions(len(group))
        train.extend(group[position] for position in train_positions)
        test.extend(group[position] for position in test_positions)
    random.Random(0).shuffle(test)
    return train, test


def images_of(specimens: Iterable[Specimen], raw: Source, prefix: str = "") -> list[File]:
    return [raw.file(prefix + specimen.image["file_name"]) for specimen in specimens]


def write_labelled(out: Output, path: str, metadata: Record, specimens: list[Specimen]) -> None:
    annotations = [specimen.annotation for specimen in specimens]
    images = [specimen.image for specimen in specimens]
    write_metadata(out, path, metadata | {"annotations": annotations, "images": images})


def write_unlabelled(out: Output, path: str, metadata: Record, images: list[Record]) -> None:
    common = {key: metadata[key] for key in ("info", "licenses")}
    write_metadata(out, path, common | {"images": images})


def write_metadata(out: Output, path: str, metadata: Record | list[Record]) -> None:
    out.public.write_json(path, metadata, indent=4, sort_keys=True)


def prepare_herbarium(raw: Source, out: Output, *, root: str, encoding: str, fixed: bool) -> None:
    """The recipe of 2020 and 2021, which differ only in a folder and an encoding."""
    metadata = raw.read_json(f"{root}train/metadata.json", encoding)
    train, test = split_each_species(read_specimens(metadata), test_size=0.2)
    if fixed:
        test = in_hash_order(test, images_of(test, raw, f"{root}train/"))
    test_images = [
        image | {"id": str(number), "file_name": f"images/{number // 1000:03}/{number}.jpg"}
        for number, (_, image) in enumerate(test)
    ]

    test_files = images_of(test, raw, f"{root}train/")
    out.public.copy({file.path: file for file in images_of(train, raw, f"{root}train/")})
    out.public.copy(renamed(test_files, test_images), into=f"{root}test")
    write_labelled(out, f"{root}train/metadata.json", metadata, train)
    write_unlabelled(out, f"{root}test/metadata.json", metadata, test_images)
    write_herbarium_tables(out, test, sample_species=0)


def renamed(files: list[File], images: list[Record]) -> dict[str, File]:
    """The files, under the names that their published records have."""
    return {image["file_name"]: file for file, image in zip(files, images, strict=True)}


def write_herbarium_tables(out: Output, test: list[Specimen], *, sample_species: int) -> None:
    species = [specimen.species for specimen in test]
    answers = pd.DataFrame({"Id": range(len(test)), "Predicted": species})
    out.public.write_csv("sample_submission.csv", answers.assign(Predicted=sample_species))
    out.private.write_csv("answers.csv", answers)
