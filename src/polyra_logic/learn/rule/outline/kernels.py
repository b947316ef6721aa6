"""The depth of many points in many pieces. Points come as columns."""

import numpy as np

from polyra_geom.core.arrays import Floats, Ints
from polyra_geom.core.jit import kernel, larger
from polyra_geom.core.primitives import TILE, project


@kernel
def least_depths(points: Floats, A: Floats, b: Floats, spans: Ints) -> Floats:
    """How far each point lies outside the nearest of the polytopes `A[start:stop] @ x <= b`."""
    n = points.shape[1]
    least, work = np.empty(n), np.empty((2, TILE))
    along, depth = work[0], work[1]
    for start in range(0, n, TILE):
        count, out = min(TILE, n - start), least[start:]
        for i in range(count):
            out[i] = np.inf
        for polytope in range(len(spans)):
            for i in range(count):
                depth[i] = -np.inf
            for facet in range(spans[polytope, 0], spans[polytope, 1]):
                project(points, start, count, A[facet], along)
                for i in range(count):
                    depth[i] = larger(depth[i], along[i] - b[facet])
            for i in range(count):
                out[i] = -larger(-out[i], -depth[i])
    return least
