import shutil
import subprocess

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy.core.symbol import Str

from polyra_logic import FALSE, from_sympy, parse, variables
from polyra_logic.tree.integer import Integer, integer
from polyra_logic.tree.one_of import one_of

x, y = variables("x y")
ODD_VALUES = ["", " a  b ", 'say "hi"', "it's", "C:\\u{41}\\", "a\nb", "true", "1", "$x_1^2$ 50%"]
ODD_VALUES += [r"\input{x}", "}{#&~", "Größe", "Δ", "<b>`"]


@pytest.mark.parametrize(
    "text",
    [
        's in {"b", "a"} and 0 <= x <= 1 and n is integer and y > 2',
        'x <= 1 or s not in {"a", true} or t != "" or 0.5*n - y + 1 is not integer',
        's in {"A", "G"} and 3 <= x <= 6 and ((s = "A" and x <= 4) or (s = "G" and y > 5))',
        'alive = true and `a b` != false and word = "true"',
        'in in {"a", "b"} and is is integer and integer is not integer',
    ],
)
def test_leaves_print_in_their_place(text):
    assert repr(parse(text)).replace("\n", " ") == text


def test_parse_reads_leaves_as_people_type_them():
    assert parse("s IN{'a',\"b\",}") == one_of("s", ["a", "b"])
    assert parse("'a' == s") == parse('s = "a"') == one_of("s", "a")
    assert parse("s not in {True}") == parse("s != TRUE") == ~one_of("s", True)
    assert parse("n in {1, -2.5}") == one_of("n", [1, -2.5])
    assert parse("not n is integer") == ~integer("n")
    assert parse("(n + 1) / 2 is integer") == Integer([0.5], 0.5, ("n",))
    assert parse('s = "a" and x < 1 and n is integer').variables == ("s", "x", "n")
    assert parse("in + is <= integer").variables == ("in", "is", "integer")


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    st.text(min_size=1) | st.sampled_from(["in", "is", "not"]),
    st.lists(st.text() | st.booleans() | st.sampled_from(ODD_VALUES), min_size=1, max_size=3),
)
def test_any_values_survive_printing(name, values):
    for region in (one_of(name, values), ~one_of(name, values)):
        assert region.to_text().isprintable()
        assert parse(region.to_text()) == region


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s in {a, b}", "goes in .quotes"),
        ('s in {"a", 1}', "all numbers"),
        ('s < "a"', "not a number"),
        ('2 s = "a"', "only a name"),
        ('"a" + 1 < x', "is text"),
        ('"a"', "not a condition"),
        ('s = "a', "ends with its quote"),
        ('s = "C:\\temp"', "backslash"),
        ("1e999 x is integer", "finite"),
    ],
)
def test_parse_names_the_mistake_in_a_leaf(text, message):
    with pytest.raises(ValueError, match=message):
        parse(text)


def test_leaves_in_latex():
    assert parse('s != "5%"').to_latex() == r"s \ne \text{“}\mathrm{5\%}\text{”}"
    assert parse("2 n - 1 is not integer").to_latex() == r"2\,n - 1 \notin \mathbf{Z}"
    matrix = parse("s in {true, false} and x <= 1").to_latex("matrix")
    assert r"s \in \left\{ \mathrm{true},\; \mathrm{false} \right\}" in matrix
    assert r"\begin{array}{r} x \end{array}" in matrix


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_whatever_the_values(tmp_path):
    region = (one_of("a_b", ODD_VALUES) & (x <= 1)) | ~integer("n")
    body = "".join(rf"\[{region.to_latex(style)}\]" for style in ("named", "matrix"))
    source = (
        rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{body}\end{{document}}"
    )
    (tmp_path / "rule.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-draftmode", "rule.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout[-600:]


@pytest.mark.parametrize("value", [*ODD_VALUES, "s", "x + 1", True, False])
def test_values_stay_text_in_sympy(value):
    for region in (one_of("s", value), ~one_of("s", value)):
        assert region.to_sympy().free_symbols == {sympy.Symbol("s")}
        assert from_sympy(region.to_sympy()) == region


def test_whole_numbers_and_sets_in_sympy():
    n, s = sympy.symbols("n s")
    odd = parse("(n + 1) / 2 is integer")
    assert [bool(odd.to_sympy().subs(n, k)) for k in (-1, 2, 3, 3.5)] == [True, False, True, False]
    assert from_sympy(odd.to_sympy()) == odd
    assert from_sympy(sympy.Ne(n % 2, 1)) == parse("(n - 1) / 2 is not integer")
    assert from_sympy(sympy.Eq(n % 2, 2, evaluate=False)) == FALSE
    assert from_sympy(sympy.Contains(n, sympy.S.Integers)) == integer("n")
    assert from_sympy(sympy.Contains(s, sympy.FiniteSet(Str("a")))) == one_of("s", "a")
    assert from_sympy(sympy.Contains(n, sympy.FiniteSet(1, 2))) == one_of("n", [1, 2])
    mixed = parse('s in {"a", "b", true} and not (s = "b" or n is integer)')
    assert from_sympy(sympy.to_cnf(mixed.to_sympy())).to_sympy() == sympy.to_cnf(mixed.to_sympy())
