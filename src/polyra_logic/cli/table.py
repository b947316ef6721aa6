"""Tables as people save them. What is ambiguous is refused, with the option that settles it."""

import sys
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from polyra_geom.arrays import Floats
from polyra_logic.cli.delimited import read_grid
from polyra_logic.cli.errors import TableError
from polyra_logic.cli.header import below_header
from polyra_logic.cli.numbers import as_numbers, decimal_mark, is_missing
from polyra_logic.cli.sheets import read_parquet, read_sheet
from polyra_logic.tree.names import listed

MAX_BYTES = 4 << 30
_TOTALS = ["total", "totals", "sum", "grand total", "subtotal", "mean", "average"]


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

    columns: dict[str, Floats]
    row_numbers: Sequence[int]
    notes: list[str]
    labels: list[str]
    """The label column, if one was asked for, in lower case."""


def read_table(
    path: Path, wanted: Sequence[str] | None, options: ReadOptions, label: str | None = None
) -> Table:
    """The wanted columns, or else all that are numeric. The path `-` is standard input."""
    try:
        cells, rows, separator = _cells(path, options)
        labels = None if label is None else cells.pop(_matching(label, cells))
        return _numeric(cells, rows, separator, wanted, options, labels)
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
) -> Table:
    names = list(cells) if wanted is None else [_matching(name, cells) for name in wanted]
    if len(set(names)) < len(names):
        raise TableError("a column is asked for twice")
    decimal = options.decimal or decimal_mark(list(cells.values()), separator)
    numbers = {name: as_numbers(cells[name], decimal) for name in names}
    notes = []
    if wanted is None:
        words = [n for n in names if _is_text(cells[n], numbers[n])]
        if words:
            notes.append(f"Left out, because not numeric: {listed(words, most=50)}.")
        if "" in names and "" not in words:
            notes.append("Left out, because it has no name: the first column.")
        names = [name for name in names if name and name not in words]
        if not names:
            raise TableError(f"none of its columns is numeric: {listed(list(cells))}")
    for name in cells.keys() - set(names):
        if (last := str(cells[name][-1]).strip(" :").lower()) in _TOTALS:
            raise TableError(f"row {rows[-1]} looks like a {last} rather than data; delete it")
    complete = pl.Series([True]).extend_constant(True, len(rows) - 1)
    gaps = [(name, cells[name], numbers[name].is_null()) for name in names]
    gaps += [] if labels is None else [("the label", labels, is_missing(labels))]
    for name, column, unread in gaps:
        if unread.any() and not options.drop_incomplete:
            cell, count = column.filter(unread).cast(pl.String)[0], unread.sum()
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
    marks = [] if labels is None else labels.filter(complete).cast(pl.String).to_list()
    return Table(
        columns, rows.filter(complete).to_list(), notes, [m.strip().casefold() for m in marks]
    )


def _is_text(cells: pl.Series, numbers: pl.Series) -> bool:
    """Whether words outnumber the numbers, so that they are no mere slips."""
    return 2 * numbers.count() < len(cells) and 2 * numbers.count() < max(
        (~is_missing(cells)).sum(), 1
    )


def _matching(name: str, columns: dict[str, pl.Series]) -> str:
    """The column of this name, or the only one that differs from it in letter case or spacing."""

    def key(text: str) -> str:
        return unicodedata.normalize("NFC", " ".join(text.split())).casefold().lstrip("'")

    close = [name] if name in columns else [found for found in columns if key(found) == key(name)]
    if len(close) != 1:
        raise TableError(f"it has no column {name!r}, only {listed(list(columns), most=30)}")
    return close[0]
