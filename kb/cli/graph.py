"""`kb graph`: draw the dependencies of a base, or one derivation."""

from typing import Any

import click

from kb.cli.common import base_argument, case_argument, given, json_option, version_option
from kb.cli.output import emit, say


@click.command()
@base_argument
@case_argument
@click.option("-o", "--output", metavar="FILE", help="Write a .svg, .dot, .graphml or .mmd file.")
@click.option(
    "--format",
    metavar="NAME",
    help="svg, dot, graphml or mermaid.  [default: by the suffix; else mermaid]",
)
@click.option("--impact", metavar="ATTRIBUTE", help="Show what depends on this attribute.")
@click.option("--goal", metavar="NAME", help="Show only what this decision depends on.")
@click.option(
    "--rules/--no-rules", default=None, help="Draw each rule.  [default: if there are at most 16]"
)
@version_option
@json_option
def graph(
    path: str, case: dict[str, str], output: str | None, as_json: bool, **options: Any
) -> None:
    """Draw what depends on what, or how one case is decided.

    Without --output the graph is printed, and --impact is told in words or JSON.

    \b
    Example:
      kb graph clinic.kb --output clinic.svg
      kb graph clinic.kb headache=no temperature=high --output why.svg
      kb graph clinic.kb --impact temperature
    """
    from kb.base import KnowledgeBase

    base = KnowledgeBase(path)
    if given(**options).keys() - {"version"} == {"impact"} and not (output or case):
        found = base.impact(options["impact"], version=options["version"])
        if as_json:
            emit(found.to_json())
        else:
            say(found)
        return
    if as_json:
        raise click.UsageError("--json goes with --impact alone; for a graph use --format graphml")
    text = base.graph(output, case=case or None, **options)
    say(f"Wrote {output}." if output else text.rstrip("\n"))
