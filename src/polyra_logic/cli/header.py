"""Finding the names of the columns in a grid of cells, below any title."""

import unicodedata

import numpy as np
import polars as pl

from polyra_logic.cli.errors import TableError
from polyra_logic.cli.numbers import as_numbers, is_missing
from polyra_logic.tree.names import default_names

_HEADER_SEARCH_ROWS = 200


def below_header(
    grid: pl.DataFrame, header_row: int | None
) -> tuple[dict[str, pl.Series], pl.Series]:
    """The columns by name, without empty rows, and the rows' numbers counted from 1."""
    filled = pl.any_horizontal(pl.all().str.strip_chars().fill_null("") != "")
    numbers = pl.int_range(1, len(grid) + 1, eager=True).filter(
        keep := grid.select(filled).to_series()
    )
    grid = grid.filter(keep)
    if grid.is_empty():
        raise TableError("it is empty")
    if header_row is None:
        header_row = numbers[_find_header(grid.head(_HEADER_SEARCH_ROWS), numbers)]
    if header_row and header_row not in numbers:
        raise TableError(f"row {header_row} is empty, so it cannot be the header")
    body, below = grid.filter(numbers > header_row), numbers.filter(numbers > header_row)
    if body.is_empty():
        raise TableError("it has a header but no rows")
    used = [not (is_missing(column.head(9)).all() and is_missing(column).all()) for column in body]
    labels = grid.filter(numbers == header_row).row(0) if header_row else default_names(grid.width)
    columns: dict[str, pl.Series] = {}
    for place, (label, column) in enumerate(zip(labels, body, strict=True)):
        name = unicodedata.normalize("NFC", " ".join((label or "").split()))
        if name and name in columns:
            raise TableError(f"two columns are called {name!r}; rename one")
        if used[place] or (name and header_row):
            if not name and place:
                row = below.filter(~is_missing(column))[0]
                raise TableError(
                    f"row {row} has a cell in column {place + 1}, which has no name in row "
                    f"{header_row}; check the row, or pass --separator or --header-row"
                )
            columns[name] = column
    return columns, below


def _find_header(top: pl.DataFrame, numbers: pl.Series) -> int:
    """The place of the one full row of words above the first row that looks like data."""
    filled = np.array([(c.str.strip_chars().fill_null("") != "").to_numpy() for c in top]).T
    numeric = np.array(
        [
            (as_numbers(c, ".").is_not_null() | as_numbers(c, ",").is_not_null()).to_numpy()
            for c in top
        ]
    ).T
    if not numeric.any():
        if len(top) == 1:
            return 0
        raise TableError(
            "it has no numbers; if its cells are split by spaces, pass --separator ' '"
        )
    usual = numeric[numeric.any(axis=1)].mean(axis=0) >= 0.5
    usual = usual if usual.any() else numeric.any(axis=0)
    first = int(np.argmax(numeric[:, usual].mean(axis=1) > 0.5))
    width = filled[:first].sum(axis=1)
    full = np.flatnonzero((width == width.max(initial=0)) & (width >= usual.sum() - 1))
    if not len(full):
        raise TableError(
            f"row {numbers[first]} holds numbers, and no row above it names the columns; pass "
            f"--header-row {numbers[first]} if those are names, --header-row 0 if there are none, "
            f"or --separator ';' if it is one column with decimal commas"
        )
    wordy = full[~numeric[full][:, usual].any(axis=1)]
    full = wordy if len(wordy) else full
    header = int(full[-1])
    if len(full) > 1 and numbers[header] - numbers[int(full[-2])] == 1:
        raise TableError(
            f"both row {numbers[header] - 1} and row {numbers[header]} could name the columns; "
            f"pass --header-row, and delete any row between the names and the numbers"
        )
    return header
