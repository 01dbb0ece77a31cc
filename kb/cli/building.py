"""The commands that make a new version of a base."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import click

from kb.cli.common import Options, base_argument, entry_options, json_option, worker_options
from kb.cli.cutting import cut_options
from kb.cli.output import emit, note, say
from kb.cli.reading import load_table, reading_options
from kb.cli.registries import induction_options
from kb.runtime.text import counted, listed

if TYPE_CHECKING:
    from kb.storage.history import Version
    from kb.tables.options import TableOptions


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
    induction: Options,
    as_json: bool,
    reading: "TableOptions",
    workers: Options,
    **options: Any,
) -> None:
    """Store a table and its rules as a new version.

    Creates BASE if need be, and replaces an earlier table of the same decision.

    \b
    Example: kb learn clinic.kb flu.csv -m "first survey"
    """
    from kb.base import KnowledgeBase

    base = KnowledgeBase(path)
    if options["append"]:
        told: Collection[str] = ()
        version = base.learn(table_path, reading=reading, **options, **induction, **workers)
    else:
        table = load_table(table_path, reading)
        told, version = table.notes, base.learn(table, **options, **induction, **workers)
    cut = "" if version.complete else " (not complete: see --limit and --seconds)"
    what = f"{counted(version.rules, 'rule')} from {version.source}{cut}"
    say_version(path, version, as_json, what, told)
    for line in () if as_json else choice_lines(version.options):
        say(line)


@click.command()
@base_argument
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--replace", is_flag=True, help="Replace a file of this name from another folder.")
@entry_options
@json_option
def add(path: str, files: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Add written rules: the rule language, tables, DMN or exported JSON.

    Creates BASE if need be, and makes one version. A file replaces the rules that it gave before.
    A folder is mirrored: the rules of a file that is no longer in it go.

    \b
    Example: kb add clinic.kb advice.rules
    """
    from kb.base import KnowledgeBase

    version = KnowledgeBase(path).add(*files, **options)
    say_version(
        path, version, as_json, f"{counted(version.rules, 'rule')} from {listed(files, most=5)}"
    )


@click.command()
@base_argument
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.option("--undo", is_flag=True, help="Bring back single rules that were removed.")
@entry_options
@json_option
def remove(path: str, names: tuple[str, ...], undo: bool, as_json: bool, **entry: Any) -> None:
    """Take out a file of rules, a learned decision, or single rules.

    Earlier versions keep them. A learned rule stays out when its table is learned again.

    \b
    Example: kb remove clinic.kb advice.rules r4
    """
    from kb.base import KnowledgeBase

    version = KnowledgeBase(path).remove(*names, undo=undo, **entry)
    say_version(path, version, as_json, f"{'restored' if undo else 'removed'} {version.source}")


def choice_lines(options: Options) -> list[str]:
    """Tell which method was chosen, and how it did. A textbook's table leaves nothing to tell."""
    if "held_out" not in options:
        return []
    from kb.rules.induction.held_out import choice_text

    return (choice_text(options) or "").splitlines()


def say_version(
    path: str, version: "Version", as_json: bool, what: str, told: Collection[str] = ()
) -> None:
    """Tell of a new version, with the notes that were not `told` already."""
    note(*(text for text in version.notes if text not in told))
    if as_json:
        emit(version.to_json())
    else:
        say(f"{path}, version {version.version}: {what}")
