"""The commands that reason about all cases at once."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from kb.cli.common import Options, base_argument, given, json_option, seconds_option, version_option
from kb.cli.output import emit, say, say_lines
from kb.cli.reading import case_file_options
from kb.errors import OptionError
from kb.runtime.text import counted, listed

if TYPE_CHECKING:
    from kb.base import KnowledgeBase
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
@seconds_option()
@json_option
def check(path: str, as_json: bool, **options: Any) -> None:
    """Find gaps, conflicts, faults, broken assertions and useless rules.

    BASE may also be a file or folder of rules. All complete cases are covered, by proof. The exit
    status is 0 only if it is proved that nothing is wrong.

    \b
    Example: kb check clinic.kb
    """
    from kb.base import KnowledgeBase

    findings = KnowledgeBase(path).check(**given(**options))
    if as_json:
        emit(findings.to_json())
    else:
        _say_findings(findings)
    sys.exit(0 if findings.passed else 1)


@click.command()
@base_argument
@click.argument("second", metavar="V1|NEW")
@click.argument("third", metavar="[V2]", required=False)
@click.option("--cases", metavar="FILE", help="Also count the effect on the rows of a file.")
@_goal_option
@click.option("--limit", type=int, metavar="N", help="Witnesses to show.  [default: 10]")
@click.option("--exit-code", is_flag=True, help="Exit with 1 unless they are proved equivalent.")
@seconds_option()
@json_option
@case_file_options
def diff(
    path: str,
    second: str,
    third: str | None,
    as_json: bool,
    exit_code: bool,
    reading: Options,
    **options: Any,
) -> None:
    """Show what changed between versions, and for which cases.

    Give a base and two of its versions, as numbers or tags; V2 is by default the newest. Or give
    two bases, files or folders of rules. You get a proof that every complete case is answered
    alike, or cases that are not.

    \b
    Example: kb diff clinic.kb 1 2 --cases patients.csv
    Example: kb diff old/ new/ --exit-code
    """
    from kb.base import KnowledgeBase

    base, asked = KnowledgeBase(path), {**given(**options), **reading}
    if third is None and _is_path(second, base):
        result = base.diff(base, KnowledgeBase(second), **asked)
    else:
        result = base.diff(second, third, **asked)
    if as_json:
        emit(result.to_json())
    else:
        _say_edits(result)
        _say_changes(result)
        if result.cases:
            _say_effect(result.cases)
    sys.exit(1 if exit_code and not result.equivalent else 0)


def _is_path(word: str, base: "KnowledgeBase") -> bool:
    """Tell a path from a version. A version of the base goes before a file of the same name."""
    try:
        base.system(word)
    except OptionError:
        return os.path.exists(word) or os.sep in word
    return False


def _say_findings(findings: "Findings") -> None:
    for finding in findings:
        for line in finding.text.split("\n"):
            say(line)
    if findings:
        tally = listed(f"{n:,} {kind}" for kind, n in Counter(f.kind for f in findings).items())
        say(f"{counted(len(findings), 'finding')}: {tally}.", bold=True)
    else:
        say("No findings." if findings.complete else "No findings so far.", bold=True)
    for reason in dict.fromkeys(findings.cut_short.values()):
        kinds = (kind for kind, why in findings.cut_short.items() if why == reason)
        say(f"Not complete for {listed(kinds)}: {reason}.")


def _say_edits(result: "Diff") -> None:
    from kb.rules.model.rule import quote

    n_removed, n_added = (len({r.id for r in rules}) for rules in (result.removed, result.added))
    say(f"{counted(n_removed, 'rule')} removed, {n_added:,} added.", bold=True)
    for sign, rules in (("-", result.removed), ("+", result.added)):
        say_lines((f"{sign} {rule.line}" for rule in rules), len(rules), "rule")
    edits = [(f"let {quote(name)} = ", *texts) for name, *texts in result.formulas]
    edits += [("", *texts) for _, *texts in result.assertions]
    for start, *texts in edits:
        for sign, text in zip("-+", texts, strict=True):
            if text is not None:
                say(f"{sign} {start}{text}")
    for word, settings in (("policy", result.policies), ("attribute", result.declarations)):
        for name, before, after in settings:
            say(f"{word} {name}: {before or 'undeclared'} -> {after or 'undeclared'}")


def _say_changes(result: "Diff") -> None:
    from kb.rules.proofs.findings import case_text

    say()
    if result.equivalent:
        say("Proved equivalent: every complete case gets the same answer.", bold=True)
    elif result.changes:
        say("The answers differ, for example:", bold=True)
    else:
        say("No difference was found, but equivalence is not proved.", bold=True)
    for change in result.changes:
        say(change)
        if change.witness:
            say(f"  {case_text(change.witness)}")
    if result.cut_short:
        say(f"Not complete: {result.cut_short}.")


def _say_effect(effect: "Effect") -> None:
    def lines() -> Iterator[str]:
        for group in effect.groups:
            rows = [str(each.row) for each in effect.rows if each.shift == group.shift][:8]
            noun = "row" if group.count == 1 else "rows"
            more = [f"{group.count - len(rows):,} more"] if group.count > len(rows) else []
            where = f" ({noun} {listed(rows + more)})" if rows else ""
            yield f"{group}: {counted(group.count, 'case')}{where}"

    say()
    say(f"Changed: {effect.changed:,} of {counted(effect.count, 'case')}.", bold=True)
    say_lines(lines(), len(effect.groups), "group")
