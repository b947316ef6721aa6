"""Libraries that work on arrays, and would crawl through single rows."""

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from polyra_logic.export.mip.adapter import Adapter, Terms
from polyra_logic.export.mip.program import Program, Row


class Cvxpy(Adapter):
    """cvxpy. Its problems cannot change, so the model is a list of constraints."""

    library = "cvxpy"

    def elements(self, x: Any) -> list[Any]:
        return [x[k] for k in range(x.size)] if hasattr(x, "size") else list(x)

    def add(self, program: Program, rows: Sequence[Row]) -> None:
        own = len(program.widths)
        fresh = np.array(program.binary[sum(part.size for part in self.columns[own:]) :])
        added = []
        if len(fresh):
            block = self.lib.Variable(
                len(fresh), boolean=(np.flatnonzero(fresh),) if fresh.any() else False
            )
            self.columns.append(block)
            added += [block >= 0, block <= 1]
        parts = [self.lib.reshape(part, (-1,), order="C") for part in self.columns]
        for equal in (False, True):
            if chosen := [row for row in rows if row.equal == equal]:
                total = program.matrix(chosen) @ self.lib.hstack(parts)
                bounds = np.array([row.bound for row in chosen])
                added.append(total == bounds if equal else total <= bounds)
        self.model.extend(added)
        self.constraints += added

    def terms(self, expression: Any) -> Terms:
        low, high = (np.asarray(end, dtype=float).item() for end in expression.get_bounds())
        return 0.0, [(1.0, low, high)]

    def values(self, expressions: list[Any], result: Any) -> list[Any] | None:
        found = [expression.value for expression in expressions]
        return [None if value is None else np.asarray(value).item() for value in found]


class Linopy(Adapter):
    """linopy. Its expressions are arrays, so rows go in as blocks."""

    library = "linopy"

    def __init__(self, model: Any, name: str) -> None:
        super().__init__(model, name)
        self._labels: list[int] = []

    def elements(self, x: Any) -> list[Any]:
        if not hasattr(x, "isel"):
            return list(x)
        return [x.isel({next(iter(x.indexes)): k}) for k in range(len(self.labels(x)))]

    def labels(self, x: Any) -> tuple[Any, ...]:
        return tuple(x.coords[next(iter(x.indexes))].values.tolist()) if hasattr(x, "isel") else ()

    def add(self, program: Program, rows: Sequence[Row]) -> None:
        pandas, xarray = importlib.import_module("pandas"), importlib.import_module("xarray")
        own = len(program.widths)
        labels = self._labels
        fresh = np.array(program.binary[len(labels) :], dtype=bool)
        found: list[tuple[Any, ...]] = []
        new_labels = np.empty(len(fresh), dtype=int)
        for binary in np.unique(fresh):
            name = f"{self.name}_v{len(labels)}{'b' * int(binary)}"
            coords = [pandas.RangeIndex((fresh == binary).sum(), name=f"{name}_index")]
            block = self.model.add_variables(0, 1, coords, name=name, integer=bool(binary))
            new_labels[fresh == binary] = block.labels.values
        labels += new_labels.tolist()
        flat = [self._flat(part) for part in self.columns[:own]]
        for row in rows:
            mine = row.columns < own
            parts = [
                (flat[c], value)
                for c, value in zip(row.columns[mine], row.values[mine], strict=True)
            ]
            ids = [*(ids for (_, _, ids), _ in parts), np.take(labels, row.columns[~mine] - own)]
            factors = [*(value * factors for (_, factors, _), value in parts), row.values[~mine]]
            bound = row.bound - sum(value * constant for (constant, _, _), value in parts)
            found.append((np.concatenate(ids).astype(int), np.concatenate(factors), bound))
        if not found:
            return
        name, longest = (
            f"{self.name}_c{len(self.constraints)}",
            max(len(ids) for ids, _, _ in found),
        )
        dims = (f"{name}_index", "_term")
        data = {
            key: (
                dims,
                [
                    np.pad(part[k], (0, longest - len(part[k])), constant_values=gap)
                    for part in found
                ],
            )
            for k, (key, gap) in enumerate((("vars", -1), ("coeffs", 0)))
        }
        index = {dims[0]: np.arange(len(found))}
        total = self.lib.LinearExpression(xarray.Dataset(data, index), self.model)
        signs = xarray.DataArray(["=" if row.equal else "<=" for row in rows], index)
        bounds = xarray.DataArray([bound for _, _, bound in found], index)
        self.constraints.append(self.model.add_constraints(total, signs, bounds, name=name))

    def terms(self, expression: Any) -> Terms:
        constant, factors, labels = self._flat(expression)
        table = self.model.variables.flat.set_index("labels").loc[labels]
        return constant, zip(factors, table["lower"], table["upper"], strict=True)

    def values(self, expressions: list[Any], result: Any) -> list[Any] | None:
        if self.model.status != "ok":
            return None
        return [(1 * expression).solution.item() for expression in expressions]

    def _flat(self, expression: Any) -> tuple[float, Any, Any]:
        flat = 1 * expression
        flat = flat.to_linexpr() if hasattr(flat, "to_linexpr") else flat
        labels, factors = flat.vars.values.ravel(), flat.coeffs.values.ravel()
        return flat.const.item(), factors[labels >= 0], labels[labels >= 0]
