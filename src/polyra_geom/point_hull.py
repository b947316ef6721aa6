"""The convex hull of some points, in any dimension and rank, without listing its facets.

The ray from the points' mean through a target leaves the hull at one facet, which a linear program
finds. The target's *gauge* is how many times farther out than that facet it lies.
"""

from functools import cached_property

import numpy as np

from polyra_geom import highs
from polyra_geom.arrays import Floats, Ints, largest_magnitude, rounding_error
from polyra_geom.errors import BudgetError, SolverError
from polyra_geom.parallel import progress
from polyra_geom.polyhedron import Polyhedron
from polyra_geom.qhull import qhull
from polyra_geom.span import Span, supporting
from polyra_geom.tolerance import noise
from polyra_geom.vertices import most_corners

GAUGE_TOLERANCE = 1e-9
"""A point is inside if it is no more than this share farther from the mean than the hull's edge."""
MAX_FACETS = 20_000
_LIKELY_FEW_FACETS = 4  # dimensions; in more, only the upper bound on facets is safe to go by


class PointHull:
    """Answers for the hull of points, one to a row.

    Attributes:
        slabs: Rows that keep a point on the flat in which the hull lies.
    """

    def __init__(self, points: Floats) -> None:
        self.points, self._span = points, Span(points)
        self._columns = np.ascontiguousarray(self._span.coordinates(points).T)
        across = self._span.across
        self.slabs = supporting(np.vstack([across, -across]), points)
        self._magnitude = largest_magnitude(points)

    @property
    def rank(self) -> int:
        """The dimension of the hull itself."""
        return len(self._columns)

    def box(self) -> Polyhedron:
        """The slabs, and the bounds of each variable."""
        axes = np.eye(self.points.shape[1])
        return self.slabs.intersect(supporting(np.vstack([axes, -axes]), self.points))

    def depths(self, targets: Floats) -> Floats:
        """Positive for each target outside: by about its distance, in radii of the hull."""
        depths = self._off_the_flat(targets).max(axis=1, initial=-np.inf)
        if not self.rank:
            return np.asarray(depths)
        places, waiting = self._span.coordinates(targets), np.arange(len(targets))
        grain = rounding_error(self._span.along.T, self._magnitude)
        shared = solved = 0
        with progress("Checking rows") as advance:
            while len(waiting):
                normal, corners = self._facet_towards(places[waiting[0]])
                # The facet also answers for every target whose ray passes through it.
                tried = waiting[: None if solved < 20 + 10 * shared else 1]
                answered = np.arange(len(tried)) == 0
                if len(corners) == self.rank and len(tried) > 1:
                    weights = np.linalg.pinv(self._columns[:, corners]) @ places[tried].T
                    answered |= (weights >= 0).all(axis=0)
                done, solved, shared = tried[answered], solved + 1, shared + answered.sum() - 1
                beyond = places[done] @ normal - 1 - GAUGE_TOLERANCE - np.abs(normal) @ grain
                depths[done] = np.maximum(depths[done], beyond)
                waiting = waiting[1:] if len(done) == 1 else np.delete(waiting, answered.nonzero())
                advance()
        return np.asarray(depths)

    def cut(self, target: Floats) -> Polyhedron:
        """One halfspace that touches the hull, and excludes the target if that is outside."""
        off = self._off_the_flat(target[None])[0]
        if off.max(initial=0) > 0 or not self.rank:
            return self.slabs.take(off.argmax(keepdims=True))
        normal = self._span.along @ self._facet_towards(self._span.coordinates(target))[0]
        influence = np.abs(normal) * np.ptp(self.points, axis=0)
        normal = np.where(influence > 1e-12 * influence.max(), normal, 0)
        return supporting(normal[None] / (np.abs(normal).max() or 1), self.points)

    @cached_property
    def facets(self) -> Polyhedron:
        """All the halfspaces, if there are few enough."""
        count, rank = len(self.points), self.rank
        if rank <= _LIKELY_FEW_FACETS or most_corners(count, rank) <= 100 * MAX_FACETS:
            normals = self._facet_normals() @ self._span.along.T
            if len(normals) <= MAX_FACETS:
                influence = np.abs(normals) * np.ptp(self.points, axis=0)
                normals[influence <= 1e-12 * influence.max(axis=1, keepdims=True, initial=0)] = 0
                normals /= np.abs(normals).max(axis=1, keepdims=True, initial=0)
                return self.slabs.intersect(supporting(normals, self.points))
        raise BudgetError(
            f"the hull of {count:,} rows in {rank} dimensions may have more than the budget of "
            f"{MAX_FACETS:,} facets; fit_hull() gives a few halfspaces around the same rows"
        )

    def outer_facets(self) -> Polyhedron:
        """The facets, moved out by the tolerance: a point beyond one is surely outside."""
        A, b = self.facets.A, self.facets.b
        room = 2 * GAUGE_TOLERANCE * np.abs(b - A @ self._span.middle) + 8 * noise(
            A, b, self._magnitude
        )
        return Polyhedron(A, b + room)

    def _facet_normals(self) -> Floats:
        if self.rank < 2:
            return np.vstack([np.eye(self.rank), -np.eye(self.rank)])
        normals = qhull(self._columns.T).equations[:, :-1]
        return np.asarray(normals[np.unique(normals.round(11), axis=0, return_index=True)[1]])

    def _off_the_flat(self, targets: Floats) -> Floats:
        A, b = self.slabs.A, self.slabs.b
        excess = targets @ A.T - b - 4 * noise(A, b, self._magnitude)
        size = np.abs(A) @ np.ptp(self.points, axis=0)
        return np.where(
            excess > 0, excess / np.where(size > 0, size, np.abs(b) + (b == 0)), -np.inf
        )

    def _facet_towards(self, place: Floats) -> tuple[Floats, Ints]:
        """The facet `normal @ z <= 1` that the ray to a place crosses, and the points on it."""
        from polyra_geom.kernels.simplex import maximise

        length = np.abs(place).max()
        if not length:
            return place, np.empty(0, dtype=np.intp)
        (normal,), (corners,) = maximise(self._columns, place[None] / length)
        if corners.min() >= 0:  # the proposal stands if it is feasible, and its weights are too
            inverse = np.linalg.pinv(self._columns[:, corners])
            normal, weights = inverse.sum(axis=0), inverse @ place / length
            reached = np.abs(self._columns[:, corners] @ np.maximum(weights, 0) - place / length)
            if reached.max() < 1e-11 and (normal @ self._columns).max() < 1 + GAUGE_TOLERANCE / 2:
                return normal, corners
        solution = highs.minimize(-place, self._columns.T, np.ones(len(self.points)))
        if solution.status != "optimal":
            raise SolverError("could not find a facet of the hull")
        normal = solution.point / (solution.point @ self._columns).max()
        return normal, np.empty(0, dtype=np.intp)
