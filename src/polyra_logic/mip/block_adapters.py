"""Libraries that work on arrays, and would crawl through single rows."""

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from polyra_geom.core.tolerance import MIP_NO_SOLUTION
from polyra_logic.mip.adapter import Adapter, Term, Terms, too_old
from polyra_logic.mip.rows import Program, Row


class Cvxpy(Adapter):
    """cvxpy. Its problems cannot change, so the model is a list of constraints."""

    library = "cvxpy"

    def __init__(self, model: Any, name: str) -> None:
        super().__init__(model, name)
        if not hasattr(self.lib.Expression, "get_bounds"):
            raise too_old("cvxpy", "1.9", self.lib.__version__)
        # A solver that stops with no solution may hand back zeros, and the list has no status.
        self._solved = self.lib.Variable()
        self._marker = [self._solved == 1]

    def elements(self, x: Any) -> list[Any]:
        if not isinstance(x, self.lib.Expression):
            return list(x)
        return [x[k] for k in range(x.shape[0])] if x.ndim else [x]

    def is_variable(self, column: Any) -> bool:
        return not column.constants() and not column.parameters()

    def is_mutable(self, expression: Any) -> bool:
        bounds = [end for v in expression.variables() for end in v.parameters()]
        return any(all(p is not end for end in bounds) for p in expression.parameters())

    def add(self, program: Program, rows: Sequence[Row]) -> None:
        known = sum(part.size for part in self.columns[program.n_given :])
        fresh, added = np.array(program.binary[known:]), []
        if len(fresh):
            block = self.lib.Variable(
                len(fresh), boolean=(np.flatnonzero(fresh),) if fresh.any() else False
            )
            self.columns.append(block)
            added += [block >= 0, block <= np.array(program.upper[known:])]
        parts = [self.lib.reshape(part, (-1,), order="C") for part in self.columns]
        for equal in (False, True):
            if chosen := [row for row in rows if row.equal == equal]:
                total = program.matrix(chosen) @ self.lib.hstack(parts)
                bounds = np.array([row.bound for row in chosen])
                added.append(total == bounds if equal else total <= bounds)
        added, self._marker = added + self._marker, []
        self.model.extend(added)
        self.constraints += added

    def terms(self, expression: Any) -> Terms | None:
        if not (
            isinstance(expression, self.lib.Expression)
            and expression.is_affine()
            and expression.size == 1
        ):
            return None
        with np.errstate(invalid="ignore"):  # it multiplies infinite bounds by zero
            low, high = (np.asarray(end, dtype=float).item() for end in expression.get_bounds())
        return 0.0, [Term(id(expression), expression, 1.0, low, high)]

    def values(self, variables: list[Any], result: Any) -> list[Any] | None:
        if self._solved.value is None or self._solved.value < 0.5:
            return None
        found = [variable.value for variable in variables]
        return [None if value is None else np.asarray(value).item() for value in found]


class Linopy(Adapter):
    """linopy. Its expressions are arrays, so rows go in as blocks. `columns` holds labels."""

    library = "linopy"

    def elements(self, x: Any) -> list[Any]:
        if not hasattr(x, "isel"):
            return list(x)
        return [x.isel({next(iter(x.indexes)): k}) for k in range(len(self.labels(x)))]

    def labels(self, x: Any) -> list[Any]:
        if not hasattr(x, "isel"):
            return super().labels(x)
        if len(x.coord_dims) != 1:
            raise ValueError(f"x must have one dimension, not {len(x.coord_dims)}; use a mapping")
        return list(x.indexes[x.coord_dims[0]].tolist())

    def add(self, program: Program, rows: Sequence[Row]) -> None:
        pandas, xarray = importlib.import_module("pandas"), importlib.import_module("xarray")
        known = len(self.columns) - program.n_given
        fresh, upper = np.array(program.binary[known:], dtype=bool), np.array(program.upper[known:])
        labels = np.empty(len(fresh), dtype=int)
        for binary in np.unique(fresh):
            name, chosen = f"{self.name}_v{known}{'b' * int(binary)}", fresh == binary
            index = pandas.RangeIndex(chosen.sum(), name=f"{name}_index")
            most = pandas.Series(upper[chosen], index)
            block = self.model.add_variables(0, most, [index], name=name, integer=bool(binary))
            labels[chosen] = block.labels.values
        self.columns += labels.tolist()
        if not rows:
            return
        name, labels = f"{self.name}_c{len(self.constraints)}", np.array(self.columns)
        shape = len(rows), max(len(row.columns) for row in rows)
        variables, factors = np.full(shape, -1), np.zeros(shape)
        for k, row in enumerate(rows):
            variables[k, : len(row.columns)] = labels[row.columns]
            factors[k, : len(row.columns)] = row.values
        dims = (f"{name}_index", "_term")
        index = {dims[0]: np.arange(len(rows))}
        data = xarray.Dataset({"vars": (dims, variables), "coeffs": (dims, factors)}, index)
        signs = xarray.DataArray(["=" if row.equal else "<=" for row in rows], index)
        bounds = xarray.DataArray([row.bound for row in rows], index)
        total = self.lib.LinearExpression(data, self.model)
        self.constraints.append(self.model.add_constraints(total, signs, bounds, name=name))

    def terms(self, expression: Any) -> Terms | None:
        if getattr(expression, "model", None) is not self.model:
            return None
        flat = expression
        while hasattr(flat, "to_linexpr") and not isinstance(flat, self.lib.LinearExpression):
            flat = flat.to_linexpr()
        if not isinstance(flat, self.lib.LinearExpression) or flat.const.size != 1:
            return None
        labels, factors = flat.vars.values.ravel(), flat.coeffs.values.ravel()
        return flat.const.item(), map(self._term, labels[labels >= 0], factors[labels >= 0])

    def _term(self, label: int, factor: float) -> Term:
        block, place = self._find(label)
        low, high = (end.values.flat[place] for end in (block.lower, block.upper))
        return Term(label, label, factor, low, high, block.attrs.get("semi_continuous", False))

    def _find(self, label: int) -> tuple[Any, int]:
        """The array that holds a variable, and its place there."""
        block = self.model.variables[self.model.variables.get_name_by_label(int(label))]
        return block, int(label) - block.range[0]

    def values(self, variables: list[Any], result: Any) -> list[Any] | None:
        if self.model.status != "ok":
            return None
        # After a time limit the status is "ok" even if nothing was found.
        if self.model.termination_condition != "optimal" and not self._is_feasible():
            return None
        return [block.solution.values.flat[place] for block, place in map(self._find, variables)]

    def _is_feasible(self) -> bool:
        if self.model.objective.value is None or not np.isfinite(self.model.objective.value):
            return False
        for _, rows in self.model.constraints.items():
            excess = rows.lhs.solution - rows.rhs
            excess = np.maximum(excess * (rows.sign != ">="), -excess * (rows.sign != "<="))
            if (
                (excess > MIP_NO_SOLUTION * np.maximum(abs(rows.rhs), 1)) & (rows.labels >= 0)
            ).any():
                return False
        return True
