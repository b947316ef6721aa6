"""Where to cut a piece in two: where the halves' narrower ranges would reject most false rows."""

from typing import NamedTuple

import numpy as np

from polyra_geom.core.arrays import Floats, Ints
from polyra_geom.core.decimals import round_up

MIN_PIECE_ROWS = 16
_QUANTILES = np.array([0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97])
_MAX_ROWS, _MAX_FALSE_ROWS = 2500, 1000
_NEARBY = 12  # a threshold may move by this part of the smaller half, to be round
_WIDE_GAP = 0.02  # of the range
_OVERLAP = np.array([1, 0.6, 0.3])  # the best three ranges reject many of the same false rows
_WINDOWS = 30  # finer ones find valleys by chance
_VALLEY = 3.0  # rows are this many times denser somewhere on either side
_VALLEY_WIDTH = 0.15  # of the range; rounded values leave many narrower ones
_FEW_LEVELS = 5
_LEVEL_TERMS, _BULK_TERMS = 10.0, 20.0  # cheaper cuts gave pieces that no reader could name
_CHANCE_ROWS = 3.0  # the ranges of any few rows leave out about this many rows' share of others


class Cut(NamedTuple):
    """`x[column] <= threshold`.

    Attributes:
        promise: A guess at the false rows that lines could then reject, less the price.
        terms: What the further piece must earn beyond its lines, in the price of terms. It
            is 0 for a cut through a valley between two groups.
    """

    promise: float
    column: int
    threshold: float
    terms: float


def promising_cuts(rows: Floats, false: Floats, normals: Floats, price: float) -> list[Cut]:
    """The best cut of each column. `false` are still admitted; `normals` are the present lines."""
    weight = len(false) / max(len(false[:_MAX_FALSE_ROWS]), 1)
    rows, false = rows[:_MAX_ROWS], false[:_MAX_FALSE_ROWS]
    true_values, false_values = (_both_ends(table, normals) for table in (rows, false))
    # What lies beyond all of these rows is no merit of a cut.
    false_values[false_values > np.fmax.reduce(true_values, axis=1, keepdims=True)] = np.nan
    false_values = false_values.astype(np.float32)
    cuts = []
    for column in range(rows.shape[1]):
        order = np.argsort(rows[:, column], kind="stable")[: np.isfinite(rows[:, column]).sum()]
        ordered = rows[order, column]
        if not len(places := _places(ordered)):
            continue
        ends = np.fmax.reduceat(true_values[:, order], np.append(0, places), axis=1).T
        halves = np.fmax.accumulate(ends)[:-1], np.fmax.accumulate(ends[::-1])[-2::-1]
        sorted_false = false_values[:, np.argsort(false[:, column], kind="stable")]
        splits = np.searchsorted(
            np.sort(false[:, column]), ordered[places - 1] / 2 + ordered[places] / 2
        )
        promise = np.zeros(len(places))
        for k, (place, split) in enumerate(zip(places, splits, strict=True)):
            for half, values, count in (
                (halves[0], sorted_false[:, :split], place),
                (halves[1], sorted_false[:, split:], len(order) - place),
            ):
                out = (values > half[k, :, None].astype(np.float32)).sum(axis=1)
                out = out.reshape(2, -1).sum(axis=0) - _CHANCE_ROWS * values.shape[1] / count
                gains = np.sort(np.maximum(out * weight - price, 0))[::-1][: len(_OVERLAP)]
                promise[k] += gains @ _OVERLAP[: len(gains)]
        terms = _piece_terms(ordered, places)
        best = int(np.argmax(np.where(promise > 0, promise - price * terms, -np.inf)))
        if promise[best] > 0:
            threshold = _threshold(ordered, places[best])
            cuts.append(Cut(promise[best] - price * terms[best], column, threshold, terms[best]))
    return cuts


def _both_ends(rows: Floats, normals: Floats) -> Floats:
    """The values along each column and line, and then negated; one direction to a row."""
    lines = [rows[:, normal != 0] @ normal[normal != 0] for normal in normals]
    values = np.vstack([rows.T, *lines])
    return np.vstack([values, -values])


def _places(ordered: Floats) -> Ints:
    """Places between two different values: near some quantiles, and at the widest gaps."""
    steps = np.flatnonzero(np.diff(ordered) > 0) + 1
    steps = steps[(steps >= MIN_PIECE_ROWS) & (steps <= len(ordered) - MIN_PIECE_ROWS)]
    if len(steps) <= len(_QUANTILES):
        return steps
    near = np.abs(steps - _QUANTILES[:, None] * len(ordered)).argmin(axis=1)
    gaps = (ordered[steps] - ordered[steps - 1]) * np.minimum(steps, len(ordered) - steps) ** 0.5
    reach = _window(ordered)
    spans = (
        ordered[np.minimum(steps + reach, len(ordered) - 1)] - ordered[np.maximum(steps - reach, 0)]
    )
    sparse = np.argmax(spans * np.minimum(steps, len(ordered) - steps))
    return np.unique(steps[np.concatenate([near, np.argsort(-gaps)[:2], [sparse]])])


def _piece_terms(ordered: Floats, places: Ints) -> Floats:
    """A cut between two groups explains itself. One through the thick of them must earn more."""
    if np.count_nonzero(np.diff(ordered)) < _FEW_LEVELS:
        return np.full(len(places), _LEVEL_TERMS)
    reach = _window(ordered)
    spans = ordered[2 * reach :] - ordered[: -2 * reach]  # long where rows are sparse
    at = np.clip(places - reach, 0, len(spans) - 1)
    before, after = np.minimum.accumulate(spans)[at], np.minimum.accumulate(spans[::-1])[::-1][at]
    step = np.median(np.diff(np.unique(ordered)))
    in_valley = spans[at] > _VALLEY * (np.maximum(before, after) + step)
    wide = spans[at] > _VALLEY_WIDTH * (ordered[-1 - reach // 2] - ordered[reach // 2])
    balanced = np.minimum(places, len(ordered) - places) > 2 * reach
    return np.where(in_valley & wide & balanced, 0, _BULK_TERMS)


def _window(ordered: Floats) -> int:
    """The rows to either side of a place by which their density there is judged."""
    return max(len(ordered) // _WINDOWS, MIN_PIECE_ROWS // 2)


def _threshold(ordered: Floats, place: int) -> float:
    """A round number in the middle of a gap, or else at most a few rows from the place."""
    reach = min(place, len(ordered) - place) // _NEARBY
    low, high = ordered[place - 1 - reach], ordered[place + reach]
    gap = ordered[place] - ordered[place - 1]
    if gap > max((high - low) / 2, _WIDE_GAP * (ordered[-1] - ordered[0])):
        low, high = ordered[place - 1] + gap / 4, ordered[place] - gap / 4
    elif gap > (high - low) / 4:  # the step between two levels
        low, high = ordered[place - 1 : place + 1]
    return round_up(float(low), 0.99 * float(high - low))
