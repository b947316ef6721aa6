"""Whether a polyhedron holds a point, decided to `TOLERANCE` with a far coarser solver.

Each round pushes a point as deep inside as it can. The dual weights of that program combine a few
rows into `0 <= gap`, which is checked outside the solver. A negative gap proves emptiness. A zero
gap proves that those rows hold with equality everywhere. A gap too small for the solver to see is
magnified for the next round.
"""

from dataclasses import dataclass

import numpy as np

from polyra_geom import highs
from polyra_geom.arrays import Bools, Floats, Ints
from polyra_geom.errors import SolverError
from polyra_geom.polyhedron import Polyhedron
from polyra_geom.scaling import balance, power_of_two
from polyra_geom.tolerance import TOLERANCE, noise

_SPARE_ROUNDS = 12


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
    rows, columns = balance(polyhedron.A)
    A, b = rows[:, None] * polyhedron.A * columns, rows * polyhedron.b
    point = np.zeros(polyhedron.dimension)
    flat = np.zeros(len(b), dtype=bool)
    zoom = max(-b.min(initial=0), _smallest_positive(b))
    for _ in range(len(b) + _SPARE_ROUNDS):
        slack, zero = b - A @ point, noise(A, b, point)
        if flat.any():  # a coordinate that should be 0 carries the rounding of the last step
            zero += TOLERANCE**2 * zoom
        short = np.where(flat, slack < -zero, slack <= zero)
        if not short.any():
            return Interior(point * columns, flat)

        zoom = float(power_of_two(zoom))
        step = _deepest(A, (slack + flat * zero / 2) / zoom, flat)
        if step.status == "infeasible":
            return Conflict(np.flatnonzero(flat))
        moved = point + zoom * step.point[:-1]
        point = np.where(np.abs(moved) > TOLERANCE * np.abs(point), moved, 0.0)
        weights, capped = step.weights[:-1], step.weights[-1] > 0.5
        slack, zero = b - A @ point, noise(A, b, point)
        if not capped:
            blocking = weights > highs.ACCURACY * weights.max()
            gap, no_gap = weights[blocking] @ slack[blocking], weights[blocking] @ zero[blocking]
            if gap < -no_gap or (gap <= no_gap and polyhedron.strict[blocking].any()):
                return Conflict(np.flatnonzero(blocking))
            if gap <= no_gap:
                flat |= blocking
                zoom = max(-slack.min(), _smallest_positive(np.where(slack > zero, slack, 0)))
                continue
        broken = -slack[np.where(flat, slack < -zero, slack <= zero)].min(initial=0)
        if capped and not (slack < -zero).any():
            zoom = max(zoom, zero.max()) * 1e3  # the depth reached drowns in rounding
        else:
            zoom = max(broken, 0 if capped else 2 * gap)
    raise SolverError("could not decide whether a polyhedron is empty; rescale the variables")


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
