"""The Rangefinder (Appendix K): a region of one variable as intervals, by sorted sweeps.

An end is a complex number: `c` lies just before the point `c`, and `c + 1j` just after it. numpy
orders them by real and then imaginary part, so open and closed ends need no special cases.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from polyra_geom.arrays import Floats
from polyra_logic.query.independence import used_names
from polyra_logic.query.swarms import intervals_of_last
from polyra_logic.rewrite.normal_forms import expand_hulls
from polyra_logic.rewrite.simplify import simplify
from polyra_logic.tree.names import listed
from polyra_logic.tree.nodes import FALSE, And, Halfspace, Not, fold_tree
from polyra_logic.tree.region import Region
from polyra_logic.tree.swarm import Swarm

Ends: TypeAlias = NDArray[np.complex128]
"""The starts in the first row, and the stops in the second."""

_FIRST, _LAST = complex(-np.inf, 1), complex(np.inf, 0)


def intervals(region: Region) -> Floats:
    """Sorted rows of `lo, hi`."""
    if len(region.variables) > 1 and len(used := used_names(region)) > 1:
        raise ValueError(
            f"intervals() needs one variable, but the region has {listed(sorted(used))}; "
            f"slice() or project() first"
        )
    simple = region if isinstance(region, Swarm) else simplify(expand_hulls(region))
    return np.asarray(fold_tree(simple, _ends).real.T + 0.0)


def _ends(node: Region, below: list[Ends]) -> Ends:
    if isinstance(node, Halfspace):
        slope = float(node.a.sum())
        end = complex(node.b / slope, (slope > 0) != node.strict)
        return np.array([[_FIRST], [end]] if slope > 0 else [[end], [_LAST]])
    if isinstance(node, Swarm):
        low, high = intervals_of_last(node, np.empty((1, 0)), 1)[1].T
        return _union(np.array([np.maximum(low + 0j, _FIRST), np.minimum(high + 1j, _LAST)]))
    if isinstance(node, Not):
        return _complement(below[0])
    if isinstance(node, And):
        return _complement(_union(np.hstack([_complement(part) for part in below])))
    if below:
        return _union(np.hstack(below))
    nothing = np.empty((2, 0), dtype=complex)
    return nothing if node is FALSE else _complement(nothing)


def _union(ends: Ends) -> Ends:
    ends = ends[:, ends[0] < ends[1]]
    starts, stops = ends[:, np.argsort(ends[0])]
    reach = np.maximum.accumulate(stops)
    gaps = np.flatnonzero(starts[1:] > reach[:-1])
    return np.array([np.append(starts[:1], starts[gaps + 1]), np.append(reach[gaps], reach[-1:])])


def _complement(ends: Ends) -> Ends:
    gaps = np.array([np.append(_FIRST, ends[1]), np.append(ends[0], _LAST)])
    return np.asarray(gaps[:, gaps[0] < gaps[1]])
