"""Sums over rays from a point inside a polytope. A ray's *gauge* is 1 over the length inside."""

import numpy as np

from polyra_geom.arrays import Floats, Ints
from polyra_geom.kernels.jit import kernel, larger


@kernel
def two_nearest(gauges: Floats, first: Floats, second: Floats, facet: Ints) -> None:
    """For each ray (column), the gauges of the first two facets that it crosses, and the first."""
    for i in range(len(first)):
        first[i], second[i], facet[i] = 0.0, 0.0, 0
    for s in range(len(gauges)):
        gauge = gauges[s]
        for i in range(len(first)):
            second[i] = larger(second[i], min(first[i], gauge[i]))
            facet[i] += (s - facet[i]) * (gauge[i] > first[i])
            first[i] = larger(first[i], gauge[i])


@kernel
def cone_volumes(gauge: Floats, other: Floats, dimension: int) -> Floats:
    """The volume that each ray stands for, when the nearer of two gauges ends it."""
    length, volume = np.empty(len(gauge)), np.empty(len(gauge))
    for i in range(len(gauge)):
        length[i] = volume[i] = 1 / larger(larger(gauge[i], other[i]), 1e-9)
    for _ in range(dimension - 1):
        for i in range(len(gauge)):
            volume[i] *= length[i]
    return volume
