"""Shapes of generated rules against exact arithmetic, and under changes that keep their meaning.

For more seeds: `PYTHONPATH=tests python tests/query/test_generated_shapes.py FIRST COUNT`.
"""

import math
import random
import sys
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import exact_shapes as exact
import numpy as np
import pytest
from exact_shapes import TooLargeError, decimal, tree_of
from generator import (
    EXACT,
    INNER,
    OUTER,
    Oracle,
    Row,
    all_of,
    any_of,
    dot,
    draw,
    map_rows,
    negated,
    split,
    transform,
)
from scipy import stats

from polyra_geom.core.rational import read_number
from polyra_logic import (
    EmptyError,
    UnboundedError,
    from_sympy,
    parse,
    variables,
)

ROUNDED = 1e-13
"""How far, as a share of the terms, rounding the rule's numbers may move an answer."""


def is_written(case):
    """Whether the library sees exactly the rule's own numbers, so that answers must be exact."""
    rows = []
    map_rows(case.tree, rows.append)
    numbers = {number for row in rows for number in (*row.a, row.b)}
    return all(decimal(n) == n and not read_number(float(n))[2] for n in numbers)


def is_far(case):
    """Whether a bound is so large that it may have swallowed a small number without a trace."""
    rows = []
    map_rows(case.tree, rows.append)
    return any(abs(row.b) > 1e12 * min(map(abs, filter(None, row.a))) for row in rows)


def assert_within(inner, outer):
    """Each point of one case is in the other: exactly, if all numbers are short."""
    if Oracle(inner).holds(negated(outer.tree)):
        assert not (is_written(inner) and is_written(outer))
        assert_nearly_within(inner, outer)


def assert_nearly_within(inner, outer):
    loose, tight = Oracle(outer, OUTER).formula(outer.tree), Oracle(inner, INNER)
    assert tight._ask(f"(assert (not {loose}))(check-sat)") == "unsat"


def assert_same(case, tree):
    assert_within(case, case.having(tree))
    assert_within(case.having(tree), case)


def blur(case):
    """The share of the rule's detail that rounding its numbers can blur."""
    return (
        ROUNDED
        * 100
        * max(float(1 + abs(o / u)) for o, u in zip(case.origin, case.unit, strict=True))
    )


def assert_same_points(found, expected, unit, share):
    """Only a point with a twin may be missing, as at the end of a crack that rounding shuts."""
    unit = np.array(unit, dtype=float)
    found, expected = found / unit, np.array(expected, dtype=float).reshape(-1, len(unit)) / unit

    def near(point, others):
        return (np.abs(others - point).max(axis=1) <= 1e-10 * np.abs(point).max() + share).sum()

    for point in found:
        assert near(point, expected), (point, expected)
    for point in expected:
        assert near(point, found) or near(point, expected) > 1, (point, found)


def check_vertices(seed, rng):
    case = draw(seed, max_dimension=5)
    expected, found = exact.corners(case), case.region.vertices()
    if is_written(case):
        assert sorted(map(tuple, found.tolist())) == sorted(
            {tuple(map(float, p)) for p in expected}
        )
    else:
        assert_same_points(found, expected, case.unit, blur(case))
        assert len(found) <= len(expected)


def check_vertices_after_a_change(seed, rng):
    case = draw(seed)
    change, before = transform(case, rng), case.region.vertices()
    expected = [change.point(list(map(decimal, point))) for point in before]
    found = change.case.region.vertices()
    assert_same_points(found, expected, change.case.unit, max(blur(case), blur(change.case)))


def assert_same_volume(found, expected, *cases):
    share = 1e-12 if all(map(is_written, cases)) and len(cases[0].names) > 1 else 1e-9
    room = 100 * max(map(blur, cases))
    assert found.value == pytest.approx(float(expected), rel=share + room, abs=5 * found.error)


def check_volume(seed, rng):
    case = draw(seed, max_dimension=4, bounded=seed % 4 > 0)
    assert_same_volume(case.region.volume(), exact.volume(case), case)


def check_volume_after_a_change(seed, rng):
    case = draw(seed, bounded=seed % 4 > 0)
    change = transform(case, rng)
    before, after = case.region.volume(), change.case.region.volume()
    factor = float(math.prod(change.scale))
    after = type(after)(after.value, math.hypot(after.error, before.error * factor))
    assert_same_volume(after, before.value * factor, case, change.case)


def check_sample(seed, rng):
    case = draw(seed, bounded=seed % 4 > 0)
    case = transform(case, rng).case if seed % 2 else case
    pieces = exact.pieces_of(case)
    sizes = [exact.dimension_of(case, piece) for piece in pieces]
    widest = [piece for piece, size in zip(pieces, sizes, strict=True) if size == max(sizes)]
    if not pieces or not all(exact.is_bounded(case, piece) for piece in widest):
        with pytest.raises(UnboundedError if pieces else EmptyError):
            case.region.sample(5, seed)
        return
    points = case.region.sample(200, seed)
    assert all(case.contains(point, OUTER) for point in points[:10])
    if max(sizes) == len(case.names) <= 4:
        cost = case.draw_cost(rng)
        side = Row(cost, "<=", dot(cost, map(decimal, case.region.sample(1, 0)[0])))
        part = case.having(all_of(case.tree, side)).region
        share = part.volume().value / case.region.volume().value
        hits = int(case.having(side).region.contains(points).sum())
        assert stats.binomtest(hits, len(points), min(share, 1)).pvalue > 1e-7


def check_projection(seed, rng):
    case = draw(seed)
    case = transform(case, rng).case if seed % 2 else case
    kept = rng.sample(range(len(case.names)), rng.randint(1, min(len(case.names), 4)))
    shadow = case.having(tree_of(case.region.project([case.names[k] for k in kept]), case.names))
    if Oracle(case).holds(negated(shadow.tree)):
        assert not (is_written(case) and is_written(shadow)) or is_far(shadow)
        # A long number is uncertain by a share of its own size, however much of it then cancels.
        room = [Fraction(blur(case)) * unit for unit in case.unit]
        wider = map_rows(shadow.tree, lambda r: replace(r, b=r.b + dot(map(abs, r.a), room)))
        assert_nearly_within(case, case.having(wider))
    if exact.reaches_beyond_shadow(shadow.tree, case, kept):
        assert not (is_written(case) and is_written(shadow)) or is_far(shadow)
        assert not exact.reaches_beyond_shadow(shadow.tree, case, kept, OUTER, INNER)


def check_components(seed, rng):
    case = draw(seed)
    expected = exact.count_components(case)
    parts = transform(case, rng).case.region.components() if seed % 2 else case.region.components()
    assert len(parts) == expected
    if not seed % 2:
        assert_same(case, any_of(*(tree_of(part, case.names) for part in parts)))


def rows_of(A, b, strict):
    rows = zip(A.tolist(), b.tolist(), strict, strict=True)
    return all_of(
        *(Row(tuple(map(decimal, a)), "<" if s else "<=", decimal(c)) for a, c, s in rows)
    )


def check_polytopes(seed, rng):
    case = draw(seed)
    pieces = [rows_of(p.A, p.b, p.strict) for p in case.region.polytopes()]
    assert all(Oracle(case.having(piece), OUTER).holds() for piece in pieces)
    assert_same(case, any_of(*pieces))


def check_inequalities(seed, rng):
    case = draw(seed, depth=0)
    A, b = split(split(case, rng).case, rng).case.region.to_inequalities()
    closures = (all_of(*exact.closed(piece)) for piece in exact.pieces_of(case))
    assert_same(case.having(any_of(*closures)), rows_of(A, b, [False] * len(b)))


def check_substitution(seed, rng):
    case = draw(seed)
    d, unknowns = len(case.names), variables(case.names)
    column, other = rng.randrange(d), rng.randrange(d)
    value = decimal(case.draw_point(rng)[column])
    slope = decimal(rng.choice([0, 0, 1, -3, 0.1]) * case.unit[column] / case.unit[other])
    name = case.names[column]
    if slope:
        found = case.region.substitute({name: float(slope) * unknowns[other] + float(value)})
    else:
        found = case.region.slice({name: float(value)})
    found = case.having(tree_of(found, case.names))
    for _ in range(6):
        point = list(case.draw_point(rng))
        image = [slope * point[other] + value if k == column else x for k, x in enumerate(point)]
        if found.contains(point) != case.contains(image):
            complement = case.having(negated(case.tree))
            assert case.contains(image, OUTER) == complement.contains(image, OUTER) is True


def check_other_forms(seed, rng):
    case = draw(seed)
    region = case.region
    if max(len(c.pieces()) for c in (case, case.having(negated(case.tree)))) > 200:
        raise TooLargeError
    form = rng.choice(
        [
            region.simplify,
            region.to_dnf,
            region.to_cnf,
            lambda: parse(region.to_text(), case.names),
            lambda: from_sympy(region.to_sympy(), case.names),
        ]
    )()
    given, found = tree_of(region, case.names), tree_of(form, case.names)
    assert not Oracle(case.having(given), EXACT).holds(negated(found))
    assert not Oracle(case.having(found), EXACT).holds(negated(given))


CHECKS = [check for name, check in dict(globals()).items() if name.startswith("check_")]


def run(check, seeds):
    """The outcome of each seed."""
    for seed in seeds:
        try:
            check(seed, random.Random(seed))
            yield "right"
        except TooLargeError:
            yield "too large to check"


@pytest.mark.parametrize("check", CHECKS)
def test_generated_rules(check):
    assert Counter(run(check, range(12)))["right"] >= 6


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    for check in CHECKS:
        print(check.__name__, dict(Counter(run(check, range(first, first + count)))))
