"""Every method on regions with categories and whole numbers, against z3 and by example."""

import math
import pickle
from collections import Counter

import numpy as np
import pytest
import z3
from oracles import exact, satisfiable, to_z3

from polyra_logic import (
    FALSE,
    TRUE,
    And,
    BudgetError,
    EmptyError,
    Halfspace,
    Integer,
    Not,
    OneOf,
    Or,
    box,
    fit_swarm,
    implies,
    integer,
    one_of,
    parse,
    polytope,
    variables,
)

VALUES = {"s": ["a", "b", "other", "1", "x <= 1"], "t": ["u", "v"], "flag": [False, True]}
_SORT, _MEMBERS = z3.EnumSort("Value", [f"value{k}" for k in range(10)])
_KNOWN = dict(zip([v for values in VALUES.values() for v in values], _MEMBERS, strict=False))
x, n = variables("x n")


def member(value):
    return _KNOWN.get(value, _MEMBERS[-1])


def formula(region):
    if isinstance(region, OneOf):
        return z3.Or([z3.Const(region.name, _SORT) == member(v) for v in region.values])
    if isinstance(region, Integer):
        return z3.IsInt(z3.Real(region.variables[0]))
    if not region.children:
        return to_z3(region)
    below = list(map(formula, region.children))
    return z3.Not(*below) if isinstance(region, Not) else getattr(z3, type(region).__name__)(below)


def at(point):
    return [
        z3.Const(name, _SORT) == member(value) if name in VALUES else z3.Real(name) == exact(value)
        for name, value in point.items()
    ]


def random_rule(rng, depth=3):
    kind = rng.random()
    if depth and kind > 0.1:
        parts = [random_rule(rng, depth - 1) for _ in range(rng.integers(2, 4))]
        return Not(parts[0]) if kind < 0.25 else (And if kind < 0.6 else Or)(*parts)
    if rng.random() < 0.5:
        name = str(rng.choice(list(VALUES)))
        leaf = one_of(name, [value for value in VALUES[name] if rng.random() < 0.45])
        return leaf if rng.random() < 0.7 else ~leaf
    a = rng.choice([-2, -1, 0, 1, 2], 2)
    return Halfspace(a, rng.integers(-5, 6) / 2, strict=rng.random() < 0.4, names="x n")


def check_against_z3(seed):
    rng = np.random.default_rng(seed)
    limits = box([-3, -3], [3, 3], "x n") & (integer("n") if seed % 2 else TRUE)
    rule, other = And(random_rule(rng), limits, ~one_of("s", "b")), random_rule(rng, 2)
    truth, other_truth = formula(rule), formula(other)

    def same(region, expected=truth):
        return not satisfiable(formula(region) != expected)

    for form in (rule.simplify(), rule.reduce(), rule.to_dnf(), rule.to_cnf()):
        assert same(form)
        assert set(form.variables) & set(VALUES) == form._categories
    for verdict, shown, region in (
        (rule.is_empty(), truth, rule),
        (rule.issubset(other), z3.And(truth, z3.Not(other_truth)), rule - other),
        (other.equivalent(rule), truth != other_truth, (rule - other) | (other - rule)),
    ):
        assert bool(verdict) != satisfiable(shown)
        assert verdict or region.contains(verdict.witness).all()
    given = {"s": str(rng.choice([*VALUES["s"], "new"])), "x": rng.integers(-4, 5) / 2}
    assert not satisfiable(*at(given), formula(rule.slice(given)) != truth)
    pieces = rule.polytopes()
    rows = (zip(p.A, p.b, p.strict, strict=True) for p in pieces)
    written = [
        [Halfspace(a, b, strict=s, names=pieces[0].variables) for a, b, s in r] for r in rows
    ]
    assert same(Or(*(And(p.categories, *h) for p, h in zip(pieces, written, strict=True))))
    if not pieces:
        return
    shadow = formula(rule.project(["s", "n"]))
    assert not satisfiable(truth, z3.Not(shadow))
    for value in (*VALUES["s"], "new"):
        place = at({"s": value, "n": rng.integers(-6, 7) / 2})
        assert satisfiable(shadow, *place) == satisfiable(truth, *place)
    best, total = rule.minimize(x + 2 * n), z3.Real("x") + 2 * z3.Real("n")
    assert rule.contains(best.point).all()
    assert rule.contains(rule.sample(5, seed)).all()
    assert not satisfiable(truth, total < best.value - 1e-9)
    assert satisfiable(truth, total < best.value + 1e-9)
    high = rule.bounds()[1][rule.variables.index("x")]
    assert satisfiable(truth, z3.Real("x") > high - 1e-9)
    assert not satisfiable(truth, z3.Real("x") > high + 1e-9)
    row = {**given, "n": 0.25, "t": "u", "flag": True}
    moved = rule.nearest(row)
    assert rule.contains(moved).all()
    own = {name: row[name] for name in rule._categories}
    assert all(moved[name][0] == own[name] for name in own) == satisfiable(truth, *at(own))


@pytest.mark.parametrize("seed", range(8))
def test_against_z3(seed):
    check_against_z3(seed)


RULE = parse('(s = "a" and 0 <= x <= 1) or (s in {"b", "c"} and 2 <= x <= 5)')


@pytest.mark.parametrize(
    ("text", "simple"),
    [
        ('s = "a" or x < 1 or s = "b"', 's in {"a", "b"} or x < 1'),
        ('s in {"a", "b"} and not s = "a"', 's = "b"'),
        ('(s = "a" or not s = "a") and x < 1', "x < 1"),
    ],
)
def test_simplify_merges_sets_of_values(text, simple):
    assert parse(text).simplify().to_text() == simple


def test_a_category_that_a_rewrite_drops_is_not_read_as_a_number():
    rule = ((one_of("s", "a") | ~one_of("s", "a")) & (x < 1)).simplify()
    assert rule.contains({"s": ["a", "b"], "x": [0, 2]}).tolist() == [True, False]
    assert rule.slice({"s": "a"}).variables == ("x",)


def test_reduce_speaks_of_values():
    assert (one_of("s", ["a", "b", "c"]) & RULE & (x >= 1.5)).reduce().equivalent(RULE & (x >= 2))
    assert (one_of("s", "a") & RULE).reduce().to_text() == 's = "a" and 0 <= x <= 1'
    assert (one_of("s", "a") & one_of("s", "b")).reduce() == FALSE


def test_an_unlisted_value_is_made_up():
    assert (~one_of("s", ["a", "other"])).is_empty().witness == {"s": "other 2"}
    assert (~one_of("alive", True)).is_empty().witness == {"alive": False}
    assert (x < 1).issubset(other=one_of("s", "a")).witness["s"] == "other"


def test_measures():
    assert np.array_equal(RULE.bounds(), [[np.nan, 0], [np.nan, 5]], equal_nan=True)
    assert RULE.slice({"s": "b"}).volume().value == 3
    assert RULE.project("x").intervals().tolist() == [[0, 1], [2, 5]]
    assert RULE.project("s") == one_of("s", ["a", "b", "c"])
    assert [part.project("s").values for part in RULE.components()] == [("a",), ("b",), ("c",)]
    pieces = RULE.polytopes()
    assert [piece.categories for piece in pieces] == [one_of("s", "a"), one_of("s", ["b", "c"])]
    assert pickle.loads(pickle.dumps(pieces)) == pieces
    with pytest.raises(BudgetError, match="slice"):
        RULE.polytopes(max_terms=1)


@pytest.mark.parametrize("method", ["volume", "center", "vertices", "intervals", "to_inequalities"])
def test_a_measure_without_meaning_says_what_to_do(method):
    with pytest.raises(ValueError, match=r"no meaning.*slice\(\{'s': 'a'\}\).*project\(\['x'\]\)"):
        getattr(RULE, method)()


def test_categories_alone():
    rule = one_of("s", ["a", "b"]) & implies(one_of("s", "a"), one_of("t", "u"))
    assert rule.slice({"s": "b"}) == TRUE
    assert len(rule.polytopes()) == 2
    assert len(rule.components()) == 3
    assert rule.contains(rule.sample(20, 0)).all()
    assert rule.contains(rule.nearest({"s": "z", "t": "v"})).all()
    assert rule.abstract().equivalent(rule)


def test_substitute_renames_a_category_and_refuses_a_number():
    (kind,) = variables("kind")
    moved = RULE.substitute({"s": kind, "x": 2 * n})
    assert moved.contains({"kind": ["a", "a"], "n": [0.5, 0.6]}).tolist() == [True, False]
    for wrong in ({"s": 3}, {"s": 2 * kind}, {"s": None}, {"x": variables("s")[0]}):
        with pytest.raises(ValueError, match="'s'"):
            RULE.substitute(wrong)
    with pytest.raises(ValueError, match="cannot have a cost"):
        RULE.minimize({"s": 1})


def test_nearest_keeps_categories_where_it_can():
    moved = RULE.nearest({"s": ["a", "new", "c"], "x": [4, 4, 3]})
    assert (moved["s"].tolist(), moved["x"].tolist()) == (["a", "b", "c"], [1, 4, 3])
    assert (~one_of("s", "a") & (x <= 1)).nearest({"s": "mine", "x": 2})["s"].tolist() == ["mine"]
    with pytest.raises(EmptyError):
        (RULE & (x > 9)).nearest({"s": "a", "x": 0})


def test_samples_weigh_each_value_by_its_volume():
    points = RULE.sample(7000, 0)
    assert RULE.contains(points).all()
    for value, expected in {"a": 1000, "b": 3000, "c": 3000}.items():
        assert abs(Counter(points["s"])[value] - expected) < 4 * math.sqrt(expected)


def test_abstract_keeps_the_categories_and_the_rows():
    rows = np.random.default_rng(0).uniform(size=(200, 2))
    swarm = fit_swarm(rows, n_members=100, random_state=0)
    region = (one_of("s", "a") & swarm) | (one_of("s", "b") & polytope([[1, 0]], [0]))
    rule = region.abstract(max_halfspaces=7)
    table = {"s": "a", "x0": rows[:, 0], "x1": rows[:, 1]}
    assert (rule.contains(table) >= region.contains(table)).all()
    assert rule.slice({"s": "new"}) == FALSE
    assert sum(map(len, rule.polytopes())) <= 7


def test_a_vector_of_costs_may_skip_the_categories():
    rule = one_of("s", "a") & (x <= 2)
    for costs in ([3], [0, 3], {"x": 3}):
        assert rule.maximize(costs).point == {"s": "a", "x": 2}
