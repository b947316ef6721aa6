"""Tables as people save them. What is ambiguous is refused, with the option that settles it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from polyra_geom.core.arrays import Bools, Floats
from polyra_logic.cli.delimited import read_delimited
from polyra_logic.cli.errors import TableError
from polyra_logic.cli.header import Columns, below_header, tidy
from polyra_logic.cli.numbers import (
    Column,
    decimal_mark,
    is_missing,
    proven_marks,
    text_of,
    with_numbers,
)
from polyra_logic.cli.sheets import read_parquet, read_sheet
from polyra_logic.data.categories import Category
from polyra_logic.data.cells import CellError, Cells, cells_of, is_empty, is_number, without_words
from polyra_logic.data.columns import (
    NumericColumns,
    category_columns,
    described,
    is_mostly_numbers,
    unusable_columns,
)
from polyra_logic.data.names import listed
from polyra_logic.data.tables import check_finite, stacked

MAX_BYTES = 4 << 30
_MIN_ROWS_ABOVE_TOTAL = 3  # with fewer, a row may well be their sum by chance


@dataclass(frozen=True)
class ReadOptions:
    """What the user has said about a file; None leaves it to the reader."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    header_row: int | None = None
    sheet: str | None = None
    drop_incomplete: bool = False


@dataclass(frozen=True)
class Table:
    """The numeric columns of a file.

    Attributes:
        numbers: The columns as floats.
        cells: The same columns in their own types, such as float32.
        row_numbers: Each row's number as the user sees it.
        notes: What the user should hear.
        labels: The label column, if one was asked for, in lower case.
        categories: The columns that are left out of `numbers` for holding a few texts or Booleans.
    """

    numbers: NumericColumns
    cells: list[Cells]
    row_numbers: Sequence[int]
    notes: list[str]
    labels: list[str]
    categories: dict[str, Category]

    @property
    def columns(self) -> dict[str, Floats]:
        """The floats by name."""
        return dict(zip(self.numbers.names, self.numbers.rows.T, strict=True))


def read_table(
    path: Path,
    wanted: Sequence[str] | None,
    options: ReadOptions,
    label: str | None = None,
    keep_incomplete: bool = False,
) -> Table:
    """The wanted columns, or else all that are numeric. The path `-` is standard input."""
    try:
        file, kind = _read(path, options)
        labels = None if label is None else file.cells.pop(_matching(label, file))
        try:
            cells, left_out = _numeric_cells(file, kind, wanted, options)
            rows = stacked(list(cells.values()), tuple(cells))
            check_finite(rows, tuple(cells), allow_missing=True)
        except CellError as error:
            raise TableError(
                f"row {file.row_numbers[error.row]}, column {error.column!r} {error.problem}; "
                f"correct it, or pass --drop-incomplete{' or --columns' * (wanted is None)}"
            ) from None
        notes = [f"Left out: {described(left_out)}."] if left_out else []
        empty = dict(zip(cells, np.isnan(rows).T, strict=True))
        empty |= {} if labels is None else {str(label): is_missing(labels)}
        row_numbers, kept = np.array(file.row_numbers), np.s_[:]
        if options.drop_incomplete or not keep_incomplete:
            kept = _complete_rows(empty, row_numbers, options.drop_incomplete, notes)
    except ValueError as error:
        raise TableError(f"{path}: {error}") from None
    if len(bare := row_numbers[kept][np.isnan(rows[kept]).all(axis=1)]):
        notes.append(f"Without any number: {_some_rows(bare)}.")
    if _ends_in_total(rows[kept]):
        notes.append(
            f"Row {row_numbers[kept][-1]} sums the rows above. If it is a total, delete it."
        )
    marks = [] if labels is None else cells_of(labels, "")[kept].tolist()
    return Table(
        NumericColumns(rows[kept], tuple(cells), left_out),
        [column[kept] for column in cells.values()],
        row_numbers[kept].tolist(),
        notes,
        [str(mark).strip().casefold() for mark in marks],
        category_columns(
            {
                n: category_cells(file.cells[n])[kept]
                for n in left_out
                if left_out[n] == "categories"
            }
        ),
    )


def category_cells(column: Column) -> Cells:
    """A column's cells as they are written, with None for an empty one."""
    cells = cells_of(column, "").astype(object)
    return np.where(is_missing(column), np.array(None), cells)


def _read(path: Path, options: ReadOptions) -> tuple[Columns, str]:
    """The columns, and "parquet", "sheet" or the separator."""
    ending = path.suffix.lower()
    if str(path) != "-" and path.stat().st_size > MAX_BYTES:
        raise TableError(f"it passes the limit of {MAX_BYTES >> 30} GiB; use fit_swarm with Dask")
    if ending in (".parquet", ".pq"):
        return read_parquet(path), "parquet"
    if ending in (".xlsx", ".xlsm"):
        return below_header(
            iter(read_sheet(path, options.sheet)), options.header_row, False
        ), "sheet"
    rows, separator = read_delimited(path, options.encoding, options.separator)
    return below_header(rows, options.header_row, True), separator


def _numeric_cells(
    file: Columns, kind: str, wanted: Sequence[str] | None, options: ReadOptions
) -> tuple[dict[str, Cells], dict[str, str]]:
    """The columns to use, and what the others hold."""
    others = cache(lambda: proven_marks(map(text_of, file.cells.values())))
    names = [n for n in file.cells if n not in file.set_aside]
    names = names if wanted is None else [_matching(name, file) for name in wanted]
    if len(set(names)) < len(names):
        raise TableError("a column is asked for twice")
    columns, doubtful = {}, list[str]()
    for name in names:
        column, text = file.cells[name], text_of(file.cells[name])
        if file.set_aside.get(name) == "dates":
            raise TableError(f"column {name!r} holds dates, not numbers")
        if text.count() and (wanted or kind != "parquet"):
            mark = options.decimal or decimal_mark(text, others, semicolons=kind == ";")
            read = with_numbers(column, mark or ".")
            # In a sheet, a stray numeral does not make numbers of a column of notes.
            if wanted or kind != "sheet" or _count(column) or 2 * _count(read) > len(read):
                column, doubtful = read, doubtful + [name] * (mark is None)
        if options.drop_incomplete and (wanted or is_mostly_numbers(cells_of(column, name))):
            column = without_words(cells_of(column, name))
        columns[name] = column
    left_out = {} if wanted else unusable_columns(columns, file.set_aside)
    cells = {n: cells_of(column, n) for n, column in columns.items() if n not in left_out}
    if doubtful := [name for name in doubtful if name in cells]:
        raise TableError(
            f"in column {doubtful[0]!r}, numbers such as 1,234 or 1.234 could be fractions or "
            f"thousands; say which with --decimal point or --decimal comma"
        )
    for repeat, name in file.repeated.items():
        if name in cells or repeat in cells:
            raise TableError(f"two columns are called {name!r}; rename one")
    return cells, left_out


def _count(cells: Any) -> int:
    return sum(is_number(cell) and not is_empty(cell) for cell in cells)


def _complete_rows(empty: dict[str, Bools], numbers: Any, drop: bool, notes: list[str]) -> Any:
    """An index of the rows with no empty cell."""
    incomplete = np.any(list(empty.values()), axis=0)
    if not incomplete.any():
        return np.s_[:]
    if not drop:
        row = incomplete.argmax()
        name = next(name for name in empty if empty[name][row])
        raise TableError(
            f"row {numbers[row]}, column {name!r} is empty; fill it, or pass --drop-incomplete"
        )
    if incomplete.all():
        raise TableError(f"no row has a number in each of {listed(list(empty))}")
    notes.append(f"Left out, because incomplete: {_some_rows(numbers[incomplete])}.")
    return ~incomplete


def _some_rows(numbers: Any) -> str:
    shown = ", ".join(map(str, numbers[:10])) + ", ..." * (len(numbers) > 10)
    return f"{len(numbers)} of the rows ({shown})"


def _ends_in_total(rows: Floats) -> bool:
    last = np.nan_to_num(rows[-1])
    with np.errstate(over="ignore", invalid="ignore"):
        agrees = np.isclose(last, np.nansum(rows[:-1], axis=0), rtol=1e-3, atol=0)  # as rounded
    return bool(len(rows) > _MIN_ROWS_ABOVE_TOTAL and last.any() and agrees[last != 0].all())


def _matching(name: str, file: Columns) -> str:
    """The column of this name, or the only one that differs from it in letter case or spacing."""

    def key(text: str) -> str:
        return tidy(text).casefold().lstrip("'")

    close = [name] if name in file.cells else [n for n in file.cells if key(n) == key(name)]
    if len(close) != 1:
        raise TableError(f"it has no column {name!r}, only {listed(list(file.cells), most=30)}")
    return close[0]
