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
from polyra_logic.cli.header import below_header
from polyra_logic.cli.numbers import as_numbers, decimal_mark, is_missing
from polyra_logic.cli.sheets import read_parquet, read_sheet
from polyra_logic.tree.cells import CellError, Cells
from polyra_logic.tree.columns import NumericColumns, described, numeric_columns
from polyra_logic.tree.names import listed
from polyra_logic.tree.tables import stacked

MAX_BYTES = 4 << 30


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
    """Numeric columns by name, each row's number in the file, and what the user should hear."""

    numbers: NumericColumns
    row_numbers: Sequence[int]
    notes: list[str]
    labels: list[str]
    """The label column, if one was asked for, in lower case."""

    @property
    def columns(self) -> dict[str, Floats]:
        """The numbers by name."""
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
        cells, rows, separator = _cells(path, options)
        labels = None if label is None else cells.pop(_matching(label, cells))
        return _numeric(cells, rows, separator, wanted, options, labels, keep_incomplete)
    except TableError as error:
        raise TableError(f"{path}: {error}") from None


def _cells(path: Path, options: ReadOptions) -> tuple[dict[str, pl.Series], pl.Series, str]:
    ending, separator = path.suffix.lower(), ","
    if str(path) != "-" and path.stat().st_size > MAX_BYTES:
        raise TableError(f"it passes the limit of {MAX_BYTES >> 30} GiB; use fit_swarm with Dask")
    if ending in (".parquet", ".pq"):
        columns = read_parquet(path)
        return (
            columns,
            pl.int_range(1, len(next(iter(columns.values()))) + 1, eager=True),
            separator,
        )
    if ending in (".xlsx", ".xlsm"):
        grid = read_sheet(path, options.sheet)
    else:
        grid, separator = read_grid(_text(path, options.encoding), options.separator)
    if grid.is_empty():
        raise TableError("it is empty")
    return *below_header(grid, options.header_row), separator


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


def _numeric(
    cells: dict[str, pl.Series],
    rows: pl.Series,
    separator: str,
    wanted: Sequence[str] | None,
    options: ReadOptions,
    labels: pl.Series | None,
    keep_incomplete: bool,
) -> Table:
    names = list(cells) if wanted is None else [_matching(name, cells) for name in wanted]
    if len(set(names)) < len(names):
        raise TableError("a column is asked for twice")
    decimal = options.decimal or decimal_mark(list(cells.values()), separator)
    typed = {name: _typed(cells[name], decimal) for name in names}
    try:
        if wanted is None:
            numbers = numeric_columns(typed)
        else:
            numbers = NumericColumns(stacked(list(typed.values()), tuple(names)), tuple(names), {})
    except CellError as error:
        raise TableError(
            f"row {rows[error.row]}, column {error.column!r} {error.problem}"
        ) from None
    notes = [f"Left out: {described(numbers.left_out)}."] if numbers.left_out else []
    empty, names = np.isnan(numbers.rows), list(numbers.names)
    if labels is not None:
        empty, names = np.column_stack([empty, is_missing(labels)]), [*names, "the label"]
    kept = np.asarray(~empty.any(axis=1)) | (keep_incomplete and not options.drop_incomplete)
    if not kept.all():
        if not options.drop_incomplete:
            row, column = np.argwhere(empty)[0].tolist()
            raise TableError(
                f"row {rows[row]}, column {names[column]!r} is empty; "
                f"fill it, or pass --drop-incomplete"
            )
        dropped = rows.filter(~kept)
        shown = ", ".join(map(str, dropped.head(10))) + (", ..." if len(dropped) > 10 else "")
        notes.append(f"Left out, because incomplete: {len(dropped)} of the rows ({shown}).")
        numbers = numbers._replace(rows=numbers.rows[kept])
    marks = [] if labels is None else labels.filter(kept).cast(pl.String).to_list()
    return Table(numbers, rows.filter(kept).to_list(), notes, [m.strip().casefold() for m in marks])


def _typed(cells: pl.Series, decimal: str) -> Cells:
    """Numbers where the cells spell them, and None where they are empty."""
    numbers = as_numbers(cells, decimal)
    words = (numbers.is_null() & ~is_missing(cells)).to_numpy()
    if not words.any():
        return numbers.to_numpy()
    return np.where(words, cells.to_numpy().astype(object), numbers.to_numpy())


def _matching(name: str, columns: dict[str, pl.Series]) -> str:
    """The column of this name, or the only one that differs from it in letter case or spacing."""

    def key(text: str) -> str:
        return unicodedata.normalize("NFC", " ".join(text.split())).casefold().lstrip("'")

    close = [name] if name in columns else [found for found in columns if key(found) == key(name)]
    if len(close) != 1:
        raise TableError(f"it has no column {name!r}, only {listed(list(columns), most=30)}")
    return close[0]
