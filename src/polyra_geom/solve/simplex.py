"""Linear programs with few variables, many constraints and the origin inside, in microseconds.

HiGHS takes longer to start than these take to finish. The answers are proposals: callers either
check them or use them only to steer a search.
"""

from typing import Any

import numpy as np

from polyra_geom.core.arrays import Bools, Floats, Ints
from polyra_geom.core.jit import helper, kernel, larger
from polyra_geom.core.parallel import blocks, run
from polyra_geom.core.primitives import project, span, unsigned
from polyra_geom.core.tolerance import ACCURACY, TOLERANCE

FAR = 1e7
"""Each variable is kept within this distance, so that every program has an optimum."""
_ROUNDING = 10 * TOLERANCE  # what builds up over the pivots of one program
_WORK_PER_TASK = 1 << 20  # about a millisecond
_POOL_PER_VARIABLE = 8  # a larger pool is refilled less often, and makes each pivot dearer
_LEAST_POOL = 128  # so that a small program is pooled whole, and never refilled


def maximise(
    normals: Floats,
    gains: Floats,
    *,
    skips: Ints | None = None,
    free: Bools | None = None,
    guesses: Floats | None = None,
) -> tuple[Floats, Ints]:
    """For each of the `gains`, the point that maximises `gain @ point` with `point @ normals <= 1`.

    Also the columns that bind there, where -1 stands for a variable's distance limit.

    Args:
        normals: The constraints, one to a column.
        gains: The objectives.
        skips: For each objective, a column that does not count.
        free: For each objective, the variables that may differ from 0.
        guesses: Rough directions of the points, which save time.
    """
    points = np.array(gains if guesses is None else guesses, order="C")
    bases = np.empty(points.shape, dtype=np.int64)
    skips = np.full(len(points), -1) if skips is None else np.array(skips, dtype=np.int64)
    limits = np.full(points.shape, FAR) if free is None else np.multiply(FAR, free, order="C")
    normals = np.ascontiguousarray(normals)
    arrays: tuple[Any, ...] = skips, np.array(gains, order="C"), limits, points, bases
    d, n = normals.shape
    size = max(1, _WORK_PER_TASK // (d * (n + 20 * d * d)))
    if len(points) < 2 * size:
        _dual_simplex(normals, *arrays)
    else:
        tasks = [[array[block] for array in arrays] for block in blocks(len(points), size)]
        run(lambda task: _dual_simplex(normals, *task), tasks, "Solving")
    return points, bases


@helper
def _fill_pool(
    normals: Floats, skip: int, point: Floats, basis: Ints, pool: Floats, source: Ints, work: Floats
) -> None:
    """Deal the columns out in turn, and pool each hand's tightest at `point`, after the basis."""
    (d, n), values, tightest = normals.shape, work[0], work[1]
    hands, chosen = len(source) - d, source[d:]
    for i in range(hands):
        tightest[i], chosen[i] = -np.inf, -1
    for start in range(0, n, hands):
        count = min(hands, n - start)
        project(normals, start, count, point, values)
        for k in range(d + 1):
            place = (basis[k] if k < d else skip) - start
            if 0 <= place < count:
                values[place] = -np.inf
        for i in range(count):
            chosen[i] += (start + i - chosen[i]) * (values[i] > tightest[i])
            tightest[i] = larger(tightest[i], values[i])
    for k in range(d):
        source[k] = basis[k]
    for j in range(d):
        for i in range(len(source)):
            pool[j, i] = normals[j, unsigned(source[i])] if source[i] >= 0 else 0.0


@helper
def _pivot(inverse: Floats, column: Floats, weight: Floats, limit: Floats, work: Floats) -> int:
    """Bring a column into the basis, and return its place there; -1 if there is none."""
    d, step, pivot = len(inverse), work[0], work[1]
    leaving, ratio, largest = -1, np.inf, 0.0
    for k in range(d):
        step[k] = 0.0
    for j in range(d):
        for k in range(d):
            step[k] += column[j] * inverse[k, j]
    for k in range(d):
        step[k] *= limit[k] > 0
        largest = max(largest, abs(step[k]))
    for k in range(d):
        # The offset breaks ties in favour of the largest pivot.
        if step[k] > ACCURACY * largest and (weight[k] + _ROUNDING) / step[k] < ratio:
            leaving, ratio = k, (weight[k] + _ROUNDING) / step[k]
    if leaving >= 0:
        ratio = weight[leaving] / step[leaving]
        for j in range(d):
            pivot[j] = inverse[leaving, j] / step[leaving]
        for k in range(d):
            weight[k], factor = max(weight[k] - ratio * step[k], 0.0), step[k]
            for j in range(d):
                inverse[k, j] -= factor * pivot[j]
        for j in range(d):
            inverse[leaving, j] = pivot[j]
        weight[leaving], limit[leaving] = ratio, 1.0
    return leaving


@kernel
def _dual_simplex(
    normals: Floats, skips: Ints, gains: Floats, limits: Floats, points: Floats, bases: Ints
) -> None:
    """Pivots look only at a small pool of columns, which is refilled when they all hold."""
    d, n = normals.shape
    size = d + min(n, _POOL_PER_VARIABLE * d + _LEAST_POOL)
    inverse, pool, work = np.empty((d, d)), np.empty((d, size)), np.empty((3, size))
    source, slot, values, weight = np.empty(size, np.int64), np.empty(d, np.int64), work[0], work[2]
    for task in range(len(gains)):
        gain, limit, point, basis = gains[task], limits[task], points[task], bases[task]
        for k in range(d):
            for j in range(d):
                inverse[k, j] = 0.0
            inverse[k, k] = 1.0 if gain[k] >= 0 else -1.0
            weight[k], basis[k] = abs(gain[k]), -1
        held, checked = True, False
        for turn in range(100 + 50 * d):
            if held:
                if checked or (turn and size == d + n):
                    break
                _fill_pool(normals, skips[task], point, basis, pool, source, work)
                checked = turn > 0
                for k in range(d):
                    slot[k] = k
            project(inverse, 0, d, limit, point)
            project(pool, 0, size, point, values)
            for k in range(d):
                values[slot[k]] = 0.0
            worst, entering = 0.0, 0
            for i in range(size):
                worst = larger(worst, values[i])
            # Far out, rounding alone would let twins take turns in the basis for ever.
            held = worst <= 1 + ACCURACY + _ROUNDING * max(span(point, d))
            if not held:
                for i in range(size):
                    entering = max(entering, i if values[i] == worst else 0)
                leaving = _pivot(inverse, pool[:, entering], weight, limit, work)
                if leaving < 0:
                    break
                basis[leaving], slot[leaving], checked = source[entering], entering, False
