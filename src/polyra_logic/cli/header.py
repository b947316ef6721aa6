"""From rows of cells to named columns, below any title."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from polyra_geom.core.arrays import Bools
from polyra_logic.cli.errors import TableError
from polyra_logic.cli.numbers import Column, as_numbers, is_missing, text_of
from polyra_logic.data.cells import Cells
from polyra_logic.data.names import default_names

Row: TypeAlias = tuple[int, Sequence[Any]]
"""A row's number in the file, and its cells."""

TOP_ROWS = 200  # far more than any title takes
MAX_COLUMNS = 20_000  # above a spreadsheet's 16,384
_CELLS_PER_BATCH = 1 << 19  # held as Python strings at one time


@dataclass
class Columns:
    """A file's columns by name, each row's number, and what the file says is no measurement."""

    cells: dict[str, Column]
    row_numbers: list[int]
    set_aside: dict[str, str] = field(default_factory=dict)
    repeated: dict[str, str] = field(default_factory=dict)
    """For each column that repeats a name, that name."""


def below_header(
    rows: Iterator[Row], header_row: int | None, delimited: bool, expected: Sequence[str]
) -> Columns:
    """The columns under the given row, or else under the row that seems to name them.

    Numbers tell little about a table of categories, so a row with all `expected` names comes first.
    """
    top = list(islice(rows, TOP_ROWS + (header_row or 0)))
    if not top:
        raise TableError("it is empty")
    if header_row is None:
        keys = set(map(name_key, expected))
        naming = (n for n, cells in top if keys and keys <= {name_key(str(c)) for c in cells})
        header_row = next(naming, None) or top[find_header(top)][0]
    if header_row and header_row not in dict(top):
        raise TableError(f"row {header_row} is empty, so it cannot be the header")
    labels = dict(top)[header_row] if header_row else default_names(_width(top))
    body = chain((row for row in top if row[0] > header_row), rows)
    numbers, columns = _text_columns(body, labels) if delimited else _sheet_columns(body)
    if not numbers:
        raise TableError("it has a header but no rows")
    found = Columns({}, numbers)
    for place, (label, column) in enumerate(zip_longest(labels, columns), 1):
        column = np.full(len(numbers), None) if column is None else column
        name = tidy("" if label is None else str(label))
        if not (name and header_row) and is_missing(column).all():
            continue
        if not name:
            found.set_aside[name := f"column {place}"] = "no name"
        if name in found.cells:
            found.repeated[f"{name} (column {place})"] = name
            name = f"{name} (column {place})"
        found.cells[name] = column
    return found


def tidy(name: str) -> str:
    """A name with single spaces, and each accent joined to its letter."""
    return unicodedata.normalize("NFC", " ".join(name.lstrip("\N{BOM}").split()))


def name_key(name: str) -> str:
    """A name without its letter case, its spacing, or the apostrophe that disarms a formula."""
    return tidy(name).casefold().lstrip("'")


def find_header(top: list[Row]) -> int:
    """The place of the fullest row of words above the first row of numbers."""
    numeric = number_cells(top)
    filled = (~is_missing(_flat(top))).reshape(numeric.shape).sum(axis=1)
    if not numeric.any():
        if len(top) > 1 and filled.max() == 1:
            raise TableError(
                "it has one column and no numbers; if its cells are split by spaces, pass "
                "--separator ' ', and if it is UTF-16, pass --encoding utf-16-le"
            )
        return int(filled.argmax())
    share = numeric[numeric.any(axis=1)].mean(axis=0)
    numeric = numeric[:, share >= min(0.5, share.max())]
    first = int(np.argmax(numeric.mean(axis=1) > 0.5))
    # A saved index has no name, so the header may lack one cell.
    full = np.flatnonzero(filled[:first] >= filled[:first].max(initial=numeric.shape[1] - 1))
    if not len(full):
        raise TableError(
            f"row {top[first][0]} holds numbers, and no row above it names the columns; pass "
            f"--header-row {top[first][0]} if those are names, or --header-row 0 if there are none"
        )
    *others, header = [row for row in full if not numeric[row].any()] or full[:1]
    if others and top[header][0] - top[others[-1]][0] == 1:
        raise TableError(
            f"both row {top[header][0] - 1} and row {top[header][0]} could name the columns; "
            f"pass --header-row, and --drop-incomplete to skip a row of units"
        )
    return int(header)


def number_cells(top: list[Row]) -> Bools:
    """Which cells are numbers, or spell one with either decimal mark."""
    cells = _flat(top)
    text = text_of(cells)
    spelt = as_numbers(text, ".").is_not_null() | as_numbers(text, ",").is_not_null()
    typed = np.array([type(cell) in (int, float) for cell in cells], dtype=bool)
    return np.asarray(spelt.to_numpy() | typed).reshape(len(top), _width(top))


def _width(rows: list[Row]) -> int:
    width = max((len(cells) for _, cells in rows), default=0)
    if width > MAX_COLUMNS:
        raise TableError(f"it has more than the limit of {MAX_COLUMNS:,} columns")
    return width


def _flat(rows: list[Row]) -> Cells:
    grid = np.full((len(rows), _width(rows)), None)
    for line, (_, cells) in zip(grid, rows, strict=True):
        line[: len(cells)] = cells
    return grid.ravel()


def _sheet_columns(body: Iterator[Row]) -> tuple[list[int], list[Column]]:
    rows = list(body)
    return [n for n, _ in rows], list(_flat(rows).reshape(len(rows), _width(rows)).T)


def _text_columns(body: Iterator[Row], labels: Sequence[str]) -> tuple[list[int], list[Column]]:
    width, named = len(labels), max((k for k, label in enumerate(labels, 1) if label), default=0)
    numbers, batches, cells = [], [], list[str]()
    for number, row in body:
        if len(row) != width:
            if len(row) > width and "".join(row[named:]).strip():
                raise TableError(
                    f"row {number} has {len(row)} cells, but the header has {width}; "
                    f"check the row, or pass --separator or --header-row"
                )
            row = [*row, *[""] * width][:width]
        numbers.append(number)
        cells += row
        if len(cells) >= _CELLS_PER_BATCH:
            batches.append(pl.Series(cells, dtype=pl.String))
            cells = []
    text = pl.concat([*batches, pl.Series(cells, dtype=pl.String)], rechunk=True)
    return numbers, [text.gather_every(width, place) for place in range(width)]
