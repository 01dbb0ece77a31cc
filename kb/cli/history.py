"""The commands for a base's versions."""

from typing import Any

import click

from kb.cli.building import report
from kb.cli.common import (
    author_option,
    base_argument,
    entry_options,
    goal_option,
    json_option,
    version_option,
)
from kb.cli.output import emit, say, say_lines
from kb.runtime.text import counted


@click.command()
@base_argument
@json_option
def log(path: str, as_json: bool) -> None:
    """List the versions, oldest first.

    \b
    Example: kb log clinic.kb
    """
    from kb.base import KnowledgeBase
    from kb.values.attribute import write_value

    versions = KnowledgeBase(path).log()
    if as_json:
        emit({"versions": [each.to_json() for each in versions]})
        return
    for each in versions:
        tags = f" ({', '.join(each.tags)})" if each.tags else ""
        say(f"version {each.version}{tags}, {each.created}, by {each.author}", bold=True)
        stored = f": {counted(each.rules, 'rule')}" if each.action in ("learn", "add") else ""
        say(f"  {each.action} {each.source}{stored}{'' if each.complete else ', not complete'}")
        if each.options:
            say(
                "  "
                + ", ".join(f"{name} {write_value(value)}" for name, value in each.options.items())
            )
        if each.sha256:
            say(f"  sha256 {each.sha256}")
        if each.message:
            say(f"  {each.message}")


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
    report(path, restored, as_json, f"restored {restored.source}")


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
