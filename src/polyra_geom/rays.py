"""A polytope's volume, facets and inside, seen along rays from a point within it.

The same rays serve every small change of the polytope, so differences come out far more accurately
than the volumes themselves, in any dimension and however thin the polytope is.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from polyra_geom.arrays import Floats, frozen
from polyra_geom.kernels.rays import cone_volumes, two_nearest

_GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True, eq=False)
class Rays:
    """Rays from `origin`, one to a column, and the volume that one of length 1 stands for."""

    origin: Floats
    directions: Floats
    unit_volume: float

    @classmethod
    def spread(cls, origin: Floats, moments: Floats, rng: np.random.Generator) -> Rays:
        """Rays that are even on the ellipsoid with these second moments about the origin."""
        d = len(origin)
        size = np.sqrt(np.diag(moments))
        variance, axes = np.linalg.eigh(moments / size / size[:, None])
        radii = np.sqrt(np.maximum(variance, 1e-14) * (d + 2))
        even = _even_directions(d)
        turn = np.linalg.qr(rng.standard_normal((d, d)))[0]
        ball = math.pi ** (d / 2) / math.gamma(d / 2 + 1)
        unit_volume = ball * float(np.prod(size * radii)) / even.shape[1]
        return cls(origin, (size[:, None] * axes * radii) @ turn @ even, unit_volume)

    def gauges(self, A: Floats, b: Floats) -> Floats:
        """For each halfspace and ray, 1 over the length at which the ray leaves the halfspace."""
        return np.asarray(A / (b - A @ self.origin)[..., None] @ self.directions)

    def cast(self, A: Floats, b: Floats) -> Cast:
        """Where the rays leave a polytope that holds the origin in its interior."""
        return Cast(self, self.gauges(A, b))


class Cast:
    """Rays that end on a polytope's facets.

    Attributes:
        facet: The facet on which each ray ends.
        weights: The volume that each ray stands for, in the rays' `unit_volume`.
    """

    def __init__(self, rays: Rays, gauges: Floats) -> None:
        self.rays, self.gauges = rays, gauges
        count, self._dimension = gauges.shape[1], len(rays.origin)
        self._first, self._second = np.empty((2, count))
        self.facet = np.empty(count, dtype=np.int64)
        two_nearest(gauges, self._first, self._second, self.facet)
        self.weights = cone_volumes(self._first, self._first, self._dimension)
        self.volume = float(self.weights.sum()) * rays.unit_volume

    def without(self, facet: int) -> Floats:
        """The gauges of the polytope that lacks one facet."""
        return np.where(self.facet == facet, self._second, self._first)

    def volume_with(self, gauge: Floats, others: Floats | None = None) -> float:
        """The volume once a halfspace is added to this polytope, or to one from `without`."""
        others = self._first if others is None else others
        return float(cone_volumes(gauge, others, self._dimension).sum()) * self.rays.unit_volume

    def growth_without_each(self) -> Floats:
        """For each facet, the volume gained by dropping it, as a share of the present one."""
        gain = cone_volumes(self._second, self._second, self._dimension) - self.weights
        return np.asarray(np.bincount(self.facet, gain, len(self.gauges)) / self.weights.sum())

    def facet_middle(self, facet: int) -> Floats:
        """The centroid of a facet, from the origin; zero if no ray ends on it."""
        weights = self.weights * (self.facet == facet)
        return np.asarray(self.rays.directions @ (weights * self.lengths) / (weights.sum() or 1))

    @cached_property
    def lengths(self) -> Floats:
        """The length of each ray."""
        return 1 / np.maximum(self._first, 1e-9)

    def ends(self) -> Floats:
        """Where each ray ends, from the origin, one to a column."""
        return self.rays.directions * self.lengths

    def moments(self) -> Floats:
        """The polytope's second moments about the origin."""
        ends, d = self.ends(), self._dimension
        return np.asarray(ends * (self.weights / self.weights.sum() * d / (d + 2)) @ ends.T)

    def points(self) -> tuple[Floats, Floats]:
        """Points that fill the polytope, one to a column, and the volume that each stands for."""
        points = self.ends() * _even_depths(self._dimension) + self.rays.origin[:, None]
        return points, self.weights * self.rays.unit_volume

    def points_beyond(self, facet: int) -> tuple[Floats, Floats]:
        """Likewise for the volume that is gained by dropping a facet."""
        ending, d = np.flatnonzero(self.facet == facet), self._dimension
        inner, second = self.weights[ending], self._second[ending]
        gain = cone_volumes(second, second, d) - inner
        length = (inner + gain * _even_depths(d)[ending] ** d) ** (1 / d)
        points = self.rays.directions[:, ending] * length + self.rays.origin[:, None]
        return points, gain * self.rays.unit_volume


def _count(dimension: int) -> int:
    return 2048 if dimension <= 2 else 4096 if dimension <= 5 else 8192


@lru_cache
def _even_directions(dimension: int) -> Floats:
    count = _count(dimension)
    place = (np.arange(count) + 0.5) / count
    if dimension <= 2:
        circle = [np.cos(2 * np.pi * place), np.sin(2 * np.pi * place)]
        return frozen(circle if dimension == 2 else [np.sign(circle[0])])
    # Multiples of irrational numbers fill a cube evenly; Box and Muller's map makes that normal.
    pairs = (dimension + 1) // 2
    primes = [k for k in range(2, 20 * pairs) if all(k % j for j in range(2, k)) and k != 5]
    cube = (np.sqrt(primes[: 2 * pairs])[:, None] * np.arange(1, count + 1)) % 1
    radius, angle = np.sqrt(-2 * np.log(cube[:pairs])), 2 * np.pi * cube[pairs:]
    normal = np.concatenate([radius * np.cos(angle), radius * np.sin(angle)])[:dimension]
    return frozen(normal / np.linalg.norm(normal, axis=0))


@lru_cache
def _even_depths(dimension: int) -> Floats:
    """For each ray, a share of its length, spread so that the points fill the volume evenly."""
    return frozen(((np.arange(_count(dimension)) * _GOLDEN + 0.5) % 1) ** (1 / dimension))
