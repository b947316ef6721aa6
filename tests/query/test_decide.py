import numpy as np
import pytest
from oracles import Z3Backend, random_region, same_set, satisfiable, to_z3

from polyra_geom import LPBackend, Polyhedron
from polyra_logic import (
    FALSE,
    TRUE,
    And,
    BudgetError,
    Or,
    box,
    equal,
    fit_swarm,
    polytope,
    variables,
)

x, y, z = variables("x y z")


@pytest.mark.parametrize("seed", range(150))
def test_decisions_agree_with_z3(seed):
    first, second = random_region(seed), random_region(seed + 1000)
    a, b = to_z3(first), to_z3(second)
    cases = [
        ((first & second).is_empty(), a & b, first & second),
        (first.issubset(second), a & ~b, first - second),
        (first.equivalent(second), a != b, (first - second) | (second - first)),
    ]
    for verdict, counterexample, witnesses in cases:
        assert verdict.proven
        assert bool(verdict) != satisfiable(counterexample)
        assert verdict or witnesses.contains(verdict.witness)


@pytest.mark.parametrize("seed", range(150))
def test_degenerate_systems_in_any_units_agree_with_z3(seed):
    rng = np.random.default_rng(seed)
    count, d = rng.integers(2, 9), rng.integers(1, 5)
    A = rng.integers(-2, 3, (count, d)).astype(float)
    A[-1] = -A[: rng.integers(1, count)].sum(axis=0)
    b = rng.integers(-1, 2, count) * (rng.random(count) < 0.4) + A @ rng.integers(-1000, 1000, d)
    rows, columns = 2.0 ** rng.integers(-60, 60, count), 2.0 ** rng.integers(-40, 40, d)
    polyhedron = Polyhedron(rows[:, None] * A * columns, rows * b, rng.random(count) < 0.15)
    verdict = LPBackend().is_empty(polyhedron)
    assert bool(verdict) == bool(Z3Backend().is_empty(polyhedron))
    assert verdict or polyhedron.contains(verdict.witness)


@pytest.mark.parametrize("seed", [*range(120), 292, 399, 488, 1266])
def test_sparse_cones_with_many_hidden_equalities_agree_with_z3(seed):
    rng = np.random.default_rng(seed)
    d = rng.integers(5, 14)
    A = rng.integers(-90, 90, (2 * d, d)) * (rng.random((2 * d, d)) < 0.15)
    A[np.arange(2 * d), rng.integers(d, size=2 * d)] = rng.choice([-10, 10], 2 * d)
    A, b = np.vstack([A, A.sum(axis=0)]), np.append(np.zeros(2 * d), -1)
    rounded = Polyhedron(A / 10 * 10.0 ** rng.integers(-3, 4, d), b)
    assert bool(LPBackend().is_empty(rounded)) == bool(Z3Backend().is_empty(Polyhedron(A, b)))


@pytest.mark.parametrize(
    "region",
    [
        (x >= 0) & (x <= 0.3) & equal(y, 0),
        (x > 0) & (x < 1e-30) & (y > 1e20),
        (x > 1.7e9) & (x < 1.7e9 + 1e-3),
        (x >= 0.1) & (y >= 0.9) & (x + y <= 1),
        equal(0.1 * x + 0.7 * y + 0.3 * z, 1.1) & (x > 0) & (y > 0) & (z > 0),
        equal(x + y, 2) & equal(x - y, 0.5),
        (x + y > 1) & (x + y < 1 + 1e-11) & (x > 5),
    ],
)
def test_thin_and_flat_sets_have_witnesses(region):
    assert region.contains(region.is_empty().witness)


def test_strictness_matters():
    assert ((x < 1) & (x >= 1)).is_empty()
    assert ((x + y < 0) & (x >= 0) & (y >= 0)).is_empty()
    assert (x <= 1).issubset(x < 1).witness.tolist() == [1]
    assert (x < 1).issubset(x <= 1)
    assert (equal(x + z, 0) & equal(x + z, 1e-9) & equal(y, 1e9)).is_empty()
    assert FALSE.issubset(x < 1)
    assert not TRUE.issubset(x < 1)
    assert ((x < 1) | (2 * x >= 2)).equivalent(TRUE)


def test_separate_clauses_are_not_multiplied_out():
    names = variables([f"v{k}" for k in range(64)])
    region = And(*((v <= -1) | (v >= 1) for v in names))
    assert region.contains(region.is_empty(max_steps=200).witness)
    trap = Or(x >= 0.1, y >= 0.1) & Or(x <= -0.1, y <= -0.1) & equal(x, y)
    assert (region & trap).is_empty(max_steps=400)


def test_a_search_has_a_budget():
    with pytest.raises(BudgetError, match="max_steps=2"):
        And(Or(x >= 1, x <= -1), Or(y >= 1, y <= -1), Or(z >= 1, z <= -1)).is_empty(max_steps=2)


@pytest.mark.parametrize("seed", range(12))
def test_a_swarm_in_a_box_agrees_with_z3(seed, ring_rows):
    swarm = fit_swarm(ring_rows, n_members=40, random_state=seed)
    corner = np.random.default_rng(seed).uniform(0, 0.9, 2)
    window = box(corner, corner + 0.1)
    for region in (swarm & window, window - swarm):
        verdict = region.is_empty()
        assert bool(verdict) != satisfiable(to_z3(region))
        assert verdict or region.contains(verdict.witness)


def test_large_swarms(ring_swarm, ring_rows):
    assert (ring_swarm & box([0.42, 0.42], [0.58, 0.58], "x y")).is_empty()
    assert ring_swarm.issubset(box([0, 0], [1, 1], "x y"))
    assert box([0.3, 0.3], [0.7, 0.7]).issubset(fit_swarm(ring_rows, n_conditions=0))
    other = fit_swarm({"x": [0.0, 1], "y": [0.0, 1]})
    assert (ring_swarm & other).issubset(ring_swarm, max_steps=10)
    assert ring_swarm.equivalent(ring_swarm, max_steps=10)


def test_reduce_keeps_a_row_that_matters_far_from_the_origin():
    region = (box([50_000, 0], [50_004, 2], "x y") & (x <= 50_001)).reduce()
    assert region.to_text() == "50000 <= x <= 50001 and 0 <= y <= 2"
    assert region.volume().value == pytest.approx(2)


@pytest.mark.parametrize(
    ("count", "d", "bounded"), [(200, 3, True), (150, 6, True), (60, 3, False)]
)
def test_reduce_keeps_the_rows_that_qhull_keeps(count, d, bounded, rng):
    from scipy.spatial import ConvexHull

    A = rng.normal(size=(count, d))
    A[:, 0] = A[:, 0] if bounded else np.abs(A[:, 0])
    needed = set(ConvexHull(np.vstack([A, np.zeros(d)])).vertices) - {count}
    scale = 10.0 ** rng.integers(-6, 6, d)
    reduced, _ = (
        polytope(
            np.vstack([A, 2 * A[:9]]) / scale,
            np.repeat([1, 2], [count, 9]) + np.vstack([A, 2 * A[:9]]).sum(axis=1) * 4,
        )
        .reduce()
        .to_inequalities()
    )
    assert np.array_equal(reduced, (A / scale)[sorted(needed)])


def test_reduce_drops_idle_parts_of_a_tree():
    square = box([0, 0], [4, 4], "x y")
    assert same_set((square | box([1, 1], [2, 2], "x y")).reduce(), square)
    assert (square & ((x >= 9) | (y <= 1))).reduce().to_text().count("9") == 0
    assert (square & ((x <= 9) | (y <= 1))).reduce() == square


def test_reduce_drops_members_that_cannot_reach_a_window(ring_swarm, rng):
    region = ring_swarm & box([0.1, 0.4], [0.3, 0.6], "x y")
    reduced, points = region.reduce(), rng.random((20_000, 2))
    assert np.array_equal(reduced.contains(points), region.contains(points))
    assert len(reduced.children[0]) < len(ring_swarm) / 2


def test_a_training_row_spares_the_search(rng):
    swarm = fit_swarm(rng.normal(size=(2000, 12)))
    region = swarm & (variables("x0")[0] >= 1)
    assert region.contains(region.is_empty(max_steps=1).witness)


def test_each_group_of_rows_that_take_turns_offers_a_witness(rng):
    swarm = fit_swarm(rng.normal(size=(3000, 12)) + np.tile([[0], [20]], (1500, 1)))
    region = swarm & (variables("x0")[0] >= 20) & (variables("x1")[0] >= 20)
    assert region.contains(region.is_empty(max_steps=1).witness)
