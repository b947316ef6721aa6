"""The commands. Results go to standard output, and messages to standard error."""

import csv
import logging
import sys
from pathlib import Path
from typing import Any

import click

from polyra_geom import SolverError
from polyra_logic.cli.example import pump_table
from polyra_logic.learn.swarm.fit import fit_swarm


class _Commands(click.Group):
    """Turns a user's mistake into one line."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(f"{error.filename}: {error.strerror}") from None
        except (ValueError, SolverError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands)
@click.version_option(package_name="polyra-logic")
def main() -> None:
    """Turn a table into a rule that people can read and optimisers can use.

    \b
    Example:
      polyra example > pump.csv
      polyra rule pump.csv
    """
    logger = logging.getLogger("polyra_geom")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.setLevel(logging.INFO)


def _separator(ctx: click.Context, option: click.Parameter, value: str | None) -> str | None:
    value = "\t" if value in ("tab", "\\t") else value
    if value is not None and (len(value.encode()) != 1 or value in '"\r\n'):
        raise click.BadParameter("give one plain character, or 'tab'")
    return value


@main.command()
@click.argument("table", type=click.Path(path_type=Path, allow_dash=True))
@click.option("--columns", metavar="A,B", help="The columns to use.  [default: all numeric ones]")
@click.option(
    "--format",
    "notation",
    type=click.Choice(["text", "latex", "matrix"]),
    default="text",
    help="Plain text, LaTeX with names, or LaTeX matrices.",
)
@click.option("--max-halfspaces", type=click.IntRange(1), help="The most inequalities in the rule.")
@click.option(
    "--max-outside",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.0,
    help="The share of stray rows to leave out.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Seeds the random choices.")
@click.option("--separator", callback=_separator, help="The character between cells.")
@click.option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark.")
@click.option("--encoding", default="utf-8-sig", help="The text encoding.  [default: UTF-8]")
@click.option("--header-row", type=click.IntRange(0), help="The row of names; 0 if there is none.")
@click.option("--drop-incomplete", is_flag=True, help="Leave out rows with a missing number.")
def rule(
    table: Path,
    columns: str | None,
    notation: str,
    max_halfspaces: int | None,
    max_outside: float,
    seed: int,
    decimal: str | None,
    **reading: Any,
) -> None:
    """Print a short rule that holds the rows of TABLE, a CSV file or - for standard input.

    \b
    Example:
      polyra rule pump.csv --columns flow,head --format latex
    """
    from polyra_logic.cli.table import ReadOptions, read_table  # imports polars

    mark = {"point": ".", "comma": ",", None: None}[decimal]
    wanted = None if columns is None else next(csv.reader([columns], skipinitialspace=True)) or [""]
    data = read_table(table, wanted, ReadOptions(decimal=mark, **reading))
    for note in data.notes:
        click.echo(note, err=True)
    region = fit_swarm(data.columns, random_state=seed).abstract(
        max_halfspaces=max_halfspaces, max_outside=max_outside, random_state=seed
    )
    if notation == "text":
        click.echo(region.to_text())
    else:
        click.echo(region.to_latex("named" if notation == "latex" else "matrix"))


@main.command()
def example() -> None:
    """Print a made-up table of a pump's operating points.

    \b
    Example:
      polyra example > pump.csv
    """
    click.echo(pump_table(), nl=False)
