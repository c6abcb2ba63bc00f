from itertools import groupby

from mlebench_hub.prepare import Output, Source
from mlebench_hub.prepare.recipes._unpredictable import in_hash_order
from mlebench_hub.prepare.recipes.images import _species as coco


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    metadata = raw.read_json("train_metadata.json")
    specimens = coco.read_specimens(metadata, id_key="image_id")
    train, test = coco.split_each_species(specimens, test_size=0.2, rare_below=0)
    if fixed:
        test = in_hash_order(test, coco.images_of(test, raw, "train_images/"))
    renumbered = [
        _renumbered(specimen, number)
        for _, group in groupby(train, key=lambda specimen: specimen.species)
        for number, specimen in enumerate(group, start=1)
    ]
    train_images = [specimen.image for specimen in renumbered]
    test_images = [
        image | {"image_id": str(number), "file_name": f"{number // 1000:03}/test-{number:06}.jpg"}
        for number, (_, image) in enumerate(test)
    ]

    train_files, test_files = (coco.images_of(part, raw, "train_images/") for part in (train, test))
    out.public.copy(coco.renamed(train_files, train_images), into="train_images")
    out.public.copy(coco.renamed(test_files, test_images), into="test_images")
    coco.write_labelled(out, "train_metadata.json", metadata, renumbered)
    coco.write_metadata(out, "test_metadata.json", test_images)
    coco.write_herbarium_tables(out, test, sample_species=42)


def _renumbered(specimen: coco.Specimen, number: int) -> coco.Specimen:
    species = specimen.species
    image_id = f"{species:05}__{number:03}"
    file_name = f"{species // 100:03}/{species % 100:02}/{image_id}.jpg"
    return coco.Specimen(
        specimen.annotation | {"image_id": image_id},
        specimen.image | {"image_id": image_id, "file_name": file_name},
    )
