"""Swarms from few rows for each column."""

import pytest

from polyra_logic import fit_swarm


@pytest.mark.parametrize("factor", [1, 100])
def test_a_band_is_found_in_a_hundred_rows(factor, rng):
    rows = rng.random((2100, 5))
    rows[:, 1] = rows[:, 0] + rng.uniform(-0.015, 0.015, len(rows))
    rows[0, 0] *= factor
    swarm = fit_swarm(rows[:100])
    assert swarm.contains(rows[:100]).all()
    assert swarm.contains(rows[100:]).mean() > 0.8
    assert swarm.contains(rng.random((5000, 5))).mean() < 0.08
