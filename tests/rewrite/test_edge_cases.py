"""Rewrites and notations on deep trees, on cancelling numbers, and where nothing is left."""

import pickle
import tracemalloc

import numpy as np
import pytest
import sympy

from polyra_logic import (
    FALSE,
    TRUE,
    BudgetError,
    box,
    equal,
    from_sympy,
    load,
    parse,
    polytope,
    variables,
)

x, y = variables("x y")


def alternating_chain(depth):
    region = x <= 0
    for level in range(depth):
        region = region & (y <= level) if level % 2 else region | (x + y >= level)
    return region


def test_a_deep_chain_prints_in_memory_proportional_to_its_length():
    region = alternating_chain(2000)
    tracemalloc.start()
    text, latex = region.to_text(), region.to_latex()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000 * 2000
    assert text.count("(") == text.count(")") == latex.count(r"\left(") == 1999
    assert repr(region).startswith("<And of 2,001 halfspaces")
    assert parse(text, "x y").to_text() == text


def test_sympy_has_a_stated_depth(rng):
    region, points = alternating_chain(250), rng.uniform(-300, 300, (500, 2))
    assert np.array_equal(from_sympy(region.to_sympy()).contains(points), region.contains(points))
    with pytest.raises(BudgetError, match=r"1,000 levels deep.*250"):
        alternating_chain(1000).to_sympy()


def test_sympy_infinities_are_open_ends():
    u, v = sympy.symbols("u v")
    assert from_sympy(sympy.reduce_inequalities([2 * u > 6], u)).to_text() == "u > 3"
    assert from_sympy(sympy.reduce_inequalities([u**2 > 4], u)).intervals().tolist() == [
        [-np.inf, -2],
        [2, np.inf],
    ]
    assert from_sympy(sympy.Ne(u, sympy.oo) & (u - v >= -sympy.oo)).simplify() == TRUE
    assert from_sympy((u >= sympy.oo) | sympy.Eq(v, -sympy.oo)).simplify() == FALSE
    for relation in (u * v < sympy.oo, sympy.oo * u < 1):
        with pytest.raises(ValueError, match="not linear"):
            from_sympy(relation)


@pytest.mark.parametrize("rewrite", ["simplify", "to_cnf", "to_dnf", "reduce"])
@pytest.mark.parametrize(("b", "constant"), [(0, TRUE), (-1, FALSE)])
def test_everything_and_nothing_keep_their_columns(rewrite, b, constant, tmp_path):
    found = getattr(polytope(np.zeros((2, 3)), [0, b]), rewrite)()
    found.save(tmp_path / "file")
    for same in (found, ~~found, load(tmp_path / "file"), pickle.loads(pickle.dumps(found))):
        assert same == constant
        assert hash(same) == hash(constant)
        assert same.to_inequalities()[0].shape == (-b, 3)
        assert same.vertices().shape == (0, 3)
        assert same.volume().value == (0 if b else np.inf)
        assert same.contains(np.zeros((2, 3))).tolist() == [not b] * 2
        assert same.slice({"x1": 0}).variables == ("x0", "x2")


def test_an_empty_slice_keeps_its_other_columns():
    nothing = box([0, 0, 0], [1, 1, 1], "x y z").slice({"y": 2})
    assert (nothing, nothing.variables) == (FALSE, ("x", "z"))


def test_what_cancels_in_a_substitution_leaves_no_plane():
    (u,) = variables("u")
    assert (3 * x - y <= 0).substitute({"x": 0.1 * u, "y": 0.3 * u}) == TRUE
    assert (3 * x - y < 0).substitute({"x": u / 3 + 0.1, "y": u + 0.3}) == FALSE
    assert equal(3 * x + y, 0.3).slice({"x": 0.1}).to_text() == "y = 0"
    assert (x - y <= 0.1).slice({"y": 1.7e9}).to_text() == "x <= 1700000000.1"
    assert (x + y <= 1700000000.1).slice({"y": 1.7e9}).to_text() == "x <= 0.1"
