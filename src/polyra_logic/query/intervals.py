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
from polyra_logic.query.pieces import polytopes
from polyra_logic.rewrite.normal_forms import expand_hulls
from polyra_logic.rewrite.simplify import simplify
from polyra_logic.tree.build import union_of
from polyra_logic.tree.leaf import Leaf
from polyra_logic.tree.nodes import FALSE, And, Halfspace, Not, fold_tree, leaves, partition
from polyra_logic.tree.region import Region
from polyra_logic.tree.swarm import Swarm

Ends: TypeAlias = NDArray[np.complex128]
"""The starts in the first row, and the stops in the second."""

# The ends of the line, which never belong to it.
_FIRST, _LAST = complex(-np.inf, 1), complex(np.inf, 0)
# No interval, and the whole line.
_NOTHING, _EVERYTHING = np.empty((2, 0), dtype=complex), np.array([[_FIRST], [_LAST]])


def intervals(region: Region) -> Floats:
    """Sorted rows of `lo, hi`."""
    if len(region.variables) > 1 and len(used := used_names(region)) > 1:
        raise ValueError(
            f"intervals() needs one variable, but the region has {listed(sorted(used))}; "
            f"slice() or project() first"
        )
    return np.asarray(_ends(region).real.T + 0.0)


def _ends(region: Region) -> Ends:
    if isinstance(region, Swarm):  # a slice of a swarm is the common case, and needs no joining
        return _spans(region, _EVERYTHING)
    simple = simplify(expand_hulls(region))
    found = leaves(simple)
    known: dict[Region, Ends] = {
        h: _ray(h, end) for h, end in _crossings(partition(found)[0]).items()
    }
    periodic = [leaf for leaf in found if len(leaf.whole_sums())]
    known |= {k: _spans(k, _EVERYTHING) for k in found if k not in known and k not in periodic}
    if periodic:  # list whole numbers only where they matter
        surely, maybe = (
            fold_tree(simple, partial(_join, known, u)) for u in (_NOTHING, _EVERYTHING)
        )
        open_ = _complement(_union(np.hstack([surely, _complement(maybe)])))
        known |= {leaf: _spans(leaf, open_) for leaf in periodic}
    return fold_tree(simple, partial(_join, known, _NOTHING))


def _spans(leaf: Leaf, within: Ends) -> Ends:
    """A leaf's intervals, at least where they meet some others."""
    found = [np.empty((0, 2))]
    for low, high in within.real.T.tolist():
        if (spans := leaf.spans(low, high)) is None:
            return _ends(union_of(polytopes(leaf), leaf.variables))
        found.append(spans)
    low, high = np.concatenate(found).T
    return _union(np.array([np.maximum(low + 0j, _FIRST), np.minimum(high + 1j, _LAST)]))


def _crossings(halfspaces: Iterable[Halfspace]) -> dict[Halfspace, float]:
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
    crossings: dict[Halfspace, float] = {}
    for run in runs:
        shared = min(run, key=itemgetter(1))[0]
        crossings |= {halfspace: shared if rounded else end for end, rounded, halfspace in run}
    return crossings


def _ray(halfspace: Halfspace, crossing: float) -> Ends:
    rising = halfspace.a.sum() > 0
    end = complex(crossing, rising != halfspace.strict)
    return np.array([[_FIRST], [end]] if rising else [[end], [_LAST]])


def _join(known: dict[Region, Ends], unknown: Ends, node: Region, below: list[Ends]) -> Ends:
    """A node's intervals. A leaf that is not known, or its negation, counts as `unknown`."""
    if isinstance(node, Leaf):
        return known.get(node, unknown)
    if isinstance(node, Not):
        return _complement(below[0]) if node.child in known else unknown
    if isinstance(node, And):
        return _complement(_union(np.hstack([_complement(part) for part in below])))
    if below:
        return _union(np.hstack(below))
    return _NOTHING if node == FALSE else _EVERYTHING


def _union(ends: Ends) -> Ends:
    ends = ends[:, ends[0] < ends[1]]
    starts, stops = ends[:, np.argsort(ends[0])]
    reach = np.maximum.accumulate(stops)
    gaps = np.flatnonzero(starts[1:] > reach[:-1])
    return np.array([np.append(starts[:1], starts[gaps + 1]), np.append(reach[gaps], reach[-1:])])


def _complement(ends: Ends) -> Ends:
    gaps = np.array([np.append(_FIRST, ends[1]), np.append(ends[0], _LAST)])
    return np.asarray(gaps[:, gaps[0] < gaps[1]])
