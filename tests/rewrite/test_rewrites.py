import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import NAMES, brute_force, grid, random_region, same_set

from polyra_logic import FALSE, TRUE, And, BudgetError, Halfspace, Not, Or, Swarm, box, variables

x, y, z = variables("x y z")
REWRITES = ["simplify", "to_cnf", "to_dnf", "reduce"]

halfspaces = st.builds(
    lambda a, b, strict, names: Halfspace(a, b, strict=strict, names=names),
    st.lists(st.integers(-2, 2), min_size=3, max_size=3),
    st.integers(-3, 3),
    st.booleans(),
    st.permutations(NAMES),
)
trees = st.recursive(
    halfspaces | st.sampled_from([TRUE, FALSE]),
    lambda inner: (
        inner.map(Not)
        | st.builds(
            lambda kind, parts: kind(*parts),
            st.sampled_from([And, Or]),
            st.lists(inner, max_size=3),
        )
    ),
    max_leaves=10,
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(trees)
def test_every_rewrite_keeps_membership_boundary_points_included(tree):
    points = grid(3, step=1)
    columns = dict(zip(tree.variables or NAMES, points.T, strict=True))
    expected = brute_force(tree, columns)
    for rewrite in REWRITES:
        assert np.array_equal(getattr(tree, rewrite)().contains(points), expected), rewrite
    if tree.variables:
        in_pieces = [piece.contains(points) for piece in tree.polytopes()]
        assert np.array_equal(np.any([np.zeros(len(points)), *in_pieces], axis=0), expected)


@pytest.mark.parametrize("seed", range(25))
def test_rewrites_give_the_same_set_by_z3(seed):
    region = random_region(seed)
    for rewrite in REWRITES:
        assert same_set(getattr(region, rewrite)(), region), rewrite


@pytest.mark.parametrize("rewrite", REWRITES)
def test_a_halfspace_with_its_complement(rewrite):
    h = 3 * x + 4 * y <= 12
    assert getattr(h & ~h, rewrite)() == FALSE
    assert getattr(h | Not(h), rewrite)() == TRUE


def test_the_rules_of_appendix_j1():
    a, b, c = x <= 1, y <= 1, z <= 1
    assert And(TRUE, a, And(b, c), a).simplify() == And(a, b, c)
    assert Or(FALSE, a, Or(b, c)).simplify() == Or(a, b, c)
    assert Not(a | Not(b)).simplify() == And(x > 1, b)
    assert (a & FALSE).simplify() == FALSE


def test_normal_forms_have_two_levels():
    region = ((x <= 1) | (y <= 1)) & ((x >= 0) | ((y >= 0) & (z >= 0)))
    for form, outer, inner in ((region.to_dnf(), Or, And), (region.to_cnf(), And, Or)):
        assert type(form) is outer
        assert all(type(term) is inner for term in form.children)
        assert all(type(leaf) is Halfspace for term in form.children for leaf in term.children)


def test_exponential_forms_are_refused_by_their_budget():
    region = And(*((v <= 0) | (v >= 1) for v in variables([f"v{k}" for k in range(64)])))
    for expand in (region.to_dnf, region.polytopes, (~region).to_cnf):
        with pytest.raises(BudgetError, match="max_terms=10,000"):
            expand()


def test_a_swarm_keeps_membership_as_ordinary_nodes(small_swarm, rng):
    points = rng.random((3000, 2))
    expected = small_swarm.contains(points)
    for form in (small_swarm.to_cnf(), small_swarm.reduce(), And(*small_swarm), ~~small_swarm):
        assert np.array_equal(form.contains(points), expected)
    assert np.array_equal(
        np.any([p.contains(points) for p in small_swarm.polytopes()], 0), expected
    )


def test_to_inequalities():
    A, b = ((x + 2 * y <= 3) & ~(y < 1)).to_inequalities()
    assert (A.tolist(), b.tolist()) == ([[1, 2], [0, -1]], [3, -1])
    A, b = (box([0], [1]) | box([1], [2])).to_inequalities()
    assert sorted(zip(A[:, 0], b, strict=True)) == [(-1, 0), (1, 2)]
    with pytest.raises(ValueError, match="polytopes"):
        ((x <= 0) | (x >= 1)).to_inequalities()


def test_slices():
    assert (x <= 1).slice({"x": 1}) is TRUE
    assert (x <= 1).slice({"x": 2}) is FALSE
    assert box([0, 0], [1, 5], "x y").slice({"x": 0.5}).intervals().tolist() == [[0, 5]]
    with pytest.raises(ValueError, match="no variable 'w'"):
        (x <= 1).slice({"w": 1})
    with pytest.raises(ValueError, match="'x' holds NaN"):
        (x <= 1).slice({"x": np.nan})


@pytest.mark.parametrize("seed", range(15))
def test_substituting_is_evaluating_at_the_image(seed):
    region, (u, v) = random_region(seed), variables("u v")
    changed = region.substitute({"x": 2 * u - v + 1, "y": z, "z": 3})
    columns = dict(zip("uvz", grid(3).T, strict=True))
    image = {"x": 2 * columns["u"] - columns["v"] + 1, "y": columns["z"], "z": 3}
    assert np.array_equal(changed.contains(columns), region.contains(image))


def test_a_swarm_is_sliced_and_substituted_on_its_arrays(ring_swarm, rng):
    values, (t,) = rng.random(2000), variables("t")
    line = ring_swarm.substitute({"x": t, "y": 1 - t / 2})
    assert isinstance(line, Swarm)
    assert np.array_equal(
        line.contains(values), ring_swarm.contains({"x": values, "y": 1 - values / 2})
    )
    assert ring_swarm.slice({"x": 0.3}).variables == ("y",)
    assert ring_swarm.slice({"x": 0.5, "y": 0.5}) is FALSE
    assert ring_swarm.slice({"x": 0.5, "y": 0.2}) is TRUE
