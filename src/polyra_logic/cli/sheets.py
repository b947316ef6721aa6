"""From a spreadsheet to a grid of cells, and from a Parquet file to columns."""

import zipfile
from pathlib import Path

import polars as pl

from polyra_logic.cli.errors import TableError
from polyra_logic.tree.names import listed

MAX_UNPACKED_BYTES = 2 << 30


def read_sheet(path: Path, sheet: str | None) -> pl.DataFrame:
    """Every row of one sheet, as cells of text."""
    import fastexcel

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise TableError(f"unpacked, it passes the limit of {MAX_UNPACKED_BYTES >> 30} GiB")
        book = fastexcel.read_excel(path)
        names = book.sheet_names
        if sheet is None:
            names = [
                name for name in names if book.load_sheet(name, header_row=None).height
            ] or names
        if sheet not in names and (sheet is not None or len(names) > 1):
            raise TableError(f"pass --sheet with one of {listed(names, most=30)}")
        # Read as text, numbers lose digits; read as numbers, dates would pass for them.
        words, numbers = (
            book.load_sheet(
                sheet or names[0], header_row=None, skip_rows=0, dtypes=kind
            ).to_polars()
            for kind in ("string", "float")
        )
    except (zipfile.BadZipFile, fastexcel.FastExcelError) as error:
        raise TableError(f"it is not a readable .xlsx file: {str(error).splitlines()[0]}") from None
    return pl.select(
        pl.when(text.cast(pl.Float64, strict=False).is_not_null() & number.is_not_null())
        .then(number.cast(pl.String).str.strip_suffix(".0"))
        .otherwise(text)
        for text, number in zip(words, numbers, strict=True)
    )


def read_parquet(path: Path) -> dict[str, pl.Series]:
    """Numeric columns as they are, and the others as text."""
    try:
        with path.open("rb") as file:  # given a name, polars would expand * and [] in it
            frame = pl.read_parquet(file)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise TableError(
            f"it is not a readable Parquet file: {str(error).splitlines()[0]}"
        ) from None
    if frame.is_empty():
        raise TableError("it has no rows")

    def usable(column: pl.Series) -> pl.Series:
        if column.dtype.is_nested() or column.dtype == pl.Binary or column.dtype.is_temporal():
            return pl.repeat(str(column.dtype), len(column), eager=True)
        return column if column.dtype.is_numeric() else column.cast(pl.String)

    return {column.name: usable(column) for column in frame if column.name != "__index_level_0__"}
