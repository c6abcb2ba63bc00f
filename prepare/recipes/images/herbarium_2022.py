from itertools import groupby

from mlebench_hub.prepare import Output, Source
from mlebench_hub.prepare.recipes._large_json import Records, write_document
from mlebench_hub.prepare.recipes.images import _species as coco

FOLDER = "train_images/"


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    specimens = coco.read_specimens(raw.file("train_metadata.json"), id_key="image_id")
    train, test = coco.split_each_species(specimens, test_size=0.2, rare_below=0)
    if fixed:
        test = test.in_hash_order(raw, FOLDER)
    renumbered = _renumbered(train)
    test_images = Records(
        image | {"image_id": str(number), "file_name": f"{number // 1000:03}/test-{number:06}.jpg"}
        for number, image in enumerate(test.images())
    )

    coco.copy_images(out, train.files(raw, FOLDER), renumbered.images(), into="train_images")
    coco.copy_images(out, test.files(raw, FOLDER), test_images, into="test_images")
    coco.write_labelled(out, "train_metadata.json", renumbered)
    write_document(out.public, "test_metadata.json", test_images)
    coco.write_herbarium_tables(out, test, sample_species=42)


def _renumbered(train: coco.Specimens) -> coco.Specimens:
    """Each image is named after its species and its number within that species."""
    names = [
        (f"{species // 100:03}/{species % 100:02}", f"{species:05}__{number:03}")
        for species, group in groupby(train.species())
        for number, _ in enumerate(group, start=1)
    ]
    annotations = Records(
        annotation | {"image_id": image_id}
        for annotation, (_, image_id) in zip(train.annotations(), names, strict=True)
    )
    images = Records(
        image | {"image_id": image_id, "file_name": f"{folder}/{image_id}.jpg"}
        for image, (folder, image_id) in zip(train.images(), names, strict=True)
    )
    metadata = train.metadata | {"annotations": annotations, "images": images}
    return coco.Specimens(metadata, range(len(names)))
