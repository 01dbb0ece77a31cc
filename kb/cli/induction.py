"""The options that say how rules are induced."""

import functools
from typing import Any

import click

from kb.cli.common import Command, attributes_option, given, limit_option, seconds_option, stacked

_OPTIONS = {
    "method": click.option(
        "--method",
        type=click.Choice(["cover", "minimal", "possible", "weighted"]),
        help="Few minimal rules that match every row, all of them, all possible rules, or few "
        "scored rules for noisy data.  [default: cover]",
    ),
    "attributes": attributes_option,
    "min_support": click.option(
        "--min-support", type=int, metavar="N", help="Only rules that N rows or more support."
    ),
    "max_length": click.option(
        "--max-length", type=int, metavar="K", help="Only rules that test at most K attributes."
    ),
    "conclusion": click.option("--conclusion", metavar="V", help="Only rules that conclude V."),
    "precision": click.option(
        "--precision", type=float, metavar="P", help="Let cover accept rules that are this certain."
    ),
    "max_rules": click.option(
        "--max-rules", type=int, metavar="N", help="The most weighted rules.  [default: 60]"
    ),
    "criterion": click.option(
        "--criterion", type=click.Choice(["risk"]), help="Learn a least-risk decision."
    ),
    "similarity": click.option(
        "--similarity", type=float, metavar="L", help="The least similarity of like intervals."
    ),
    "losses": click.option(
        "--losses", metavar="PP,BP,NP,PN,BN,NN", help="The prices of accept, defer and reject."
    ),
    "limit": limit_option,
    "seconds": seconds_option,
}


def induction_options(command: Command) -> Command:
    """Add the options of `induce`; the command gets `induction`, those that the user set."""

    @stacked(*_OPTIONS.values())
    @functools.wraps(command)
    def run(**others: Any) -> None:
        command(induction=given(**{name: others.pop(name) for name in _OPTIONS}), **others)

    return run
