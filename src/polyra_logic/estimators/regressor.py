"""Regression as the shape of inputs and output together (Section 4.4)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.linear_model import RidgeCV

from polyra_geom.core.arrays import Floats, Ints, Seed, generator, ordered_dot
from polyra_geom.points.neighbours import Neighbours, affordable
from polyra_geom.points.standardising import Standardiser
from polyra_logic.data.tables import Table
from polyra_logic.estimators.base import RegionEstimator
from polyra_logic.learn.relatives import find_relatives
from polyra_logic.learn.swarm.fit import fit_swarm
from polyra_logic.tree.swarm import Swarm
from polyra_logic.tree.swarm_arrays import intervals_of_last

_NEIGHBOURS = 10  # their mean has a third of one row's noise; more would blur curves
_PENALTIES = np.logspace(-9, 2, 12)  # of the trend, for each row: from none in effect to no trend
_HAIRLINE = 0.1  # of the length of all of a row's intervals; a thinner gap is put down to chance


class SwarmRegressor(RegressorMixin, RegionEstimator):  # type: ignore[misc]
    """Learns which outputs go with which inputs, so it gives ranges, and may give several.

    Args:
        coverage: The share of fresh outputs that should lie in their ranges; see `fit_swarm`.
        n_members: The members of the swarm.
        n_conditions: The halfspaces in each member's "if".
        n_consequents: The slabs in each member's "then".
        random_state: The seed.
        n_jobs: The number of threads. The default is one for each core.

    Attributes:
        region_: The swarm over the features and, last, the output.

    >>> x = np.random.default_rng(0).uniform(0, 1, (2000, 1))
    >>> model = SwarmRegressor().fit(x, x[:, 0] ** 2)
    >>> model.predict_interval([[0.5], [7]]).round(1)
    array([[0.2, 0.3],
           [nan, nan]])
    """

    def __init__(
        self,
        *,
        coverage: float | None = None,
        n_members: int = 4000,
        n_conditions: int = 4,
        n_consequents: int = 8,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.coverage = coverage
        self.n_members = n_members
        self.n_conditions = n_conditions
        self.n_consequents = n_consequents
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Table, y: ArrayLike) -> Self:
        """Fit a swarm to the inputs beside what a linear trend leaves of the output."""
        rows, output = self._training_data(X, y, y_numeric=True, ensure_min_samples=2)
        name = str(getattr(y, "name", None) or "y")
        while name in self._names():
            name += "_"
        table = np.column_stack([rows, output]).astype(float, copy=False)
        relatives = find_relatives(table)
        distinct = relatives.once(rows)
        self._standardise = Standardiser(distinct)
        standard = self._standardise(distinct)
        ridge = RidgeCV(len(distinct) * _PENALTIES).fit(
            standard, relatives.once(output).astype(float)
        )
        self._slope = ridge.coef_ / self._standardise.scale
        rest = output - ordered_dot(self._slope, rows)  # so that copies stay equal
        sheared = fit_swarm({**self._named(rows), name: rest}, **self.get_params())
        kept = affordable(standard, generator(self.random_state))
        self._neighbours, self._rest = Neighbours(standard[kept]), relatives.once(rest)[kept]
        directions = sheared.directions - np.outer(sheared.directions[:, -1], [*self._slope, 0])
        self.region_ = Swarm(
            directions,
            sheared.conditions,
            sheared.consequents,
            names=sheared.variables,
            rows=table,
            coverage=sheared.coverage,
        )
        return self

    def predict(self, X: Table) -> Floats:
        """The mean of the nearest rows' outputs, moved along the trend and into the nearest range.

        It always answers. `predict_interval` tells which inputs lie outside the data.
        """
        rows = self._rows(X)
        count = min(_NEIGHBOURS, len(self._rest))
        nearest = self._neighbours.of(self._standardise(rows), count, self.n_jobs)
        guess = self._rest[nearest].mean(axis=1) + (rows * self._slope).sum(axis=1)
        owner, ends = self._ranges(rows)
        moved = np.clip(guess[owner], ends[:, 0], ends[:, 1])
        order = np.lexsort((np.abs(moved - guess[owner]), owner))
        closest = order[np.unique(owner[order], return_index=True)[1]]
        guess[owner[closest]] = moved[closest]
        return np.asarray(guess)

    def predict_interval(self, X: Table) -> Floats:
        """For each row, the least and greatest output; NaN for an input outside the data."""
        rows = self._rows(X)
        owner, ends = self._ranges(rows)
        found = np.full((len(rows), 2), np.nan)
        np.fmin.at(found[:, 0], owner, ends[:, 0])
        np.fmax.at(found[:, 1], owner, ends[:, 1])
        return found

    def predict_intervals(self, X: Table) -> list[Floats]:
        """For each row, `lo, hi` of every branch of the relation; none outside the data."""
        rows = self._rows(X)
        owner, ends = self._ranges(rows)
        return np.split(ends, np.searchsorted(owner, np.arange(1, len(rows))))

    def _ranges(self, rows: Floats) -> tuple[Ints, Floats]:
        """Each interval's row, and its ends. A hairline gap is chance, not a second branch."""
        owner, ends = intervals_of_last(self.region_, rows, self.n_jobs)
        length = np.bincount(owner, ends[:, 1] - ends[:, 0])[owner]
        apart = (np.diff(owner) > 0) | (ends[1:, 0] - ends[:-1, 1] > _HAIRLINE * length[1:])
        first, last = np.append(True, apart)[: len(owner)], np.append(apart, True)[: len(owner)]
        return owner[first], np.column_stack([ends[first, 0], ends[last, 1]])
