"""The size of the steps between rows."""

import numpy as np

from polyra_geom.core.arrays import Floats


def typical(steps: Floats) -> Floats:
    """Each column's typical size: the squared mean root, which a few jumps hardly move."""
    known = np.isfinite(steps)
    roots = np.sqrt(np.abs(steps)).sum(axis=0, where=known)
    return np.asarray((roots / np.maximum(known.sum(axis=0), 1)) ** 2)
