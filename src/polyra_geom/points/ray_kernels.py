"""Sums over rays from a point inside a polytope. A ray's *gauge* is 1 over the length inside.

`rays` has a ray in each column, and facets are `polar @ x <= 1`. For the first two facets that each
ray crosses, `gauges` and `facets` have a row each; a ray that crosses none has a gauge of 0.
"""

import numpy as np

from polyra_geom.core.arrays import Floats, Ints, Singles
from polyra_geom.core.jit import helper, kernel, larger
from polyra_geom.core.primitives import TILE, project, unsigned
from polyra_geom.core.tolerance import ACCURACY


@kernel
def cast(rays: Singles, polar: Singles, changed: int, gauges: Singles, facets: Ints) -> None:
    """Fill in `gauges` and `facets`, or mend them after one facet has `changed`."""
    d, n = rays.shape
    stale, count = np.empty(n + 1, np.int32), 0
    tile, work = np.empty((d, TILE), np.float32), np.empty((3, TILE), np.float32)
    gauge, first, second, found = work[0], work[1], work[2], np.empty((2, TILE), np.int32)
    for start in range(0, n * (changed >= 0), TILE):
        project(rays, start, TILE, polar[changed], gauge)
        for i in range(TILE):
            at = unsigned(start + i)
            crossed = (facets[0, at] == changed) | (facets[1, at] == changed)
            found[0, i] = crossed | (gauge[i] > gauges[1, at])
        for i in range(TILE):
            stale[unsigned(count)] = start + i
            count += found[0, i]
    for i in range(n * (changed < 0)):
        stale[i], count = i, n
    for start in range(0, count, TILE):
        size, some = min(TILE, count - start), stale[start:]
        for j in range(d):
            for i in range(size):
                tile[j, i] = rays[j, unsigned(some[i])]
        for i in range(size):
            first[i] = second[i] = found[0, i] = found[1, i] = 0
        for facet in range(len(polar)):
            project(tile, 0, size, polar[facet], gauge)
            for i in range(size):
                near = np.int32(facet) if gauge[i] > first[i] else found[0, i]
                other = np.int32(found[0, i] + facet - near)
                found[1, i] += np.int32(other - found[1, i]) * np.int32(gauge[i] > second[i])
                found[0, i] = near
                second[i] = larger(second[i], min(first[i], gauge[i]))
                first[i] = larger(first[i], gauge[i])
        for i in range(size):
            at = unsigned(some[i])
            gauges[0, at], gauges[1, at] = first[i], second[i]
            facets[0, at], facets[1, at] = found[0, i], found[1, i]


@kernel
def cone_volumes(gauge: Singles, dimension: int) -> Floats:
    """The volume that each ray stands for: its length to the power of the dimension."""
    volume, power = np.empty(len(gauge)), np.empty(TILE)
    for start in range(0, len(gauge), TILE):
        some, out, left = gauge[start : start + TILE], volume[start:], dimension
        for i in range(len(some)):
            power[i], out[i] = np.float32(1) / larger(some[i], np.float32(ACCURACY)), 1.0
        while left:
            for i in range(len(some) * (left & 1)):
                out[i] *= power[i]
            left >>= 1
            for i in range(len(some) * (left > 0)):
                power[i] *= power[i]
    return volume


@kernel
def turn_facets(
    points: Floats,
    cell: Floats,
    frame: Floats,
    normals: Floats,
    places: Ints,
    credits: Floats,
    rays: Singles,
    polar: Singles,
    gauges: Singles,
    facets: Ints,
) -> Floats:
    """Try each normal, touching the points, in the place of a facet; at -1, as one more.

    A facet takes the first normal that raises the log of the volume by less than its credit.
    Returns, for each normal, that rise (infinite if it was not tried) and its reach.
    """
    (d, n), count = rays.shape, points.shape[1]
    found, along = np.empty((2, len(normals))), np.empty(TILE)
    gauge, added = np.empty(n, np.float32), np.empty(d, np.float32)
    volume, turned = _total(cone_volumes(gauges[0], d), along), -1
    for trial in range(len(normals)):
        normal, place, reach = normals[trial], places[trial], -np.inf
        found[0, trial] = np.inf
        if place == turned >= 0:
            continue
        for start in range(0, count, TILE):
            project(points, start, min(TILE, count - start), normal, along)
            for i in range(min(TILE, count - start)):
                reach = larger(reach, along[i])
        room = reach
        for j in range(d):
            room += abs(normal[j]) * cell[j]
        project(frame, 0, d, normal, along)
        for j in range(d):
            added[j] = along[j] / room
        project(rays, 0, n, added, gauge)
        for i in range(n):
            first, second = gauges[0, i], gauges[1, i]
            gauge[i] = larger(gauge[i], second if facets[0, i] == place else first)
        changed = _total(cone_volumes(gauge, d), along)
        found[0, trial], found[1, trial] = np.log(changed / volume), reach
        if found[0, trial] < credits[trial]:
            for j in range(d):
                polar[place, j] = added[j]
            cast(rays, polar, place, gauges, facets)
            volume, turned = changed, place
    return found


@helper
def _total(values: Floats, partial: Floats) -> float:
    """The sum of whole tiles of values, in an order that vectorises."""
    for i in range(32):
        partial[i] = 0.0
    for start in range(0, len(values), 32):
        for i in range(32):
            partial[i] += values[unsigned(start + i)]
    total = 0.0
    for i in range(32):
        total += partial[i]
    return total


@kernel
def facet_middles(rays: Singles, weights: Floats, gauge: Singles, facet: Ints, out: Floats) -> None:
    """Add each ray's end, by its weight, to the row of its facet."""
    for i in range(len(weights)):
        factor, row = weights[i] / larger(gauge[i], ACCURACY), unsigned(facet[i])
        for j in range(len(rays)):
            out[row, j] += factor * rays[j, i]
