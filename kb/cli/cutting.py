"""The options of every command that cuts numbers and dates into ranges."""

from typing import TYPE_CHECKING

import click

from kb.cli.common import Options, gathering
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


# The command gets `cutting`, the keywords of `discretize`.
cut_options = gathering(
    "cutting",
    click.option(
        "--discretize",
        "cutting_method",
        metavar="METHOD",
        help="Cut numbers by: supervised, mdl, width, frequency or fine.  "
        "[default: supervised; fine for scored rules]",
    ),
    click.option(
        "--bins",
        "cutting_bins",
        type=int,
        metavar="N",
        help="Ranges of equal width or frequency.  [default: 5]",
    ),
    click.option(
        "--cuts",
        "cutting_cuts",
        metavar="NAME=1,2,3",
        multiple=True,
        callback=_cuts,
        help="Your own cuts for a column; may be repeated.",
    ),
)


def load_cut_table(path: str, reading: Options, cutting: Options) -> "Table":
    """Read a table, cut it, and print each guess."""
    from kb.tables.discretize import discretize

    table = load_table(path, reading)
    cut = discretize(table, **cutting)
    note(*cut.notes[len(table.notes) :])
    return cut


def load_for_analysis(path: str, reading: Options, cutting: Options) -> "Table":
    """Read a table, and cut it if the user said how. Otherwise the analysis cuts it as it needs."""
    return load_cut_table(path, reading, cutting) if cutting else load_table(path, reading)
