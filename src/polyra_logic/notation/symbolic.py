"""Exchange with sympy's Boolean expressions. No text is ever evaluated."""

from typing import Any

from polyra_geom import BudgetError
from polyra_logic.data.names import NamesLike, as_names, in_summing_order, listed
from polyra_logic.notation.chains import printable, shortest, terms_of
from polyra_logic.tree.linear import Linear, as_linear, compare, variables
from polyra_logic.tree.nodes import FALSE, TRUE, And, Halfspace, Not, Or, fold_tree
from polyra_logic.tree.region import Region
from polyra_logic.tree.traversal import fold

MAX_DEPTH = 250  # sympy recurses about three frames for each level, and Python allows 1,000


def to_sympy(region: Region) -> Any:
    """Each number becomes the exact value of the decimal that `to_text` prints for it."""
    from fractions import Fraction

    import sympy

    def number(value: float) -> Any:
        return sympy.Rational(*Fraction(shortest(value)).as_integer_ratio())

    def convert(node: Region, below: list[Any]) -> Any:
        if isinstance(node, Halfspace):
            terms = terms_of(node.a.tolist(), node.variables)
            sign = 1 if terms[0][0] > 0 else -1
            total = sympy.Add(*(number(sign * c) * sympy.Symbol(name) for c, name in terms))
            relation = ("<" if sign > 0 else ">") + ("" if node.strict else "=")
            return sympy.Rel(total, number(sign * node.b), relation)
        if below:
            return (sympy.And if isinstance(node, And) else sympy.Or)(*below)
        return sympy.true if node is TRUE else sympy.false

    simple = printable(region)
    depth: int = fold_tree(simple, lambda _, below: 1 + max(below, default=-1))
    if depth > MAX_DEPTH:
        raise BudgetError(
            f"And and Or alternate {depth:,} levels deep here, and sympy cannot hold more than "
            f"{MAX_DEPTH}; to_text() and save() have no such limit"
        )
    return fold_tree(simple, convert)


def from_sympy(expression: Any, names: NamesLike | None = None) -> Region:
    """The region of a Boolean combination of linear relations.

    `names` orders the variables; by default they are sorted.

    >>> import sympy
    >>> x, y = sympy.symbols("x y")
    >>> from_sympy((x + y / 2 <= 1) & (x > 0))
    x > 0 and x + 0.5*y <= 1
    """
    import sympy

    if isinstance(expression, bool):
        return TRUE if expression else FALSE
    if not isinstance(expression, sympy.logic.boolalg.Boolean):
        raise TypeError(
            f"expected a sympy relation or Boolean expression, not a {type(expression).__name__}; "
            f"parse() reads text"
        )
    found = in_summing_order({symbol.name for symbol in expression.free_symbols})
    declared = as_names(found if names is None else names)
    if missing := [name for name in found if name not in declared]:
        raise ValueError(f"names lacks {listed(missing)}")
    known = dict(zip(declared, variables(declared), strict=True))

    def operands(node: Any) -> Any:
        return node.args if isinstance(node, sympy.logic.boolalg.BooleanFunction) else ()

    def convert(node: Any, below: list[Region]) -> Region:
        if node.is_Relational:
            return _relation(node, known)
        return _connective(type(node).__name__, below, node)

    region = fold(expression, operands, convert)
    return region._over(declared, declared)


def _relation(node: Any, known: dict[str, Linear]) -> Region:
    difference = node.lhs - node.rhs
    constant, rest = difference.as_independent(*difference.free_symbols, as_Add=True)
    if not (constant.is_infinite and constant.is_extended_real):
        return compare(_linear(difference, known), node.rel_op, 0)
    # sympy's solvers write `x < oo` for an open end. No variable is ever infinite.
    _linear(rest, known)  # refuses what is not linear
    return TRUE if node.func(constant, 0) else FALSE


def _connective(kind: str, parts: list[Region], node: Any) -> Region:
    match kind:
        case "BooleanTrue" | "BooleanFalse":
            return TRUE if kind == "BooleanTrue" else FALSE
        case "And" | "Or":
            return And(*parts) if kind == "And" else Or(*parts)
        case "Not":
            return Not(*parts)
        case "Implies":
            return Or(Not(parts[0]), parts[1])
        case "Equivalent":
            return Or(And(*parts), Not(Or(*parts)))
        case "ITE":
            return Or(parts[0] & parts[1], parts[2] - parts[0])
        case "Xor":
            odd = parts[0]
            for part in parts[1:]:
                odd = Or(odd - part, part - odd)
            return odd
    raise ValueError(f"{node} is not a comparison or a connective")


def _linear(expression: Any, known: dict[str, Linear]) -> Linear:
    total = as_linear(0)
    for term in expression.expand().as_ordered_terms():
        factor, rest = term.as_independent(*term.free_symbols, as_Add=False)
        if not term.free_symbols:
            factor, rest = term, None
        if not (factor.is_real and (rest is None or rest.is_Symbol)):
            raise ValueError(f"the term {term} is not linear with a finite, real coefficient")
        total += float(factor) * (1 if rest is None else known[rest.name])
    return total
