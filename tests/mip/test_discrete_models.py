"""Categories and whole numbers in models and files."""

from collections import Counter

import discrete_trials
import models
import numpy as np
import pandas as pd
import pytest
from model_readers import every_format, every_reader, highs
from scipy.optimize import milp

from polyra_logic import (
    And,
    Or,
    SolverError,
    add_region_constr,
    box,
    convex_hull,
    implies,
    integer,
    one_of,
    parse,
    variables,
)
from polyra_logic.tree.leaf import Leaf

every_library = pytest.mark.parametrize("library", models.LIBRARIES, ids=lambda f: f.__name__)
every_formulation = pytest.mark.parametrize("formulation", discrete_trials.FORMULATIONS)
ONCE_WRONG = (252, 314, 2065, 3859)
LEARNED = parse(
    'kind in {"A", "B", "C"} and 0 <= x <= 9 and 0 <= y <= 9 and '
    '((kind = "A" and x <= 2 and y >= 5) or (kind in {"B", "C"} and 4 <= x <= 7 and y <= x))'
)


def solved(program, cost):
    """The best point of a program; None if it has none."""
    settings = {"integrality": program.integrality, "bounds": program.bounds}
    settings["options"] = dict(models.NO_GAP)
    found = milp(program.cost(cost), constraints=program.constraints, **settings)
    return program.point(found.x) if found.status == 0 else None


def test_random_rules_match_z3():
    # The first 32 have each library with each way to give a category.
    found = list(discrete_trials.run([*range(32), *ONCE_WRONG]))
    assert [each for each in found if each[2] not in ("right", "refused")] == []
    assert Counter(each[2] for each in found)["refused"] < len(found) / 10


@every_formulation
def test_the_values_select_the_pieces(formulation):
    program = LEARNED.to_milp(formulation=formulation)
    assert program.variables == ("x", "y")
    assert np.flatnonzero(program.integrality).tolist() == [*program.binaries["kind"].values()]
    assert solved(program, {"x": 1, "y": 1}) in [{"kind": k, "x": 4, "y": 0} for k in "BC"]
    assert solved(program, {"x": 1, "y": -1}) == {"kind": "A", "x": 0, "y": 9}


def test_implications_take_their_bounds_and_switches_from_the_values():
    (x,) = variables("x")
    limits = [implies(one_of("kind", str(k)), (x >= k) & (x <= k + 0.5)) for k in range(5)]
    program = And(one_of("kind", list("01234")), *limits).to_milp()
    assert program.integrality.sum() == 5
    assert solved(program, [-1]) == pytest.approx({"kind": "4", "x": 4.5})


def test_fifty_pieces_need_no_further_bounds():
    pieces = [one_of("kind", f"v{k}") & box([k, -k], [k + 2, 3], "x y") for k in range(50)]
    program = Or(*pieces).to_milp()
    assert program.integrality.sum() == 50
    assert solved(program, [-1, 1]) == pytest.approx({"kind": "v49", "x": 51, "y": -49})


@every_library
def test_the_users_binaries_are_used_and_new_ones_handed_back(library):
    model, xs, solve = library([0, 0], [9, 9])
    x = dict(zip("xy", models.singles(xs, 2), strict=True))
    made = add_region_constr(model, LEARNED, x)
    assert made.n_binaries == 3
    # The second region reads the first one's binaries.
    rule = parse('kind = "C" or (kind = "B" and x <= 5) or (kind = "A" and y <= 6)')
    given = add_region_constr(model, rule & ~one_of("kind", "C"), x | made.binaries)
    assert given.n_binaries == 0
    result = solve(np.array([-1.0, -1.0]))
    for handle in (made, given):
        found = handle.check(result)
        assert found
        assert found.point == pytest.approx({"kind": "B", "x": 5, "y": 5})


@every_library
def test_an_integer_variable_needs_no_column(library):
    model, xs, solve = library([0], [9])
    (count,) = models.more(library, model, "count", 1, integer=True, high=9)
    rule = parse("n is integer and x is integer and x < n and 2*n < 9")
    handle = add_region_constr(model, rule, {"n": count, "x": models.singles(xs, 1)[0]})
    assert (handle.n_columns, handle.n_binaries) == (1, 0)
    assert handle.check(solve(np.array([-1.0]))).point.tolist() == [4, 3]


@pytest.mark.parametrize(
    ("rule", "costs", "expected"),
    [
        ('kind in {"A", "B"}', [3, 2, -1], "B"),  # their C is ruled out
        ('not kind = "A"', [-3, 2, -1], "C"),
        ('not kind = "A"', [-3, 2, 1], "other"),  # all are 0
        ('kind = "A" or not kind = "A"', [-3, -2, -1], "A"),  # only one is 1
    ],
)
def test_values_that_the_rule_does_not_list(rule, costs, expected):
    model = models.highs([], [])[0]
    z = [model.addBinary() for _ in costs]
    handle = add_region_constr(model, parse(rule), {"kind": pd.Series(z, list("ABC"), object)})
    model.minimize(models.dot(costs, z))
    assert handle.check().point == {"kind": expected}
    assert parse(rule).contains(handle.check().point)


def test_a_boolean_takes_one_binary_or_a_value():
    rule = parse("(alive = true and x <= 3) or (alive = false and x <= 5)")
    for cost, expected in [(0, {"alive": False, "x": 5}), (-9, {"alive": True, "x": 3})]:
        model, (x,), _ = models.highs([0], [9])
        handle = add_region_constr(model, rule, {"alive": (z := model.addBinary()), "x": x})
        model.minimize(cost * z - x)
        assert (handle.check().point, handle.n_binaries) == (pytest.approx(expected), 0)
    model, (x,), solve = models.highs([0], [9])
    handle = add_region_constr(model, rule, {"alive": True, "x": x})
    assert (handle.check(solve([-1])).point.tolist(), handle.n_columns) == ([3], 0)


def test_values_can_be_fixed_or_ruled_out():
    model, xs, solve = models.highs([0, 0], [9, 9])
    handle = add_region_constr(model, LEARNED, [{"A": 0, "B": 0, "C": model.addBinary()}, *xs])
    assert handle.check(solve([1, -0.5])).point == {"kind": "C", "x": 4, "y": 4}
    handle = add_region_constr(model, LEARNED, ["unheard of", *xs])
    with pytest.raises(SolverError, match="no solution"):
        handle.check(solve([1, 1]))


def test_a_fixed_number_leaves_a_category_its_binaries():
    model, (y,), solve = models.highs([0], [9])
    handle = add_region_constr(model, LEARNED, {"x": 1, "y": y})
    assert list(handle.binaries["kind"]) == ["A", "B", "C"]
    assert handle.check(solve([1])).point == {"kind": "A", "y": 5}


def test_check_sees_a_fraction():
    import highspy

    model, _, _ = models.highs([], [])
    n = model.addIntegral(0, 2.5)
    handle = add_region_constr(model, integer("n"), [n])
    model.changeColIntegrality(0, highspy.HighsVarType.kContinuous)
    model.maximize(n)
    assert handle.check().violation == 1


def test_lazy_hulls_and_switched_ones_beside_categories():
    near, far = (convex_hull({"x": [k, k + 2.5, k], "y": [0, 0, 3]}) for k in (0, 4))
    pieces = (one_of("kind", "A") & near) | (one_of("kind", "B") & far)
    assert solved((pieces & integer("x")).to_milp(), {"x": -9, "y": -1}) == pytest.approx(
        {"kind": "B", "x": 6, "y": 0.6}
    )
    model, xs, solve = models.highs([-9, -9], [9, 9])
    rule = near & integer("x") & parse('kind = "A" and x <= 1.5 or kind = "B" and y >= 2.5')
    found = add_region_constr(model, rule, xs, lazy=True).solve(lambda: solve([-2, -1]))
    assert found.point == pytest.approx({"kind": "A", "x": 1, "y": 1.8})


@pytest.mark.parametrize(
    ("part", "error", "message"),
    [
        (lambda z: {"A": z, "b": z, "C": 0}, ValueError, "no binary for 'B' of 'kind'.* or 0"),
        (lambda z: z, TypeError, "'kind' is a category"),
        (lambda z: {0: z, 1: z}, TypeError, "texts or Booleans.* keys 0, 1"),
        (lambda z: {"A": z, "B": "yes", "C": 0}, TypeError, "for 'kind' = 'B'; it has a str"),
    ],
)
def test_a_wrong_entry_for_a_category_is_named(part, error, message):
    model, (x, y), _ = models.highs([0, 0], [9, 9])
    with pytest.raises(error, match=message):
        add_region_constr(model, LEARNED, {"x": x, "y": y, "kind": part(model.addBinary())})
    assert model.getNumRow() == 0


def test_a_category_has_no_bounds_and_no_cost():
    with pytest.raises(ValueError, match="a category has no bounds: 'kind'"):
        LEARNED.to_milp(bounds={"kind": (0, 1)})
    with pytest.raises(ValueError, match=r"'kind' is a category.*binaries"):
        LEARNED.to_milp().cost({"kind": 1})


@every_formulation
@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("n is integer and n > 2", 3),
        ("n is integer and n >= 2.00000001", 3),
        ("n is integer and 2 < n <= 1e15", 3),
        ("n is integer and n > 1.7e12", 1.7e12 + 1),
        ("n is integer and 0.1*n > 0.3", 4),
        ("n is integer and 0 <= n <= 5000 and (2 < n < 3 or n > 4000)", 4001),
        ("n is integer and m is integer and 0 <= m <= 4 and 3*n - 6*m > 0.5 and m > 1", 5),
        ("0 <= n <= 9 and (n is integer and n > 2 or n >= 3.5)", 3),
        ("0 <= n <= 9 and n > 2 and (n is integer or n >= 3.5)", 3),
        ("n is integer and 2.2 <= n <= 2.8", None),
        ("not n is integer and n >= 2", 2.0001),
        ("not n is integer and 0 <= n <= 9 and (2 <= n <= 2 or n >= 5.5)", 5.5),
    ],
)
def test_no_tolerance_admits_the_next_whole_number(rule, expected, formulation):
    found = solved((region := parse(rule)).to_milp(formulation=formulation), {"n": 1})
    if expected is None:
        assert found is None
    else:
        assert found[0] == pytest.approx(expected, rel=0, abs=1e-6)
        assert region.contains(found)


@pytest.mark.parametrize(
    ("rule", "advice"),
    [
        ("n is integer and 0 <= n <= 1e7 and (n <= 3e6 or n >= 5e6)", "step between.*bounds="),
        ("not n is integer and 0 <= n <= 1e4 and (n <= 3e3 or n >= 5e3)", "tighten that"),
        ("not n is integer and 2 <= n <= 2.00001", "move the limit"),
        ("1.7e12 <= n <= 1700000000009 and (n is integer or n >= 1700000000005)", "origin"),
    ],
)
def test_what_a_solver_could_not_tell_apart_is_refused(rule, advice):
    with pytest.raises(ValueError, match=advice):
        parse(rule).to_milp()


@every_reader
@every_format
def test_files_keep_whole_numbers_and_hostile_values(read, ending, tmp_path):
    values = ["a b", "a-b", "", "end", "x\n<= 1 \\", "流", "量", "1e5", "q" * 300, "q" * 301, True]
    (x,) = variables("x")
    pieces = Or(*(one_of("e", value) & (x >= 0) & (x <= k) for k, value in enumerate(values)))
    whole = parse(
        "up is integer and up >= 2.5 and down is integer and down <= -2.5 and "
        "time is integer and 1700000000.5 <= time <= 1700000009 and "
        "0 <= e_a_b <= 2.5 and (e_a_b is integer or e_a_b <= 0.5)"
    )
    program = (pieces & whole).to_milp(bounds={"up": (-0.5, None), "down": (None, 7.5)})
    path = tmp_path / f"model{ending}"
    names = program.write(path, {"x": -1, "up": 1, "down": -1, "time": 1, "e_a_b": -1})
    found = read(path)[1]
    numbers = [found[names[name]] for name in ("x", "up", "down", "time", "e_a_b")]
    assert numbers == pytest.approx([10, 3, -3, 1700000001, 2], rel=0, abs=1e-5)
    assert [value for value in values if found[names["e"][value]] > 0.5] == [True]
    assert names["e_a_b"] == "e_a_b"


@every_format
def test_files_of_categories_alone_and_of_bounds_with_no_whole_number(ending, tmp_path):
    names = parse('kind = "A"').to_milp().write(path := tmp_path / f"model{ending}")
    assert highs(path)[1][names["kind"]["A"]] == 1
    integer("n").to_milp(bounds=(0.2, 0.8)).write(path)
    assert highs(path) is None


class Unknown(Leaf):
    holds = outer = split = split_outside = substituted = None


def test_a_leaf_that_models_do_not_know_is_named():
    for region in (Unknown("x"), ~Unknown("x") | parse("x <= 1")):
        with pytest.raises(TypeError, match="cannot hold a leaf of type Unknown"):
            region.to_milp(bounds=(0, 9))
