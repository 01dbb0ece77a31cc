"""`kb rules`: derive the rules of a table, or list those of a base."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kb.cli.building import choice_lines
from kb.cli.common import (
    Options,
    goal_option,
    is_base,
    json_option,
    markdown_option,
    version_option,
    worker_options,
)
from kb.cli.cutting import cut_options
from kb.cli.output import emit, emit_list, note, say, say_lines, say_working
from kb.cli.reading import load_table, reading_options
from kb.cli.registries import induction_options

if TYPE_CHECKING:
    from kb.rules.model.ruleset import RuleSet

Sink = Callable[["RuleSet"], object]

_FILTERS = {"min_support", "max_length", "conclusion", "limit"}


@click.command()
@click.argument("path", metavar="TABLE|BASE")
@induction_options
@click.option("--count", is_flag=True, help="Only count the rules.")
@click.option("--join", is_flag=True, help='Join rules with one conclusion by "or".')
@click.option("--steps", is_flag=True, help="Show the working, granule by granule.")
@markdown_option
@click.option("--output", metavar="FILE", help="Write the rules to a file as they are found.")
@goal_option
@version_option
@json_option
@cut_options
@reading_options
@worker_options
def rules(
    path: str,
    count: bool,
    join: bool,
    steps: bool,
    markdown: bool,
    output: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Derive the rules of a table, or list those of a base.

    The text is the rule language, so `kb add` takes it back.

    \b
    Example: kb rules flu.csv --method minimal
    """
    from kb.exchange.rule_text import rule_writer
    from kb.rules.induction.methods import advice
    from kb.rules.induction.working import rule_steps
    from kb.rules.model.printing import summary

    if (steps or markdown) and (count or output):
        raise click.UsageError(
            "--steps shows the rules, so it does not go with --count or --output"
        )
    find = _stored if is_base(path, options["reading"]) else _induced
    if output:
        with rule_writer(output, join=join, inputs=[path, *Path(path).rglob("*")]) as write:
            found = find(path, write, **options)
    else:
        found = find(path, len if count else None, **options)
    working = rule_steps(found) if steps or markdown else None
    if working and as_json:
        emit(found.to_json() | {"steps": working.to_json()})
    elif working:
        say_working(working, markdown)
    elif not (count or output):
        say_rules(found, as_json=as_json, join=join)
    elif as_json:
        emit(found.to_json(listing=False))
    else:
        say(summary(found) + (f", written to {output}" if output else ""))
    note(*advice(found))


def say_rules(found: "RuleSet", *, as_json: bool, join: bool = False) -> None:
    """Print rules in the rule language, under a comment that counts them."""
    from kb.exchange.rule_text import rule_lines
    from kb.rules.model.printing import summary

    if as_json:
        emit_list("rules", (rule.to_json() for rule in found), **found.to_json(listing=False))
        return
    say(f"# {summary(found)}")
    for line in found.declarations():
        say(line)
    say_lines(rule_lines(found, join=join), None if join else len(found), "rule")
    if not found.complete:
        note("the search was cut short; see --limit and --seconds")


def _induced(
    path: str,
    each: Sink | None,
    induction: Options,
    goal: str | None,
    version: str | None,
    **how: Options,
) -> "RuleSet":
    from kb.rules.induction.methods import induce

    if goal or version:
        raise click.UsageError("--goal and --version go with a base; a table takes --decision")
    table = load_table(path, how["reading"])
    found = induce(table, cutting=how["cutting"], each=each, **induction, **how["workers"])
    assert found.origin
    choice = choice_lines(found.origin.options)
    note(*found.origin.table().notes[len(table.notes) :], *choice)
    return found


def _stored(
    path: str,
    each: Sink | None,
    induction: Options,
    goal: str | None,
    version: str | None,
    **how: Options,
) -> "RuleSet":
    from kb.base import KnowledgeBase

    if how["cutting"] or how["reading"] or induction.keys() - _FILTERS:
        raise click.UsageError("the rules of a base can only be listed and filtered; give a table")
    found = KnowledgeBase(path).rules(goal=goal, version=version).where(**induction)
    if each:
        each(found)
    return found
