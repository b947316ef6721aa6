"""Many implications, kept as arrays."""

from __future__ import annotations

import operator
import sys
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from polyra_geom import Polyhedron
from polyra_geom.core.arrays import Floats, Ints, frozen, thinned
from polyra_logic.data.names import Names, NamesLike, align, as_names, listed, positions, widen
from polyra_logic.data.options import check_share
from polyra_logic.data.tables import check_finite
from polyra_logic.tree.build import halfspaces_of, implies
from polyra_logic.tree.nodes import And, join, leaves
from polyra_logic.tree.region import Region


class Slabs(NamedTuple):
    """`lower <= directions[direction] @ x <= upper`, with one row of slabs for each member."""

    direction: Ints
    lower: Floats
    upper: Floats


class Swarm(Region):
    """An And of members, each saying: if in all of my conditions, then in all of my consequents.

    `fit_swarm` makes one. `len(swarm)` counts the members, `swarm[i]` is one of them as ordinary
    nodes, and `a & b` of two swarms is a swarm.

    Attributes:
        directions: The table of directions that the members share, in the variables' own units.
        conditions: Each member's "if".
        consequents: Each member's "then".
        rows: The training rows, which `abstract` keeps inside, or None. `==` ignores them.
        coverage: The share of fresh rows that the fit was asked to hold, or None; `a & b` keeps
            the lower. `abstract` aims at it too, and `==` ignores it.
    """

    directions: Floats
    conditions: Slabs
    consequents: Slabs
    rows: Floats | None
    coverage: float | None

    def __init__(
        self,
        directions: ArrayLike,
        conditions: Slabs,
        consequents: Slabs,
        *,
        names: NamesLike | None = None,
        rows: ArrayLike | None = None,
        coverage: float | None = None,
    ) -> None:
        directions = frozen(directions)
        if directions.ndim != 2 or not len(directions) or not np.isfinite(directions).all():
            raise ValueError("directions must be a matrix of finite numbers, with at least one row")
        conditions = _checked(conditions, "conditions", len(directions))
        consequents = _checked(consequents, "consequents", len(directions))
        if len(conditions.direction) != len(consequents.direction):
            raise ValueError("conditions and consequents must each have one row for each member")
        variables = as_names(names, directions.shape[1])
        if rows is not None:
            rows = frozen(rows)
            if rows.shape[1:] != directions.shape[1:]:
                raise ValueError(f"rows must have {len(variables)} columns, as directions has")
            check_finite(rows, variables)
        if coverage is not None:
            check_share("coverage", coverage, zero=False)
        self._freeze(
            variables,
            variables,
            directions=directions,
            conditions=conditions,
            consequents=consequents,
            rows=rows,
            coverage=None if coverage is None else float(coverage),
        )

    def __len__(self) -> int:
        return len(self.conditions.direction)

    def __getitem__(self, member: int) -> Region:
        condition, consequent = (
            join(And, halfspaces_of(part, self.variables))
            for part in self.member_polyhedra(operator.index(member))
        )
        return implies(condition, consequent)

    def __iter__(self) -> Iterator[Region]:
        return (self[member] for member in range(len(self)))

    def member_polyhedra(self, member: int) -> tuple[Polyhedron, Polyhedron]:
        """One member's condition and consequent."""
        if not -len(self) <= member < len(self):
            raise IndexError(f"there is no member {member} in a swarm of {len(self)}")

        def rows_of(slabs: Slabs) -> Polyhedron:
            normals = self.directions[slabs.direction[member]]
            b = np.column_stack([-slabs.lower[member], slabs.upper[member]]).ravel()
            A = np.stack([-normals, normals], axis=1).reshape(len(b), len(self.variables))
            return Polyhedron(A[b < np.inf], b[b < np.inf])

        return rows_of(self.conditions), rows_of(self.consequents)

    def __and__(self, other: Region) -> Region:
        if not isinstance(other, Swarm):
            return super().__and__(other)
        both = (self, other)
        names, _ = align([s.variables for s in both], [s.variables for s in both])
        rows = [
            swarm.rows[:, positions(names, swarm.variables)]
            for swarm in both
            if swarm.rows is not None and len(swarm.variables) == len(names)
        ]
        if len(rows) == 2 and np.array_equal(rows[0], rows[1]):
            rows.pop()
        return Swarm(
            np.concatenate([widen(s.directions, s.variables, names) for s in both]),
            _stacked(self.conditions, other.conditions, len(self.directions)),
            _stacked(self.consequents, other.consequents, len(self.directions)),
            names=names,
            rows=np.concatenate(rows) if rows else None,
            coverage=min((s.coverage for s in both if s.coverage is not None), default=None),
        )

    def __repr__(self) -> str:
        return f"<Swarm of {len(self):,} members over {listed(self.variables, most=4)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        parts = self.directions, self.conditions, self.consequents
        return _unpickle, (*parts, self.variables, self.rows, self.coverage)

    def _arrays(self) -> tuple[Any, ...]:
        return self.directions, *self.conditions, *self.consequents

    def _content(self) -> tuple[object, ...]:
        return tuple((array.shape, zlib.crc32(array)) for array in self._arrays())

    def _same_content(self, other: Any) -> bool:
        return all(map(np.array_equal, self._arrays(), other._arrays()))


def swarms_in(region: Region) -> list[Swarm]:
    """The leaves that are swarms."""
    return [leaf for leaf in leaves(region) if isinstance(leaf, Swarm)]


def training_rows_in(region: Region, names: Names, most: int = sys.maxsize) -> Floats:
    """Up to `most` training rows of each swarm in a tree that has all its variables, `names`."""
    found = [
        thinned(swarm.rows, most)[:, positions(names, swarm.variables)]
        for swarm in swarms_in(region)
        if swarm.rows is not None and len(swarm.variables) == len(names)
    ]
    return np.concatenate([np.empty((0, len(names))), *found])


def _checked(slabs: Slabs, what: str, table_size: int) -> Slabs:
    direction, lower, upper = np.asarray(slabs[0]), frozen(slabs[1]), frozen(slabs[2])
    if direction.ndim != 2 or not direction.shape == lower.shape == upper.shape:
        raise ValueError(f"{what} must be three matrices of one shape")
    # Kernels do not check their indices.
    if direction.size and not (
        direction.dtype.kind in "iu" and 0 <= direction.min() <= direction.max() < table_size
    ):
        raise ValueError(f"{what} refer to a direction that is not in the table")
    if not ((lower < np.inf).all() and (upper > -np.inf).all()):
        raise ValueError(f"{what} hold NaN, or an infinity on the wrong side")
    return Slabs(frozen(direction, np.int32), lower, upper)


def _stacked(first: Slabs, second: Slabs, offset: int) -> Slabs:
    """The members of both; the narrower is filled up with slabs that hold everywhere."""
    second = second._replace(direction=second.direction + offset)
    width = max(first.direction.shape[1], second.direction.shape[1])

    def stack(top: Any, bottom: Any, filler: float) -> Any:
        stacked = np.full((len(top) + len(bottom), width), filler, dtype=top.dtype)
        stacked[: len(top), : top.shape[1]] = top
        stacked[len(top) :, : bottom.shape[1]] = bottom
        return stacked

    return Slabs(*map(stack, first, second, (0, -np.inf, np.inf)))


def _unpickle(
    directions: Floats,
    conditions: Slabs,
    consequents: Slabs,
    names: Names,
    rows: Floats | None,
    coverage: float | None = None,
) -> Swarm:
    return Swarm(directions, conditions, consequents, names=names, rows=rows, coverage=coverage)
