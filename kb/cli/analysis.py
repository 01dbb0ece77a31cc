"""The commands `describe`, `approximate` and `matrix`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from kb.cli.common import attributes_option, given, json_option, names, seconds_option, stacked
from kb.cli.cutting import cut_options, load_cut_table
from kb.cli.output import SHOWN_ON_A_TERMINAL, emit, note, say, say_table
from kb.cli.reading import reading_options
from kb.cli.risk import similarity_option
from kb.runtime.text import counted, listed

if TYPE_CHECKING:
    from kb.reduction.description import Description, Profile
    from kb.reduction.working import Working

Options = Mapping[str, Any]

# The significance by each other measure equals that by one of these.
_SHOWN_MEASURES = ("dependency", "shannon", "liang", "metric", "consistency", "support")
_MAX_OBJECTS = 200

precision_option = click.option(
    "--precision", metavar="β", help="The share of a block that is enough: above 0.5, up to 1."
)
criterion_options = stacked(
    click.option(
        "--criterion",
        metavar="NAME",
        help="What to keep: absolute, discernibility, liang, granulation, shannon, metric, "
        "generalized, positive, vprs, vprs-lower or risk.  [default: generalized]",
    ),
    precision_option,
)
markdown_option = click.option("--markdown", is_flag=True, help="Print the working as Markdown.")


def say_working(working: "Working", markdown: bool) -> None:
    say(working.markdown() if markdown else working.text())


@click.command()
@click.argument("path", metavar="TABLE")
@attributes_option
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
    from kb.reduction.description import describe as describe_table

    table = load_cut_table(path, reading, cutting)
    about = describe_table(table, attributes=attributes)
    for text in about.notes[len(table.notes) :]:
        note(text)
    if as_json:
        emit(about.to_json())
        return
    _say_counts(about)
    shown = about.significance[:SHOWN_ON_A_TERMINAL]
    if about.measures:
        say()
        say_table(("measure", "value"), about.measures.items())
    if shown:
        say()
        say_table(
            ("attribute", "kind", "values", "missing"),
            [(p.name, _kind(p), p.values, p.missing) for p in shown],
        )
    _say_significance("Inner significance: what is lost without it", about, "inner")
    _say_significance("Outer significance: what is gained by adding it", about, "outer")
    if len(about.attributes) == len(about.conditions):
        _say_significance("Outer significance: what it gains on its own", about, "alone")
    if len(shown) < len(about.significance):
        note(f"each table shows {len(shown)} of the attributes; --json has all")


def _say_counts(about: "Description") -> None:
    say(
        f"{counted(about.objects, 'object')}, {counted(len(about.conditions), 'condition')}, "
        f"{counted(about.missing, 'missing cell')}"
    )
    if about.decision is not None:
        classes = (f"{name} ({size:,})" for name, size in about.classes.items())
        say(f"decision {about.decision}: {listed(classes, most=8)}")
    else:
        say("no decision: an information system")
    if len(about.attributes) < len(about.conditions):
        say(f"measured over {listed(about.attributes, most=8) or 'no attribute'}")
    state = ""
    if about.positive is not None:
        state = "; consistent"
        if outside := about.objects - about.positive:
            state = f"; inconsistent: {counted(outside, 'object')} outside the positive region"
    say(counted(about.granules, "granule") + state)


def _kind(profile: "Profile") -> str:
    return profile.kind + (f", {counted(profile.ranges, 'range')}" if profile.ranges else "")


def _say_significance(title: str, about: "Description", which: str) -> None:
    measures = [m for m in _SHOWN_MEASURES if m in about.measures] or list(about.measures)
    gains = [(p.name, getattr(p, which)) for p in about.significance if getattr(p, which)]
    if len(gains) > SHOWN_ON_A_TERMINAL:
        rank = "shannon" if "shannon" in measures else measures[0]
        gains.sort(key=lambda pair: -pair[1][rank])
        title += f" (highest first, by {rank})"
    if gains:
        say(f"\n{title}", bold=True)
        rows = [(name, *(gain[m] for m in measures)) for name, gain in gains]
        say_table(("attribute", *measures), rows[:SHOWN_ON_A_TERMINAL])


@click.command()
@click.argument("path", metavar="TABLE")
@click.option("--class", "class_", metavar="VALUE", help="Approximate this class.")
@click.option(
    "--objects", metavar="1,2", callback=names, help="Approximate these objects: numbers, or ids."
)
@attributes_option
@precision_option
@similarity_option
@json_option
@reading_options
@cut_options
def approximate(path: str, as_json: bool, reading: Options, cutting: Options, **asked: Any) -> None:
    """Find the objects that surely, or possibly, belong to a set.

    \b
    Example:
      kb approximate flu.csv --class yes
      kb approximate flu.csv --objects 3,4,5,6 --attributes temperature
    """
    from kb.reduction.approximations import approximate as approximate_set

    method = None if asked["similarity"] is None else "risk"
    regions = approximate_set(load_cut_table(path, reading, cutting, method), **given(**asked))
    if as_json:
        emit(regions.to_json())
        return
    for name in ("lower", "upper", "boundary", "negative"):
        say_region(name, getattr(regions, name))
    ratio = f"{len(regions.lower):,} of {len(regions.upper):,}"
    say(f"accuracy  {regions.accuracy:.6g} ({ratio}; {'exact' if regions.exact else 'rough'})")
    if max(len(regions.upper), len(regions.negative)) > _MAX_OBJECTS + 1:
        note("--json lists every object")


def say_region(name: str, objects: Sequence[object]) -> None:
    from textwrap import fill

    from kb.reduction.working import WIDTH, braces

    members = braces(objects, most=_MAX_OBJECTS)
    say(fill(members, WIDTH, initial_indent=f"{name:10}", subsequent_indent=" " * 11))


@click.command()
@click.argument("path", metavar="TABLE")
@criterion_options
@click.option("--simplified", is_flag=True, help="Show SIDM, and the sizes of IDM and IDM′.")
@click.option(
    "--limit", type=int, metavar="N", help="List entries only up to N of them.  [default: 1000]"
)
@seconds_option
@markdown_option
@json_option
@reading_options
@cut_options
def matrix(
    path: str, markdown: bool, as_json: bool, reading: Options, cutting: Options, **asked: Any
) -> None:
    """Print the discernibility matrix, its function, and absorb it.

    \b
    Example:
      kb matrix flu.csv
      kb matrix flu.csv --simplified
    """
    from kb.reduction.matrix import matrix as make_matrix
    from kb.reduction.working import Working

    made = make_matrix(load_cut_table(path, reading, cutting), **given(**asked))
    if as_json:
        emit(made.to_json())
    else:
        say_working(Working(made.sections()), markdown)
