import numpy as np
import pytest
from scipy.optimize import linprog

from polyra_geom.solve.simplex import maximise


@pytest.mark.parametrize("d", [1, 3, 12])
@pytest.mark.parametrize("tied", [False, True])
def test_optima_agree_with_highs(d, tied, rng):
    rows = rng.poisson(2, (d, 2000)) - 1.9 if tied else rng.normal(size=(d, 2000))
    free = rng.random((12, d)) < 0.8
    gains, skips = rng.normal(size=free.shape) * free, rng.integers(2000, size=12)
    points, _ = maximise(rows, gains, skips=skips, free=free)
    for point, gain, skip, used in zip(points, gains, skips, free, strict=True):
        bounds = [(None, None) if column else (0, 0) for column in used]
        best = linprog(-gain, np.delete(rows.T, skip, axis=0), np.ones(1999), bounds=bounds)
        assert gain @ point == pytest.approx(-best.fun, abs=1e-7)
