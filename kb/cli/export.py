"""The command that takes rules to other engines."""

import click

from kb.cli.common import Options, base_argument, goal_option, json_option, version_option
from kb.cli.output import emit, say
from kb.cli.registries import registry_options


@click.command()
@base_argument
@click.option("-o", "--output", required=True, metavar="FILE", help="The file to write.")
@registry_options("options", "kb.exchange.exporting:FORMATS", flag="to")
@goal_option
@version_option
@json_option
def export(
    path: str,
    output: str,
    options: Options,
    goal: str | None,
    version: str | None,
    as_json: bool,
) -> None:
    """Write the rules as SQL, DMN, CLIPS, PMML, JSON, Excel or a bare base.

    Without --to, the suffix of the output tells the format. An export never decides otherwise
    than kb; what it cannot hold is refused with the reason.

    \b
    Example: kb export clinic.kb --output clinic.sql
    """
    from kb.base import KnowledgeBase

    base = KnowledgeBase(path)
    number = base.system(version).version
    base.export(output, version=number, goal=goal, **options)
    if as_json:
        emit({"output": output, "version": number})
    else:
        say(f"Wrote {output}." if base.read_only else f"Wrote version {number} to {output}.")
