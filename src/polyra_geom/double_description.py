"""Corners by Motzkin's double description method, which suits degenerate polyhedra.

Qhull is faster on others, but cannot be stopped, and triangulates each degenerate corner.
"""

import numpy as np

from polyra_geom.arrays import Floats
from polyra_geom.errors import BudgetError
from polyra_geom.parallel import blocks

MAX_RAYS = 30_000
_ON_PLANE = 1e-9
_CELLS_PER_BLOCK = 1 << 24


def corners_of(A: Floats) -> Floats:
    """The corners of `A @ z <= 1`, which holds no whole line, as the rays of a cone above it."""
    from scipy.linalg import qr

    d = A.shape[1] + 1
    planes = np.vstack([np.column_stack([A, -np.ones(len(A))]), -np.eye(d)[-1]])
    planes /= np.linalg.norm(planes, axis=1, keepdims=True)
    first = qr(planes.T, mode="r", pivoting=True)[1][:d]
    rays = -np.linalg.inv(planes[first]).T
    touches = 1 - np.eye(d, dtype=np.float32)
    for plane in np.delete(planes, first, axis=0):
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        height = rays @ plane
        above, below = np.flatnonzero(height > _ON_PLANE), np.flatnonzero(height < -_ON_PLANE)
        kept = height <= _ON_PLANE
        new_rays, new_touches = [rays[kept]], [touches[kept]]
        for block in blocks(len(above), max(1, _CELLS_PER_BLOCK // len(rays))):
            up, down = np.nonzero(touches[above[block]] @ touches[below].T >= d - 2)
            for part in blocks(len(up), max(1, _CELLS_PER_BLOCK // len(rays))):
                i, j = above[block][up[part]], below[down[part]]
                shared = touches[i] * touches[j]
                # Two rays span an edge if no third lies on all the planes that they share.
                edge = (shared @ touches.T == shared.sum(axis=1, keepdims=True)).sum(axis=1) == 2
                i, j = i[edge], j[edge]
                new_rays.append(height[i, None] * rays[j] - height[j, None] * rays[i])
                new_touches.append(shared[edge])
                if sum(map(len, new_rays)) > MAX_RAYS:
                    raise BudgetError(
                        f"listing the vertices passes its budget of {MAX_RAYS:,} in this many "
                        f"dimensions; slice() or project() first"
                    )
        rays = np.concatenate(new_rays)
        on_plane = np.ones(len(rays), dtype=np.float32)
        on_plane[: kept.sum()] = height[kept] >= -_ON_PLANE
        touches = np.column_stack([np.concatenate(new_touches), on_plane])
    finite = rays[:, -1] > _ON_PLANE * np.linalg.norm(rays, axis=1)
    return np.asarray(rays[finite, :-1] / rays[finite, -1:])
