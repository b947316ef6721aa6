"""Each test is a way in which HiGHS, used naively, gives a wrong answer or none."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import highspy
import numpy as np
import pytest

from polyra_geom import LPBackend, SolverError
from polyra_geom.solve import highs
from polyra_logic import box, polytope, variables

x, y = variables("x y")


def test_variables_may_be_negative():
    assert box([-6, -3], [-4, -1]).minimize([1, 1]).value == -9


def test_tiny_and_huge_numbers():
    assert not (1e16 * x <= 1).is_empty()
    assert (1e16 * x <= 1).maximize(x).value == pytest.approx(1e-16)
    assert (1e-10 * x <= 1).maximize(x).value == pytest.approx(1e10)
    assert (x <= 1e25).maximize(x).value == 1e25
    assert ((x >= 1e25) & (x <= 1e24)).is_empty()
    assert np.array_equal(box([0, 0], [1e-12, 1e22]).bounds(), [[0, 0], [1e-12, 1e22]])
    assert ((x + 1e-12 * y <= 1) & (x >= 0)).maximize(y).value == pytest.approx(1e12)


def test_gaps_below_the_solvers_tolerance():
    gap = (x + y <= 1) & (x + y >= 1 + 5e-8)
    assert gap.is_empty()
    assert gap.polytopes() == gap.components() == []
    assert gap.minimize(x).status == "infeasible"
    assert gap.volume().value == len(gap.vertices()) == 0
    assert ((x <= 1) | (x >= 2)).issubset(x != 1.5)
    assert (((x <= 1) | (x >= 2)) & (x >= 1.5) & (x <= 1e9)).minimize(x).value == 2


def test_a_tiny_cost_still_shows_unboundedness():
    assert (x >= 0).minimize(-1e-8 * x).status == "unbounded"
    assert ((x >= 0) & (y >= 0)).minimize(x - 1e-12 * y).status == "unbounded"


def test_the_program_that_ends_unknown_without_presolve():
    A, b = np.array([[-3.0, 2], [-2, -2], [-2, 4], [0, -1]]), np.array([3.0, 3, 1, 3])
    assert highs.minimize(np.array([-2.0, 3]), A, b).status == "unbounded"
    assert polytope(A, b).minimize([-2, 3]).status == "unbounded"


def test_no_columns_and_no_values_from_an_infeasible_solve():
    assert highs.minimize(np.empty(0), np.empty((1, 0)), np.array([-1.0])).status == "infeasible"
    solution = highs.minimize(np.ones(1), np.array([[1.0], [-1]]), np.array([0.0, -1]))
    assert (solution.status, solution.point.size) == ("infeasible", 0)


def test_what_highs_would_swallow_or_reject_is_an_error():
    with pytest.raises(SolverError, match="overflowed"):
        highs.minimize(np.ones(1), np.ones((1, 1)), np.array([np.nan]))
    with pytest.raises(SolverError, match="refused the model"):
        highs.minimize(np.ones(1), np.array([[1e16]]), np.ones(1))
    with pytest.raises(SolverError, match="refused the option presolve"):
        highs._new_solver({"presolve": "never"})


def test_a_failure_never_reads_as_empty(monkeypatch):
    monkeypatch.setattr(
        highspy.Highs, "getModelStatus", lambda _: highspy.HighsModelStatus.kUnknown
    )
    with pytest.raises(SolverError, match="kUnknown"):
        highs.minimize(np.ones(1), -np.ones((1, 1)), np.ones(1))
    simplex = polytope(np.vstack([-np.eye(12), np.ones(12)]), [-1] * 12 + [13])
    assert not simplex.is_empty()
    assert simplex.maximize(np.arange(12)).value == 77


@pytest.mark.parametrize("ours_first", [True, False])
def test_a_users_model_may_choose_its_number_of_threads(ours_first):
    def ours():
        return highs.minimize(np.ones(1), -np.ones((1, 1)), np.ones(1)).point[0]

    def theirs():
        model = highspy.Highs()
        model.silent()
        model.setOptionValue("threads", 4)
        model.minimize(model.addVariable(-1, 3))
        return model.getObjectiveValue()

    solves = [ours, theirs] if ours_first else [theirs, ours]
    with ThreadPoolExecutor(1) as fresh_thread:
        assert list(fresh_thread.map(lambda solve: solve(), solves * 2)) == [-1] * 4


def test_solving_is_silent_thread_safe_and_leaves_things_picklable(capfd):
    region, backend = box([0, 0], [1, 2]) | box([3, 3], [4, 5]), LPBackend()
    with ThreadPoolExecutor(4) as pool:
        values = list(pool.map(lambda k: region.maximize([k, 1]).value, range(40)))
    assert values == [4 * k + 5 for k in range(40)]
    assert not region.is_empty(backend=backend)
    assert pickle.loads(pickle.dumps((region, backend)))[0] == region
    assert capfd.readouterr() == ("", "")
