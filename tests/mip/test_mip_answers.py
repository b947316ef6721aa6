"""Models whose optimum was, or could be, silently wrong."""

import subprocess
import sys
from collections import Counter, namedtuple

import model_trials
import models
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import milp

from polyra_logic import (
    SolverError,
    add_region_constr,
    box,
    convex_hull,
    fit_swarm,
    parse,
    variables,
)

U = parse("(0<=a<=1 and 0<=b<=1) or (5<=a<=9 and 5<=b<=9)")
ONCE_WRONG = (2566, 2729, 3557, 3803, 5410, 5846, 20381)
every_library = pytest.mark.parametrize("library", models.LIBRARIES, ids=lambda f: f.__name__)
every_formulation = pytest.mark.parametrize("formulation", model_trials.FORMULATIONS)


def least(program, cost):
    settings = {"integrality": program.integrality, "bounds": program.bounds}
    settings["options"] = dict(models.NO_GAP)
    return milp(program.cost(cost), constraints=program.constraints, **settings).fun


def test_random_rules_and_bounds_match_exact_arithmetic():
    found = list(model_trials.run([*range(48), *ONCE_WRONG]))
    assert [each for each in found if each[2] not in ("right", "refused")] == []
    assert Counter(each[2] for each in found)["refused"] < len(found) / 6


@every_library
def test_bounds_that_cut_off_a_branch(library):
    region = parse(
        "(10<=flow<=30 and 10<=head<=25) or "
        "(45<=flow<=90 and 25<=head<=55 and (flow<=60 or flow>=70))"
    )
    model, xs, solve = library([0, 0], [100, 20])
    handle = add_region_constr(model, region, xs)
    assert handle.check(solve(np.array([-1.0, 0.0]))).point[0] == pytest.approx(30)


@pytest.mark.parametrize("seed", range(6))
def test_lazy_leaves_under_bounds_that_cut_them(seed, ring_rows):
    rng, (x, y) = np.random.default_rng(seed), variables("x y")
    table = {"x": ring_rows[:300, 0], "y": ring_rows[:300, 1]}
    leaf = (
        convex_hull(table) if seed % 3 == 0 else fit_swarm(table, n_members=40, random_state=seed)
    )
    region = leaf & ((x + y <= 0.9) | ((x >= 0.6) & ((y <= 0.3) | (y >= 0.5))))
    low, high, cost = rng.uniform(-0.3, 0.4, 2), rng.uniform(0.5, 1.3, 2), rng.normal(size=2)
    model, xs, solve = models.highs(low, high)
    found = add_region_constr(model, region, xs, lazy=True).solve(lambda: solve(cost))
    assert found
    expected = (region & box(low, high, "x y")).minimize(cost).value
    assert found.point @ cost == pytest.approx(expected, abs=1e-3)


@every_formulation
@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("0<=x<=1e4 and (1<x<2 or x>=9e3)", 1),
        ("0<=x<=10 and (1<x<1.00001 or x>=9)", 1),
        ("0<=x<=10 and 0<=y<=9 and (x>1 or y>=8 and x>=7) and (x<1.00001 or y<=1 and x>=6)", 1),
        ("1<x<=1e9", 1),
        ("x>1.7e9", 1.7e9),
        ("0<=x<=1700000009 and 0<=y<=9 and y<=x-1.7e9 and (x>1700000002 or y>=5)", 1700000002),
        ("0<=x<=1e15 and 0<=y<=1 and x+y>=3", 2),
        ("0<=x<=1e30 and 0<=y<=1 and x+y>3", 2),
        # These two pieces miss each other by less than a solver can see.
        ("0<=x<=9 and 0<=y<=9 and (x+y<=1 or x>=7) and (x+y>=1.00000005 or x>=8)", 7),
    ],
)
def test_margins_and_far_bounds_keep_every_piece_as_it_is(rule, expected, formulation):
    found = least(parse(rule).to_milp(formulation=formulation), {"x": 1})
    assert found == pytest.approx(expected, abs=1e-3)


@every_formulation
@pytest.mark.parametrize(
    "rule",
    [
        "0<=x<=1e6 and (1<x<2 or x>=9e5)",
        "0<=x<=1 or 2<=x<=1e9",
        "0<=x<=1e9 and 0<=y<=1e9 and (x<=0 or y<=0)",
        "0<=x<=1e3 and (x<=1e-6 or x>=2e-6)",
        "1.7e9<=x<=1.8e9 and (x<=1750000000 or x>=1750000060)",
    ],
)
def test_a_big_m_that_would_blur_the_detail_is_refused(rule, formulation):
    with pytest.raises(ValueError, match=r"times as wide .* bounds="):
        parse(rule).to_milp(formulation=formulation)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("0<=x<=1000 and (x<=1e-6 or x>=5)", 1000),
        ("0<=x<=1e9 and (x<=3e8 or 5e8<=x<=7e8)", 7e8),
        ("0<=x<=1e5 and 0<=y<=1e5 and y>=1 and (x<=0 or y<=0)", 0),
    ],
)
def test_wide_ranges_and_epsilons_are_not_refused(rule, expected):
    assert -least(parse(rule).to_milp(), {"x": -1}) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("library", "unit", "origin", "far", "advice"),
    [
        (models.scip, 1, 1.7e9, np.inf, "move its origin"),
        (models.scip, 1e-12, 0, np.inf, "change its units"),
        (models.gurobi, 1, 1.7e9, np.inf, "move its origin"),
        (models.pulp, 1, 1.7e9, np.inf, "move its origin"),
        (models.gurobi, 1, 0, 1e18, "tighter bound, or none"),
    ],
)
def test_variables_that_a_solver_gets_wrong_are_refused(library, unit, origin, far, advice):
    region = U.substitute({"a": (variables("a")[0] - origin) / unit})
    model, xs, solve = library([-far, 0], [far, 9])
    with pytest.raises(ValueError, match=advice):
        add_region_constr(model, region, xs)
    model, xs, solve = library([0, 0], [7, 9])
    a, b = models.singles(xs, 2)
    handle = add_region_constr(model, region, {"a": origin + unit * a, "b": b})
    assert (handle.check(solve(-np.ones(2))).point[0] - origin) / unit == pytest.approx(7)


@every_library
def test_terms_that_cancel(library):
    model, xs, solve = library([0, 0], [5, 5])
    first, second = models.singles(xs, 2)
    handle = add_region_constr(model, parse("3*a - b <= 3"), [0.1 * first + second, 0.3 * first])
    assert handle.n_rows == 1
    assert handle.check(solve(np.array([-0.1, -1.0]))).point == pytest.approx([1.5, 1.5])


@every_library
def test_stated_bounds_are_imposed(library):
    model, xs, solve = library([0, 0], [9, 9])
    handle = add_region_constr(model, U, xs, bounds=(0, pd.Series({"b": 6, "a": 7})))
    assert handle.check(solve(-np.ones(2))).point == pytest.approx([7, 6])


@pytest.mark.parametrize(
    "library",
    [models.pyomo, models.cvxpy, models.gurobi, models.scip, models.mathopt, models.linopy],
)
def test_a_product_of_variables_is_refused(library):
    model, xs, _ = library([-3, 0], [3, 9])
    a, b = models.singles(xs, 2)
    with pytest.raises(TypeError, match="linear expression of this model, for 'a'"):
        add_region_constr(model, U, {"a": a * a, "b": b})


@pytest.mark.parametrize("library", [models.highs, models.linopy])
def test_a_variable_of_another_model_is_refused(library):
    model, (_, xs, _) = library([0, 0], [9, 9])[0], (other := library([0, 0], [9, 9]))
    with pytest.raises(TypeError, match="of this model"):
        add_region_constr(model, U, xs)
    assert add_region_constr(other[0], U, xs).n_binaries == 2


def test_semi_continuous_variables_may_be_zero():
    import highspy

    model, (b,), _ = models.highs([0], [10])
    a = model.addVariable(4, 10, type=highspy.HighsVarType.kSemiContinuous)
    handles = [add_region_constr(model, U, [a, b])]
    model.minimize(a + b)

    model, xs, _ = models.gurobi([0], [10])
    a, b = model.addVar(4, 10, vtype="N"), xs.tolist()[0]
    handles.append(add_region_constr(model, U, [1 * a, b]))
    model.setObjective(a + b)
    model.optimize()

    model = models.linopy([0], [10])[0]
    a = model.add_variables(4, 10, name="a", semi_continuous=True)
    b = model.add_variables(0, 10, name="b")
    handles.append(add_region_constr(model, U, [a, b]))
    model.add_objective(a + b)
    model.solve("highs", output_flag=False)
    assert [handle.check().point.sum() for handle in handles] == pytest.approx([0, 0, 0])


def pyomo_parameter(model):
    import pyomo.environ as pyo

    model.p = pyo.Param(initialize=0.5, mutable=True)
    return model.p, model.p.set_value


def cvxpy_parameter(model):
    import cvxpy as cp

    parameter = cp.Parameter(value=0.5)
    return parameter, lambda value: setattr(parameter, "value", value)


with_parameters = pytest.mark.parametrize(
    ("library", "parameter"), [(models.pyomo, pyomo_parameter), (models.cvxpy, cvxpy_parameter)]
)


@with_parameters
@pytest.mark.parametrize("factor", [0, 1])
def test_a_parameter_may_change_between_solves(library, parameter, factor):
    model, xs, solve = library([0, 1], [20, 1])
    p, set_to = parameter(model)
    x = {"a": p * xs[1] if factor else p, "b": xs[0]}
    with pytest.raises(ValueError, match=r"'a' depends on a parameter.*bounds="):
        add_region_constr(model, U, x)
    handle = add_region_constr(model, U, x, bounds={"a": (0, 8)})
    for value, expected in [(0.5, 1), (6, 9), (3, None), (0, 1), (8.5, None)]:
        set_to(value)
        result = solve(np.array([-1.0, 0.0]))
        if expected is None:
            with pytest.raises(SolverError, match="no solution"):
                handle.check(result)
        else:
            assert handle.check(result).point == pytest.approx([value, expected])


def test_pyomo_bounds_and_fixed_values_that_change():
    model, xs, solve = models.pyomo([0, 0], [20, 20])
    p, set_to = pyomo_parameter(model)
    xs[0].setub(p)
    xs[1].fix(0.25)
    handle = add_region_constr(model, U, [xs[0], 2 * xs[1]])
    assert handle.check(solve([-1, -1])).point == pytest.approx([0.5, 0.5])
    set_to(7)
    xs[1].unfix()
    assert handle.check(solve([-1, -1])).point == pytest.approx([7, 9])


def test_check_notices_bounds_that_were_widened():
    model, xs, solve = models.highs([0, 0], [4, 20])
    handle = add_region_constr(model, U, xs)
    model.changeColBounds(1, 0, 30)  # the region has no more points there
    assert handle.check(solve([-1, -1])).point == pytest.approx([1, 1])
    model.changeColBounds(0, 0, 30)
    with pytest.raises(ValueError, match=r"bounds of 'a'.* were widened"):
        handle.check(solve([-1, -1]))


def test_labels_are_names():
    import linopy

    model, rule = linopy.Model(), parse("coal <= 1 and gas <= 2")
    wrong, right = (
        model.add_variables(0, 9, [pd.Index(labels, name="fuel")])
        for labels in (["Coal", "gas"], ["gas", "oil", "coal"])
    )
    with pytest.raises(ValueError, match="nothing for 'coal'; it has 'Coal', 'gas'"):
        add_region_constr(model, rule, wrong)
    handle = add_region_constr(model, rule, right)
    model.add_objective(-right.sum())
    model.solve("highs", output_flag=False)
    assert handle.check()
    assert right.solution.values == pytest.approx([2, 9, 1])

    model, xs, solve = models.highs([0, 0], [9, 9])
    with pytest.raises(ValueError, match="nothing for 'coal', 'gas'"):
        add_region_constr(model, rule, {("gas", 0): xs[0], ("coal", 0): xs[1]})
    add_region_constr(model, rule, namedtuple("Fuels", "gas coal")(*xs))
    solve([-1, -1])
    assert model.vals(xs) == pytest.approx([2, 1])
    assert rule.to_milp().cost(pd.Series({"gas": 1, "coal": 0})).tolist() == [0, 1]


@pytest.mark.parametrize("ours_first", [True, False])
def test_a_highs_model_may_choose_its_threads(ours_first):
    script = f"""
import highspy, numpy as np
from polyra_logic import add_region_constr, convex_hull, parse, polytope

def solved(constrained):
    model = highspy.Highs()
    model.silent()
    model.setOptionValue("threads", 4)
    x = [model.addVariable(0, 9) for _ in range(12)]
    if constrained:  # large enough that geometry needs HiGHS
        piece = polytope(np.random.default_rng(0).normal(size=(150, 12)), np.ones(150))
        add_region_constr(model, piece | parse("x0 >= 5"), x)
    model.setObjective(-x[0])
    assert model.run() == highspy.HighsStatus.kOk
    return model.getObjectiveValue()

print(*(round(solved(ours)) for ours in {[ours_first, not ours_first]}))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "-9 -9\n"


# Forty binaries in five equations, of which no solver finds a solution at once.
SPLIT = np.random.default_rng(0).integers(0, 100, (5, 40))
HALVES = (SPLIT.sum(axis=1) // 2).tolist()
SQUARE = box([0, 0], [2, 2], "a b")


@pytest.mark.parametrize("region", [SQUARE, U])
def test_no_solution_at_a_time_limit_in_linopy(region):
    model, xs, _ = models.linopy([0, 0], [9, 9])
    z = model.add_variables(coords=[pd.RangeIndex(40, name="k")], binary=True)
    for row, half in zip(SPLIT, HALVES, strict=True):
        model.add_constraints((z * pd.Series(row).rename_axis("k")).sum() == half)
    handle = add_region_constr(model, region, xs)
    model.add_objective(xs.sum())
    with pytest.raises(SolverError, match="no solution"):
        handle.solve(lambda: model.solve("highs", output_flag=False, time_limit=0.01))


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
def test_no_solution_at_a_time_limit_in_cvxpy():
    import cvxpy as cp

    constraints, xs, _ = models.cvxpy([0, 0], [9, 9])
    handle = add_region_constr(constraints, SQUARE, xs)
    hard = SPLIT @ cp.Variable(40, boolean=True) == HALVES
    cp.Problem(cp.Minimize(xs.sum()), [*constraints, hard]).solve("HIGHS", time_limit=0.01)
    with pytest.raises(SolverError, match="no solution"):
        handle.check()


@pytest.mark.parametrize("history", ["initial values", "values set later", "an earlier solution"])
def test_no_solution_at_a_time_limit_in_pyomo(history):
    import pyomo.environ as pyo

    model, xs, solve = models.pyomo([0, 0], [9, 9])
    xs.set_values({0: 1, 1: 1})
    handle = add_region_constr(model, SQUARE, xs)
    with pytest.raises(SolverError, match="no solution"):
        handle.check()
    if history == "values set later":
        xs.set_values({0: 0.5, 1: 0.5})
    elif history == "an earlier solution":
        solve([1, 1])
        assert handle.check()
    model.z = pyo.Var(range(40), domain=pyo.Binary, initialize=0)
    model.hard = pyo.Constraint(
        range(5), rule=lambda _, k: models.dot(SPLIT[k], model.z.values()) == HALVES[k]
    )
    result = pyo.SolverFactory("appsi_highs").solve(model, load_solutions=False, timelimit=0.01)
    for given in (result, None):
        with pytest.raises(SolverError, match="no solution"):
            handle.check(given)


@pytest.mark.parametrize(
    ("library", "owner", "method", "needed"),
    [
        (models.pulp, "pulp.LpProblem", "add_variable", "PuLP 3.3.1"),
        (models.cvxpy, "cvxpy.Expression", "get_bounds", "cvxpy 1.9"),
    ],
)
def test_an_old_release_is_named(library, owner, method, needed, monkeypatch):
    model, xs, _ = library([0, 0], [9, 9])
    monkeypatch.delattr(f"{owner}.{method}")
    with pytest.raises(ImportError, match=f"needs {needed} or later"):
        add_region_constr(model, U, xs)
