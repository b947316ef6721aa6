"""From delimited text to rows of cells."""

import csv
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from polyra_logic.cli.errors import TableError
from polyra_logic.cli.header import TOP_ROWS, Row, find_header, number_cells

_SEPARATORS = "\t;|,"  # a comma may also be a decimal mark, so it loses a tie
_MAX_CELL_CHARACTERS = 1 << 24  # csv's own limit of 131,072 refuses cells with long notes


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


def _merit(lines: list[str], separator: str) -> tuple[bool, float, int]:
    """The right separator gives numbers, then rows that fit their header, then the most numbers.

    `csv.Sniffer` counts characters, so a title or decimal commas mislead it.
    """
    top: list[Row] = []
    with suppress(TableError):
        top.extend(islice(_rows(lines, separator), TOP_ROWS))
    numeric = number_cells(top)
    if not numeric.any():
        return False, 0, len(top[0][1]) if top else 0
    try:
        header = find_header(top)
    except TableError:
        return True, 0, numeric.sum()
    width = len(top[header][1])
    fits = [
        (numbers.any() or len(cells) == width > 1) and not "".join(cells[width:]).strip()
        for (_, cells), numbers in zip(top[header + 1 :], numeric[header + 1 :], strict=True)
    ]
    return True, sum(fits) / len(fits), numeric.sum()
