"""The command that runs cases with expected answers."""

import sys
from typing import Any

import click

from kb.cli.common import Options, base_argument, goal_option, json_option, version_option
from kb.cli.output import emit, say, say_lines
from kb.cli.reading import case_file_options
from kb.runtime.text import counted

# Below failures, no more of the rules that no case fired are listed than this.
_UNFIRED_SHOWN = 5


@click.command()
@base_argument
@click.argument("cases")
@click.option("--junit", metavar="FILE", help="Also write the result as JUnit XML.")
@goal_option
@version_option
@json_option
@case_file_options
def test(path: str, cases: str, as_json: bool, reading: Options, **options: Any) -> None:
    """Run cases that have expected answers; exit 1 on a difference.

    The goal's column holds the expected value, several joined by ; or |, or nothing for no
    decision. A column `status` may name the expected status. Failures come first, and then the
    rules that no case fired.

    \b
    Example: kb test loans.kb loan/tests.csv
    """
    from kb.base import KnowledgeBase

    trial = KnowledgeBase(path).test(cases, **options, **reading)
    if as_json:
        emit(trial.to_json())
    else:
        if trial.differences:
            lines = (each.text(with_goal=len(trial.goals) > 1) for each in trial.differences)
            say_lines(lines, len(trial.differences), "difference")
            say()
        if trial.unfired:
            say("No case fired:")
            shown = trial.unfired if trial.ok else trial.unfired[:_UNFIRED_SHOWN]
            say_lines((f"  {rule.id}: {rule.text}" for rule in shown), len(shown), "rule")
            if n_more := len(trial.unfired) - len(shown):
                say(f"  and {counted(n_more, 'more rule')}")
            say()
        say(trial.summary)
    if not trial.ok:
        sys.exit(1)
