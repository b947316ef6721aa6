"""Why a row lies outside a region, in the user's names."""

from dataclasses import dataclass

import numpy as np

from polyra_geom import Polyhedron
from polyra_geom.core.arrays import Floats, Ints, ordered_dot
from polyra_logic.data.names import positions, summing_order
from polyra_logic.data.tables import Table, check_finite, select
from polyra_logic.notation.text import to_text
from polyra_logic.query.circuit import remembered
from polyra_logic.query.membership import contains, selection_holds
from polyra_logic.query.precision import float_widths, limits_at, rounded_cells
from polyra_logic.rewrite.simplify import simplify
from polyra_logic.tree.build import halfspaces_of
from polyra_logic.tree.hull import Hull
from polyra_logic.tree.nodes import FALSE, TRUE, And, Halfspace, Junction, Not, join
from polyra_logic.tree.region import Region
from polyra_logic.tree.swarm import Swarm
from polyra_logic.tree.traversal import fold

_MEMBERS_SHOWN = 5


@dataclass(frozen=True)
class Breach:
    """A condition that a row breaks.

    Attributes:
        condition: A halfspace; or FALSE, or a negated swarm or hull, which have no amount.
        amount: How far the halfspace's sum is past its limit.
        given: For a swarm's member, the "if" that makes the condition apply.
    """

    condition: Region
    amount: float = 0.0
    given: Region = TRUE

    def __str__(self) -> str:
        if isinstance(self.condition, Not):
            return f"lies inside {self.condition.child!r}, which is ruled out"
        if isinstance(self.condition, Hull):
            return f"lies outside {self.condition!r}, whatever its empty cells hold"
        if self.condition == FALSE:
            return "no row can meet the rule"
        size = f"by {self.amount:.6g}" if self.amount else "by lying on its edge"
        where = "" if self.given is TRUE else f", which applies where {_one_line(self.given)}"
        return f"breaks {_one_line(self.condition)} {size}{where}"


@dataclass(frozen=True, repr=False)
class Explanation:
    """What keeps a row outside: an Or's nearest operand, and a swarm's worst few members."""

    breaches: tuple[Breach, ...]

    @property
    def inside(self) -> bool:
        """Whether nothing is broken."""
        return not self.breaches

    def __repr__(self) -> str:
        return "\n".join(map(str, self.breaches)) or "inside"


def explain(region: Region, row: Table, *, allow_missing: bool = False) -> Explanation:
    """The conditions that one row breaks; with empty cells, those that it certainly breaks."""
    selection = select(region, row)
    rows, widths = selection.rows, float_widths(selection.columns)
    if len(rows) != 1:
        raise ValueError(f"explain() takes one row, not {len(rows)}")
    check_finite(rows, region.variables, allow_missing=allow_missing)
    if rounded_cells(selection) is not None:
        selection_holds(region, selection, "allow")  # raises if the rounding decides

    def breaches(node: Region, below: list[list[Breach]]) -> list[Breach]:
        if isinstance(node, And):
            return list(dict.fromkeys(breach for part in below for breach in part))
        if isinstance(node, Junction):
            return min(below, key=lambda part: (bool(part), sum(map(_squared_distance, part))))
        columns = positions(node.variables, region.variables)
        point = rows[:, columns]
        if isinstance(node, Halfspace):
            return _halfspace_breaches(
                node, point[0], widths=None if widths is None else widths[columns]
            )
        empty = np.isnan(point[0])
        if isinstance(node, Swarm):
            swarm = node.assuming(empty, unknown=True) if empty.any() else node
            return _swarm_breaches(swarm, np.nan_to_num(point))
        if contains(node, point, missing="allow")[0]:
            return []
        if (
            isinstance(node, Hull)
            and not empty.any()
            and (facet := node.separating_halfspace(point)) is not None
        ):
            return _halfspace_breaches(facet, point[0])
        return [Breach(node)]

    found = fold(
        remembered(region, _three_valued if np.isnan(rows).any() else simplify),
        lambda n: n.children if isinstance(n, Junction) else (),
        breaches,
    )
    return Explanation(tuple(found))


def _three_valued(region: Region) -> Region:
    return simplify(region, three_valued=True)


def _halfspace_breaches(
    halfspace: Halfspace, point: Floats, given: Region = TRUE, widths: Ints | None = None
) -> list[Breach]:
    order = summing_order(halfspace.variables)
    a, limit = halfspace.a[order], halfspace.b
    total = float(ordered_dot(a, np.where(a != 0, point[order], 0)))  # NaN breaks nothing
    excess = total - limit
    if widths is not None:
        both = Polyhedron([a, a], [limit, limit], [True, False])
        lower, upper = limits_at(both, widths[order])
        excess = 0.0 if lower <= total <= upper else excess
    broken = excess > 0 or (excess == 0 and halfspace.strict)
    return [Breach(halfspace, excess, given)] if broken else []


def _swarm_breaches(swarm: Swarm, point: Floats) -> list[Breach]:
    found, seen = [], np.zeros(len(swarm), dtype=bool)
    for _ in range(_MEMBERS_SHOWN):
        (depth,), (member,) = swarm.worst_clauses(point, seen)
        if depth <= 0:
            break
        seen[member] = True
        given, then = (halfspaces_of(p, swarm.variables) for p in swarm.member_polyhedra(member))
        for halfspace in then:
            found += _halfspace_breaches(halfspace, point[0], join(And, given))
    return found


def _squared_distance(breach: Breach) -> float:
    if not isinstance(breach.condition, Halfspace):
        return np.inf
    return float(breach.amount / (np.linalg.norm(breach.condition.a) or 1)) ** 2


def _one_line(region: Region) -> str:
    return to_text(region).replace("\n", " ")
