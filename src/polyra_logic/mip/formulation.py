"""The one formulation of a region that every modelling library, and every file, receives."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import Literal

import numpy as np

from polyra_geom import BudgetError
from polyra_geom.core.arrays import Floats
from polyra_geom.core.tolerance import MIP_MARGIN
from polyra_logic.data.names import positions
from polyra_logic.data.options import check_count, check_share
from polyra_logic.mip.big_m import BigM
from polyra_logic.mip.builder import BINARY, Expression, Program
from polyra_logic.mip.cases import Cases, Choice
from polyra_logic.mip.categories import Binaries, Categories
from polyra_logic.mip.integers import Integers, grids_among, rounded
from polyra_logic.mip.leaf_models import NodeModel, Switch, halfspaces_among, model_of
from polyra_logic.mip.ranges import numeric_names, ranges, reach, relaxation, within
from polyra_logic.mip.scales import Scales
from polyra_logic.query.independence import narrowed
from polyra_logic.rewrite.simplify import simplify
from polyra_logic.tree.build import polyhedron_of
from polyra_logic.tree.nodes import FALSE, And, Or, fold_tree, join, leaves, operands
from polyra_logic.tree.region import Region

# The convex-hull formulation copies each variable for each piece. This is the default limit of
# 1,000 binaries in 20 variables; beyond it big-M, which copies none, takes over.
_MAX_COPIES = 20_000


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
    """Constraints and columns that keep the region's variables inside it. `cut` may add more.

    Every bound that a constraint relies on is a constraint too, so no solution lies outside the
    region, whatever becomes of the bounds that were known.

    Attributes:
        names: The numeric variables.
        simple: The simplified region.
        relaxation: A numeric region around it.
        relies_on_bounds: Whether points of the region beyond the known bounds may be cut off.
        cuts: A key for each part of a lazy leaf that was added.
    """

    def __init__(
        self, region: Region, known: Floats, style: Style, given: Sequence[Expression]
    ) -> None:
        """`given` has the numeric variables, then any binaries. `add_region` is the second step."""
        self.names, self._style = numeric_names(region), style
        self.region, self._known = region, known
        self._switches: dict[tuple[Region, bool], Switch] = {}
        self._selectors: dict[Choice, Switch] = {}
        self._deferred: list[NodeModel[Region]] = []
        self.cuts: set[object] = set()
        self.simple = _simplified(region)
        self._conjuncts = operands(self.simple, And)
        for part in self._conjuncts:
            for leaf in () if style.lazy and model_of(part).lazy else leaves(part):
                model_of(leaf).check_size(style.max_binaries)
        self.relaxation = relaxation(self.simple, region.variables)
        ends = self._ranges()
        bounded = set().union(*map(_needs_bounds, self._conjuncts))
        self._is_empty, self.relies_on_bounds = ends is None, ends is None or bool(bounded)
        switched = np.array([name in bounded for name in self.names], dtype=bool)
        ends = np.zeros_like(known) if ends is None else ends
        self.scales = Scales(self.simple, self.names, ends, switched)
        self.program = Program(self.names, self.scales, given)

    def add_region(self, binaries: Binaries) -> None:
        """Write the program. `binaries` has the columns of the categories that have some."""
        style, program = self._style, self.program
        self.categories = Categories(program, self.region, self.simple, binaries)
        if self._is_empty:
            program.add_contradiction()
            return
        self._cases = Cases(self._conjuncts, self._known, program, style.margin, self.categories)
        self.big_m = BigM(program, self._cases, style.margin, self.relies_on_bounds)
        self.integers = Integers(program, style.margin, self.relies_on_bounds)
        for column in range(len(self.names)) if self.relies_on_bounds else ():
            self.big_m.imposed[:, column] = program.stand_in(column)
        for part in self._conjuncts:
            if style.lazy and (model := model_of(part)).lazy:
                self._deferred.append(model)
                model.defer(self)
            elif not (isinstance(part, Or) and self._add_union(part)):
                self.require(part, None)
        self._rule_out_conflicts()
        if program.n_binaries > style.max_binaries:
            raise BudgetError(
                f"the region needs {program.n_binaries:,} binaries, more than max_binaries="
                f"{style.max_binaries:,}; raise that, or call abstract() first"
            )

    def cut(self, point: Floats | None) -> bool:
        """Add what a point breaks of the lazy leaves, and say if anything was new.

        An unbounded model has no point to cut off, but a box may bound it.
        """
        known = len(self.cuts)
        for model in self._deferred:
            model.cut(self, point)
        return len(self.cuts) > known

    def require(self, top: Region, switch: Switch | None, surveyed: bool = True) -> None:
        """Big-M: each operand of an Or has a switch that, when on, makes it hold.

        `surveyed` is False for nodes that were written out of a leaf, which `Cases` has not seen.
        """
        waiting = [(top, switch)]
        while waiting:
            node, switch = waiting.pop()
            if isinstance(node, Or) or node is FALSE:
                waiting += self._add_choice(node, switch, surveyed)
            elif (parts := operands(node, And)) != (node,):
                waiting += [(part, switch) for part in reversed(parts)]
            else:
                model_of(node).add(self, switch)

    def _ranges(self) -> Floats | None:
        if self.simple is FALSE or (self._known[0] > self._known[1]).any():
            return None
        if not self.names:
            return self._known
        ends = ranges(within(self.relaxation, self.names, self._known))
        return None if ends is None else ends[:, positions(self.names, self.region.variables)]

    def _add_choice(
        self, union: Region, switch: Switch | None, surveyed: bool
    ) -> list[tuple[Region, Switch | None]]:
        """Switch on one of an Or's operands, and return those that are yet to be added."""
        options = self._cases.options(union) if surveyed else list(union.children)
        if switch is None and len(options) == 1:
            return [(options[0], None)]
        selectors = self.categories.selectors(options) if switch is None else {}
        switches: list[Switch] = []
        new: list[tuple[Region, Switch | None]] = []
        for option in options:
            if option in selectors:
                own = self._selectors[union, option] = selectors[option]
                new.append((option, own))
            elif (condition := model_of(option).condition) is not None:
                own = self.categories.switch(condition)
            elif (option, surveyed) in self._switches:
                own = self._switches[option, surveyed]
            else:
                own = self._switches[option, surveyed] = (self.program.add_column(BINARY),)
                new.append((option, own))
            switches.append(own)
        self.big_m.add_any(tuple(dict.fromkeys(chain(*switches))), switch)
        return new

    def _rule_out_conflicts(self) -> None:
        """Forbid choices that hold no point together. One that has no switch is always made."""
        for conflict in self._cases.conflicts:
            if all(map(self._cases.is_possible, conflict)):
                found = {
                    self._selectors.get(choice, self._switches.get((choice[1], True)))
                    for choice in conflict
                }
                switches = sorted(switch for switch in found if switch is not None)
                if columns := list(chain(*switches)):
                    self.program.add_constraint(columns, np.ones(len(columns)), len(switches) - 1)

    def _add_union(self, union: Or) -> bool:
        """Balas's convex-hull formulation, which copies the variables for each piece, if apt."""
        options, scales, big_m = self._cases.options(union), self.scales, self.big_m
        parts = [operands(option, And) for option in options]
        pieces = list(map(halfspaces_among, parts))
        conditions = [[p for p in own if model_of(p).condition is not None] for own in parts]
        if (
            self._style.formulation == "big-m"
            or len(options) < 2
            or not all(pieces)
            or sum(map(len, pieces + conditions)) < sum(map(len, parts))
        ):
            return False
        normals = polyhedron_of(chain(*pieces), self.names).A
        used = np.flatnonzero(normals.any(axis=0) & (scales.width > 0))
        fixed = np.flatnonzero(normals.any(axis=0) & (scales.width == 0))
        low, width, unit = scales.ends[0, used], scales.width[used], scales.unit[used]
        if self._style.formulation == "hull":
            for a in (*normals, *-normals):
                reach(a, scales.ends, self.names)  # names a missing bound
        elif np.isinf(width).any() or len(pieces) * len(used) > _MAX_COPIES:
            return False
        for a in normals:
            if refusal := big_m.refusal(a, np.abs(a[used]) @ width):
                if self._style.formulation == "hull":
                    raise refusal
                return False
        program, selectors = self.program, self.categories.selectors(options)
        switches = [selectors.get(option) or (program.add_column(BINARY),) for option in options]
        binaries = list(chain(*switches))
        program.add_constraint(binaries, np.ones(len(binaries)), 1, equal=True)
        # A copy counts units from the low end, which keeps it near 1.
        copies = np.array([program.add_continuous(width / unit) for _ in pieces])
        for k, column in enumerate(used.tolist()):
            shares = np.append(1, np.full(len(pieces), -unit[k]))
            for sign in (1, -1):  # as an equation, it misleads CBC's presolve once in a hundred
                program.add_constraint([column, *copies[:, k]], sign * shares, sign * low[k])
        big_m.imposed[:, used] = True
        for side, column in product((0, 1), fixed.tolist()):
            big_m.rely_on(side, column)
        for k, (switch, own) in enumerate(zip(switches, copies, strict=True)):
            self._selectors[union, options[k]] = switch
            self.require(join(And, conditions[k]), switch)
            for a, b in map(big_m.closed, pieces[k]):
                if reach(a, scales.ends, self.names) > b + big_m.rounding(a):
                    values, room = a[used] * unit, b - a[a != 0] @ scales.ends[0, a != 0]
                    size = np.abs(values).max(initial=0) or None
                    terms = [*values, *[-room] * len(switch)]
                    program.add_constraint([*own, *switch], terms, 0, size=size)
            for copy, most in zip(own, width / unit, strict=True):
                program.add_constraint([copy, *switch], [1, *[-most] * len(switch)], 0, size=1)
        return True


def _simplified(region: Region) -> Region:
    """The region in negation normal form. No halfspace names a category, or cuts between steps."""
    simple = simplify(region)
    if grids_among(leaves(simple)):
        simple = simplify(rounded(simple))
    if region._categories:
        simple = join(And, operands(narrowed(simple, region.variables).children[0], And))
    return simple


def _needs_bounds(conjunct: Region) -> set[str]:
    """The variables of an outermost condition that occur in big-M constraints."""
    switched = isinstance(conjunct, Or)
    return fold_tree(conjunct, lambda node, below: model_of(node).needs_bounds(switched, below))
