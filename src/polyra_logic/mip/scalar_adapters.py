"""Libraries that take one constraint at a time."""

import operator
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from polyra_logic.mip.adapter import Adapter, Term, Terms, too_old
from polyra_logic.mip.builder import BINARY, Column, Constraint, Program
from polyra_logic.mip.limits import FAR_BOUND, LEAST_FOR_ALL, Limits
from polyra_logic.mip.scales import MAX_M


class ScalarAdapter(Adapter):
    """Builds each constraint with the operators of the library's own variables."""

    def add(self, program: Program, constraints: Sequence[Constraint]) -> None:
        """Add the program's new columns, and these constraints."""
        for k in range(len(self.columns) - program.n_given, len(program.columns)):
            self.columns.append(self.new_variable(f"{self.name}_v{k}", program.columns[k]))
        for each in constraints:
            total = self.weighted(
                each.values.tolist(), [self.columns[k] for k in each.columns.tolist()]
            )
            relation = total == each.bound if each.equal else total <= each.bound
            self.constraints.append(
                self.new_constraint(f"{self.name}_c{len(self.constraints)}", relation)
            )

    def weighted(self, values: list[float], columns: list[Any]) -> Any:
        """The sum of variables, each times its value."""
        return self.total(map(operator.mul, values, columns))

    def total(self, terms: Iterable[Any]) -> Any:
        """A sum, in linear time."""
        return self.lib.quicksum(terms)

    @abstractmethod
    def new_variable(self, name: str, column: Column) -> Any:
        """Add one variable."""

    def new_constraint(self, name: str, relation: Any) -> Any:
        """Add one constraint."""
        return self.model.addConstr(relation, name=name)


class Highs(ScalarAdapter):
    """highspy."""

    library = "highspy"

    def weighted(self, values: list[float], columns: list[Any]) -> Any:
        total = self.model.expr()  # the operators would make an expression for each term
        total.idxs, total.vals = [column.index for column in columns], values
        return total

    def new_variable(self, name: str, column: Column) -> Any:
        add = self.model.addIntegral if column.integer else self.model.addVariable
        return add(column.lower, column.upper, name=name)

    def terms(self, expression: Any) -> Terms | None:
        if not isinstance(expression, self.lib.highs_var | self.lib.highs_linear_expression):
            return None
        flat = 1.0 * expression
        if flat.bounds is not None or getattr(expression, "highs", self.model) != self.model:
            return None
        return flat.constant or 0.0, map(self._term, flat.idxs, flat.vals)

    def _term(self, column: int, factor: float) -> Term:
        low, high = self.model.getCol(column)[2:4]
        kind = self.model.getColIntegrality(column)[1].name
        variable = self.lib.highs_var(column, self.model)
        return Term(column, variable, factor, low, high, kind == "kInteger", "Semi" in kind)

    def values(self, variables: list[Any], result: Any) -> list[Any] | None:
        status = self.model.getModelStatus().name
        if self.model.getInfo().primal_solution_status != 2 or "Unbounded" in status:
            return None
        solution = self.model.getSolution().col_value
        return [solution[variable.index] for variable in variables]


class Pulp(ScalarAdapter):
    """PuLP."""

    library = "pulp"

    def __init__(self, model: Any, name: str) -> None:
        super().__init__(model, name)
        if not hasattr(model, "add_variable"):
            raise too_old("PuLP", "3.3.1", self.lib.__version__)

    def limits(self, branching: bool) -> Limits:
        # Its default solver, CBC, reports eight digits.
        return Limits(offset=1e5, units=(LEAST_FOR_ALL, np.inf))

    def total(self, terms: Iterable[Any]) -> Any:
        return self.lib.lpSum(terms)

    def new_variable(self, name: str, column: Column) -> Any:
        kind = "Integer" if column.integer else "Continuous"
        return self.model.add_variable(name, *column.finite_bounds, kind)

    def new_constraint(self, name: str, relation: Any) -> Any:
        self.model.addConstraint(relation, name)
        return relation

    def terms(self, expression: Any) -> Terms | None:
        if not isinstance(expression, self.lib.LpVariable | self.lib.LpAffineExpression):
            return None
        flat = self.lib.lpSum([expression])
        return flat.constant, (
            Term(v.name, v, f, v.lowBound, v.upBound, v.cat == "Integer") for v, f in flat.items()
        )

    def values(self, variables: list[Any], result: Any) -> list[Any] | None:
        if hasattr(self.model, "sol_status"):  # PuLP 3, the last for Python 3.11
            solved = self.model.sol_status > 0
        elif result is None:
            raise ValueError("a PuLP 4 model keeps no status; pass the result of solve()")
        else:
            solved = result.has_solution and result.status.name != "Unbounded"
        return [*map(self.lib.value, variables)] if solved else None


class MathOpt(ScalarAdapter):
    """OR-Tools MathOpt."""

    library = "ortools.math_opt.python.mathopt"

    def total(self, terms: Iterable[Any]) -> Any:
        return self.lib.fast_sum(terms)

    def new_variable(self, name: str, column: Column) -> Any:
        return self.model.add_variable(
            lb=column.lower, ub=column.upper, is_integer=column.integer, name=name
        )

    def new_constraint(self, name: str, relation: Any) -> Any:
        return self.model.add_linear_constraint(relation, name=name)

    def terms(self, expression: Any) -> Terms | None:
        if not isinstance(expression, self.lib.LinearBase):
            return None
        flat = self.lib.as_flat_linear_expression(expression)
        pairs = flat.terms.items()
        return flat.offset, (
            Term(v.id, v, f, v.lower_bound, v.upper_bound, v.integer) for v, f in pairs
        )

    def values(self, variables: list[Any], result: Any) -> list[Any] | None:
        if result is None:
            raise ValueError("a MathOpt model keeps no solution; pass the result of solve()")
        if result.termination.reason.name not in ("OPTIMAL", "FEASIBLE"):
            return None
        return list(result.variable_values(variables))


class Gurobi(ScalarAdapter):
    """gurobipy."""

    library = "gurobipy"

    def limits(self, branching: bool) -> Limits:
        # Its search ignores gains below about 1e-10 of the objective, whatever the gap, and its
        # presolve loses pieces once a range passes 1e10.
        limits = Limits(bound=FAR_BOUND)
        return limits._replace(offset=1e7, units=(limits.units[0], 2e9)) if branching else limits

    def elements(self, x: Any) -> list[Any]:
        vector = x.tolist() if isinstance(x, self.lib.MVar) else x
        return [part.item() if getattr(part, "size", 0) == 1 else part for part in vector]

    def new_variable(self, name: str, column: Column) -> Any:
        return self.model.addVar(column.lower, column.upper, vtype=_letter(column), name=name)

    def terms(self, expression: Any) -> Terms | None:
        if not isinstance(expression, self.lib.Var | self.lib.LinExpr):
            return None
        self.model.update()  # a new variable's bounds cannot be read before
        flat = self.lib.LinExpr(expression)
        pairs = ((flat.getVar(k), flat.getCoeff(k)) for k in range(flat.size()))
        terms = (
            Term(v.index, v, f, v.LB, v.UB, v.VType in "BIN", v.VType in "SN") for v, f in pairs
        )
        return flat.getConstant(), terms

    def values(self, variables: list[Any], result: Any) -> list[Any] | None:
        if not self.model.SolCount or self.model.Status == self.lib.GRB.UNBOUNDED:
            return None
        return [variable.X for variable in variables]


class Scip(ScalarAdapter):
    """PySCIPOpt."""

    library = "pyscipopt"

    def limits(self, branching: bool) -> Limits:
        # Its tolerance of 1e-6 is relative.
        return Limits(offset=MAX_M, units=(LEAST_FOR_ALL, 1e12))

    def add(self, program: Program, constraints: Sequence[Constraint]) -> None:
        self.model.freeTransform()  # a solved model takes no new constraints
        super().add(program, constraints)

    def new_variable(self, name: str, column: Column) -> Any:
        return self.model.addVar(name, _letter(column), *column.finite_bounds)

    def new_constraint(self, name: str, relation: Any) -> Any:
        return self.model.addCons(relation, name=name)

    def terms(self, expression: Any) -> Terms | None:
        if not isinstance(expression, self.lib.Expr) or expression.degree() > 1:
            return None
        constant = sum(factor for term, factor in expression.terms.items() if not len(term))
        pairs = ((term[0], factor) for term, factor in expression.terms.items() if len(term))
        return constant, (
            Term(
                v.ptr(),
                v,
                f,
                v.getLbOriginal(),
                v.getUbOriginal(),
                v.vtype() in ("BINARY", "INTEGER"),
            )
            for v, f in pairs
        )

    def values(self, variables: list[Any], result: Any) -> list[Any] | None:
        if not self.model.getNSols() or "unb" in self.model.getStatus():
            return None
        return [*map(self.model.getVal, variables)]


def _letter(column: Column) -> str:
    """The type of a variable, as Gurobi and SCIP spell it."""
    return "B" if column == BINARY else "I" if column.integer else "C"
