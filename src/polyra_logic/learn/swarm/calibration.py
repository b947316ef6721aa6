"""How far to widen the slabs so that a stated share of fresh rows falls inside.

A row's *need* is the widening that would hold it, had it been left out of the fit. Fresh rows are
exchangeable with left-out ones, so a quantile of the needs gives the coverage, with no second fit.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from polyra_geom.arrays import Floats

if TYPE_CHECKING:
    from polyra_geom.extremes import Extremes

LEAST_WIDTH = 0.01
"""A slab counts as at least this share of its direction's range; ties can leave it no width."""


def default_coverage(n_rows: int) -> float:
    """It grows with the data, because a high coverage from few rows loosens the shape."""
    return max(0.9, 1 - 1 / math.sqrt(n_rows))


def check_enough_rows(coverage: float, n_rows: int) -> None:
    """Refuse a coverage that this many rows cannot vouch for."""
    if _rank(coverage, n_rows) > n_rows:
        raise ValueError(
            f"coverage={coverage} needs at least {math.ceil(coverage / (1 - coverage) - 1e-6)} "
            f"rows, but there are {n_rows}; lower it, or set extend instead"
        )


def needs_of(extremes: "Extremes", floors: Floats) -> Floats:
    """The need of the outermost row on each side of each slab."""
    second = np.where(extremes.second > -np.inf, extremes.second, extremes.first)
    width_without = np.maximum(second + extremes.first[..., ::-1], floors[..., None])
    return np.asarray((extremes.first - second) / width_without)


def widening(need: Floats, coverage: float) -> float:
    """The share of its width that each slab gains on each side."""
    place = min(_rank(coverage, len(need)), len(need)) - 1
    positive = np.sort(need[need > 0])
    place -= len(need) - len(positive)
    return float(positive[place]) if place >= 0 else 0.0


def _rank(coverage: float, n_rows: int) -> int:
    return math.ceil(coverage * (n_rows + 1) - 1e-9)
