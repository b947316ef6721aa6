"""Samples and volumes with whole numbers."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.stats import chisquare, kstest

from polyra_logic import BudgetError, EmptyError, UnboundedError, parse, variables

WHOLE = "n is integer and m is integer and "


@pytest.mark.parametrize(
    "text",
    [
        "0 <= n <= 3 and 0 < m < 3",
        "n >= 0 and m >= 0 and 2*n + 3*m <= 9",
        "n >= 0 and m >= 0 and n + 2*m = 8",
        "0 <= n <= 4 and 0 <= m <= 4 and (n = m or n + m <= 1.5)",
        "(0 <= n <= 1 and 0 <= m <= 1) or 0.2 <= n <= 0.8",
    ],
)
def test_each_whole_point_is_as_likely(text):
    region = parse(f"{WHOLE}({text})")
    grid = np.array(list(product(range(-1, 10), repeat=2)))
    counts = Counter(map(tuple, region.sample(3000, 0).tolist()))
    assert set(counts) == set(map(tuple, grid[region.contains(grid)].tolist()))
    assert chisquare(list(counts.values())).pvalue > 1e-3


def test_whole_values_weigh_as_much_as_their_slices():
    n, x = parse("n is integer and 0 <= x <= n <= 3").sample(3000, 0).T
    assert chisquare(np.bincount(n.astype(int))[1:], [500, 1000, 1500]).pvalue > 1e-3
    assert kstest(x / n, "uniform").pvalue > 1e-3


def test_an_equality_may_tie_a_number_to_a_whole_one():
    region = parse("n is integer and 0 <= n <= 9 and total = 2.5*n + fee and 0 <= fee <= 1")
    points = dict(zip(region.variables, region.sample(1000, 0).T, strict=True))
    assert np.allclose(points["total"], 2.5 * points["n"] + points["fee"], rtol=1e-14)
    assert chisquare(np.bincount(points["n"].astype(int), minlength=10)).pvalue > 1e-3


def test_steps_and_categories():
    (price,) = variables("price")
    region = parse('n is integer and 0 <= n <= 3 and (s = "a" or (s = "b" and n >= 3))')
    points = region.substitute({"n": 10 * price}).sample(200, 0)
    expected = {(0, "a"), (0.1, "a"), (0.2, "a"), (0.3, "a"), (0.3, "b")}
    assert set(zip(points["price"], points["s"], strict=True)) == expected


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("n is integer and n >= 0", UnboundedError),
        ("n is integer and 0.2 <= n <= 0.8", EmptyError),
        ("(n is integer or m is integer) and 0 <= n <= 3 and 0 <= m <= 3", BudgetError),
    ],
)
def test_what_cannot_be_sampled_says_why(text, error):
    with pytest.raises(error):
        parse(text).sample(5, 0)


def test_volume_and_center():
    for method in ("volume", "center"):
        with pytest.raises(ValueError, match=r"no meaning for whole numbers.*'n'.*slice"):
            getattr(parse("n is integer and 0 <= n <= 3"), method)()
    assert parse("not n is integer and 0 <= n <= 3").volume().value == 3
    assert parse("n is integer or 0 <= n <= 3").volume().value == 3
