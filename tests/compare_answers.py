"""Compares decisions, optima, bounds, nearest points, centres, intervals and `reduce` with z3.

    python tests/compare_answers.py --cases 1000

Each case draws rules and one query, and asks it after a change that keeps their meaning; every
fifth case also asks it before. That both answers equal the exact one shows the change to be idle.

An answer is *right* if it agrees with exact arithmetic on the rule as it was meant. If
some number had to be rounded, an answer may instead be *within the tolerance*. Others are
*wrong*.
"""

import argparse
import math
import random
import sys
import warnings
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from itertools import chain, pairwise
from unittest.mock import patch

import numpy as np
from generator import (
    INNER,
    OUTER,
    SLACK,
    Node,
    Oracle,
    Row,
    all_of,
    any_of,
    dot,
    draw,
    draw_pair,
    fold_plain,
    limit,
    map_rows,
    negated,
    transform,
)

from polyra_geom import BudgetError, EmptyError, SolverError, UnboundedError
from polyra_geom.core.tolerance import WRITTEN_DIGITS
from polyra_geom.solve import feasibility
from polyra_logic import TRUE, And, Halfspace, Or

RIGHT, TOLERATED, WRONG, REFUSED = "right", "within the tolerance", "wrong", "refused"
PRECISION = Fraction(1, 10**12)
"""The error allowed in a right value, as a share of its terms."""
ENDLESS = Fraction(10) ** 250


def decimal(value):
    return Fraction(repr(float(value)))


def floats(values):
    return np.array(values, dtype=float)


def rows_of(tree):
    return fold_plain(tree, lambda row: [row], *[lambda parts: list(chain(*parts))] * 2)


def as_stored(row):
    return Row(tuple(map(decimal, row.a)), row.relation, decimal(row.b))


def is_written(row):
    """Whether floating point holds the row with so few digits that it has no tolerance."""
    return all(Fraction(f"{float(c):.{WRITTEN_DIGITS}g}") == c for c in (*row.a, row.b))


class Judge:
    """Checks the claims of one answer, and notes whether any of them needed the tolerance."""

    def __init__(self, *trees):
        self.trees, self.outcome = list(trees), RIGHT

    def tolerate(self, possible, message):
        assert not all(map(is_written, rows_of(all_of(*self.trees)))), (
            f"{message}, though no number is rounded"
        )
        assert possible, message
        self.outcome = TOLERATED

    def claim(self, case, holds, message):
        """That the case holds a point, or that it holds none."""
        if Oracle(case).holds() != holds:
            stored = case.having(map_rows(case.tree, as_stored))
            readings = Oracle(case, OUTER if holds else INNER), Oracle(stored)
            self.tolerate(any(oracle.holds() == holds for oracle in readings), message)

    def member(self, case, point):
        assert case.contains(point, OUTER), f"the point {point.tolist()} is outside"

    def least(self, case, cost, value):
        """That `value` is the infimum. Returns the error that is allowed."""

        def below(level):
            return case.having(all_of(case.tree, Row(cost, "<=", level)))

        if math.isinf(value):
            reached = below(-ENDLESS) if value < 0 else case
            return self.claim(reached, value < 0, f"the optimum is not {value}")
        value = Fraction(value)
        error = PRECISION * (abs(value) + dot(map(abs, cost), sizes(case)))
        self.claim(below(value - error), False, f"a point beats {float(value)}")
        self.claim(below(value + error), True, f"no point reaches {float(value)}")
        return error


def sizes(case):
    return [abs(origin) + 10 * unit for origin, unit in zip(case.origin, case.unit, strict=True)]


def blurred(case):
    """Sizes for a point: to step inside a row with a time stamp, each variable may move as far."""
    blur = max(size / unit for size, unit in zip(sizes(case), case.unit, strict=True))
    return [blur * unit for unit in case.unit]


def check_verdict(judge, verdict, counterexamples):
    assert verdict.proven
    judge.claim(counterexamples, not verdict, f"the verdict is not {bool(verdict)}")
    if not verdict:
        judge.member(counterexamples, verdict.witness)


def check_is_empty(judge, case, other, cost, target):
    both = case.having(all_of(case.tree, other.tree))
    check_verdict(judge, both.region.is_empty(), both)


def check_issubset(judge, case, other, cost, target):
    excess = case.having(all_of(case.tree, negated(other.tree)))
    check_verdict(judge, case.region.issubset(other.region), excess)


def check_equivalent(judge, case, other, cost, target):
    """Against the rule with its rows multiplied, and with a piece added that may be idle."""
    tripled = map_rows(case.tree, lambda r: Row(tuple(3 * c for c in r.a), r.relation, 3 * r.b))
    twin = case.having(any_of(tripled, all_of(other.tree, Row(cost, "=", dot(cost, target)))))
    judge.trees.append(twin.tree)
    differences = any_of(all_of(case.tree, negated(tripled)), all_of(twin.tree, negated(case.tree)))
    check_verdict(judge, case.region.equivalent(twin.region), case.having(differences))


def check_logic(judge, case, other, cost, target):
    """No tolerance excuses a rule that shares a point with its own negation."""
    region = case.region
    assert (region & ~region).is_empty(), "r & ~r is not empty"
    assert region.issubset(region | other.region), "r is not within r | s"


def check_minimize(judge, case, other, cost, target):
    found = case.region.minimize(floats(cost), time_limit=None)
    assert found.status == {math.inf: "infeasible", -math.inf: "unbounded"}.get(
        found.value, found.status
    )
    error = judge.least(case, cost, found.value)
    if math.isfinite(found.value):
        judge.member(case, found.point)
        point = [Fraction(value) for value in found.point]
        error += PRECISION * dot(map(abs, cost), np.abs(point) + blurred(case))
        assert abs(dot(cost, point) - Fraction(found.value)) <= error, "the point is not optimal"
        if len(case.pieces()) < 100 and Oracle(case).least(cost)[1] != found.attained:
            judge.tolerate(True, f"the status is not {found.status}")


def check_bounds(judge, case, other, cost, target):
    try:
        low, high = case.region.bounds()
    except EmptyError:
        return judge.claim(case, False, "it is not empty")
    for column, sign in np.ndindex(len(low), 2):
        axis = limit(len(low), column, 1 - 2 * sign, 0).a
        judge.least(case, axis, -high[column] if sign else low[column])
    return None


def check_nearest(judge, case, other, cost, target):
    unit = case.unit if target[0].numerator % 2 else (Fraction(1),) * len(target)
    try:
        point = case.region.nearest(floats([target]), scale=floats([unit]))[0]
    except EmptyError:
        return judge.claim(case, False, "it is not empty")
    judge.member(case, point)
    distance = math.hypot(
        *((Fraction(p) - t) / u for p, t, u in zip(point, target, unit, strict=True))
    )
    error = PRECISION * math.hypot(*((np.abs(point) + floats(blurred(case))) / floats(unit)))
    exact = math.sqrt(Oracle(case).nearest(target, unit))
    if abs(distance - exact) > error and not case.region.contains([floats(target)]):
        # A piece that the tolerance opens is nearer; one that it closes leaves a farther point.
        stored = case.having(map_rows(case.tree, as_stored))
        others = Oracle(case, INNER).nearest(target, unit), Oracle(stored).nearest(target, unit)
        farthest = math.sqrt(max(others))
        judge.tolerate(distance <= farthest + error, f"{distance} away, not {exact}")
    return None


def check_center(judge, case, other, cost, target):
    """The ball is inside, and no convex piece holds a larger one."""
    d = len(case.names)

    def with_radius(row):
        return Row((*row.a, Fraction(math.hypot(*row.a))), "<=", row.b)

    def balls(radius):
        pieces = any_of(*(all_of(*map(with_radius, piece)) for piece in case.pieces()))
        tree = all_of(pieces, limit(d + 1, d, -1, Fraction(radius)))
        return replace(case, names=(*case.names, "radius"), tree=tree)

    try:
        point, radius = case.region.center()
    except EmptyError:
        return judge.claim(case, False, "it is not empty")
    except UnboundedError:
        return judge.claim(balls(ENDLESS), True, "it holds no balls of any size")
    point = [Fraction(value) for value in point]
    judge.member(case, floats(point))
    error = float(PRECISION * math.hypot(*sizes(case), *point)) + 1e-9 * radius
    judge.claim(balls(radius + error), False, f"a ball is larger than {radius}")
    outside = case.having(negated(case.tree))
    room = math.sqrt(Oracle(outside).nearest(point, [1] * d))
    if room < radius - error:  # perhaps by a crack that is thinner than the tolerance
        room = math.sqrt(Oracle(outside, INNER).nearest(point, [1] * d))
        judge.tolerate(room >= radius - error, f"a ball of {radius} has only {room} of room")
    return None


def check_intervals(judge, case, other, cost, target):
    """The rule is true inside the intervals, false between them, and changes at each end."""
    found = case.region.intervals()
    assert (np.diff(found.ravel()) >= 0).all()
    ends = sorted({row.b / row.a[0] for row in rows_of(case.tree)})
    between = [(p + q) / 2 for p, q in zip([-ENDLESS, *ends], [*ends, ENDLESS], strict=True)]
    inside = [case.contains([point]) for point in between]
    exact = [-math.inf] * inside[0]
    for end, before, after in zip(ends, inside, inside[1:], strict=False):
        exact += [float(end)] * ((before != (on := case.contains([end]))) + (after != on))
    exact += [math.inf] * inside[-1]
    if len(exact) != found.size or not np.allclose(exact, found.ravel(), 1e-15, 0):
        crowded = [float(p) for p, q in pairwise(ends) if q - p < SLACK * abs(p)]

        def clear(values):
            return [v for v in values if not np.isclose(v, crowded, 4 * float(SLACK), 0).any()]

        ours, theirs = clear(found.ravel()), clear(exact)
        same = len(ours) == len(theirs) and np.allclose(ours, theirs, 1e-15, 0)
        judge.tolerate(same, f"the intervals are {exact}, not {found.tolist()}")


def check_reduce(judge, case, other, cost, target):
    """The set stays the same, and a convex rule keeps no idle row."""
    meant = {as_stored(row): row for row in rows_of(case.tree)}

    def as_tree(region):
        if isinstance(region, Halfspace):
            a = dict(zip(region.variables, region.a, strict=True))
            relation = "<" if region.strict else "<="
            return meant[as_stored(Row([a.get(n, 0) for n in case.names], relation, region.b))]
        is_and = isinstance(region, And) or (region == TRUE and not isinstance(region, Or))
        return Node("and" if is_and else "or", tuple(map(as_tree, region.children)))

    reduced = as_tree(case.region.reduce())
    for first, second in ((case.tree, reduced), (reduced, case.tree)):
        judge.claim(case.having(all_of(first, negated(second))), False, "the set has changed")
    if len(case.pieces()) == 1 and isinstance(reduced, Node):
        for row in reduced.children:
            others = (kept for kept in reduced.children if kept is not row)
            judge.claim(case.having(all_of(*others, negated(row))), True, "an idle row is kept")


QUERIES = {  # how often each is asked, and what it asks of the generator
    check_is_empty: (22, {}),
    check_issubset: (15, {}),
    check_equivalent: (3, {"max_dimension": 5}),
    check_logic: (4, {}),
    check_minimize: (25, {}),
    check_bounds: (4, {}),
    check_nearest: (9, {}),
    check_center: (1, {}),
    check_intervals: (12, {"dimension": 1}),
    check_reduce: (4, {}),
}
PAIRED = check_is_empty, check_issubset, check_equivalent, check_logic
ASKED_TWICE = 5
SHARE_BY_HIGHS = 0.15
"""Drawn systems are mostly small, so this share is sent the way of large ones."""


def answers(seed, only=None):
    """The query's name, the outcome and any complaint, for each time that it is asked."""
    rng = random.Random(f"query {seed}")
    check = rng.choices(list(QUERIES), [share for share, _ in QUERIES.values()])[0]
    check = only or check
    options = QUERIES[check][1]
    case, other = draw_pair(seed, **options) if check in PAIRED else [draw(seed, **options)] * 2
    cost, target, change = case.draw_cost(rng), case.draw_point(rng), transform(case, rng)
    new_cost = change.row(Row(cost, "<=", 0)).a
    new_other = change.applied_to(other) if check in PAIRED else change.case
    changed = change.case, new_other, new_cost, change.point(target)
    small = 0 if rng.random() < SHARE_BY_HIGHS else feasibility.SMALL
    for question in [changed] if seed % ASKED_TWICE else [(case, other, cost, target), changed]:
        judge, complaint = Judge(question[0].tree, question[1].tree, Row(question[2], "<=", 0)), ""
        try:
            with patch.object(feasibility, "SMALL", small), warnings.catch_warnings():
                warnings.simplefilter("error", RuntimeWarning)
                check(judge, *question)
        except Exception as error:
            judge.outcome = REFUSED if isinstance(error, SolverError | BudgetError) else WRONG
            complaint = f"{type(error).__name__}: {error}"
        yield check.__name__.removeprefix("check_"), judge.outcome, complaint


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    names = {check.__name__.removeprefix("check_"): check for check in QUERIES}
    parser.add_argument("--only", choices=names, help="ask just this query")
    options, counts = parser.parse_args(), Counter()
    for seed in range(options.first_seed, options.first_seed + options.cases):
        for query, outcome, complaint in answers(seed, names.get(options.only)):
            counts.update([(query, outcome), ("all", outcome)])
            if outcome != RIGHT:
                print(f"seed {seed}, {query}: {outcome}. {complaint}", flush=True)
    outcomes = RIGHT, TOLERATED, REFUSED, WRONG
    print(f"{options.cases:,} cases\n\n| Query | {' | '.join(outcomes)} |")
    for query in [*names, "all"]:
        print(f"| {query} | {' | '.join(f'{counts[query, o]:,}' for o in outcomes)} |")
    return counts["all", WRONG] > 0


if __name__ == "__main__":
    sys.exit(main())
