import math
from itertools import product

import numpy as np
import pytest
import shapes
import z3
from oracles import grid, random_region, satisfiable, to_z3
from scipy import stats
from scipy.spatial import ConvexHull, HalfspaceIntersection

from polyra_logic import (
    FALSE,
    TRUE,
    And,
    EmptyError,
    Or,
    UnboundedError,
    box,
    equal,
    fit_hull,
    fit_swarm,
    polytope,
    variables,
)

x, y, z = variables("x y z")
SIGNIFICANCE = 1e-4


def turned(d, rng):
    return np.linalg.qr(rng.normal(size=(d, d)))[0]


def slanted_box(sides, turn):
    return polytope(np.vstack([turn, -turn]), np.concatenate([sides, np.zeros(len(sides))]))


def simplex(d):
    return polytope(np.vstack([-np.eye(d), np.ones(d)]), np.append(np.zeros(d), 1))


@pytest.mark.parametrize("d", [2, 3, 4, 5])
@pytest.mark.parametrize("seed", range(3))
def test_volume_and_vertices_agree_with_qhull(d, seed):
    rng = np.random.default_rng(seed)
    hull, scale = ConvexHull(rng.normal(size=(d + 6, d))), 10.0 ** rng.integers(-5, 6, d)
    region = polytope(hull.equations[:, :-1] / scale, -hull.equations[:, -1])
    corners = hull.points[hull.vertices]
    found = np.array(sorted(region.vertices().tolist()))
    assert np.allclose(found / scale, corners[np.argsort(corners[:, 0])], atol=1e-7)
    volume = region.volume()
    assert (volume.value, volume.error) == (pytest.approx(hull.volume * scale.prod(), rel=1e-8), 0)


def test_vertices_of_degenerate_unbounded_and_flat_sets():
    assert ((x >= 0) & (y >= 0) & (x - y <= 1)).vertices().tolist() == [[0, 0], [1, 0]]
    segment = (x >= 0) & (x <= 0.3) & equal(y, 0)
    assert segment.vertices().tolist() == [[0, 0], [0.3, 0]]
    assert segment.volume().value == 0
    assert (equal(x, 1) & equal(y, 2)).vertices().tolist() == [[1, 2]]
    assert (x + y <= 1).vertices().shape == (0, 2)
    cross = polytope(list(product([-1, 1], repeat=4)), np.ones(16))
    assert sorted(cross.vertices().tolist()) == sorted(np.vstack([np.eye(4), -np.eye(4)]).tolist())
    assert len(box([0] * 8, [1] * 8).vertices()) == 256


def test_vertices_of_famous_degenerate_polytopes():
    assert len(polytope(list(product([-1, 1], repeat=9)), np.ones(512)).vertices()) == 18
    cells = np.reshape(variables([f"v{k}" for k in range(25)]), (5, 5))
    birkhoff = And(
        *(v >= 0 for v in cells.flat), *(equal(sum(line), 1) for line in (*cells, *cells.T))
    )
    corners = birkhoff.vertices()
    assert len(corners) == math.factorial(5)
    assert set(corners.round(12).flat) == {0, 1}
    assert birkhoff.sample(2000, 0).mean(axis=0) == pytest.approx(np.full(25, 0.2), abs=0.02)


def test_vertices_of_a_union_are_its_true_corners():
    ell = box([0, 0], [1, 3]) | box([0, 0], [3, 1])
    assert ell.vertices().tolist() == [[0, 0], [0, 3], [1, 1], [1, 3], [3, 0], [3, 1]]
    assert len((box([0, 0], [1, 1]) | box([1, 0], [2, 1])).vertices()) == 4
    assert len((box([0, 0, 0], [3, 3, 3]) - box([1, 1, 1], [4, 4, 4])).vertices()) == 14


def test_overlaps_are_counted_once():
    region = box([0, 0], [3, 3]) - box([0, 0], [1, 1]) - box([1, 1], [3, 3])
    assert (region.volume().value, region.volume().error) == (pytest.approx(4), 0)
    assert (box([0, 0], [2, 2]) | box([1, 1], [3, 3])).volume().value == pytest.approx(7)
    assert (x + y >= 0).volume().value == TRUE.volume().value == math.inf
    assert FALSE.volume().value == equal(x, y).volume().value == 0


@pytest.mark.parametrize("seed", range(15))
def test_volumes_of_random_trees_match_counting(seed, rng):
    region = random_region(seed) & box([-2] * 3, [2] * 3, "x y z")
    counted = 64 * region.contains(rng.uniform(-2, 2, (400_000, 3))).mean()
    assert region.volume().value == pytest.approx(counted, abs=0.25)


def test_estimates_in_twenty_dimensions_have_honest_errors(rng):
    sides = 10 ** rng.uniform(-4, 1, 20)
    slanted = slanted_box(sides, turned(20, rng))
    clipped = simplex(20) & box([-1] * 20, [0.5] + [1] * 19)
    for region, truth in ((slanted, sides.prod()), (clipped, (1 - 0.5**20) / math.factorial(20))):
        found = region.volume()
        assert 0 < found.error < 0.05 * truth
        assert abs(found.value - truth) < 4 * found.error
    assert box([0] * 20, [2] * 20).volume().value == 2**20
    assert simplex(20).volume().value == pytest.approx(1 / math.factorial(20))


def test_the_volume_of_a_swarm(ring_swarm):
    counted = ring_swarm.contains(grid(2, step=0.001, reach=0.5) + 0.5).sum() * 1e-6
    found = ring_swarm.volume()
    assert abs(found.value - counted) < 4 * found.error < 0.01 * counted


def thin_islands(rng):
    """Two slanted slivers, one twice as long as the other, behind a swarm that hides nothing."""
    u, v = x + y, x - y
    slivers = Or(
        *((u >= a) & (u <= b) & (v >= c) & (v <= c + 1e-5) for a, b, c in [(0, 1, 0), (2, 4, 1)])
    )
    wide = fit_swarm(
        {"x": rng.uniform(-20, 20, 300), "y": rng.uniform(-20, 20, 300)}, n_members=8, extend=9
    )
    return slivers & wide


def test_thin_islands_get_their_share_of_volume_and_points(rng):
    region = thin_islands(rng)
    found = region.volume()
    assert abs(found.value - 1.5e-5) < 4 * found.error < 0.5e-5
    points = region.sample(4000, 0)
    assert region.contains(points).all()
    assert np.mean(points.sum(axis=1) > 1.5) == pytest.approx(2 / 3, abs=0.05)


def test_samples_are_uniform_on_overlapping_and_separate_pieces():
    region = box([0, 0], [2, 2]) | box([1, 1], [3, 3]) | box([7, 7], [8, 8]) | box([5, 0], [5, 9])
    points = region.sample(16_000, 0)
    cells, counts = np.unique(np.floor(points), axis=0, return_counts=True)
    assert region.contains(points).all()
    assert len(cells) == 8
    assert stats.chisquare(counts).pvalue > SIGNIFICANCE


def test_samples_are_uniform_on_flat_sets():
    segment = equal(x + y, 2) & (x >= 0) & (y >= 0)
    points = segment.sample(3000, 0)
    assert segment.contains(points).all()
    assert stats.kstest(points[:, 0], stats.uniform(0, 2).cdf).pvalue > SIGNIFICANCE
    two = segment | (equal(y, 5) & (x >= 0) & (x <= 2))
    assert np.mean(two.sample(6000, 0)[:, 1] == 5) == pytest.approx(1 / (1 + 2**0.5), abs=0.03)
    assert (equal(x, 1) & equal(y, 2)).sample(2, 0).tolist() == [[1, 2], [1, 2]]


@pytest.mark.parametrize("d", [3, 10, 30])
def test_samples_are_uniform_in_thin_boxes_and_simplices(d, rng):
    sides, turn = 10 ** rng.uniform(-6, 1, d), turned(d, rng)
    shares = slanted_box(sides, turn).sample(3000, 0) @ turn.T / sides
    assert min(stats.kstest(column, "uniform").pvalue for column in shares.T) > SIGNIFICANCE / d
    points = simplex(d).sample(3000, 0)
    assert stats.kstest(points[:, 0], stats.beta(1, d).cdf).pvalue > SIGNIFICANCE
    assert stats.kstest(points.sum(axis=1), stats.beta(d, 1).cdf).pvalue > SIGNIFICANCE


def test_samples_from_a_swarm(ring_swarm, rng):
    points, uniform = ring_swarm.sample(5000, 0), rng.random((30_000, 2))
    assert ring_swarm.contains(points).all()
    radii = [
        np.linalg.norm(p - 0.5, axis=1) for p in (points, uniform[ring_swarm.contains(uniform)])
    ]
    assert stats.ks_2samp(*radii).pvalue > SIGNIFICANCE
    assert np.array_equal(points, ring_swarm.sample(5000, 0))
    chord = ring_swarm & equal(x + y, 1)
    assert chord.contains(chord.sample(500, 0)).all()


def test_samples_from_a_swarm_in_many_dimensions(rng):
    swarm = fit_swarm(rng.normal(size=(1000, 10)) @ rng.normal(size=(10, 10)), n_members=200)
    points = swarm.sample(500, 0)
    assert swarm.contains(points).all()
    assert len(np.unique(points, axis=0)) == 500


def test_what_cannot_be_sampled_says_why(ring_swarm):
    with pytest.raises(UnboundedError, match="unbounded in 'y'"):
        ((x >= 0) & (x <= 1) & (y >= x)).sample(5)
    with pytest.raises(UnboundedError):
        (~ring_swarm).sample(5)
    for region in (FALSE, (x < 0) & (x > 0), ring_swarm & (x > 5)):
        with pytest.raises(EmptyError):
            region.sample(5)


@pytest.mark.parametrize("seed", range(60))
def test_intervals_are_exact(seed):
    region, points = random_region(seed, ("x",)), np.arange(-5, 5, 0.125)
    ends, inside = region.intervals(), region.contains(points)
    assert (ends[1:, 0] >= ends[:-1, 1]).all()
    assert inside[((points[:, None] > ends[:, 0]) & (points[:, None] < ends[:, 1])).any(1)].all()
    assert (
        ((points[inside, None] >= ends[:, 0]) & (points[inside, None] <= ends[:, 1])).any(1).all()
    )
    assert len(ends) == len(region.components())


def test_intervals_of_a_sliced_swarm(ring_swarm):
    values = np.linspace(0, 1, 20_001)
    for line in (ring_swarm.slice({"x": 0.5}), ~ring_swarm.slice({"y": 0.3})):
        ends = line.intervals()
        covered = ((values[:, None] >= ends[:, 0]) & (values[:, None] <= ends[:, 1])).any(axis=1)
        assert np.array_equal(covered, line.contains(values))
    with pytest.raises(ValueError, match="needs one variable"):
        ring_swarm.intervals()


def test_components():
    corner_to_corner = box([0, 0], [1, 1]) | box([1, 1], [2, 2]) | box([5, 0], [6, 1])
    assert [part.volume().value for part in corner_to_corner.components()] == pytest.approx([2, 1])
    assert len((x != 0).components()) == 2
    assert len(((x < 0) | (x >= 0) & (y > 0)).components()) == 1
    rows = shapes.THREE_RECTANGLES.draw(3000, np.random.default_rng(0))
    parts = fit_swarm(rows, n_members=60).components()
    assert np.sum([part.contains(rows) for part in parts], axis=0).tolist() == [1] * len(rows)


@pytest.mark.parametrize("seed", range(30))
def test_projection_agrees_with_z3(seed):
    region = random_region(seed, depth=2)
    shadow = region.project(["z", "x"])
    assert shadow.variables in ((), ("z", "x"))
    assert not satisfiable(to_z3(shadow) != z3.Exists(z3.Real("y"), to_z3(region)))


def test_projection_agrees_with_qhull(rng):
    hull = ConvexHull(rng.normal(size=(14, 5)))
    shadow = polytope(hull.equations[:, :-1], -hull.equations[:, -1]).project("x0 x3")
    assert shadow.volume().value == pytest.approx(ConvexHull(hull.points[:, [0, 3]]).volume)
    assert And(equal(x + y, 2), x >= 0, y > 0).project("x").to_text() == "0 <= x < 2"


@pytest.mark.parametrize("seed", range(150))
def test_roundoff_in_place_of_zeros_changes_no_bound(seed):
    rng = np.random.default_rng(seed)
    d = rng.integers(2, 6)
    A = np.vstack([rng.normal(size=(3, d)) * (rng.random((3, d)) < 0.6), np.eye(d), -np.eye(d)])
    A, inner = A[A.any(axis=1)], 3 * rng.normal(size=d)
    b = A @ inner + rng.uniform(0.3, 2, len(A))
    corners = HalfspaceIntersection(np.column_stack([A, -b]), inner).intersections
    roundoff = 1e-16 * rng.normal(size=A.shape) * (rng.random(A.shape) < 0.5)
    units = 10.0 ** (rng.uniform(-9, 9, d) * (seed % 2))
    low, high = polytope((A + roundoff) * units, b).bounds()
    np.testing.assert_allclose(low * units, corners.min(axis=0), atol=1e-7)
    np.testing.assert_allclose(high * units, corners.max(axis=0), atol=1e-7)


@pytest.mark.parametrize("kept", [1, 2, 3])
def test_a_shadow_of_many_halfspaces_is_the_hull_of_the_corners(kept, rng):
    A = np.vstack([rng.normal(size=(40, 5)), np.eye(5), -np.eye(5)])
    corners = HalfspaceIntersection(np.column_stack([A, -np.ones(50)]), np.zeros(5)).intersections
    units = np.array([1e-6, 1, 1e6, 1, 1])
    region = polytope(A / units, np.ones(50))
    shadow = region.project(region.variables[:kept])
    flat = corners[:, :kept]
    expected = np.ptp(flat) if kept == 1 else ConvexHull(flat).volume
    assert shadow.volume().value == pytest.approx(expected * units[:kept].prod(), rel=1e-8)
    assert shadow.contains(flat * units[:kept] * (1 - 1e-9)).all()


def test_samples_of_a_union_in_many_dimensions_are_inside_and_even(rng):
    A = np.vstack([np.eye(10), -np.eye(10), rng.normal(size=(8, 10))])
    first, second = (polytope(A, 1 + A @ np.full(10, shift)) for shift in (0, 5))
    points = (first | second).sample(2000, 0)
    assert (first | second).contains(points).all()
    assert stats.binomtest(first.contains(points).sum(), 2000).pvalue > 1e-3


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("learn", [lambda rows: fit_swarm(rows).abstract(), fit_hull])
def test_regions_of_awkward_columns_can_be_measured(learn, seed):
    rng = np.random.default_rng(seed)
    free = rng.normal(size=(60, 3)) + 8 * rng.integers(2, size=(60, 1))
    rows = np.column_stack([free, free[:, 0] + free[:, 1], np.full(60, 3.3)])
    rows *= 10.0 ** rng.integers(-9, 9, 5)
    region, room = learn(rows), 1e-9 * np.abs(rows).max(axis=0)
    low, high = region.bounds()
    assert ((low - room <= rows) & (rows <= high + room)).all()
    assert (high - low <= 10 * np.ptp(rows, axis=0) + room).all()
    assert region.minimize([0, 0, 0, 1, 0]).value == pytest.approx(low[3], abs=room[3])
    assert ((low - room <= region.center().point) & (region.center().point <= high + room)).all()
    shadow = np.array(region.project("x0 x3").bounds())
    assert (np.abs(shadow - np.array([low, high])[:, [0, 3]]) <= room[[0, 3]]).all()
