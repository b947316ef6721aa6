import pickle

import numpy as np
import pytest
import shapes
from scipy.optimize import linprog
from scipy.spatial import ConvexHull

from polyra_logic import BudgetError, box, convex_hull, fit_hull, variables

x0, x1 = variables("x0 x1")


def labelled(d, rng, n=4000, planes=6):
    X, normals = rng.uniform(-1, 1, (n, d)), rng.normal(size=(planes, d))
    return X, (0.6 * np.linalg.norm(normals, axis=1) >= X @ normals.T).all(axis=1)


@pytest.mark.parametrize("method", ["anneal", "pch"])
@pytest.mark.parametrize("d", [2, 8])
def test_planes_touch_the_positives_and_find_the_polytope(d, method, rng):
    X, y = labelled(d, rng, 6000)
    scale, offset = np.geomspace(1e-6, 1e6, d), np.resize([0, 1e7], d)
    X = np.column_stack([X * scale + offset, np.full(len(X), 0.2)])
    region = fit_hull(X[:4000], y[:4000], max_halfspaces=10, method=method)
    (A, b), positives = region.to_inequalities(), X[:4000][y[:4000]]
    assert len(b) <= 10
    assert region.contains(positives).all()
    assert ((b - (positives @ A.T).max(axis=0)) < 1e-13 * np.abs(A) @ np.abs(X).max(axis=0)).all()
    assert np.mean(region.contains(X[4000:]) == y[4000:]) > (0.975 if method == "anneal" else 0.95)


def test_labels_in_any_spelling(rng):
    X, y = labelled(2, rng, 500)
    assert fit_hull(X, y) == fit_hull(X, y.astype(int)) == fit_hull(X, np.where(y, 1.0, -1.0))
    assert fit_hull(X, np.ones(500)) == fit_hull(X)
    assert fit_hull(X, np.ones(500), max_halfspaces=2).contains(X).all()


@pytest.mark.parametrize("method", ["anneal", "pch"])
def test_a_row_with_both_labels_is_inside(method):
    assert fit_hull([[0, 0], [0, 0], [3, 1]], [1, 0, 0], method=method).contains(
        [[0, 0], [3, 1]]
    ).tolist() == [True, False]
    assert fit_hull([[1, 1], [1, 1]], [1, 0], method=method).contains([1, 1])


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0, 0, 0], {}, "no positive"),
        ([1, 2, 0], {}, "row 1 holds 2"),
        (["a", "b", "a"], {}, "row 0 holds 'a'"),
        ([1, 0], {}, "each of 3 rows"),
        ([1, 0, -1], {}, "both 0 and -1"),
        ([1, 0, 0], {"method": "svm"}, "method"),
        (None, {"max_halfspaces": 2}, "at least 3 halfspaces"),
        (None, {"n_pieces": 0}, "n_pieces"),
    ],
)
def test_mistakes_are_named(y, options, message):
    with pytest.raises(ValueError, match=message):
        fit_hull([[0, 0], [1, 0], [0, 1]], y, **options)


@pytest.mark.parametrize("budget", [3, 4, 12])
def test_without_labels_a_disc_gets_a_regular_polygon(budget, ring_rows):
    region = fit_hull(ring_rows, max_halfspaces=budget)
    assert region.contains(ring_rows).all()
    assert len(region.children) == budget
    assert region.volume().value == pytest.approx(0.16 * budget * np.tan(np.pi / budget), rel=0.015)


@pytest.mark.parametrize(
    ("d", "rank", "budget"), [(6, 6, 7), (6, 3, 8), (6, 3, 20), (40, 40, 50), (3, 0, 6)]
)
def test_without_labels_the_polytope_is_bounded(d, rank, budget, rng):
    rows = rng.normal(size=(300, rank)) @ rng.normal(size=(rank, d)) + 5
    region = fit_hull(rows, max_halfspaces=budget)
    assert len(region.children) <= budget
    assert region.contains(rows).all()
    assert np.isfinite(region.bounds()).all()


@pytest.mark.parametrize(("shape", "pieces"), [(shapes.L_SHAPE, 2), (shapes.THREE_RECTANGLES, 3)])
@pytest.mark.parametrize("with_negatives", [True, False])
def test_a_union_of_hulls(shape, pieces, with_negatives, rng):
    X, fresh = rng.random((2, 8000, 2))
    y = shape.inside(X)
    region = fit_hull(X, y, n_pieces=pieces) if with_negatives else fit_hull(X[y], n_pieces=pieces)
    assert region.contains(X[y]).all()
    assert sum(map(len, region.polytopes())) <= 15
    assert np.mean(region.contains(fresh) == shape.inside(fresh)) > 0.99


def is_weighted_mean(points, target):
    system = np.vstack([points.T, np.ones(len(points))])
    return linprog(np.zeros(len(points)), A_eq=system, b_eq=[*target, 1]).status == 0


@pytest.mark.parametrize(("d", "rank"), [(2, 2), (4, 4), (12, 9), (3, 1), (3, 0)])
def test_the_exact_hull_agrees_with_linear_programming(d, rank, rng):
    points = rng.normal(size=(60, rank)) @ rng.normal(size=(rank, d)) + 3
    weights = rng.dirichlet(np.full(60, 0.05), 80) * 1.6 - 0.6 / 60
    targets = np.vstack([weights @ points, rng.normal(size=(5, d))])
    scale = np.geomspace(1e-8, 1e8, d)
    hull = convex_hull(points * scale)
    inside = hull.contains(targets * scale)
    assert inside.tolist() == [is_weighted_mean(points, target) for target in targets]
    assert pickle.loads(pickle.dumps(hull)).contains(points * scale).all()
    for target, is_inside in zip(targets * scale, inside, strict=True):
        cut = hull.separating_halfspace(target)
        assert (cut is None) == is_inside
        assert is_inside or (cut.contains(points * scale).all() and not cut.contains(target))


def test_the_exact_hull_is_a_region_like_any_other(rng):
    points = rng.normal(size=(40, 2))
    hull, qhull, probes = convex_hull(points), ConvexHull(points), 2 * rng.normal(size=(5000, 2))
    inside = (probes @ qhull.equations[:, :2].T + qhull.equations[:, 2] <= 0).all(axis=1)
    assert np.array_equal((~hull & (x0 > 0)).contains(probes), ~inside & (probes[:, 0] > 0))
    assert hull.volume().value == pytest.approx(qhull.volume)
    assert len(hull.vertices()) == len(hull.to_inequalities()[1]) == len(qhull.vertices)
    assert hull.contains(hull.sample(200, 0)).all()
    assert hull.contains(hull.nearest([[9, 9]]))
    assert hull.issubset(box([-9, -9], [9, 9]))
    assert not hull.contains(box([-9, -9], [9, 9]).issubset(hull).witness)
    assert hull.abstract(max_halfspaces=4).contains(points).all()
    assert np.allclose(hull.project("x1").intervals(), [[points[:, 1].min(), points[:, 1].max()]])
    ((low, high),) = hull.slice({"x0": 0.1}).intervals()
    assert hull.contains([[0.1, low], [0.1, high], [0.1, high + 1e-6]]).tolist() == [
        True,
        True,
        False,
    ]
    assert hull.explain([9, 0]).breaches[0].amount > 0


def test_optimising_over_an_exact_hull_needs_no_facets(rng):
    points, cost = rng.normal(size=(300, 14)), rng.normal(size=14)
    hull = convex_hull(points)
    expected = linprog(points @ cost, [points[:, 0] + points[:, 1]], [-2], [np.ones(300)], [1]).fun
    found = (hull & (x0 + x1 <= -2)).minimize(cost)
    assert found.value == pytest.approx(expected, abs=1e-7)
    assert hull.contains(found.point)
    assert hull.minimize(cost).value == pytest.approx((points @ cost).min())
    assert (hull & (x0 + x1 >= 9)).is_empty()
    with pytest.raises(BudgetError, match="fit_hull"):
        hull.to_text()


@pytest.mark.parametrize("labelled", [False, True])
def test_coefficients_are_short(labelled, rng):
    rows = rng.integers(100, size=(2000, 2)) * [1, 1000]
    rows = np.column_stack([rows, rows.sum(axis=1)])
    y = rows[:, 0] + rows[:, 1] / 1700 < 90 if labelled else np.ones(2000, dtype=bool)
    hull = fit_hull(rows, y if labelled else None)
    assert (hull.contains(rows) == y).all()
    assert all(float(f"{a:.6g}") == a for a in hull.to_inequalities()[0].ravel())
