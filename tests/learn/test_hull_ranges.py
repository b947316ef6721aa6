"""A hull without negatives keeps to the range of each column."""

import numpy as np
import pytest
import shapes
from scipy.optimize import linprog

from polyra_logic import fit_hull


def reach_beyond(region, rows):
    """The farthest that any piece passes the rows, in ranges, by a solver of its own."""
    low, width, found = rows.min(axis=0), np.ptp(rows, axis=0), []
    width[width == 0] = 1
    for piece in region.polytopes():
        A, b = piece.A * width, piece.b - piece.A @ low
        for axis in np.eye(len(low)):
            found.append(-linprog(axis, A, b, bounds=(None, None)).fun)
            found.append(-linprog(-axis, A, b, bounds=(None, None)).fun - 1)
    return max(found)


@pytest.mark.parametrize(
    ("width", "options"),
    [
        (8, {}),
        (8, {"max_halfspaces": 18}),
        (3, {"max_halfspaces": 9}),
        (3, {"n_pieces": 2}),
        (40, {}),
    ],
)
def test_a_hull_stays_inside_the_ranges(width, options, rng):
    rows = rng.normal(size=(1000, width)) + rng.normal(size=(1000, 1))
    region = fit_hull(rows, **options)
    assert region.contains(rows).all()
    assert reach_beyond(region, rows) < 1e-9
    assert sum(map(len, region.polytopes())) <= options.get("max_halfspaces", 15 + 2 * width)


def test_a_flat_hull_keeps_its_relation_and_its_ranges(rng):
    free = rng.lognormal(size=(500, 3))
    rows = np.column_stack([free, free[:, 0] + free[:, 1], np.full(500, 7)])
    region = fit_hull(rows)
    assert reach_beyond(region, rows) < 1e-7
    assert region.contains([[1, 1, 1, 2, 7], [1, 1, 1, 2.01, 7]]).tolist() == [True, False]


@pytest.mark.parametrize(("budget", "beyond"), [(None, 1e-9), (8, 1e-9), (4, 0.02)])
def test_the_ranges_do_not_cost_a_diamond_its_sides(budget, beyond, rng):
    rows = shapes.DIAMOND.draw(10_000, rng)
    region = fit_hull(rows, max_halfspaces=budget)
    assert shapes.iou(region, shapes.DIAMOND, rng, 20_000) > 0.98
    assert reach_beyond(region, rows) < beyond


def test_the_names_and_order_of_columns_change_nothing(rng):
    a, b, c = rng.normal(size=(3, 300))
    first, other = fit_hull({"a": a, "b": b, "c": c}), fit_hull({"zz": c, "y": a, "a": b})
    (A, bounds), (other_A, other_bounds) = first.to_inequalities(), other.to_inequalities()
    assert np.array_equal(other_A[:, [1, 2, 0]], A)
    assert np.allclose(other_bounds, bounds, rtol=1e-13, atol=0)


def test_the_default_budget_grows_where_the_ranges_would_cost_pieces_their_sides(rng):
    upright = shapes.THREE_RECTANGLES.draw(5000, rng)
    rows = upright @ [[0.8, 0.6], [-0.6, 0.8]]
    region = fit_hull(rows, n_pieces=3)
    assert reach_beyond(region, rows) < 1e-9
    assert region.volume().value < 1.1 * fit_hull(upright, n_pieces=3).volume().value


def test_a_column_that_varies_by_rounding_leaves_the_others_their_ranges(rng):
    rows = np.column_stack([rng.normal(size=(300, 3)), 1e9 + 1e-6 * rng.random(300)])
    region = fit_hull(rows)
    assert region.contains(rows).all()
    assert reach_beyond(region.slice({"x3": rows[0, 3]}), rows[:, :3]) < 1e-9
