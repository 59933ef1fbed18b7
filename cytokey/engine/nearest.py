"""The compiled search for nearest points. Points lie in regions, and a query looks only into those nearest to it."""

from typing import NamedTuple

import numpy as np

from cytokey.engine.threads import kernel

# Points, axes and ranks are padded to multiples of these, so that their loops are vector instructions throughout.
_VECTOR, _AXES_AT_ONCE, _LANES = 8, 8, 32

_FAR = np.float32(1e17)
"""Where padding lies. Squared and summed over the axes, it is still a float32."""

_BEYOND_ALL = np.iinfo(np.int32).max


class Regions(NamedTuple):
    """Points, region after region. Within a region, each axis has a row of all its points."""

    values: np.ndarray

    starts: np.ndarray
    """By region, and one more: its first place."""

    numbers: np.ndarray
    """By place: the number of the point, or -1 for padding."""

    @classmethod
    def of(cls, points: np.ndarray, region: np.ndarray | None = None, n_regions: int = 1) -> "Regions":
        region = np.zeros(len(points), np.intp) if region is None else region
        order, sizes = np.argsort(region, kind="stable"), np.bincount(region, minlength=n_regions)
        starts = np.append(0, np.cumsum(sizes + -sizes % _VECTOR))
        numbers = np.full(starts[-1], -1, np.int32)
        numbers[np.arange(len(order)) + (starts[:-1] - np.cumsum(sizes) + sizes)[region[order]]] = order
        places = np.vstack([points := _padded(points), np.full(points.shape[1], _FAR)])[numbers]
        values = np.concatenate([part.T.ravel() for part in np.split(places, starts[1:-1])])
        return cls(values, starts.astype(np.uint64), numbers)

    def nearest(
        self, queries: np.ndarray, n_nearest: int, searched: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of each query's nearest points in its `searched` regions, or -1, and their squared distances."""
        searched = np.zeros((len(queries), 1), np.int32) if searched is None else searched
        found = np.full((len(queries), n_nearest), -1, np.int32)
        distances = np.full(found.shape, np.inf, np.float32)
        n_lanes = n_nearest + n_nearest // 2 + -(n_nearest + n_nearest // 2) % _LANES
        scratch = np.empty((6, int(np.diff(self.starts).max()) * searched.shape[1] + 2 * n_lanes), np.int32)
        # Queries of one region come together, while its points are in the cache.
        order = np.argsort(searched[:, 0].astype(np.int16), kind="stable")
        results = found, distances.view(np.int32)
        _search(_padded(queries), order, searched, *self, n_lanes, scratch[0].view(np.float32), scratch, *results)
        return found, distances


def _padded(points: np.ndarray) -> np.ndarray:
    points = np.ascontiguousarray(points, np.float32)
    return np.pad(points, ((0, 0), (0, extra))) if (extra := -points.shape[1] % _AXES_AT_ONCE) else points


@kernel
def _search(
    queries: np.ndarray,
    order: np.ndarray,
    searched: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    numbers: np.ndarray,
    n_lanes: int,
    squares: np.ndarray,
    scratch: np.ndarray,
    found: np.ndarray,
    distances: np.ndarray,
) -> None:
    """`squares` is the first row of `scratch`. As integers, such floats keep their order, and compare faster."""
    keys, names, lows, ranks = scratch[0], scratch[1], scratch[2], scratch[3]
    passed, passed_names = scratch[4], scratch[5]
    n_axes, n_nearest, lanes = np.uint64(queries.shape[1]), found.shape[1], np.uint64(n_lanes)
    for row in order:
        query, n_seen = queries[row], np.uint64(0)
        for region in searched[row]:
            start, size = starts[region], starts[region + 1] - starts[region]
            for point in range(size):
                squares[n_seen + point], names[n_seen + point] = 0, numbers[start + point]
            for first in range(np.uint64(0), n_axes, np.uint64(_AXES_AT_ONCE)):
                block = start * n_axes + first * size
                for point in range(size):
                    total = squares[n_seen + point]
                    for axis in range(np.uint64(_AXES_AT_ONCE)):
                        gap = values[block + axis * size + point] - query[first + axis]
                        total += gap * gap
                    squares[n_seen + point] = total
            n_seen += size

        # Sorting would branch at random. So the points are dealt into lanes, whose lowest give a bound that few pass.
        for lane in range(lanes):
            lows[lane] = keys[n_seen + lane] = _BEYOND_ALL
        for first in range(np.uint64(0), n_seen, lanes):
            for lane in range(lanes):
                lows[lane] = min(lows[lane], keys[first + lane])
        _rank(lows, lanes, ranks)
        bound = np.int32(0)
        for lane in range(lanes):
            bound = max(bound, np.int32(lows[lane] * (ranks[lane] < n_nearest)))
        n_passed = np.uint64(0)
        for point in range(n_seen):
            passed_names[n_passed] = point
            n_passed += np.uint64(keys[point] <= bound)
        for one in range(n_passed):
            passed[one] = keys[np.uint32(passed_names[one])]
        _rank(passed, n_passed, ranks)
        for one in range(n_passed):
            rank = ranks[one]
            while rank < n_nearest and found[row, rank] >= 0:  # A tie.
                rank += 1
            if rank < n_nearest:
                found[row, rank], distances[row, rank] = names[np.uint32(passed_names[one])], passed[one]


@kernel
def _rank(values: np.ndarray, n_values: np.uint64, ranks: np.ndarray) -> None:
    """How many of the first values are below each. Both arrays have room for a multiple of `_LANES`."""
    room = (n_values + np.uint64(_LANES - 1)) // np.uint64(_LANES) * np.uint64(_LANES)
    for one in range(room):
        ranks[one] = 0
    for other in range(n_values):
        value = values[other]
        for one in range(room):
            ranks[one] += np.int32(value < values[one])
