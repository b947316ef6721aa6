"""The corners of the closure of a union of polyhedra, in exact arithmetic.

Each is a corner of one piece, or of the intersection of a few. These candidates are listed, and
each is judged by the cones that the pieces form around it. Floating point only rules out what is
clearly apart.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate
from typing import NoReturn

import numpy as np

from polyra_geom.core.arrays import EPSILON, Bools, Floats, Ints
from polyra_geom.core.errors import BudgetError, SolverError
from polyra_geom.core.parallel import blocks
from polyra_geom.core.polyhedron import Polyhedron
from polyra_geom.core.rational import dot, to_float
from polyra_geom.core.tolerance import NEGLIGIBLE, TOLERANCE
from polyra_geom.polytope.closures import closure_of, nearly_contains, without_constant_halfspaces
from polyra_geom.polytope.cones import is_corner
from polyra_geom.polytope.double_description import Cell, bits
from polyra_geom.polytope.planes import (
    Echelon,
    Planes,
    Vector,
    extended,
    float_halfspaces,
    float_points,
    largest,
    negated,
    plane_of,
    primitive,
)

# Of a computed halfspace's terms: how far its corners may be from those meant.
_ROUNDING = 4 * EPSILON
_LARGEST_BODY = 1e4  # more might be a stand-in for no limit, beside which nothing is roundoff
_CELLS_PER_BLOCK = 1 << 21  # 16 MiB of floats


class _Meeting:
    """The intersection of some pieces.

    Attributes:
        sources: For each halfspace of the cell, its literal.
        pinned: The literals of the equalities that the cell was built on.
        near: The pieces that may touch it.
    """

    def __init__(
        self, members: list[int], cell: Cell, sources: dict[Vector, int], pinned: list[int]
    ) -> None:
        self.members, self.cell, self.sources, self.pinned = members, cell, sources, pinned
        self.near: Ints = np.array(members)
        points = [ray for ray in cell.rays if ray[-1]]
        ways = [ray for ray in cell.rays if not ray[-1]] + cell.lines + [*map(negated, cell.lines)]
        ways = [(*way[:-1], largest(way)) for way in ways]
        self.vectors = float_points(points + ways, len(cell.halfspaces[0]) - 1)
        self.is_point = np.arange(len(self.vectors)) < len(points)

    def box(self) -> Floats:
        """The least and the greatest value of each variable, a little widened."""
        points, ways = self.vectors[self.is_point], self.vectors[~self.is_point]
        room = NEGLIGIBLE * np.abs(points).max(axis=0)
        low = np.where((ways < 0).any(axis=0), -np.inf, points.min(axis=0) - room)
        return np.array([low, np.where((ways > 0).any(axis=0), np.inf, points.max(axis=0) + room)])


def union_corners(pieces: Sequence[Polyhedron], max_meetings: int) -> Floats:
    """The corners, one to a row, of pieces that each hold a point."""
    return _Union([without_constant_halfspaces(piece) for piece in pieces]).corners(max_meetings)


class _Union:
    def __init__(self, pieces: list[Polyhedron]) -> None:
        self.pieces, self.dimension = pieces, pieces[0].dimension
        halfspaces = pieces[0].intersect(*pieces[1:])
        self.planes = planes = Planes(halfspaces.A, halfspaces.b)
        self.literals = planes.split(map(len, pieces))
        self.singles = [self._built([k]) or _unconfirmed() for k in range(len(pieces))]
        self.A, self.b = float_halfspaces(planes.halfspaces, self.dimension)
        self.body = self._body()
        self.boxes = np.array([single.box() for single in self.singles])
        reach = np.abs(self.boxes).max(axis=(0, 1))
        effects = np.abs(self.A) * np.where(self.A, reach, 0)
        roundoff = effects < TOLERANCE * (np.abs(self.A) @ self.body)[:, None]
        self.A[roundoff & planes.computed[:, None] & (reach > 0)] = 0
        self._normals = cache(self._through_origin)

    def corners(self, max_meetings: int) -> Floats:
        if not all(self.literals):  # a piece is everything
            return np.empty((0, self.dimension))
        if len(self.pieces) == 1 and not self.planes.computed.any():
            (only,) = self.singles
            return self._confirmed(only, only.vectors[only.is_point & (not only.cell.lines)])
        seen: set[Vector] = set()
        found: list[tuple[float, list[int], set[int], Floats]] = []
        for count, meeting in enumerate(self._meetings()):
            if count >= max_meetings:
                raise BudgetError(
                    f"the region's pieces meet in more than {max_meetings:,} ways; "
                    f"raise max_terms, or call abstract() first"
                )
            rays = meeting.cell.rays if not meeting.cell.lines else []
            new = [k for k, ray in enumerate(rays) if ray[-1] and ray not in seen]
            seen.update(rays)
            width = sum(len(self.literals[k]) for k in meeting.near) * self.dimension
            for block in blocks(len(new), max(1, _CELLS_PER_BLOCK // max(width, 1))):
                found += self._corners_among(meeting, new[block])
        # Rounding splits a corner of many planes into several. The best determined one stays.
        through: dict[int, set[int]] = defaultdict(set)
        kept: list[Floats] = []
        for _, basis, touched, point in sorted(found, key=lambda corner: corner[0]):
            if not set.intersection(*sorted((through[plane] for plane in basis), key=len)):
                for plane in touched:
                    through[plane].add(len(kept))
                kept.append(point)
        return np.reshape(kept, (-1, self.dimension))

    def _body(self) -> Floats:
        """Each variable's size below which computed planes hold only roundoff, as `cos(pi / 2)`."""
        slanted = self.planes.computed & (np.count_nonzero(self.A, axis=1) > 1) & (self.b != 0)
        if not slanted.any():
            return np.zeros(self.dimension)
        with np.errstate(divide="ignore", over="ignore"):
            crossings = np.abs(self.b[slanted, None] / self.A[slanted])
        points = np.concatenate([single.vectors[single.is_point] for single in self.singles])
        farthest = crossings.max(axis=0, where=crossings < _LARGEST_BODY, initial=0)
        return np.asarray(np.minimum(farthest, np.ptp(points, axis=0)))

    def _through_origin(self, literal: int) -> Vector:
        """A halfspace with neither offset nor roundoff."""
        entries = zip(
            self.planes.halfspace(literal), self.A[plane_of(literal)].tolist(), strict=False
        )
        return (*primitive([entry if kept else 0 for entry, kept in entries]), 0)

    def _built(self, members: list[int]) -> _Meeting | None:
        first, *rest = (self.pieces[k] for k in members)
        literals = [literal for k in members for literal in self.literals[k]]
        closure = closure_of(first.intersect(*rest) if rest else first, self.planes, literals)
        if closure is None:
            return None
        return _Meeting(members, closure.cell(self.dimension), closure.limits, closure.pinned)

    def _joined(self, meeting: _Meeting, piece: int) -> _Meeting | None:
        members = [*meeting.members, piece]
        halfspaces = {self.planes.halfspace(literal): literal for literal in self.literals[piece]}
        computed = any(self.planes.any_computed(self.literals[k]) for k in members)
        if computed:
            heights, margins = self._heights(meeting, *self._halfspaces_of(np.array([piece]))[:2])
            if not (heights < -margins).any(axis=1).all():
                return self._rebuilt(members)
        cell = meeting.cell.within(halfspaces)
        if computed and (cell is None or cell.flat):
            return self._rebuilt(members)
        if cell is None:
            return None
        joined = _Meeting(members, cell, meeting.sources | halfspaces, meeting.pinned)
        joined.near = meeting.near
        return joined

    def _rebuilt(self, members: list[int]) -> _Meeting | None:
        """The meeting of pieces that at most touch, so that rounding must not decide how."""
        if (meeting := self._built(members)) is not None:
            meeting.near = np.union1d(self.singles[members[0]].near, members)
        return meeting

    def _heights(self, meeting: _Meeting, planes: Ints, signs: Ints) -> tuple[Floats, Floats]:
        """By plane and by corner or ray: how far beyond it is, and how far is too close to call."""
        A, b, vectors = self.A[planes], self.b[planes], meeting.vectors
        heights = signs[:, None] * (A @ vectors.T - np.outer(b, meeting.is_point))
        terms = np.abs(A) @ (np.abs(vectors) + self.body).T + np.outer(np.abs(b), meeting.is_point)
        return np.asarray(heights), NEGLIGIBLE * terms

    def _meetings(self) -> Iterator[_Meeting]:
        """The pieces, and the intersections that may have a corner of the union as a new one."""
        low, high = self.boxes.transpose(1, 2, 0).copy()
        for first, single in enumerate(self.singles):
            apart = (low > high[:, first, None]) | (high < low[:, first, None])
            single.near = np.flatnonzero(~apart.any(axis=0))
            stack = [single]
            while stack:
                meeting = stack.pop()
                if (partners := self._partners(meeting)) is None:
                    continue
                yield meeting
                for piece in partners if len(meeting.members) < self.dimension else ():
                    if (joined := self._joined(meeting, piece)) is not None:
                        stack.append(joined)

    def _partners(self, meeting: _Meeting) -> list[int] | None:
        """The later pieces that cross the meeting with a new plane; None if it has no corner.

        Only the part on the boundary of each member matters, and `near` is narrowed to that.
        """
        if len(meeting.near) == 1:
            return []
        planes, signs, starts = self._halfspaces_of(meeting.near)
        heights, margins = self._heights(meeting, planes, signs)
        inside, outside = heights < -margins, heights > margins
        members = np.searchsorted(meeting.near, meeting.members)
        rim = ~np.logical_and.reduceat(inside, starts)[members].any(axis=0)
        points, ways = rim & meeting.is_point, rim & ~meeting.is_point
        clear = inside[:, points].all(axis=1) & (heights[:, ways] <= 0).all(axis=1)
        apart = outside[:, points].all(axis=1) & (heights[:, ways] >= 0).all(axis=1)
        if np.logical_and.reduceat(clear, starts).any():
            return None
        known = np.zeros(len(self.b), dtype=bool)
        known[[plane_of(literal) for k in meeting.members for literal in self.literals[k]]] = True
        touches = ~np.logical_or.reduceat(apart, starts)
        crosses = touches & np.logical_or.reduceat(~clear & ~known[planes], starts)
        partners: list[int] = meeting.near[crosses & (meeting.near > meeting.members[-1])].tolist()
        meeting.near = meeting.near[touches]
        return partners

    def _halfspaces_of(self, pieces: Ints) -> tuple[Ints, Ints, Ints]:
        """The plane and the sign of each halfspace of some pieces, and where each piece starts."""
        each = [self.literals[k] for k in pieces.tolist()]
        literals = np.array([literal for own in each for literal in own])
        starts = np.array(list(accumulate(map(len, each[:-1]), initial=0)))
        return np.maximum(literals, ~literals), np.where(literals < 0, -1, 1), starts

    def _corners_among(
        self, meeting: _Meeting, rays: list[int]
    ) -> Iterator[tuple[float, list[int], set[int], Floats]]:
        """Of each true corner: its doubt, the planes that fix it, all that touch it, and itself."""
        planes, signs, starts = self._halfspaces_of(meeting.near)
        bases = {ray: basis for ray in rays if (basis := self._basis(meeting, ray)) is not None}
        exact = [meeting.cell.rays[ray] for ray in bases]
        points = float_points(exact, self.dimension)
        basis_planes = np.array(list(bases.values()), dtype=np.intp).reshape(points.shape)
        sides, doubts = self._sides(exact, points, basis_planes, planes)
        sides *= signs
        holding = np.maximum.reduceat(sides, starts, axis=1) <= 0
        buried = (np.maximum.reduceat(sides, starts, axis=1) < 0).any(axis=1)
        owners = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(planes)))
        active, literals = (sides == 0) & holding[:, owners], np.where(signs < 0, ~planes, planes)
        kept = np.flatnonzero(~buried & np.isfinite(doubts))
        for k, point in zip(kept, self._confirmed(meeting, points[kept]), strict=True):
            touched, basis = literals[active[k]].tolist(), basis_planes[k].tolist()
            owned = owners[active[k]].tolist()
            if len(set(owned)) > 1:
                cones: dict[int, list[Vector]] = defaultdict(list)
                for owner, literal in zip(owned, touched, strict=True):
                    cones[owner].append(self._normals(literal))
                union = frozenset(map(frozenset, cones.values()))
                if not is_corner(union, self.dimension, self.planes.any_computed(touched)):
                    continue
            yield doubts[k], basis, {*map(plane_of, touched), *basis}, point

    def _basis(self, meeting: _Meeting, ray: int) -> list[int] | None:
        """Independent planes that fix a corner; None if they are independent only by rounding."""
        cell = meeting.cell
        on = [meeting.sources[cell.halfspaces[halfspace]] for halfspace in bits(cell.touches[ray])]
        if len(cell.flat) > len(meeting.pinned):  # a later halfspace flattened it
            on = [
                k for halfspace, k in meeting.sources.items() if not dot(halfspace, cell.rays[ray])
            ]
        planes = list(dict.fromkeys(map(plane_of, meeting.pinned + on)))
        if len(planes) == self.dimension:
            return planes
        span: Echelon = ()
        basis: list[int] = []
        tolerant = self.planes.any_computed(planes)
        for plane in sorted(planes, key=self.planes.computed.__getitem__):
            span = extended(span, [self.planes.halfspaces[plane]], tolerant)
            if len(span) > len(basis):
                basis.append(plane)
        return basis if len(basis) == self.dimension else None

    def _sides(
        self, exact: list[Vector], points: Floats, bases: Ints, planes: Ints
    ) -> tuple[Ints, Floats]:
        """By corner and plane, -1, 0 or 1; and for each corner, how far rounding could move it.

        A corner lies on a plane if rounding in that plane, or in its own, explains the gap.
        """
        A, b, computed = self.A[planes], self.b[planes], self.planes.computed
        sizes = np.maximum(np.abs(points), self.body)
        terms = sizes @ np.abs(A).T + np.abs(b)
        allowed, doubts = TOLERANCE * terms * computed[planes], np.zeros(len(points))
        if len(unsure := np.flatnonzero(computed[bases].any(axis=1))):
            own = bases[unsure]
            inverses, sound = _inverses(self.A[own])
            shifts = np.abs(self.b[own]) + np.vecdot(np.abs(self.A[own]), sizes[unsure, None])
            moves = inverses * (_ROUNDING * shifts * computed[own])[:, None, :]
            allowed[unsure] += np.abs(A @ moves).sum(axis=2)
            reach = np.abs(moves).sum(axis=2)
            shares = reach / np.where(sizes[unsure] > 0, sizes[unsure], np.inf)
            doubts[unsure] = np.where(sound, shares.sum(axis=1), np.inf)
        families = self.planes.families
        allowed[(families[planes][None, :, None] == families[bases][:, None, :]).any(axis=2)] = 0
        heights = points @ A.T - b
        own_planes: Bools = (planes[None, :, None] == bases[:, None, :]).any(axis=2)
        close = ~own_planes & (np.abs(heights) <= allowed + TOLERANCE * terms)
        for k, column in np.argwhere(close).tolist():
            halfspace = self.planes.halfspaces[planes[column]]
            heights[k, column] = to_float(
                dot(halfspace, exact[k]), largest(halfspace) * exact[k][-1]
            )
        on = own_planes | (np.abs(heights) <= allowed)
        return np.where(on, 0, np.sign(heights)).astype(np.intp), doubts

    def _confirmed(self, meeting: _Meeting, points: Floats) -> Floats:
        """The points, once each is seen to meet a member's halfspaces, each at its own scale."""
        missing = points
        for piece in (self.pieces[k] for k in meeting.members):
            missing = missing[~nearly_contains(piece, missing)]
            if not len(missing):
                return points
        return _unconfirmed()


def _inverses(matrices: Floats) -> tuple[Floats, Bools]:
    """The inverses, and whether each stays one when the entries change in their last digits."""
    regular = np.linalg.slogdet(matrices)[0] != 0
    inverses = np.zeros_like(matrices)
    inverses[regular] = np.linalg.inv(matrices[regular])
    sensitivity = np.abs(inverses.mT * matrices).sum(axis=(1, 2))
    return inverses, regular & (sensitivity * NEGLIGIBLE < 1)


def _unconfirmed() -> NoReturn:
    raise SolverError("could not confirm a corner of the region; rescale the variables")
