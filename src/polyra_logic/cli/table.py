"""Tables as people save them. What is ambiguous is refused, with the option that settles it."""

import sys
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from polyra_geom.arrays import Floats
from polyra_logic.cli.delimited import read_grid
from polyra_logic.cli.errors import TableError
from polyra_logic.cli.numbers import as_numbers, decimal_mark, is_missing
from polyra_logic.tree.names import default_names, listed

_HEADER_SEARCH_ROWS = 200
_TOTALS = ["total", "totals", "sum", "grand total", "subtotal", "mean", "average"]


@dataclass(frozen=True)
class ReadOptions:
    """What the user has said about a file; None leaves it to the reader."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    header_row: int | None = None
    drop_incomplete: bool = False


@dataclass(frozen=True)
class Table:
    """Numeric columns by name, each row's number in the file, and what the user should hear."""

    columns: dict[str, Floats]
    row_numbers: Sequence[int]
    notes: list[str]


def read_table(path: Path, wanted: Sequence[str] | None, options: ReadOptions) -> Table:
    """The wanted columns, or else all that are numeric. The path `-` is standard input."""
    try:
        grid, separator = read_grid(_text(path, options.encoding), options.separator)
        return _numeric(*_below_header(grid, options.header_row), separator, wanted, options)
    except TableError as error:
        raise TableError(f"{path}: {error}") from None


def _text(path: Path, encoding: str) -> str:
    source = sys.stdin.fileno() if str(path) == "-" else path
    try:
        with open(source, encoding=encoding, closefd=source is path) as file:
            return file.read()
    except UnicodeError:
        raise TableError(
            f"it is not {encoding.removesuffix('-sig')} text; pass its encoding, "
            f"as in --encoding cp1252 or --encoding utf-16"
        ) from None
    except LookupError:
        raise TableError(f"there is no encoding {encoding!r}") from None


def _below_header(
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
    used = [not is_missing(column).all() for column in body]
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


def _numeric(
    cells: dict[str, pl.Series],
    rows: pl.Series,
    separator: str,
    wanted: Sequence[str] | None,
    options: ReadOptions,
) -> Table:
    names = list(cells) if wanted is None else [_matching(name, cells) for name in wanted]
    if len(set(names)) < len(names):
        raise TableError("a column is asked for twice")
    decimal = options.decimal or decimal_mark(list(cells.values()), separator)
    numbers = {name: as_numbers(cells[name], decimal) for name in names}
    notes = []
    if wanted is None:
        words = [n for n in names if 2 * numbers[n].count() < max((~is_missing(cells[n])).sum(), 1)]
        if words:
            notes.append(f"Left out, because not numeric: {listed(words, most=50)}.")
        if "" in names and "" not in words:
            notes.append("Left out, because it has no name: the first column.")
        names = [name for name in names if name and name not in words]
        if not names:
            raise TableError(f"none of its columns is numeric: {listed(list(cells))}")
    for name in cells.keys() - set(names):
        if (last := (cells[name][-1] or "").strip(" :").lower()) in _TOTALS:
            raise TableError(f"row {rows[-1]} looks like a {last} rather than data; delete it")
    complete = pl.Series([True]).extend_constant(True, len(rows) - 1)
    for name in names:
        unread = numbers[name].is_null()
        if unread.any() and not options.drop_incomplete:
            cell, count = cells[name].filter(unread)[0], unread.sum()
            problem = f"holds {cell[:40]!r}, not a number" if cell and cell.strip() else "is empty"
            raise TableError(
                f"row {rows.filter(unread)[0]}, column {name!r} {problem}"
                + (f" (one of {count} such cells)" if count > 1 else "")
                + "; correct it, or pass --drop-incomplete"
            )
        complete &= ~unread
    if not complete.any():
        raise TableError(f"no row has a number in each of {listed(names)}")
    if not complete.all():
        dropped = rows.filter(~complete)
        shown = ", ".join(map(str, dropped.head(10))) + (", ..." if len(dropped) > 10 else "")
        notes.append(f"Left out, because incomplete: {len(dropped)} of the rows ({shown}).")
    columns = {name: numbers[name].filter(complete).to_numpy() for name in names}
    return Table(columns, rows.filter(complete).to_list(), notes)


def _matching(name: str, columns: dict[str, pl.Series]) -> str:
    """The column of this name, or the only one that differs from it in letter case or spacing."""

    def key(text: str) -> str:
        return unicodedata.normalize("NFC", " ".join(text.split())).casefold()

    close = [name] if name in columns else [found for found in columns if key(found) == key(name)]
    if len(close) != 1:
        raise TableError(f"it has no column {name!r}, only {listed(list(columns), most=30)}")
    return close[0]
