"""A polyhedron that is known to hold a point, and linear programs over it."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from polyra_geom import highs
from polyra_geom.arrays import Bools, Floats
from polyra_geom.boxes import as_box
from polyra_geom.errors import SolverError
from polyra_geom.feasibility import Conflict, Interior, find_interior
from polyra_geom.frame import Frame
from polyra_geom.polyhedron import Polyhedron
from polyra_geom.scaling import balance, power_of_two, row_scales
from polyra_geom.tolerance import noise
from polyra_geom.witness import NEARBY, land

_NUDGES = 2.0 ** np.arange(-54, 1)
_ROUNDING = 1e-13
_MAX_ZOOMS = 8
_LOPSIDED = 1e-6


class Convex:
    """A polyhedron seen from a point in its relative interior, in units of its own extent.

    Attributes:
        point: The point.
        flat: The rows that hold with equality everywhere.
        scale: For each variable, roughly its extent, or the length of a chord if it has none.
        A: The rows over `(x - point) / scale`, each with a largest coefficient near 1.
        slack: Their right-hand sides.
    """

    def __init__(self, polyhedron: Polyhedron, interior: Interior) -> None:
        self.polyhedron, self.flat = polyhedron, interior.flat
        self._look_from(interior.point)
        sizes = np.abs(np.append(self.A, self.slack))
        if sizes.min(where=sizes > 0, initial=1) < _LOPSIDED and as_box(polyhedron) is None:
            self._look_again()

    def _look_from(self, point: Floats, scale: Floats | None = None) -> None:
        A = self.polyhedron.A
        slack = np.where(self.flat, 0, np.maximum(self.polyhedron.b - A @ point, 0))
        self.point = point
        self.scale = _chord_lengths(A, slack, self.flat) if scale is None else scale
        self._row_scale = row_scales(A * self.scale)
        self.A, self.slack = self._row_scale[:, None] * A * self.scale, self._row_scale * slack

    def _centred_frame(self) -> Frame | None:
        if not (self.slack[~self.flat].all() and self.is_bounded):
            return None
        frame = Frame(self.point, self.scale, self.A, self.slack, self.flat)
        if frame.dimension:
            frame.centre()
        return frame

    def _look_again(self) -> None:
        """Chords mislead in a corner and across a thin, slanted set; an ellipsoid does not."""
        if (frame := self._centred_frame()) is None:
            return
        extent, loose = np.linalg.norm(frame.basis, axis=1), self.polyhedron.take(~self.flat)
        inside = loose.b - loose.A @ frame.origin > noise(loose.A, loose.b, frame.origin) / 2
        scale = np.where(extent > 0, power_of_two(extent), self.scale)
        self._look_from(frame.origin if inside.all() else self.point, scale)

    @classmethod
    def of(cls, polyhedron: Polyhedron) -> Convex | None:
        """None if the polyhedron is empty."""
        found = find_interior(polyhedron)
        return None if isinstance(found, Conflict) else cls(polyhedron, found)

    def lowest(self, cost: Floats) -> Floats | None:
        """A point of the closure that minimises `cost @ x`; None if there is no least value."""
        scaled = cost * self.scale
        solution = highs.minimize(scaled, self.A, self.slack)
        if solution.status == "infeasible":
            raise SolverError("HiGHS found no point in a polyhedron that holds one")
        if solution.status == "unbounded":
            return None if self.ray_down(cost) is not None else self._lowest_in_frame(cost)
        # A gain too small for the solver to follow may still go on for ever.
        missed = np.abs(scaled + solution.weights @ self.A)
        doubtful = (missed > 1e-7 * (np.abs(scaled) + solution.weights @ np.abs(self.A))).any()
        if doubtful and self.ray_down(cost) is not None:
            return None
        A, b, point, zoom = self.polyhedron.A, self.polyhedron.b, self.point, 1.0
        slack = self.slack
        # Planes that are close for the size of the set look alike, until they are magnified.
        for _ in range(_MAX_ZOOMS):
            step, binding = zoom * solution.point, solution.weights > highs.ACCURACY
            touching = slack - self.A @ step <= _ROUNDING * (zoom + np.abs(self.A) @ np.abs(step))
            size = np.abs(point) + zoom * self.scale
            point = self.corrected(point + self.scale * step, binding | touching, size)
            slack = b - A @ point
            slack = np.where(np.abs(slack) > noise(A, b, point), self._row_scale * slack, 0)
            error = max(-slack.min(initial=0), slack[binding].max(initial=0))
            if not error:
                break
            zoom = float(power_of_two(error))
            solution = highs.minimize(scaled, self.A, slack / zoom)
            if solution.status != "optimal":  # what is left is within the tolerance of flat rows
                break
        return point

    def _lowest_in_frame(self, cost: Floats) -> Floats:
        """For a slanted set that is too thin for the solver to see at any scale of the axes."""
        if (frame := self._centred_frame()) is not None:
            solution = highs.minimize(cost @ frame.basis, frame.A, np.ones(len(frame.A)))
            if solution.status == "optimal":
                return frame.lift(solution.point)
        raise SolverError("could not tell whether a linear program is bounded; rescale it")

    def corrected(self, points: Floats, active: Bools, size: Floats) -> Floats:
        """Points moved onto their active planes, undoing the rounding of numbers of `size`."""
        count = active.sum(axis=-1).max(initial=0)
        if not count:
            return points + 0.0
        rows = np.argsort(~active, kind="stable")[..., :count]
        used = np.take_along_axis(active, rows, -1)[..., None]
        A, b = self.polyhedron.A[rows] * used, self.polyhedron.b[rows]
        inverse = (
            np.linalg.pinv(self.A[rows] * used, 1e-10) * (self._row_scale[rows, None] * used).mT
        )
        for _ in range(2):
            miss = b - np.vecdot(A, points[..., None, :])
            points = points + self.scale * np.vecdot(inverse, miss[..., None, :])
            points[np.abs(points) < 1e-15 * size] = 0
        *point, row, column = np.nonzero(A * ((A != 0).sum(axis=-1, keepdims=True) == 1))
        points[*point, column] = b[*point, row] / A[*point, row, column]
        return points + 0.0

    def ray_down(self, cost: Floats) -> Floats | None:
        """A direction in which the polyhedron goes on for ever while the cost falls."""
        A = np.vstack([self.polyhedron.A, cost])
        found = find_interior(Polyhedron(A, np.append(np.zeros(len(A) - 1), -1)))
        return None if isinstance(found, Conflict) else found.point

    @cached_property
    def is_bounded(self) -> bool:
        """Whether it fits in a box."""
        if (box := as_box(self.polyhedron)) is not None:
            return bool(np.isfinite(box[:2]).all())
        if not self.A.shape[1]:
            return True
        if len(self.A) <= self.A.shape[1] or np.linalg.matrix_rank(self.A) < self.A.shape[1]:
            return False
        return self.ray_down(self.A.sum(axis=0) / self.scale) is None

    def bounds(self) -> tuple[Floats, Floats]:
        """The least and the greatest value of each variable over the closure."""
        if (box := as_box(self.polyhedron)) is not None:
            return box.low, box.high
        axes = np.eye(self.polyhedron.dimension)
        ends = np.empty((2, len(axes)))
        for side, sign in enumerate((1, -1)):
            for column, axis in enumerate(axes):
                found = self.lowest(sign * axis)
                ends[side, column] = -sign * np.inf if found is None else found[column]
        return ends[0], ends[1]

    def enter(self, point: Floats) -> Floats:
        """A point of the closure, moved inward by as little as makes it a member."""
        A, b = self.polyhedron.A, self.polyhedron.b
        candidates = np.vstack([point, point + _NUDGES[:, None] * (self.point - point)])
        loose = self.polyhedron.take(~self.flat)
        # Clearing a strict row by mere rounding would contradict what `find_interior` decides.
        clear = (b - candidates @ A.T > noise(A, b, point))[:, self.polyhedron.strict].all(axis=1)
        good = loose.contains(candidates) & clear
        entered: Floats = candidates[np.argmax(good) if good.any() else -1]
        return np.asarray(self.landed(entered[None])[0])

    def landed(self, points: Floats) -> Floats:
        """Points that are within rounding of the flat rows, moved to pass them where possible."""
        if not self.flat.any():
            return points
        return land(self.polyhedron.take(self.flat), points, self.polyhedron.contains, NEARBY)

    def nearest(self, target: Floats, unit: Floats) -> Floats:
        """The point of the closure with the least `norm((x - target) / unit)`."""
        polyhedron = self.polyhedron
        length = np.linalg.norm(polyhedron.A * unit, axis=1)
        used = np.flatnonzero(length)
        A = polyhedron.A[used] * unit / length[used, None]
        excess = (polyhedron.A @ target - polyhedron.b)[used] / length[used]
        if excess.max(initial=0) <= 0:
            return target
        found = least_step(A, excess, float(np.linalg.norm((self.point - target) / unit)))
        if found is None:
            raise SolverError("could not find the nearest point of a polyhedron")
        active = self.flat.copy()
        active[used[found[1]]] = True
        size = np.minimum(np.abs(target), self.scale)
        return self.corrected(target + unit * found[0], active, size)


def least_step(A: Floats, excess: Floats, guess: float) -> tuple[Floats, Bools] | None:
    """The shortest step with `A @ step + excess <= 0`, and the rows that bind; None if none does.

    Lawson and Hanson turn this into non-negative least squares. That is most accurate for a length
    near 1, so it is solved in units of a guess, and again if the guess was far off.
    """
    from scipy.optimize import nnls

    wanted = np.eye(A.shape[1] + 1)[-1]
    for _ in range(4):
        system = np.vstack([-A.T, np.maximum(excess / guess, -1e12) - 1e-14])
        weights = nnls(system, wanted, maxiter=30 * max(system.shape))[0]
        residual = system @ weights - wanted
        if residual[-1] > -1e-13:
            return None
        length = max(guess * float(np.linalg.norm(residual[:-1] / residual[-1])), excess.max())
        guess, close = length, 0.01 < length / guess < 100
        if close:
            break
    # The least step onto the planes that bind is the same step, to full precision.
    binding = weights > 0
    return -np.linalg.lstsq(A[binding], excess[binding], rcond=1e-14)[0], binding


def _chord_lengths(A: Floats, slack: Floats, flat: Bools) -> Floats:
    """Powers of two near each axis's chord; where that is endless, near its finite half."""
    loose, room = A[~flat], slack[~flat, None]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        distance = room / np.abs(loose)
    halves = [distance.min(axis=0, where=side, initial=np.inf) for side in (loose > 0, loose < 0)]
    chord = np.nan_to_num(halves, posinf=0).sum(axis=0)
    if not (chord > 0).all():
        _, columns = balance(A, slack)
        known = chord > 0
        chord[~known] = columns[~known] * (
            np.median((chord / columns)[known]) if known.any() else 1
        )
    return power_of_two(chord)
