"""The commands that reason about all cases at once."""

import shlex
import sys
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from kb.cli.common import base_argument, given, json_option, seconds_option, version_option
from kb.cli.output import emit, say, say_lines
from kb.cli.reading import case_file_options
from kb.runtime.text import counted, listed

if TYPE_CHECKING:
    from kb.rules.inference.decision import Values
    from kb.rules.inference.policies import Verdict
    from kb.rules.proofs.checking import Findings
    from kb.rules.proofs.diffing import Diff, Effect

_goal_option = click.option(
    "--goal", metavar="NAME", help="Only this decision.  [default: all final ones]"
)


@click.command()
@base_argument
@_goal_option
@version_option
@click.option("--limit", type=int, metavar="N", help="Findings of each kind.  [default: 20]")
@seconds_option
@json_option
def check(path: str, as_json: bool, **options: Any) -> None:
    """Find gaps, conflicts, and rules that are useless or wrong.

    All complete cases are covered, by proof. The exit status is 1 if something is found.

    \b
    Example: kb check clinic.kb
    """
    from kb.base import KnowledgeBase

    findings = KnowledgeBase(path).check(**given(**options))
    if as_json:
        emit(findings.to_json())
    else:
        _say_findings(findings)
    sys.exit(1 if findings else 0)


@click.command()
@base_argument
@click.argument("before", metavar="V1")
@click.argument("after", metavar="[V2]", required=False)
@click.option("--cases", metavar="FILE", help="Also count the effect on the rows of a file.")
@_goal_option
@click.option("--limit", type=int, metavar="N", help="Witnesses to show.  [default: 10]")
@seconds_option
@json_option
@case_file_options
def diff(path: str, as_json: bool, reading: dict[str, Any], **options: Any) -> None:
    """Show what changed between versions, and for which cases.

    V1 and V2 are numbers or tags; V2 is by default the newest. You get a proof that every complete
    case is answered alike, or cases that are not.

    \b
    Example: kb diff clinic.kb 1 2 --cases patients.csv
    """
    from kb.base import KnowledgeBase

    if reading and not options["cases"]:
        raise click.UsageError("the reading options go with --cases")
    result = KnowledgeBase(path).diff(**given(**options), **reading)
    if as_json:
        emit(result.to_json())
        return
    _say_edits(result)
    _say_changes(result)
    if result.cases:
        _say_effect(result.cases)


def _say_findings(findings: "Findings") -> None:
    for flaw in findings:
        say(flaw)
        if flaw.witness:
            say(f"  {_case(flaw.witness)}")
    if findings:
        tally = listed(f"{n:,} {kind}" for kind, n in Counter(f.kind for f in findings).items())
        say(f"{counted(len(findings), 'finding')}: {tally}.", bold=True)
    else:
        say("No findings." if findings.complete else "No findings so far.", bold=True)
    for reason in dict.fromkeys(findings.cut_short.values()):
        kinds = (kind for kind, why in findings.cut_short.items() if why == reason)
        say(f"Not complete for {listed(kinds)}: {reason}.")


def _say_edits(result: "Diff") -> None:
    n_removed, n_added = (len({r.id for r in rules}) for rules in (result.removed, result.added))
    say(f"{counted(n_removed, 'rule')} removed, {n_added:,} added.", bold=True)
    for sign, rules in (("-", result.removed), ("+", result.added)):
        say_lines((f"{sign} {rule.line}" for rule in rules), len(rules), "rule")
    for word, settings in (("policy", result.policies), ("attribute", result.declarations)):
        for name, before, after in settings:
            say(f"{word} {name}: {before or 'undeclared'} -> {after or 'undeclared'}")


def _say_changes(result: "Diff") -> None:
    say()
    if result.equivalent:
        say("Proved equivalent: every complete case gets the same answer.", bold=True)
    elif result.changes:
        say("The answers differ, for example:", bold=True)
    else:
        say("No difference was found, but equivalence is not proved.", bold=True)
    for change in result.changes:
        say(_shift(change.goal, change.before, change.after))
        if change.witness:
            say(f"  {_case(change.witness)}")
    if result.cut_short:
        say(f"Not complete: {result.cut_short}.")


def _say_effect(effect: "Effect") -> None:
    def lines() -> Iterator[str]:
        for move, count in effect.groups:
            rows = [row for row, each in effect.rows if each == move][:8]
            shown = listed([*rows, *[f"{count - len(rows):,} more"] * (count > len(rows))])
            where = f" ({'row' if count == 1 else 'rows'} {shown})" if rows else ""
            yield f"{_shift(*move)}: {counted(count, 'case')}{where}"

    say()
    say(f"Changed: {effect.changed:,} of {counted(effect.count, 'case')}.", bold=True)
    say_lines(lines(), len(effect.groups), "group")


def _shift(goal: str, *verdicts: "Verdict") -> str:
    def words(verdict: "Verdict") -> str:
        values = ", ".join(verdict.decisions)
        if verdict.status == "decided":
            return values
        return f"{verdict.status} ({values})" if values else verdict.status

    return f"{goal}: {' -> '.join(map(words, verdicts))}"


def _case(case: "Values") -> str:
    """Write a case as the arguments of `kb classify`."""
    from kb.values.attribute import write_value

    return shlex.join(f"{name}={write_value(value)}" for name, value in case.items())
