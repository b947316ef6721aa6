"""A convex set as plain arrays."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polyra_geom.core.arrays import Bools, Floats, Ints, frozen, satisfied
from polyra_geom.core.parallel import CACHED_CELLS


@dataclass(frozen=True, eq=False, init=False)
class Polyhedron:
    """The points with `A @ x <= b`, or `<` where marked `strict`.

    >>> Polyhedron([[1, 0], [0, 1]], [1, 1], strict=[False, True]).contains([[1, 0], [0, 1]])
    array([ True, False])
    """

    A: Floats
    b: Floats
    strict: Bools

    def __init__(self, A: ArrayLike, b: ArrayLike, strict: ArrayLike = False) -> None:
        A, b = frozen(A), frozen(b)
        if A.ndim != 2 or b.shape != A.shape[:1]:
            raise ValueError(
                f"A must be a matrix with one row for each entry of b, "
                f"but their shapes are {A.shape} and {b.shape}"
            )
        if not (np.isfinite(A).all() and np.isfinite(b).all()):
            row = np.argmin(np.isfinite(A).all(axis=1) & np.isfinite(b))
            raise ValueError(f"row {row} of A or b holds NaN or infinity")
        object.__setattr__(self, "A", A)
        object.__setattr__(self, "b", b)
        object.__setattr__(self, "strict", frozen(np.full(len(b), strict), bool))

    @classmethod
    def everything(cls, dimension: int) -> Polyhedron:
        """The whole space."""
        return cls(np.empty((0, dimension)), np.empty(0))

    @property
    def dimension(self) -> int:
        """The number of columns."""
        return int(self.A.shape[1])

    def contains(self, points: ArrayLike) -> Bools:
        """Which of the points, one to a row, lie inside."""
        points = np.atleast_2d(np.asarray(points, dtype=float))
        inside = np.empty(len(points), dtype=bool)
        step = max(64, CACHED_CELLS // max(len(self), 1))
        for start in range(0, len(points), step):
            block = slice(start, start + step)
            inside[block] = satisfied(self.A, self.b, self.strict, points[block]).all(axis=0)
        return inside

    def take(self, rows: Ints | Bools | slice) -> Polyhedron:
        """The polyhedron of some of the halfspaces."""
        return Polyhedron(self.A[rows], self.b[rows], self.strict[rows])

    def without_parallels(self) -> Polyhedron:
        """The same set, with only the tightest of halfspaces with the very same normal."""
        kept = self.tightest()
        return self if len(kept) == len(self) else self.take(kept)

    def tightest(self) -> Ints:
        """The places of the inequalities that `without_parallels` keeps."""
        tightest: dict[bytes, int] = {}
        for k in np.lexsort((~self.strict, self.b)).tolist():
            tightest.setdefault(self.A[k].tobytes(), k)
        return np.array(sorted(tightest.values()), dtype=np.intp)

    def closure(self) -> Polyhedron:
        """The same halfspaces, none of them strict."""
        return Polyhedron(self.A, self.b)

    def beyond(self, row: int) -> Polyhedron:
        """The points that break one of the halfspaces."""
        return Polyhedron(-self.A[[row]], -self.b[[row]], ~self.strict[[row]])

    def intersect(self, *others: Polyhedron) -> Polyhedron:
        """These halfspaces, followed by those of the others."""
        parts = (self, *others)
        return Polyhedron(
            np.concatenate([part.A for part in parts]),
            np.concatenate([part.b for part in parts]),
            np.concatenate([part.strict for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.b)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polyhedron) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __reduce__(self) -> tuple[Any, ...]:
        return Polyhedron, (self.A, self.b, self.strict)

    def _key(self) -> tuple[object, ...]:
        return self.A.shape, self.A.tobytes(), self.b.tobytes(), self.strict.tobytes()
