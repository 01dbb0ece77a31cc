"""`kb erase`: take a person's row or records out of a base."""

import sys
from typing import Any

import click

from kb.cli.common import author_option, base_argument, json_option
from kb.cli.output import emit, note, say
from kb.runtime.text import listed


@click.command()
@base_argument
@click.option("--object", metavar="X", help="The row with this id, or else this number.")
@click.option("--case-id", metavar="X", help="The recorded decisions with this key.")
@click.option("--before", metavar="DATE", help="The decisions recorded before this day (UTC).")
@click.option("--ids", is_flag=True, help="The column that names objects; their rows stay.")
@click.option("--goal", metavar="NAME", help="Only in the table and records of this decision.")
@click.option(
    "--version", metavar="N|TAG", help="Where a row's number counts.  [default: the newest]"
)
@click.option("--yes", is_flag=True, help="Do not ask, even at a terminal.")
@click.option("-m", "--message", default="", help="Why. It is kept, so name nobody.")
@author_option
@json_option
def erase(path: str, yes: bool, as_json: bool, **options: Any) -> None:
    """Take a row out of every version, or records out of the log, for good.

    Rules stay until they are learned again. The chain keeps that there was an erasure, never of
    whom, and an earlier head still verifies.

    \b
    Example: kb erase clinic.kb --case-id P-1041 -m "request of 3 March"
    """
    from kb.base import KnowledgeBase

    base = KnowledgeBase(path)
    if not yes and sys.stdin.isatty() and sys.stderr.isatty():
        click.confirm(f"Erase from {path}? This cannot be undone.", abort=True, err=True)
    erasure = base.erase(**options)
    if as_json:
        emit(erasure.to_json())
    else:
        number = f", erasure {erasure.erasure}" if erasure.erasure else ""
        say(f"{path}{number}: erased {erasure.summary}")
        if erasure.rules:
            say(f"These rules rest on it until you learn again: {listed(erasure.rules, most=20)}.")
    note(*erasure.notes)
