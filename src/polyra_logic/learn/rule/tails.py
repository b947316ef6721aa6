"""How rows thin out towards the end of a line.

The outermost rows are taken to fall off exponentially, so one number describes a tail: its
*scale*, the distance over which the share of rows beyond a bound falls by a factor of e.
"""

import math

import numpy as np

from polyra_geom.core.arrays import Floats, Singles

TAIL_ROWS = 10
"""The rows that a tail is judged by. Fewer are noisy; more reach into the bulk of a small table."""
_EDGE_ROWS = 120  # their mean depth is then known to 0.03, and the two cases differ by 0.2
_SHARP_DEPTH = 0.61  # 0.5 at a true constraint; 0.7 on a ball in four dimensions; 0.8 if normal
_DEPTH_NOISE = 0.3  # the deviation of one row's depth, if they are evenly spread


def outermost(values: Floats, count: int = TAIL_ROWS + 1) -> Floats:
    """Up to `count` of the largest values, in falling order, without NaN."""
    negated = -values
    if len(negated) > count:
        negated.partition(count - 1)
    top = -np.sort(negated[:count])
    return top[~np.isnan(top)]


def tail_scale(top: Floats | Singles) -> Floats:
    """The mean excess over the last of some outermost values, which run along the last axis."""
    return np.asarray((top - top[..., -1:]).sum(axis=-1) / max(top.shape[-1] - 1, 1))


def ends_sharply(values: Floats, fitted: int = 0) -> bool:
    """Whether rows stay dense up to their largest value. `fitted` rows lie there by design."""
    count = min(_EDGE_ROWS, len(values) // 8)
    top = outermost(values, count + fitted)
    if len(top) < fitted + 3 * TAIL_ROWS:
        return False
    depth = top[0] - top[fitted:]
    return bool(depth.mean() <= (_SHARP_DEPTH - _DEPTH_NOISE / math.sqrt(count)) * depth[-1])
