"""The Rangefinder (Appendix K): a region of one variable as intervals, by sorted sweeps.

An end is a complex number: `c` lies just before the point `c`, and `c + 1j` just after it. numpy
orders them by real and then imaginary part, so open and closed ends need no special cases.
"""

from collections.abc import Iterable
from functools import partial
from operator import itemgetter
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from polyra_geom.core.arrays import Floats
from polyra_geom.core.rational import read_halfspace, to_float
from polyra_geom.core.tolerance import TOLERANCE
from polyra_logic.data.names import listed
from polyra_logic.query.independence import used_names
from polyra_logic.query.swarms import intervals_of_last
from polyra_logic.rewrite.normal_forms import expand_hulls
from polyra_logic.rewrite.simplify import simplify
from polyra_logic.tree.nodes import FALSE, And, Halfspace, Not, fold_tree, leaves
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
    if isinstance(region, Swarm):
        return np.asarray(_ends({}, region, []).real.T + 0.0)
    simple = simplify(expand_hulls(region))
    crossings = _crossings(leaf for leaf in leaves(simple) if isinstance(leaf, Halfspace))
    return np.asarray(fold_tree(simple, partial(_ends, crossings)).real.T + 0.0)


def _crossings(halfspaces: Iterable[Halfspace]) -> dict[Region, float]:
    """Where each halfspace ends. As in decisions, ends that differ only by rounding coincide."""
    ends = []
    for halfspace in halfspaces:
        (slope, offset), _, rounded = read_halfspace((float(halfspace.a.sum()), -halfspace.b))
        ends.append((to_float(-offset, slope), rounded, halfspace))
    runs: list[list[tuple[float, bool, Halfspace]]] = []
    for end in sorted(ends, key=itemgetter(0, 1)):
        first, rounded, _ = runs[-1][0] if runs else (-np.inf, False, None)
        gap = 2 * TOLERANCE * abs(end[0]) if rounded or end[1] else 0
        if end[0] - first <= gap:
            runs[-1].append(end)
        else:
            runs.append([end])
    crossings: dict[Region, float] = {}
    for run in runs:
        shared = min(run, key=itemgetter(1))[0]
        crossings |= {halfspace: shared if rounded else end for end, rounded, halfspace in run}
    return crossings


def _ends(crossings: dict[Region, float], node: Region, below: list[Ends]) -> Ends:
    if isinstance(node, Halfspace):
        rising = node.a.sum() > 0
        end = complex(crossings[node], rising != node.strict)
        return np.array([[_FIRST], [end]] if rising else [[end], [_LAST]])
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
    return nothing if node == FALSE else _complement(nothing)


def _union(ends: Ends) -> Ends:
    ends = ends[:, ends[0] < ends[1]]
    starts, stops = ends[:, np.argsort(ends[0])]
    reach = np.maximum.accumulate(stops)
    gaps = np.flatnonzero(starts[1:] > reach[:-1])
    return np.array([np.append(starts[:1], starts[gaps + 1]), np.append(reach[gaps], reach[-1:])])


def _complement(ends: Ends) -> Ends:
    gaps = np.array([np.append(_FIRST, ends[1]), np.append(ends[0], _LAST)])
    return np.asarray(gaps[:, gaps[0] < gaps[1]])
