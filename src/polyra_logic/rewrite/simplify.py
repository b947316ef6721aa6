"""The rewrites of Appendix J.1. They are pure logic, so they keep every boundary point."""

from functools import partial
from typing import TypeAlias

from polyra_logic.tree.nodes import (
    FALSE,
    TRUE,
    And,
    Constant,
    Halfspace,
    Junction,
    Not,
    Or,
    join,
    operands,
    over_same_names,
)
from polyra_logic.tree.region import Region
from polyra_logic.tree.traversal import fold

Signed: TypeAlias = tuple[Region, bool]
"""A node, and whether it stands under an odd number of negations."""


def simplify(region: Region, *, three_valued: bool = False) -> Region:
    """A tree in which And and Or alternate, and `Not` stands only above a swarm or a hull.

    `three_valued` keeps `h | ~h` and `h & ~h`, which are unknown where `h` is.
    """
    rebuild = partial(_rebuild, three_valued=three_valued)
    simple = fold(_skip_negations(region, False), _flat_operands, rebuild, key=_identity)
    return over_same_names(simple, region)


def _identity(signed: Signed) -> tuple[int, bool]:
    return id(signed[0]), signed[1]


def _skip_negations(node: Region, negated: bool) -> Signed:
    while isinstance(node, Not):
        node, negated = node.child, not negated
    return node, negated


def _kind(node: Region, negated: bool) -> type[Junction] | None:
    """The connective that a node acts as, by De Morgan's laws."""
    if not isinstance(node, Junction):
        return None
    return And if isinstance(node, And) != negated else Or


def _flat_operands(signed: Signed) -> list[Signed]:
    """The operands of a whole run of one connective. Level by level would take quadratic time."""
    kind = _kind(*signed)
    if kind is None:
        return []
    found, seen, stack = [], set(), [signed]
    while stack:
        node, negated = current = _skip_negations(*stack.pop())
        if _identity(current) not in seen:
            seen.add(_identity(current))
            if _kind(node, negated) is kind:
                stack.extend((child, negated) for child in reversed(node.children))
            else:
                found.append(current)
    return found


def _rebuild(signed: Signed, parts: list[Region], three_valued: bool) -> Region:
    node, negated = signed
    kind = _kind(node, negated)
    if kind is not None:
        return _absorb_constants(kind, parts, three_valued)
    if isinstance(node, Constant):
        return TRUE if node.value != negated else FALSE
    leaf = _decide_constant(node) if isinstance(node, Halfspace) else node
    return ~leaf if negated else leaf


def _decide_constant(halfspace: Halfspace) -> Region:
    if halfspace.a.any():
        return halfspace
    return TRUE if halfspace.b > 0 or (halfspace.b == 0 and not halfspace.strict) else FALSE


def _absorb_constants(kind: type[Junction], parts: list[Region], three_valued: bool) -> Region:
    distinct = dict.fromkeys(operand for part in parts for operand in operands(part, kind))
    deciding = ~kind.neutral
    # Of a halfspace and its complement, exactly one is strict.
    strict = (part for part in distinct if isinstance(part, Halfspace) and part.strict)
    if deciding in distinct or (not three_valued and any(~part in distinct for part in strict)):
        return deciding
    return join(kind, distinct)
