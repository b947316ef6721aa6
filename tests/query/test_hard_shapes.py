"""Corners, volumes, samples and shadows with far bounds, odd units, equalities and many pieces."""

import math
from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, Delaunay, HalfspaceIntersection

from polyra_logic import (
    FALSE,
    TRUE,
    And,
    EmptyError,
    Or,
    box,
    convex_hull,
    equal,
    parse,
    polytope,
    variables,
)

x, y, z = variables("x y z")
SIGNIFICANCE = 1e-4


def corners(region):
    return sorted(map(tuple, region.vertices().tolist()))


def hull_of(points):
    equations = ConvexHull(points).equations
    return polytope(equations[:, :-1], -equations[:, -1])


def assert_same_points(found, expected, atol=1e-9):
    assert len(found) == len(expected)
    assert (np.abs(found[:, None] - expected).max(axis=2).min(axis=0) <= atol).all()


@pytest.mark.parametrize("far", [1e9, 1e10, 1e15, 1e30])
def test_a_far_bound_hides_no_corner(far):
    cut = parse(f"0<=x<={far} and 0<=y<=1 and x+y>=3")
    assert cut.vertices().tolist() == [[2, 1], [3, 0], [far, 0], [far, 1]]
    two = parse(f"(0<=x<=1 and 0<=y<=1) or (2<=x<={far} and 0<=y<=1)")
    assert corners(two) == list(product([0, 1, 2, far], [0, 1]))
    slab = parse(f"0<=x<={far} and 0<=y-x<=1")
    assert slab.volume().value == far
    assert corners(slab)[:2] == [(0, 0), (0, 1)]
    shares = slab.sample(500, 0)[:, 0] / far
    assert stats.kstest(shares, "uniform").pvalue > SIGNIFICANCE


@pytest.mark.parametrize(("unit", "origin"), [(1, 1.7e9), (1e-9, 0), (1e9, 0), (1 / 3, 1.7e9)])
def test_units_and_shifts_lose_no_corner(unit, origin):
    u = (x - origin) / unit
    arrow = (u >= 0) & (u <= 2) & (y >= 0) & (y <= 1) | (u >= 2) & (u + y <= 4) & (u - y <= 3)
    expected = [(0, 0), (0, 1), (2, -1), (2, 0), (2, 1), (2, 2), (3.5, 0.5)]
    assert_same_points((arrow.vertices() - [origin, 0]) / [unit, 1], np.array(expected), 1e-5)
    assert arrow.volume().value == pytest.approx(4.25 * unit, rel=1e-5)


@pytest.mark.parametrize("d", [3, 6, 9])
def test_a_simplex_in_two_halves_keeps_its_corners(d):
    v = variables([f"x{k}" for k in range(d)])
    simplex = And(*(part >= 0 for part in v), sum(v) <= 1)
    halves = simplex & (v[0] <= v[1]) | simplex & (v[0] >= v[1])
    assert corners(halves) == sorted(map(tuple, np.vstack([np.eye(d), np.zeros(d)])))


def test_parallel_planes_stay_apart_at_a_far_bound():
    lines = Or(equal(y - x / 3, 0), equal(y - x / 3, 1)) & (x >= 0) & (x <= 3e15)
    assert np.allclose(corners(lines)[2:], [(3e15, 1e15), (3e15, 1e15 + 1)], rtol=0, atol=0.3)


def test_corners_that_belong_to_no_single_piece():
    bars = box([0, 1, 0], [3, 2, 1]) | box([1, 0, -1], [2, 3, 0])
    assert set(corners(bars)) >= set(product([1, 2], [1, 2], [0]))
    assert len(corners(bars)) == 20
    assert corners(equal(x, y) | equal(x + y, 2)) == [(1, 1)]
    pierced = box([0, 0], [2, 2], "x y") | equal(y, 1) & (x >= 1) & (x <= 3)
    assert corners(pierced) == [(0, 0), (0, 2), (2, 0), (2, 1), (2, 2), (3, 1)]


@pytest.mark.parametrize("d", [2, 3])
def test_a_mesh_of_computed_simplices_has_the_corners_of_its_hull(d, rng):
    points = rng.normal(size=(9, d))
    mesh = Or(*(hull_of(points[simplex]) for simplex in Delaunay(points).simplices))
    assert_same_points(mesh.vertices(), points[ConvexHull(points).vertices])
    assert mesh.volume().value == pytest.approx(ConvexHull(points).volume, rel=1e-12)


@pytest.mark.parametrize("seed", [3, 7])
def test_a_mesh_on_a_grid_has_the_corners_of_its_hull(seed):
    rng = np.random.default_rng(seed)
    points = np.unique(rng.integers(0, 3, (8, 3)), axis=0) * rng.uniform(0.5, 2, 3)
    points = points @ np.linalg.qr(rng.normal(size=(3, 3)))[0] if seed == 3 else points
    solid = (
        s for s in points[Delaunay(points).simplices] if abs(np.linalg.det(s[1:] - s[0])) > 1e-9
    )
    mesh = Or(*map(hull_of, solid))
    assert_same_points(mesh.vertices(), points[ConvexHull(points).vertices])
    assert mesh.volume().value == pytest.approx(ConvexHull(points).volume, rel=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_rounding_splits_no_corner_of_many_planes(seed):
    rng = np.random.default_rng(seed)
    points = np.unique(rng.integers(0, 3, (12, 3)), axis=0) @ np.diag(rng.uniform(0.5, 2, 3))
    expected = points[ConvexHull(points).vertices]
    assert_same_points(hull_of(points).vertices(), expected)
    assert corners(convex_hull(points)) == sorted(map(tuple, expected))


def test_a_flat_hull_has_no_volume(rng):
    hull = convex_hull(rng.random((30, 2)) @ [[1, 0, 1], [0, 1, 1]])
    assert hull.volume().value == (hull & box([0] * 3, [0.6, 2, 2])).volume().value == 0


def test_many_corners_agree_with_qhull(rng):
    A = rng.normal(size=(30, 4))
    expected = HalfspaceIntersection(np.column_stack([A, -np.ones(30)]), np.zeros(4)).intersections
    assert_same_points(polytope(A, np.ones(30)).vertices(), expected)


def test_a_convex_polygon_has_its_corners_in_order(rng):
    points = rng.normal(size=(30, 2))
    ring = points[ConvexHull(points).vertices]
    assert np.allclose(hull_of(points).vertices(), np.roll(ring, -ring[:, 0].argmin(), axis=0))
    joined = box([0, 0], [1, 1]) | box([1, 0], [2, 1])
    assert joined.vertices().tolist() == [[0, 0], [2, 0], [2, 1], [0, 1]]


@pytest.mark.parametrize(("count", "d"), [(400, 2), (60, 3), (12, 5)])
def test_many_boxes_agree_with_painting(count, d, rng):
    side = round(3 * count ** (1 / d))
    painted, boxes = np.zeros((side + 6,) * d, dtype=int), []
    for low, size in zip(
        rng.integers(1, side, (count, d)), rng.integers(1, 5, (count, d)), strict=True
    ):
        painted[tuple(map(slice, low, low + size))] = 1
        boxes.append(box(low, low + size))
    union = Or(*boxes)
    assert (union.volume().value, union.volume().error) == (painted.sum(), 0)
    rest = (box([0] * d, [side + 6] * d) - union).volume()
    assert (rest.value, rest.error) == (painted.size - painted.sum(), 0)
    if d == 2:
        expected = np.argwhere(np.diff(np.diff(painted, axis=0), axis=1)) + 1
        assert union.vertices().tolist() == expected.tolist()
        slanted = union.substitute({"x0": x + y, "x1": x - y}).volume()
        assert (slanted.value, slanted.error) == (painted.sum() / 2, 0)


@pytest.mark.parametrize("count", [65, 200])
def test_boxes_in_a_row_are_one_box(count):
    boxes = [box([k, 0], [k + 1, 1]) for k in range(count)]
    rows = np.column_stack(Or(*boxes).to_inequalities()).tolist()
    assert sorted(rows) == [[-1, 0, 0], [0, -1, 0], [0, 1, 1], [1, 0, count]]
    with pytest.raises(ValueError, match="not one convex piece"):
        Or(*boxes[:9], *boxes[10:]).to_inequalities()


def test_samples_of_many_flat_pieces_are_uniform():
    shares = variables([f"s{k}" for k in range(11)])
    unused = (And(*(share <= 0 for share in chosen)) for chosen in combinations(shares, 7))
    region = And(*(share >= 0 for share in shares), equal(sum(shares), 1), Or(*unused))
    points = region.sample(3300, 0)
    supports, counts = np.unique(points > 0, axis=0, return_counts=True)
    assert region.contains(points).all()
    assert supports.sum(axis=1).tolist() == [4] * math.comb(11, 4)
    assert stats.chisquare(counts).pvalue > SIGNIFICANCE
    assert stats.kstest(points[points > 0][::4], stats.beta(1, 3).cdf).pvalue > SIGNIFICANCE


def test_an_empty_region_is_not_called_unbounded():
    with pytest.raises(EmptyError):
        ((x <= 1) & (y >= 2) & (y < 1)).sample(1)


def reachable(G):
    count, inputs = G.shape
    linked, limits = np.hstack([np.eye(count), -G]), np.eye(count + inputs)[count:]
    A = np.vstack([linked, -linked, limits, -limits])
    region = polytope(A, np.append(np.zeros(2 * count), np.ones(2 * inputs)))
    return region.project(region.variables[:count])


def test_the_image_of_a_box_is_whole(rng):
    G = [
        [0.2, -0.5, -0.4, -2.4, 1.8],
        [1.1, -0.3, 0.8, 0.3, -0.6],
        [1, -0.3, -0.3, -0.8, 0.5],
        [-0.1, 0.5, -0.6, 0.1, -0.9],
    ]
    assert reachable(np.array(G)).bounds()[0][0] == -5.3
    inexact = np.array([[np.cos(np.pi / 2), 1, 0.3], [1, np.cos(np.pi / 2), -0.7]])
    for matrix in (np.array(G), inexact, *rng.normal(size=(3, 3, 5))):
        shadow, (count, inputs) = reachable(matrix), matrix.shape
        assert shadow.contains(rng.uniform(-1, 1, (200, inputs)) @ matrix.T).all()
        minors = (np.linalg.det(matrix[:, chosen]) for chosen in combinations(range(inputs), count))
        assert shadow.volume().value == pytest.approx(2**count * sum(map(abs, minors)))


def test_an_image_of_low_rank_is_flat_and_whole(rng):
    G = rng.normal(size=(3, 2)) @ rng.normal(size=(2, 4))
    shadow = reachable(G)
    assert shadow.volume().value == 0
    assert np.allclose(shadow.bounds()[1], np.abs(G).sum(axis=1))
    assert len(shadow.vertices()) == 8


@pytest.mark.parametrize("whole", [True, False])
def test_a_network_with_many_equalities_is_projected(whole, rng):
    S = rng.choice([-1, 0, 1, 2], (28, 40), p=[0.06, 0.88, 0.04, 0.02])
    S = S if whole else S * rng.uniform(0.5, 2, S.shape)
    b = np.concatenate([np.zeros(56), np.full(80, 1000)])
    shadow = polytope(np.vstack([S, -S, np.eye(40), -np.eye(40)]), b).project("x0 x1")
    for cost in rng.normal(size=(5, 2)):
        best = linprog(np.pad(cost, (0, 38)), A_eq=S, b_eq=np.zeros(28), bounds=(-1000, 1000))
        assert shadow.minimize(cost).value == pytest.approx(best.fun)


def test_shadows_keep_strict_edges_short_numbers_and_their_names(rng):
    assert ((x + y <= 0.3) & (y > 0.1) & (2 * x >= -1)).project("x").to_text() == (
        "2*x >= -1 and x < 0.2"
    )
    kept = (equal(x + y, 1) & (y >= 0) & (x >= z) & (z >= 0)).project("x y")
    assert kept.to_text() == "x + y = 1 and y >= 0 and x >= 0"
    everything, nothing = (x <= y).project("x"), ((x < y) & (y < x)).project("y")
    assert (everything, everything.variables, nothing, nothing.variables) == (
        TRUE,
        ("x",),
        FALSE,
        ("y",),
    )
    fan = And(
        *(k * z + (10 - k) * x < 10 for k in range(1, 7)),
        *(k * z >= x - y - k for k in range(1, 7)),
    )
    open_side = (fan & (y <= 0) & (y >= -1) & (x >= 0)).project("x y")
    assert open_side.contains([[0, 0], [0, -1], [2.2, 0]]).tolist() == [True, True, False]
