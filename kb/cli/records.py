"""The commands for recorded decisions, and the check that none was changed."""

import shlex
import sys
from collections.abc import Mapping
from typing import Any

import click

from kb.cli.common import base_argument, case_argument, given, json_option, stacked
from kb.cli.output import emit, emit_list, note, say, say_counted, say_lines
from kb.runtime.text import counted, listed

_filters = stacked(
    click.option("--case-id", metavar="X", help="Only the case with this key."),
    click.option("--goal", metavar="NAME", help="Only answers for this decision."),
    click.option("--status", metavar="STATUS", help="Only answers with this status."),
    click.option("--decision", metavar="V", help="Only answers that gave this value."),
    click.option("--since", metavar="DATE", help="From this day or time (UTC)."),
    click.option("--until", metavar="DATE", help="Up to and including this day or time (UTC)."),
)


@click.command()
@base_argument
@case_argument
@_filters
@click.option("--version", metavar="N|TAG", help="Only answers that this version gave.")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the first N.")
@json_option
def decisions(path: str, as_json: bool, **filters: Any) -> None:
    """List recorded decisions; with name=value, those of such cases.

    \b
    Example: kb decisions clinic.kb --since 2027-03-01 --decision yes
    """
    from kb.base import KnowledgeBase

    found = KnowledgeBase(path).iter_decisions(**given(**filters))
    if as_json:
        emit_list("records", (each.to_json() for each in found), counted_as="count")
        return
    entries = (
        f"record {each.record}{_key(each.case_id)}, {each.created}, version {each.version}: "
        f"{each.answer['goal']} {_answer(each.answer['status'], each.answer['decisions'])}\n"
        f"  {_case(each.case)}"
        for each in found
    )
    say_counted(entries, "recorded decision")


@click.command()
@base_argument
@click.option("--version", metavar="N|TAG", help="The version to ask.  [default: the newest]")
@_filters
@json_option
def replay(path: str, as_json: bool, **options: Any) -> None:
    """Run recorded cases again, and tell which answers change.

    \b
    Example: kb replay clinic.kb --version 2
    """
    from kb.base import KnowledgeBase

    result = KnowledgeBase(path).replay(**given(**options))
    if as_json:
        emit(result.to_json())
        return
    replayed = counted(result.replayed, "recorded decision")
    say(f"Version {result.version} changes {result.changed:,} of {replayed}.")
    lines = (
        f"record {each['record']}{_key(each.get('case_id'))}: {each['goal']} "
        f"{_answer(each['before_status'], each['before'])}, "
        f"now {_answer(each['after_status'], each['after'])}\n  {_case(each['case'])}"
        for each in result.changes
    )
    say_lines(lines, len(result.changes), "record")
    if result.changed > len(result.changes):
        say(f"Only the first {len(result.changes):,} are listed.")


@click.command()
@base_argument
@click.option("--head", metavar="HASH", help="A head hash that you kept; it must be in the chain.")
@json_option
def verify(path: str, head: str | None, as_json: bool) -> None:
    """Check that no version or recorded decision was altered.

    Keep the head hash elsewhere: with it, --head also finds a history that was cut or rewritten.

    \b
    Example: kb verify clinic.kb
    """
    from kb.base import KnowledgeBase

    result = KnowledgeBase(path).verify(head)
    if as_json:
        emit(result.to_json())
    elif result.ok:
        held = counted(result.n_versions, "version"), counted(result.n_records, "recorded decision")
        say(f"{path} is intact: {listed(held)}.")
        for each in result.erasures:
            why = f" ({each.message})" if each.message else ""
            say(f"erasure {each.erasure}, {each.created}, by {each.author}: {each.summary}{why}")
        say(f"head {result.head}")
    else:
        say("\n  ".join([f"{path} was altered:", *result.problems]))
    note(*result.notes)
    sys.exit(0 if result.ok else 1)


def _answer(status: str, values: list[str]) -> str:
    return f"= {listed(values)}" if status == "decided" else f"{status} {', '.join(values)}".strip()


def _case(case: Mapping[str, Any]) -> str:
    """Write a case as the arguments of `kb classify`."""
    from kb.values.attribute import write_value
    from kb.values.structured import feel_text

    return shlex.join(
        f"{name}={feel_text(value) if isinstance(value, dict) else write_value(value)}"
        for name, value in case.items()
    )


def _key(case_id: str | None) -> str:
    return "" if case_id is None else f" ({case_id})"
