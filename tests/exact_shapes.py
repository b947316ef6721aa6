"""Corners, volumes and parts of generated rules, by brute force in fractions and by z3."""

import itertools
import math
from dataclasses import replace
from fractions import Fraction

import z3
from generator import EXACT, Oracle, Row, all_of, any_of, dot, limit, negated

from polyra_logic import TRUE, And, Halfspace, Not, Or

BEYOND = Fraction(10) ** 200
"""No corner of a generated rule lies this far out."""


class TooLargeError(Exception):
    """Brute force would take too long."""


def decimal(value):
    return Fraction(repr(float(value)))


def tree_of(region, names):
    """A region of the library as a generated tree over `names`."""
    if isinstance(region, Halfspace):
        a = dict(zip(region.variables, map(decimal, region.a), strict=True))
        a = tuple(a.get(name, Fraction(0)) for name in names)
        return Row(a, "<" if region.strict else "<=", decimal(region.b))
    below = [tree_of(child, names) for child in region.children]
    if isinstance(region, Not):
        return negated(*below)
    is_and = isinstance(region, And) or (not isinstance(region, Or) and region == TRUE)
    return (all_of if is_and else any_of)(*below)


def pieces_of(case, most=40):
    """The pieces that hold a point."""
    if len(pieces := case.pieces()) > most:
        raise TooLargeError
    return [piece for piece in pieces if Oracle(case.having(all_of(*piece))).holds()]


def closed(piece):
    return [replace(row, relation="<=") for row in piece]


def opened(piece):
    return [replace(row, relation="<") for row in piece]


def is_bounded(case, piece):
    d = len(case.names)
    far = (negated(limit(d, k, sign, sign * BEYOND)) for k in range(d) for sign in (-1, 1))
    return not Oracle(case.having(all_of(*piece))).holds(any_of(*far))


def dimension_of(case, piece):
    oracle = Oracle(case.having(all_of(*piece)))
    flat = [row.a for row in piece if not oracle.holds(*opened([row]))]
    return len(null_space(flat, len(case.names)))


def null_space(rows, width):
    basis = [[int(j == k) for j in range(width)] for k in range(width)]
    for row in rows:
        common = math.lcm(*(entry.denominator for entry in row))
        row = [int(entry * common) for entry in row]
        rates = [sum(p * q for p, q in zip(row, vector, strict=True)) for vector in basis]
        if any(rates):
            k = next(k for k, rate in enumerate(rates) if rate)
            rate, pivot = rates.pop(k), basis.pop(k)
            basis = [
                [rate * p - other * q for p, q in zip(vector, pivot, strict=True)]
                for vector, other in zip(basis, rates, strict=True)
            ]
    return basis


def planes_of(rows):
    return list({tuple(c / next(filter(None, r.a)) for c in (*r.a, -r.b)) for r in rows})


def corners(case, most=600):
    """Of all points in which planes meet, those near which no shift leaves the closure the same."""
    d, pieces = len(case.names), [closed(piece) for piece in pieces_of(case)]
    planes = planes_of(itertools.chain(*pieces))
    if math.comb(len(planes), d) > most:
        raise TooLargeError
    meetings = (null_space(chosen, d + 1) for chosen in itertools.combinations(planes, d))
    points = {
        tuple(Fraction(c, m[0][-1]) for c in m[0][:-1])
        for m in meetings
        if len(m) == 1 and m[0][-1]
    }
    found = []
    for point in points:
        holding = (p for p in pieces if all(dot(row.a, point) <= row.b for row in p))
        cones = {
            frozenset(replace(row, b=Fraction(0)) for row in piece if dot(row.a, point) == row.b)
            for piece in holding
        }
        if cones and all(cones) and not _has_shift(case, cones):
            found.append(point)
    return found


def _has_shift(case, cones):
    d = len(case.names)
    normals = [plane[:-1] for plane in planes_of(itertools.chain(*cones))]
    if (lines := null_space(normals, d)) or len(cones) == 1:
        return bool(lines)
    oracle = Oracle(case.having(any_of(*(all_of(*cone) for cone in cones))))
    for chosen in itertools.combinations(normals, d - 1):
        if len(lines := null_space(chosen, d)) == 1:
            # Cones look the same at every scale, so one step each way stands for all shifts.
            moved = (
                any_of(
                    *(all_of(*(replace(r, b=sign * dot(r.a, lines[0])) for r in c)) for c in cones)
                )
                for sign in (-1, 1)
            )
            if not oracle.holds(negated(all_of(*moved))):
                return True
    return False


def volume(case, most=4000):
    """By inclusion and exclusion, and Lasserre's recursion."""
    solid = [p for p in pieces_of(case) if Oracle(case.having(all_of(*opened(p)))).holds()]
    if not all(is_bounded(case, piece) for piece in solid):
        return math.inf
    d, total, work = len(case.names), Fraction(0), 0
    for size in range(1, len(solid) + 1):
        for chosen in itertools.combinations(solid, size):
            rows = list(set(itertools.chain(*chosen)))
            if (work := work + 40 + math.perm(len(rows), d - 1)) > most:
                raise TooLargeError
            if Oracle(case.having(all_of(*opened(rows)))).holds():
                total -= (-1) ** size * _lasserre([(row.a, row.b) for row in rows])
    return total


def _lasserre(rows):
    tightest = {}
    for a, b in rows:
        if size := abs(next(filter(None, a), 0)):
            normal = tuple(c / size for c in a)
            tightest[normal] = min(tightest.get(normal, b / size), b / size)
        elif b < 0:
            return 0
    if len(rows[0][0]) == 1:
        return max(tightest[(1,)] + tightest[(-1,)], 0)
    total = 0
    for a, b in tightest.items():
        k = next(k for k, c in enumerate(a) if c)
        if b:
            facet = [
                (
                    tuple(
                        p - o[k] * a[k] * q
                        for j, (p, q) in enumerate(zip(o, a, strict=True))
                        if j != k
                    ),
                    c - o[k] * a[k] * b,
                )
                for o, c in tightest.items()
            ]
            total += b * _lasserre(facet)
    return Fraction(total) / len(rows[0][0])


def count_components(case):
    pieces = pieces_of(case, 16)
    labels = list(range(len(pieces)))
    for j, k in itertools.permutations(range(len(pieces)), 2):
        both = case.having(all_of(*pieces[j], *closed(pieces[k])))
        if labels[j] != labels[k] and Oracle(both).holds():
            labels = [labels[j] if label == labels[k] else label for label in labels]
    return len(set(labels))


def reaches_beyond_shadow(tree, case, kept, reading=EXACT, own=EXACT):
    """Whether a tree over the kept columns holds a point that is in the shadow of no point."""
    columns = range(len(case.names))
    bound = " ".join(f"(v{k} Real)" for k in columns if k not in kept)
    outside = f"(not {Oracle(case, reading).formula(case.tree)})"
    solver = z3.SolverFor("LRA")
    solver.set(rlimit=300_000)
    solver.from_string(
        "".join(f"(declare-const v{k} Real)" for k in kept)
        + f"(assert {Oracle(case, own).formula(tree)})"
        + f"(assert {f'(forall ({bound}) {outside})' if bound else outside})"
    )
    if (answer := solver.check()) == z3.unknown:
        raise TooLargeError
    return answer == z3.sat
