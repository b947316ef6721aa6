import numpy as np
import pytest
import shapes
from oracles import Z3Backend, same_set, satisfiable, to_z3
from sklearn.datasets import load_wine

from polyra_geom.core.decimals import round_up
from polyra_logic import (
    FALSE,
    TRUE,
    And,
    BudgetError,
    Or,
    box,
    equal,
    fit_swarm,
    parse,
    polytope,
    variables,
)

x, y = variables("x y")


def sizes(rule):
    return [len(piece) for piece in rule.polytopes()]


def named(rows):
    return {"x": rows[:, 0], "y": rows[:, 1]}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("shape", "most_halfspaces", "pieces", "least_iou"),
    [
        (shapes.DIAMOND, 4, 1, 0.99),
        (shapes.THREE_RECTANGLES, 12, 3, 0.98),
        (shapes.L_SHAPE, 9, 2, 0.97),
        (shapes.RING, 70, None, 0.92),
        (shapes.two_boxes(4), 20, 2, 0.95),
        (shapes.two_boxes(8), 32 + 2 * 16, 2, 0.9),
    ],
)
def test_known_shapes_come_back(shape, most_halfspaces, pieces, least_iou, seed):
    rng = np.random.default_rng(seed)
    rows = shape.draw(10_000, rng)
    rule = fit_swarm(rows, random_state=seed).abstract()
    assert rule.contains(rows).all()
    assert sum(sizes(rule)) <= most_halfspaces
    assert pieces in (None, len(sizes(rule)))
    assert shapes.iou(rule, shape, rng, 40_000) >= least_iou
    assert np.isfinite(rule.bounds()).all()


def test_an_upright_box_prints_as_one(rng):
    rows = rng.uniform([0.2, 100], [0.4, 350], (10_000, 2))
    assert fit_swarm(named(rows)).abstract().to_text() == "0.2 <= x <= 0.4 and 100 <= y <= 350"


def test_pieces_of_one_shape_leave_no_cracks(ring_swarm):
    assert len(ring_swarm.abstract().components()) == 1


def test_wine_gets_a_bounded_rule_that_survives_printing():
    frame = load_wine(as_frame=True).data
    rule = fit_swarm(frame).abstract()
    assert parse(rule.to_text()).contains(frame).all()
    assert np.isfinite(rule.bounds()).all()
    assert rule.summary(frame).n_terms <= 60


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_make_no_difference(scale, offset, rng):
    rows = shapes.DIAMOND.draw(5000, rng) * [scale, 1] + [offset, 0]
    rule = fit_swarm(rows).abstract()
    A, b = rule.to_inequalities()
    assert len(b) == 4
    assert (rows @ A.T <= b).all()
    assert rule.volume().value == pytest.approx(0.125 * scale, rel=0.015)


def test_whole_numbers_constants_and_exact_sums_stay_readable(rng):
    a, b = rng.integers(1, 6, (2, 3000))
    rule = fit_swarm({"a": a, "b": b, "total": a + b, "unit": np.full(3000, 7)}).abstract()
    assert len(sizes(rule)) == 1
    assert "a + b - total = 0" in rule.to_text()
    assert "unit = 7" in rule.to_text()
    assert not rule.contains([[6, 1, 7, 7], [0, 3, 3, 7]]).any()


def test_a_bound_next_to_zero_is_not_printed_as_roundoff():
    assert round_up(2e-14, 0.03) == 0.01
    assert [round_up(value, 0.001) for value in (0.2, -0.20003, 1e9 + 0.3999)] == [
        0.2,
        -0.2,
        1e9 + 0.4,
    ]


def test_one_variable(rng):
    values = np.concatenate(
        [rng.uniform(0, 1, 2000), rng.uniform(1.5, 2, 1000), rng.uniform(3, 4, 2000)]
    )
    assert np.allclose(
        fit_swarm(values).abstract().intervals(), [[0, 1], [1.5, 2], [3, 4]], atol=0.005
    )


def test_two_groups_in_many_columns(rng):
    rows = rng.normal(size=(600, 40)) + 20 * (np.arange(600) % 2)[:, None]
    rule = fit_swarm(rows).abstract()
    assert len(sizes(rule)) == 2
    assert not rule.contains(np.full(40, 10.0))
    assert rule.contains(rows).all()


def test_more_rows_than_the_working_sample(rng):
    rows = rng.standard_t(5, (60_000, 2))
    assert fit_swarm(rows).abstract().contains(rows).all()


def test_a_larger_budget_gives_a_smaller_region(ring_swarm, ring_rows):
    volumes = []
    for budget in (3, 4, 8, 24):
        rule = ring_swarm.abstract(max_halfspaces=budget)
        assert sum(sizes(rule)) <= budget
        assert rule.contains(ring_rows).all()
        volumes.append(rule.volume().value)
    # The least triangle, square and octagon around a circle.
    assert volumes[:3] == pytest.approx([0.16 * k * np.tan(np.pi / k) for k in (3, 4, 8)], rel=0.02)
    assert volumes[3] < 0.42
    with pytest.raises(BudgetError, match=r"max_halfspaces=2 is too few.* needs 3"):
        ring_swarm.abstract(max_halfspaces=2)


def test_strays_can_be_left_out(rng):
    rows = np.concatenate([rng.uniform(0.2, 0.4, (3000, 2)), rng.uniform(-1, 2, (25, 2))])
    swarm = fit_swarm(rows)
    rule = swarm.abstract(max_outside=0.01)
    assert sizes(rule) == [4]
    assert rule.contains(rows).mean() >= 0.99
    assert rule.volume().value == pytest.approx(0.04, rel=0.03)
    assert swarm.abstract().contains(rows).all()


@pytest.mark.parametrize("backend", ["lp", "sample", Z3Backend()])
@pytest.mark.parametrize(
    "limit",
    [
        x <= 0.55,
        (x + y < 1.2345678) & (x > 0.1001),
        ~box([0.1, 0.4], [0.2, 0.5], "x y"),
        equal(x, 0.3),
    ],
)
def test_a_limit_holds_exactly_afterwards(ring_swarm, ring_rows, limit, backend):
    region = ring_swarm & limit
    rule = region.abstract(backend=backend)
    assert not satisfiable(to_z3(rule), to_z3(~limit))
    assert rule.contains(ring_rows)[region.contains(ring_rows)].all()
    assert not rule.is_empty()


def test_a_limit_counts_towards_the_budget(ring_swarm, ring_rows):
    rule = (ring_swarm & (x <= 0.3)).abstract(max_halfspaces=4)
    assert sum(sizes(rule)) <= 4
    assert rule.issubset(x <= 0.3)
    assert rule.contains(ring_rows[ring_rows[:, 0] <= 0.3]).all()
    assert rule.volume().value < 0.14


def test_swarms_inside_other_trees(ring_swarm, ring_rows, rng):
    (z,) = variables("z")
    assert (ring_swarm & (x >= 5)).abstract() is FALSE
    assert (ring_swarm & (z <= x)).abstract().issubset(z <= x)
    either = (ring_swarm | (x >= 5)).abstract()
    assert either.contains(np.vstack([ring_rows, [5, -9]])).all()
    outside = box([0, 0], [1, 1], "x y") - ring_swarm
    points = rng.random((5000, 2))
    assert (outside.abstract().contains(points) == outside.contains(points)).mean() > 0.9


def test_given_rows_are_held_if_the_region_holds_them(ring_swarm, ring_rows):
    left = ring_rows[ring_rows[:, 0] < 0.3]
    rule = ring_swarm.abstract(np.vstack([left, [9, 9]]))
    assert rule.contains(left).all()
    assert not rule.contains([[0.8, 0.5], [9, 9]]).any()


def test_written_rules_shrink_without_changing_where_they_can():
    square = box([0, 0], [1, 1], "x y")
    halves = (square & (x <= y)) | (square & (x > y) & (x <= 7))
    assert same_set(halves.abstract(), square)
    assert sizes(halves.abstract()) == [4]
    assert same_set(((x <= 0) | (y <= 0)).abstract(), (x <= 0) | (y <= 0))
    assert TRUE.abstract() is TRUE
    assert (square & (x > 2)).abstract() is FALSE


def test_written_rules_grow_by_little_when_that_shortens_them():
    steps = Or(*(box([k, 0], [k + 1, 10 + 0.05 * (k % 2)], "x y") for k in range(6)))
    rule = steps.abstract()
    assert sizes(rule) == [4]
    assert steps.issubset(rule)
    assert rule.volume().value <= 1.05 * steps.volume().value
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    disc = polytope(np.column_stack([np.cos(angles), np.sin(angles)]), np.ones(60))
    assert disc.issubset(disc.abstract(max_halfspaces=6))
    assert sizes(disc.abstract(max_halfspaces=6)) == [6]


def test_many_clauses_as_ordinary_nodes(rng):
    rows = shapes.DIAMOND.draw(3000, rng)
    rule = And(*fit_swarm(rows, n_members=150)).abstract(rows)
    assert rule.contains(rows).all()
    assert shapes.iou(rule, shapes.DIAMOND, rng, 20_000) > 0.98


def test_the_same_seed_gives_the_same_rule(ring_swarm):
    assert ring_swarm.abstract() == ring_swarm.abstract()


@pytest.mark.parametrize(
    "options", [{"max_growth": -1}, {"max_halfspaces": 0}, {"max_outside": 1}, {"backend": "z3"}]
)
def test_impossible_options_are_named(options, small_swarm):
    with pytest.raises(ValueError, match=next(iter(options))):
        small_swarm.abstract(**options)


@pytest.mark.parametrize("d", [2, 3])
def test_chance_gaps_in_thin_tails_make_no_pieces(d, rng):
    rows = rng.normal(size=(9000, d)) + 30 * (np.arange(9000) % 3)[:, None]
    assert len(fit_swarm(rows).abstract().polytopes()) == 3
