"""Loaders of the biomedical tasks."""

import pyarrow as pa
import pyarrow.compute as pc

from mlebench_hub.loaders.columns import FLOAT, INTEGER, TEXT, Batches
from mlebench_hub.loaders.folder import Folder
from mlebench_hub.loaders.labels import BINARY, Classes
from mlebench_hub.loaders.loader import File, Files, Holdout, Image, Loader
from mlebench_hub.loaders.readers import Csv, JsonLines, Listing, read_all, sample_ids
from mlebench_hub.loaders.steps import Derive, Extract, Format, Join, Nest, Pipeline, records_in

_CORNERS = dict.fromkeys(["x_min", "y_min", "x_max", "y_max"], FLOAT)

BMS_MOLECULES = Loader(
    train=Csv("train_labels.csv"),
    test=sample_ids(),
    text=["image_id"],
    labels={"InChI": TEXT},
    media={"image": Image("{split}/{image_id[0]}/{image_id[1]}/{image_id[2]}/{image_id}.png")},
)

_CONDITIONS = ["Mg_pH10", "pH10", "Mg_50C", "50C"]
_PER_BASE = pa.list_(FLOAT)
_DEGRADATION = dict.fromkeys(["reactivity", *(f"deg_{name}" for name in _CONDITIONS)], _PER_BASE)
_MOLECULES = JsonLines(
    "{split}.json",
    {
        **dict.fromkeys(["id", "sequence", "structure", "predicted_loop_type"], TEXT),
        **dict.fromkeys(["seq_length", "seq_scored"], INTEGER),
        **_DEGRADATION,
        "reactivity_error": _PER_BASE,
        **{f"deg_error_{name}": _PER_BASE for name in _CONDITIONS},
        "signal_to_noise": FLOAT,
        "SN_filter": INTEGER,
    },
)
COVID_VACCINE = Loader(train=_MOLECULES, test=_MOLECULES, text=["id"], labels=_DEGRADATION)

GI_TRACT = Loader(
    steps=[
        Nest("id", {"class": TEXT, "segmentation": TEXT}, scattered=True),
        Extract("id", "^(?P<case>[^_]*)_(?P<day>[^_]*)_(?P<slice>.*)"),
    ],
    labels={"segmentation": pa.list_(TEXT)},
    media={"image": Image("{split}/{case}/{case}_{day}/scans/{slice}_*.png")},
    drop=["slice"],
    holdout=Holdout("case"),
)

HISTOPATHOLOGY = Loader(
    train=Csv("train_labels.csv"),
    test=sample_ids(),
    text=["id"],
    labels={"label": BINARY},
    media={"image": Image("{split}/{id}.tif")},
)


def _visits_by_week(folder: Folder, split: str) -> Batches:
    visits = read_all(Csv(), folder, split)
    yield visits.take(pc.sort_indices(visits["Weeks"].cast(INTEGER)))


# An example is a week to predict, together with what was measured at the patient's first visit.
OSIC_FIBROSIS = Loader(
    train=Pipeline(
        Csv(columns=["Patient", "Weeks", "FVC"]), [Format("Patient_Week", "{Patient}_{Weeks}")]
    ),
    test=Pipeline(sample_ids(), [Extract("Patient_Week", "^(?P<Patient>.*)_(?P<Weeks>[^_]*)$")]),
    steps=[
        Join(_visits_by_week, "{Patient}", columns=["Age", "Sex", "SmokingStatus"]),
        Join(_visits_by_week, "{Patient}", columns=["Weeks", "FVC", "Percent"], rename="first_{}"),
    ],
    text=["Patient"],
    labels={"FVC": FLOAT},
    media={"slices": Files("{split}/{Patient}/*.dcm")},
    holdout=Holdout("Patient"),
)

_CATHETERS = [
    *(f"ETT - {place}" for place in ("Abnormal", "Borderline", "Normal")),
    *(f"NGT - {place}" for place in ("Abnormal", "Borderline", "Incompletely Imaged", "Normal")),
    *(f"CVC - {place}" for place in ("Abnormal", "Borderline", "Normal")),
    "Swan Ganz Catheter Present",
]
RANZCR_CATHETERS = Loader(
    test=sample_ids(),
    text=["StudyInstanceUID", "PatientID"],
    labels=dict.fromkeys(_CATHETERS, BINARY),
    media={"image": Image("{split}/{StudyInstanceUID}.jpg")},
    holdout=Holdout("PatientID"),
)

RSNA_BRAIN = Loader(
    train=Csv("train_labels.csv"),
    test=sample_ids(),
    text=["BraTS21ID"],
    labels={"MGMT_value": BINARY},
    media={
        series: Files("{split}/{BraTS21ID}/" + series + "/*.dcm")
        for series in ("FLAIR", "T1w", "T1wCE", "T2w")
    },
)

RSNA_BREAST = Loader(
    steps=[Format("prediction_id", "{patient_id}_{laterality}")],
    labels={"cancer": BINARY},
    media={"dicom": File("{split}_images/{patient_id}/{image_id}.dcm")},
    holdout=Holdout("patient_id"),
)

RSNA_SPINE = Loader(
    test=Pipeline(
        Csv(), [Nest("StudyInstanceUID", {"prediction_type": TEXT, "row_id": TEXT}, scattered=True)]
    ),
    text=["StudyInstanceUID"],
    labels=dict.fromkeys(["patient_overall", *(f"C{number}" for number in range(1, 8))], BINARY),
    media={
        "slices": Files("{split}_images/{StudyInstanceUID}/*.dcm"),
        "segmentation": File(
            "segmentations/{StudyInstanceUID}.nii", optional=True, slices="../*_images/{stem}/*.dcm"
        ),
    },
)


def _opacities(labels: pa.Array) -> pa.Array:
    """An image without any has the made-up box `none 1 0 0 1 1`, which is left out."""
    corners = pc.replace_substring_regex(labels, "^none .*|opacity 1 ", "")
    return records_in(_CORNERS)(corners)


_APPEARANCES = [
    "Negative for Pneumonia",
    *(f"{kind} Appearance" for kind in ("Typical", "Indeterminate", "Atypical")),
]
SIIM_COVID = Loader(
    train=Pipeline(
        Csv("train_image_level.csv", ["id", "StudyInstanceUID", "label"]),
        [
            Extract("id", "^(?P<name>.*)_image$"),
            Join(Csv("train_study_level.csv"), on="{StudyInstanceUID}_study", key="{id}"),
            Derive("boxes", "label", _opacities),
        ],
    ),
    test=Listing("test/{StudyInstanceUID}/{series}/{name}.dcm"),
    steps=[Format("id", "{name}_image"), Format("study_id", "{StudyInstanceUID}_study")],
    text=["StudyInstanceUID"],
    labels={**dict.fromkeys(_APPEARANCES, BINARY), "label": TEXT},
    targets=["boxes"],
    media={"dicom": File("{split}/{StudyInstanceUID}/*/{name}.dcm")},
    drop=["name", "series"],
    holdout=Holdout("StudyInstanceUID"),
)

SIIM_MELANOMA = Loader(
    labels={"target": BINARY},
    media={
        "image": Image("jpeg/{split}/{image_name}.jpg"),
        "dicom": File("{split}/{image_name}.dcm"),
    },
    drop=["diagnosis", "benign_malignant"],  # they give the label away
    holdout=Holdout("patient_id"),
)

_FINDINGS = {"class_name": TEXT, "class_id": INTEGER, "rad_id": TEXT, **_CORNERS}
VINBIGDATA = Loader(
    train=Pipeline(Csv(), [Nest("image_id", _FINDINGS, scattered=True)]),
    test=sample_ids(),
    text=["image_id"],
    labels={"class_id": Classes()},
    targets=["class_name", *_CORNERS],
    media={"dicom": File("{split}/{image_id}.dicom")},
)
