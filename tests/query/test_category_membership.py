"""Which rows lie in a region with categories, for every kind of table."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from polyra_logic import one_of, variables
from polyra_logic.data.columns import category_columns

(x,) = variables("x")
RULE = (one_of("s", ["a", "c"]) & (x <= 1)) | (~one_of("s", ["a", "b"]) & (x >= 5))
TEXTS, NUMBERS = ["a", "b", "c", "new", "new", None, None], [0, 0, 6, 6, 0, 0, 3]
REJECTING = [True, False, True, True, False, False, False]
ALLOWING = [True, False, True, True, False, True, False]

TABLES = {
    **{
        f"pandas {kind}": pd.DataFrame({"s": pd.Series(TEXTS, dtype=kind), "x": NUMBERS})
        for kind in (object, "string", "category", pd.ArrowDtype(pa.string()))
    },
    **{
        f"polars {kind}": pl.DataFrame({"s": pl.Series(TEXTS, dtype=kind), "x": NUMBERS})
        for kind in (pl.String, pl.Categorical, pl.Enum(["z", "new", "c", "b", "a"]))
    },
    "arrow": pa.table({"s": TEXTS, "x": NUMBERS}),
    "arrow views": pa.table({"s": pa.array(TEXTS, pa.string_view()), "x": NUMBERS}),
    "arrow dictionaries": pa.table(
        {
            "s": pa.chunked_array(
                [pa.array(p).dictionary_encode() for p in (TEXTS[:2], TEXTS[2:])]
            ),
            "x": NUMBERS,
        }
    ),
    "mapping": {"s": TEXTS, "x": NUMBERS},
    "records": [{"s": s, "x": v} for s, v in zip(TEXTS, NUMBERS, strict=True)],
    "objects": np.array([TEXTS, NUMBERS], dtype=object).T,
}


@pytest.mark.parametrize("kind", TABLES)
def test_every_kind_of_table_gives_the_same_answers(kind):
    assert RULE.contains(TABLES[kind], missing="reject").tolist() == REJECTING
    assert RULE.contains(TABLES[kind], missing="allow").tolist() == ALLOWING
    with pytest.raises(ValueError, match="row 5, column 's'"):
        RULE.contains(TABLES[kind])


def test_single_rows_and_no_rows():
    frame = TABLES["pandas category"]
    for row in ({"s": "c", "x": 0}, ["c", 0], frame.iloc[0], next(frame.itertuples())):
        assert RULE.contains(row).tolist() == [True]
    for kind in ("pandas category", "polars String", "arrow", "arrow dictionaries", "objects"):
        assert RULE.contains(TABLES[kind][:0]).tolist() == []


def test_dask():
    frames = pytest.importorskip("dask.dataframe")
    lazy = frames.from_pandas(TABLES["pandas string"], npartitions=2)
    assert RULE.contains(lazy, missing="allow").compute().tolist() == ALLOWING


@pytest.mark.parametrize(
    "column",
    [
        [True, False, None],
        ["TRUE", "false", ""],
        np.array([1, 0, np.nan]),
        pd.Series([True, False, None], dtype="boolean"),
        pl.Series([True, False, None]),
        pa.array([True, False, None]),
    ],
)
def test_booleans(column):
    alive = one_of("alive", True)
    assert alive.contains({"alive": column}, missing="reject").tolist() == [True, False, False]
    assert (~alive).contains({"alive": column}, missing="reject").tolist() == [False, True, False]


def test_values_stay_text():
    cells = {"s": ["1", "01", "nan", "None", "a ", "A", "true", True]}
    rule = one_of("s", ["1", "nan", "a", True])
    assert np.flatnonzero(rule.contains(cells)).tolist() == [0, 2, 7]


def test_numbers_match_the_text_that_they_print_as_and_are_otherwise_refused():
    assert one_of("s", ["1", "2"]).contains({"s": [1.0, 3.0]}).tolist() == [True, False]
    for values in (["a"], ["01"]):
        with pytest.raises(ValueError, match="row 0, column 's' holds the number 1"):
            one_of("s", values).contains({"s": [1, 2]})


def test_a_name_is_a_category_or_a_number():
    with pytest.raises(ValueError, match="'x' is used both as a category and as a number"):
        RULE | ~one_of("x", "a")


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_category_columns_are_those_with_few_values(make):
    table = {
        "kind": ["b", "a", None, "b"] * 30,
        "flag": [True, False] * 60,
        "name": [f"n{k}" for k in range(120)],
        "many": [f"m{k % 51}" for k in range(120)],
        "day": ["2020-01-01"] * 120,
        "size": [1.5] * 120,
    }
    found = category_columns(make(table))
    assert {n: c.values for n, c in found.items()} == {"kind": ("a", "b"), "flag": (False, True)}
    assert found["kind"].codes[:4].tolist() == [1, 0, -1, 1]
    assert found["kind"].cells().tolist() == table["kind"]
