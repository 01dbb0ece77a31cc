"""The options of every command that reads a table or a file of cases."""

import functools
from typing import TYPE_CHECKING, Any

import click

from kb.cli.common import Command, Decorator, Options, gathering, names
from kb.cli.output import note

if TYPE_CHECKING:
    from kb.tables.table import Table


def _types(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str] | None:
    for pair in pairs:
        if "=" not in pair:
            raise click.BadParameter(f"expected NAME=TYPE, such as zip=symbol, found {pair!r}")
    return {name: kind for name, _, kind in (pair.rpartition("=") for pair in pairs)} or None


def _orders(
    context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, list[str] | None] | None:
    orders = {}
    for pair in pairs:
        name, sign, symbols = pair.partition("=")
        if not sign:
            raise click.BadParameter(f"expected NAME=A,B,C, such as size=S,M,L, found {pair!r}")
        orders[name] = names(context, parameter, symbols)
    return orders or None


def _option(flag: str, text: str, name: str | None = None, **settings: Any) -> Decorator:
    name = name or flag.partition("/")[0].removeprefix("--").replace("-", "_")
    return click.option(flag, f"reading_{name}", help=text, default=None, **settings)


_TABLE_OPTIONS = [
    _option(
        "--decision",
        "The decision column; repeat for several.  [default: as declared, else the last]",
        metavar="NAME",
        multiple=True,
    ),
    _option("--no-decision", "Read every column as a condition.", is_flag=True),
    _option("--symbolic", "Read every value as a symbol; guess and cut nothing.", is_flag=True),
    _option(
        "--missing",
        "A missing cell is a value, matches any, or drops its row.  [default: value]",
        type=click.Choice(["value", "any", "drop"]),
    ),
    _option(
        "--type",
        "Read a column as symbol, boolean, number, integer, date, time or interval.",
        "types",
        metavar="NAME=TYPE",
        multiple=True,
        callback=_types,
    ),
    _option("--weight", "The column that tells how many objects a row stands for.", metavar="NAME"),
    _option(
        "--order",
        "The order of a symbol or of the decision, lowest first.",
        metavar="NAME=A,B,C",
        multiple=True,
        callback=_orders,
    ),
    _option("--increasing", "More of it never lowers the decision.", metavar="NAME", multiple=True),
    _option("--decreasing", "More of it never raises the decision.", metavar="NAME", multiple=True),
]
_READING_OPTIONS = [
    _option("--id", "The column that names the objects, or the cases.", metavar="NAME"),
    _option("--ignore", "A column to leave out; may be repeated.", metavar="NAME", multiple=True),
    _option("--decimal", "The decimal mark: . or ,", metavar="MARK"),
    _option("--date-order", "How to read 01/02/03.", type=click.Choice(["dmy", "mdy", "ymd"])),
    _option(
        "--first-year", "The earliest year that two digits stand for.", type=int, metavar="YEAR"
    ),
    _option("--na", "What else means missing, beside empty and ?.", metavar="TEXT", multiple=True),
    _option("--separator", "Between cells: a character, tab or space.", metavar="CHAR"),
    _option("--encoding", "Such as cp1252 or utf-16.  [default: utf-8]", metavar="NAME"),
    _option("--sheet", "The sheet of a workbook, by name or from 1.", metavar="NAME"),
    _option("--header/--no-header", "Whether the first row names the columns."),
    _option("--skip", "Lines to skip above the table.", type=int, metavar="N"),
    _option(
        "--format",
        "csv, excel, parquet, json, arff, keel, isf, rses, orange or c45.",
        metavar="NAME",
    ),
    _option(
        "--query", "Read the rows of this query from a database URL or SQLite file.", metavar="SQL"
    ),
]


# The command gets `reading`, the keywords of `read_cases`.
case_file_options = gathering("reading", *_READING_OPTIONS)


def reading_options(command: Command) -> Command:
    """Add the options of `read_table`; the command gets `reading`, those that the user set."""

    @gathering("reading", *_TABLE_OPTIONS, *_READING_OPTIONS)
    @functools.wraps(command)
    def run(*, reading: dict[str, Any], **others: Any) -> None:
        if reading.pop("no_decision", False):
            if "decision" in reading:
                raise click.UsageError("give --decision or --no-decision, not both")
            reading["decision"] = None
        command(reading=reading, **others)

    return run


def load_table(path: str, reading: Options) -> "Table":
    """Read a table, and print each guess that was made."""
    from kb.tables.reading import read_table

    table = read_table(path, **reading)
    note(*table.notes)
    return table
