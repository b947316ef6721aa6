import numpy as np
import pytest
from scipy.spatial import ConvexHull, HalfspaceIntersection

from polyra_geom.points.enclosure import Encloser, Prices, without_facet


@pytest.fixture(params=[2, 3, 6])
def settled(request, rng):
    d = request.param
    points = rng.normal(size=(d, d)) @ rng.normal(size=(d, 1500))
    encloser = Encloser(points, np.full(d, 1e-9), Prices(1e-3, 0, 0), rng)
    start = encloser.around(encloser.first_guess())
    return points, start, encloser.settle(start)


def exact_volume(shape):
    planes = np.column_stack([shape.A, -shape.b])
    corners = HalfspaceIntersection(planes, shape.cast.rays.origin).intersections
    return ConvexHull(corners, qhull_options="QJ").volume


def test_settling_shrinks_a_polytope_onto_its_points(settled):
    points, start, shape = settled
    np.testing.assert_allclose((shape.A @ points).max(axis=1), shape.b, atol=1e-9)
    assert exact_volume(shape) < exact_volume(start)
    assert shape.volume == pytest.approx(exact_volume(shape), rel=0.1)


def test_a_mended_cast_equals_a_new_one(settled):
    shape = without_facet(settled[2], 1)
    new = shape.cast.rays.cast(shape.A, shape.b)
    np.testing.assert_allclose(shape.cast.weights, new.weights, rtol=1e-3)
    np.testing.assert_allclose(shape.cast.growth_without_each, new.growth_without_each, 1e-2, 1e-4)
