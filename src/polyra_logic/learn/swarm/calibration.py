"""How far to widen the slabs so that a stated share of fresh rows falls inside.

A row's *need* is the widening that would hold it, had it been left out of the fit. Fresh rows are
exchangeable with left-out ones, so a quantile of the needs gives the coverage, with no second fit.
"""

import math
import threading
from typing import TYPE_CHECKING

import numpy as np

from polyra_geom.arrays import Floats, Ints

if TYPE_CHECKING:
    from polyra_geom.extremes import Extremes

_MAX_PENDING = 1 << 20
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


class Needs:
    """The rows whose need is not zero, which are few, and each one's largest need."""

    def __init__(self, n_rows: int) -> None:
        self.n_rows, self._lock = n_rows, threading.Lock()
        self._rows: list[Ints] = []
        self._needs: list[Floats] = []
        self._pending = 0

    def add(self, rows: Ints, needs: Floats) -> None:
        """Note some needs. Threads may call this."""
        with self._lock:
            self._rows.append(rows.ravel())
            self._needs.append(needs.ravel())
            self._pending += rows.size
            if self._pending > max(_MAX_PENDING, len(self._rows[0])):
                self._merge()

    def widening(self, coverage: float) -> float:
        """The share of its width that each slab must gain on each side."""
        self._merge()
        needs = np.sort(self._needs[0])
        place = min(_rank(coverage, self.n_rows), self.n_rows) - 1 - (self.n_rows - len(needs))
        return float(needs[place]) if place >= 0 else 0.0

    def _merge(self) -> None:
        rows, place = np.unique(np.concatenate(self._rows), return_inverse=True)
        largest = np.zeros(len(rows))
        np.maximum.at(largest, place, np.concatenate(self._needs))
        self._rows, self._needs, self._pending = [rows], [largest], 0


def _rank(coverage: float, n_rows: int) -> int:
    return math.ceil(coverage * (n_rows + 1) - 1e-9)
