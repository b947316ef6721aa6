"""Coordinates in which a polyhedron is about as wide in every direction."""

import numpy as np

from polyra_geom.boxes import as_box
from polyra_geom.convex import Convex
from polyra_geom.frame import Frame


class Rounded(Frame):
    """If the set is bounded, the origin is its analytic centre and the unit ball lies inside.

    Attributes:
        is_cube: Whether the set is just `-1 <= z <= 1`.
    """

    def __init__(self, convex: Convex) -> None:
        super().__init__(convex.point, convex.scale, convex.A, convex.slack, convex.flat)
        self.convex = convex
        box = as_box(convex.polyhedron) if self.dimension and convex.is_bounded else None
        self.is_cube = box is not None
        if box is not None:
            along = self.basis / convex.scale[:, None]
            half = np.diag((box.high - box.low) / 2 / convex.scale)
            self.move(along.T @ ((box.point - self.origin) / convex.scale), along.T @ half @ along)
        elif self.dimension and convex.is_bounded:
            self.centre()
