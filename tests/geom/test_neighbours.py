import numpy as np
import pytest
from scipy.spatial.distance import cdist

from polyra_geom.points.neighbours import Neighbours


@pytest.mark.parametrize("d", [1, 3, 9, 40])
@pytest.mark.parametrize("tied", [False, True])
def test_neighbours_are_as_near_as_brute_force_finds(d, tied, rng):
    points = 1e6 + (rng.poisson(1, (3000, d)) if tied else rng.normal(size=(3000, d)))
    targets = 1e6 + rng.normal(size=(1500, d))
    distances = cdist(targets, points)
    found = np.take_along_axis(distances, Neighbours(points).of(targets, 10), axis=1)
    np.testing.assert_allclose(found, np.sort(distances)[:, :10], atol=1e-4)
