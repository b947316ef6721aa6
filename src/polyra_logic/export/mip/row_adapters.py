"""Libraries that take one row at a time."""

import importlib
import operator
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

from polyra_logic.export.mip.adapter import Adapter, Terms
from polyra_logic.export.mip.program import Program, Row


class RowAdapter(Adapter):
    """Builds each row with the operators of the library's own variables."""

    def add(self, program: Program, rows: Sequence[Row]) -> None:
        """Add the program's new columns, and these rows."""
        for binary in program.binary[len(self.columns) - len(program.widths) :]:
            self.columns.append(self.new_variable(f"{self.name}_v{len(self.columns)}", binary))
        for row in rows:
            total = self.weighted(
                row.values.tolist(), [self.columns[k] for k in row.columns.tolist()]
            )
            relation = total == row.bound if row.equal else total <= row.bound
            self.constraints.append(self.new_row(f"{self.name}_c{len(self.constraints)}", relation))

    def weighted(self, values: list[float], columns: list[Any]) -> Any:
        """The sum of variables or expressions, each times its value."""
        return self.total(map(operator.mul, values, columns))

    def total(self, terms: Iterable[Any]) -> Any:
        """A sum, in linear time."""
        return self.lib.quicksum(terms)

    @abstractmethod
    def new_variable(self, name: str, binary: bool) -> Any:
        """A variable in [0, 1]."""

    def new_row(self, name: str, relation: Any) -> Any:
        """Add one constraint."""
        return self.model.addConstr(relation, name=name)


class Highs(RowAdapter):
    """highspy."""

    library = "highspy"

    def weighted(self, values: list[float], columns: list[Any]) -> Any:
        total, plain = self.model.expr(), self.lib.highs_var
        for value, column in zip(values, columns, strict=True):
            if isinstance(column, plain):  # its operators would make an expression for each term
                total.idxs.append(column.index)
                total.vals.append(value)
            else:
                total += value * column
        return total

    def new_variable(self, name: str, binary: bool) -> Any:
        return (
            self.model.addBinary(name=name) if binary else self.model.addVariable(0, 1, name=name)
        )

    def terms(self, expression: Any) -> Terms:
        flat = 1.0 * expression
        bounds = (self.model.getCol(column)[2:4] for column in flat.idxs)
        return flat.constant or 0.0, ((v, *b) for v, b in zip(flat.vals, bounds, strict=True))

    def values(self, expressions: list[Any], result: Any) -> list[Any] | None:
        status = self.model.getModelStatus().name
        if self.model.getInfo().primal_solution_status != 2 or "Unbounded" in status:
            return None
        solution = self.model.getSolution().col_value
        return [(1.0 * expression).evaluate(solution) for expression in expressions]


class Pyomo(RowAdapter):
    """Pyomo. Everything goes into one new block of the model."""

    library = "pyomo.environ"

    def __init__(self, model: Any, name: str) -> None:
        super().__init__(model, name)
        self._block = self.lib.Block(concrete=True)
        self._block.added, self._block.rows = self.lib.VarList(), self.lib.ConstraintList()

    def elements(self, x: Any) -> list[Any]:
        return list(x.values() if hasattr(x, "is_indexed") else x)  # iterating gives its keys

    def add(self, program: Program, rows: Sequence[Row]) -> None:
        if self._block.parent_block() is None:
            self.model.add_component(self.name, self._block)
        super().add(program, rows)

    def new_variable(self, name: str, binary: bool) -> Any:
        variable = self._block.added.add()
        variable.domain = self.lib.Binary if binary else self.lib.UnitInterval
        return variable

    def new_row(self, name: str, relation: Any) -> Any:
        return self._block.rows.add(relation)

    def terms(self, expression: Any) -> Terms:
        # A fixed variable may be freed later, so only its bounds count.
        if expression.is_variable_type():
            return 0.0, [(1.0, *expression.bounds)]
        derive = importlib.import_module("pyomo.contrib.fbbt.fbbt").compute_bounds_on_expr
        return 0.0, [(1.0, *derive(expression, ignore_fixed=True))]

    def values(self, expressions: list[Any], result: Any) -> list[Any] | None:
        ending = getattr(getattr(result, "solver", result), "termination_condition", "")
        found = [self.lib.value(expression, exception=False) for expression in expressions]
        return (
            None
            if any(word in str(ending).lower() for word in ("infeasible", "unbounded"))
            else found
        )


class Pulp(RowAdapter):
    """PuLP."""

    library = "pulp"

    def total(self, terms: Iterable[Any]) -> Any:
        return self.lib.lpSum(terms)

    def new_variable(self, name: str, binary: bool) -> Any:
        return self.model.add_variable(name, 0, 1, "Integer" if binary else "Continuous")

    def new_row(self, name: str, relation: Any) -> Any:
        self.model.addConstraint(relation, name)
        return relation

    def terms(self, expression: Any) -> Terms:
        flat = self.lib.lpSum([expression])
        return flat.constant, ((factor, v.lowBound, v.upBound) for v, factor in flat.items())

    def values(self, expressions: list[Any], result: Any) -> list[Any] | None:
        if hasattr(self.model, "sol_status"):  # PuLP 3, the last for Python 3.11
            solved = self.model.sol_status > 0
        elif result is None:
            raise ValueError("a PuLP 4 model keeps no status; pass the result of solve()")
        else:
            solved = result.has_solution and result.status.name != "Unbounded"
        return [*map(self.lib.value, expressions)] if solved else None


class MathOpt(RowAdapter):
    """OR-Tools MathOpt."""

    library = "ortools.math_opt.python.mathopt"

    def total(self, terms: Iterable[Any]) -> Any:
        return self.lib.fast_sum(terms)

    def new_variable(self, name: str, binary: bool) -> Any:
        return self.model.add_variable(lb=0, ub=1, is_integer=binary, name=name)

    def new_row(self, name: str, relation: Any) -> Any:
        return self.model.add_linear_constraint(relation, name=name)

    def terms(self, expression: Any) -> Terms:
        flat = self.lib.as_flat_linear_expression(expression)
        return flat.offset, ((f, v.lower_bound, v.upper_bound) for v, f in flat.terms.items())

    def values(self, expressions: list[Any], result: Any) -> list[Any] | None:
        if result is None:
            raise ValueError("a MathOpt model keeps no solution; pass the result of solve()")
        if result.termination.reason.name not in ("OPTIMAL", "FEASIBLE"):
            return None
        solution = result.variable_values()
        return [self.lib.evaluate_expression(expression, solution) for expression in expressions]


class Gurobi(RowAdapter):
    """gurobipy."""

    library = "gurobipy"

    def elements(self, x: Any) -> list[Any]:
        vector = x.tolist() if isinstance(x, self.lib.MVar) else x
        return [part.item() if hasattr(part, "item") else part for part in vector]

    def new_variable(self, name: str, binary: bool) -> Any:
        return self.model.addVar(0, 1, vtype="B" if binary else "C", name=name)

    def terms(self, expression: Any) -> Terms:
        self.model.update()  # a new variable's bounds cannot be read before
        flat = self.lib.LinExpr(expression)
        pairs = ((flat.getCoeff(k), flat.getVar(k)) for k in range(flat.size()))
        return flat.getConstant(), ((factor, v.LB, v.UB) for factor, v in pairs)

    def values(self, expressions: list[Any], result: Any) -> list[Any] | None:
        if not self.model.SolCount or self.model.Status == self.lib.GRB.UNBOUNDED:
            return None
        return [self.lib.LinExpr(expression).getValue() for expression in expressions]


class Scip(RowAdapter):
    """PySCIPOpt."""

    library = "pyscipopt"

    def add(self, program: Program, rows: Sequence[Row]) -> None:
        self.model.freeTransform()  # a solved model takes no new rows
        super().add(program, rows)

    def new_variable(self, name: str, binary: bool) -> Any:
        return self.model.addVar(name, "B" if binary else "C", 0, 1)

    def new_row(self, name: str, relation: Any) -> Any:
        return self.model.addCons(relation, name=name)

    def terms(self, expression: Any) -> Terms:
        terms = expression.terms.items()
        constant = sum(factor for term, factor in terms if not len(term))
        return constant, (
            (f, t[0].getLbOriginal(), t[0].getUbOriginal()) for t, f in terms if len(t)
        )

    def values(self, expressions: list[Any], result: Any) -> list[Any] | None:
        if not self.model.getNSols() or "unb" in self.model.getStatus():
            return None
        return [*map(self.model.getVal, expressions)]
