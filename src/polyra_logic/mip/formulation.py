"""The one formulation of a region that every modelling library, and every file, receives."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from polyra_geom import BudgetError, Polyhedron
from polyra_geom.core.arrays import Floats, rounding_error
from polyra_geom.core.tolerance import ACCURACY, MIP_MARGIN, MIP_TOLERANCE
from polyra_logic.data.names import positions, widen
from polyra_logic.data.options import check_count, check_share
from polyra_logic.mip.cases import Cases, Choice
from polyra_logic.mip.ranges import ranges, reach, within
from polyra_logic.mip.rows import Expression, Program
from polyra_logic.mip.scales import MAX_M, Scales
from polyra_logic.query.independence import used_names
from polyra_logic.rewrite.normal_forms import expand_leaves
from polyra_logic.rewrite.simplify import simplify
from polyra_logic.tree.build import polyhedron_of
from polyra_logic.tree.hull import Hull
from polyra_logic.tree.nodes import FALSE, And, Halfspace, Not, Or, operands
from polyra_logic.tree.region import Region
from polyra_logic.tree.swarm import Swarm, swarms_in

_MAX_COPIES = 20_000
_MEMBERS_PER_CUT = 3


@dataclass(frozen=True)
class Style:
    """See `add_region_constr`."""

    formulation: Literal["auto", "hull", "big-m"] = "auto"
    margin: float = MIP_MARGIN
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
    """Rows and columns that keep the region's variables inside it. `cut` may add more later.

    Every bound that a row relies on is a row too, so no solution lies outside the region, whatever
    becomes of the bounds that were known.

    Attributes:
        relies_on_bounds: Whether points of the region beyond the known bounds may be cut off.
    """

    def __init__(
        self, region: Region, known: Floats, style: Style, given: Sequence[Expression]
    ) -> None:
        self._names, self._style = region.variables, style
        self._switches: dict[tuple[Region, bool], int] = {}
        self._piece_switches: dict[Choice, int] = {}
        self._deferred: list[Swarm | Hull] = []
        self._cuts: set[object] = set()
        self._imposed = np.zeros(known.shape, dtype=bool)
        simple = simplify(region)
        conjuncts = operands(simple, And)
        eager = [part for part in conjuncts if not (style.lazy and isinstance(part, Swarm | Hull))]
        self._check_size(eager)
        ends = None
        if simple is not FALSE and (known[0] <= known[1]).all():
            ends = ranges(within(region, known)) if self._names else known
        in_choices = used_names(And(*(p for p in conjuncts if not isinstance(p, Halfspace | Hull))))
        switched = np.array([name in in_choices for name in self._names], dtype=bool)
        self.relies_on_bounds = ends is None or bool(in_choices)
        self.scales = Scales(
            simple, self._names, np.zeros_like(known) if ends is None else ends, switched
        )
        self.program = Program(self._names, self.scales, given)
        if ends is None:
            self.program.add_contradiction()
            return
        self._cases = Cases(conjuncts, self._names, known, self.scales, style.margin)
        for column in range(len(self._names)) if in_choices else ():
            self._imposed[:, column] = self.program.stand_in(column)
        for part in conjuncts:
            if isinstance(part, Swarm | Hull) and style.lazy:
                self._defer(part)
            elif not (isinstance(part, Or) and self._add_union(part)):
                self._require(part)
        self._rule_out_conflicts()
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
                if (depth := leaf.depths(own)[0]) > MIP_TOLERANCE / 10:
                    # A facet may pass close to the rows' mean, from which depth is measured.
                    facet = leaf.cut(own[0])
                    self._add_cut(leaf, facet, (facet.A @ own[0] - facet.b).item() / depth)
                continue
            skipped = np.array([(leaf, member) in self._cuts for member in range(len(leaf))])
            for _ in range(_MEMBERS_PER_CUT):
                (depth,), (member,) = leaf.worst_clauses(own, skipped)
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

    def impose(self, side: int, column: int, end: float) -> None:
        """Add a lower (`side` 0) or an upper bound on a variable."""
        sign = 2 * side - 1
        self.program.add_row([column], [sign], sign * end)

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
            return
        for member in np.flatnonzero(leaf.clauses_met_by_outer()).tolist():
            self._add_member(leaf, member)
        for column in positions(leaf.variables, self._names):  # or the first solve may be unbounded
            for side in np.flatnonzero(np.isfinite(self.scales.ends[:, column])):
                self._rely_on(int(side), column)

    def _add_cut(self, hull: Hull, rows: Polyhedron, size: float | None = None) -> None:
        for a, b in zip(widen(rows.A, hull.variables, self._names), rows.b, strict=True):
            if (key := (a.astype(np.float32).tobytes(), b)) not in self._cuts:
                self._cuts.add(key)
                self.program.add_row(np.flatnonzero(a), a[a != 0], b, size=size)

    def _add_member(self, swarm: Swarm, member: int) -> None:
        self._cuts.add((swarm, member))
        self._require(simplify(swarm[member]), surveyed=False)

    def _require(self, top: Region, surveyed: bool = True) -> None:
        """Big-M: each operand of an Or has a binary switch that, when on, makes it hold."""
        waiting: list[tuple[Region, int | None, bool]] = [(top, None, surveyed)]
        while waiting:
            node, switch, surveyed = waiting.pop()
            if isinstance(node, Halfspace):
                self._add_plane(node, switch)
            elif isinstance(node, Hull):
                self._add_weights(node, switch)
            elif isinstance(node, Swarm | Not):
                waiting.append((expand_leaves(node), switch, False))
            elif isinstance(node, And):
                waiting.extend((child, switch, surveyed) for child in reversed(node.children))
            elif isinstance(node, Or) or node is FALSE:
                options = self._cases.options(node) if surveyed else list(node.children)
                if switch is None and len(options) == 1:
                    waiting.append((options[0], None, surveyed))
                    continue
                for option in options:
                    if (key := (option, surveyed)) not in self._switches:
                        self._switches[key] = int(self.program.add_columns(1, binary=True)[0])
                        waiting.append((option, self._switches[key], surveyed))
                switches = [self._switches[option, surveyed] for option in options]
                self._add_when(switches, -np.ones(len(options)), -1, switch, 1)

    def _add_when(
        self, columns: ArrayLike, values: Floats, bound: float, switch: int | None, M: float
    ) -> None:
        """`values @ v <= bound`, which is `M` looser while the switch is off."""
        if switch is None:
            self.program.add_row(columns, values, bound)
        else:
            self.program.add_row(np.append(columns, switch), np.append(values, M), bound + M)

    def _closed(self, plane: Halfspace) -> tuple[Floats, float]:
        """A halfspace as `a @ x <= b`, moved inward if it is strict."""
        a = widen(plane.a, plane.variables, self._names)
        if (margin := self._cases.margin(plane)) is None:
            margin = plane.strict * self._style.margin * float(np.abs(a) @ self.scales.unit)
        return a, plane.b - margin + (0.0 if plane.strict else self._allowance(a))

    def _allowance(self, a: Floats) -> float:
        """Far from zero, the rounding of planes that meet in a flat piece would leave it empty."""
        size = np.abs(a) @ self.scales.unit or np.abs(a) @ np.minimum(self.scales.detail, 1)
        rounding = self._rounding(a)
        return rounding if self.relies_on_bounds and rounding > ACCURACY * size else 0.0

    def _rounding(self, a: Floats) -> float:
        return float(rounding_error(a, self.scales.offset))

    def _add_plane(self, plane: Halfspace, switch: int | None) -> None:
        a, b = self._closed(plane)
        # The ends take the place of a far bound, whose size would upset some solvers.
        if switch is None and not (self.relies_on_bounds and self.scales.is_idle(a, b)):
            # A margin that equals the solver's tolerance makes HiGHS fail, so it is magnified.
            thin = 0 < plane.b - b < MIP_MARGIN
            size = (plane.b - b) / MIP_MARGIN / 10 if thin else None
            self.program.add_row(np.flatnonzero(a), a[a != 0], b, size=size)
        elif (M := self._big_m(a, b)) > self._rounding(a):
            self._add_when(np.flatnonzero(a), a[a != 0], b, switch, M)

    def _big_m(self, a: Floats, b: float) -> float:
        """How far `a @ x` can exceed `b`. Raises if a solver could not be trusted with that."""
        M = reach(a, self.scales.ends, self._names) - b
        if 0 < MAX_M * self.scales.row_detail(a) < M:
            raise self._too_wide(a)
        for column in np.flatnonzero(a).tolist():
            self._rely_on(int(a[column] > 0), column)
        return M

    def _too_wide(self, a: Floats) -> ValueError:
        column = int(np.argmax(np.abs(a) * np.where(a != 0, self.scales.width, 0)))
        name, (low, high) = self._names[column], self.scales.ends[:, column]
        return ValueError(
            f"the bounds of {name!r} are over {MAX_M:,.0f} times as wide as the region's detail "
            f"({low:g} to {high:g}), so a solver's tolerance would admit points outside; tighten "
            f"them with bounds={{{name!r}: (lo, hi)}}, or solve for each of polytopes() in turn"
        )

    def _rely_on(self, side: int, column: int) -> None:
        if not self._imposed[side, column]:
            self._imposed[side, column] = True
            outward = (2 * side - 1) * self._allowance(np.eye(1, len(self._names), column)[0])
            self.impose(side, column, self.scales.ends[side, column] + outward)

    def _rule_out_conflicts(self) -> None:
        """Forbid choices that hold no point together. One that has no switch is always made."""
        for conflict in self._cases.conflicts:
            if all(map(self._cases.is_possible, conflict)):
                found = {
                    self._piece_switches.get(choice, self._switches.get((choice[1], True)))
                    for choice in conflict
                }
                if switches := sorted(switch for switch in found if switch is not None):
                    self.program.add_row(switches, np.ones(len(switches)), len(switches) - 1)

    def _add_union(self, union: Or) -> bool:
        """Balas's convex-hull formulation, which copies the variables for each piece, if apt."""
        options, scales = self._cases.options(union), self.scales
        pieces = [[p for p in operands(o, And) if isinstance(p, Halfspace)] for o in options]
        if (
            self._style.formulation == "big-m"
            or len(options) < 2
            or any(len(p) < len(operands(o, And)) for p, o in zip(pieces, options, strict=True))
        ):
            return False
        normals = polyhedron_of((plane for piece in pieces for plane in piece), self._names).A
        used = np.flatnonzero(normals.any(axis=0) & (scales.width > 0))
        fixed = np.flatnonzero(normals.any(axis=0) & (scales.width == 0))
        low, width, unit = scales.ends[0, used], scales.width[used], scales.unit[used]
        if self._style.formulation == "hull":
            for a in (*normals, *-normals):
                reach(a, scales.ends, self._names)  # names a missing bound
        elif np.isinf(width).any() or len(pieces) * len(used) > _MAX_COPIES:
            return False
        for a in normals:
            if np.abs(a[used]) @ width > MAX_M * scales.row_detail(a):
                if self._style.formulation == "hull":
                    raise self._too_wide(a)
                return False
        program = self.program
        switches = program.add_columns(len(pieces), binary=True)
        program.add_row(switches, np.ones(len(pieces)), 1, equal=True)
        # A copy counts units from the low end, which keeps it near 1.
        copies = np.array([program.add_columns(len(used), width / unit) for _ in pieces])
        for k, column in enumerate(used.tolist()):
            shares = np.append(1, np.full(len(pieces), -unit[k]))
            for sign in (1, -1):  # as an equation, it misleads CBC's presolve once in a hundred
                program.add_row([column, *copies[:, k]], sign * shares, sign * low[k])
        self._imposed[:, used] = True
        for side, column in product((0, 1), fixed.tolist()):
            self._rely_on(side, column)
        for option, piece, switch, own in zip(options, pieces, switches, copies, strict=True):
            self._piece_switches[union, option] = switch
            for a, b in map(self._closed, piece):
                if reach(a, scales.ends, self._names) > b + self._rounding(a):
                    values, room = a[used] * unit, b - a[a != 0] @ scales.ends[0, a != 0]
                    size = np.abs(values).max(initial=0) or None
                    program.add_row([*own, switch], [*values, -room], 0, size=size)
            for copy, most in zip(own, width / unit, strict=True):
                program.add_row([copy, switch], [1, -most], 0, size=1)
        return True

    def _add_weights(self, hull: Hull, switch: int | None) -> None:
        """The variables are a weighted mean of the rows."""
        points, program = hull.geometry.corners, self.program
        weights, low = program.add_columns(len(points)), points.min(axis=0)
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
                program.add_row(columns, values, b, equal=True, size=heights.max() or None)
            for sign in () if switch is None else (1, -1):
                M = self._big_m(sign * a, sign * b) if a.any() else -sign * b
                self._add_when(columns, sign * values, sign * b, switch, M)
