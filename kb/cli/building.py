"""The commands that make a new version of a base."""

from typing import TYPE_CHECKING, Any

import click

from kb.cli.common import base_argument, entry_options, json_option, worker_options
from kb.cli.cutting import cut_options
from kb.cli.induction import induction_options
from kb.cli.output import emit, note, say
from kb.cli.reading import load_table, reading_options
from kb.runtime.text import counted

if TYPE_CHECKING:
    from kb.storage.history import Version


@click.command()
@base_argument
@click.argument("table_path", metavar="TABLE")
@click.option("--append", is_flag=True, help="Add the rows to the stored table, and learn again.")
@induction_options
@entry_options
@json_option
@cut_options
@reading_options
@worker_options
def learn(
    path: str,
    table_path: str,
    induction: dict[str, Any],
    as_json: bool,
    reading: dict[str, Any],
    workers: dict[str, Any],
    **options: Any,
) -> None:
    """Store a table and its rules as a new version.

    Creates BASE if need be, and replaces an earlier table of the same decision.

    \b
    Example: kb learn clinic.kb flu.csv -m "first survey"
    """
    from kb.base import KnowledgeBase

    base = KnowledgeBase(path)
    table = load_table(table_path, reading)
    version = base.learn(table, **options, **induction, **workers)
    for text in (each for each in version.notes if each not in table.notes):
        note(text)
    cut = "" if version.complete else " (not complete: see --limit and --seconds)"
    report(path, version, as_json, f"{counted(version.rules, 'rule')} from {table_path}{cut}")


@click.command()
@base_argument
@click.argument("file")
@entry_options
@json_option
def add(path: str, file: str, as_json: bool, **entry: Any) -> None:
    """Add written rules: the rule language, DMN or exported JSON.

    Creates BASE if need be. A file of the same name replaces its earlier rules.

    \b
    Example: kb add clinic.kb advice.rules
    """
    from kb.base import KnowledgeBase

    version = KnowledgeBase(path).add(file, **entry)
    for text in version.notes:
        note(text)
    report(path, version, as_json, f"{counted(version.rules, 'rule')} from {file}")


@click.command()
@base_argument
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@entry_options
@json_option
def remove(path: str, names: tuple[str, ...], as_json: bool, **entry: Any) -> None:
    """Take out a file of rules, a learned decision, or single rules.

    Earlier versions keep them.

    \b
    Example: kb remove clinic.kb advice.rules r4
    """
    from kb.base import KnowledgeBase

    version = KnowledgeBase(path).remove(*names, **entry)
    report(path, version, as_json, f"removed {version.source}")


def report(path: str, version: "Version", as_json: bool, what: str) -> None:
    """Tell of a new version."""
    if as_json:
        emit(version.to_json())
    else:
        say(f"{path}, version {version.version}: {what}")
