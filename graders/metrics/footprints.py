"""The area that two rectangles share. Each is four corners in turn, so arrays are (4, 2, pairs)."""

import numpy as np

from mlebench_hub.graders.metrics.arrays import Floats

# How far either method may move a point, as a share of the largest coordinate. Rounding moves it by
# less than 1e-14. GEOS snaps points together when an overlay fails, by at most 1e-8.
MAX_SHIFT = 2e-8


def exact_shared_areas(first: Floats, second: Floats) -> Floats:
    """By shapely, as in the reference. Its last bits decide an IoU that lies on a threshold."""
    import shapely

    polygons = shapely.polygons(np.moveaxis(np.stack([first, second]), -1, 1))
    return np.asarray(shapely.area(shapely.intersection(*polygons)))


def estimated_shared_areas(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """The areas many times sooner, and how far each can be from the exact one, or infinity.

    The shared polygon is convex and lies in `second`, so its outline is no longer than that of
    `second`. Moving each point by `shift` thus changes its area by at most `shift` times that
    length, plus a disc.
    """
    # In the frame of `second`, that rectangle reaches from -half to half along both axes.
    sides = second[[1, 3]] - second[0]
    halves = np.sqrt((sides**2).sum(axis=1)) / 2
    corners = ((first - second.mean(axis=0))[:, None] * sides).sum(axis=2) / (2 * halves)

    shift = MAX_SHIFT * np.maximum(np.abs(first), np.abs(second)).max(axis=(0, 1))
    margins = shift * 4 * halves.sum(axis=0) + np.pi * shift**2
    # Where outlines touch but for rounding, GEOS may err by more, and we must err with it.
    touches = (np.abs(np.abs(corners) - halves) < shift).any(axis=(0, 1))
    margins[touches & (first != second).any(axis=(0, 1))] = np.inf
    return _area_within(corners, halves), margins


def _area_within(corners: Floats, halves: Floats) -> Floats:
    """Pressing a polygon's outline into a box leaves an outline around the part that lay inside.

    A pressed edge bends only where it crosses the line of one of the box's sides.
    """
    edges = np.roll(corners, -1, axis=0) - corners
    with np.errstate(divide="ignore", invalid="ignore"):  # a parallel edge never crosses
        crossings = [np.fmin(np.fmax((side - corners) / edges, 0), 1) for side in (-halves, halves)]
    # Each edge enters and leaves the box's range of x and of y. These are the four in order.
    enters, leaves = np.minimum(*crossings), np.maximum(*crossings)
    middle = enters.max(axis=1), leaves.min(axis=1)
    bends = [enters.min(axis=1), np.minimum(*middle), np.maximum(*middle), leaves.max(axis=1)]
    steps = np.stack([np.zeros_like(bends[0]), *bends], axis=1)[:, :, None]
    points = np.minimum(np.maximum(corners[:, None] + steps * edges[:, None], -halves), halves)
    x, y = points.reshape(20, 2, -1).swapaxes(0, 1)
    rises = np.roll(y, -1, axis=0) - np.roll(y, 1, axis=0)
    return np.asarray(np.abs((x * rises).sum(axis=0)) / 2)
