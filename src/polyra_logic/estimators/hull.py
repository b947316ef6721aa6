"""Binary classification by a hull around the positive class."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from polyra_geom.core.arrays import Seed
from polyra_logic.data.tables import Table
from polyra_logic.estimators.base import RegionEstimator
from polyra_logic.learn.hull.fit import fit_hull


class HullClassifier(ClassifierMixin, RegionEstimator):  # type: ignore[misc]
    """Predicts the second of two classes inside a hull around it. The options are `fit_hull`'s.

    Attributes:
        classes_: The two labels, sorted.
        region_: The hull, which holds every training row of `classes_[1]`.

    >>> rows = np.random.default_rng(0).uniform(size=(500, 2))
    >>> HullClassifier().fit(rows, rows.sum(axis=1) < 1).predict([[0.2, 0.2], [0.8, 0.8]])
    array([ True, False])
    """

    def __init__(
        self,
        *,
        max_halfspaces: int = 15,
        n_pieces: int = 1,
        method: Literal["anneal", "pch"] = "anneal",
        random_state: Seed = 0,
    ) -> None:
        self.max_halfspaces = max_halfspaces
        self.n_pieces = n_pieces
        self.method = method
        self.random_state = random_state

    def fit(self, X: Table, y: ArrayLike) -> Self:
        """Fit the hull."""
        rows, labels = self._training_data(X, y)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if len(self.classes_) != 2:
            raise ValueError(
                f"Only binary classification is supported. y has {len(self.classes_)} class(es); "
                f"for more than two, use SwarmClassifier"
            )
        self.region_ = fit_hull(self._named(rows), labels == self.classes_[1], **self.get_params())
        return self

    def predict(self, X: Table) -> NDArray[Any]:
        """`classes_[1]` inside the hull, and `classes_[0]` outside."""
        rows = self._rows(X)
        return np.asarray(self.classes_[self.region_.contains(rows).astype(int)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
