"""The lines that are worth trying. Normals are in the user's units, with short coefficients."""

import numpy as np

from polyra_geom.core.arrays import Floats, Ints
from polyra_geom.core.decimals import shortened
from polyra_geom.core.tolerance import CLEAR, RIDGE
from polyra_geom.points.standardising import Standardiser
from polyra_logic.learn.rule.draft import values_along
from polyra_logic.learn.rule.lines.coefficients import MAX_DIGITS, distinct
from polyra_logic.learn.rule.lines.regression import (
    correlations,
    forward_selection,
    residual_triples,
)
from polyra_logic.learn.rule.tails import ends_sharply

MAX_LINE_COLUMNS = 3
"""More are allowed only in a near identity, or where the rows end sharply."""
IDENTITY_VARIANCE = 0.02
"""A near identity leaves less than this share of a column's variance."""
_MAX_COLUMNS = 40  # the others get their ranges only
_MAX_PAIRS = 66  # all those of twelve columns
_SLOPES = 2.0 ** np.linspace(-2.4, 2.4, 7)  # turning finds the slopes between and beyond
_TRIPLES_PER_COLUMN = 6  # more did little on the tables of `benchmarks/tables.py`
_MAX_PREDICTORS = 11  # a line of twelve columns is the longest that anyone would read
_SCREENING_PREDICTORS = 6  # fewer than that, as screening pays for each with every column
_REGRESSION_ROWS = 2000  # a correlation is then known to 0.02
_ESSENTIAL = 1.5  # leaving a column out of an identity must multiply its variance by this
# Fine steps to settle a slope, and coarse ones that reach halfway to the next of `_SLOPES`.
_TURNS = np.array([0.5, 0.7, 0.85, 0.93, 0.98, 1.02, 1.07, 1.18, 1.4, 2])
_NEW_TERMS = np.array([-0.7, -0.3, -0.1, 0.1, 0.3, 0.7])  # of the line's own deviation


def related_columns(rows: Floats) -> Ints:
    """The columns to search: all, or in a wide table those in the closest relations."""
    if rows.shape[1] <= _MAX_COLUMNS:
        return np.arange(rows.shape[1])
    chosen, left = forward_selection(correlations(rows[:_REGRESSION_ROWS]), _SCREENING_PREDICTORS)
    # Among many columns, each further predictor explains a little by chance.
    chance = (1 + 4 * np.log(len(left)) / len(rows[:_REGRESSION_ROWS])) * 1.1
    left = (left + CLEAR) * chance ** np.arange(_SCREENING_PREDICTORS)
    left[:, MAX_LINE_COLUMNS - 1 :][left[:, MAX_LINE_COLUMNS - 1 :] > 2 * IDENTITY_VARIANCE] = 2
    columns: set[int] = set()
    for target in np.argsort(left.min(axis=1), kind="stable"):
        more = columns | {int(target), *chosen[target, : left[target].argmin() + 1].tolist()}
        if len(more) > _MAX_COLUMNS:
            break
        columns = more
    return np.array(sorted(columns))


def short_lines(rows: Floats) -> Floats:
    """Each column, the most related pairs at several slopes, and residuals on two predictors."""
    d, correlation = rows.shape[1], correlations(rows[:_REGRESSION_ROWS])
    axes, scale = np.eye(d), deviations(rows)
    j, k = np.triu_indices(d, 1)
    related = np.argsort(-np.abs(correlation[j, k]), kind="stable")[:_MAX_PAIRS]
    j, k = j[related], k[related]
    slopes = np.concatenate([_SLOPES, -_SLOPES])[:, None, None]
    pairs = (axes[j] + slopes * axes[k]).reshape(-1, d) / scale
    close = np.abs(correlation[j, k]) > 0.7
    fitted = (axes[j] - correlation[j, k, None] * axes[k])[close] / scale
    fitted = np.vstack([fitted, residual_triples(correlation, _TRIPLES_PER_COLUMN) / scale])
    plain = np.vstack([axes[j] + axes[k], axes[j] - axes[k]])
    plain = plain[np.tile(np.abs(np.log(scale[j] / scale[k])) < 3, 2)]
    return distinct(np.vstack([axes, plain, shortened(pairs, 1), _roundings(fitted, 3)]))


def wide_lines(rows: Floats) -> Floats:
    """Relations of more than three columns that are near identities, or end the rows sharply."""
    d, some = rows.shape[1], rows[:_REGRESSION_ROWS]
    if d <= MAX_LINE_COLUMNS:
        return np.empty((0, d))
    scale, found = deviations(some), [np.empty((0, d))]
    chosen = forward_selection(correlations(some), min(d - 1, _MAX_PREDICTORS))[0]
    for target, predictors in enumerate(chosen):
        normal, left = _relation(some / scale, target, np.setdiff1d(predictors, target))
        if np.count_nonzero(normal) > MAX_LINE_COLUMNS or left < IDENTITY_VARIANCE:
            options = _roundings(
                normal[None] / scale, MAX_DIGITS if left < IDENTITY_VARIANCE else 1
            )
            found.append(options[[is_readable(option, rows) for option in options]])
    return distinct(np.vstack(found))


def is_readable(normal: Floats, rows: Floats, *, fitted: bool = False) -> bool:
    """Whether a line is short, a near identity, or a place where the rows end sharply.

    A `fitted` line was laid against the rows, and only its upper end is meant.
    """
    used = np.flatnonzero(normal)
    if len(used) <= MAX_LINE_COLUMNS:
        return True
    values = values_along(normal, rows)
    sharp = ends_sharply(values, len(used) * fitted) or (not fitted and ends_sharply(-values))
    return sharp or is_identity(normal, rows)


def is_identity(normal: Floats, rows: Floats) -> bool:
    """Whether a sum of three or more terms hardly varies, beside its largest term."""
    used = np.flatnonzero(normal)
    terms = rows[:, used] * normal[used]
    terms = terms[~np.isnan(terms).any(axis=1)]
    if len(used) < 3 or len(terms) <= 4 * len(used):
        return False
    return bool(_bulk(terms.sum(axis=1)).var() < IDENTITY_VARIANCE * terms.var(axis=0).max())


def turned(normal: Floats, rows: Floats) -> Floats:
    """Lines near a short one: with a coefficient changed or dropped, or with one more column."""
    used, axes = np.flatnonzero(normal), np.eye(len(normal))
    if len(used) > MAX_LINE_COLUMNS:
        return np.empty((0, len(normal)))
    changed = normal + (_TURNS[:, None, None] - 1) * (normal * axes[used[len(used) == 2 :]])
    options = [_roundings(changed.reshape(-1, len(normal)), 3 if len(used) > 1 else 1)]
    options.append(normal * (1 - axes[used]))
    if len(used) < MAX_LINE_COLUMNS:
        spread = deviations(rows[:, used] @ normal[used, None])
        steps = np.delete(axes * spread / deviations(rows), used, axis=0)
        options.append((normal + _NEW_TERMS[:, None, None] * steps).reshape(-1, len(normal)))
    rest = distinct(np.vstack(options[1:]))
    return distinct(np.vstack([options[0], shortened(rest, 2), shortened(rest, 1)]))


def deviations(rows: Floats) -> Floats:
    """Each column's scale, from as many rows as a regression uses."""
    return Standardiser(rows[:_REGRESSION_ROWS]).scale


def _roundings(normals: Floats, most_digits: int) -> Floats:
    """The normals at each number of digits, and as plain sums where their terms are alike."""
    size = np.abs(shortened(normals, 1))
    plain = shortened(np.sign(normals[size.max(axis=1, initial=0) <= 3]), 1)
    return np.vstack([plain, *(shortened(normals, digits + 1) for digits in range(most_digits))])


def _relation(rows: Floats, target: int, predictors: Ints) -> tuple[Floats, float]:
    """A column's residual on those predictors that it needs, and the share of variance left."""
    columns, normal = np.append(target, predictors), np.zeros(rows.shape[1])
    table = rows[:, columns]
    table = table[~np.isnan(table).any(axis=1)]
    if len(table) <= 4 * len(columns):
        return normal, 1.0
    table, kept = table - table.mean(axis=0), list(range(len(columns)))
    precision = _precision(table)
    residual = np.abs(table @ precision[0])
    precision = _precision(
        table[residual <= 3 * np.sqrt(np.mean(residual**2))]
    )  # without the typos
    while len(kept) > 2:
        # The share of the residual's variance that each predictor takes away.
        partial = precision[0, 1:] ** 2 / precision[0, 0] / np.diag(precision)[1:]
        weakest = 1 + int(partial.argmin())
        identity = 1 / precision[0, 0] < IDENTITY_VARIANCE
        if partial.min() > (1 - 1 / _ESSENTIAL if identity else 10 / len(table) + 0.01):
            break
        precision -= np.outer(precision[weakest], precision[weakest]) / precision[weakest, weakest]
        precision = np.delete(np.delete(precision, weakest, axis=0), weakest, axis=1)
        del kept[weakest]
    normal[columns[kept]] = precision[0]
    return normal, float(1 / precision[0, 0])


def _precision(table: Floats) -> Floats:
    centred = table - table.mean(axis=0)
    return np.linalg.inv(centred.T @ centred / len(table) + RIDGE * np.eye(table.shape[1]))


def _bulk(values: Floats) -> Floats:
    """The values without the outermost hundredth at each end."""
    skip = len(values) // 100
    return np.sort(values)[skip : len(values) - skip]
