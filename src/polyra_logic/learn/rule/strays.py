"""The rows that lie farthest from the others."""

import numpy as np

from polyra_geom.arrays import Floats
from polyra_geom.neighbours import Neighbours

_REFERENCE_ROWS = 4000


def without_strays(rows: Floats, share: float, rng: np.random.Generator) -> Floats:
    """The rows, less at most a share of them: those whose neighbours are farthest away."""
    count = int(share * len(rows))
    if not count:
        return rows
    # Quantiles give a scale that the strays themselves do not stretch.
    low, high = np.quantile(rows, [0.1, 0.9], axis=0)
    scale = np.where(high > low, high - low, np.ptp(rows, axis=0))
    points = (rows - low) / np.where(scale > 0, scale, 1)
    reference = rng.permutation(points)[:_REFERENCE_ROWS]
    neighbour = min(max(5, int(share * len(reference) / 2)), 30, len(reference))
    farthest = Neighbours(reference).of(points, neighbour)[:, -1]
    distance = np.linalg.norm(points - reference[farthest], axis=1)
    return rows[np.sort(np.argsort(distance, kind="stable")[: len(rows) - count])]
