"""Loaders of the image classification tasks."""

import json
from dataclasses import replace
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from mlebench_hub.formats import bson
from mlebench_hub.loaders import readers
from mlebench_hub.loaders.columns import FLOAT, INTEGER, TEXT, Batches
from mlebench_hub.loaders.folder import Folder
from mlebench_hub.loaders.labels import BINARY, Classes, coco_names, csv_names, sample_columns
from mlebench_hub.loaders.loader import Holdout, Image, Loader
from mlebench_hub.loaders.readers import Coco, Csv, Json, Listing, Parts, read_all, sample_ids
from mlebench_hub.loaders.steps import Derive, Extract, Pipeline
from mlebench_hub.loaders.withholding import blank, linked

AERIAL_CACTUS = Loader(
    test=sample_ids(),
    text=["id"],
    labels={"has_cactus": BINARY},
    media={"image": Image("{split}.zip/{id}")},
)

_STEGANOGRAPHY = ["Cover", "JMiPOD", "JUNIWARD", "UERD"]
ALASKA2 = Loader(
    train=Parts("method", {method: Listing(f"{method}/{{Id}}") for method in _STEGANOGRAPHY}),
    test=sample_ids(),
    steps=[Derive("Label", "method", lambda methods: pc.not_equal(methods, "Cover"))],
    text=["Id"],
    labels={"Label": BINARY, "method": Classes(_STEGANOGRAPHY)},
    media={"image": Image("{method}/{Id}", test="Test/{Id}")},
    holdout=Holdout("Id"),
    redactions={"image": linked},
)

APTOS_BLINDNESS = Loader(
    text=["id_code"],
    labels={"diagnosis": Classes()},
    media={"image": Image("{split}_images/{id_code}.png")},
)


def _cassava_diseases(folder: Folder) -> dict[int, str]:
    with folder.open("label_num_to_disease_map.json") as stream:
        return {int(number): name for number, name in json.load(stream).items()}


CASSAVA = Loader(
    test=sample_ids(),
    text=["image_id"],
    labels={"label": Classes(_cassava_diseases)},
    media={"image": Image("{split}_images/{image_id}")},
)


def _products(folder: Folder, split: str) -> Batches:
    """Each picture's path is the range of bytes that it takes up in the BSON file."""
    path = f"{split}.bson"

    def as_row(offset: int, product: bytes) -> dict[str, object]:
        return {
            "_id": bson.integer_field(product, "_id"),
            "category_id": bson.integer_field(product, "category_id") if split == "train" else None,
            "images": [
                f"{path}/{offset + product.index(picture)}-{len(picture)}.jpg"
                for picture in bson.pictures(product)
            ],
        }

    schema = pa.schema({"_id": INTEGER, "category_id": INTEGER, "images": pa.list_(TEXT)})
    with folder.open(path) as stream:
        rows = (as_row(offset, product) for offset, product in bson.read_documents(stream))
        while batch := list(islice(rows, readers.BATCH_ROWS)):
            yield pa.Table.from_pylist(batch, schema)


def _product_categories(folder: Folder) -> list[str]:
    categories = read_all(Csv("category_names.csv"), folder)
    return sorted(set(categories["category_id"].to_pylist()))


CDISCOUNT = Loader(
    train=_products,
    test=_products,
    labels={"category_id": Classes(_product_categories)},
    media={"images": Image()},
)

DOG_BREED = Loader(
    train=Csv("labels.csv"),
    test=sample_ids(),
    text=["id"],
    labels={"breed": Classes(sample_columns)},
    media={"image": Image("{split}/{id}.jpg")},
)

DOGS_VS_CATS = Loader(
    train=Listing("train/{label}.{number}.jpg"),
    test=sample_ids(),
    labels={"label": Classes(["cat", "dog"])},
    media={"image": Image("train/{label}.{number}.jpg", test="test/{id}.jpg")},
    drop=["number"],
    redactions={"image": linked},
)


def _herbarium(root: str) -> Loader:
    metadata = Coco(root + "{split}/metadata.json")
    return Loader(
        train=metadata,
        test=metadata,
        labels={"category_id": Classes(coco_names(root + "train/metadata.json"))},
        media={"image": Image(root + "{split}/{file_name}")},
        drop=["file_name"],  # it reveals the class
        redactions={"image": linked},
    )


HERBARIUM_2020 = _herbarium("nybg2020/")
HERBARIUM_2021 = _herbarium("")
HERBARIUM_2022 = Loader(
    train=Pipeline(
        Coco("train_metadata.json", id="image_id"),
        [Derive("image_id", "image_id", lambda ids: pa.nulls(len(ids)))],  # it reveals the class
    ),
    test=Json("test_metadata.json"),
    labels={
        "category_id": Classes(coco_names("train_metadata.json", "category_id", "scientificName")),
        "genus_id": Classes({}),
    },
    media={"image": Image("{split}_images/{file_name}")},
    drop=["file_name"],
    redactions={"image": linked},
)

HOTEL_ID = Loader(
    test=sample_ids(),
    text=["image"],
    labels={"hotel_id": Classes()},
    media={"photo": Image("train_images/{chain}/{image}", test="test_images/{image}")},
    redactions={"photo": linked},
)

HUMPBACK_WHALE = Loader(
    test=sample_ids(),
    text=["Image"],
    labels={"Id": Classes()},
    media={"image": Image("{split}/{Image}")},
)

IMET = Loader(
    test=sample_ids(),
    text=["id"],
    labels={"attribute_ids": Classes(csv_names("labels.csv"), separator=" ")},
    media={"image": Image("{split}/{id}.png")},
)

INATURALIST = Loader(
    train=Coco("train2019.json"),
    test=Coco("test2019.json"),
    steps=[Extract("file_name", "^[^/]*/(?P<member>.*)")],
    labels={"category_id": Classes(coco_names("train2019.json"))},
    media={"image": Image("train_val2019.tar.gz/{member}", test="test2019.tar.gz/{member}")},
    drop=["file_name", "member"],  # they reveal the class
    redactions={"image": linked, "id": blank},  # the ids of a class follow each other
)

INVASIVE_SPECIES = Loader(
    train=Csv("train_labels.csv.zip/train_labels.csv"),
    test=sample_ids("sample_submission.csv.zip/sample_submission.csv"),
    labels={"invasive": BINARY},
    # The archives of the published benchmark are empty.
    media={"image": Image("{split}.7z/{split}/{name}.jpg", optional=True)},
)

IWILDCAM_2019 = Loader(
    text=["id", "seq_id"],
    labels={"category_id": Classes()},
    media={"image": Image("{split}_images.zip/{id}.jpg")},
    holdout=Holdout("location"),
)
IWILDCAM_2020 = replace(
    IWILDCAM_2019,
    train=Coco("iwildcam2020_train_annotations.json"),
    test=Coco("iwildcam2020_test_information.json"),
    labels={"category_id": Classes(coco_names("iwildcam2020_train_annotations.json"))},
    media={"image": Image("{split}/{id}.jpg")},
)

LEAF = Loader(
    labels={"species": Classes(sample_columns)}, media={"image": Image("images/{id}.jpg")}
)

PADDY = Loader(
    test=sample_ids(),
    text=["image_id"],
    labels={"label": Classes()},
    media={"image": Image("train_images/{label}/{image_id}", test="test_images/{image_id}")},
    redactions={"image": linked},
)

PETFINDER = Loader(
    text=["Id"], labels={"Pawpularity": FLOAT}, media={"image": Image("{split}/{Id}.jpg")}
)

PLANT_PATHOLOGY_2020 = Loader(
    text=["image_id"],
    labels=dict.fromkeys(["healthy", "multiple_diseases", "rust", "scab"], BINARY),
    media={"image": Image("images/{image_id}.jpg")},
)

PLANT_PATHOLOGY_2021 = Loader(
    test=sample_ids(),
    text=["image"],
    labels={"labels": Classes(separator=" ")},
    media={"photo": Image("{split}_images/{image}")},
)

PLANT_SEEDLINGS = Loader(
    train=Listing("train/{species}/{file}"),
    test=sample_ids(),
    text=["file"],
    labels={"species": Classes()},
    media={"image": Image("train/{species}/{file}", test="test/{file}")},
    redactions={"image": linked},
)

STATOIL_ICEBERG = Loader(
    train=Json("train.json.7z/train.json", missing="na"),
    test=Json("test.json.7z/test.json", missing="na"),
    text=["id"],
    labels={"is_iceberg": BINARY},
    holdout=Holdout("inc_angle"),
)
