"""The command that turns readings into an interval table."""

import click

from kb.cli.common import Options, json_option
from kb.cli.output import emit, note, say
from kb.cli.reading import load_table, reading_options
from kb.runtime.text import counted


@click.command()
@click.argument("path", metavar="READINGS")
@click.option("--size", type=int, required=True, metavar="N", help="Readings in a window.")
@click.option(
    "--by", metavar="COLUMN", multiple=True, help="Keep its values apart; may be repeated."
)
@click.option("--full", is_flag=True, help="Leave out windows of fewer than N readings.")
@click.option("--output", required=True, metavar="FILE", help="The table to write.")
@json_option
@reading_options
def windows(
    path: str,
    size: int,
    by: tuple[str, ...],
    full: bool,
    output: str,
    as_json: bool,
    reading: Options,
) -> None:
    """Turn readings into a table of intervals.

    Each window of N readings, in the order of the file, becomes one object, and each column of
    numbers its minimum and maximum. A window never spans two groups or two decisions.

    \b
    Example:
      kb windows readings.csv --size 10 --by machine --output windows.csv
    """
    from kb.tables.windows import Windows
    from kb.tables.windows import windows as make_windows
    from kb.tables.writing import write_table

    readings = load_table(path, reading)
    table = make_windows(readings, size=size, by=by, full=full)
    write_table(table, output)
    note(*table.notes[len(readings.notes) :])
    intervals = [c.name for c in table.conditions if c.attribute.kind == "interval"]
    if as_json:
        emit(Windows(len(readings), len(table), intervals, output, list(table.notes)).to_json())
    else:
        made = f"{counted(len(table), 'window')} of {counted(len(readings), 'reading')}"
        say(f"Wrote {made} to {output}, with {counted(len(intervals), 'interval column')}.")
