from collections import namedtuple
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest

from polyra_logic import box

TALL = box([0, 0], [1, 10], "x y")


@pytest.mark.parametrize(
    "objective",
    [
        pd.Series({"y": 1, "x": 0}),
        pd.Series({"y": 1}),
        pd.Series({"y": 1, "x": 0}).to_xarray(),
        MappingProxyType({"y": 1, "x": 0}),
        namedtuple("Costs", "y x")(1, 0),
        pd.Series([0, 1]),
    ],
)
def test_labelled_costs_are_read_by_name(objective):
    assert TALL.maximize(objective).value == 10


def test_numbered_costs_name_the_columns_of_a_plain_array():
    assert box([0, 0], [1, 10]).maximize(pd.Series([1, 0], index=[1, 0])).value == 10


@pytest.mark.parametrize(
    ("objective", "message"),
    [
        (pd.Series({"Y": 1, "x": 0}), "no variable 'Y'"),
        (pd.Series([1, 0], index=[1, 0]), "no variable 'x1'"),
        (pd.Series([1, 0], index=["y", "y"]), "used twice"),
        (pd.Series({"y": 1, "x": None}), "NaN"),
        (np.ma.array([1, 2], mask=[True, False]), "NaN"),
        (pd.DataFrame({"y": [1], "x": [0]}), "one cost for each"),
        ([1, 2, 3], "one cost for each"),
    ],
)
def test_costs_that_do_not_fit_are_refused(objective, message):
    with pytest.raises(ValueError, match=message):
        TALL.maximize(objective)
