"""Linear programs with few variables, many rows and the origin inside, in microseconds.

HiGHS takes longer to start than these take to finish. The answers are proposals: callers either
check them or use them only to steer a search.
"""

import numpy as np

from polyra_geom.arrays import Floats, Ints
from polyra_geom.kernels.jit import kernel, larger
from polyra_geom.kernels.primitives import project

FAR = 1e7
"""Each variable is kept within this distance, so that every program has an optimum."""
_SLACK = 1e-9


def maximise(rows: Floats, gain: Floats, skip: int = -1) -> tuple[Floats, Ints]:
    """The point that maximises `gain @ point` with `point @ rows <= 1`, but for column `skip`.

    Also the columns that bind there, where -1 stands for a variable's distance limit.
    """
    point, basis = np.empty(len(gain)), np.empty(len(gain), dtype=np.int64)
    _dual_simplex(np.ascontiguousarray(rows), int(skip), np.array(gain), point, basis)
    return point, basis


@kernel
def _dual_simplex(rows: Floats, skip: int, gain: Floats, point: Floats, basis: Ints) -> None:
    d, n = rows.shape
    inverse, values = np.empty((d, d)), np.empty(n)
    work = np.empty((3, d))
    weight, limit, step = work[0], work[1], work[2]
    for j in range(d):
        for k in range(d):
            inverse[j, k] = 0.0
        inverse[j, j] = 1.0 if gain[j] >= 0 else -1.0
        weight[j], limit[j], basis[j] = abs(gain[j]), FAR, -1
    for _ in range(50 + 20 * d):
        for j in range(d):
            point[j] = 0.0
            for k in range(d):
                point[j] += inverse[j, k] * limit[k]
        project(rows, 0, n, point, values)
        if skip >= 0:
            values[skip] = 0.0
        for k in range(d):
            if basis[k] >= 0:
                values[basis[k]] = 0.0
        worst, entering = 0.0, 0
        for i in range(n):
            worst = larger(worst, values[i])
        if worst <= 1 + _SLACK:
            return
        for i in range(n):
            entering = max(entering, i if values[i] == worst else 0)
        leaving, ratio, largest = -1, np.inf, 0.0
        for k in range(d):
            step[k] = 0.0
            for j in range(d):
                step[k] += rows[j, entering] * inverse[j, k]
            largest = max(largest, abs(step[k]))
        for k in range(d):
            # The offset breaks ties in favour of the largest pivot.
            if step[k] > _SLACK * largest and (weight[k] + 1e-13) / step[k] < ratio:
                leaving, ratio = k, (weight[k] + 1e-13) / step[k]
        if leaving < 0:
            return
        ratio = weight[leaving] / step[leaving]
        for k in range(d):
            weight[k] = max(weight[k] - ratio * step[k], 0.0)
        weight[leaving], limit[leaving], basis[leaving] = ratio, 1.0, entering
        for j in range(d):
            pivot = inverse[j, leaving] / step[leaving]
            for k in range(d):
                inverse[j, k] -= pivot * step[k]
            inverse[j, leaving] = pivot
