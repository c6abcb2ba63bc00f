"""Rounding a score as the reference does, which decides the last digit of an exact half."""

import numpy as np

from mlebench_hub.catalog import Task

SCORE_DECIMALS = 5

# The reference calls `round` on what its metric returns. That is a Python float in these tasks, and
# a NumPy float in the others. Python rounds 0.003125 to 0.00313, and NumPy rounds it to 0.00312.
ROUNDED_BY_PYTHON = (
    "AI4Code",
    "cassava-leaf-disease-classification",
    "cdiscount-image-classification-challenge",
    "dog-breed-identification",
    "dogs-vs-cats-redux-kernels-edition",
    "inaturalist-2019-fgvc6",
    "iwildcam-2020-fgvc7",
    "kuzushiji-recognition",
    "leaf-classification",
    "lmsys-chatbot-arena",
    "ml2021spring-hw2",
    "movie-review-sentiment-analysis-kernels-only",
    "paddy-disease-classification",
    "predict-volcanic-eruptions-ingv-oe",
    "spaceship-titanic",
    "spooky-author-identification",
    "statoil-iceberg-classifier-challenge",
    "tabular-playground-series-dec-2021",
    "tensorflow-speech-recognition-challenge",
    "text-normalization-challenge-english-language",
    "text-normalization-challenge-russian-language",
    "tweet-sentiment-extraction",
)


def rounded(score: float, task: Task) -> float:
    if task.custom or task.id in ROUNDED_BY_PYTHON:
        score = round(float(score), SCORE_DECIMALS)
    else:
        score = float(np.round(np.float64(score), SCORE_DECIMALS))
    return score + 0.0  # or a rounding error could leave -0.0
