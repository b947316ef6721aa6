"""From delimited text to rows of cells."""

import csv
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np

from polyra_logic.cli.errors import TableError
from polyra_logic.cli.header import TOP_ROWS, Row, find_header, number_cells

_SEPARATORS = "\t;|,"  # a comma may also be a decimal mark, so it loses a tie
_MAX_CELL_CHARACTERS = 1 << 24


def read_delimited(path: Path, encoding: str, separator: str | None) -> tuple[Iterator[Row], str]:
    """The rows that are not blank, and the separator. The path `-` is standard input."""
    lines = _lines(path, encoding)
    start = list(islice(lines, 2 * TOP_ROWS))
    separator = separator or max(_SEPARATORS, key=lambda mark: _merit(start, mark))
    return _rows(chain(start, lines), separator), separator


def _lines(path: Path, encoding: str) -> Iterator[str]:
    source = sys.stdin.fileno() if str(path) == "-" else path
    try:
        with open(source, encoding=encoding, closefd=source is path) as file:
            yield from file
    except UnicodeError:
        raise TableError(
            f"it is not {encoding.removesuffix('-sig')} text; pass its encoding, as in "
            f"--encoding cp1252 or --encoding utf-16, or save it as .xlsx"
        ) from None
    except LookupError:
        raise TableError(f"there is no encoding {encoding!r}") from None


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    csv.field_size_limit(_MAX_CELL_CHARACTERS)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            if "".join(cells).strip():
                yield number, cells
    except csv.Error:
        raise TableError(
            f'in row {number + 1}, a quotation mark (") opens a cell but does not end it'
        ) from None


def _merit(lines: list[str], separator: str) -> tuple[bool, bool, int]:
    """The right separator gives numbers, a name for each column, and then the most numbers.

    `csv.Sniffer` counts characters, so a title or decimal commas mislead it.
    """
    top: list[Row] = []
    with suppress(TableError):
        top.extend(islice(_rows(lines, separator), TOP_ROWS))
    if not (count := int(number_cells(top).sum())):
        return False, False, len(top[0][1]) if top else 0
    with suppress(TableError):
        usual = np.median([len(cells) for _, cells in top])
        return True, bool(len(top[find_header(top)][1]) >= usual), count
    return True, False, count
