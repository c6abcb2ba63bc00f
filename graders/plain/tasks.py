"""The tasks whose plain files need no pandas, by their code."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlebench_hub.graders.metrics.arrays import Indices
from mlebench_hub.graders.metrics.classification import accuracy, log_loss, quadratic_kappa, roc_auc
from mlebench_hub.graders.metrics.regression import mae, rmse
from mlebench_hub.graders.plain.rules import (
    BOOLEANS,
    SHARES,
    Columns,
    NotPlain,
    PlainNumbers,
    PlainTexts,
    classes,
    numbers,
)


def _air_going_in(steps: Columns) -> Indices:
    return np.flatnonzero(classes().read(steps["u_out"]) == 0)


def _measured_by_id(positions: Columns) -> Indices:
    order = np.from_dlpack(pc.sort_indices(positions["id_seqpos"])).astype(np.intp)
    return np.asarray(order[BOOLEANS.read(positions["keep"])[order] == 1])


def _equal_texts(truth: pa.Array, predicted: pa.Array) -> int:
    """The graders read every missing cell as `nan`, so two of them are equal."""
    both_missing = pc.and_(truth.is_null(), predicted.is_null())
    return int(pc.equal(truth, predicted).true_count + both_missing.true_count)


def _edits(truth: pa.Array, predicted: pa.Array) -> int:
    from mlebench_hub.graders.metrics.edit_distance import edit_distances  # loads rapidfuzz

    if truth.null_count or predicted.null_count:
        raise NotPlain
    return int(edit_distances(truth.to_pylist(), predicted.to_pylist()).sum())


PLAIN: dict[str, PlainNumbers | PlainTexts] = {
    "biomedical.bms_molecules": PlainTexts("image_id,InChI", _edits, batch_rows=2_000),
    "biomedical.covid_vaccine": PlainNumbers(
        "id_seqpos,reactivity,deg_Mg_pH10,deg_pH10,deg_Mg_50C,deg_50C",
        numbers(),
        rmse,
        targets=["reactivity", "deg_Mg_pH10", "deg_Mg_50C"],
        scored=_measured_by_id,
        answer_columns=["keep"],
        any_order=False,
    ),
    "biomedical.histopathology": PlainNumbers("id,label", SHARES, roc_auc),
    "biomedical.rsna_brain": PlainNumbers("BraTS21ID,MGMT_value", SHARES, roc_auc),
    "biomedical.siim_melanoma": PlainNumbers("image_name,target", SHARES, roc_auc),
    "images.aerial_cactus": PlainNumbers("id,has_cactus", SHARES, roc_auc),
    "images.aptos_blindness": PlainNumbers("id_code,diagnosis", classes(0, 4), quadratic_kappa),
    "images.cassava": PlainNumbers("image_id,label", classes(), accuracy),
    "images.cdiscount": PlainNumbers("_id,category_id", classes(), accuracy),
    "images.dogs_vs_cats": PlainNumbers("id,label", SHARES, log_loss),
    "images.invasive_species": PlainNumbers("name,invasive", SHARES, roc_auc),
    "images.iwildcam_2020": PlainNumbers("Id,Category", classes(), accuracy),
    "images.petfinder": PlainNumbers("Id,Pawpularity", numbers(1, 100), rmse),
    "images.plant_pathology_2020": PlainNumbers(
        "image_id,healthy,multiple_diseases,rust,scab", numbers(), roc_auc
    ),
    "images.statoil_iceberg": PlainNumbers("id,is_iceberg", SHARES, log_loss),
    "scenes.denoising": PlainNumbers("id,value", numbers(), rmse),
    "signals.mlsp_birds": PlainNumbers("Id,Probability", SHARES, roc_auc),
    "signals.phonemes": PlainNumbers("Id,ClassId", classes(), accuracy),
    "signals.right_whale": PlainNumbers("clip,probability", SHARES, roc_auc),
    "signals.seti": PlainNumbers("id,target", SHARES, roc_auc),
    "tabular.playground_dec_2021": PlainNumbers("Id,Cover_Type", classes(), accuracy),
    "tabular.playground_may_2022": PlainNumbers("id,target", SHARES, roc_auc),
    "tabular.playground_s3e18": PlainNumbers("id,EC1,EC2", numbers(), roc_auc),
    "tabular.spaceship_titanic": PlainNumbers("PassengerId,Transported", BOOLEANS, accuracy),
    "tabular.ventilator": PlainNumbers(
        "id,pressure", numbers(), mae, scored=_air_going_in, answer_columns=["u_out"]
    ),
    "text.essay_scoring": PlainNumbers("essay_id,score", classes(1, 6), quadratic_kappa),
    "text.movie_reviews": PlainNumbers("PhraseId,Sentiment", classes(), accuracy),
    "text.normalization_english": PlainTexts("id,after", _equal_texts, batch_rows=100_000),
    "text.normalization_russian": PlainTexts("id,after", _equal_texts, batch_rows=100_000),
    "text.pizza": PlainNumbers("request_id,requester_received_pizza", SHARES, roc_auc),
}
