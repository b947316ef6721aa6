from functools import cache

import models
import numpy as np
import pytest
from oracles import NAMES, random_region
from scipy.optimize import linprog, milp
from scipy.spatial import ConvexHull

from polyra_logic import (
    FALSE,
    TRUE,
    BudgetError,
    SolverError,
    add_region_constr,
    box,
    convex_hull,
    fit_swarm,
    variables,
)

x, y = variables("x y")
UNION = (box([0, 0], [2, 1], "x y") & (x + y <= 2.5)) | (
    box([3, 2], [5, 6], "x y") & (y <= 2 * x - 3)
)
TREE = (
    box([0, 0], [6, 6], "x y")
    & ((x <= 1) | ((x + y >= 7) & ((y <= 3) | (x <= 3))))
    & (x + 2 * y >= 3)
)
every_library = pytest.mark.parametrize("library", models.LIBRARIES, ids=lambda f: f.__name__)


@cache
def brute_force(region, *cost):
    found = [linprog(cost, piece.A, piece.b, bounds=(None, None)) for piece in region.polytopes()]
    return min((result.fun for result in found if result.status == 0), default=np.inf)


def solve_milp(program, cost):
    settings = {"integrality": program.integrality, "bounds": program.bounds}
    return milp(program.cost(cost), constraints=program.constraints, **settings)


@every_library
@pytest.mark.parametrize(
    ("region", "formulation"), [(UNION, "hull"), (UNION, "big-m"), (TREE, "auto")]
)
@pytest.mark.parametrize("scale", [(1, 1), (1e-5, 1e6)])
def test_optima_match_brute_force(library, region, formulation, scale, rng):
    scaled = region.substitute({"x": x / scale[0] - 100, "y": y / scale[1]})
    model, xs, solve = library([-np.inf] * 2, [np.inf] * 2)
    handle = add_region_constr(model, scaled, xs, formulation=formulation)
    assert handle.n_binaries >= 2
    for cost in rng.normal(size=(2, 2)):
        found = handle.check(solve(1e3 * cost / scale))
        assert found
        assert cost @ (found.point / scale - [100, 0]) == pytest.approx(
            brute_force(region, *cost), abs=1e-3
        )


@every_library
def test_expressions_numbers_and_their_bounds(library):
    model, xs, solve = library([0, 0], [4, 3])
    first, second = (
        xs[0] if library is not models.linopy else xs.loc[0],
        xs[1] if library is not models.linopy else xs.loc[1],
    )
    (k,) = variables("k")
    either = (x <= k) | (x >= 9) | (y <= -2)
    handles = [
        add_region_constr(
            model, either, {"x": first + 2 * second + 1, "y": -1 * second, "k": 2}, name="a b"
        ),
        add_region_constr(model, y >= 1, {"y": first}, name="a b"),
        add_region_constr(model, TRUE, []),
    ]
    result = solve(np.array([-1.0, 1.0]))
    assert handles[0].check(result).point == pytest.approx([9, -2])
    assert all(handle.check(result) for handle in handles)
    assert (handles[1].n_rows, handles[1].n_columns) == (1, 0)


@every_library
def test_an_exact_hull_by_weights_and_by_cuts(library, rng):
    points, cost = rng.normal(size=(50, 3)), rng.normal(size=3)
    region = convex_hull(points) & (variables("x0")[0] >= 1)
    expected = linprog(points @ cost, [-points[:, 0]], [-1], [np.ones(50)], [1]).fun
    for lazy in (False, True):
        model, xs, solve = library([-np.inf] * 3, [np.inf] * 3)
        handle = add_region_constr(model, region, xs, lazy=lazy)
        found = handle.solve(lambda solve=solve: solve(cost))
        assert found
        assert cost @ found.point == pytest.approx(expected, abs=1e-5)
        assert handle.n_columns == (0 if lazy else len(ConvexHull(points).vertices))


@every_library
def test_an_empty_region_makes_the_model_infeasible(library):
    model, xs, solve = library([0, 0], [1, 1])
    add_region_constr(model, x + y <= 5, xs)
    handle = add_region_constr(model, (x + y >= 3) | (x - y >= 2), xs)
    with pytest.raises(SolverError, match="no solution"):
        handle.check(solve(np.ones(2)))


@pytest.mark.parametrize("library", [models.highs, models.cvxpy, models.scip])
def test_a_swarm_is_added_on_demand(library, ring_swarm):
    model, xs, solve = library([-np.inf] * 2, [np.inf] * 2)
    with pytest.raises(BudgetError, match="lazy=True"):
        add_region_constr(model, ring_swarm, xs)
    region = ring_swarm & (x >= 0.4) & (x <= 0.6) & (y >= 0.5)
    handle = add_region_constr(model, region, xs, lazy=True)
    found = handle.solve(lambda: solve(np.array([0.1, 1])))
    assert found
    assert found.point @ [0.1, 1] == pytest.approx(region.minimize([0.1, 1]).value, abs=3e-4)
    assert handle.n_binaries < 300


@pytest.mark.parametrize("seed", range(40))
def test_random_trees_match_brute_force(seed):
    rng = np.random.default_rng(seed)
    region, cost = random_region(seed), rng.normal(size=3)
    result = solve_milp(region.to_milp(bounds=(-4, 4)), cost)
    expected = brute_force(region & box([-4] * 3, [4] * 3, NAMES), *cost)
    assert (np.inf if result.fun is None else result.fun) == pytest.approx(expected, abs=5e-3)


def test_small_swarms_and_hulls_inside_a_union(ring_rows, rng):
    region = fit_swarm(ring_rows, n_members=20) | convex_hull(rng.random((9, 2)) + 1)
    for cost in rng.normal(size=(4, 2)):
        assert solve_milp(region.to_milp(), cost).fun == pytest.approx(
            region.minimize(cost).value, abs=1e-3
        )


def test_a_convex_region_is_only_its_rows():
    program = ((x + 2 * y <= 3) & (x >= 0) & (y >= 0)).to_milp()
    assert program.A.toarray().tolist() == [[1, 2], [-1, 0], [0, -1]]
    assert solve_milp(FALSE.to_milp(), []).status == 2


def test_strict_inequalities_get_a_margin():
    region = (x > 2) & (x <= 3)
    assert region.contains(solve_milp(region.to_milp(), [1]).x)
    assert solve_milp(region.to_milp(margin=0.1), [1]).x == pytest.approx([2.1])


def test_no_big_m_is_guessed_or_too_large_to_trust():
    either = (x <= 1) | (x >= 2)
    with pytest.raises(ValueError, match=r"'x' has no (upper|lower) bound"):
        either.to_milp()
    for formulation in ("hull", "big-m"):
        with pytest.raises(ValueError, match="bounds of 'x' are over"):
            either.to_milp(bounds={"x": (-1e6, 1e6)}, formulation=formulation)
    assert solve_milp(UNION.to_milp(bounds=(-1e9, 1e9)), [-1, -1]).fun == pytest.approx(-11)


def test_a_lazy_cut_holds_where_most_rows_lie_on_its_facet():
    hull = convex_hull([[0.5, 1], *([k / 1000, 0] for k in range(1001))])
    model, xs, solve = models.highs([0.4, -5e-8], [0.6, 1])  # within the solver's tolerance
    assert add_region_constr(model, hull, xs, lazy=True).solve(lambda: solve([0, 1]))


def test_check_sees_a_solution_outside():
    model, xs, solve = models.highs([0, 0], [9, 9])
    handle = add_region_constr(model, convex_hull([[0, 0], [1, 0], [0, 1]]), xs, lazy=True)
    solve([-1, -1])
    assert not handle.check()
    with pytest.raises(ValueError, match="nothing for 'y'"):
        add_region_constr(model, UNION, {"x": xs[0]})
    with pytest.raises(TypeError, match="cannot take constraints"):
        add_region_constr(object(), UNION, xs)
