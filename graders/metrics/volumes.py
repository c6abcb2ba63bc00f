"""The Hausdorff distance between stacks of masks, found from their runs and not their voxels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlebench_hub.formats.run_lengths import Integers, Runs
from mlebench_hub.graders.metrics.arrays import Floats

# Volumes meet on one grid of (slice, column, row), so large that none touches its far sides.
_SIDE = 1 << 20
_GRID = (_SIDE, _SIDE, _SIDE)
_STEPS_TO_NEIGHBOURS = (1, -1, _SIDE, -_SIDE, _SIDE**2, -(_SIDE**2))


@dataclass(frozen=True)
class Volume:
    shape: tuple[int, int, int]  # slices, columns, rows
    voxels: Runs  # counted down each column, then across each slice

    @classmethod
    def stack(cls, slices: Sequence[Sequence[Runs]], width: int, height: int) -> "Volume":
        """Each slice is the union of its masks."""
        masks = [
            _shifted(mask, position * width * height)
            for position, masks in enumerate(slices)
            for mask in masks
            if len(mask.starts)
        ]
        return cls((len(slices), width, height), _covered(masks, times=1))

    def along_rows(self) -> "Volume":
        """The same runs counted along each row. The result is transposed, which keeps distances."""
        slices, width, height = self.shape
        return Volume((slices, height, width), self.voxels)


def hausdorff_distance(truth: Volume, predicted: Volume) -> float:
    """The distance between two non-empty volumes, scaled so that the true one is the unit cube."""
    first, second = _on_grid(truth), _on_grid(predicted)
    extent = np.array(truth.shape, dtype=np.float64)
    distance = _farthest(_without(first, second), second, extent, at_least=0.0)
    return _farthest(_without(second, first), first, extent, at_least=distance)


def _farthest(runs: Runs, target: Runs, extent: Floats, at_least: float) -> float:
    """The largest distance to `target` from a voxel of `runs`, which lie outside it."""
    from scipy.spatial import KDTree

    if not len(runs.starts):
        return at_least
    # From outside, the nearest voxel is always one of the surface.
    surface = _points(_voxels(_surface(target)), extent)
    tree = KDTree(surface, balanced_tree=False, compact_nodes=False)
    runs, farthest = _outlying(runs, tree, extent, at_least)

    # No voxel of a run is farther than its middle plus half its length. So measure the middles,
    # and go on with the halves of only those runs that could still hold the farthest voxel.
    starts, stops = runs.starts, runs.stops
    while len(starts):
        middles = starts + (stops - starts) // 2
        distances = tree.query(_points(middles, extent))[0]
        farthest = max(farthest, float(np.max(distances)))
        starts, stops = np.concatenate([starts, middles + 1]), np.concatenate([middles, stops])
        bounds = np.tile(distances, 2) + (stops - starts) / extent[-1]
        is_open = (starts < stops) & (bounds > farthest)
        starts, stops = starts[is_open], stops[is_open]
    return farthest


def _outlying(runs: Runs, tree: Any, extent: Floats, farthest: float) -> tuple[Runs, float]:
    """The runs that could still beat `farthest`, and that distance so far.

    Searching the tree from far away is slow. But no voxel of a run is farther from a given point of
    the tree than both its ends are, so a few such points rule out most of a scattered mask.
    """
    bounds, idle_rounds = np.full(len(runs.starts), np.inf), 0
    ends = _points(np.concatenate([runs.starts, runs.stops - 1]), extent).reshape(2, -1, 3)
    while len(bounds) and idle_rounds < 3:
        distances, nearest = tree.query(ends[:, bounds.argmax()])
        farthest = max(farthest, float(distances.max()))
        offsets = ends - tree.data[nearest[distances.argmax()]]
        bounds = np.minimum(bounds, np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets).max(axis=0)))
        is_open = bounds > farthest
        idle_rounds += is_open.mean() > 0.75
        runs = Runs(runs.starts[is_open], runs.stops[is_open])
        ends, bounds = ends[:, is_open], bounds[is_open]
    return runs, farthest


def _on_grid(volume: Volume) -> Runs:
    """The volume's runs on the common grid, cut so that each stays within one column."""
    _, width, height = volume.shape
    starts, stops = volume.voxels.starts, volume.voxels.stops
    spans = Runs(starts // height, (stops - 1) // height + 1)
    columns, counts = _voxels(spans), spans.stops - spans.starts
    tops = (columns // width * _SIDE + columns % width) * _SIDE
    return Runs(
        tops + np.maximum(starts.repeat(counts) - columns * height, 0),
        tops + np.minimum(stops.repeat(counts) - columns * height, height),
    )


def _surface(runs: Runs) -> Runs:
    inside = runs
    for step in _STEPS_TO_NEIGHBOURS:  # one by one, in a third of the memory
        inside = _covered([inside, _shifted(runs, step)], times=2)
    return _without(runs, inside)


def _without(runs: Runs, removed: Runs) -> Runs:
    limits = np.iinfo(np.int64)
    gaps = Runs(np.append(limits.min, removed.stops), np.append(removed.starts, limits.max))
    return _covered([runs, gaps], times=2)


def _covered(masks: Sequence[Runs], times: int) -> Runs:
    """The voxels that lie in at least `times` of the masks: their union for 1, and so on."""
    if not masks:
        return Runs(np.empty(0, np.int64), np.empty(0, np.int64))
    edges = np.concatenate([mask.stops for mask in masks] + [mask.starts for mask in masks])
    order = np.argsort(edges, kind="stable")  # where runs touch, the stop comes first
    depths = np.cumsum(np.where(order < len(edges) // 2, -1, 1))
    changes = edges[order][np.diff(depths >= times, prepend=False)]
    return Runs(changes[::2], changes[1::2])


def _shifted(runs: Runs, step: int) -> Runs:
    return Runs(runs.starts + step, runs.stops + step)


def _voxels(runs: Runs) -> Integers:
    lengths = runs.stops - runs.starts
    return np.arange(runs.area) + np.repeat(runs.stops - np.cumsum(lengths), lengths)


def _points(voxels: Integers, extent: Floats) -> Floats:
    return np.column_stack(np.unravel_index(voxels, _GRID)) / extent
