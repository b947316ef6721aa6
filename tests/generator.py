"""Random rules that vary everything at once, changes that keep their meaning, and exact answers.

A `Case` holds a rule in fractions, as its author meant it. `case.region` is the same rule in
floating point, for the library; `Oracle(case)` answers questions about the fractions with z3.

    case = draw(seed)
    change = transform(case, random.Random(seed))
    assert bool(change.case.region.is_empty()) != Oracle(case).holds()

An answer that differs from the exact one may still lie within the documented tolerance. It does
if it falls between the answers for `Oracle(case, INNER)` and `Oracle(case, OUTER)`.
"""

from __future__ import annotations

import itertools
import math
import random
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np
import z3

from polyra_geom.core.tolerance import TOLERANCE
from polyra_logic import And, Halfspace, Not, Or

ZERO = Fraction(0)
NAMES = ("x", "y", "z", "t", "flow", "head", "x9", "x10")
UNITS = [Fraction(10) ** power for power in (-9, -6, -3, -2, 2, 3, 6, 9)]
UNITS += [Fraction(text) for text in ("0.3048", "3600", "1/3600", "5/9", "1/1024")]
TIMESTAMPS = [Fraction(text) for text in ("1700000000", "1712345678", "20240101", "-50000")]
FAR = [Fraction(10) ** power for power in (9, 10, 12, 15, 18, 20, 25, 30)]

EXACT, INNER, OUTER = "exact", "inner", "outer"
"""Readings of a rule. INNER moves strict rows in by the tolerance, and OUTER moves all rows out."""
SLACK = 8 * Fraction(repr(TOLERANCE))
"""The tolerance of one row, with room for the other rows that meet it at a corner."""


@dataclass(frozen=True)
class Row:
    """`a @ x` compared with `b` by "<=", "<" or "="."""

    a: tuple[Fraction, ...]
    relation: str
    b: Fraction


@dataclass(frozen=True)
class Node:
    """An "and", an "or" or a "not" of rows and nodes."""

    kind: str
    children: tuple[Row | Node, ...]


def all_of(*children):
    return Node("and", children)


def any_of(*children):
    return Node("or", children)


def negated(child):
    return Node("not", (child,))


def limit(dimension, column, sign, value):
    """The row `sign * x[column] <= sign * value`."""
    return Row(
        tuple(Fraction(sign) if k == column else ZERO for k in range(dimension)), "<=", sign * value
    )


def dot(a, x):
    return sum((p * q for p, q in zip(a, x, strict=True) if p and q), Fraction(0))


def map_rows(tree, change):
    if isinstance(tree, Row):
        return change(tree)
    return Node(tree.kind, tuple(map_rows(child, change) for child in tree.children))


def fold_plain(tree, row, both, either, negate=False):
    """Fold the tree with negations pushed into rows, and equalities as two rows."""
    if isinstance(tree, Row):
        if tree.relation == "=":
            halves = Row(tree.a, "<=", tree.b), Row(tuple(c and -c for c in tree.a), "<=", -tree.b)
            return fold_plain(all_of(*halves), row, both, either, negate)
        if negate:
            tree = Row(
                tuple(c and -c for c in tree.a), "<=" if tree.relation == "<" else "<", -tree.b
            )
        return row(tree)
    if tree.kind == "not":
        return fold_plain(tree.children[0], row, both, either, not negate)
    parts = [fold_plain(child, row, both, either, negate) for child in tree.children]
    return (both if (tree.kind == "and") != negate else either)(parts)


@dataclass(frozen=True)
class Case:
    """A rule whose detail lies within a few `unit`s of `origin`."""

    names: tuple[str, ...]
    tree: Row | Node
    origin: tuple[Fraction, ...]
    unit: tuple[Fraction, ...]

    @cached_property
    def region(self):
        """The rule in floating point. Its variables are `names`, in that order."""

        def build(tree):
            if isinstance(tree, Node):
                return {"and": And, "or": Or, "not": Not}[tree.kind](*map(build, tree.children))
            a, b = np.array(tree.a, dtype=float), float(tree.b)
            below = Halfspace(a, b, strict=tree.relation == "<", names=self.names)
            return below & Halfspace(-a, -b, names=self.names) if tree.relation == "=" else below

        return build(self.tree)

    def having(self, tree):
        """Another rule over the same variables."""
        return replace(self, tree=tree)

    def pieces(self):
        """Lists of "<=" and "<" rows whose union is the rule. Some may be empty sets."""
        return fold_plain(
            self.tree,
            lambda row: [[row]],
            lambda parts: [list(itertools.chain(*terms)) for terms in itertools.product(*parts)],
            lambda parts: list(itertools.chain(*parts)),
        )

    def contains(self, point, reading=EXACT):
        """Whether a point, of floats or fractions, meets the rule."""
        point = [Fraction(value) for value in point]
        sizes = [abs(value) for value in point]

        def meets(row):
            room = row.b - dot(row.a, point)
            if share := _moved_out(row, reading):
                room += share * (abs(row.b) + dot(map(abs, row.a), sizes))
            return room > 0 or (room == 0 and (row.relation == "<=" or reading == OUTER))

        return fold_plain(self.tree, meets, all, any)

    def draw_cost(self, rng):
        """Costs under which each variable matters about as much, or not at all."""
        return tuple(c / u for c, u in zip(_normal(rng, len(self.names)), self.unit, strict=True))

    def draw_point(self, rng):
        """A point near the rule's detail."""
        return tuple(o + u * _decimal(rng, 8) for o, u in zip(self.origin, self.unit, strict=True))


def _moved_out(row, reading):
    if reading == INNER:
        return -SLACK if row.relation == "<" else 0
    return SLACK if reading == OUTER else 0


# Drawing


def draw(seed, **options):
    """One case. It takes the options of `draw_many`."""
    return next(draw_many(seed, **options))


def draw_pair(seed, **options):
    """Two cases. It takes the options of `draw_many`."""
    return tuple(itertools.islice(draw_many(seed, **options), 2))


def draw_many(
    seed,
    *,
    dimension=None,
    max_dimension=8,
    depth=None,
    bounded=False,
    far=True,
    flat=True,
    strict=True,
    units=True,
    timestamps=True,
):
    """Cases over the same variables, which share some planes and corners.

    `depth=0` gives convex rules. `bounded` gives each variable two limits, which may be far ones.
    Each other option allows a feature, which then turns up in some of the cases. Negations make
    strict rows, so `strict=False` leaves them out too.
    """
    rng = random.Random(seed)
    d = dimension or min(rng.choice([1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7, 8]), max_dimension)
    mixed, dated = units and rng.random() < 0.5, timestamps and rng.random() < 0.3
    unit = [rng.choice(UNITS) if mixed and rng.random() < 0.6 else Fraction(1) for _ in range(d)]
    origin = [_timestamp(rng, u) if dated and rng.random() < 0.5 else Fraction(0) for u in unit]
    space = Case(tuple(rng.sample(NAMES, d)), all_of(), tuple(origin), tuple(unit))
    author = _Author(rng, space, far and rng.random() < 0.5, flat and rng.random() < 0.6, strict)
    depth = rng.choice([0, 1, 1, 2, 2, 3]) if depth is None else depth
    while True:
        yield space.having(author.rule(depth, bounded))


def _decimal(rng, reach):
    steps = rng.choice([1, 1, 10, 10, 100])
    return Fraction(rng.randint(-reach * steps, reach * steps), steps)


def _normal(rng, dimension):
    a = [Fraction(0)] * dimension
    for column in rng.sample(range(dimension), min(dimension, rng.choice([1, 2, 2, 3, 3, 8]))):
        a[column] = _decimal(rng, 3) or Fraction(1)
    return a


def _timestamp(rng, unit):
    """An origin from which floating point still resolves a thousandth of the unit."""
    return rng.choice(TIMESTAMPS) * min(unit, 1)


class _Author:
    """Writes rows that often meet in the same corners, and repeat or add up earlier ones."""

    def __init__(self, rng, space, far, flat, strict):
        self.rng, self.space, self.far, self.flat, self.strict = rng, space, far, flat, strict
        self.dimension, self.written = len(space.names), []
        self.corners = [space.draw_point(rng) for _ in range(2)]

    def rule(self, depth, bounded):
        rng, corner = self.rng, self.rng.choice(self.corners)
        tree = self.tree(depth, "or") if depth else self.piece(rng.randint(1, self.dimension + 3))
        share = 1 if bounded else rng.choice([0, 0.5, 1, 1])
        limits = [
            self.limit(column, sign, corner)
            for column in range(self.dimension)
            for sign in (-1, 1)
            if rng.random() < share
        ]
        return all_of(*limits, tree) if limits else tree

    def tree(self, depth, kind):
        rng = self.rng
        if depth == 0:
            return self.piece(rng.randint(1, 3))
        other, count = "and" if kind == "or" else "or", rng.choice([2, 2, 3])
        below = [self.tree(rng.choice([0, depth - 1]), other) for _ in range(count)]
        node = Node(kind, tuple(below))
        return negated(node) if self.strict and rng.random() < 0.2 else node

    def piece(self, count):
        corner = self.rng.choice(self.corners)
        return all_of(*(self.row(corner) for _ in range(count)))

    def limit(self, column, sign, corner):
        rng, unit = self.rng, self.space.unit[column]
        if self.far and rng.random() < 0.4:
            value = sign * rng.choice([far for far in FAR if far > 1000 * abs(corner[column])])
        else:
            value = corner[column] + sign * unit * (abs(_decimal(rng, 9)) or int(not self.flat))
        return limit(self.dimension, column, sign, value)

    def row(self, corner):
        rng, kind = self.rng, self.rng.random()
        if kind < 0.12:
            return self.limit(rng.randrange(self.dimension), rng.choice([-1, 1]), corner)
        a = [
            c and c / u for c, u in zip(_normal(rng, self.dimension), self.space.unit, strict=True)
        ]
        if kind < 0.35 and self.written:
            earlier = rng.choices(self.written, k=rng.choice([1, 1, 2]))
            weights = [rng.choice([1, -1, -1, _decimal(rng, 3)]) for _ in earlier]
            combined = [dot(weights, column) for column in zip(*earlier, strict=True)]
            a = combined if any(combined) else a
        self.written.append(a)
        relation = rng.choice(["<="] * 4 + ["<"] * 2 * self.strict + ["="] * self.flat)
        room = _decimal(rng, 4) + 2 or Fraction(1, 2)
        if rng.random() < (0.8 if relation == "=" else 0.3 * self.flat):
            room = 0
        elif self.far and relation != "=" and rng.random() < 0.05:
            room = rng.choice(FAR) - dot(a, corner)
        size = rng.choice(UNITS) if rng.random() < 0.1 else 1
        return Row(tuple(c and size * c for c in a), relation, size * (dot(a, corner) + room))


# Changes that keep the meaning


@dataclass(frozen=True)
class Change:
    """`case` is the old one over the coordinates `(scale * x + offset)[order]`."""

    case: Case
    scale: tuple[Fraction, ...]
    offset: tuple[Fraction, ...]
    order: tuple[int, ...]

    def point(self, x):
        """An old point in the new coordinates."""
        return tuple(self.scale[k] * Fraction(x[k]) + self.offset[k] for k in self.order)

    def row(self, row):
        """An old row in the new coordinates."""
        a = [c / s if c and s != 1 else c for c, s in zip(row.a, self.scale, strict=True)]
        return Row(tuple(a[k] for k in self.order), row.relation, row.b + dot(a, self.offset))

    def applied_to(self, case):
        """Any case over the old variables, in the new coordinates."""
        names = tuple(case.names[k] for k in self.order)
        unit = tuple(case.unit[k] * self.scale[k] for k in self.order)
        return Case(names, map_rows(case.tree, self.row), self.point(case.origin), unit)


def _change(case, scale=None, offset=None, order=None):
    d = len(case.names)
    change = Change(case, tuple(scale or [1] * d), tuple(offset or [0] * d), order or (*range(d),))
    return replace(change, case=change.applied_to(case)) if scale or offset or order else change


def change_units(case, rng):
    return _change(case, scale=[rng.choice([1, rng.choice(UNITS)]) for _ in case.names])


def shift(case, rng):
    moves = [rng.choice([u * _decimal(rng, 100), _timestamp(rng, u)]) for u in case.unit]
    return _change(case, offset=moves)


def reorder(case, rng):
    """Shuffle the variables, and the operands of each node."""

    def shuffled(tree):
        if isinstance(tree, Row):
            return tree
        return Node(tree.kind, tuple(map(shuffled, rng.sample(tree.children, len(tree.children)))))

    d = len(case.names)
    return _change(case.having(shuffled(case.tree)), order=tuple(rng.sample(range(d), d)))


def split(case, rng):
    """Cut the rule in two along a plane, which both closed halves share."""
    a = case.draw_cost(rng)
    b = dot(a, case.draw_point(rng))
    halves = Row(a, "<=", b), Row(tuple(-c for c in a), "<=", -b)
    return _change(case.having(any_of(*(all_of(case.tree, half) for half in halves))))


def add_idle_bound(case, rng):
    """Add a far bound that cuts nothing off, if one of a few tries is such a bound."""
    oracle, d = Oracle(case), len(case.names)
    for _ in range(3):
        sign = rng.choice([-1, 1])
        bound = limit(d, rng.randrange(d), sign, sign * rng.choice(FAR))
        if not oracle.holds(negated(bound)):
            return _change(case.having(all_of(case.tree, bound)))
    return _change(case)


TRANSFORMATIONS = (change_units, shift, reorder, split, add_idle_bound)


def transform(case, rng):
    """One of the transformations, at random."""
    return rng.choice(TRANSFORMATIONS)(case, rng)


# Exact answers


class Oracle:
    """Exact answers about one reading of a case. It talks to z3 in text, which is far faster."""

    _context = z3.Context()

    def __init__(self, case, reading=EXACT):
        self.case, self.reading = case, reading
        self._rule = self.formula(case.tree)

    def formula(self, tree):
        """A tree in SMT-LIB, over the reals `v0`, `v1`, ..."""

        def comparison(row):
            terms, b = [f"(* {_number(c)} v{k})" for k, c in enumerate(row.a) if c], row.b
            if share := _moved_out(row, self.reading):
                sizes = enumerate(-share * abs(c) for c in row.a)
                terms += [f"(* {_number(c)} (abs v{k}))" for k, c in sizes if c]
                b += share * abs(b)
            relation = "<=" if self.reading == OUTER else row.relation
            return f"({relation} (+ 0.0 {' '.join(terms)}) {_number(b)})"

        return fold_plain(
            tree,
            comparison,
            lambda parts: f"(and true {' '.join(parts)})",
            lambda parts: f"(or false {' '.join(parts)})",
        )

    def holds(self, *trees):
        """Whether some point meets the rule and these trees too."""
        return self._ask("(check-sat)", trees) == "sat"

    def least(self, cost):
        """The infimum of `cost @ x`, and whether it is attained. It is `inf` for an empty rule."""
        total = " ".join(f"(* {_number(c)} v{k})" for k, c in enumerate(cost))
        least = math.inf
        # Each piece is optimised as a closed convex set, where z3's optimiser is dependable.
        for piece in self.case.pieces():
            better = [] if least == math.inf else [Row(tuple(cost), "<", least)]
            if Oracle(self.case.having(all_of(*piece)), self.reading).holds(*better):
                closed = all_of(*(replace(row, relation="<=") for row in piece))
                answer = Oracle(self.case.having(closed), self.reading)._ask(
                    f"(declare-const total Real)(assert (= total (+ 0.0 {total})))"
                    "(minimize total)(check-sat)(get-objectives)"
                )
                if "oo" in answer:
                    return -math.inf, False
                least = _fraction(answer.split("total")[1])
        return least, least < math.inf and self.holds(Row(tuple(cost), "<=", least))

    def nearest(self, target, unit):
        """The least square of `norm((x - target) / unit)` over the closure."""
        d, least = len(target), math.inf
        for piece in self.case.pieces():
            if not Oracle(self.case.having(all_of(*piece)), self.reading).holds():
                continue
            # The conditions of Karush, Kuhn and Tucker are linear, but for the choice of rows.
            script = ""
            for i, row in enumerate(piece):
                tight = self.formula(Row(tuple(-c for c in row.a), "<=", -row.b))
                script += (
                    f"(declare-const w{i} Real)(assert (or (= w{i} 0) (and (> w{i} 0) {tight})))"
                )
            for k in range(d):
                pulls = (f"(* {_number(r.a[k] * unit[k] ** 2)} w{i})" for i, r in enumerate(piece))
                script += f"(assert (= {_number(target[k])} (+ v{k} 0.0 {' '.join(pulls)})))"
            script += "(check-sat)" + "".join(
                f"(eval v{k} :completion true)(echo ,)" for k in range(d)
            )
            closed = all_of(*(replace(row, relation="<=") for row in piece))
            answer = Oracle(self.case.having(closed))._ask(script.replace("echo ,", 'echo ","'))
            point = map(_fraction, answer.removeprefix("sat").split(",")[:-1])
            steps = zip(point, target, unit, strict=True)
            least = min(least, sum(((x - t) / u) ** 2 for x, t, u in steps))
        return least

    def _ask(self, command, trees=()):
        declared = "".join(f"(declare-const v{k} Real)" for k in range(len(self.case.names)))
        facts = " ".join([self._rule, *map(self.formula, trees)])
        script = f"(push){declared}(assert (and {facts})){command}(pop)"
        answer = z3.Z3_eval_smtlib2_string(self._context.ref(), script).strip()
        assert answer.startswith(("sat", "unsat")), answer
        return answer


def _number(value):
    top, bottom = value.as_integer_ratio()
    size = f"{abs(top)}.0" if bottom == 1 else f"(/ {abs(top)}.0 {bottom}.0)"
    return f"(- {size})" if top < 0 else size


def _fraction(text):
    words = text.replace("(", " ").replace(")", " ").replace('"', " ").split()
    top, *bottom = (Fraction(word) for word in words if word not in "-/")
    return (-1) ** words.count("-") * top / math.prod(bottom)
