"""The command that takes rules to other engines."""

import click

from kb.cli.common import base_argument, goal_option, json_option, version_option
from kb.cli.output import emit, say


@click.command()
@base_argument
@click.option(
    "--to",
    metavar="FORMAT",
    help="sql, dmn, clips, pmml, json or xlsx.  [default: by the suffix of the output]",
)
@click.option("-o", "--output", required=True, metavar="FILE", help="The file to write.")
@goal_option
@version_option
@json_option
def export(
    path: str, to: str | None, output: str, goal: str | None, version: str | None, as_json: bool
) -> None:
    """Write the rules as SQL, DMN, CLIPS, PMML, JSON or Excel.

    An export answers complete cases as kb does, or is refused with the reason. JSON holds the
    whole version, and `kb add` reads it back.

    \b
    Example: kb export clinic.kb --output clinic.sql
    """
    from kb.base import KnowledgeBase

    base = KnowledgeBase(path)
    number = base.system(version).version
    base.export(output, to=to, version=number, goal=goal)
    if as_json:
        emit({"output": output, "version": number})
    else:
        say(f"Wrote version {number} to {output}.")
