"""Numbers as people write them: with a decimal point or comma, and perhaps grouped thousands."""

from collections.abc import Sequence

import polars as pl

from polyra_logic.cli.errors import TableError

_MISSING = ["", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none"]
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}'\N{RIGHT SINGLE QUOTATION MARK}"
_EVIDENCE_ROWS = 50_000


def is_missing(cells: pl.Series) -> pl.Series:
    """Which cells are empty, or say that they are."""
    if cells.dtype.is_numeric():
        return cells.cast(pl.Float64).fill_nan(None).is_null()
    return cells.is_null() | cells.str.strip_chars().str.to_lowercase().is_in(_MISSING)


def as_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """The cells as floats, with null for each one that is not a finite number."""
    numbers = cells.cast(pl.Float64, strict=False)
    if cells.dtype == pl.String and (decimal != "." or numbers.null_count() > cells.null_count()):
        marks = f"[{',' if decimal == '.' else '.'}{_SPACES}]"
        whole = rf"([0-9]*|[1-9][0-9]{{0,2}}({marks}[0-9]{{3}})+)"
        text = cells.str.strip_chars().str.replace("\N{MINUS SIGN}", "-", literal=True)
        valid = text.str.contains(rf"^[+-]?{whole}([{decimal}][0-9]*)?([eE][+-]?[0-9]+)?$")
        plain = text.str.replace_all(marks, "").str.replace(decimal, ".", literal=True)
        numbers = _only(plain.cast(pl.Float64, strict=False), valid)
    return _only(numbers, numbers.is_finite())


def decimal_mark(columns: Sequence[pl.Series], separator: str) -> str:
    """The mark that reads more of the cells. Raises if both do, to different numbers."""
    columns = [pl.Series(dtype=pl.String), *(c for c in columns if c.dtype == pl.String)]
    for rows in (_EVIDENCE_ROWS, None):
        cells = pl.concat([column.slice(0, rows).rename("") for column in columns])
        cells = cells.filter(cells.str.contains("[.,]"))
        by_point, by_comma = as_numbers(cells, "."), as_numbers(cells, ",")
        if by_point.count() != by_comma.count():
            return "." if by_point.count() > by_comma.count() else ","
    unsure = cells.filter(by_point != by_comma)
    if separator != ";":
        unsure = unsure.filter(unsure.str.contains(",", literal=True))
    if len(unsure):
        raise TableError(
            f"{unsure[0]!r} could be a fraction or thousands; "
            f"say which with --decimal point or --decimal comma"
        )
    return "."


def _only(numbers: pl.Series, keep: pl.Series) -> pl.Series:
    return pl.select(pl.when(keep).then(numbers)).to_series()
