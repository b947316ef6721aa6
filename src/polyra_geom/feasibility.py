"""Whether a polyhedron holds a point, decided to `TOLERANCE` with a far coarser solver.

Each round pushes a point as deep inside as it can. The dual weights of that program combine a few
rows into `0 <= gap`, which is checked outside the solver. A negative gap proves emptiness. A zero
gap proves that those rows hold with equality everywhere. A gap too small for the solver to see is
set aside until the other rows have room, and then magnified.
"""

from dataclasses import dataclass

import numpy as np

from polyra_geom import highs
from polyra_geom.arrays import Bools, Floats, Ints
from polyra_geom.boxes import as_box
from polyra_geom.errors import SolverError
from polyra_geom.polyhedron import Polyhedron
from polyra_geom.scaling import balance, power_of_two
from polyra_geom.tolerance import TOLERANCE, noise

_SPARE_ROUNDS = 20
_ROUNDS_PER_ROW = 4
_VISIBLE = 1e-6  # of the zoom; the solver's errors are a thousand times smaller


@dataclass(frozen=True)
class Interior:
    """A point with slack in every row but the `flat` ones, which have none anywhere."""

    point: Floats
    flat: Bools


@dataclass(frozen=True)
class Conflict:
    """Rows that no point meets together."""

    rows: Ints


def find_interior(polyhedron: Polyhedron) -> Interior | Conflict:
    """A point in the relative interior, or the reason why there is none."""
    if (box := as_box(polyhedron)) is not None:
        return Interior(box.point, box.flat)
    rows, columns = balance(polyhedron.A)
    A, b = rows[:, None] * polyhedron.A * columns, rows * polyhedron.b
    point = np.zeros(polyhedron.dimension)
    flat, thin = _equalities(A, b, polyhedron.strict), np.zeros(len(b), dtype=bool)
    slack, zero = b, noise(A, b, point)
    zoom, finer, coarsest = max(-b.min(initial=0), _smallest_positive(b)), 0.0, 0.0
    for _ in range(_ROUNDS_PER_ROW * len(b) + _SPARE_ROUNDS):
        if not _short(slack, zero, flat).any():
            return Interior(point * columns, flat)
        room = slack + zero * np.where(flat, 1 / 4, np.where(thin, 1, -1))
        room = np.where(_short(slack, zero, flat), room, np.maximum(room, 0))
        zoom = float(power_of_two(max(zoom, -room.min())))
        coarsest = max(coarsest, zoom)
        if zoom < _VISIBLE * coarsest:  # or the solver may wander off to a corner of the whole set
            room = np.minimum(room, zoom / _VISIBLE)
        step = _deepest(A, room / zoom, flat | thin)
        if step.status == "infeasible":
            return Conflict(np.flatnonzero(flat | thin))
        moved = point + zoom * step.point[:-1]
        point = np.where(np.abs(moved) > TOLERANCE * np.abs(point), moved, 0.0)
        # A coordinate that should be 0 carries the rounding of the last step.
        slack, zero = b - A @ point, noise(A, b, point) + flat * TOLERANCE**2 * zoom
        if step.weights[-1] < 0.5:  # rows hold the depth down, rather than its cap
            blocking = step.weights[:-1] > highs.ACCURACY * step.weights.max()
            weights = step.weights[:-1][blocking]
            gap, no_gap = weights @ slack[blocking], 2 * weights @ zero[blocking]
            if gap < -no_gap or (gap <= no_gap and polyhedron.strict[blocking].any()):
                return Conflict(np.flatnonzero(blocking))
            if gap <= no_gap:
                flat |= blocking
                continue
            if gap < _VISIBLE * zoom:
                thin, finer = thin | blocking, max(finer, 2 * gap)
                continue
        short = _short(slack, zero, flat)
        drowned = zero[short & ~thin & ~flat].max(initial=0) / _VISIBLE
        zoom, finer = max(finer, -slack[short].min(initial=0), drowned) or zoom, 0.0
        thin[:] = False
    raise SolverError("could not decide whether a polyhedron is empty; rescale the variables")


def _equalities(A: Floats, b: Floats, strict: Bools) -> Bools:
    """The rows that are there with their mirror image. Finding these first saves a round each."""
    system = np.column_stack([A, b]) + 0.0
    closed = {row.tobytes() for row in system[~strict]}
    return np.logical_and([row.tobytes() in closed for row in 0.0 - system], ~strict).astype(bool)


def _short(slack: Floats, zero: Floats, flat: Bools) -> Bools:
    """The rows that a point does not yet meet as it should."""
    return np.where(flat, slack < -zero, slack <= zero / 2)


def _deepest(A: Floats, slack: Floats, flat: Bools) -> highs.Solution:
    """Maximise, up to 1, the least slack of the rows that are not flat. It is the last column."""
    height, width = A.shape
    system = np.zeros((height + 1, width + 1))
    system[:height, :width] = A
    system[:height, width] = ~flat
    system[height, width] = 1
    return highs.minimize(-system[height], system, np.append(slack, 1.0))


def _smallest_positive(values: Floats) -> float:
    positive = values[values > 0]
    return float(positive.min()) if len(positive) else 1.0
