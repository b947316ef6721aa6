"""Swarms hold the share of fresh rows that was asked for, whatever the training rows are like."""

import pickle

import numpy as np

from polyra_logic import Swarm, fit_swarm, load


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
