"""One call that puts a region into a user's model."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np

from polyra_geom import BudgetError, SolverError
from polyra_geom.core.arrays import Floats
from polyra_geom.core.tolerance import CLEAR, MIP_MARGIN, MIP_TOLERANCE
from polyra_logic.data.names import listed, positions
from polyra_logic.mip.adapter import Adapter
from polyra_logic.mip.block_adapters import Cvxpy, Linopy
from polyra_logic.mip.formulation import Formulation, Style
from polyra_logic.mip.limits import check_variable
from polyra_logic.mip.pyomo_adapter import Pyomo
from polyra_logic.mip.ranges import BoundsLike, read_bounds, within
from polyra_logic.mip.row_adapters import Gurobi, Highs, MathOpt, Pulp, Scip
from polyra_logic.query.branching import Brancher
from polyra_logic.query.circuit import remembered
from polyra_logic.query.decide import is_empty
from polyra_logic.query.independence import narrowed
from polyra_logic.rewrite.substitute import substitute
from polyra_logic.tree.build import box
from polyra_logic.tree.region import Region

_FIXED_SIZES = (1, 1e3)  # a fixed variable has no range, so its value stands in, within reason


@dataclass(frozen=True, eq=False)
class Check:
    """Whether a solution lies in the region, to a solver's tolerance. Usable in an `if`.

    Attributes:
        point: The values of the region's variables.
        violation: How far outside it is, as a share of the broken row's range; 0 inside.
    """

    point: Floats
    violation: float

    def __bool__(self) -> bool:
        return self.violation <= 5 * MIP_TOLERANCE


class RegionConstraint:
    """What `add_region_constr` added to a model.

    Attributes:
        region: The region, with any variables that were given as numbers fixed.
        margin: A strict inequality is moved inward by at most this share of its range.
    """

    def __init__(
        self, adapter: Adapter, region: Region, x: Mapping[str, Any], stated: Floats, style: Style
    ) -> None:
        self.region, self.margin, self.n_rows = region, style.margin, 0
        self._adapter, self._stated = adapter, stated
        self._expressions, own = adapter.read(x)
        self._variables, self._known = list(adapter.columns), _tighter(own, stated)
        self._formulation = Formulation(region, self._known, style, self._expressions)
        limits = adapter.limits(branching=self._formulation.relies_on_bounds)
        farthest = np.abs(own).max(axis=0, where=np.isfinite(own), initial=0)
        for column, (name, given) in enumerate(zip(x, self._expressions, strict=True)):
            if all(adapter.is_variable(self._variables[k]) for k in given.columns):
                scales, bound = self._formulation.scales, farthest[column]
                check_variable(name, column, given, scales, limits, bound)
            if (
                self.n_binaries
                and adapter.is_mutable(x[name])
                and np.isinf(stated[:, column]).all()
            ):
                raise ValueError(
                    f"{name!r} depends on a parameter that may change between solves; pass "
                    f"bounds={{{name!r}: (lo, hi)}} that hold for all its values"
                )
        for side, column in zip(*np.nonzero(self._known != own), strict=True):
            self._formulation.impose(side, column, stated[side, column])
        self._flush()

    @property
    def n_columns(self) -> int:
        """The variables added, binaries included."""
        return len(self._formulation.program.binary)

    @property
    def n_binaries(self) -> int:
        """The binary variables added."""
        return sum(self._formulation.program.binary)

    @property
    def constraints(self) -> list[Any]:
        """The library's own objects for the `n_rows` rows added."""
        return list(self._adapter.constraints)

    def check(self, result: Any = None) -> Check:
        """Test the solution against the region. MathOpt and PuLP 4 need the solve's `result`."""
        self._check_bounds()
        point = self._point(result)
        if point is None:
            raise SolverError(
                "the model has no solution: it is unsolved, infeasible or unbounded, or the solver "
                "stopped before it found one"
            )
        brancher = remembered(self.region, Brancher)
        unit, fixed = self._formulation.scales.unit, np.clip(np.abs(point), *_FIXED_SIZES)
        widths = np.maximum(np.where(unit > 0, unit, fixed), CLEAR * np.abs(point))[brancher.order]
        depths = brancher.depths(brancher.start([]), point[None, brancher.order], widths)
        return Check(point, max(float(depths[brancher.root, 0]), 0.0))

    def cut(self, result: Any = None) -> bool:
        """With `lazy=True`: add what the model's solution breaks, and say if there was anything."""
        point = self._point(result)
        # An unbounded model has no point to cut off, but a box may bound it.
        added = self._formulation.enclose() if point is None else self._formulation.cut(point)
        if added:
            self._flush()
        return added

    def solve(self, solve: Callable[[], Any], *, max_rounds: int = 2000) -> Check:
        """Call `solve`, cut, and call it again, until the solution lies in the region."""
        for _ in range(max_rounds):
            if not self.cut(result := solve()):
                return self.check(result)
        raise BudgetError(f"the solution is still outside after max_rounds={max_rounds:,}")

    def __repr__(self) -> str:
        size = f"{self.n_rows} rows, {self.n_columns} columns, {self.n_binaries} binary"
        return f"<RegionConstraint: {size}>"

    def _check_bounds(self) -> None:
        """Raise if the variables' bounds have grown to take in points that the rows cut off."""
        old, names = self._known, self.region.variables
        if not self._formulation.relies_on_bounds:
            return
        new = _tighter(self._adapter.bounds(), self._stated)
        wider = (_tighter(new, old) != new).any(axis=0)
        if not wider.any() or (new[0] > new[1]).any():
            return
        gained = within(self.region, new)
        if not is_empty(
            gained - box(old[0], old[1], names) if (old[0] <= old[1]).all() else gained
        ):
            raise ValueError(
                f"the bounds of {listed([names[k] for k in np.flatnonzero(wider)])} were widened "
                f"after the region was added, and its rows still hold the old ones; add the region "
                f"while the bounds are at their widest"
            )

    def _point(self, result: Any) -> Floats | None:
        found = self._adapter.values(self._variables, result)
        if found is None or (found and all(value is None for value in found)):
            return None
        values = np.array(found, dtype=float)
        point = np.array([e.constant + e.factors @ values[e.columns] for e in self._expressions])
        # A library leaves a variable without a value if no row or cost mentions it.
        return np.where(np.isnan(point), np.clip(0, *self._formulation.scales.ends), point)

    def _flush(self) -> None:
        program = self._formulation.program
        self._adapter.add(program, program.rows[self.n_rows :])
        self.n_rows = len(program.rows)


def add_region_constr(
    model: Any,
    region: Region,
    x: Any,
    *,
    bounds: BoundsLike = None,
    name: str | None = None,
    formulation: Literal["auto", "hull", "big-m"] = "auto",
    margin: float = MIP_MARGIN,
    max_binaries: int = 1000,
    lazy: bool = False,
) -> RegionConstraint:
    """Constrain a model's variables to lie in a region.

    Args:
        model: A model of highspy, Pyomo, PuLP, OR-Tools MathOpt, gurobipy, PySCIPOpt or linopy.
            For cvxpy, the list of constraints from which you will build the problem.
        region: Any region.
        x: The model's variables, linear expressions or numbers: by name, or in the order of
            `region.variables`.
        bounds: Further bounds, as `(lo, hi)` or by name, which are added to the model. With the
            variables' own and the region's, they set each big-M.
        name: The start of the names of what is added.
        formulation: For a union of polytopes. The default is "hull" where it is bounded.
        margin: A strict inequality is moved inward by at most this share of its range.
        max_binaries: More than this is refused.
        lazy: Add a swarm's members, or an exact hull's facets, only as solutions break them. Then
            solve through the handle's `solve`.
    """
    if not isinstance(region, Region):
        raise TypeError(f"region must be a Region, not a {type(region).__name__}")
    style = Style(formulation, margin, max_binaries, lazy)
    adapter = _adapter_for(
        model, re.sub(r"\W+", "_", f"region_{name or ''}", flags=re.ASCII).strip("_")
    )
    given = _by_name(adapter, region, x)
    names, stated = region.variables, read_bounds(bounds, region.variables)
    if fixed := {key: float(value) for key, value in given.items() if isinstance(value, Real)}:
        free = tuple(key for key in names if key not in fixed)
        region = narrowed(substitute(region, fixed), free)
    stated = stated[:, positions(region.variables, names)]
    return RegionConstraint(adapter, region, {n: given[n] for n in region.variables}, stated, style)


def _tighter(first: Floats, second: Floats) -> Floats:
    return np.array([np.maximum(first[0], second[0]), np.minimum(first[1], second[1])])


def _by_name(adapter: Adapter, region: Region, x: Any) -> dict[str, Any]:
    """Labels that hold text are names. Only a collection without them is read by position."""
    names, labels = region.variables, adapter.labels(x)
    parts = adapter.elements(list(x.values()) if isinstance(x, Mapping) else x)
    if not any(map(_holds_text, labels)):
        labels = list(names if len(parts) == len(names) else region._declared)
        if names and len(parts) != len(labels):
            raise ValueError(f"x has {len(parts)} entries, but the region has {listed(names)}")
    if missing := [name for name in names if name not in labels]:
        raise ValueError(f"x has nothing for {listed(missing)}; it has {listed(labels)}")
    if repeated := [name for name in names if labels.count(name) > 1]:
        raise ValueError(f"x has more than one entry for {listed(repeated)}")
    return {name: parts[labels.index(name)] for name in names}


def _holds_text(label: object) -> bool:
    return any(isinstance(part, str) for part in (label if isinstance(label, tuple) else [label]))


def _adapter_for(model: Any, name: str) -> Adapter:
    """The adapter for a model, known by its class's package, so that no library is imported."""
    if isinstance(model, list):
        return Cvxpy(model, name)
    packages = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    for adapter in (Highs, Pyomo, Pulp, MathOpt, Gurobi, Scip, Linopy):
        if adapter.library.partition(".")[0] in packages:
            if adapter is MathOpt and not hasattr(model, "add_linear_constraint"):
                break
            return adapter(model, name)
    raise TypeError(
        f"a {type(model).__name__} cannot take constraints. Pass a model of highspy, Pyomo, PuLP, "
        f"OR-Tools MathOpt, gurobipy, PySCIPOpt or linopy, or for cvxpy a list of constraints"
    )
