"""A solver's answer as a point of the region, and whether it lies inside."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from polyra_geom.core.arrays import Floats
from polyra_geom.core.tolerance import CLEAR, MIP_MARGIN
from polyra_logic.data.names import positions
from polyra_logic.mip.categories import other_value
from polyra_logic.mip.formulation import Formulation
from polyra_logic.mip.integers import grids_among
from polyra_logic.mip.leaf_models import WHOLE_WITHIN, model_of
from polyra_logic.query.branching import Brancher
from polyra_logic.query.circuit import remembered
from polyra_logic.rewrite.simplify import simplify
from polyra_logic.tree.nodes import FALSE, TRUE, fold_tree, leaves
from polyra_logic.tree.region import Region

Point: TypeAlias = Any
"""An array of a region's variables; if some are categories, a mapping from names to values."""

# A fixed variable has no range, so its value stands in: at least 1, as solvers' tolerances are
# absolute, and at most so much that a date is still checked to a hundredth of its unit.
_FIXED_SIZES = (1, 1e3)


@dataclass(frozen=True, eq=False)
class Check:
    """Whether a solution lies in the region, to a solver's tolerance. Usable in an `if`.

    Attributes:
        point: The values of the region's variables: an array, or with categories a mapping by name.
        violation: How far outside it is, as a share of the broken constraint's range. It is 0
            inside, and 1 if only another category or whole number could mend it.
    """

    point: Point
    violation: float

    def __bool__(self) -> bool:
        return self.violation <= MIP_MARGIN / 2


def read_point(
    formulation: Formulation, numbers: Floats, binaries: Floats | Mapping[int, float]
) -> Point:
    """A solution as `contains` takes it. `binaries` has the value of each binary by its column."""
    numbers = numbers.copy()
    for name, origin, step in sorted(grids_among(leaves(formulation.simple))):
        column = formulation.names.index(name)
        count = (numbers[column] - origin) / step
        # In a range below one step, margins are finer too, and rounding must not undo one.
        share = min(formulation.scales.width[column] / step, 1) or 1
        if abs(count - np.round(count)) <= WHOLE_WITHIN * share:
            numbers[column] = origin + step * np.round(count) + 0.0
    if not formulation.categories.binaries:
        return numbers
    point = dict(zip(formulation.names, numbers.tolist(), strict=True))
    for name, own in formulation.categories.binaries.items():
        chosen = (value for value, column in own.items() if binaries[column] > 0.5)
        point[name] = next(chosen, other_value(name, own))
    return {name: point[name] for name in formulation.region.variables}


def check_solution(
    formulation: Formulation, numbers: Floats, binaries: Mapping[int, float]
) -> Check:
    """Decide the categories and whole numbers, and measure the point against what is left."""
    point, names = read_point(formulation, numbers, binaries), formulation.names
    values = point if isinstance(point, dict) else dict(zip(names, point.tolist(), strict=True))

    def settle(node: Region, below: list[Region]) -> Region:
        return model_of(node).settled(values, below)

    rest = fold_tree(formulation.simple, settle)
    rest = rest if rest is formulation.simple else simplify(rest)
    if rest is TRUE or rest is FALSE:
        return Check(point, float(rest is FALSE))
    numbers, unit = np.array([values[name] for name in names]), formulation.scales.unit
    widths = np.where(unit > 0, unit, np.clip(np.abs(numbers), *_FIXED_SIZES))
    widths = np.maximum(widths, CLEAR * np.abs(numbers))
    brancher = remembered(rest, Brancher)
    order = positions(rest.variables, names)[brancher.order]
    depths = brancher.depths(brancher.start([]), numbers[None, order], widths[order])
    return Check(point, max(float(depths[brancher.root, 0]), 0.0))
