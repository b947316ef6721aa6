import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import shapes
from oracles import brute_force

from polyra_geom.core import parallel
from polyra_logic import Swarm, fit_swarm
from polyra_logic.learn.swarm import indexes, members


def project(swarm, slabs, rows):
    return np.einsum("msd,nd->msn", swarm.directions[slabs.direction], rows)


def rows_in_conditions(swarm, rows):
    values, (_, lower, upper) = project(swarm, swarm.conditions, rows), swarm.conditions
    return ((values >= lower[..., None]) & (values <= upper[..., None])).all(axis=1)


@pytest.mark.parametrize(
    ("n", "d", "conditions"),
    [(3000, 1, 2), (40_000, 2, 5), (2000, 3, 0), (900, 9, 3), (70_000, 7, 2)],
)
def test_slabs_end_at_the_extreme_rows_of_their_conditions(n, d, conditions, rng):
    rows = np.round(rng.lognormal(size=(n, d)), 2)
    swarm = fit_swarm(rows, n_members=60, n_conditions=conditions, min_points=25, extend=0)
    met, values = rows_in_conditions(swarm, rows), project(swarm, swarm.consequents, rows)
    assert len(swarm) == 60
    assert met.sum(axis=1).min() >= 25
    low = values.min(axis=2, where=met[:, None], initial=np.inf)
    high = values.max(axis=2, where=met[:, None], initial=-np.inf)
    assert np.allclose(swarm.consequents.lower, low, rtol=0, atol=1e-9)
    assert np.allclose(swarm.consequents.upper, high, rtol=0, atol=1e-9)


def test_the_tree_and_the_scan_give_the_same_swarm(monkeypatch, rng):
    rows, swarms = rng.normal(size=(20_000, 3)), []  # more than the scan keeps projections of
    for use_tree in (True, False):
        monkeypatch.setattr(indexes, "tree_pays", lambda *size, answer=use_tree: answer)
        swarms.append(fit_swarm(rows, n_members=300))
    for first, second in zip(*(s.conditions + s.consequents for s in swarms), strict=True):
        assert np.allclose(first, second, rtol=0, atol=1e-9)


@pytest.mark.parametrize("d", [1, 2, 4, 11])
def test_contains_matches_brute_force(d, rng):
    swarm = fit_swarm(rng.normal(size=(500, d)), n_members=150)
    points = np.round(1.5 * rng.normal(size=(4000, d)), 1)
    expected = brute_force(swarm, dict(zip(swarm.variables, points.T, strict=True)))
    assert 0 < expected.sum() < len(points)
    assert np.array_equal(swarm.contains(points), expected)
    assert np.array_equal(swarm.contains(points[:100]), expected[:100])


@pytest.mark.parametrize("d", [2, 12])
def test_the_seed_alone_decides_the_swarm(d, rng):
    rows = rng.normal(size=(5000, d))
    swarms = [fit_swarm(rows, random_state=3, n_jobs=threads) for threads in (1, 2, 5)]
    assert swarms[0] == swarms[1] == swarms[2] != fit_swarm(rows, random_state=4)


@pytest.mark.parametrize(
    ("n", "d", "options"),
    [
        (150, 2, {}),
        (150, 30, {}),
        (2000, 5, {}),
        (5000, 2, {}),
        (3000, 30, {}),
        (2000, 2, {"quantile": 0.02}),
        (2000, 3, {"subsample": 0.5}),
    ],
)
def test_fresh_rows_fall_inside_at_the_asked_coverage(n, d, options, rng):
    fits = 8
    swarms = [
        fit_swarm(rng.normal(size=(n, d)), n_members=600, coverage=0.95, random_state=k, **options)
        for k in range(fits)
    ]
    covered = np.mean([swarm.contains(rng.normal(size=(5000, d))).mean() for swarm in swarms])
    assert covered == pytest.approx(0.95, abs=0.004 + 3.5 * np.sqrt(0.95 * 0.05 / n / fits))


def test_extend_widens_each_slab_by_its_share(rng):
    rows = rng.random((500, 2))
    tight, wide = (fit_swarm(rows, extend=share).consequents for share in (0, 0.2))
    assert np.allclose(wide.upper - wide.lower, 1.2 * (tight.upper - tight.lower))
    assert np.allclose(wide.upper + wide.lower, tight.upper + tight.lower)


def test_quantile_leaves_out_its_share_at_each_end(rng):
    rows = rng.normal(size=(2000, 2))
    swarm = fit_swarm(rows, n_members=3, quantile=0.1, extend=0)
    met, values = rows_in_conditions(swarm, rows), project(swarm, swarm.consequents, rows)
    for member in range(3):
        own = values[member][:, met[member]]
        assert np.allclose(
            swarm.consequents.lower[member], np.quantile(own, 0.1, 1, method="lower")
        )
        assert np.allclose(
            swarm.consequents.upper[member], np.quantile(own, 0.9, 1, method="higher")
        )


def test_subsample_hides_its_share_from_each_member(rng):
    rows = rng.normal(size=(1000, 2))
    whole, part = (
        fit_swarm(rows, n_conditions=0, subsample=share, extend=0).consequents for share in (0, 0.3)
    )
    assert np.mean(part.upper < whole.upper - 1e-9) == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize("d", [2, 10])
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_make_no_difference(scale, offset, d, rng):
    rows, fresh = rng.random((2000, d)), rng.uniform(-0.1, 1.1, (5000, d))
    scales, offsets = np.resize([scale, 1], d), np.resize([offset, 0], d)
    moved = rows * scales + offsets
    swarm = fit_swarm(moved, extend=0)
    agree = swarm.contains(fresh * scales + offsets) == fit_swarm(rows, extend=0).contains(fresh)
    assert agree.mean() > 0.998
    assert pickle.loads(pickle.dumps(swarm)).contains(moved).all()
    assert all(swarm.contains(row)[0] for row in moved[:200])
    assert all(swarm[k].contains(moved).all() for k in range(0, len(swarm), 40))


@pytest.mark.parametrize(
    "rows",
    [
        [[1, 2]],
        [[1, 2], [3, 5]],
        [[0, 7]] * 50,
        [[0.1 * k, 0.3 * k + 1] for k in range(300)],
        [[k % 2, k % 3] for k in range(300)],
        [[k, 5] for k in range(300)],
    ],
)
def test_degenerate_rows_are_held_and_little_else(rows):
    swarm = fit_swarm(rows)
    assert swarm.contains(rows).all()
    assert not swarm.contains([[1.5, 400]])
    rule = swarm.abstract()
    assert rule.contains(rows).all()
    assert not rule.contains([[1.5, 6.5]])


def test_min_points_of_all_rows_gives_a_convex_shape(ring_rows):
    assert fit_swarm(ring_rows, min_points=len(ring_rows)).contains([0.5, 0.5])
    assert not fit_swarm(ring_rows).contains([0.5, 0.5])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_are_read_by_name(frame, rng):
    a, b = rng.random((2, 500)) * [[1], [100]]
    swarm = fit_swarm(frame({"a": a, "b": b}))
    assert swarm.variables == ("a", "b")
    assert swarm.contains(frame({"b": b, "a": a})).all()
    swapped = fit_swarm(frame({"b": b, "a": a}))
    assert np.array_equal(swapped.directions[:, ::-1], swarm.directions)
    assert swapped.abstract().equivalent(swarm.abstract())


@pytest.mark.parametrize(
    "options",
    [
        {"min_points": 51},
        {"n_members": 0},
        {"n_members": 2.5},
        {"n_conditions": -1},
        {"n_consequents": 0},
        {"coverage": 1},
        {"coverage": 0.999},
        {"extend": -1},
        {"extend": np.nan},
        {"quantile": 0.5},
        {"subsample": 1},
        {"n_jobs": 0},
        {"random_state": "a"},
        {"coverage": 0.9, "extend": 0.1},
        {"n_membres": 5},
    ],
)
def test_impossible_options_are_named(options, rng):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        fit_swarm(rng.random((50, 2)), **options)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.empty((0, 2)), "no rows"),
        ([[1, 2], [3, np.nan]], "row 1, column 'x1'"),
        ([[1, 2], [3, "b"]], "row 1, column 'x1' holds 'b'"),
        (pd.DataFrame({"a": [1], "kind": ["long"]}), "column 'kind'"),
        ({"a": [1e200, 0]}, "column 'a' has values of size"),
    ],
)
def test_bad_data_is_named(table, message):
    with pytest.raises(ValueError, match=message):
        fit_swarm(table)


def test_two_swarms_make_a_swarm(rng):
    a, b, c = rng.random((3, 400))
    first, second = fit_swarm({"a": a, "b": b}), fit_swarm({"c": c, "a": a}, n_conditions=3)
    points = dict(zip("abc", rng.uniform(-0.2, 1.2, (3, 3000)), strict=True))
    both = first & second
    assert isinstance(both, Swarm)
    assert np.array_equal(both.contains(points), first.contains(points) & second.contains(points))
    assert repr(both) == "<Swarm of 4,000 members over 'a', 'b', 'c'>"


def test_memory_holds_no_matrix_of_rows_by_members(rng):
    rows = rng.normal(size=(200_000, 5))
    fit_swarm(rows[:30_000]).contains(rows[:10])
    tracemalloc.start()
    fit_swarm(rows).contains(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * rows.nbytes + 30e6


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fit_fork_predict(ring_swarm, ring_rows):
    ring_swarm.contains(ring_rows)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(ring_swarm.contains, [ring_rows]).get(timeout=60).all()


def test_kernels_run_with_nowhere_to_cache():
    script = (
        "import numba.core.caching as caching; caching.CacheImpl._locator_classes.clear();"
        "import numpy; from polyra_geom.points.ray_kernels import cone_volumes as kernel;"
        "print(kernel(numpy.full(1, 0.5, numpy.float32), 2), kernel.stats.cache_path)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[4.] None\n"


def test_importing_loads_no_heavy_library():
    heavy = {"numba", "scipy", "sympy", "highspy", "networkx", "polars", "sklearn", "matplotlib"}
    script = "import sys, polyra_logic; print(*sys.modules)"
    assert not heavy & set(
        subprocess.check_output([sys.executable, "-c", script], text=True).split()
    )


def test_ctrl_c_cancels_the_waiting_work(monkeypatch, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    started, fit = [], members.Members._fit

    def interrupted(self, index, block):
        started.append(block)
        if len(started) == 3:
            signal.raise_signal(signal.SIGINT)
        fit(self, index, block)

    monkeypatch.setattr(members.Members, "_fit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fit_swarm(shapes.DIAMOND.draw(5000, np.random.default_rng(0)), n_members=500_000, n_jobs=2)
    assert len(started) < 50


@pytest.mark.parametrize("terminal", [True, False])
def test_long_work_shows_a_bar_only_on_a_terminal(terminal, monkeypatch, capsys, rng):
    monkeypatch.setattr(parallel, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(parallel, "on_terminal", lambda: terminal)
    fit_swarm(rng.random((100, 2)), n_jobs=1)
    assert ("Fitting members" in capsys.readouterr().err) == terminal
