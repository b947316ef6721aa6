"""One plane's steps of Projection Convex Hull (Jia et al., ICLR 2026), on its working set.

The plane is `normal @ x >= bias`, and its bias always touches the positives.
"""

import numpy as np

from polyra_geom.core.arrays import Floats
from polyra_geom.core.jit import kernel
from polyra_geom.core.tolerance import ACCURACY

SHARPNESS = 4.0  # the published default for beta
BELT_PADDING = 0.03  # likewise for delta
_NORMAL_STEP = 0.1  # likewise for eta
_WEIGHT_STEP = 1e-4  # likewise for gamma


@kernel
def _pool_adjacent_violators(values: Floats) -> Floats:
    """The closest sequence, by least squares, that never falls."""
    means, sizes, blocks = np.empty(len(values)), np.empty(len(values), np.int64), 0
    for value in values:
        mean, size = value, 1
        while blocks and means[blocks - 1] > mean:
            blocks -= 1
            mean = (mean * size + means[blocks] * sizes[blocks]) / (size + sizes[blocks])
            size += sizes[blocks]
        means[blocks], sizes[blocks] = mean, size
        blocks += 1
    return np.repeat(means[:blocks], sizes[:blocks])


@kernel
def refine_plane(
    points: Floats, labels: Floats, normal: Floats, weights: Floats, depth: int, steps: int
) -> tuple[bool, float, int]:
    """Move `normal` and the points' `weights`. The belt reaches past the `depth`-th positive.

    Returns whether the plane is idle, the size of its last gradient, and the size of its belt.
    """
    positive = np.flatnonzero(labels > 0)
    pull, size = 0.0, 0
    for _ in range(steps):
        z = points @ normal
        z -= z[positive].min()
        reach = BELT_PADDING + np.sort(z[positive])[min(depth, len(positive)) - 1]
        belt = np.flatnonzero(np.abs(z) <= reach)
        belt = belt[np.argsort(z[belt])]
        x, y, z, w = points[belt], labels[belt], z[belt], weights[belt]
        weights[:] = 0
        size = len(belt)
        if z[0] >= -ACCURACY:
            return True, 0.0, size
        soft = 1 / (1 + np.exp(-SHARPNESS * z))
        slope = y * soft * (1 - soft)
        inner, outer = np.flatnonzero(y > 0), np.flatnonzero(y < 0)

        # Ascend the margin between the closest pair, then restore signs, order and moments.
        margin = x[inner[0]] - x[outer[-1]]
        vote = np.sqrt((((w * slope) @ x) ** 2).sum())
        vote = vote or np.sqrt(margin @ margin) * np.abs(slope).max()
        if vote:
            w += _WEIGHT_STEP / vote * slope * (x @ (margin - (normal @ margin) * normal))
        w = np.maximum(w, 0)
        w[inner] = -_pool_adjacent_violators(-w[inner])
        w[outer] = _pool_adjacent_violators(w[outer])
        moments = np.stack((y, np.ones(size), soft, slope))
        missing = np.array([0.0, 2.0, 1.0, 0.0]) - moments @ w
        w += (np.linalg.pinv(moments @ moments.T) @ missing) @ moments
        weights[belt] = w

        direction = (w * slope) @ x
        gradient = (
            -2 * SHARPNESS * (w * soft * y).sum() * (direction - (normal @ direction) * normal)
        )
        pull = np.sqrt(gradient @ gradient)
        normal -= _NORMAL_STEP * gradient
        normal /= np.sqrt(normal @ normal)
    return False, pull, size
