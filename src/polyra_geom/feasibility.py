"""Whether a polyhedron holds a point, decided to `TOLERANCE` with a far coarser solver.

Each round pushes a point as deep inside as it can. The dual weights of that program combine a few
rows into `0 <= gap`, which is checked outside the solver. A negative gap proves emptiness. A zero
gap proves that those rows hold with equality everywhere. A gap too small for the solver to see is
set aside until the other rows have room, and then magnified.
"""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from polyra_geom import highs
from polyra_geom.arrays import Bools, Floats, Ints
from polyra_geom.boxes import as_box, crossed_bounds
from polyra_geom.errors import SolverError
from polyra_geom.polyhedron import Polyhedron
from polyra_geom.scaling import balance, power_of_two, row_scales
from polyra_geom.tolerance import TOLERANCE, noise

_SPARE_ROUNDS = 20
_ROUNDS_PER_ROW = 4
_RESCALINGS = 3
_RANK = 1e-11
_VISIBLE = 1e-6  # of the zoom; the solver's errors are a thousand times smaller


@dataclass(frozen=True)
class Interior:
    """A point with slack in every row but the `flat` ones, which have none anywhere."""

    point: Floats
    flat: Bools


@dataclass(frozen=True)
class Conflict:
    """Rows that no point meets together.

    If they do not add up to zero in some columns, `overlooked` has a factor to magnify each by.
    """

    rows: Ints
    overlooked: Floats | None = None


def find_interior(polyhedron: Polyhedron) -> Interior | Conflict:
    """A point in the relative interior, or the reason why there is none."""
    if (box := as_box(polyhedron)) is not None:
        return Interior(box.point, box.flat)
    if (crossed := crossed_bounds(polyhedron)) is not None:
        return Conflict(crossed)
    columns = balance(polyhedron.A, polyhedron.b)[1]
    found = _search(polyhedron, columns)
    if isinstance(found, Interior) or found.overlooked is None:
        return found
    # The rows may seem to conflict only because the solver lost sight of a variable.
    A, b = polyhedron.A, polyhedron.b
    with suppress(SolverError):
        for _ in range(_RESCALINGS):
            if isinstance(found, Conflict) and found.overlooked is not None:
                found = _search(polyhedron, columns := columns * found.overlooked)
    if isinstance(found, Interior) and (A @ found.point - b <= noise(A, b, found.point)).all():
        return found
    return Conflict(np.arange(len(b)))


def _search(polyhedron: Polyhedron, columns: Floats) -> Interior | Conflict:
    rows = row_scales(polyhedron.A * columns)
    A, b = rows[:, None] * polyhedron.A * columns, rows * polyhedron.b
    point, thin = np.zeros(polyhedron.dimension), np.zeros(len(b), dtype=bool)
    flat = _mirrored(A, b, polyhedron.strict)
    plane = _Plane(A[flat], b[flat])
    zoom, finer, coarsest, pushed = _typical_positive(b), 0.0, 0.0, False
    for _ in range(_ROUNDS_PER_ROW * len(b) + _SPARE_ROUNDS):
        point, doubt = plane.project(point)
        if plane.is_inconsistent(point):
            return Conflict(np.flatnonzero(flat))
        slack, zero = b - A @ point, noise(A, b, point) + np.abs(A) @ doubt
        short = ~flat & (slack <= zero / 2)
        # A point that merely happens to be inside, by a hair, would give callers a false scale.
        loose = slack[~flat]
        if not short.any() and (
            pushed or loose.min(initial=np.inf) >= _VISIBLE * loose.max(initial=0)
        ):
            return Interior(point * columns, flat)
        # Flat and thin rows may only not get worse, so the program always has a solution.
        room = np.where(flat, 0, np.where(short & ~thin, slack - zero, np.maximum(slack - zero, 0)))
        drowned = zero[short & ~thin].max(initial=0) / _VISIBLE
        zoom = float(power_of_two(max(zoom, -room.min(), drowned)))
        coarsest = max(coarsest, zoom)
        if zoom < _VISIBLE * coarsest:  # or the solver may wander off to a corner of the whole set
            room = np.minimum(room, zoom / _VISIBLE)
        step = _deepest(A, room / zoom, flat | thin)
        if step.status != "optimal":
            break
        point, pushed = _moved(point, zoom * step.point[:-1]), False
        if step.weights[-1] < 0.5:  # rows hold the depth down, rather than its cap
            blocking = step.weights[:-1] > highs.ACCURACY * step.weights.max()
            weights, part = step.weights[:-1][blocking], (A[blocking], b[blocking])
            gap, no_gap = weights @ (part[1] - part[0] @ point), 2 * weights @ noise(*part, point)
            left, size = np.abs(weights @ part[0]), weights @ np.abs(part[0])
            if gap < -no_gap:  # perhaps only because the weights are rounded too
                no_gap += 2 * np.minimum(left, _RANK * size) @ np.minimum(np.abs(point), zoom)
            if gap < -no_gap or (gap <= no_gap and polyhedron.strict[blocking].any()):
                lost = left > _VISIBLE * size
                factors = np.where(lost, 1 / power_of_two(size / weights.sum()), 1)
                return Conflict(np.flatnonzero(blocking), factors if lost.any() else None)
            if gap <= no_gap:
                flat |= blocking
                most = weights @ np.abs(part[1])  # any more of the gap is the point's rounding
                b = b - blocking * (np.clip(gap, -most, most) / weights.sum())  # make them coincide
                plane = _Plane(A[flat], b[flat])
                continue
            if gap < _VISIBLE * zoom:
                thin, finer = thin | blocking, max(finer, 2 * gap)
                continue
        zoom, finer, thin, pushed = finer or zoom, 0.0, np.zeros_like(thin), True
    raise SolverError("could not decide whether a polyhedron is empty; rescale the variables")


class _Plane:
    """The points that meet some rows with equality."""

    def __init__(self, A: Floats, b: Floats) -> None:
        self._A, self._b = A, b
        if not len(b):
            return
        # A row and its mirror image say the same, and would blur the real dependencies.
        system = np.column_stack([A, b])
        leading = system[np.arange(len(b)), (system != 0).argmax(axis=1)]
        system = np.unique(system * np.where(leading < 0, -1, 1)[:, None] + 0.0, axis=0)
        self._A, self._b = system[:, :-1], system[:, -1]
        left, singular, right = np.linalg.svd(self._A)
        rank = np.count_nonzero(singular > _RANK * singular.max(initial=0))
        self._inverse = _without_dust(
            right[:rank].T / singular[:rank] @ left[:, :rank].T, TOLERANCE
        )
        self._dependencies = _without_dust(left[:, rank:].T, _RANK)

    def project(self, point: Floats) -> tuple[Floats, Floats]:
        """The nearest point of the plane, and how far each coordinate may still be off."""
        if not len(self._b):
            return point, np.zeros(len(point))
        for _ in range(2):
            point = _moved(point, self._inverse @ (self._b - self._A @ point))
        return point, 4 * np.abs(self._inverse) @ np.abs(self._b - self._A @ point)

    def is_inconsistent(self, point: Floats) -> bool:
        """Whether the rows add up to `0 = gap` for a gap that is not zero."""
        if not len(self._b):
            return False
        no_gap = 4 * np.abs(self._dependencies) @ noise(self._A, self._b, point)
        # Both sums are the gap, and they round in different ways.
        gaps = np.abs(self._dependencies @ np.column_stack([self._b, self._b - self._A @ point]))
        return bool((gaps.min(axis=1) > no_gap).any())


def _without_dust(matrix: Floats, share: float) -> Floats:
    size = np.abs(matrix)
    return np.where(size > share * size.max(axis=1, initial=0, keepdims=True), matrix, 0)


def _moved(point: Floats, step: Floats) -> Floats:
    """The sum, with 0 where the two cancel but for rounding."""
    return np.where(np.abs(point + step) > TOLERANCE * np.abs(point), point + step, 0.0)


def _mirrored(A: Floats, b: Floats, strict: Bools) -> Bools:
    """The rows that are there with their mirror image. Finding these first saves a round each."""
    system = np.column_stack([A, b]) + 0.0
    closed = {row.tobytes() for row in system[~strict]}
    mirrored = np.array([row.tobytes() in closed for row in 0.0 - system], dtype=bool)
    return np.asarray(mirrored & ~strict)


def _deepest(A: Floats, slack: Floats, flat: Bools) -> highs.Solution:
    """Maximise, up to 1, the least slack of the rows that are not flat. It is the last column."""
    height, width = A.shape
    system = np.zeros((height + 1, width + 1))
    system[:height, :width] = A
    system[:height, width] = ~flat
    system[height, width] = 1
    return highs.minimize(-system[height], system, np.append(slack, 1.0))


def _typical_positive(values: Floats) -> float:
    positive = values[values > 0]
    return float(np.sort(positive)[len(positive) // 2]) if len(positive) else 1.0
