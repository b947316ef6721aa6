"""Slabs that leave some rows out: by a quantile, or by seeing only a sample."""

import numpy as np

from polyra_geom.core.arrays import Floats, Ints
from polyra_geom.core.jit import helper, kernel
from polyra_geom.core.primitives import chance, project, unsigned

_TILE = 512  # points at a time; both buffers together take 8 KiB of the L1 cache


@helper
def _select(values: Floats, start: int, stop: int, place: int) -> float:
    """Put the value that belongs at `place` there, with lesser ones before and greater after."""
    while stop - start > 1:
        pivot, front = values[(start + stop + place) // 3], unsigned(start)
        for i in range(unsigned(start), unsigned(stop)):
            value = values[i]
            values[i], values[front] = values[front], value
            front += unsigned(value < pivot)
        if place < front:
            stop = int(np.int64(front))
            continue
        for i in range(front, unsigned(stop)):
            value = values[i]
            values[i], values[front] = values[front], value
            front += unsigned(value <= pivot)
        if place < front:
            break
        start = int(np.int64(front))
    return float(values[place])


@kernel
def trimmed_slabs(
    points: Floats,
    normals: Floats,
    bounds: Floats,
    probes: Floats,
    floors: Floats,
    keys: Ints,
    quantile: float,
    subsample: float,
    edges: Floats,
    need: Floats,
) -> None:
    """Fill `edges[member, probe]` with a slab's ends, and raise each row's `need`.

    A row's need is the share of the slab's width, at least `floors`, by which the slab would have
    to grow to hold the row, had the row not been there.
    """
    n = points.shape[1]
    along, met = np.empty(_TILE), np.empty(_TILE, np.int64)
    values, rows = np.empty((probes.shape[1], n + 1)), np.empty(n + 1, np.int64)
    seen, scratch = np.empty(n, np.bool_), np.empty(n + 1)
    for member in range(len(bounds)):
        count = 0
        for start in range(0, n, _TILE):
            size, first = min(_TILE, n - start), count
            for i in range(size):
                met[i] = 1
            for k in range(bounds.shape[1]):
                project(points, start, size, normals[member, k], along)
                limit = bounds[member, k]
                for i in range(size):
                    met[i] &= along[i] <= limit
            for i in range(size):
                rows[unsigned(count)] = start + i
                count += met[i]
            for p in range(probes.shape[1]):
                project(points, start, size, probes[member, p], along)
                for at in range(unsigned(first), unsigned(count)):
                    values[p, at] = along[unsigned(rows[at] - start)]
        for i in range(count):
            seen[i] = subsample == 0 or chance(keys[member], rows[i]) >= subsample
        seen[keys[member] % count] = True
        for p in range(probes.shape[1]):
            size = 0
            for i in range(count):
                scratch[unsigned(size)] = values[p, i]
                size += seen[i]
            cut = int(quantile * (size - 1))
            inner = min(cut + 1, size - 1)
            next_low = _select(scratch, 0, size, inner)
            low = _select(scratch, 0, inner + 1, cut)
            next_high = _select(scratch, 0, size, size - 1 - inner)
            high = _select(scratch, size - 1 - inner, size, size - 1 - cut)
            edges[member, p, 0], edges[member, p, 1] = low, high
            for i in range(count):
                value = values[p, i]
                if value <= low or value >= high:
                    bottom = next_low if seen[i] and value <= low else low
                    top = next_high if seen[i] and value >= high else high
                    beyond = max(bottom - value, value - top)
                    need[rows[i]] = max(
                        need[rows[i]], beyond / max(top - bottom, floors[member, p])
                    )
