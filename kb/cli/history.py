"""The commands for a base's versions."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from kb.cli.building import choice_lines, say_version
from kb.cli.common import (
    author_option,
    base_argument,
    entry_options,
    goal_option,
    json_option,
    version_option,
)
from kb.cli.output import emit, say, say_lines
from kb.runtime.text import counted, listed

if TYPE_CHECKING:
    from kb.storage.history import Version

_TOLD_APART = ("why", "held_out")


@click.command()
@base_argument
@json_option
def log(path: str, as_json: bool) -> None:
    """List the versions, oldest first.

    \b
    Example: kb log clinic.kb
    """
    from kb.base import KnowledgeBase
    from kb.storage.history import Log

    versions = KnowledgeBase(path).log()
    if as_json:
        emit(Log(versions).to_json())
        return
    for each in versions:
        tags = f" ({', '.join(each.tags)})" if each.tags else ""
        say(f"version {each.version}{tags}, {each.created}, by {each.author}", bold=True)
        for line in _details(each):
            say(f"  {line}")


def _details(version: "Version") -> Iterator[str]:
    from kb.values.attribute import write_value

    stored = f": {counted(version.rules, 'rule')}" if version.action in ("learn", "add") else ""
    yield f"{version.action} {version.source}{stored}{'' if version.complete else ', not complete'}"
    options = {name: value for name, value in version.options.items() if name not in _TOLD_APART}
    if options:
        yield ", ".join(f"{name} {write_value(value)}" for name, value in options.items())
    yield from choice_lines(version.options)
    if version.unproved:
        yield f"not proved: {listed(version.unproved)}"
    if version.sha256:
        yield f"sha256 {version.sha256}"
    if version.message:
        yield version.message


@click.command()
@base_argument
@click.argument("name")
@version_option
@author_option
@json_option
def tag(path: str, name: str, version: str | None, author: str | None, as_json: bool) -> None:
    """Give a version a name. A tag never moves.

    \b
    Example: kb tag clinic.kb approved
    """
    from kb.base import KnowledgeBase

    number = KnowledgeBase(path).tag(name, version, author=author)
    if as_json:
        emit({"tag": name, "version": number})
    else:
        say(f"{path}, version {number}: tagged {name}")


@click.command()
@base_argument
@click.argument("version", metavar="V")
@entry_options
@json_option
def restore(path: str, version: str, as_json: bool, **entry: Any) -> None:
    """Make a new version that is like version V.

    \b
    Example: kb restore clinic.kb 1 -m "back to the first survey"
    """
    from kb.base import KnowledgeBase

    restored = KnowledgeBase(path).restore(version, **entry)
    say_version(path, restored, as_json, f"restored {restored.source}")


@click.command()
@base_argument
@click.option("--output", metavar="FILE", help="A .csv, .xlsx, .parquet, .json or .arff file.")
@goal_option
@version_option
def table(path: str, output: str | None, **options: Any) -> None:
    """Write out the table that a decision was learned from.

    Without --output, it is printed as CSV.

    \b
    Example: kb table clinic.kb --version 1 --output first.csv
    """
    import tempfile
    from pathlib import Path

    from kb.base import KnowledgeBase
    from kb.tables.writing import write_table

    stored = KnowledgeBase(path).table(**options)
    if output:
        write_table(stored, output, inputs=[path])
        say(f"{counted(len(stored), 'row')} written to {output}")
        return
    with tempfile.TemporaryDirectory() as folder:
        write_table(stored, draft := Path(folder) / "table.csv")
        with draft.open(encoding="utf-8") as lines:
            say_lines((line.removesuffix("\n") for line in lines), len(stored) + 1, "row")
