"""What both optimisers share: conditioning the rows, seeding a plane, and finishing.

Normals point outward, and each plane touches the positives.
"""

import numpy as np

from polyra_geom import Polyhedron
from polyra_geom.core.arrays import Bools, Floats, Singles
from polyra_geom.core.tolerance import NEGLIGIBLE
from polyra_geom.points.span import supporting
from polyra_geom.points.standardising import Standardiser

_SINGLE = np.finfo(np.float32)
CLEAR = 100 * float(_SINGLE.eps)
"""A negative counts as outside if it is this far beyond a plane, which rounding cannot explain."""
# Thinner directions are lifted to 1 from here; full whitening would magnify more noise.
_THIN_VARIANCE = 0.25
_WALK_STEPS = 100  # a cap on time; the plane is only a seed


class Problem:
    """Positives and negatives, one to a row, standardised and with thin directions lifted."""

    def __init__(self, rows: Floats, positive: Bools, rng: np.random.Generator) -> None:
        self.rng, self._kept = rng, rows[positive]
        standardise = Standardiser(rows)
        varying = standardise.varying
        standard = standardise(rows)[:, varying]
        variance, axes = np.linalg.eigh(standard.T @ standard / len(rows))
        wide = variance > NEGLIGIBLE * variance.max(initial=0)
        lifted = axes[:, wide] / np.sqrt(np.minimum(1, variance[wide] / _THIN_VARIANCE))
        self._to_units = np.zeros((rows.shape[1], lifted.shape[1]))
        self._to_units[varying] = lifted / standardise.scale[varying, None]
        points = (standard @ lifted).astype(np.float32)
        self.positives, self.negatives = points[positive], points[~positive]
        self.dimension = points.shape[1]

    def excess(self, normals: Singles) -> Singles:
        """By plane and negative, how far beyond the plane it lies."""
        support = (normals @ self.positives.T).max(axis=1, keepdims=True)
        return np.asarray(normals @ self.negatives.T - support)

    def misses(self, normals: Singles) -> int:
        """How many negatives lie inside."""
        return int(np.count_nonzero((self.excess(normals) <= CLEAR).all(axis=0)))

    def plane_towards(self, target: Singles) -> Singles | None:
        """A normal that parts a point from the positives, by Gilbert's walk to their hull."""
        positives = self.positives
        nearest = positives[np.argmin(((positives - target) ** 2) @ np.ones_like(target))]
        for _ in range(_WALK_STEPS):
            towards = target - nearest
            step = positives[np.argmax(positives @ towards)] - nearest
            if towards @ step <= 0.05 * (towards @ towards):
                break
            nearest = nearest + min(1, (towards @ step) / (step @ step)) * step
        length = np.linalg.norm(target - nearest)
        return (target - nearest) / length if length > _SINGLE.eps else None

    def without_idle(self, normals: Singles) -> Singles:
        """The planes, less those that exclude no negative alone. The least busy go first."""
        outside = self.excess(normals) > CLEAR
        excluders, kept = outside.sum(axis=0), np.ones(len(normals), dtype=bool)
        for plane in np.argsort(outside.sum(axis=1)):
            if not (outside[plane] & (excluders == 1)).any():
                kept[plane], excluders = False, excluders - outside[plane]
        return np.asarray(normals[kept])

    def filled(self, normals: Singles, budget: int, tries: int = 4) -> Singles:
        """The planes, and new ones aimed at missed negatives while the budget allows."""
        missed = self.negatives[(self.excess(normals) <= CLEAR).all(axis=0)]
        while len(normals) < budget and len(missed):
            farthest = np.argmax((missed * missed).sum(axis=1))
            targets = {farthest, *self.rng.integers(len(missed), size=tries - 1)}
            planes = [
                p for k in sorted(targets) if (p := self.plane_towards(missed[k])) is not None
            ]
            if not planes:
                break
            found = np.array(planes)
            outside = missed @ found.T > (self.positives @ found.T).max(axis=0) + CLEAR
            chosen = outside.sum(axis=0).argmax()
            if not outside[:, chosen].any():
                break
            normals, missed = np.vstack([normals, found[chosen]]), missed[~outside[:, chosen]]
        return normals

    def finish(self, normals: Singles, budget: int) -> Polyhedron:
        """The planes in the user's units. That every positive is inside rests on this alone."""
        normals = self.filled(self.without_idle(normals), budget)
        A = self.without_idle(normals).astype(float) @ self._to_units.T
        return supporting(A / np.linalg.norm(A, axis=1, keepdims=True), self._kept)


def unit(vectors: Singles) -> Singles:
    """Vectors scaled to a length of 1."""
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + _SINGLE.tiny))
