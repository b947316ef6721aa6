"""Anomaly detection (Section 4.3 and Appendix T)."""

import math
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import OutlierMixin

from polyra_geom.arrays import Floats, Ints, Seed, generator
from polyra_logic.estimators.base import RegionEstimator
from polyra_logic.learn.swarm.fit import fit_swarm
from polyra_logic.learn.swarm.graded import (
    FOLDS,
    FOR_ANOMALIES,
    FOR_HIDDEN_ANOMALIES,
    GradedSwarm,
    Lens,
)
from polyra_logic.query.swarms import member_counts
from polyra_logic.tree.options import check_count, check_share
from polyra_logic.tree.partitions import is_dask, map_rows
from polyra_logic.tree.tables import Table

_CALIBRATION_ROWS = 10_000
_HANDICAP = 0.35  # coarse trees decide only where they find a row far stranger than fine ones do
_HELD_OUT = 0.25
_REFERENCE_ROWS = 2000
_NEIGHBOURS = 5


class SwarmOutlierDetector(OutlierMixin, RegionEstimator):  # type: ignore[misc]
    """Scores rows by how far they lie outside the shape of the training rows.

    Args:
        false_alarm_rate: The share of fresh, normal rows that `predict` calls outliers.
        scoring: "graded" measures how far a row lies beyond its slabs. The paper's two count
            members: the share that hold ("fraction", Eq. 33), or the share of those whose
            condition it meets ("conditional", Eq. 34).
        n_trees: The trees of members behind the graded score.
        n_members: The members of `region_`, which the paper's scores count.
        random_state: The seed.
        n_jobs: The number of threads. The default is one for each core.

    Attributes:
        region_: A swarm around the training rows, to print, explain or export.
        offset_: The score below which a row is an outlier.

    >>> rows = np.random.default_rng(0).normal(size=(500, 3))
    >>> SwarmOutlierDetector().fit(rows).predict([[0, 0, 0], [0, 9, 0]])
    array([ 1, -1])
    """

    def __init__(
        self,
        *,
        false_alarm_rate: float = 0.05,
        scoring: Literal["graded", "fraction", "conditional"] = "graded",
        n_trees: int = 384,
        n_members: int = 2000,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.scoring = scoring
        self.n_trees = n_trees
        self.n_members = n_members
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Table, y: Any = None) -> Self:
        """Learn from rows that are mostly normal."""
        check_share("false_alarm_rate", self.false_alarm_rate, zero=False)
        check_count("n_trees", self.n_trees, FOLDS)
        if self.scoring not in ("graded", "fraction", "conditional"):
            raise ValueError(
                f'scoring must be "graded", "fraction" or "conditional", not {self.scoring!r}'
            )
        rows, rng = self._training_data(X, ensure_min_samples=2), generator(self.random_state)
        shuffled = rng.permutation(len(rows))
        self._reference = rows[shuffled[:_REFERENCE_ROWS]]
        settings: dict[str, Any] = {
            "n_members": self.n_members,
            "random_state": rng,
            "n_jobs": self.n_jobs,
        }
        if self.scoring == "graded":
            groups = self.n_trees // FOLDS
            self._fine, self._coarse = (
                GradedSwarm(rows, Lens(rows, recipes, count, rng), rng, self.n_jobs)
                for recipes, count in (
                    (FOR_ANOMALIES, groups),
                    (FOR_HIDDEN_ANOMALIES, groups // 4 + 1),
                )
            )
            fine, coarse = (
                np.quantile(g.grade(self._reference), 0.9) for g in (self._fine, self._coarse)
            )
            self._handicap = coarse - fine + _HANDICAP
            self.region_ = fit_swarm(self._named(rows), **settings)
            unseen = rows[shuffled[:_CALIBRATION_ROWS]]
        else:  # a training row breaks no member, so the threshold needs rows that are held out
            count = min(math.ceil(_HELD_OUT * len(rows)), _CALIBRATION_ROWS)
            unseen, seen = rows[shuffled[:count]], rows[shuffled[count:]]
            self.region_ = fit_swarm(self._named(seen), extend=0, min_points=1, **settings)
        scores = np.sort(self._scores(unseen))
        self.offset_ = float(scores[max(int(self.false_alarm_rate * (len(scores) + 1)) - 1, 0)])
        return self

    def score_samples(self, X: Table) -> Floats:
        """Higher is more normal, whatever the other rows are. Dask input gives a lazy result."""
        if is_dask(X):
            lazy: Floats = map_rows(self.score_samples, X, float)
            return lazy
        return self._scores(self._rows(X))

    def decision_function(self, X: Table) -> Floats:
        """The score less `offset_`: negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Table) -> Ints:
        """-1 for outliers, and 1 for the others."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def contributions(self, X: Table) -> Floats:
        """By row and column, how much the score would rise if that value were a usual one.

        The usual value is the median over the training rows most alike in the other columns.
        """
        rows, reference = self._rows(X), self._reference
        spread = reference.std(axis=0)
        found = np.empty(rows.shape)
        for k, row in enumerate(rows):
            gaps = np.log1p(np.abs(reference - row) / np.where(spread, spread, 1))
            alike = np.argsort(gaps.sum(axis=1, keepdims=True) - gaps, axis=0)[:_NEIGHBOURS]
            mended = np.tile(row, (len(row) + 1, 1))
            np.fill_diagonal(mended, np.median(np.take_along_axis(reference, alike, 0), axis=0))
            scores = self._scores(mended)
            found[k] = scores[:-1] - scores[-1]
        return found

    def _scores(self, rows: Floats) -> Floats:
        if self.scoring == "graded":
            return np.asarray(
                -np.maximum(self._fine.grade(rows), self._coarse.grade(rows) - self._handicap)
            )
        met, broken = member_counts(self.region_, rows, self.n_jobs)
        judges = len(self.region_) if self.scoring == "fraction" else np.maximum(met, 1)
        return np.asarray(1 - broken / judges)
