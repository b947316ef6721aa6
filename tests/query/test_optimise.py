import math
from fractions import Fraction

import numpy as np
import pytest
import z3
from oracles import NAMES, exact, grid, random_region, satisfiable, to_z3

from polyra_logic import FALSE, And, EmptyError, UnboundedError, box, equal, fit_swarm, variables

x, y = variables("x y")


@pytest.mark.parametrize("seed", range(120))
def test_optima_agree_with_z3(seed):
    region = random_region(seed)
    if seed % 3:
        region &= box([-4] * 3, [4] * 3, NAMES)
    cost = np.random.default_rng(seed).integers(-3, 4, 3)
    found, formula = region.minimize(cost), to_z3(region)
    total = z3.Sum([int(c) * z3.Real(name) for c, name in zip(cost, NAMES, strict=True)])
    if found.status == "infeasible":
        assert not satisfiable(formula)
    elif found.status == "unbounded":
        assert satisfiable(formula, total < -1e6)
    else:
        value = Fraction(found.value).limit_denominator(1000)
        assert found.value == pytest.approx(value, abs=1e-12)
        assert not satisfiable(formula, total < z3.Q(*value.as_integer_ratio()))
        assert satisfiable(formula, total < exact(found.value + 1e-9))
        assert found.attained == satisfiable(formula, total == z3.Q(*value.as_integer_ratio()))
        assert cost @ found.point == pytest.approx(found.value, abs=1e-9)
        assert region.contains(found.point)


def test_an_infimum_that_is_not_attained():
    found = (~(x <= 2)).minimize(x)
    assert (found.value, found.status, found.attained) == (2, "unattained", False)
    assert 2 < found.point[0] < 2 + 1e-9
    assert ((x > 2) & ((x <= 2) | (x >= 5))).minimize(x).value == 5
    assert ((x > 0) & (x < 1) & (y >= 3)).minimize(y).attained


def test_objectives_by_expression_name_or_position():
    square = box([0, 0], [1, 2], "x y")
    assert square.maximize(3 * y - x + 1).value == 7
    assert square.maximize({"y": 3}).value == square.maximize([0, 3]).value == 6
    assert (x >= 0).maximize(y).status == "unbounded"
    assert FALSE.maximize(x).value == -math.inf
    with pytest.raises(ValueError, match="no variable 'w'"):
        square.maximize({"w": 1})


def test_separate_clauses_are_optimised_separately():
    names = variables([f"v{k}" for k in range(64)])
    region = And(*(((v <= -1) | (v >= 1)) & (v >= -0.5) for v in names))
    assert region.minimize(sum(names)).value == 64


def test_a_time_limit_reports_a_valid_bound(rng):
    rows = rng.normal(size=(500, 10))
    found = fit_swarm(rows).minimize(np.ones(10), time_limit=0)
    assert found.status == "time_limit"
    assert found.bound <= found.value <= rows.sum(axis=1).min() + 1e-9


def test_a_swarm_is_optimised_globally(ring_swarm):
    points = grid(2, step=0.001, reach=0.5) + 0.5
    inside = points[ring_swarm.contains(points)]
    found = ring_swarm.maximize(x + 2 * y)
    assert ring_swarm.contains(found.point)
    assert 0 <= found.value - (inside @ [1, 2]).max() < 0.02
    assert np.allclose(ring_swarm.bounds(), [inside.min(axis=0), inside.max(axis=0)], atol=0.004)
    moved = ring_swarm.nearest([0.5, 0.5])[0]
    assert ring_swarm.contains(moved)
    assert np.linalg.norm(moved - 0.5) <= np.linalg.norm(inside - 0.5, axis=1).min()
    point, radius = ring_swarm.center()
    assert 0.05 < radius < 0.09
    assert ring_swarm.contains(points[np.linalg.norm(points - point, axis=1) < radius]).all()


@pytest.mark.parametrize("seed", range(30))
def test_nearest_beats_every_point_of_a_grid(seed):
    region, points = random_region(seed, ("x", "y")), grid(2, step=0.05, reach=6)
    if region.is_empty():
        with pytest.raises(EmptyError):
            region.nearest([[0, 0]])
        return
    targets, inside = (
        np.random.default_rng(seed).uniform(-3, 3, (4, 2)),
        points[region.contains(points)],
    )
    for target, moved in zip(targets, region.nearest(targets), strict=True):
        assert region.contains(moved)
        best = np.linalg.norm(inside - target, axis=1).min(initial=np.inf)
        assert np.linalg.norm(moved - target) <= best + 1e-9


def test_nearest_in_closed_form():
    assert np.allclose((x + y <= 0).nearest([[1, 1], [-5, 1]]), [[0, 0], [-5, 1]], atol=1e-15)
    assert np.allclose((x + y <= 0).nearest([1, 1], scale={"x": 3, "y": 1}), [[-0.8, 0.8]])
    assert equal(x + y, 2).contains(equal(x + y, 2).nearest([[0.1, 0.7]]))
    assert box([1e9, 0], [1e9 + 1, 1e-9]).nearest([0, 1]).tolist() == [[1e9, 1e-9]]


def test_bounds():
    assert np.array_equal(((x >= 0.2) & (y <= x)).bounds(), [[0.2, -np.inf], [np.inf, np.inf]])
    assert np.array_equal((box([0, 0], [1, 1]) | box([3, -1], [4, 0])).bounds(), [[0, -1], [4, 1]])
    with pytest.raises(EmptyError):
        (box([0] * 3, [np.inf] * 3) & (variables("x0")[0] <= -1)).bounds()


def test_center():
    point, radius = box([-6, -3], [-4, -1]).center()
    assert (point.tolist(), radius) == ([-5, -2], 1)
    assert np.allclose(box([0, 0], [10, 2]).center().point, [5, 1])
    assert np.allclose(((x >= 0) & (y >= 0) & (3 * x + 4 * y <= 12)).center().point, [1, 1])
    assert (box([0, 0], [1, 1]) | box([2, 2], [6, 6])).center().radius == pytest.approx(2)
    assert (box([0, 0], [1, 2]) | box([1, 0], [2, 2])).center().radius == pytest.approx(1)
    ell = box([0, 0], [1, 3]) | box([0, 0], [3, 1])
    assert ell.center().radius == pytest.approx(2 - 2**0.5)
    assert (equal(y, 0) & (x >= 0) & (x <= 1)).center().radius == 0
    with pytest.raises(UnboundedError):
        (x >= 0).center()
