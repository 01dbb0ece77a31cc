"""`kb report`: one page for a reviewer."""

import click

from kb.cli.common import base_argument, version_option
from kb.cli.output import say


@click.command()
@base_argument
@click.option("-o", "--output", metavar="FILE", required=True, help="The HTML file to write.")
@click.option(
    "--limit", type=int, metavar="N", help="Rules to list for each decision.  [default: 200]"
)
@version_option
def report(path: str, output: str, limit: int | None, version: str | None) -> None:
    """Write one self-contained HTML page for a reviewer.

    It holds the data, reducts, rules with their evidence, graph, findings and history.

    \b
    Example: kb report clinic.kb --output clinic.html
    """
    from kb.base import KnowledgeBase

    KnowledgeBase(path).report(output, version=version, limit=limit)
    say(f"Wrote {output}.")
