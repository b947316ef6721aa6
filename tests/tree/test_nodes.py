import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracles import NAMES, brute_force, grid, random_region

from polyra_logic import (
    FALSE,
    TRUE,
    And,
    Halfspace,
    Not,
    Or,
    box,
    equal,
    implies,
    polytope,
    variables,
)

x, y = variables("x y")


@pytest.mark.parametrize("seed", range(40))
def test_contains_matches_brute_force_on_boundaries(seed):
    region, points = random_region(seed), grid(3)
    expected = brute_force(region, dict(zip(NAMES, points.T, strict=True)))
    assert np.array_equal(region.contains(points), expected)


def test_a_boundary_point_is_in_exactly_one_of_a_halfspace_and_its_complement():
    h = 3 * x + 4 * y <= 12
    assert h.contains([0, 3]).tolist() == [True]
    assert not (~h).contains([0, 3])
    assert not (h & ~h).contains([0, 3])
    assert (h | ~h).contains([0, 3])


def test_a_row_gets_the_same_answer_alone_in_a_batch_and_in_any_column_order(rng):
    a, points = rng.normal(size=6), rng.normal(size=(300, 6))
    points[:, 0] -= (points @ a - 1) / a[0]
    h, backwards = Halfspace(a, 1, names="a b c d e f"), Halfspace(a[::-1], 1, names="f e d c b a")
    together = h.contains(points)
    assert 0 < together.sum() < len(points)
    assert together.tolist() == [h.contains(point)[0] for point in points]
    assert np.array_equal(backwards.contains(points[:, ::-1]), together)


def test_nodes_are_values():
    a = np.array([1.0, -0.0])
    h = Halfspace(a, 1)
    a[0] = 5
    assert h == Halfspace([1, 0], 1) != Halfspace([1, 0], 1, strict=True)
    assert len({h & ~h, h & ~h, h | ~h}) == 2
    with pytest.raises(AttributeError, match="immutable"):
        h.b = 2
    for region in (h, pickle.loads(pickle.dumps(h))):
        with pytest.raises(ValueError, match="read-only"):
            region.a[0] = 2
    assert pickle.loads(pickle.dumps(TRUE)) is TRUE
    assert pickle.loads(pickle.dumps(random_region(3))) == random_region(3)


def test_a_tree_ten_thousand_levels_deep():
    region = x <= 0
    for level in range(1, 10_001):
        region = region | (x >= 20_000 - level) if level % 2 else region & (y <= level)
    points = [[0, 0], [5, 0], [15_000, 0], [0, 20_000]]
    expected = [True, False, True, False]
    assert region.contains(points).tolist() == expected
    assert region.simplify().contains(points).tolist() == expected
    assert copy.deepcopy(region) == region
    assert "10,001 halfspaces" in repr(region)


def test_shared_subtrees_are_visited_once():
    region = x <= 0
    for level in range(80):
        region = (region | (y >= level)) & (region | (y <= -level - 1))
    assert region.contains([[0, 0], [1, 0]]).tolist() == [True, False]
    assert pickle.loads(pickle.dumps(region)) == region


def test_python_logic_on_regions_gets_advice():
    with pytest.raises(TypeError, match=r"\(0 <= x\) & \(x <= 1\)"):
        0 <= x <= 1  # noqa: B015
    with pytest.raises(TypeError, match="bind tighter"):
        x <= 1 & y  # noqa: B015
    with pytest.raises(TypeError, match="not linear"):
        x * y


def test_variables_keep_their_declared_order():
    assert ((y <= 1) & (x <= 2)).variables == ("x", "y")
    assert (y <= 1).variables == ("y",)
    assert (y <= 1).contains([[5, 0], [0, 5]]).tolist() == [True, False]
    assert (y <= 1).contains([[0], [5]]).tolist() == [True, False]
    assert ((x <= 1) & box([0, 0], [1, 1], names="y x")).variables == ("y", "x")


def test_builders():
    assert equal(x + y, 2).contains([[1, 1], [1, 2]]).tolist() == [True, False]
    assert (x == y / 2).contains([[1, 2], [2, 1]]).tolist() == [True, False]
    assert (np.float64(2) * x - (1 - y) >= 0) == Halfspace([-2, -1], -1, names="x y")
    assert implies(x >= 0, y >= 0).contains([[1, -1], [-1, -1]]).tolist() == [False, True]
    assert (box([0, 0], [3, 3]) - box([1, 1], [2, 2])).contains([[1, 1], [0, 0]]).tolist() == [
        False,
        True,
    ]
    assert polytope([[1, 1]], [1]).variables == ("x0", "x1")
    assert And().contains([[1]])
    assert not Or().contains([[1]])
    assert Not(FALSE).contains(np.zeros((3, 5))).all()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Halfspace([np.nan], 1), "finite"),
        (lambda: Halfspace([1, 2], 1, names="x"), "1 names were given for 2"),
        (lambda: variables("x x"), "'x' is used twice"),
        (lambda: box([1], [0]), "'x0' cannot run from 1"),
        (lambda: polytope([[1, 2]], [1, 2]), "one row for each"),
    ],
)
def test_bad_nodes_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, dict])
def test_tables_are_matched_by_name(make):
    table = make({"note": ["a", "b"], "y": [0, 5], "x": [5.0, 0.0]})
    assert (x - y >= 0).contains(table).tolist() == [True, False]
    with pytest.raises(ValueError, match="no column 'y'"):
        (x - y >= 0).contains(make({"x": [1]}))


def test_one_row_of_a_frame():
    frame = pd.DataFrame({"y": [0], "x": [5], "note": ["a"]})
    assert (x - y >= 0).contains(frame.iloc[0]).tolist() == [True]
    assert (x >= 0).contains(frame["x"]).tolist() == [True]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([[0, 0], [0, np.nan]], "row 1, column 'y' holds NaN"),
        ([[np.inf, 0]], "row 0, column 'x' holds infinity"),
        (pl.DataFrame({"x": [1, None], "y": [1, 2]}), "row 1, column 'x' holds NaN"),
        (pd.DataFrame({"x": pd.array([1, None]), "y": [1, 2]}), "row 1, column 'x'"),
        (pd.DataFrame({"x": [1], "y": ["high"]}), "row 0, column 'y' holds 'high'"),
        (
            pd.DataFrame({"x": [1], "y": pd.to_datetime(["2020-01-01"])}),
            "column 'y' holds datetime",
        ),
        ([[0, 0, 0]], "has 3 columns"),
        ([[0, 0], [0]], "differ in length"),
    ],
)
def test_bad_rows_are_named(table, message):
    for region in (x + y <= 1, ~(x + y <= 1)):
        with pytest.raises(ValueError, match=message):
            region.contains(table)
