"""The compiled search for nearest points. Points lie in regions, and a query looks only into those nearest to it."""

from typing import NamedTuple

import numpy as np

from cytokey.engine import vectors
from cytokey.engine.threads import kernel
from cytokey.engine.vectors import AXES_AT_ONCE, LANES, WIDTH, at_most, count_below, lowest_bit, square_distances

_FAR = np.float32(1e17)
"""Where padding lies. Squared and summed over the axes, it is still a float32."""

_BEYOND_ALL = np.iinfo(np.int32).max


class Regions(NamedTuple):
    """Points, region after region, in tiles of `WIDTH`."""

    tiles: np.ndarray
    """A row for each axis of each tile."""

    starts: np.ndarray
    """By region, and one more: its first place."""

    numbers: np.ndarray
    """By place: the number of the point, or -1 for padding."""

    @classmethod
    def of(cls, points: np.ndarray, region: np.ndarray | None = None, n_regions: int = 1) -> "Regions":
        region = np.zeros(len(points), np.intp) if region is None else region
        order, sizes = np.argsort(region, kind="stable"), np.bincount(region, minlength=n_regions)
        starts = np.append(0, np.cumsum(sizes + -sizes % WIDTH))
        numbers = np.full(starts[-1], -1, np.int32)
        numbers[np.arange(len(order)) + (starts[:-1] - np.cumsum(sizes) + sizes)[region[order]]] = order
        places = np.vstack([points := _padded(points), np.full(points.shape[1], _FAR)])[numbers]
        tiles = vectors.zeros(places.size // WIDTH, WIDTH)
        tiles[:] = places.reshape(-1, WIDTH, points.shape[1]).transpose(0, 2, 1).reshape(tiles.shape)
        return cls(tiles, starts.astype(np.uint64), numbers)

    def nearest(
        self, queries: np.ndarray, n_nearest: int, searched: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of each query's nearest points in its `searched` regions, or -1, and their squared distances."""
        searched = np.zeros((len(queries), 1), np.int32) if searched is None else searched
        found = np.full((len(queries), n_nearest), -1, np.int32)
        distances = np.full(found.shape, np.inf, np.float32)
        n_lanes = n_nearest + n_nearest // 2 + -(n_nearest + n_nearest // 2) % LANES
        scratch = vectors.zeros(6, int(np.diff(self.starts).max()) * searched.shape[1] + 2 * n_lanes).view(np.int32)
        # Queries of one region come together, while its points are in the cache.
        order = np.argsort(searched[:, 0].astype(np.int16), kind="stable")
        results = found, distances.view(np.int32)
        _search(_padded(queries), order, searched, *self, n_lanes, scratch, *results)
        return found, distances


def _padded(points: np.ndarray) -> np.ndarray:
    points = np.ascontiguousarray(points, np.float32)
    return np.pad(points, ((0, 0), (0, extra))) if (extra := -points.shape[1] % AXES_AT_ONCE) else points


@kernel
def _search(
    queries: np.ndarray,
    order: np.ndarray,
    searched: np.ndarray,
    tiles: np.ndarray,
    starts: np.ndarray,
    numbers: np.ndarray,
    n_lanes: int,
    scratch: np.ndarray,
    found: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Squares are held as `keys`: as integers, such floats keep their order, and compare faster."""
    keys, firsts, lows, ranks = scratch[0], scratch[1], scratch[2], scratch[3]
    passed, passed_names = scratch[4], scratch[5]
    n_nearest, lanes, width = found.shape[1], np.uint64(n_lanes), np.uint64(WIDTH)
    for row in order:
        n_seen = np.uint64(0)
        for region in searched[row]:
            for first in range(starts[region], starts[region + 1], width):
                square_distances(queries, row, tiles, np.intp(first // width), keys, np.intp(n_seen))
                firsts[n_seen // width] = first
                n_seen += width

        # Sorting would branch at random. So the points are dealt into lanes, whose lowest give a bound that few pass.
        for lane in range(lanes):
            lows[lane] = keys[n_seen + lane] = _BEYOND_ALL
        for first in range(np.uint64(0), n_seen, lanes):
            for lane in range(lanes):
                lows[lane] = min(lows[lane], keys[first + lane])
        for first in range(np.uint64(0), lanes, np.uint64(LANES)):
            count_below(lows, lanes, first, ranks)
        bound = np.int32(0)
        for lane in range(lanes):
            bound = max(bound, np.int32(lows[lane] * (ranks[lane] < n_nearest)))
        n_passed = np.uint64(0)
        bound -= np.int32(bound == _BEYOND_ALL)  # Where the points are too few, the filling must not pass.
        for first in range(np.uint64(0), n_seen, np.uint64(LANES)):
            bits = at_most(keys, np.intp(first), np.int32(bound))
            while bits:
                point, bits = first + lowest_bit(bits), bits & (bits - np.uint64(1))
                place = np.uint64(firsts[point // width]) + point % width
                passed[n_passed], passed_names[n_passed] = keys[point], numbers[place]
                n_passed += np.uint64(1)
        for first in range(np.uint64(0), n_passed, np.uint64(LANES)):
            count_below(passed, n_passed, first, ranks)
        for one in range(n_passed):
            rank = ranks[one]
            while rank < n_nearest and found[row, rank] >= 0:  # A tie.
                rank += 1
            if rank < n_nearest:
                found[row, rank], distances[row, rank] = passed_names[one], passed[one]
