"""From delimited text to a grid of cells."""

import csv
import io
from collections import Counter
from itertools import islice

import polars as pl

from polyra_logic.cli.errors import TableError

_SEPARATORS = "\t;|,"  # a comma may also be a decimal mark, so it has the last claim
_SNIFFED_ROWS = 200
_SNIFFED_CHARACTERS = 1 << 21
MAX_COLUMNS = 20_000


def read_grid(text: str, separator: str | None) -> tuple[pl.DataFrame, str]:
    """Every row of the text, empty ones too, as cells of text; and the separator."""
    if "\0" in text:
        raise TableError("it is not plain text; if it is UTF-16, pass --encoding utf-16")
    start = text[:_SNIFFED_CHARACTERS]
    separator = separator or next((mark for mark in _SEPARATORS if _splits(start, mark)), ",")
    # One column to spare catches a later row that has too many cells.
    width = max(map(len, _first_rows(start, separator)), default=0) + 1
    if width > MAX_COLUMNS:
        raise TableError(f"it has more than the limit of {MAX_COLUMNS:,} columns")
    header = separator.join(map(str, range(width)))
    try:
        grid = pl.read_csv(
            f"{header}\n{text}".encode(),
            separator=separator,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError:
        raise TableError('a quotation mark (") is not closed, or stands inside a cell') from None
    return grid, separator


def _first_rows(text: str, separator: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(text), delimiter=separator)
    try:
        return list(islice((row for row in rows if any(row)), _SNIFFED_ROWS))
    except csv.Error as error:
        raise TableError(
            f"a quotation mark is not closed, or a cell is too long: {error}"
        ) from None


def _splits(text: str, separator: str) -> bool:
    """Whether the separator splits the usual row."""
    widths = Counter(map(len, _first_rows(text, separator)))
    usual = max(widths, key=lambda width: (widths[width], width), default=1)
    return usual > 1
