"""The command that runs cases with expected answers."""

import sys
from typing import Any

import click

from kb.cli.common import base_argument, goal_option, json_option, version_option
from kb.cli.output import emit, say, say_lines
from kb.cli.reading import case_file_options


@click.command()
@base_argument
@click.argument("cases")
@goal_option
@version_option
@json_option
@case_file_options
def test(path: str, cases: str, as_json: bool, reading: dict[str, Any], **options: Any) -> None:
    """Run cases that have expected answers; exit 1 on a difference.

    The goal's column holds the expected value, several joined by ; or |, or nothing for no
    decision. A column `status` may name the expected status. Rules that no case fired are listed.

    \b
    Example: kb test loans.kb loan/tests.csv
    """
    from kb.base import KnowledgeBase

    trial = KnowledgeBase(path).test(cases, **options, **reading)
    if as_json:
        emit(trial.to_json())
    else:
        if trial.differences:
            say_lines(map(str, trial.differences), len(trial.differences), "difference")
            say()
        if trial.unfired:
            say("No case fired:")
            say_lines((f"  {r.id}: {r.text}" for r in trial.unfired), len(trial.unfired), "rule")
            say()
        say(trial.summary)
    if not trial.ok:
        sys.exit(1)
