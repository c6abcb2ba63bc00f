"""Metrics of times to an event, some of which are censored."""

import numpy as np

from mlebench_hub.graders.metrics.arrays import Floats, Indices


def concordance_index(truth: Floats, risks: Floats) -> float:
    """Harrell's C: the share of comparable pairs in which the earlier event has the higher risk.

    `truth` holds rows of (time, event). An event is comparable with each later time, and with a row
    that is censored at the same time. Equal risks count half. NaN if no pair is comparable.
    """
    times, is_event = truth[:, 0], truth[:, 1] == 1
    moments = 2 * np.unique(times, return_inverse=True)[1] + ~is_event
    order = np.argsort(moments)
    ranks = np.unique(risks, return_inverse=True)[1]
    starts = np.searchsorted(moments[order], moments[is_event], side="right")
    pairs = int((len(times) - starts).sum())
    lower, equal = _count_from(ranks[order], starts, ranks[is_event])
    return (lower + equal / 2) / pairs if pairs else np.nan


def _count_from(ranks: Indices, starts: Indices, limits: Indices) -> tuple[int, int]:
    """Over all `i`, how many of `ranks[starts[i]:]` are below `limits[i]`, and how many equal it.

    This is a wavelet matrix. Each pass narrows every range to the ranks that share one more bit
    with its limit, so n rows take n log n steps.
    """
    lower, ranges = 0, np.stack([starts, np.full(len(starts), len(ranks))])
    for bit in reversed(range(int(ranks.max()).bit_length())):
        is_zero, limit_has_one = (ranks >> bit) & 1 == 0, (limits >> bit) & 1 == 1
        zeros_before = np.append(0, np.cumsum(is_zero))
        zeros = zeros_before[ranges]
        lower += int((zeros[1] - zeros[0])[limit_has_one].sum())
        ranges = np.where(limit_has_one, zeros_before[-1] + ranges - zeros, zeros)
        ranks = np.concatenate([ranks[is_zero], ranks[~is_zero]])
    return lower, int((ranges[1] - ranges[0]).sum())
