"""The interface of leaves, and the backend's reach."""

import pickle

import numpy as np
import pytest
from diamond import Diamond
from oracles import grid, random_tree

from polyra_geom import LPBackend, Polyhedron
from polyra_logic import (
    Case,
    Leaf,
    Region,
    box,
    convex_hull,
    fit_swarm,
    integer,
    polytope,
    variables,
)

x, y = variables("x y")
DIAMOND = Diamond(np.eye(2) / 2, [0, 0], "x y")
SIDES = polytope(DIAMOND.sides().A, DIAMOND.sides().b, "x y")
ROWS = dict(zip("xy", np.random.default_rng(0).random((2, 60)), strict=True))
SWARM = fit_swarm(ROWS, n_members=4, n_conditions=1)


class CutDiamond(Diamond):
    """It gives one side at a time, as a curved leaf would."""

    def split(self, point, clause):
        sides = self.sides()
        return [Case(sides.take([np.argmax(sides.A @ point - sides.b)]))]


@pytest.mark.parametrize("kind", [Diamond, CutDiamond])
def test_the_required_methods_are_enough(kind):
    leaf = kind(np.eye(2) / 2, [0, 0], "x y")
    assert pickle.loads(pickle.dumps(leaf)) == leaf != kind(np.eye(2), [0, 0], "x y")
    assert leaf.equivalent(SIDES)
    assert leaf.slice({"x": 0.5}).intervals().tolist() == [[-1.5, 1.5]]
    assert leaf.volume().value == pytest.approx(8, rel=0.05)
    assert sorted(leaf.vertices().tolist()) == [[-2, 0], [0, -2], [0, 2], [2, 0]]
    assert leaf.abstract().equivalent(SIDES)
    assert (leaf & integer("x") & (y > 0.5)).maximize(x).value == 1
    assert not leaf.explain([2, 2]).inside
    for seed in range(10):
        other = random_tree(np.random.default_rng(seed), ("x", "y"), 2)
        for ours, theirs in ((leaf & other, SIDES & other), (~leaf & other, ~SIDES & other)):
            assert np.array_equal(ours.to_dnf().contains(grid(2)), theirs.contains(grid(2)))
            assert ours.minimize(x + 2 * y).value == theirs.minimize(x + 2 * y).value


@pytest.mark.parametrize(
    "leaf", [x + y < 1, SWARM, convex_hull(ROWS), integer("x").substitute({"x": x - 2 * y})]
)
def test_splits_cover_their_side_and_not_the_point(leaf):
    points = grid(2, 0.25, 2)
    inside, point = leaf.holds(points), points[~leaf.holds(points)][0]

    def covered(cases, points):
        return np.any([case.polyhedron.contains(points) for case in cases], axis=0)

    def anywhere(directions):
        return np.full(len(directions), -np.inf), np.full(len(directions), np.inf)

    assert leaf.outer().contains(points[inside]).all()
    cases = list(leaf.split(point, leaf.worst_clauses(point[None])[1][0]))
    assert covered(cases, points[inside]).all()
    assert not covered(cases, point)
    cases = list(leaf.split_outside(points[inside][0], anywhere))
    assert covered(cases, points[~inside]).all()
    assert not covered(cases, points[inside][0])


def test_outputs_refuse_a_leaf_that_they_do_not_know(tmp_path):
    for method in (DIAMOND.to_text, DIAMOND.to_latex, DIAMOND.to_sympy, DIAMOND.to_milp):
        with pytest.raises(TypeError, match="Diamond"):
            method()
    with pytest.raises(TypeError, match="Diamond"):
        DIAMOND.save(tmp_path / "file")


def test_a_region_that_is_no_leaf_is_refused():
    class Stranger(Region):
        def __init__(self):
            self._freeze(("x",), ("x",))

        def _content(self):
            return ()

    for region in (Stranger(), ~Stranger(), Stranger() | (x > 0)):
        for method in (region.is_empty, region.to_dnf, lambda r=region: r.contains([[0]])):
            with pytest.raises(TypeError, match="must subclass Leaf"):
                method()
    with pytest.raises(TypeError, match="abstract"):
        Leaf("x")


class Counting:
    """The default backend's answers, by a way that stays open when its methods are deleted."""

    exact_witnesses, calls = True, 0
    _is_empty, _needed_rows = LPBackend.is_empty, LPBackend.needed_rows

    def is_empty(self, polyhedron: Polyhedron):
        self.calls += 1
        return self._is_empty(polyhedron)

    def needed_rows(self, polyhedron: Polyhedron):
        self.calls += 1
        return self._needed_rows(polyhedron)


TWO = box([0, 0], [1, 1], "x y") | box([0.5, 0.5], [2, 3], "x y")
CALLS = {
    "is_empty": lambda **kw: (SWARM & (x > 5)).is_empty(**kw).holds,
    "witness": lambda **kw: SWARM.is_empty(**kw).witness.tolist(),
    "issubset": lambda **kw: (TWO & integer("x")).issubset(TWO | SWARM, **kw).holds,
    "equivalent": lambda **kw: SWARM.equivalent(TWO, **kw).holds,
    "reduce": lambda **kw: (TWO & (x < 9) & SWARM).reduce(**kw),
    "abstract": lambda **kw: TWO.abstract(**kw),
    "abstract a swarm": lambda **kw: (SWARM & TWO & (x < 0.8)).abstract(**kw),
}


@pytest.mark.parametrize("name", CALLS)
def test_no_question_passes_the_backend_by(name, monkeypatch):
    expected, backend = CALLS[name](), Counting()
    assert CALLS[name](backend="lp") == expected
    monkeypatch.delattr(LPBackend, "is_empty")
    monkeypatch.delattr(LPBackend, "needed_rows")
    assert CALLS[name](backend=backend) == expected
    assert backend.calls or name == "witness"  # a training row needs no question
