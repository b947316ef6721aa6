"""Swarms hold the share of fresh rows that was asked for, whatever the training rows are like."""

import pickle

import dask
import dask.array as da
import numpy as np
import pytest
from dependent_rows import log, repeated

from polyra_logic import Swarm, fit_swarm, load
from polyra_logic.learn.swarm import training_rows


def test_a_swarm_remembers_the_coverage_that_was_asked_for(tmp_path):
    rows = np.random.default_rng(0).normal(size=(200, 2))
    plain, extended, low, high = (
        fit_swarm(rows, n_members=20, **options)
        for options in ({}, {"extend": 0.1}, {"coverage": 0.9}, {"coverage": 0.99})
    )
    assert (plain.coverage, extended.coverage, high.coverage) == (None, None, 0.99)
    assert [(high & other).coverage for other in (plain, low)] == [0.99, 0.9]
    assert high == Swarm(high.directions, high.conditions, high.consequents)
    for swarm in (plain, high):
        swarm.save(tmp_path / "swarm.polyra")
        assert load(tmp_path / "swarm.polyra").coverage == swarm.coverage
        assert pickle.loads(pickle.dumps(swarm)).coverage == swarm.coverage


def normal(rng, n=1000, width=3):
    return rng.normal(size=(n, width))


@pytest.mark.parametrize("options", [{}, {"coverage": 0.99}, {"min_points": 90}, {"quantile": 0.1}])
def test_repeated_rows_give_the_swarm_of_the_rows_once(options, rng):
    rows = normal(rng)
    once = fit_swarm(rows, n_members=100, **options)
    for table in (repeated(rng, rows), np.repeat(rows, rng.integers(1, 5, len(rows)), axis=0)):
        assert fit_swarm(table, n_members=100, **options) == once


def test_repeated_rows_vouch_for_no_higher_coverage(rng):
    with pytest.raises(ValueError, match="at least 99 rows, but there are 60, counting repeated"):
        fit_swarm(repeated(rng, normal(rng, 60)), coverage=0.99)


@pytest.mark.parametrize("width", [2, 3, 12])
def test_near_copies_are_held_and_do_not_lower_the_coverage(width, rng):
    rows = repeated(rng, normal(rng, 1000, width), 3, 1e-3)
    swarm = fit_swarm(rows, coverage=0.99, n_members=500)
    assert swarm.contains(rows).all()
    assert swarm.contains(normal(rng, 5000, width)).mean() == pytest.approx(0.99, abs=0.009)


def test_a_swarm_from_a_log_holds_fresh_rows(rng):
    swarms = [fit_swarm(log(rng), n_members=500) for _ in range(10)]
    assert 0.88 < np.mean([swarm.contains(normal(rng)).mean() for swarm in swarms]) < 0.99
    assert np.mean([swarm.contains(rng.uniform(-6, 6, (1000, 3))).mean() for swarm in swarms]) < 0.2


def test_a_sorted_table_is_not_widened(rng):
    rows, fresh = normal(rng, 4000).reshape(2, -1, 3) @ [[1, 1, 1], [0, 0.1, 0], [0, 0, 1]]
    held = fit_swarm(rows[np.argsort(rows[:, 0])], coverage=0.95).contains(fresh).mean()
    assert held == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("factors", [[10], [100], [1e6, 100, 10, -10]])
@pytest.mark.parametrize("column", [0, 3])
def test_mistyped_cells_are_held_and_do_not_blur_a_band(column, factors, rng):
    rows = rng.random((1000, 5))
    rows[:, 1] = rows[:, 0] + rng.uniform(-0.015, 0.015, 1000)
    rows[: 10 * len(factors) : 10, column] *= factors
    swarm = fit_swarm(rows)
    assert swarm.contains(rows).all()
    assert swarm.contains(rng.random((5000, 5))).mean() < 0.06


def test_a_mistyped_cell_does_not_fill_a_hole(ring_rows):
    rows = np.vstack([ring_rows, [500, 0.5]])
    assert fit_swarm(rows).contains([[0.5, 0.5], [500, 0.5]]).tolist() == [False, True]


def test_heavy_tails_keep_their_coverage(rng):
    rows, fresh = rng.standard_cauchy((2, 4000, 3))
    assert 0.94 < fit_swarm(rows, coverage=0.95, n_members=500).contains(fresh).mean() < 0.985


@pytest.mark.parametrize("kind", ["random", "grid"])
def test_the_names_and_order_of_columns_change_nothing(kind, rng):
    columns = rng.random((3, 512)) if kind == "random" else np.indices((8, 8, 8)).reshape(3, -1)
    first = fit_swarm(dict(zip("abc", columns, strict=True)), n_members=100)
    for order in ([0, 1, 2], [2, 0, 1]):
        other = fit_swarm(dict(zip(["zz", "y", "a"], columns[order], strict=True)), n_members=100)
        directions = other.directions[:, np.argsort(order)]
        assert Swarm(directions, other.conditions, other.consequents, names="a b c") == first


TABLES = {
    "copies": lambda rng: repeated(rng, normal(rng)),
    "near copies": lambda rng: repeated(rng, normal(rng), 2, 1e-3),
    "a log": log,
    "a stray": lambda rng: np.vstack([normal(rng), [0, 0, 100]]),
}


@pytest.mark.parametrize("kind", TABLES)
def test_dask_gives_the_same_swarm(kind, rng):
    rows = TABLES[kind](rng)
    with dask.config.set(scheduler="synchronous"):
        ours = fit_swarm(da.from_array(rows, (400, 3)), n_members=60)
    theirs = fit_swarm(rows, n_members=60)
    for first, second in zip(*(s.conditions + s.consequents for s in (ours, theirs)), strict=True):
        assert np.allclose(first, second, rtol=1e-8, atol=1e-8)


def test_a_large_dask_table_is_searched_for_copies_part_by_part(monkeypatch, rng):
    monkeypatch.setattr(training_rows, "_CELLS_PER_SEARCH", 900)
    rows = normal(rng)
    with dask.config.set(scheduler="synchronous"):
        ours = fit_swarm(da.from_array(np.repeat(rows, 2, axis=0), (100, 3)), n_members=60)
    assert np.allclose(ours.consequents.upper, fit_swarm(rows, n_members=60).consequents.upper)
