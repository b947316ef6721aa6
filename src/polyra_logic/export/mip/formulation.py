"""The one formulation of a region that every modelling library, and every file, receives."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from polyra_geom import BudgetError, Polyhedron
from polyra_geom.arrays import Floats
from polyra_logic.export.mip.program import Milp, Program
from polyra_logic.export.mip.ranges import BoundsLike, ranges, reach, read_bounds
from polyra_logic.query.independence import narrowed
from polyra_logic.query.pieces import as_polyhedron
from polyra_logic.query.swarms import unconditional_members, worst_members
from polyra_logic.rewrite.normal_forms import expand_leaves
from polyra_logic.rewrite.simplify import simplify
from polyra_logic.tree.build import polyhedron_of
from polyra_logic.tree.hull import Hull
from polyra_logic.tree.names import positions, widen
from polyra_logic.tree.nodes import FALSE, And, Halfspace, Not, Or, leaves, operands
from polyra_logic.tree.options import check_count, check_share
from polyra_logic.tree.region import Region
from polyra_logic.tree.swarm import Swarm, swarms_in

SOLVED = 1e-6
"""A solver's answer may break a row by this share of its range."""
_MAX_COPIES = 20_000
_MAX_M = 2e4  # times the spacing of the planes; binaries are only whole to within 1e-6 or 1e-5
_MEMBERS_PER_CUT = 3


@dataclass(frozen=True)
class Style:
    """See `add_region_constr`."""

    formulation: Literal["auto", "hull", "big-m"] = "auto"
    margin: float = 1e-5
    max_binaries: int = 1000
    lazy: bool = False

    def __post_init__(self) -> None:
        if self.formulation not in ("auto", "hull", "big-m"):
            raise ValueError(
                f'formulation must be "auto", "hull" or "big-m", not {self.formulation!r}'
            )
        check_share("margin", self.margin)
        check_count("max_binaries", self.max_binaries, 0)


class Formulation:
    """Rows and columns that keep the region's variables inside it. `cut` may add more later."""

    def __init__(self, region: Region, known: Floats, style: Style) -> None:
        self._names, self._style = region.variables, style
        self._switches: dict[Region, int] = {}
        self._deferred: list[Swarm | Hull] = []
        self._cuts: set[object] = set()
        simple = simplify(region)
        conjuncts = operands(simple, And)
        eager = [part for part in conjuncts if not (style.lazy and isinstance(part, Swarm | Hull))]
        self._check_size(eager)
        found = (
            None if simple is FALSE else ranges(region, known) if self._names else (known, known[0])
        )
        self.program = Program(np.ones(len(self._names)) if found is None else found[1])
        if found is None:
            self.program.add_contradiction()
            return
        self._ends = found[0]
        if not all(isinstance(part, Halfspace | Hull) for part in conjuncts):
            for column, (low, high) in enumerate(self._ends.T):
                self.program.stand_in(column, low, high)
        self._choices = And(*(part for part in conjuncts if isinstance(part, Or)))
        self._spacing = self._plane_spacing()
        for part in conjuncts:
            if isinstance(part, Swarm | Hull) and style.lazy:
                self._defer(part)
            elif not (isinstance(part, Or) and self._add_union(part)):
                self._require(part)
        if (count := sum(self.program.binary)) > style.max_binaries:
            raise BudgetError(
                f"the region needs {count:,} binaries, more than max_binaries="
                f"{style.max_binaries:,}; raise that, or call abstract() first"
            )

    def cut(self, point: Floats) -> bool:
        """Add what a point breaks of the deferred swarms and hulls, and say if anything was new."""
        known = len(self._cuts)
        for leaf in self._deferred:
            own = point[None, positions(leaf.variables, self._names)]
            if isinstance(leaf, Hull):
                if (depth := leaf.depths(own)[0]) > SOLVED / 10:
                    # A facet may pass close to the rows' mean, from which depth is measured.
                    facet = leaf.cut(own[0])
                    self._add_cut(leaf, facet, (facet.A @ own[0] - facet.b).item() / depth)
                continue
            skipped = np.array([(leaf, member) in self._cuts for member in range(len(leaf))])
            for _ in range(_MEMBERS_PER_CUT):
                (depth,), (member,) = worst_members(leaf, own, skipped)
                if depth > 0:
                    skipped[member] = True
                    self._add_member(leaf, int(member))
        return len(self._cuts) > known

    def enclose(self) -> bool:
        """Add the box around each deferred hull, and say if anything was new."""
        known = len(self._cuts)
        for leaf in self._deferred:
            if isinstance(leaf, Hull):
                self._add_cut(leaf, leaf.pulled_back(leaf.geometry.box()))
        return len(self._cuts) > known

    def _check_size(self, conjuncts: list[Region]) -> None:
        for swarm in swarms_in(And(*conjuncts)):
            binaries = len(swarm) * (swarm.conditions.direction.shape[1] + 1)
            if swarm.conditions.direction.size and binaries > self._style.max_binaries:
                raise BudgetError(
                    f"a swarm of {len(swarm):,} members needs about {binaries:,} binaries, more "
                    f"than max_binaries={self._style.max_binaries:,}; call abstract() first, or "
                    f"pass lazy=True to add_region_constr, which adds members on demand"
                )

    def _defer(self, leaf: Swarm | Hull) -> None:
        self._deferred.append(leaf)
        if isinstance(leaf, Hull):
            self._add_cut(leaf, leaf.pulled_back(leaf.geometry.slabs))
        else:
            for member in unconditional_members(leaf)[: len(leaf.variables)].tolist():
                self._add_member(leaf, member)

    def _add_cut(self, hull: Hull, rows: Polyhedron, detail: float = 0.0) -> None:
        for a, b in zip(widen(rows.A, hull.variables, self._names), rows.b, strict=True):
            if (key := (a.round(10).tobytes(), b)) not in self._cuts:
                self._cuts.add(key)
                self.program.add_row(np.flatnonzero(a), a[a != 0], b, detail=detail)

    def _add_member(self, swarm: Swarm, member: int) -> None:
        self._cuts.add((swarm, member))
        self._require(simplify(swarm[member]))

    def _require(self, top: Region) -> None:
        """Big-M: each operand of an Or has a binary switch that, when on, makes it hold."""
        waiting: list[tuple[Region, int | None]] = [(top, None)]
        while waiting:
            node, switch = waiting.pop()
            if isinstance(node, Halfspace):
                self._add_plane(
                    widen(node.a, node.variables, self._names), node.b, node.strict, switch
                )
            elif isinstance(node, Hull):
                self._add_weights(node, switch)
            elif isinstance(node, Swarm | Not):
                waiting.append((expand_leaves(node), switch))
            elif isinstance(node, And):
                waiting.extend((child, switch) for child in reversed(node.children))
            elif isinstance(node, Or) or node is FALSE:
                for child in node.children:
                    if child not in self._switches:
                        self._switches[child] = int(self.program.add_columns(1, binary=True)[0])
                        waiting.append((child, self._switches[child]))
                options = [self._switches[child] for child in node.children]
                self._add_when(options, -np.ones(len(options)), -1, switch, 1)

    def _add_when(
        self, columns: object, values: Floats, bound: float, switch: int | None, M: float
    ) -> None:
        """`values @ v <= bound`, which is `M` looser while the switch is off."""
        if switch is None:
            self.program.add_row(np.asarray(columns), values, bound)
        else:
            self.program.add_row(
                np.append(np.asarray(columns), switch), np.append(values, M), bound + M
            )

    def _add_plane(
        self, a: Floats, b: float, strict: bool = False, switch: int | None = None
    ) -> None:
        b -= strict * self._style.margin * float(np.abs(a) @ self.program.widths)
        M = 0.0 if switch is None else reach(a, self._ends, self._names) - b
        if switch is None or M > 0:
            self._check_precision(a, M)
            self._add_when(np.flatnonzero(a), a[a != 0], b, switch, M)

    def _check_precision(self, a: Floats, M: float) -> None:
        spacing = np.abs(a) @ self._spacing
        if spacing and _MAX_M * spacing < M and not self._has_own_ends(a):
            name = self._names[int(np.argmax(np.abs(a) * self.program.widths))]
            raise ValueError(
                f"the bounds of {name!r} are over {_MAX_M:,.0f} times as wide as the region's "
                f"detail, so a solver's tolerance would admit points outside; tighten them"
            )

    def _has_own_ends(self, a: Floats) -> bool:
        """Whether the Ors bound these variables by themselves, so no bound could be tightened."""
        own = ranges(narrowed(self._choices, self._names), read_bounds(None, self._names))
        return own is not None and bool(np.isfinite(own[0][:, a != 0]).all())

    def _plane_spacing(self) -> Floats:
        """For each variable, how far the planes under the Ors lie from their common middle."""
        planes = (leaf for leaf in leaves(self._choices) if isinstance(leaf, Halfspace))
        rows = polyhedron_of(planes, self._names)
        widths = self.program.widths
        length = np.abs(rows.A) @ widths
        A, b = rows.A * widths / length[:, None], rows.b / length
        off = np.abs(b - A @ np.linalg.lstsq(A, b)[0])
        off[off < 1e-12 * np.abs(b).max(initial=0)] = 0
        return np.asarray(widths * (off[:, None] * (A != 0)).max(axis=0, initial=0))

    def _add_union(self, union: Or) -> bool:
        """Balas's convex-hull formulation, which copies the variables for each piece, if apt."""
        pieces = [as_polyhedron(narrowed(child, self._names)) for child in union.children]
        rows = [piece for piece in pieces if piece is not None]
        if self._style.formulation == "big-m" or len(rows) < len(pieces):
            return False
        used = np.flatnonzero(np.any([piece.A.any(axis=0) for piece in rows], axis=0))
        low, span = self._ends[0, used], np.diff(self._ends[:, used], axis=0)[0]
        if self._style.formulation == "auto" and (
            np.isinf(span).any() or len(rows) * len(used) > _MAX_COPIES
        ):
            return False
        program = self.program
        for axis in np.eye(len(self._names))[used]:
            self._check_precision(
                axis, sum(reach(s * axis, self._ends, self._names) for s in (1, -1))
            )
        switches = program.add_columns(len(rows), binary=True)
        copies = program.add_columns(len(rows) * len(used), binary=False).reshape(len(rows), -1)
        program.add_row(switches, np.ones(len(rows)), 1, equal=True)
        for k, column in enumerate(used):  # a copy is a share of the range, which keeps it near 1
            values = [1, *np.full(len(rows), -span[k])]
            program.add_row([column, *copies[:, k]], values, low[k], equal=True)
        for piece, switch, own in zip(rows, switches, copies, strict=True):
            b = piece.b - piece.strict * self._style.margin * (np.abs(piece.A) @ program.widths)
            for a, room in zip(piece.A[:, used], b - piece.A[:, used] @ low, strict=True):
                program.add_row([*own, switch], [*(a * span), -room], 0)
            for copy in own:
                program.add_row([copy, switch], [1, -1], 0)
        return True

    def _add_weights(self, hull: Hull, switch: int | None) -> None:
        """The variables are a weighted mean of the rows."""
        points, program = hull.geometry.corners, self.program
        weights, low = program.add_columns(len(points), binary=False), points.min(axis=0)
        if switch is None:
            program.add_row(weights, np.ones(len(points)), 1, equal=True)
        else:
            program.add_row([*weights, switch], [*np.ones(len(points)), -1], 0, equal=True)
        sums = hull.pulled_back(Polyhedron(np.eye(len(low)), low))
        rows = zip(
            widen(sums.A, hull.variables, self._names), sums.b, (points - low).T, strict=True
        )
        for a, b, heights in rows:
            columns, values = np.append(np.flatnonzero(a), weights), np.append(a[a != 0], -heights)
            if switch is None:
                program.add_row(columns, values, b, equal=True)
            for sign in () if switch is None else (1, -1):
                M = reach(sign * a, self._ends, self._names) - sign * b
                self._add_when(columns, sign * values, sign * b, switch, M)


def to_milp(region: Region, bounds: BoundsLike, style: Style) -> Milp:
    """The whole formulation as sparse matrices."""
    known = read_bounds(bounds, region.variables)
    program = Formulation(region, known, style).program
    upper = np.array([row.bound for row in program.rows])
    lower = np.where([row.equal for row in program.rows], upper, -np.inf)
    extra = len(program.binary)
    return Milp(
        region.variables,
        program.matrix(program.rows),
        lower,
        upper,
        np.append(known[0], np.zeros(extra)),
        np.append(known[1], np.ones(extra)),
        np.array([False] * len(region.variables) + program.binary),
    )
