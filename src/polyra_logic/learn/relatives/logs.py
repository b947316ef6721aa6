"""Whether rows are in the order of a log, in which each resembles the one before.

Rows of a sorted table resemble their neighbours too, but only through a smooth trend, about which
they scatter alike at every lag. So the test is on *bends*, `x[i - lag] - 2 x[i] + x[i + lag]`,
which a trend hardly moves: in a log they grow with the lag.
"""

import math

import numpy as np

from polyra_geom.core.arrays import Bools, Floats, Ints
from polyra_logic.learn.relatives.steps import typical

_LEAST_ROWS = 40  # ten short lags; fewer cannot show a log beyond chance
_PLACES = 1024  # rows at which the bends are measured; they tell a share to about 2%
# The short lag doubles a random walk's bend; the long one sees slow drift under noise.
_SHORT_LAG, _LONG_LAGS_PER_TABLE = 4, 100
_LEAST_LEAD = 0.15
"""The longer lag must bend more, net, at this share of the places, and beyond chance."""
_LEAD_DEVIATION = 1.15  # measured on independent rows, over the root of the number of places
_FALSE_LOGS, _FALSE_CONFIRMATIONS = 1e-3, 0.05
"""Bounds on the share of independent tables that pass the first test, and the last."""
_LEAST_BEND = 0.05
"""Of a column's typical step between random rows. The gaps in a sorted column bend it less."""
_SMOOTH = 8
"""Four times the lag bends a random walk twice as much, and a smooth curve sixteen times."""
_ONE_WAY = 0.5  # the net share of its steps that go one way in a sorted column
_CALM, _JUMP, _LEAST_JUMP = 0.8, 2.5, 0.25
"""A jump's square is `_JUMP` times that of the `_CALM` share of steps, as a few in a hundred normal
ones are. It is also at least half a random step, which the last digit of a reading is not."""
_MAX_SERIES = 32  # more columns would tell little more about the log's memory
_MAX_KEYS, _TREND_DEGREE = 4, 3
"""A trend this stiff follows a sort key's effect, but not the wandering of a log with a clock."""
_FORGOTTEN = 0.8
"""A log has forgotten a row once it is this share of a random step away from it."""
_MEMORIES_PER_BLOCK = 6  # so that few rows of a block have relatives in the next
_LEAST_BLOCKS = 5  # so that leaving one out keeps four fifths of the rows


def count_blocks(rows: Floats) -> int | None:
    """Into how many nearly independent stretches a log falls; None if the rows are no log."""
    n = len(rows)
    if n < _LEAST_ROWS or not rows.size:
        return None
    long_lag = max(_SHORT_LAG, n // _LONG_LAGS_PER_TABLE)
    count = n - 2 * long_lag
    places = long_lag + np.random.default_rng(0).choice(count, min(count, _PLACES), replace=False)
    with np.errstate(all="ignore"):
        logged = np.any([_grow(rows, places, lag) for lag in {_SHORT_LAG, long_lag}], axis=0)
        if not logged.any():
            return None
        keys = _sort_keys(rows, places)
        logged &= ~keys
        if keys.any():
            logged &= _wander_beside(rows, keys, places)
        columns = np.flatnonzero(logged)
        others = np.random.default_rng(1).integers(n, size=len(places))
        step = typical(rows[np.ix_(places, columns)] - rows[np.ix_(others, columns)])
        wide = typical(_bends(rows, places, long_lag)[:, columns]) > _LEAST_BEND * step
        if not wide.any():
            return None
        series, step = rows[:, columns[wide][:_MAX_SERIES]], step[wide][:_MAX_SERIES]
        if not _wander_between_jumps(series, step, places, {_SHORT_LAG, long_lag}):
            return None
        for key in np.flatnonzero(keys)[:_MAX_KEYS]:
            series = _less_trend(series, rows[:, key], places)
        memory = _memory(series, places, typical(series[places] - series[others]))
    return max(_LEAST_BLOCKS, n // (_MEMORIES_PER_BLOCK * memory))


def _bends(rows: Floats, places: Ints, lag: int) -> Floats:
    here = rows.take(places, axis=0)
    return np.abs(
        (rows.take(places - lag, axis=0) - here) + (rows.take(places + lag, axis=0) - here)
    )


def _grow(rows: Floats, places: Ints, lag: int, risk: float = _FALSE_LOGS) -> Bools:
    """A sign test, for each column, of whether it bends more over `lag` rows than over one."""
    difference = _bends(rows, places, lag) - _bends(rows, places, 1)
    lead = np.count_nonzero(difference > 0, axis=0) - np.count_nonzero(difference < 0, axis=0)
    count = np.count_nonzero(np.isfinite(difference), axis=0)
    by_chance = _LEAD_DEVIATION * np.sqrt(2 * math.log(rows.shape[1] / risk) * count)
    return np.asarray(lead > np.maximum(_LEAST_LEAD * count, by_chance))


def _sort_keys(rows: Floats, places: Ints) -> Bools:
    """The columns that the table is sorted by: they go one way, or keep each value in one run."""
    steps = rows[places + 1] - rows[places]
    up, down = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    keys = np.abs(up - down) > _ONE_WAY * (up + down)
    for column in np.flatnonzero(~keys & (2 * (up + down) < len(places))):
        values = rows[:, column][np.isfinite(rows[:, column])]
        runs = np.append(values[:1], values[1:][values[1:] != values[:-1]])
        keys[column] = 1 < len(runs) == len(np.unique(runs))
    return np.asarray(keys)


def _wander_beside(rows: Floats, keys: Bools, places: Ints) -> Bools:
    """The columns whose order the sort keys do not explain, as in a log with a clock."""
    for lag in (_SHORT_LAG, 2):
        tied = rows[places - lag][:, keys] == rows[places + lag][:, keys]
        categories = tied[:, tied.mean(axis=0) > 1 / _SHORT_LAG]
        if categories.size:
            return _grow(rows, places[categories.all(axis=1)], lag)
    clock = rows[:, np.flatnonzero(keys)[0], None]
    near, far = (typical(_off_chord(rows, clock, places, lag)) for lag in (1, _SHORT_LAG))
    return _grow(rows, places, _SHORT_LAG) & (far < _SMOOTH * near)


def _off_chord(rows: Floats, clock: Floats, places: Ints, lag: int) -> Floats:
    """Bends for rows that are unevenly spaced along a `clock`."""
    before, after = places - lag, places + lag
    share = (clock[places] - clock[before]) / (clock[after] - clock[before])
    return np.asarray(rows[places] - rows[before] - share * (rows[after] - rows[before]))


def _wander_between_jumps(
    series: Floats, random_step: Floats, places: Ints, lags: set[int]
) -> bool:
    """Whether bends grow where no jump is near. A table sorted by a hidden group only jumps."""
    steps = np.nan_to_num((np.diff(series, axis=0) / random_step) ** 2).mean(axis=1)
    jumps = np.append(0, np.cumsum(steps > max(_JUMP * np.quantile(steps, _CALM), _LEAST_JUMP)))
    calm = {lag: places[jumps[places + lag] == jumps[places - lag]] for lag in lags}
    return any(_grow(series, calm[lag], lag, _FALSE_CONFIRMATIONS).any() for lag in lags)


def _less_trend(series: Floats, key: Floats, places: Ints) -> Floats:
    """What a smooth trend in the key's rank leaves over. That trend is order, and no memory."""
    rank = np.searchsorted(np.sort(key[places]), key) / len(places)
    powers = np.vander(rank, _TREND_DEGREE + 1)
    trends = []
    for column in series.T:
        known = places[np.isfinite(column[places])]
        trends.append(np.linalg.lstsq(powers[known], column[known], rcond=None)[0])
    return np.asarray(series - powers @ np.transpose(trends))


def _memory(rows: Floats, places: Ints, random_step: Floats) -> int:
    """The lag after which most of these columns have forgotten their value."""
    lag, here = 2, rows[places]
    while lag * _MEMORIES_PER_BLOCK * _LEAST_BLOCKS < len(rows):
        later = rows[(places + lag) % len(rows)]
        if np.median(typical(later - here) / random_step) >= _FORGOTTEN:
            break
        lag = math.ceil(lag * math.sqrt(2))
    return lag
