"""Pyomo, whose expressions can change after they are used, and whose models keep no status."""

import importlib
from collections.abc import Sequence
from typing import Any

from polyra_geom.core.tolerance import MIP_NO_SOLUTION
from polyra_logic.mip.adapter import Term, Terms, bounds_of
from polyra_logic.mip.builder import BINARY, Column, Constraint, Program
from polyra_logic.mip.scalar_adapters import ScalarAdapter
from polyra_logic.tree.traversal import fold


class Pyomo(ScalarAdapter):
    """Everything goes into one new block of the model."""

    library = "pyomo.environ"

    def __init__(self, model: Any, name: str) -> None:
        super().__init__(model, name)
        self._expr = importlib.import_module("pyomo.core.expr")
        self._block = self.lib.Block(concrete=True)
        self._block.added, self._block.rows = self.lib.VarList(), self.lib.ConstraintList()
        self._before: list[Any] = []

    def elements(self, x: Any) -> list[Any]:
        parts = x.values() if hasattr(x, "is_indexed") else x  # iterating gives its keys
        return [self.lib.value(part) if self._is_number(part) else part for part in parts]

    def _is_number(self, part: Any) -> bool:
        return not _is(part, "is_indexed") and _is(part, "is_constant")

    def is_variable(self, column: Any) -> bool:
        return bool(column.is_variable_type())

    def is_mutable(self, expression: Any) -> bool:
        return any(True for _ in self._expr.identify_mutable_parameters(expression))

    def add(self, program: Program, constraints: Sequence[Constraint]) -> None:
        if self._block.parent_block() is None:
            self.model.add_component(self.name, self._block)
        super().add(program, constraints)
        for variable in self._free_variables():
            variable.stale = True
        self._before = [variable.value for variable in self._free_variables()]

    def new_variable(self, name: str, column: Column) -> Any:
        variable = self._block.added.add()
        if column.integer:
            variable.domain = self.lib.Binary if column == BINARY else self.lib.Integers
        variable.bounds = column.finite_bounds
        return variable

    def new_constraint(self, name: str, relation: Any) -> Any:
        return self._block.rows.add(relation)

    def terms(self, expression: Any) -> Terms | None:
        if not _is(expression, "is_numeric_type") or _is(expression, "is_indexed"):
            return None
        if expression.is_variable_type():
            return 0.0, [self._term(expression, 1.0)]
        # A fixed variable may be freed later, so it does not count as a number.
        fixed = [v for v in self._expr.identify_variables(expression) if v.fixed]
        with _import("util.subsystems").TemporarySubsystemManager(to_unfix=fixed):
            form = _import("repn").generate_standard_repn(expression, compute_values=False)
        if not form.is_linear():
            return None
        if self.is_mutable(expression):
            return 0.0, [Term(id(expression), expression, 1.0, None, None)]
        terms = list(map(self._term, form.linear_vars, map(self.lib.value, form.linear_coefs)))
        constant = self.lib.value(form.constant)
        if not self._has_named_parts(expression):
            return constant, terms
        # Constraints must follow a named expression that is given a new body.
        ((low,), (high,)) = bounds_of([(constant, [term for term in terms if term.factor])])
        return 0.0, [Term(id(expression), expression, 1.0, low, high)]

    def _term(self, variable: Any, factor: float) -> Term:
        written = zip((variable.lower, variable.upper), variable.bounds, strict=True)
        low, high = (None if self.is_mutable(end) else value for end, value in written)
        return Term(id(variable), variable, factor, low, high, variable.is_integer())

    def _has_named_parts(self, expression: Any) -> bool:
        def visit(node: Any, below: list[bool]) -> bool:
            return any(below) or _is(node, "is_named_expression_type")

        return fold(expression, lambda node: getattr(node, "args", ()), visit)

    def values(self, variables: list[Any], result: Any) -> list[Any] | None:
        ending = str(getattr(getattr(result, "solver", result), "termination_condition", "optimal"))
        if "infeasible" in ending.lower() or "unbounded" in ending.lower():
            return None
        # A solve that loads nothing leaves the old values, marked as stale. So does any later solve
        # of another model, which is why that mark alone decides nothing.
        free = self._free_variables()
        unchanged = [variable.value for variable in free] == self._before
        ended_well = ending.rpartition(".")[2] in ("optimal", "convergenceCriteriaSatisfied")
        if free and all(variable.stale for variable in free) and (unchanged or not ended_well):
            return None
        if not all(map(self._is_met, self.model.component_data_objects(self.lib.Constraint, True))):
            return None
        return [self._value(variable) for variable in variables]

    def _free_variables(self) -> list[Any]:
        """The variables, the user's and the new ones, to which a solver gives values."""
        each = (self._expr.identify_variables(part, include_fixed=False) for part in self.columns)
        return [variable for variables in each for variable in variables]

    def _value(self, expression: Any) -> float | None:
        value: float | None = self.lib.value(expression, exception=False)
        return value

    def _is_met(self, constraint: Any) -> bool:
        """False if the present values are plainly no solver's answer."""
        if (body := self._value(constraint.body)) is None:
            return True
        low, high = constraint.lb, constraint.ub
        excess = max(0 if low is None else low - body, 0 if high is None else body - high)
        return excess <= MIP_NO_SOLUTION * max(abs(body), 1)


def _is(thing: Any, question: str) -> bool:
    return hasattr(thing, question) and bool(getattr(thing, question)())


def _import(module: str) -> Any:
    return importlib.import_module(f"pyomo.{module}")
