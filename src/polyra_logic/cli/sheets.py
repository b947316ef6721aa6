"""Files whose cells have types: spreadsheets and Parquet."""

import json
import warnings
import zipfile
from pathlib import Path
from typing import Any

import polars as pl

from polyra_logic.cli.errors import TableError
from polyra_logic.cli.header import TOP_ROWS, Columns, Row, number_cells
from polyra_logic.data.names import listed

MAX_UNPACKED_BYTES = 2 << 30  # stops a small archive that unpacks to fill the memory


def read_sheet(path: Path, sheet: str | None) -> list[Row]:
    """The rows of one sheet that are not blank. An error such as `#DIV/0!` comes as text."""
    import openpyxl

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles
            if (
                sum(entry.file_size for entry in zipfile.ZipFile(file).infolist())
                > MAX_UNPACKED_BYTES
            ):
                raise TableError(f"unpacked, it passes the limit of {MAX_UNPACKED_BYTES >> 30} GiB")
            pages = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            shown = [
                p for p in pages if p.title == sheet or not (sheet or p.sheet_state != "visible")
            ]
            filled = [rows for page in shown if (rows := _sheet_rows(page))]
    except (TableError, MemoryError, PermissionError):
        raise
    except Exception as error:  # openpyxl lets every parser's own error through
        raise TableError(f"it is not a readable .xlsx file: {error}") from None
    if not pages:
        raise TableError("it has no sheet that can be read; save it as an ordinary .xlsx workbook")
    filled = [rows for rows in filled if number_cells(rows[:TOP_ROWS]).any()] or filled
    if len(filled) > 1 or not shown:
        raise TableError(f"pass --sheet with one of {listed([p.title for p in pages], most=30)}")
    return filled[0] if filled else []


def _sheet_rows(page: Any) -> list[Row]:
    page.reset_dimensions()  # some programs state a wrong size
    rows = enumerate(page.iter_rows(values_only=True), 1)
    return [row for row in rows if any(c is not None and str(c).strip() for c in row[1])]


def read_parquet(path: Path) -> Columns:
    """The columns, and what pandas noted of those that it stored as bare numbers."""
    try:
        with path.open("rb") as file:  # given a name, polars would expand * and [] in it
            notes = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}"))
            file.seek(0)
            frame = pl.read_parquet(file)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise TableError(
            f"it is not a readable Parquet file: {str(error).splitlines()[0]}"
        ) from None
    if frame.is_empty():
        raise TableError("it has no rows")
    found = Columns({column.name: column for column in frame}, list(range(1, len(frame) + 1)))
    for column in notes.get("columns", []):
        name, kind = (
            column.get("field_name"),
            f"{column.get('pandas_type')} {column.get('numpy_type')}",
        )
        if name in notes.get("index_columns", []):
            found.set_aside[name] = "index"
        elif "period" in kind:
            found.set_aside[name] = "dates"
        elif "interval" in kind:
            found.set_aside[name] = "intervals"
        elif "categorical" in kind:
            found.set_aside[name] = "categories"
    return found
