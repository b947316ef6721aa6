"""Far bounds, decimal equalities and overflow, each of which once gave a wrong answer."""

from fractions import Fraction

import compare_answers
import numpy as np
import pytest

from polyra_geom import Polyhedron, SolverError
from polyra_geom.solve import feasibility, highs, pivoting
from polyra_geom.solve.convex import Convex
from polyra_logic import Swarm, box, convex_hull, equal, fit_swarm, parse, polytope, variables
from polyra_logic.tree.swarm import Slabs

x, y, z = variables("x y z")
FAR = ["1e9", "1e10", "1e15", "1e20", "1e30", "1e300"]


@pytest.fixture(params=["exactly", "by HiGHS"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(feasibility, "SMALL", 10**9 if request.param == "exactly" else 0)


@pytest.mark.parametrize("first", range(0, 300, 50))
def test_generated_cases_agree_with_exact_arithmetic(first):
    for seed in range(first, first + 50):
        for query, _, complaint in compare_answers.answers(seed):
            assert not complaint, f"seed {seed}, {query}"


@pytest.mark.parametrize("text", ["0.6*x = 1.4", "49*x = 1", "0.1*x + 0.7*y = 0.3 and 3*y = 0.1"])
def test_a_rule_shares_no_point_with_its_negation(text, either_way):
    rule = parse(text)
    assert not rule.is_empty()
    assert (rule & ~rule).is_empty()
    assert rule.issubset(rule | (x > 500))
    assert (rule & (~rule | (x > 500))).minimize(x).status == "infeasible"


def test_a_swarm_with_a_flat_condition_shares_no_point_with_its_negation():
    def slab(direction, low, high):
        return Slabs(np.array([[direction]]), np.array([[low]]), np.array([[high]]))

    swarm = Swarm(np.array([[0.6, 0], [0, 1]]), slab(0, 1.4, 1.4), slab(1, 0.0, 1.0), names="x y")
    assert not (~swarm).is_empty()
    assert (swarm & ~swarm).is_empty()
    assert (swarm & equal(0.6 * x, 1.4)).issubset(y <= 1)


def test_a_witness_is_a_member_if_a_later_piece_has_one():
    rule = parse("0.6*x = 1.4 or x > 500")
    assert rule.contains(rule.is_empty().witness)


def test_written_numbers_are_exact_and_rounded_ones_have_a_tolerance():
    assert not parse("1700000000000000 < t < 1700000000000010").is_empty()
    assert parse("0.1*x + 0.3*y <= 1 and 0.3*x + 0.9*y >= 4").is_empty()
    assert ((x / 3 + y / 7 <= 1) & (x + 3 / 7 * y >= 4)).is_empty()
    assert not ((x >= 0.1 + 0.2) & (x <= 0.3)).is_empty()
    assert ((x > 0.3) & (x < 0.1 + 0.2)).is_empty()


def test_ends_that_are_equal_as_written_coincide():
    assert parse("0.7*x >= 0.07 and x <= 0.1").intervals().tolist() == [[0.1, 0.1]]
    assert parse("3*x <= 0.3 or x > 0.1").intervals().tolist() == [[-np.inf, np.inf]]
    assert ((x >= 0.1 + 0.2) & (x <= 0.3)).intervals().tolist() == [[0.3, 0.3]]
    assert parse("x <= 0.1 and 0.7*x < 0.07").reduce() == parse("0.7*x < 0.07")


@pytest.mark.parametrize("far", FAR)
def test_a_far_bound_does_not_set_the_scale_of_a_near_answer(far, either_way):
    strip = parse(f"0 <= x <= {far} and 0 <= y <= 1 and x + y >= 3")
    assert strip.minimize(x).value == pytest.approx(2, rel=1e-15)
    assert np.allclose(strip.bounds(), [[2, 0], [float(far), 1]], rtol=1e-15, atol=0)
    assert strip.center().radius == pytest.approx(0.5)
    assert len(strip.reduce().children) == 4
    diet = parse(f"0 <= x <= {far} and 0 <= y <= {far} and x + 2y >= 4 and 3x + y >= 6")
    assert np.allclose(diet.nearest([[0, 0]]), [[1.6, 1.2]], rtol=1e-14, atol=0)
    assert 0 < (diet & (x > 0)).minimize(x).point[0] < 1e-9


@pytest.mark.parametrize("far", FAR)
def test_rounding_at_a_far_corner_does_not_meet_a_clause(far, either_way):
    rule = parse(f"0 <= x <= {far} and x - y = 1 and (x - y <= 0.5 or x <= 5)")
    assert rule.maximize(x).value == 5


def test_far_values_that_cancel_keep_the_near_ones():
    rule = parse("(x >= 1e30 or x > 2e30) and z >= 2 and y >= -1e30")
    assert rule.minimize(x + z + y).value == 2


def test_a_time_stamp_in_a_row_costs_the_other_variables_no_digits(either_way):
    rule = parse("x >= 1712345678.5 and 0.3*x - 0.7*y <= 513703703.45")
    assert rule.minimize(y).value == pytest.approx(1 / 7, rel=1e-13)


def test_a_wrong_proposal_is_not_passed_on(monkeypatch, rng):
    A = rng.integers(-9, 10, (40, 12)).astype(float)
    region, cost = polytope(A, np.full(40, 5.0)), A[:12].sum(axis=0)
    right, solve = region.maximize(cost).value, highs.minimize
    monkeypatch.setattr(highs, "minimize", lambda cost, A, b: solve(np.roll(cost, 1), A, b + 0.01))
    assert polytope(A, np.full(40, 5.0)).maximize(cost).value == pytest.approx(right, rel=1e-12)


def test_what_cannot_be_confirmed_is_refused(monkeypatch):
    with pytest.raises(SolverError, match="beyond 1e308"):
        parse("1e-300*x >= 1e300").is_empty()
    monkeypatch.setattr(pivoting, "_MAX_WORK", 0)
    with pytest.raises(SolverError, match="could not confirm"):
        ((x >= 1) & (x + y <= 0)).is_empty()


def test_a_corner_that_makes_the_simplex_method_cycle():
    A = np.array([[0.5, -5.5, -2.5, 9], [0.5, -1.5, -0.5, 1], [1, 0, 0, 0], *-np.eye(4)])
    found = Convex.of(Polyhedron(A, [0, 0, 1, 0, 0, 0, 0])).least(np.array([-10.0, 57, 9, 24]))
    assert found.value == Fraction(-1)


HUGE = np.array([[1e308, 1e308], [1e308, -1e308], [-1.7e308, 1e308], [0.1, 0.2]])


def test_a_halfspace_is_right_where_its_sum_overflows():
    below = parse("10x - 10y <= 0")
    assert below.contains(HUGE).tolist() == [True, False, True, True]
    assert (~below).contains(HUGE).tolist() == [False, True, False, False]
    assert box([0, 0], [1, 1]).nearest(HUGE[1]).tolist() == [[1, 0]]


def test_other_leaves_answer_or_refuse_where_sums_overflow(rng):
    rows = rng.normal(size=(200, 2))
    hull = convex_hull(rows)
    assert hull.contains(HUGE).tolist() == (~(~hull).contains(HUGE)).tolist() == [0, 0, 0, 1]
    for leaf in fit_swarm(rows, n_members=20), hull.substitute({"x0": 10 * x - 10 * y, "x1": y}):
        with pytest.raises(ValueError, match="overflows"):
            leaf.contains(HUGE)


@pytest.mark.parametrize("far", [1e15, 1e18, 1e30])
@pytest.mark.parametrize("slope", [1.1, 1 / 3, 22 / 7])
def test_parallel_planes_keep_their_gap_out_to_a_far_bound(slope, far, either_way):
    low, high = slope * x - 3 * y, 0.91 * slope * x - 2.73 * y
    slab = (x >= 0) & (low >= -5100000005.22) & (high < -4640999997.5812)
    assert not slab.issubset(x <= far)
    assert (slab & (x <= far)).reduce().bounds()[1][0] == far
    assert ((low <= -5100000005.22) & (high >= -4640999997.5812) & (x >= far)).is_empty()


def test_meeting_an_equality_does_not_move_a_small_variable(rng):
    rule = parse("0.3*x - 0.86*y = 1421519738.536 and 8e8*z + 0.7*y <= 0 and z <= -5e-5")
    targets = np.column_stack([rng.normal(5e9, 9, 30), rng.normal(-9, 1, 30), np.full(30, -1.0)])
    assert np.allclose(rule.nearest(targets)[:, 2], -1, atol=1e-3)


def test_an_optimum_between_time_stamps_is_a_member():
    rule = parse("x >= 1700000000.3 and 1.8*x + 0.7*y < 3060000001.1 and 0.3*y - z >= 0.1")
    assert rule.contains(rule.maximize(z).point)


def test_a_bound_at_zero_holds_beside_rounded_rows():
    a = [1.0000000000000107, 0.9999999999999977, -1]
    A = [a, np.negative(a), [0.2, -1, -0.2], [1, -0.2, 0.2]]
    rows = polytope(A, [1.5099033134902138e-14, 6.77236045021346e-15, 2**-49, 1.200000000000002])
    low, high = (rows & box([0, 0, 0], [1, 1, 2])).bounds()
    assert np.allclose([low, high], [[0, 0, 0], [1, 1, 2]], atol=1e-12)


def test_a_hull_of_time_stamps_has_an_optimum(rng):
    rows, cost = rng.normal(size=(60, 3)), [1, -0.5, 0.7]
    near, late = (
        (convex_hull(rows + np.array([0, 0, t])) & box([-1, -1, -np.inf], [1, 1, t])).minimize(cost)
        for t in (0, 1.7e9)
    )
    assert late.value - 0.7 * 1.7e9 == pytest.approx(near.value, abs=1e-4)


def test_two_far_bounds_that_cancel_leave_the_near_gap(either_way):
    rule = parse("x >= -1e25 and x + y < 20000000")
    assert not rule.issubset(y <= 1e25)
    assert (rule & (y >= 1e25) & (x + y <= -5)).is_empty()
