"""A polyhedron seen from a point inside, in units that suit a floating-point solver."""

import numpy as np

from polyra_geom.core.arrays import EPSILON, Bools, Floats
from polyra_geom.core.polyhedron import Polyhedron
from polyra_geom.core.rational import exact_slack
from polyra_geom.core.tolerance import NEGLIGIBLE, TOLERANCE, noise
from polyra_geom.solve.scaling import balance, halfspace_scales, power_of_two

_ROUNDOFF = 4 * EPSILON  # what is left of a coordinate that should have cancelled
_HALF_A_ROUNDING = EPSILON / 2 / TOLERANCE  # as a share of `noise`


class View:
    """Halfspaces `A @ ((x - point) / scale) <= slack`, each with a largest coefficient near 1.

    The default scale of a variable is its chord through the point; `nearby` takes only the shorter
    half, which no far bound sets.
    """

    def __init__(
        self,
        polyhedron: Polyhedron,
        flat: Bools,
        point: Floats,
        scale: Floats | None = None,
        *,
        nearby: bool = False,
    ) -> None:
        self.polyhedron, self.point = polyhedron, point
        A, b = polyhedron.A, polyhedron.b
        # A sliver can be too thin for floating point to show the slack that it has.
        slack = np.where(flat, 0, np.maximum(b - A @ point, noise(A, b, point) * _HALF_A_ROUNDING))
        self.scale = _chord_lengths(A, slack, flat, nearby) if scale is None else scale
        self._factors = halfspace_scales(A * self.scale)
        self.A, self.slack = self._factors[:, None] * A * self.scale, self._factors * slack

    def refined(self, point: Floats, active: Bools) -> Floats:
        """A point moved onto its active planes, by misses that are computed exactly.

        A halfspace with a time stamp in it otherwise leaves few digits for its other variables.
        """
        misses = self._factors[active] * exact_slack(self.polyhedron.take(active), point)
        step = np.linalg.lstsq(self.A[active], misses, rcond=NEGLIGIBLE)[0]
        return np.asarray(point + self.scale * step)

    def corrected(self, points: Floats, active: Bools, size: Floats) -> Floats:
        """Points moved onto their active planes, undoing the rounding of numbers of `size`."""
        count = active.sum(axis=-1).max(initial=0)
        if not count:
            return points + 0.0
        halfspaces = np.argsort(~active, kind="stable")[..., :count]
        used = np.take_along_axis(active, halfspaces, -1)[..., None]
        A, b = self.polyhedron.A[halfspaces] * used, self.polyhedron.b[halfspaces]
        inverse = (
            np.linalg.pinv(self.A[halfspaces] * used, NEGLIGIBLE)
            * (self._factors[halfspaces, None] * used).mT
        )
        for _ in range(2):
            miss = b - np.vecdot(A, points[..., None, :])
            points = points + self.scale * np.vecdot(inverse, miss[..., None, :])
            points[np.abs(points) < _ROUNDOFF * size] = 0
        *point, halfspace, column = np.nonzero(A * ((A != 0).sum(axis=-1, keepdims=True) == 1))
        points[*point, column] = b[*point, halfspace] / A[*point, halfspace, column]
        return points + 0.0


def _chord_lengths(A: Floats, slack: Floats, flat: Bools, nearby: bool) -> Floats:
    """Powers of two near each axis's chord; where that is endless, near its finite half."""
    loose, room = A[~flat], slack[~flat, None]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        distance = room / np.abs(loose)
    halves = [distance.min(axis=0, where=side, initial=np.inf) for side in (loose > 0, loose < 0)]
    chord = np.nan_to_num(np.min(halves, axis=0)[None] if nearby else halves, posinf=0).sum(axis=0)
    if not (chord > 0).all():
        _, columns = balance(A, slack)
        known = chord > 0
        chord[~known] = columns[~known] * (
            np.median((chord / columns)[known]) if known.any() else 1
        )
    return power_of_two(_within_equalities(np.abs(A[flat]), chord))


def _within_equalities(sizes: Floats, chord: Floats) -> Floats:
    """No variable can vary by more than the others in an equality make up for."""
    sizes = sizes[np.count_nonzero(sizes, axis=1) > 1]
    for _ in range(len(sizes)):
        terms = sizes * chord
        largest = terms.argmax(axis=1)
        limits = np.sort(terms, axis=1)[:, :-1].sum(axis=1) / sizes[np.arange(len(sizes)), largest]
        if (chord[largest] <= 2 * limits).all():
            break
        np.minimum.at(chord, largest, limits)
    return chord
