"""What the estimators share."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from polyra_geom.arrays import Floats
from polyra_logic.tree.names import Names, default_names
from polyra_logic.tree.partitions import is_dask
from polyra_logic.tree.tables import Table


class RegionEstimator(BaseEstimator):  # type: ignore[misc]
    """Checks input as scikit-learn does, and gives regions the features' names."""

    def _training_data(self, X: Table, y: Any = "no_validation", **checks: Any) -> Any:
        if is_dask(X):
            raise TypeError("fit would gather a Dask collection; fit on a sample, or use fit_swarm")
        return validate_data(self, X, y, dtype=np.float64, **checks)

    def _rows(self, X: Table) -> Floats:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, dtype=np.float64, reset=False))

    def _names(self) -> Names:
        return tuple(getattr(self, "feature_names_in_", default_names(self.n_features_in_)))

    def _named(self, rows: Floats) -> dict[str, Floats]:
        return dict(zip(self._names(), rows.T, strict=True))
