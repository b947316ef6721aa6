"""Regions as LaTeX, for math mode with amsmath."""

from collections.abc import Iterable
from typing import NamedTuple

from polyra_geom import Polyhedron
from polyra_geom.core.parallel import blocks
from polyra_logic.notation.chains import (
    Chain,
    Rope,
    is_short,
    joined,
    layout,
    printable,
    separated,
    shortest,
    signed_terms,
)
from polyra_logic.notation.latex_names import latex_name
from polyra_logic.tree.build import polyhedron_of
from polyra_logic.tree.nodes import And, Constant, Halfspace, Or, operands
from polyra_logic.tree.region import MAX_TERMS, Region

_TERMS_PER_LINE = 4


class _Math(NamedTuple):
    code: Rope
    needs_brackets: bool = False


def to_latex(region: Region, style: str = "named") -> str:
    """The region, exactly."""
    if style not in ("named", "matrix"):
        raise ValueError(f'style must be "named" or "matrix", not {style!r}')
    simple = printable(region)
    if style == "matrix":
        simple = simple.to_dnf(max_terms=MAX_TERMS)
    if isinstance(simple, Constant):
        return rf"\mathrm{{{'TRUE' if simple.value else 'FALSE'}}}"
    if style == "named":
        return joined(layout(simple, _chain, _combine).code)
    pieces = [
        polyhedron_of(
            (h for h in operands(term, And) if isinstance(h, Halfspace)), region.variables
        )
        for term in operands(simple, Or)
    ]
    vector = _matrix([latex_name(name)] for name in region.variables)
    return joined(_combine(False, [], [_matrix_form(piece, vector) for piece in pieces]).code)


def notebook_latex(region: Region) -> str | None:
    """A short region as display math; None makes a notebook show the one-line summary."""
    return f"$$\n{to_latex(region)}\n$$" if is_short(region) else None


def _number(value: float) -> str:
    digits, _, exponent = shortest(value).partition("e")
    return rf"{digits} \cdot 10^{{{exponent}}}" if exponent else digits


def _product(factor: float, name: str) -> str:
    return latex_name(name) if factor == 1 else rf"{_number(factor)}\,{latex_name(name)}"


def _chain(chain: Chain) -> _Math:
    terms = list(signed_terms(chain.terms, _product))
    lines = [" ".join(terms[line]) for line in blocks(len(terms), _TERMS_PER_LINE)]
    total = lines[0] if len(lines) == 1 else _bracketed(_stacked(f"& {line}" for line in lines))
    return _Math(chain.write(joined(total), _number, r"\le", r"\ge"))


def _combine(is_and: bool, chains: list[_Math], subtrees: list[_Math]) -> _Math:
    parts = chains + subtrees
    if len(parts) == 1:
        return parts[0]
    first, *rest = (_bracketed(part.code) if part.needs_brackets else part.code for part in parts)
    word = r"\land" if is_and else r"\lor"
    return _Math(
        _stacked([["& ", first], *([rf"{word}\; & {{", code, "}"] for code in rest)]), True
    )


def _stacked(lines: Iterable[Rope]) -> Rope:
    return ["\\begin{aligned}\n", separated(" \\\\\n", lines), "\n\\end{aligned}"]


def _bracketed(code: Rope) -> Rope:
    return [r"\left( ", code, r" \right)"]


def _matrix(rows: Iterable[Iterable[str]]) -> str:
    # bmatrix stops at ten columns.
    cells = [list(row) for row in rows]
    body = r" \\ ".join(" & ".join(row) for row in cells)
    return rf"\left[ \begin{{array}}{{{'r' * len(cells[0])}}} {body} \end{{array}} \right]"


def _matrix_form(piece: Polyhedron, vector: str) -> _Math:
    systems = []
    for relation, rows in ((r"\le", ~piece.strict), ("<", piece.strict)):
        if rows.any():
            A = _matrix(map(_number, row) for row in piece.A[rows])
            b = _matrix([_number(value)] for value in piece.b[rows])
            systems.append(_Math(f"{A} {vector} {relation} {b}"))
    return _combine(True, systems, [])
