"""Loaders of the tasks on detection, segmentation and video."""

from collections import defaultdict
from typing import Any

from mlebench_hub.loaders.columns import FLOAT, INTEGER, TEXT, Batches
from mlebench_hub.loaders.folder import Folder
from mlebench_hub.loaders.labels import BINARY, Classes
from mlebench_hub.loaders.loader import File, Files, Holdout, Image, Loader
from mlebench_hub.loaders.readers import Csv, Json, Listing, from_records, read_all, sample_ids
from mlebench_hub.loaders.steps import Derive, Extract, Join, Pipeline, records_in
from mlebench_hub.loaders.withholding import unlabelled_recordings

_RECORDS = Json("{split}_metadata.json")
CONTRAILS = Loader(
    train=_RECORDS,
    validation=_RECORDS,
    test=sample_ids(),
    text=["record_id"],
    targets=["mask"],
    media={
        "bands": Files("{split}/{record_id}/band_*.npy"),
        "mask": File("{split}/{record_id}/human_pixel_masks.npy", optional=True),
    },
)

DENOISING = Loader(
    train=Listing("train/{id}.png"),
    test=Listing("test/{id}.png"),
    targets=["cleaned"],
    media={
        "image": Image("{split}/{id}.png"),
        "cleaned": Image("{split}_cleaned/{id}.png", optional=True),
    },
    leaks=["cleaned"],  # the public files do not say which are the twins of test pages
)

GESTURES = Loader(
    train=Csv("training.csv"),
    text=["Id"],
    labels={"Sequence": Classes(separator=" ")},
    media={
        "recording": File("training*.tar.gz/Sample0{Id}.zip", test="test.tar.gz/Sample0{Id}.zip")
    },
    redactions={"recording": unlabelled_recordings},
    leaks=["recording"],
)

HUBMAP_KIDNEY = Loader(
    test=sample_ids(),
    steps=[Join(Csv("HuBMAP-20-dataset_information.csv"), on="{id}.tiff", key="{image_file}")],
    text=["id"],
    labels={"encoding": TEXT},
    media={
        "tiff": File("{split}/{id}.tiff"),  # gigabytes each, to be read in tiles
        "anatomy": File("{split}/{id}-anatomical-structure.json"),
    },
    drop=["image_file", "anatomical_structures_segmention_file", "glomerulus_segmentation_file"],
    holdout=Holdout("patient_number"),
)

_CHARACTER = {"code": TEXT, **dict.fromkeys(["x", "y", "width", "height"], INTEGER)}
KUZUSHIJI = Loader(
    test=sample_ids(),
    steps=[Derive("labels", "labels", records_in(_CHARACTER))],
    text=["image_id"],
    targets=["labels"],
    media={"image": Image("{split}_images.zip/{image_id}.jpg")},
)


def _sensor_readings(folder: Folder, split: str) -> Batches:
    """Each sample's files, and in step with them each one's channel, pose and calibration."""

    def by_token(name: str) -> dict[str, dict[str, Any]]:
        records = read_all(Json(f"{split}_data/{name}.json"), folder).to_pylist()
        return {record.pop("token"): record for record in records}

    poses, calibrations, sensors = map(by_token, ["ego_pose", "calibrated_sensor", "sensor"])
    samples: dict[str, dict[str, list[object]]] = defaultdict(
        lambda: {name: [] for name in ("images", "images_sensors", "lidar", "lidar_sensors")}
    )
    for reading in by_token("sample_data").values():
        kind = "images" if reading["fileformat"] == "jpeg" else "lidar"
        calibration = calibrations[reading["calibrated_sensor_token"]]
        sample = samples[reading["sample_token"]]
        sample[kind].append(f"{split}_{kind}/{reading['filename'].rpartition('/')[2]}")
        sample[f"{kind}_sensors"].append(
            {
                "channel": sensors[calibration["sensor_token"]]["channel"],
                "ego_pose": poses[reading["ego_pose_token"]],
                "calibration": calibration,
            }
        )
    yield from_records([{"Id": token, **sample} for token, sample in samples.items()])


_BOX = {**dict.fromkeys(["x", "y", "z", "width", "length", "height", "yaw"], FLOAT), "class": TEXT}
LYFT_3D = Loader(
    test=sample_ids(),
    steps=[
        Derive("boxes", "PredictionString", records_in(_BOX)),
        Join(Json("{split}_data/sample.json"), "{Id}", "{token}", ["scene_token", "timestamp"]),
        Join(_sensor_readings, on="{Id}"),
    ],
    text=["Id", "scene_token"],
    targets=["boxes"],
    media={"images": Image(), "lidar": File()},
    drop=["PredictionString"],
    holdout=Holdout("scene_token"),
)


def _tracking(player: int) -> Join:
    return Join(
        Csv("{split}_player_tracking.csv"),
        on=f"{{game_play}}_{{step}}_{{nfl_player_id_{player}}}",
        key="{game_play}_{step}_{nfl_player_id}",
        columns=[
            *("team", "position", "x_position", "y_position", "speed", "distance"),
            *("direction", "orientation", "acceleration", "sa"),
        ],
        rename=f"{{}}_{player}",
    )


_CONTACT_ID = (
    r"^(?P<game_play>\d+_\d+)_(?P<step>[^_]*)_(?P<nfl_player_id_1>\d+)_(?P<nfl_player_id_2>\w+)$"
)
NFL_CONTACT = Loader(
    train=Csv("train_labels.csv"),
    test=Pipeline(sample_ids(), [Extract("contact_id", _CONTACT_ID)]),
    steps=[_tracking(1), _tracking(2)],
    text=["contact_id", "game_play", "nfl_player_id_1", "nfl_player_id_2"],
    labels={"contact": BINARY},
    media={
        f"video_{view.lower()}": File("{split}/{game_play}_" + view + ".mp4")
        for view in ("Endzone", "Sideline", "All29")
    },
    holdout=Holdout("game_play", pattern="^[^_]*"),  # the game
)

TGS_SALT = Loader(
    test=sample_ids(),
    steps=[Join(Csv("depths.csv"), on="{id}")],
    text=["id"],
    labels={"rle_mask": TEXT},
    targets=["mask"],
    media={
        "image": Image("{split}/images/{id}.png"),
        "mask": Image("{split}/masks/{id}.png", optional=True),
    },
)

_FRAGMENTS = Listing("{split}/{Id}/mask.png")
VESUVIUS = Loader(
    train=_FRAGMENTS,
    test=_FRAGMENTS,
    text=["Id"],
    targets=["inklabels"],
    media={
        "layers": Files("{split}/{Id}/surface_volume/*.tif"),
        "mask": Image("{split}/{Id}/mask.png"),
        "inklabels": Image("{split}/{Id}/inklabels.png", optional=True),
    },
)
