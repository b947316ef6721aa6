import numpy as np
import pytest
import shapes

from polyra_logic import fit_swarm


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def ring_rows():
    return shapes.RING.draw(5000, np.random.default_rng(1))


@pytest.fixture(scope="session")
def ring_swarm(ring_rows):
    return fit_swarm({"x": ring_rows[:, 0], "y": ring_rows[:, 1]}, n_members=1000)


@pytest.fixture(scope="session")
def small_swarm(ring_rows):
    return fit_swarm({"x": ring_rows[:, 0], "y": ring_rows[:, 1]}, n_members=12)
