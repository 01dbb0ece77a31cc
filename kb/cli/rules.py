"""`kb rules`: derive the rules of a table, or list those of a base."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kb.cli.common import given, goal_option, json_option, version_option, worker_options
from kb.cli.cutting import cut_options, load_cut_table
from kb.cli.induction import induction_options
from kb.cli.output import emit, note, say, say_lines
from kb.cli.reading import reading_options
from kb.text import counted

if TYPE_CHECKING:
    from kb.rules.ruleset import RuleSet

_FILTERS = {"min_support", "max_length", "conclusion", "limit"}


@click.command()
@click.argument("path", metavar="TABLE|BASE")
@induction_options
@click.option("--count", is_flag=True, help="Only count the rules.")
@click.option("--join", is_flag=True, help='Join rules with one conclusion by "or".')
@click.option("--steps", is_flag=True, help="Show the working, object by object.")
@click.option("--markdown", is_flag=True, help="Write the working as Markdown.")
@click.option("--output", metavar="FILE", help="Write the rules to a file as they are found.")
@goal_option
@version_option
@json_option
@cut_options
@reading_options
@worker_options
def rules(
    path: str,
    induction: dict[str, Any],
    count: bool,
    join: bool,
    steps: bool,
    markdown: bool,
    output: str | None,
    goal: str | None,
    version: str | None,
    as_json: bool,
    cutting: dict[str, Any],
    reading: dict[str, Any],
    workers: dict[str, Any],
) -> None:
    """Derive the rules of a table, or list those of a base.

    The text is the rule language, so `kb add` takes it back.

    \b
    Example: kb rules flu.csv --method minimal
    """
    from kb.files import replacing

    with ExitStack() as stack:
        write = None
        if output:
            draft = stack.enter_context(replacing(output, inputs=[path]))
            stream = stack.enter_context(draft.open("w", encoding="utf-8", newline="\n"))

            def write(some: "RuleSet") -> None:
                lines = _lines(some, join, declared=stream.tell() > 0)
                stream.writelines(f"{line}\n" for line in lines)

        if _is_base(path):
            if steps or markdown or cutting or reading or induction.keys() - _FILTERS:
                raise click.UsageError(
                    "a base's rules can only be listed and filtered; give a table"
                )
            found = _stored(path, goal, version, induction)
            if write:
                write(found)
        else:
            from kb.rules.induction import induce

            if given(goal=goal, version=version):
                raise click.UsageError(
                    "--goal and --version go with a base; a table takes --decision"
                )
            table = load_cut_table(path, reading, cutting, induction.get("method"))
            found = induce(table, each=write or (len if count else None), **induction, **workers)
    listing = not (count or output)
    working = None
    if steps or markdown:
        from kb.rules.steps import rule_steps

        working = rule_steps(found)
    if as_json:
        emit(found.to_json(listing=listing) | ({"steps": working.to_json()} if working else {}))
    elif working:
        say(working.markdown() if markdown else working.text())
    elif listing:
        say_rules(found, join=join)
    else:
        say(summary(found) + (f", written to {output}" if output else ""))
    for text in found.advice:
        note(text)


def say_rules(found: "RuleSet", *, join: bool = False) -> None:
    """Print rules in the rule language, under a comment that counts them."""
    say(f"# {summary(found)}")
    say_lines(_lines(found, join), 0 if join else len(found), "rule")


def summary(found: "RuleSet") -> str:
    cut = "" if found.complete else " (not complete: see --limit and --seconds)"
    return counted(found.n_found, "rule") + cut


def _lines(found: "RuleSet", join: bool, *, declared: bool = False) -> Iterator[str]:
    from kb.rules.listing import joined_lines

    lines = joined_lines(found) if join else (rule.line for rule in found)
    return chain(() if declared else found.declarations(), lines)


def _is_base(path: str) -> bool:
    if path.lower().endswith(".kb"):
        return True
    try:
        with Path(path).open("rb") as stream:
            return Path(path).is_file() and stream.read(16) == b"SQLite format 3\0"
    except OSError:  # the table reader words the error
        return False


def _stored(path: str, goal: str | None, version: str | None, filters: dict[str, Any]) -> "RuleSet":
    from kb.base import KnowledgeBase

    return KnowledgeBase(path).rules(goal=goal, version=version).where(**filters)
