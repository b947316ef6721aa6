"""Splitting a tree into convex cases, one violated clause at a time.

A *literal* is a node of a circuit, `n`, or its negation, `~n`. A branch is a polyhedron of the
halfspaces assumed so far, and the clauses (Ors, swarms and hulls) that are still to be met.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from polyra_geom import Polyhedron
from polyra_geom.core.arrays import Bools, Floats, Ints, satisfied
from polyra_geom.core.tolerance import TINY, TOLERANCE, noise
from polyra_geom.solve.certificates import excess_share
from polyra_geom.solve.scaling import balance
from polyra_logic.data.names import positions, widen
from polyra_logic.query.circuit import Circuit
from polyra_logic.query.swarms import (
    members_in_doubt,
    possible_cuts,
    unconditional_members,
    worst_members,
)
from polyra_logic.tree.hull import Hull
from polyra_logic.tree.nodes import And
from polyra_logic.tree.region import Region
from polyra_logic.tree.swarm import Swarm


@dataclass(frozen=True)
class Branch:
    """One case. Each row and clause remembers the level of the choice that brought it in."""

    rows: Polyhedron
    row_levels: Ints
    clauses: dict[int, int]
    settled: dict[int, Bools]
    """For each swarm, the members that the rows already meet."""
    level: int = 0


class Violation(NamedTuple):
    """A clause that a point breaks; for a swarm, also the member."""

    literal: int
    member: int = -1
    depths: Floats | None = None
    """How badly the point breaks each node, which orders the alternatives."""
    cut: Polyhedron | None = None
    """For an exact hull, the facet that the point lies beyond."""


class Brancher(Circuit):
    """Makes and splits the branches of one region, over its variables in summing order."""

    def __init__(self, region: Region) -> None:
        super().__init__(region)
        self._restore = np.argsort(self.order)

    @cached_property
    def _row_scale(self) -> Floats:
        return balance(self.halfspaces.A, self.halfspaces.b)[0]

    def start(self, literals: Iterable[int] | None = None) -> Branch:
        """The branch that assumes some literals, by default the whole region."""
        everything = Polyhedron.everything(len(self.names))
        empty = Branch(everything, np.empty(0, dtype=np.intp), {}, {})
        return self.assume(empty, [self.root] if literals is None else literals)

    def in_region_order(self, array: Floats) -> Floats:
        """Columns in summing order, as columns in the order of the region's variables."""
        return array[..., self._restore]

    def assume(self, branch: Branch, literals: Iterable[int], *extra: Polyhedron) -> Branch:
        """The branch with some literals and rows added at its present level."""
        clauses, settled, parts = dict(branch.clauses), dict(branch.settled), list(extra)
        planes, seen, stack = [], set(), list(literals)[::-1]
        while stack:
            literal = stack.pop()
            if literal in seen:
                continue
            seen.add(literal)
            if max(literal, ~literal) < len(self.halfspaces):
                planes.append(literal)
            elif self.is_conjunction(literal):
                stack.extend(reversed(self.operands(literal)))
            else:
                clauses.setdefault(literal, branch.level)
                if (swarm := self.swarm_to_meet(literal)) is not None and literal not in settled:
                    plain = unconditional_members(swarm)[: len(self.names)]
                    parts.extend(self.member(swarm, member)[1] for member in plain)
                    settled[literal] = np.isin(np.arange(len(swarm)), plain)
                if (hull := self.hull_to_meet(literal)) is not None:
                    parts.append(self._widened(hull.pulled_back(hull.geometry.box()), hull))
        if planes:
            parts.insert(0, self._planes(np.array(planes)))
        rows = branch.rows.intersect(*parts) if parts else branch.rows
        levels = np.append(branch.row_levels, np.full(len(rows) - len(branch.rows), branch.level))
        return Branch(rows, levels, clauses, settled, branch.level)

    def is_conjunction(self, literal: int) -> bool:
        """Whether a literal is an And, or a negated Or."""
        junction = self.junctions.get(max(literal, ~literal))
        return junction is not None and (junction[0] is And) == (literal >= 0)

    def operands(self, literal: int) -> Sequence[int]:
        """The literals directly below an And or an Or."""
        children = self.junctions[max(literal, ~literal)][1]
        return children if literal >= 0 else [~child for child in children]

    def swarm_to_meet(self, literal: int) -> Swarm | None:
        """The swarm, if the literal says that all of its members hold."""
        swarm, negated = self.swarms.get(max(literal, ~literal), (None, False))
        return swarm if negated == (literal < 0) else None

    def hull_to_meet(self, literal: int) -> Hull | None:
        """The exact hull, if the literal says that the point lies in it."""
        hull, negated = self.hulls.get(max(literal, ~literal), (None, False))
        return hull if negated == (literal < 0) else None

    def member(self, swarm: Swarm, member: int) -> tuple[Polyhedron, Polyhedron]:
        """A member's condition and consequent, over this circuit's variables."""
        condition, consequent = swarm.member_polyhedra(member)
        return self._widened(condition, swarm), self._widened(consequent, swarm)

    def possible_cuts(self, swarm: Swarm, rows: Polyhedron) -> dict[int, Iterator[Polyhedron]]:
        """By member, the convex parts of what it excludes, less those that surely miss `rows`."""
        possible = possible_cuts(swarm, widen(swarm.directions, swarm.variables, self.names), rows)

        def parts(member: int) -> Iterator[Polyhedron]:
            condition, consequent = self.member(swarm, member)
            ends = np.column_stack([end[member] for end in swarm.consequents[1:]])
            for row in np.flatnonzero(possible[member][np.isfinite(ends)]).tolist():
                yield condition.intersect(consequent.beyond(row))

        return {m: parts(m) for m in np.flatnonzero(possible.any(axis=(1, 2))).tolist()}

    def depths(self, branch: Branch, points: Floats, unit: Floats | None = None) -> Floats:
        """By node and point: positive where the node is false, and more so the farther off."""
        planes, depths = self.halfspaces, np.empty((self.size, len(points)))
        scale = self._row_scale if unit is None else 1 / (np.abs(planes.A) @ unit + TINY)
        distance = np.abs(planes.A @ points.T - planes.b[:, None]) * scale[:, None] + TINY
        holds = satisfied(planes.A, planes.b, planes.strict, points)
        depths[: len(planes)] = np.where(holds, -distance, distance)
        for node, (swarm, negated) in self.swarms.items():
            depth, _ = self._worst(swarm, points, branch.settled.get(~node if negated else node))
            depths[node] = np.where(depth, depth, -TINY) * (-1 if negated else 1)
        for node, (hull, negated) in self.hulls.items():
            depth = hull.depths(points[:, positions(hull.variables, self.names)])
            depths[node] = np.where(depth, depth, -TINY) * (-1 if negated else 1)
        self.propagate(depths, np.maximum, np.minimum)
        return depths

    def violation(self, branch: Branch, point: Floats) -> Violation | None:
        """The clause that a point breaks worst; or else one that it may meet only by rounding."""
        if not branch.clauses:
            return None
        depths = self.depths(branch, point[None])[:, 0]
        literals = np.fromiter(branch.clauses, np.intp)
        broken = signed(depths, literals)
        if broken.max() <= 0:
            doubtful = self._in_doubt(branch, depths, self._close_planes(branch.rows, point))
            return Violation(doubtful[0], depths=depths) if doubtful else None
        literal = int(literals[broken.argmax()])
        if (hull := self.hull_to_meet(literal)) is not None:
            cut = hull.cut(point[positions(hull.variables, self.names)])
            A, b = widen(cut.A, hull.variables, self.names), cut.b
            # A cut that misses the point by a rounding would be made again and again.
            b = np.minimum(b, A @ point - 2 * noise(A, b, point))
            return Violation(literal, cut=Polyhedron(A, b))
        if (swarm := self.swarm_to_meet(literal)) is None:
            return Violation(literal, depths=depths)
        return Violation(
            literal, int(self._worst(swarm, point[None], branch.settled[literal])[1][0])
        )

    def swarm_in_doubt(self, branch: Branch, point: Floats) -> Violation | None:
        """For a witness that misses its flat rows: a clause whose swarm it may not really meet."""
        if not self.swarms or branch.rows.contains(point)[0]:
            return None
        depths = self.depths(branch, point[None])[:, 0]
        for literal in self._in_doubt(branch, depths, np.array(list(self.swarms))):
            if (swarm := self.swarm_to_meet(literal)) is None:
                return Violation(literal, depths=depths)
            own = point[positions(swarm.variables, self.names)]
            if (members := members_in_doubt(swarm, own) & ~branch.settled[literal]).any():
                return Violation(literal, int(members.argmax()))
        return None

    def _close_planes(self, rows: Polyhedron, point: Floats) -> Ints:
        """The point stands for an exact one, which may lie on either side of these planes."""
        A, b = self.halfspaces.A, self.halfspaces.b
        margin = 2 * max(1, excess_share(rows, point)) * noise(A, b, point)
        return np.flatnonzero(~(np.abs(A @ point - b) > margin))

    def _in_doubt(self, branch: Branch, depths: Floats, unknown: Ints) -> list[int]:
        """The clauses that fail if each of some leaves counts against them."""
        if not len(unknown):
            return []
        extremes, literals = np.column_stack([depths, depths]), np.fromiter(branch.clauses, np.intp)
        extremes[unknown] = 1, -1
        self.propagate(extremes, np.maximum, np.minimum)
        return list(map(int, literals[signed(extremes, literals).max(axis=1) > 0]))

    def split(self, branch: Branch, broken: Violation, overlap: str = "little") -> Iterator[Branch]:
        """The ways to meet a clause. They may overlap "freely", or "little"."""
        literal, node = broken.literal, max(broken.literal, ~broken.literal)
        if broken.cut is not None:
            yield self.assume(replace(branch, level=branch.level + 1), (), broken.cut)
            return
        branch = replace(self.without(branch, broken), level=branch.level + 1)
        if (swarm := self.swarm_to_meet(literal)) is not None:
            condition, consequent = self.member(swarm, broken.member)
            yield self.assume(branch, (), condition, consequent)
            for row in range(len(condition)):
                yield self.assume(branch, (), condition.take(slice(row)), condition.beyond(row))
        elif node in self.hulls:
            hull = self.hulls[node][0]
            grown = self._widened(hull.pulled_back(hull.geometry.outer_facets()), hull)
            yield from (self.assume(branch, (), grown.beyond(row)) for row in range(len(grown)))
        elif node in self.swarms:
            for parts in self.possible_cuts(self.swarms[node][0], branch.rows).values():
                yield from (self.assume(branch, (), excluded) for excluded in parts)
        else:
            options = np.array(self.operands(literal))
            if broken.depths is not None:
                options = options[np.argsort(signed(broken.depths, options), kind="stable")]
            refused: list[int] = []
            for option in options.tolist():
                yield self.assume(branch, [option, *refused])
                is_plane = max(option, ~option) < len(self.halfspaces)
                if overlap == "little" and is_plane:
                    refused.append(~option)

    def without(self, branch: Branch, clause: Violation) -> Branch:
        """The branch with a clause, or one member of it, taken as met."""
        if clause.member < 0:
            clauses = {key: level for key, level in branch.clauses.items() if key != clause.literal}
            return replace(branch, clauses=clauses)
        members = branch.settled[clause.literal].copy()
        members[clause.member] = True
        return replace(branch, settled=branch.settled | {clause.literal: members})

    def last_crossing(self, point: Floats, ray: Floats) -> float:
        """A length beyond which a ray crosses none of the region's planes."""
        planes = [(self.halfspaces.A, np.abs(self.halfspaces.b))]
        for swarm, _ in self.swarms.values():
            ends = (*swarm.conditions[1:], *swarm.consequents[1:])
            farthest = max(np.abs(end).max(where=np.isfinite(end), initial=0) for end in ends)
            planes.append((widen(swarm.directions, swarm.variables, self.names), farthest))
        for hull, _ in self.hulls.values():
            around = self._widened(hull.pulled_back(hull.geometry.box()), hull)
            planes.append((around.A, np.abs(around.b)))
        longest = 0.0
        for A, size in planes:
            rate = np.abs(A @ ray)
            crosses = rate > TOLERANCE * (np.abs(A) @ np.abs(ray))
            lengths = (size + np.abs(A @ point))[crosses] / rate[crosses]
            longest = max(longest, lengths.max(initial=0))
        return longest

    def _widened(self, rows: Polyhedron, leaf: Region) -> Polyhedron:
        return Polyhedron(widen(rows.A, leaf.variables, self.names), rows.b)

    def _worst(self, swarm: Swarm, points: Floats, skip: Bools | None) -> tuple[Floats, Ints]:
        return worst_members(swarm, points[:, positions(swarm.variables, self.names)], skip)

    def _planes(self, literals: Ints) -> Polyhedron:
        negated = literals < 0
        rows, sign, planes = np.maximum(literals, ~literals), 1 - 2 * negated, self.halfspaces
        A, b = planes.A[rows] * sign[:, None], planes.b[rows] * sign
        return Polyhedron(A, b, planes.strict[rows] ^ negated)


def signed(depths: Floats, literals: Ints) -> Floats:
    """The depths of literals, from the depths of nodes along the first axis."""
    return np.asarray((depths[np.maximum(literals, ~literals)].T * np.where(literals < 0, -1, 1)).T)
