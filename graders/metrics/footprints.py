"""The area that two rectangles share. Each is four corners in turn, so arrays are (pairs, 4, 2)."""

import numpy as np

from mlebench_hub.graders.metrics.arrays import Floats

# How far either method may move a point, as a share of the largest coordinate. Rounding moves it by
# less than 1e-14. GEOS snaps points together when an overlay fails, by at most 1e-8.
MAX_SHIFT = 2e-8


def exact_shared_areas(first: Floats, second: Floats) -> Floats:
    """By shapely, as in the reference. Its last bits decide an IoU that lies on a threshold."""
    import shapely

    return np.asarray(shapely.area(shapely.intersection(*shapely.polygons([first, second]))))


def estimated_shared_areas(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """The areas many times sooner, and how far each can be from the exact one, or infinity.

    The shared polygon is convex and lies in `second`, so its outline is no longer than that of
    `second`. Moving each point by `shift` thus changes its area by at most `shift` times that
    length, plus a disc.
    """
    # In the frame of `second`, that rectangle reaches from -half to half along both axes.
    sides = np.stack([second[:, 1] - second[:, 0], second[:, 3] - second[:, 0]], axis=1)
    halves = np.linalg.norm(sides, axis=2)[:, None] / 2
    corners = (first - second.mean(axis=1, keepdims=True)) @ sides.swapaxes(1, 2) / (2 * halves)

    shift = MAX_SHIFT * np.maximum(np.abs(first), np.abs(second)).max(axis=(1, 2))
    margins = shift * 4 * halves.sum(axis=(1, 2)) + np.pi * shift**2
    # Where outlines touch but for rounding, GEOS may err by more, and we must err with it.
    touches = (np.abs(np.abs(corners) - halves) < shift[:, None, None]).any(axis=(1, 2))
    margins[touches & (first != second).any(axis=(1, 2))] = np.inf
    return _area_within(corners, halves), margins


def _area_within(corners: Floats, halves: Floats) -> Floats:
    """Pressing a polygon's outline into a box leaves an outline around the part that lay inside.

    A pressed edge bends only where it crosses the line of one of the box's sides.
    """
    edges = np.roll(corners, -1, axis=1) - corners
    with np.errstate(divide="ignore", invalid="ignore"):  # a parallel edge never crosses
        crossings = np.concatenate([(side - corners) / edges for side in (-halves, halves)], axis=2)
    bends = np.zeros((len(corners), 4, 5))  # each edge's start, and then its crossings in order
    bends[:, :, 1:] = np.sort(np.fmin(np.fmax(crossings, 0), 1), axis=2)

    def pressed(axis: int) -> Floats:
        start, edge, half = (values[:, :, axis, None] for values in (corners, edges, halves))
        return np.asarray(np.clip(start + bends * edge, -half, half)).reshape(-1, 20)

    x, y = pressed(0), pressed(1)
    doubled = np.einsum("ij,ij->i", x, np.roll(y, -1, axis=1) - np.roll(y, 1, axis=1))
    return np.asarray(np.abs(doubled) / 2)
