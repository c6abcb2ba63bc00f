"""Steps of the herbaria and iNaturalist, whose COCO-style metadata is split species by species."""

import random
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import pandas as pd

from mlebench_hub.prepare import File, Output, Source, holdout
from mlebench_hub.prepare.recipes._large_json import Record, Records, read_document, write_document
from mlebench_hub.prepare.recipes._unpredictable import in_hash_order
from mlebench_hub.prepare.source import BadRawData


@dataclass(frozen=True)
class Specimens:
    """Some of the metadata's annotations, each with the image at the same position."""

    metadata: Record
    positions: Sequence[int]

    def annotations(self) -> Iterator[Record]:
        return map(self.metadata["annotations"].__getitem__, self.positions)

    def images(self) -> Iterator[Record]:
        return map(self.metadata["images"].__getitem__, self.positions)

    def species(self) -> Iterator[int]:
        return (annotation["category_id"] for annotation in self.annotations())

    def files(self, raw: Source, prefix: str = "") -> Iterator[File]:
        return (raw.file(prefix + image["file_name"]) for image in self.images())

    def in_hash_order(self, raw: Source, prefix: str = "") -> Self:
        return replace(self, positions=in_hash_order(self.positions, list(self.files(raw, prefix))))


def read_specimens(file: File, *, id_key: str = "id", encoding: str = "utf-8") -> Specimens:
    """All specimens of a metadata file. `id_key` names an image's id."""
    metadata = read_document(file, ("annotations", "images"), encoding)
    annotations, images = metadata["annotations"], metadata["images"]
    if len(annotations) != len(images) or any(
        annotation["image_id"] != image[id_key]
        for annotation, image in zip(annotations, images, strict=True)
    ):
        raise BadRawData("The metadata's annotations and images are not in the same order.")
    return Specimens(metadata, range(len(images)))


def split_each_species(
    specimens: Specimens, test_size: float, *, rare_below: int = 5
) -> tuple[Specimens, Specimens]:
    """The train part, species by species, and the test part, shuffled.

    A rare species is not drawn from: it gives its last specimen to the test, unless that is its
    only one.
    """

    # Every species gets the same seed, so the draw depends on its size alone.
    @cache
    def draw(count: int) -> tuple[Iterable[int], Iterable[int]]:
        if count >= rare_below:
            return holdout(range(count), test_size)
        train_count = max(1, count - 1)
        return range(train_count), range(train_count, count)

    by_species = defaultdict[int, "array[int]"](lambda: array("I"))
    for position, species in zip(specimens.positions, specimens.species(), strict=True):
        by_species[species].append(position)
    train, test = array("I"), array("I")
    for group in by_species.values():
        in_train, in_test = draw(len(group))
        train.extend(group[place] for place in in_train)
        test.extend(group[place] for place in in_test)
    random.Random(0).shuffle(test)
    return replace(specimens, positions=train), replace(specimens, positions=test)


def write_labelled(out: Output, path: str, specimens: Specimens) -> None:
    lists = {"annotations": specimens.annotations(), "images": specimens.images()}
    write_document(out.public, path, specimens.metadata | lists)


def write_unlabelled(out: Output, path: str, metadata: Record, images: Records) -> None:
    common = {key: metadata[key] for key in ("info", "licenses")}
    write_document(out.public, path, common | {"images": images})


def prepare_herbarium(raw: Source, out: Output, *, root: str, encoding: str, fixed: bool) -> None:
    """The recipe of 2020 and 2021, which differ only in a folder and an encoding."""
    folder = f"{root}train/"
    specimens = read_specimens(raw.file(f"{folder}metadata.json"), encoding=encoding)
    train, test = split_each_species(specimens, test_size=0.2)
    if fixed:
        test = test.in_hash_order(raw, folder)
    test_images = Records(
        image | {"id": str(number), "file_name": f"images/{number // 1000:03}/{number}.jpg"}
        for number, image in enumerate(test.images())
    )

    copy_images(out, train.files(raw, folder), train.images(), into=f"{root}train")
    copy_images(out, test.files(raw, folder), test_images, into=f"{root}test")
    write_labelled(out, f"{folder}metadata.json", train)
    write_unlabelled(out, f"{root}test/metadata.json", specimens.metadata, test_images)
    write_herbarium_tables(out, test, sample_species=0)


def copy_images(out: Output, files: Iterable[File], images: Iterable[Record], into: str) -> None:
    """Copy the files under the names that their published records have."""
    for file, image in zip(files, images, strict=True):
        out.public.copy({image["file_name"]: file}, into=into)


def write_herbarium_tables(out: Output, test: Specimens, *, sample_species: int) -> None:
    answers = pd.DataFrame({"Id": range(len(test.positions)), "Predicted": list(test.species())})
    out.public.write_csv("sample_submission.csv", answers.assign(Predicted=sample_species))
    out.private.write_csv("answers.csv", answers)
