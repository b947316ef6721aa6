import os
import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import shapes
from distributed import Client, LocalCluster

from polyra_logic import fit_swarm, variables
from polyra_logic.estimators import SwarmOutlierDetector


@pytest.fixture(scope="module")
def client():
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**settings) as cluster, Client(cluster) as client:
        yield client


def assert_same(first, second):
    assert first.variables == second.variables
    parts = ((s.directions, *s.conditions, *s.consequents) for s in (first, second))
    for ours, theirs in zip(*parts, strict=True):
        assert np.allclose(ours, theirs, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("d", [2, 9])
def test_a_cluster_gives_the_swarm_of_one_machine(d, client, rng):
    rows = rng.normal(size=(6000, d)) @ rng.normal(size=(d, d))
    swarm = fit_swarm(da.from_array(rows, chunks=((2500, 1, 0, 3499), 1)), n_members=300)
    assert swarm.rows is None
    assert_same(swarm, fit_swarm(rows, n_members=300))
    assert np.array_equal(
        swarm.contains(da.from_array(2 * rows, 999)).compute(), swarm.contains(2 * rows)
    )


def test_frames_scores_and_abstraction(client, rng):
    frame = pd.DataFrame(shapes.DIAMOND.draw(8000, rng), columns=["b", "a"])
    parts = dd.from_pandas(frame, npartitions=10)
    swarm = fit_swarm(parts)
    assert swarm.contains(parts[["a", "b"]]).all().compute()
    assert shapes.iou(swarm.abstract(), shapes.DIAMOND, rng, 20_000) > 0.97
    model = SwarmOutlierDetector(n_trees=16).fit(frame[:1000])
    assert np.array_equal(model.score_samples(parts).compute(), model.score_samples(frame))
    assert np.array_equal(model.predict(parts).compute(), model.predict(frame))
    with pytest.raises(TypeError, match="would gather"):
        model.fit(parts)
    with pytest.raises(ValueError, match="quantile needs all rows"):
        fit_swarm(parts, quantile=0.1)
    with pytest.raises(ValueError, match=r"in partition \d, row \d+, column 'b' holds NaN"):
        fit_swarm(parts.where(parts < 0.74).assign(a=parts["a"]))


def test_a_worker_may_die_during_the_fit(client, rng, tmp_path):
    rows = rng.normal(size=(4000, 2))

    def read(block):
        (tmp_path / f"{os.getpid()}-{os.urandom(4).hex()}").touch()
        if len(list(tmp_path.iterdir())) >= 18 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return block

    swarm = fit_swarm(da.from_array(rows, (1000, 2)).map_blocks(read, meta=rows[:0]), n_members=200)
    assert (tmp_path / "died").exists()
    assert_same(swarm, fit_swarm(rows, n_members=200))


def test_contains_streams_over_a_memory_mapped_array(tmp_path, ring_swarm, rng):
    rows = np.lib.format.open_memmap(tmp_path / "rows.npy", "w+", np.float32, (16_000_000, 2))
    rows[:] = np.tile(rng.random((100_000, 2), dtype=np.float32), (160, 1))
    region = ring_swarm & (variables("x")[0] < 0.8)
    expected = region.contains(rows[:100_000])
    tracemalloc.start()
    inside = region.contains(rows, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (inside.reshape(160, -1) == expected).all()
    assert peak < 8 * rows.size * 0.7  # as float64, the rows alone would take more
    rows[9_000_000, 1] = np.nan
    with pytest.raises(ValueError, match="row 9000000, column 'y'"):
        region.contains(rows)


def test_a_rule_holds_rows_that_its_fit_did_not_see(rng):
    rows = rng.normal(size=(900_000, 2))
    assert fit_swarm(rows).abstract(max_halfspaces=6).contains(rows).all()
