"""The options of every command that cuts numbers and dates into ranges."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from kb.cli.common import Command, given
from kb.cli.output import note
from kb.cli.reading import load_table

if TYPE_CHECKING:
    from kb.tables.table import Table


def _cuts(
    _: click.Context, __: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, list[str]] | None:
    cuts: dict[str, list[str]] = {}
    for pair in pairs:
        name, values = pair.rpartition("=")[::2]
        if not name:
            raise click.BadParameter(f"expected NAME=CUTS, such as age=18,65, found {pair!r}")
        cuts.setdefault(name, []).extend(each for each in values.split(",") if each.strip())
    return cuts or None


def cut_options(command: Command) -> Command:
    """Add --discretize, --bins and --cuts; the command gets `cutting`, keywords of `discretize`."""

    @click.option(
        "--discretize",
        metavar="METHOD",
        help="Cut numbers by: supervised, mdl, width, frequency or fine.  "
        "[default: supervised; fine for scored rules]",
    )
    @click.option(
        "--bins", type=int, metavar="N", help="Ranges of equal width or frequency.  [default: 5]"
    )
    @click.option(
        "--cuts",
        metavar="NAME=1,2,3",
        multiple=True,
        callback=_cuts,
        help="Your own cuts for a column; may be repeated.",
    )
    @functools.wraps(command)
    def run(
        *arguments: object, discretize: str | None, bins: int | None, cuts: object, **others: Any
    ) -> None:
        command(*arguments, cutting=given(method=discretize, bins=bins, cuts=cuts), **others)

    return run


def load_cut_table(path: str, reading: Mapping[str, Any], cutting: Mapping[str, Any]) -> "Table":
    """Read a table, cut it, and print each guess."""
    from kb.tables.discretize import discretize

    table = load_table(path, reading)
    cut = discretize(table, **cutting)
    for text in cut.notes[len(table.notes) :]:
        note(text)
    return cut
