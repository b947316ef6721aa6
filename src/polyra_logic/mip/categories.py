"""A category in a model: a binary for each value, of which at most one is 1."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from polyra_logic.data.categories import Value, in_order
from polyra_logic.mip.builder import BINARY, Column, Program
from polyra_logic.mip.leaf_models import Condition, Switch, model_of
from polyra_logic.rewrite.encoding import Codebook
from polyra_logic.tree.nodes import And, Or, fold_tree, operands
from polyra_logic.tree.region import Region

Admitted: TypeAlias = Mapping[str, frozenset[Value]]
"""The values that some conditions leave to each category that they test."""

Binaries: TypeAlias = Mapping[str, Mapping[Value, int]]
"""For each category, the number of each value's binary."""


class Categories:
    """The binaries of a region's categories: those that are given, and new ones for the others.

    Attributes:
        binaries: Their columns in the program.
    """

    def __init__(self, program: Program, region: Region, simple: Region, given: Binaries) -> None:
        listed = Codebook.of(region).values
        self.binaries = {
            name: dict(given[name])
            if name in given
            else {value: program.add_column(BINARY) for value in listed[name]}
            for name in region.variables
            if name in listed
        }
        self._columns = {name: dict(own) for name, own in self.binaries.items()}
        for name, columns in self._columns.items():
            if _may_hold(simple, name, other := other_value(name, columns)):
                columns[other] = program.add_column(Column())  # whole by the sum
            program.add_constraint([*columns.values()], np.ones(len(columns)), 1, equal=True)

    def switch(self, condition: Condition) -> Switch:
        """The columns whose sum is 1 just where a condition holds."""
        return self._switch(condition.name, self._values(condition))

    def admitted(self, nodes: Iterable[Region], earlier: Admitted | None = None) -> Admitted:
        """What the conditions on categories among some nodes leave together."""
        left = dict(earlier or {})
        for node in nodes if self._columns else ():
            if (condition := model_of(node).condition) is not None:
                values = self._values(condition)
                left[condition.name] = left.get(condition.name, values) & values
        return left

    def selectors(self, options: Sequence[Region]) -> dict[Region, Switch]:
        """For an Or that must hold: the options whose switch can be binaries of a category.

        That is so if, for each value at which an option is needed, it is the only one left.
        """
        found: dict[Region, Switch] = {}
        pieces = [o for o in options if model_of(o).condition is None] if self._columns else []
        admitted = [self.admitted(operands(piece, And)) for piece in pieces]
        conditions = [self.admitted([o]) for o in options if model_of(o).condition is not None]
        for name, columns in self._columns.items():
            if any(name not in met for met in conditions):
                continue  # an option about another category is left at every value
            unmet = frozenset(columns).difference(*(met[name] for met in conditions))
            needed = [unmet & values.get(name, unmet) for values in admitted]
            shared = {value for value in unmet if sum(value in own for own in needed) > 1}
            for piece, own in zip(pieces, needed, strict=True):
                if shared.isdisjoint(own):
                    found.setdefault(piece, self._switch(name, own))
        return found

    def _values(self, condition: Condition) -> frozenset[Value]:
        every = frozenset(self._columns[condition.name])
        chosen = every.intersection(condition.values)
        return every - chosen if condition.negated else chosen

    def _switch(self, name: str, values: frozenset[Value]) -> Switch:
        return tuple(column for value, column in self._columns[name].items() if value in values)


def other_value(name: str, values: Iterable[Value]) -> Value:
    """The value while the binaries of these are all 0: the other Boolean, or a made-up text."""
    return Codebook({name: in_order(values)}).unlisted(name)


def _may_hold(simple: Region, name: str, value: Value) -> bool:
    """False if a simplified region plainly has no point at which a category has some value."""

    def combine(node: Region, below: list[bool]) -> bool:
        if (condition := model_of(node).condition) is not None:
            return condition.name != name or (value in condition.values) != condition.negated
        return any(below) if isinstance(node, Or) else all(below)

    return fold_tree(simple, combine)
