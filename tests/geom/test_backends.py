"""The contract that every backend must meet."""

import numpy as np
import pytest
from oracles import Z3Backend, random_region, satisfiable, to_z3

from polyra_geom import Backend, LPBackend, Polyhedron, SampleBackend
from polyra_logic import box, variables

SQUARE = Polyhedron([[1, 0], [-1, 0], [0, 1], [0, -1]], [1, 0, 1, 0])


@pytest.fixture(params=[LPBackend(), SampleBackend(), Z3Backend()], ids=lambda b: type(b).__name__)
def backend(request):
    assert isinstance(request.param, Backend)
    return request.param


@pytest.mark.parametrize(
    "polyhedron",
    [
        SQUARE,
        Polyhedron.everything(3),
        Polyhedron([[0, 0]], [0]),
        Polyhedron([[1, 1]], [-5], strict=True),
        Polyhedron([[1], [-1]], [2, -2]),
        Polyhedron(SQUARE.A, [1e6 + 1, -1e6, 1e-3, 0]),
    ],
)
def test_a_no_comes_with_a_witness(backend, polyhedron):
    verdict = backend.is_empty(polyhedron)
    assert not verdict
    assert verdict.proven
    assert polyhedron.contains(verdict.witness)


@pytest.mark.parametrize(
    "polyhedron",
    [
        Polyhedron([[1, 0, 0], [-1, 0, 0]], [0, -1]),
        Polyhedron([[1, 2], [-1, -2]], [3, -3], strict=[True, False]),
        Polyhedron([[0, 0]], [0], strict=True),
        Polyhedron(np.zeros((1, 0)), [-1]),
    ],
)
def test_a_yes_says_whether_it_is_proven(backend, polyhedron):
    verdict = backend.is_empty(polyhedron)
    assert verdict
    assert verdict.witness is None
    assert verdict.proven != isinstance(backend, SampleBackend)
    assert verdict.conflict is None or backend.is_empty(polyhedron.take(verdict.conflict))


def test_needed_rows_keep_one_of_each_edge(backend):
    padded = SQUARE.intersect(Polyhedron([[2, 0], [1, 1], [1, 1], [-1, 1]], [2, 9, 2, 0.5]))
    kept = backend.needed_rows(padded)
    assert kept[1:4].all()
    assert kept[0] != kept[4]
    assert kept[5:].tolist() == [False, False, True]


def test_decisions_on_trees_go_through_the_backend(backend):
    x, y = variables("x y")
    frame = box([0, 0], [3, 3], "x y") - box([1, 1], [2, 2], "x y")
    assert frame.issubset((x < 1) | (x > 2) | (y < 1) | (y > 2), backend=backend)
    assert frame.is_empty(backend=backend).witness is not None
    assert frame.equivalent(frame.to_dnf(), backend=backend).proven != isinstance(
        backend, SampleBackend
    )
    assert (frame & (x <= 9)).reduce(backend=backend).equivalent(frame)


@pytest.mark.parametrize("seed", range(20))
def test_a_proven_verdict_is_right(backend, seed):
    region = random_region(seed) & random_region(seed + 100)
    verdict = region.is_empty(backend=backend)
    assert not verdict.proven or bool(verdict) != satisfiable(to_z3(region))
