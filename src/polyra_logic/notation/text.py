"""Regions as plain text."""

import re
from typing import NamedTuple

from polyra_logic.data.names import listed
from polyra_logic.notation.chains import (
    Chain,
    Rope,
    Terms,
    count_halfspaces,
    is_short,
    joined,
    layout,
    printable,
    separated,
    shortest,
    signed_terms,
    terms_of,
)
from polyra_logic.tree.hull import Hull
from polyra_logic.tree.linear import Linear
from polyra_logic.tree.nodes import Constant, leaves
from polyra_logic.tree.region import Region

_WIDTH = 80
_MAX_INDENTED_LINES = 200  # indenting at every level of a deep tree would take quadratic space
_KEYWORDS = frozenset({"and", "or", "not", "true", "false"})
_BARE_NAME = re.compile(r"[^\W\d]\w*")


class _Text(NamedTuple):
    rope: Rope
    lines: int = 1
    needs_brackets: bool = False


def to_text(region: Region) -> str:
    """The region, exactly."""
    simple = printable(region)
    if isinstance(simple, Constant):
        return "TRUE" if simple.value else "FALSE"
    return joined(layout(simple, _chain, _combine).rope)


def brief_text(region: Region) -> str:
    """The text of a short region, or else a one-line summary."""
    if is_short(region):
        return to_text(region)
    size, names = count_halfspaces(region), listed(region.variables, most=4)
    hull = " and an exact hull" * any(isinstance(leaf, Hull) for leaf in leaves(region))
    return f"<{type(region).__name__} of {size:,} halfspaces{hull} over {names}>"


def expression_text(expression: Linear) -> str:
    """A linear expression."""
    terms, constant = (
        terms_of(expression.coefficients.tolist(), expression.variables),
        expression.constant,
    )
    if not terms:
        return shortest(constant)
    tail = f" {'-' if constant < 0 else '+'} {shortest(abs(constant))}" if constant else ""
    return _sum(terms) + tail


def quoted(name: str) -> str:
    """A name as it stands in a rule: in backticks, unless it is one word."""
    if _BARE_NAME.fullmatch(name) and name.lower() not in _KEYWORDS:
        return name
    escaped = name.replace("\\", "\\\\").replace("`", "\\`")
    visible = (c if c.isprintable() else f"\\u{{{ord(c):x}}}" for c in escaped)
    return f"`{''.join(visible)}`"


def _product(factor: float, name: str) -> str:
    return quoted(name) if factor == 1 else f"{shortest(factor)}*{quoted(name)}"


def _sum(terms: Terms) -> str:
    return " ".join(signed_terms(terms, _product))


def _chain(chain: Chain) -> _Text:
    return _Text(chain.write(_sum(chain.terms), shortest, "<=", ">="))


def _combine(is_and: bool, chains: list[_Text], subtrees: list[_Text]) -> _Text:
    parts = chains + subtrees
    if len(parts) == 1:
        return parts[0]
    word = "and" if is_and else "or"
    if all(part.lines == 1 for part in parts):
        line = joined(separated(f" {word} ", (_operand(part).rope for part in parts)))
        if len(line) + len(word) + 2 <= _WIDTH:
            return _Text(line, 1, True)
    operands = [_operand(part) for part in parts]
    rope = separated(f"\n{word} ", (operand.rope for operand in operands))
    return _Text(rope, sum(operand.lines for operand in operands), True)


def _operand(part: _Text) -> _Text:
    if part.lines == 1:
        return _Text(["(", part.rope, ")"]) if part.needs_brackets else part
    short = part.lines <= _MAX_INDENTED_LINES
    body = joined(part.rope).replace("\n", "\n  ") if short else part.rope
    return _Text(["(\n  ", body, "\n)"], part.lines + 2)
