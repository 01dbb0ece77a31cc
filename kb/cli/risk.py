"""The command `risk`."""

from typing import Any

import click

from kb.cli.analysis import say_region
from kb.cli.common import Options, attributes_option, json_option
from kb.cli.cutting import cut_options, load_for_analysis
from kb.cli.output import emit, note, say
from kb.cli.reading import reading_options
from kb.runtime.text import counted


@click.command()
@click.argument("path", metavar="TABLE")
@click.option(
    "--similarity",
    type=float,
    metavar="λ",
    help="How similar intervals must be: above 0, up to 1.  [default: 1, equal]",
)
@click.option(
    "--losses",
    metavar="PP,BP,NP,PN,BN,NN",
    help="The prices of accepting, deferring and rejecting a right class, then a wrong one.",
)
@attributes_option()
@json_option
@reading_options
@cut_options
def risk(path: str, as_json: bool, reading: Options, cutting: Options, **asked: Any) -> None:
    """Price the decisions: accept, defer or reject each object.

    Each object takes its cheapest action, given p, the largest share that one class has of the
    objects similar to it. The risk is the sum of their expected losses.

    \b
    Example:
      kb risk windows.csv --similarity 0.5 --losses 0,2,6,8,3,0
    """
    from kb.reduction.risk.regions import risk as assess
    from kb.reduction.risk.working import rounded, thresholds

    found = assess(load_for_analysis(path, reading, cutting), **asked)
    if as_json:
        emit(found.to_json())
        return
    say("\n".join(thresholds(found.losses)))
    for action, objects in found.regions.items():
        say_region(action, objects)
    say(f"risk      {rounded(found.risk)} (significance {rounded(found.significance)})")
    if found.alone:
        note(f"{counted(found.alone, 'object')} similar to no other, and so counted as certain")
