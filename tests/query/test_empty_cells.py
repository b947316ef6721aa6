import sqlite3

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from polyra_logic import TRUE, And, Halfspace, Not, Or, convex_hull, fit_swarm, parse, variables

NAN = np.nan


def sql(region):
    if isinstance(region, Halfspace):
        terms = [f"{a} * {x}" for a, x in zip(region.a, region.variables, strict=True) if a]
        return f"({' + '.join(terms) or 0} {'<' if region.strict else '<='} {region.b})"
    if isinstance(region, Not):
        return f"(NOT {sql(region.child)})"
    word, neutral = (" AND ", "1") if isinstance(region, And) or region is TRUE else (" OR ", "0")
    return f"({word.join(map(sql, region.children)) or neutral})"


def assert_as_in_sql(region, plain, frame):
    with sqlite3.connect(":memory:") as database:
        frame.to_sql("t", database)
        truth = [value for (value,) in database.execute(f"SELECT {sql(plain)} FROM t")]
    assert region.contains(frame, missing="allow").tolist() == [t != 0 for t in truth]
    assert region.contains(frame, missing="reject").tolist() == [t == 1 for t in truth]


def with_gaps(rows, rng):
    return pd.DataFrame(np.where(rng.random(rows.shape) < 0.25, NAN, rows), columns=list("abc"))


def test_trees_agree_with_sql(rng):
    frame = with_gaps(rng.integers(-2, 3, (120, 3)), rng)
    for _ in range(60):
        nodes = [
            Halfspace(rng.integers(-1, 2, 3), rng.integers(-1, 2), names="a b c") for _ in range(3)
        ]
        for _ in range(6):
            first, second = (nodes[k] for k in rng.integers(len(nodes), size=2))
            nodes += [~first, (And, Or)[rng.integers(2)](first, second)]
        assert_as_in_sql(nodes[-1], nodes[-1], frame)


@pytest.mark.parametrize("n_rows", [60, 4000])
def test_a_swarm_agrees_with_its_members_in_sql(rng, n_rows):
    def fitted(names):
        rows = pd.DataFrame(rng.normal(size=(80, len(names))), columns=list(names))
        return fit_swarm(rows, n_members=12, n_conditions=1)

    swarm = fitted("ab") & fitted("bc") & fitted("a")
    frame = with_gaps(2 * rng.normal(size=(n_rows, 3)), rng)
    assert_as_in_sql(swarm, And(*swarm), frame)
    limit = parse("c <= 0")
    assert_as_in_sql(~swarm | limit, ~And(*swarm) | limit, frame)


def test_a_hull_rules_out_what_lies_beyond_its_shadow():
    hull = convex_hull({"x": [0, 1, 0], "y": [0, 0, 1]})
    rows = [[0.2, 0.2], [0.9, 0.9], [0.9, NAN], [5, NAN], [NAN, NAN]]
    assert hull.contains(rows, missing="allow").tolist() == [1, 0, 1, 0, 1]
    assert hull.contains(rows, missing="reject").tolist() == [1, 0, 0, 0, 0]
    assert (~hull).contains(rows, missing="reject").tolist() == [0, 1, 0, 1, 0]
    u, v = variables("u v")
    moved = hull.substitute({"x": u + v, "y": v})
    assert moved.contains({"u": NAN, "v": [0.5, 2]}, missing="allow").tolist() == [1, 0]


def test_the_default_raises_and_names_the_option():
    rule = parse("x <= 1 or y <= 1")
    with pytest.raises(ValueError, match=r"row 1, column 'y'.*missing=\"allow\""):
        rule.contains([[0, 0], [0, NAN]])
    with pytest.raises(ValueError, match="row 1, column 'x' holds infinity"):
        rule.contains([[0, NAN], [np.inf, 0]], missing="allow")
    with pytest.raises(ValueError, match="missing must be"):
        rule.contains([[0, 0]], missing="drop")


def test_dask(rng):
    frame, rule = with_gaps(rng.normal(size=(50, 3)), rng), parse("a <= 0 or b + c >= 0")
    for missing in ("allow", "reject"):
        for lazy in (dd.from_pandas(frame, 3), da.from_array(frame.to_numpy(), 20)):
            found = rule.contains(lazy, missing=missing).compute()
            assert np.array_equal(found, rule.contains(frame, missing=missing))
