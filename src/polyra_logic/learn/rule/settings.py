"""The options of a rule, checked, and what follows from them."""

import math
from dataclasses import dataclass
from typing import Literal

from polyra_geom import BudgetError
from polyra_logic.data.options import check_count, check_share
from polyra_logic.learn.swarm.calibration import check_enough_rows, default_coverage

USUAL_GROWTH = 0.05  # the swarm paper's value
_STRAY_SHARE_OF_MISSES = 0.5  # the other half is left for fresh rows just beyond the bounds
_MAX_STRAY_SHARE = 0.02  # more would no longer be a few


@dataclass(frozen=True)
class RuleSettings:
    """See `fit_rule`. `usual_coverage` is a swarm's, which serves where `coverage` is None."""

    coverage: float | None = None
    max_growth: float = USUAL_GROWTH
    max_halfspaces: int | None = None
    max_outside: float | Literal["auto"] = 0.0
    usual_coverage: float | None = None

    def __post_init__(self) -> None:
        check_share("max_growth", self.max_growth, below=math.inf)
        if self.coverage is not None:
            check_share("coverage", self.coverage, zero=False)
        if self.max_outside != "auto":
            check_share("max_outside", self.max_outside)
        if self.max_halfspaces is not None:
            check_count("max_halfspaces", self.max_halfspaces, 1)

    def coverage_for(self, n_rows: int) -> float:
        """The share of fresh rows to hold. Unless given, it yields to a given `max_outside`."""
        if self.coverage is not None:
            check_enough_rows(self.coverage, n_rows)
            return self.coverage
        usual = self.usual_coverage or default_coverage(n_rows)
        return usual if self.max_outside == "auto" else usual * (1 - self.max_outside)

    def stray_share(self, coverage: float) -> float:
        """The largest share of the rows that may be set aside."""
        if self.max_outside == "auto":
            return min(_STRAY_SHARE_OF_MISSES * (1 - coverage), _MAX_STRAY_SHARE)
        return self.max_outside


def too_few(max_halfspaces: int | None, needed: int, more: str = "") -> BudgetError:
    """The error for a budget that no bounded rule fits."""
    return BudgetError(
        f"max_halfspaces={max_halfspaces} is too few: a bounded rule for these rows "
        f"needs {needed}{more}"
    )
