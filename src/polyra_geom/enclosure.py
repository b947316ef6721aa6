"""Small polytopes with few, sparse facets around a set of points.

The cost of a polytope is the logarithm of its volume, plus a price for each facet and for each
coefficient that is not zero. In a smallest polytope each facet touches the points' hull at the
facet's own centroid, so *settling* moves each facet onto the hull facet beneath its centroid.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from polyra_geom.arrays import Bools, Floats, Ints
from polyra_geom.kernels.simplex import maximise
from polyra_geom.rays import Cast, Rays

_SWEEPS = 12
_MAX_CHANGES = 400
_SETTLING_WINS_BACK = 5  # of the growth from a dropped facet, all but about a fifth
_MAX_SPIKE = 2.0  # widths of the polytope, by which dropping a facet may extend it
_CORNERS_TRIED = 4
_HOPELESS_PRICE = 1.0  # a facet that costs more must cut off two thirds of the volume


@dataclass(frozen=True)
class Prices:
    """Shares of the volume: what a facet and a coefficient cost, and one too small to matter."""

    facet: float
    coefficient: float
    negligible: float

    def of(self, A: Floats) -> float:
        """The price of some facets."""
        return float(self.of_each(A).sum())

    def of_each(self, A: Floats) -> Floats:
        """A bound on one variable is the easiest to read, and so costs less."""
        terms = (A != 0).sum(axis=-1)
        return np.asarray(self.facet * np.where(terms > 1, 1, 0.25) + self.coefficient * terms)


@dataclass(frozen=True, eq=False)
class Enclosure:
    """`A @ x <= b`, with unit normals. `cast` measures it, grown by the points' cells."""

    A: Floats
    b: Floats
    cast: Cast

    @property
    def volume(self) -> float:
        """An estimate of the volume."""
        return self.cast.volume


class Encloser:
    """Searches for polytopes around one set of points, which come as columns.

    Each point stands for a box that reaches `cell` to either side. That gives flat sets a volume,
    and closes the gaps between whole numbers.
    """

    def __init__(
        self, points: Floats, cell: Floats, prices: Prices, rng: np.random.Generator
    ) -> None:
        self.prices, self._cell, self._rng = prices, cell, rng
        self.dimension = len(points)
        mean = points.mean(axis=1)
        outermost = points[:, np.concatenate([points.argmin(axis=1), points.argmax(axis=1)])]
        # The mean of skewed points lies in a corner, from where rays see little.
        self._origin = (mean + outermost.mean(axis=1)) / 2
        self._points = np.ascontiguousarray(points - self._origin[:, None])
        self._size = np.abs(self._points).max(axis=1) + cell
        self._scaled = self._points / self._size[:, None]
        self._moments = self._points @ self._points.T / points.shape[1] + np.diag(cell**2 / 3)

    def first_guess(self) -> Floats:
        """Normals of the upright box, of the principal box, and across correlated columns."""
        d = self.dimension
        centred = self._points - self._points.mean(axis=1, keepdims=True)
        covariance = centred @ centred.T + np.diag(self._cell**2)
        size = np.sqrt(np.diag(covariance))
        correlation = covariance / size / size[:, None]
        normals = [np.eye(d)]
        if d <= 3 or d * self.prices.coefficient < _HOPELESS_PRICE:
            normals.append(np.linalg.eigh(correlation)[1].T / size)
        pairs = sorted(combinations(range(d), 2), key=lambda pair: -abs(correlation[pair]))
        for i, j in pairs[: d if d > 2 and 2 * self.prices.coefficient < _HOPELESS_PRICE else 0]:
            across = np.eye(d)[i] - np.sign(correlation[i, j]) * np.eye(d)[j]
            normals.append(across[None] / size)
        both = np.concatenate(normals)
        return np.concatenate([both, -both])

    def around(self, normals: Floats) -> Enclosure:
        """The polytope with these normals whose facets touch the points, with rays of its own."""
        return self.measured(*self._touching_all(normals))

    def measured(self, A: Floats, b: Floats) -> Enclosure:
        """A given polytope around the points, with rays that suit its shape."""
        grown = b + np.abs(A) @ self._cell
        cast = Rays.spread(self._origin, self._moments, self._rng).cast(A, grown)
        for _ in range(1 + (self.dimension > 5)):
            cast = Rays.spread(self._origin, cast.moments(), self._rng).cast(A, grown)
        return Enclosure(A, b, cast)

    def best(self, normals: Floats, *, add: bool = True) -> Enclosure:
        """The cheapest polytope found by settling, dropping and adding facets, from these on."""
        shape = self._drop_idle(self.around(normals))
        shape = self.settle(shape)
        if self.dimension > 2:
            shape = self.measured(shape.A, shape.b)
        shape = self._drop_all(shape)
        for _ in range(_MAX_CHANGES if add else 0):
            larger = self.with_more_facets(shape)
            if larger is None:
                break
            shape = self._drop_all(larger)
        return self._close_spikes(self._drop_idle(self._sparsify(shape)))

    def surround(self, targets: Floats) -> Bools:
        """Which targets, one to a column, lie in the points' convex hull."""
        scaled = (targets.T - self._origin) / self._size
        return np.array([target @ maximise(self._scaled, target)[0] <= 1 for target in scaled])

    def cost(self, shape: Enclosure) -> float:
        """What the search lowers."""
        return math.log(shape.volume) + self.prices.of(shape.A)

    def settle(self, shape: Enclosure) -> Enclosure:
        """Move facet after facet onto the hull, for as long as that pays."""
        for _ in range(_SWEEPS):
            before = self.cost(shape)
            for facet in range(len(shape.b)):
                shape = self._settle_facet(shape, facet)
            if before - self.cost(shape) < 0.05 * self.prices.of(shape.A[:1]):
                break
        return shape

    def with_fewer_facets(self, shape: Enclosure) -> Enclosure | None:
        """The smallest bounded polytope found with one facet less, whatever that costs."""
        if len(shape.b) <= self.dimension + 1:
            return None
        order = np.argsort(shape.cast.growth_without_each())
        starts = [np.delete(shape.A, facet, axis=0) for facet in order[:3]]
        # A box survives the loss of no facet, but two of its facets can become one.
        polar = self._polar(shape) / self._size
        for pair in combinations(order[: self.dimension + 2], 2):
            starts.append(
                np.vstack([np.delete(polar, pair, axis=0), polar[list(pair)].sum(axis=0)])
            )
        options = [self._on_rays(normals, shape.cast.rays) for normals in starts]
        options.sort(key=lambda option: option.volume)
        corner = np.vstack([-np.diag(1 / self._size), 1 / self._size])
        found: list[Enclosure] = []
        for option in [*options, self._on_rays(corner, shape.cast.rays)]:
            if len(found) < 3 and not len(self._spikes(option, math.inf)):
                option = self.measured(option.A, option.b)
                settled = self.settle(option)
                found.append(option if len(self._spikes(settled, math.inf)) else settled)
        return min(found, key=lambda option: option.volume)

    def turned(
        self, shape: Enclosure, facet: int, normal: Floats, growth: float
    ) -> Enclosure | None:
        """The polytope with a new normal for one facet, if that costs no more than `growth`."""
        return self._replace(shape, facet, normal, shape.cast.without(facet), growth, priced=False)

    def _on_rays(self, normals: Floats, rays: Rays) -> Enclosure:
        A, b = self._touching_all(normals)
        return Enclosure(A, b, rays.cast(A, b + np.abs(A) @ self._cell))

    def _touching_all(self, normals: Floats) -> tuple[Floats, Floats]:
        """The distinct normals at unit length, and the bounds at which they touch the points."""
        A = normals[normals.any(axis=1)]
        A = A / np.linalg.norm(A, axis=1, keepdims=True) + 0.0
        A = A[np.sort(np.unique(A, axis=0, return_index=True)[1])]
        return A, (A @ self._points).max(axis=1) + A @ self._origin

    def _settle_facet(self, shape: Enclosure, facet: int) -> Enclosure:
        old, target = shape.A[facet], shape.cast.facet_middle(facet)
        others, used = shape.cast.without(facet), np.flatnonzero(old)
        free = self._hull_normal(target, np.arange(self.dimension))
        changed = self._replace(shape, facet, free, others)
        if changed is None and 1 < len(used) < self.dimension:
            changed = self._replace(shape, facet, self._hull_normal(target, used), others)
        elif changed is None and len(used) == self.dimension and old @ free < 1 - 1e-9:
            changed = self._replace(shape, facet, old + free, others)  # the full step overshot
        return changed or shape

    def _hull_normal(self, target: Floats, columns: Ints) -> Floats:
        """The hull's normal where the ray to `target` leaves it, looking only at some columns."""
        size, normal = self._size[columns], np.zeros(self.dimension)
        gain = target[columns] / size
        if gain.any():
            points = self._scaled if len(columns) == self.dimension else self._scaled[columns]
            found = maximise(points, gain)[0]
            normal[columns] = np.where(np.abs(found) > 1e-9 * np.abs(found).max(), found, 0) / size
            normal /= math.sqrt(normal @ normal) or 1
        return normal

    def _replace(
        self,
        shape: Enclosure,
        facet: int,
        normal: Floats,
        others: Floats,
        credit: float = 0.0,
        *,
        priced: bool = True,
    ) -> Enclosure | None:
        """The polytope with one facet turned, if that raises the cost by less than `credit`."""
        if not normal.any():
            return None
        normal = normal / math.sqrt(normal @ normal)
        bound, gauge = self._touching(normal, shape.cast.rays)
        dearer = self.prices.of(normal) - self.prices.of(shape.A[facet])
        change = math.log(shape.cast.volume_with(gauge, others) / shape.volume)
        if not change + priced * dearer < credit - 1e-7:
            return None
        A, b, gauges = shape.A.copy(), shape.b.copy(), shape.cast.gauges.copy()
        A[facet], b[facet], gauges[facet] = normal, bound, gauge
        return Enclosure(A, b, Cast(shape.cast.rays, gauges))

    def _touching(self, normal: Floats, rays: Rays) -> tuple[float, Floats]:
        """The bound at which a normal touches the points, and the gauges of that halfspace."""
        reach = float((normal @ self._points).max())
        gauge = normal / (reach + np.abs(normal) @ self._cell) @ rays.directions
        return reach + float(normal @ self._origin), gauge

    def _drop_idle(self, shape: Enclosure, share_of_price: float = 0.1) -> Enclosure:
        """Drop, one by one, the facets that earn less than a share of their price."""
        kept, polar = np.ones(len(shape.b), dtype=bool), self._polar(shape)
        unseen = np.flatnonzero(np.bincount(shape.cast.facet, minlength=len(kept)) == 0)
        for unused in unseen[::-1]:  # no ray ends on these, so they can all go before a new cast
            kept[unused] = False
            kept[unused] = self._extension(polar[kept], polar[unused]) >= _MAX_SPIKE
        shape = only_facets(shape, kept)
        while (facet := self._least_useful(shape, share_of_price)) is not None:
            shape = without_facet(shape, facet)
        return shape

    def _drop_all(self, shape: Enclosure) -> Enclosure:
        """Drop facets for as long as that pays once the others have settled."""
        while (facet := self._least_useful(shape, _SETTLING_WINS_BACK)) is not None:
            smaller = self.settle(without_facet(shape, facet))
            if self.cost(smaller) >= self.cost(shape):
                break
            shape = self._drop_idle(smaller, 0.3)
        return shape

    def _least_useful(self, shape: Enclosure, share_of_price: float) -> int | None:
        terms = np.count_nonzero(shape.A, axis=1)
        price = self.prices.of_each(shape.A)
        earned = np.log1p(shape.cast.growth_without_each()) / price
        for facet in np.lexsort((-terms, earned)):
            if earned[facet] >= share_of_price:
                break
            if self.extension_without(shape, facet) < _MAX_SPIKE:
                return int(facet)
        return None

    def extension_without(self, shape: Enclosure, facet: int) -> float:
        """How far the polytope would reach past a dropped facet, in widths. Rays miss spikes."""
        polar = self._polar(shape)
        return self._extension(np.delete(polar, facet, axis=0), polar[facet])

    def _extension(self, others: Floats, facet: Floats) -> float:
        reach = facet @ maximise(others.T, facet)[0]
        return float((reach - 1) / (1 - (facet @ self._scaled).min()))

    def with_more_facets(self, shape: Enclosure) -> Enclosure | None:
        """The polytope with its emptiest corner cut off, if that pays once it has settled."""
        ends = shape.cast.ends()
        whitened = np.linalg.solve(np.linalg.cholesky(_steadied(self._moments)), ends)
        distance = np.linalg.norm(whitened, axis=0)
        best, best_ratio = None, 1 / _SETTLING_WINS_BACK
        for _ in range(_CORNERS_TRIED * min(self.dimension, 3)):
            corner = int(distance.argmax())
            if not distance[corner]:
                break
            length = np.linalg.norm(whitened, axis=0)
            distance[whitened[:, corner] @ whitened > 0.9 * length[corner] * length] = 0
            for normal in self._normals_towards(ends[:, corner]):
                gauge = self._touching(normal, shape.cast.rays)[1]
                saved = math.log(shape.volume / shape.cast.volume_with(gauge))
                if (ratio := saved / self.prices.of(normal[None])) > best_ratio:
                    best, best_ratio = normal, ratio
        if best is None:
            return None
        larger = self.settle(self._on_rays(np.vstack([shape.A, best]), shape.cast.rays))
        return larger if self.cost(larger) < self.cost(shape) else None

    def _normals_towards(self, target: Floats) -> list[Floats]:
        free = self._hull_normal(target, np.arange(self.dimension))
        leading = np.argsort(-np.abs(free * self._size))
        sparse = [self._hull_normal(target, leading[:k]) for k in (2, 3) if k < self.dimension]
        return [normal for normal in (free, *sparse) if normal.any()]

    def _sparsify(self, shape: Enclosure) -> Enclosure:
        """Set to zero the coefficients that hardly matter."""
        for facet in range(len(shape.b)):
            others, target = shape.cast.without(facet), shape.cast.facet_middle(facet)
            weight = np.abs(shape.A[facet] * self._size)
            leading = np.argsort(-weight)[: np.count_nonzero(weight)]
            for count in range(1, len(leading)):
                normal = np.zeros(self.dimension)
                normal[leading[:count]] = shape.A[facet, leading[:count]]
                if count > 1:
                    normal = self._hull_normal(target, leading[:count])
                changed = self._replace(shape, facet, normal, others, self.prices.negligible)
                if changed is not None:
                    shape = changed
                    break
        return shape

    def _close_spikes(self, shape: Enclosure) -> Enclosure:
        missing = self._spikes(shape, 2 + self.dimension)
        return self.around(np.vstack([shape.A, missing])) if len(missing) else shape

    def _spikes(self, shape: Enclosure, longest: float) -> Floats:
        """The axis directions in which the polytope reaches too far beyond the points."""
        axes = np.concatenate([np.eye(self.dimension), -np.eye(self.dimension)])
        polar = np.ascontiguousarray(self._polar(shape).T)
        return axes[[axis @ maximise(polar, axis)[0] > min(longest, 1e5) for axis in axes]]

    def _polar(self, shape: Enclosure) -> Floats:
        """The facets as `polar @ x <= 1`, in the coordinates of `_scaled`."""
        room = shape.b + np.abs(shape.A) @ self._cell - shape.A @ self._origin
        return np.asarray(shape.A * self._size / room[:, None])


def without_facet(shape: Enclosure, facet: int) -> Enclosure:
    """The polytope less one facet, on the same rays."""
    return only_facets(shape, np.arange(len(shape.b)) != facet)


def only_facets(shape: Enclosure, kept: Bools) -> Enclosure:
    """The polytope of some of the facets, on the same rays."""
    return Enclosure(shape.A[kept], shape.b[kept], Cast(shape.cast.rays, shape.cast.gauges[kept]))


def _steadied(moments: Floats) -> Floats:
    return moments + 1e-12 * np.diag(np.diag(moments))
