"""Loaders of the tabular tasks."""

import pyarrow as pa

from mlebench_hub.loaders.columns import FLOAT, INTEGER, TEXT, Batches
from mlebench_hub.loaders.folder import Folder
from mlebench_hub.loaders.labels import BINARY, Classes
from mlebench_hub.loaders.loader import File, Holdout, Image, Loader
from mlebench_hub.loaders.readers import Csv, Listing, Parquet, Parts, read_all, sample_ids
from mlebench_hub.loaders.steps import Extract, Format, Join, Nest, Pipeline

_MOLECULES = Pipeline(
    Csv("structures.csv"),
    [Nest("molecule_name", {"atom": TEXT, "x": FLOAT, "y": FLOAT, "z": FLOAT})],
)
CHAMPS_COUPLING = Loader(
    steps=[Join(_MOLECULES, on="{molecule_name}", columns=["atom", "x", "y", "z"])],
    labels={"scalar_coupling_constant": FLOAT},
    holdout=Holdout("molecule_name"),
)

H_AND_M = Loader(
    train=Csv("transactions_train.csv"),
    test=sample_ids(),
    steps=[
        Format("article", "{article_id:0>10}"),  # transactions have no leading zero
        Join(Csv("customers.csv"), on="{customer_id}"),
        Join(Csv("articles.csv"), on="{article}", key="{article_id}"),
    ],
    text=["customer_id", "postal_code"],
    targets=["article_id"],
    media={
        "image": Image("images/{article[0]}{article[1]}{article[2]}/{article}.jpg", optional=True)
    },
    drop=["article"],
    holdout=Holdout("t_dat", latest=True),
)

ICECUBE = Loader(
    train=Parquet("train_meta.parquet"),
    test=Parquet("test_meta.parquet"),
    labels={"azimuth": FLOAT, "zenith": FLOAT},
    media={"pulses": File("{split}/batch_{batch_id}.parquet")},
    holdout=Holdout("batch_id"),  # so that each file of pulses serves one split
)

NOMAD2018 = Loader(
    labels={"formation_energy_ev_natom": FLOAT, "bandgap_energy_ev": FLOAT},
    media={"geometry": File("{split}/{id}/geometry.xyz")},
)

PLAYGROUND_DEC_2021 = Loader(labels={"Cover_Type": Classes()})
PLAYGROUND_MAY_2022 = Loader(labels={"target": BINARY})
PLAYGROUND_S3E18 = Loader(labels={f"EC{number}": BINARY for number in range(1, 7)})


def _ground_truths(folder: Folder, split: str) -> Batches:
    path = "train/{drive}/{phone}/ground_truth.csv"
    trips = read_all(Listing(path), folder).to_pylist()
    columns = ["UnixTimeMillis", "LatitudeDegrees", "LongitudeDegrees"]
    readers = {"{drive}-{phone}".format(**row): Csv(path.format(**row), columns) for row in trips}
    return Parts("tripId", readers)(folder, split)


SMARTPHONE_DECIMETER = Loader(
    train=_ground_truths,
    test=Csv("sample_submission.csv"),
    steps=[Extract("tripId", "^(?P<drive>.*)-(?P<phone>[^-]*)$")],
    labels={"LatitudeDegrees": FLOAT, "LongitudeDegrees": FLOAT},
    media={
        "gnss": File("{split}/{drive}/{phone}/device_gnss.csv"),
        "imu": File("{split}/{drive}/{phone}/device_imu.csv"),
    },
    holdout=Holdout("drive", pattern=r"^\d+-\d+-\d+"),  # the day
)

SPACESHIP_TITANIC = Loader(
    text=["PassengerId"],
    labels={"Transported": Classes(["False", "True"])},
    holdout=Holdout("PassengerId", pattern="^[^_]*"),  # those who travel together
)

TAXI_FARE = Loader(train=Csv("labels.csv"), text=["key"], labels={"fare_amount": FLOAT})

_BREATH = {"id": INTEGER, "time_step": FLOAT, "u_in": FLOAT, "u_out": INTEGER, "pressure": FLOAT}
VENTILATOR = Loader(steps=[Nest("breath_id", _BREATH)], labels={"pressure": pa.list_(FLOAT)})
