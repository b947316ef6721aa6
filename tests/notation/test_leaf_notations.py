import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polyra_logic import parse, variables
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
