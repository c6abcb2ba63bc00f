"""Metrics of numbers. Arrays are (rows,) or (rows, targets), and several targets are averaged."""

import numpy as np

from mlebench_hub.graders.metrics.arrays import Floats, Indices

EARTH_RADIUS_METRES = 6_371_000


def mae(truth: Floats, predicted: Floats) -> float:
    return float(np.abs(truth - predicted).mean())


def rmse(truth: Floats, predicted: Floats) -> float:
    return float(np.sqrt(np.mean((truth - predicted) ** 2, axis=0)).mean())


def rmsle(truth: Floats, predicted: Floats) -> float:
    return rmse(np.log1p(truth), np.log1p(predicted))


def pearson(truth: Floats, predicted: Floats) -> float:
    """The correlation of one target. It is NaN for a constant, a missing value or an infinity."""
    from scipy.stats import pearsonr

    if not np.isfinite(predicted).all():
        return np.nan
    return float(pearsonr(truth, predicted).statistic)


def laplace_log_likelihood(
    truth: Floats, predicted: Floats, sigma: Floats, *, min_sigma: float, max_error: float
) -> float:
    """The mean log density of the truth, under Laplace distributions with deviations `sigma`."""
    sigma = np.maximum(sigma, min_sigma)
    errors = np.minimum(np.abs(truth - predicted), max_error)
    return float(np.mean(-np.sqrt(2) * errors / sigma - np.log(np.sqrt(2) * sigma)))


def mean_log_error(errors: Floats, groups: Indices, floor: float = 0) -> float:
    """The mean log of each group's mean error, which can be -inf. Groups are numbered from 0."""
    means = np.bincount(groups, errors) / np.bincount(groups)
    with np.errstate(divide="ignore"):
        return float(np.log(np.maximum(means, floor)).mean())


def percentile_errors(errors: Floats, groups: Indices, percentiles: list[float]) -> Floats:
    """For each group, the mean of these percentiles of its errors, interpolated linearly."""
    ends = np.cumsum(np.bincount(groups))
    by_group = np.split(errors[np.argsort(groups)], ends[:-1])
    return np.array([np.percentile(group, percentiles).mean() for group in by_group])


def mean_angular_error(truth: Floats, predicted: Floats) -> float:
    """The mean angle between directions. Both arrays hold rows of (azimuth, zenith) in radians."""
    (true_azimuth, true_zenith), (azimuth, zenith) = truth.T, predicted.T
    in_plane = np.cos(true_azimuth) * np.cos(azimuth) + np.sin(true_azimuth) * np.sin(azimuth)
    cosines = np.sin(true_zenith) * np.sin(zenith) * in_plane + np.cos(true_zenith) * np.cos(zenith)
    return float(np.arccos(np.clip(cosines, -1, 1)).mean())


def haversine_distances(truth: Floats, predicted: Floats) -> Floats:
    """Metres along the surface. Both arrays hold rows of (latitude, longitude) in degrees."""
    true_latitude, true_longitude = np.radians(truth.T)
    latitude, longitude = np.radians(predicted.T)
    north_south = np.sin((latitude - true_latitude) / 2) ** 2
    east_west = np.sin((longitude - true_longitude) / 2) ** 2
    haversines = north_south + np.cos(true_latitude) * np.cos(latitude) * east_west
    return np.asarray(2 * EARTH_RADIUS_METRES * np.arcsin(np.sqrt(haversines)))
