"""From arrays, data frames and mappings to checked matrices of floats."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from polyra_geom.arrays import Floats
from polyra_logic.tree.names import Names, as_names, default_names, listed, positions
from polyra_logic.tree.region import Region

Table: TypeAlias = Any
"""An array, a data frame, or a mapping from names to columns or to single values."""


def training_rows(X: Table) -> tuple[Floats, Names]:
    """All the columns of a table, and their names."""
    columns = _named_columns(X)
    if columns is not None:
        names = tuple(columns)
        rows = _stack(columns, names)
    else:
        rows = _array(X)
        if rows.ndim == 1:
            rows = rows[:, None]
        names = default_names(rows.shape[1])
    if not rows.size:
        raise ValueError(f"the data has no {'columns' if len(rows) else 'rows'}")
    check_finite(rows, names)
    return rows, names


def rows_for(region: Region, X: Table, first_row: int = 0) -> Floats:
    """The columns of a table that a region reads, in its order. A vector is one row."""
    names = region.variables
    columns = _named_columns(X)
    if columns is not None:
        missing = [name for name in names if name not in columns]
        if missing:
            raise ValueError(
                f"the data has no column {listed(missing)}; it has {listed(list(columns))}"
            )
        rows = _stack(columns, names)
    else:
        rows = _array(X)
        if rows.ndim == 1:
            one_column = len(names) == 1 and not 1 < len(region._declared) == len(rows)
            rows = rows[:, None] if one_column else np.atleast_2d(rows)
        rows = _by_position(rows, region)
    check_finite(rows, names, first_row)
    return rows


def check_finite(rows: Floats, names: Names, first_row: int = 0) -> None:
    """Raise for the first NaN or infinity."""
    if rows.size and not (np.isfinite(rows.min()) and np.isfinite(rows.max())):
        row, column = np.argwhere(~np.isfinite(rows))[0]
        what = "NaN (a missing value)" if np.isnan(rows[row, column]) else "infinity"
        raise ValueError(
            f"row {first_row + row}, column {names[column]!r} holds {what}; drop or fill it"
        )


def _by_position(rows: Floats, region: Region) -> Floats:
    names, width = region.variables, rows.shape[1]
    if width == len(names):
        return rows
    if not names:
        return rows[:, :0]
    if width == len(region._declared):
        return rows[:, positions(names, region._declared)]
    if not rows.size:
        return np.empty((0, len(names)))
    raise ValueError(f"the data has {width} columns, but the region has {listed(names)}")


def _array(X: Table) -> Floats:
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(float), np.nan)
    try:
        array = np.atleast_1d(X)
    except ValueError:
        raise ValueError("the rows of the data differ in length") from None
    if array.ndim > 2:
        raise ValueError(f"the data must be rows by columns, but its shape is {array.shape}")
    if array.dtype.kind in "biuf":
        return array.astype(float, copy=False)
    if not np.ndim(X):
        raise TypeError(f"expected an array, a data frame or a mapping, not a {type(X).__name__}")
    columns = np.atleast_2d(array if array.dtype.kind in "cmM" else np.array(X, dtype=object)).T
    names = default_names(len(columns))
    return _stack(dict(zip(names, columns, strict=True)), names).reshape(array.shape)


def _named_columns(X: Table) -> dict[str, Any] | None:
    if isinstance(X, np.ndarray):
        return {name: X[name] for name in X.dtype.names} if X.dtype.names else None
    if isinstance(X, list | tuple):
        return None
    if isinstance(X, Mapping):
        pairs = list(X.items())
    else:
        import narwhals as nw

        table = nw.from_native(X, allow_series=True, pass_through=True)
        if isinstance(table, nw.LazyFrame):
            table = table.collect()
        if isinstance(table, nw.DataFrame):
            pairs = [(column.name, column) for column in table.iter_columns()]
        elif not isinstance(table, nw.Series):
            return None
        elif len(table) and all(isinstance(label, str) for label in getattr(X, "index", [0])):
            pairs = list(X.items())  # one row of a pandas frame
        elif isinstance(table.name, str) and table.name:
            pairs = [(table.name, table)]
        else:
            return None
    # pandas numbers the columns of a plain array.
    labels = [f"x{label}" if isinstance(label, Integral) else str(label) for label, _ in pairs]
    return dict(zip(as_names(labels), (values for _, values in pairs), strict=True))


def _stack(columns: dict[str, Any], names: Names) -> Floats:
    values = [_numbers(columns[name], name) for name in names]
    lengths = {len(column) for column in values or map(np.atleast_1d, columns.values())}
    if len(lengths - {1}) > 1:
        raise ValueError(f"the columns differ in length: {sorted(lengths)}")
    rows = np.empty((min(lengths - {1} or lengths, default=0), len(names)), order="F")
    for place, column in enumerate(values):
        rows[:, place] = column
    return rows


def _numbers(column: Any, name: str) -> Floats:
    values = np.atleast_1d(column.to_numpy() if hasattr(column, "to_numpy") else column)
    if values.ndim > 1:
        raise ValueError(f"column {name!r} must be a vector, but its shape is {values.shape}")
    if values.dtype.kind in "biuf":
        return values.astype(float, copy=False)
    advice = "leave the column out, or convert it to numbers"
    if values.dtype.kind in "cmM":
        raise ValueError(f"column {name!r} holds {values.dtype} values; {advice}")
    numbers = np.empty(len(values))
    for row, value in enumerate(values.tolist()):
        if value is not None and not hasattr(value, "__float__"):
            raise ValueError(f"row {row}, column {name!r} holds {value!r}, not a number; {advice}")
        numbers[row] = value
    return numbers
