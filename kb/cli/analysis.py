"""The commands `describe`, `approximate` and `matrix`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from kb.cli.common import (
    Options,
    attributes_option,
    given,
    json_option,
    markdown_option,
    names,
    seconds_option,
    steps_option,
)
from kb.cli.cutting import cut_options, load_for_analysis
from kb.cli.output import emit, note, say, say_table, say_working
from kb.cli.reading import reading_options
from kb.cli.registries import criterion_options, registry_options

if TYPE_CHECKING:
    from kb.reduction.criteria import Criterion
    from kb.tables.table import Table


def chosen_criterion(
    table: "Table", flags: Options, cutting: Options, *, exact: bool = False
) -> "Criterion":
    """Make the criterion that the flags of `criterion_options` ask for."""
    from kb.reduction.criteria import choose_criterion

    options = dict(flags)
    chosen = choose_criterion(table, options.pop("criterion", None), options, exact=exact)
    if cutting and not chosen.uses_cuts:
        raise click.UsageError(f"the criterion {chosen.name} takes numbers as they are, uncut")
    return chosen


@click.command()
@click.argument("path", metavar="TABLE")
@attributes_option()
@json_option
@reading_options
@cut_options
def describe(
    path: str, attributes: list[str] | None, as_json: bool, reading: Options, cutting: Options
) -> None:
    """Count a table, measure it, and weigh each attribute.

    \b
    Example:
      kb describe flu.csv
      kb describe flu.csv --attributes headache,temperature
    """
    from kb.reduction.description import MAX_ATTRIBUTES_SHOWN
    from kb.reduction.description import describe as describe_table

    table = load_for_analysis(path, reading, cutting)
    about = describe_table(table, attributes=attributes)
    note(*about.notes[len(table.notes) :])
    if as_json:
        emit(about.to_json())
        return
    say("\n".join(about.counts()))
    for title, header, rows in about.tables():
        say()
        if title:
            say(title, bold=True)
        say_table(header, rows)
    if len(about.conditions) > MAX_ATTRIBUTES_SHOWN:
        note(f"each table shows {MAX_ATTRIBUTES_SHOWN} of the attributes; --json has all")


@click.command()
@click.argument("path", metavar="TABLE")
@click.option("--class", "class_", metavar="VALUE", help="Approximate this class.")
@click.option(
    "--objects", metavar="1,2", callback=names, help="Approximate these objects: numbers, or ids."
)
@click.option("--at-least", metavar="VALUE", help="Approximate this class and those above it.")
@click.option("--at-most", metavar="VALUE", help="Approximate this class and those below it.")
@attributes_option()
@click.option(
    "--precision", metavar="β", help="The share of a block that is enough: above 0.5, up to 1."
)
@registry_options("relation", "kb.reduction.relations:RELATIONS")
@steps_option
@markdown_option
@json_option
@reading_options
@cut_options
def approximate(
    path: str,
    relation: Options,
    steps: bool,
    markdown: bool,
    as_json: bool,
    reading: Options,
    cutting: Options,
    **asked: Any,
) -> None:
    """Find the objects that surely, or possibly, belong to a set.

    \b
    Example:
      kb approximate flu.csv --class yes
      kb approximate flu.csv --objects 3,4,5,6 --attributes temperature
      kb approximate pupils.csv --at-least good --increasing maths \\
        --order grade=poor,fair,good
    """
    from kb.reduction.approximations import MAX_OBJECTS_SHOWN
    from kb.reduction.approximations import approximate as approximate_set
    from kb.reduction.relations import choose_relation

    table = load_for_analysis(path, reading, cutting)
    if cutting:
        options = dict(relation)
        union = asked["at_least"] is not None or asked["at_most"] is not None
        chosen = choose_relation(table, options.pop("relation", None), options, union=union)
        if not chosen.uses_cuts:
            raise click.UsageError("this relation takes numbers as they are, uncut")
    found = approximate_set(table, steps=steps or markdown, **given(**asked), **relation)
    if as_json:
        emit(found.to_json())
        return
    if found.steps:
        say_working(found.steps, markdown)
        say()
    for name, objects in found.regions.items():
        say_region(name, objects)
    ratio = f"{len(found.lower):,} of {len(found.upper):,}"
    ratio = ratio if table.weights is None else "by weight"
    say(f"accuracy  {found.accuracy:.6g} ({ratio}; {'exact' if found.exact else 'rough'})")
    if max(len(found.upper), len(found.negative)) > MAX_OBJECTS_SHOWN + 1:
        note("--json lists every object")


def say_region(name: str, objects: Sequence[object]) -> None:
    from textwrap import fill

    from kb.reduction.approximations import MAX_OBJECTS_SHOWN
    from kb.reduction.working import WIDTH, braces

    members = braces(objects, most=MAX_OBJECTS_SHOWN)
    say(fill(members, WIDTH, initial_indent=f"{name:10}", subsequent_indent=" " * 11))


@click.command()
@click.argument("path", metavar="TABLE")
@criterion_options
@click.option("--simplified", is_flag=True, help="Show SIDM, and the sizes of IDM and IDM′.")
@click.option(
    "--limit", type=int, metavar="N", help="List entries only up to N of them.  [default: 1000]"
)
@seconds_option()
@markdown_option
@json_option
@reading_options
@cut_options
def matrix(
    path: str,
    criterion: Options,
    markdown: bool,
    as_json: bool,
    reading: Options,
    cutting: Options,
    **asked: Any,
) -> None:
    """Print the discernibility matrix, its function, and absorb it.

    \b
    Example:
      kb matrix flu.csv
      kb matrix flu.csv --simplified
    """
    from kb.reduction.matrix import matrix as make_matrix
    from kb.reduction.working import Working

    table = load_for_analysis(path, reading, cutting)
    chosen = chosen_criterion(table, criterion, cutting, exact=True) if criterion else None
    made = make_matrix(table, criterion=chosen, **given(**asked))
    if as_json:
        emit(made.to_json())
    else:
        say_working(Working(made.sections()), markdown)
