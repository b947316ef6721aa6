"""Common shapes as trees."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from polyra_geom import Polyhedron
from polyra_logic.data.names import Names, NamesLike, as_names, widen
from polyra_logic.tree.nodes import TRUE, And, Halfspace, Not, Or, join
from polyra_logic.tree.region import Region


def box(lo: ArrayLike, hi: ArrayLike, names: NamesLike | None = None) -> Region:
    """The points with `lo <= x <= hi`. An infinite end sets no limit.

    >>> box([0, 0], [1, float("inf")], names="x y")
    0 <= x <= 1 and y >= 0
    """
    lo, hi = (np.atleast_1d(np.asarray(end, dtype=float)) for end in (lo, hi))
    if lo.ndim > 1 or hi.ndim > 1 or len({len(lo), len(hi)} - {1}) > 1:
        raise ValueError(f"lo and hi must be vectors of one length, not {lo.shape} and {hi.shape}")
    lo, hi = np.broadcast_arrays(lo, hi)
    variables = as_names(names, len(lo))
    for name, low, high in zip(variables, lo, hi, strict=True):
        if not (low <= high and low < np.inf and high > -np.inf):
            raise ValueError(f"{name!r} cannot run from {low} to {high}")
    A = np.kron(np.eye(len(lo)), [[-1], [1]])
    b = np.column_stack([-lo, hi]).ravel()
    return polytope(A[b < np.inf], b[b < np.inf], variables)


def polytope(A: ArrayLike, b: ArrayLike, names: NamesLike | None = None) -> Region:
    """The points with `A @ x <= b`."""
    polyhedron = Polyhedron(A, b)
    variables = as_names(names, polyhedron.dimension)
    return And._of(halfspaces_of(polyhedron, variables), variables, variables)


def implies(a: Region, b: Region) -> Region:
    """If in `a`, then in `b`."""
    return Or(Not(a), b)


def halfspaces_of(polyhedron: Polyhedron, names: Names) -> list[Halfspace]:
    """One node for each halfspace."""
    each = zip(polyhedron.A, polyhedron.b, polyhedron.strict, strict=True)
    return [Halfspace._of(a, b, strict, names, names) for a, b, strict in each]


def polyhedron_of(halfspaces: Iterable[Halfspace], names: Names) -> Polyhedron:
    """One halfspace for each node, over `names`."""
    nodes = list(halfspaces)
    A = np.array([widen(node.a, node.variables, names) for node in nodes])
    b, strict = [node.b for node in nodes], [node.strict for node in nodes]
    return Polyhedron(A.reshape(len(nodes), len(names)), b, strict)


def union_of(pieces: Iterable[Polyhedron], names: Names) -> Region:
    """An Or of Ands."""
    terms = [join(And, halfspaces_of(piece, names)) for piece in pieces]
    return TRUE if TRUE in terms else join(Or, terms)
