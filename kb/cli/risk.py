"""The command `risk`, and what `reducts` does under the criterion of that name."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from kb.cli.common import Command, attributes_option, given, json_option
from kb.cli.cutting import cut_options, load_cut_table
from kb.cli.output import emit, note, say, say_lines, say_table
from kb.cli.reading import reading_options
from kb.runtime.text import counted

if TYPE_CHECKING:
    from kb.reduction.risk.reducts import RiskReducts
    from kb.reduction.risk.sweep import Sweep
    from kb.tables.table import Table

Options = Mapping[str, Any]

similarity_option = click.option(
    "--similarity",
    type=float,
    metavar="λ",
    help="How similar intervals must be: above 0, up to 1.  [default: 1, equal]",
)
losses_option = click.option(
    "--losses",
    metavar="PP,BP,NP,PN,BN,NN",
    help="The prices of accepting, deferring and rejecting a right class, then a wrong one.",
)


def load_risk_table(path: str, reading: Options, cutting: Options, similarity: object) -> "Table":
    """Read a table in which numbers beside intervals stay points."""
    from kb.reduction.similarity.classes import has_intervals

    table = load_cut_table(path, reading, cutting, "risk")
    if similarity is None and has_intervals(table):
        note("only equal intervals count as similar; --similarity 0.5 asks for less")
    return table


@click.command()
@click.argument("path", metavar="TABLE")
@similarity_option
@losses_option
@attributes_option
@json_option
@reading_options
@cut_options
def risk(path: str, as_json: bool, reading: Options, cutting: Options, **asked: Any) -> None:
    """Price the decisions: accept, defer or reject each object.

    Each object takes its cheapest action, given p, the largest share that one class has of the
    objects similar to it. The risk is the sum of their expected losses.

    \b
    Example:
      kb risk windows.csv --similarity 0.5 --losses 0,2,6,8,3,0
    """
    from kb.cli.analysis import say_region
    from kb.reduction.risk.regions import risk as assess
    from kb.reduction.risk.working import rounded, thresholds

    found = assess(load_risk_table(path, reading, cutting, asked["similarity"]), **asked)
    if as_json:
        emit(found.to_json())
        return
    say("\n".join(thresholds(found.losses)))
    for action, objects in found.regions.items():
        say_region(action, objects)
    say(f"risk      {rounded(found.risk)} (significance {rounded(found.significance)})")
    if found.alone:
        note(f"{counted(found.alone, 'object')} similar to no other, and so counted as certain")


def _levels(_: click.Context, __: click.Parameter, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(level) for level in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"expected 0.5, or 0.3,0.5,0.7; found {text!r}") from None


def risk_criterion(command: Command) -> Command:
    """Add the options of risk to `reducts`, and run in its place when they are used."""

    @click.option(
        "--similarity",
        metavar="λ[,λ…]",
        callback=_levels,
        help="For risk: how similar intervals must be, up to 1. Several levels make a sweep.",
    )
    @losses_option
    @click.option("--plot", metavar="FILE", help="Draw the sweep as an SVG picture.")
    @functools.wraps(command)
    def run(
        similarity: list[float] | None, losses: str | None, plot: str | None, **rest: Any
    ) -> None:
        if rest["criterion"] == "risk" or similarity or losses is not None or plot:
            _reducts(similarity=similarity, losses=losses, plot=plot, **rest)
        else:
            command(**rest)

    return run


def _reducts(
    *,
    path: str,
    similarity: list[float] | None,
    plot: str | None,
    count: bool,
    markdown: bool,
    output: str | None,
    as_json: bool,
    reading: Options,
    cutting: Options,
    workers: Options,
    **asked: Any,
) -> None:
    from kb.reduction.risk.reducts import asks_for_risk, least_risk_reducts
    from kb.reduction.risk.sweep import check_plot_name, sweep

    searching = ("shortest", "one", "limit", "seconds")
    options = given(**{name: asked.pop(name) for name in searching}, **workers)
    losses, steps = asked.pop("losses"), bool(asked.pop("steps") or markdown)
    if not asks_for_risk(similarity=similarity, losses=losses, **asked):
        raise click.UsageError("--plot goes with --criterion risk")
    if plot:
        check_plot_name(plot)
    sweeps = plot or len(similarity or ()) > 1
    if sweeps and (steps or output or not similarity):
        raise click.UsageError("a sweep needs --similarity, and takes no --steps or --output")
    table = load_risk_table(path, reading, cutting, similarity)
    result: Sweep | RiskReducts
    if similarity and sweeps:
        result = sweep(table, losses=losses, similarity=similarity, **options)
        if plot:
            result.plot(plot)
        show = functools.partial(_say_sweep, result, options)
    else:
        if "one" in options:
            options.setdefault("seconds", None)
        level = similarity[0] if similarity else None
        result = least_risk_reducts(table, losses=losses, similarity=level, steps=steps, **options)
        if output:
            _write(result, output, table)
        show = functools.partial(_say_reducts, result, options, markdown, not (count or output))
    if as_json:
        emit(result.to_json(listing=not (count or output)))
    else:
        show()


def _write(found: "RiskReducts", output: str, table: "Table") -> None:
    from kb.reduction.listing import reduct_writer

    with reduct_writer(output, table.names, inputs=[table.source]) as write:
        write(found)


def _say_reducts(found: "RiskReducts", options: Options, markdown: bool, listing: bool) -> None:
    from kb.cli.analysis import say_working
    from kb.reduction.listing import lines

    if found.steps:
        say_working(found.steps, markdown)
        say()
    if listing:
        say_lines(lines(found), len(found), "reduct")
    say(("\\# " if markdown else "# " if listing else "") + _summary(found, options))
    if not (found.complete or "one" in options):
        limited = found.optimal and len(found) == options.get("limit")
        say(f"# incomplete: {'raise --limit' if limited else 'allow more --seconds'}")


def _summary(found: "RiskReducts", options: Options) -> str:
    from kb.reduction.risk.working import rounded

    if found.risk is None:
        return "no set of attributes was found in time"
    risk = f"risk {rounded(found.risk)}"
    if not found.optimal:
        how = "by Xu's heuristic" if found.strategy else "the lowest seen"
        return f"{risk}, {how}; another set may risk less"
    if "shortest" in options:
        return f"least {risk}; a shortest reduct"
    return f"least {risk}; {'' if found.complete else 'at least '}{counted(len(found), 'reduct')}"


def _say_sweep(sweep: "Sweep", options: Options) -> None:
    from kb.reduction.listing import spelt
    from kb.reduction.losses import ACTIONS

    rows: list[list[object]] = []
    for found, first in sweep.levels:
        if first is None:
            rows.append([found.similarity, *[None] * 5, "none found in time"])
            continue
        sizes = [len(first.regions[action]) for action in ACTIONS]
        more = f" (and {len(found) - 1:,} more)" if len(found) > 1 else ""
        reduct = ", ".join(map(spelt, first.attributes)) + more + ("" if found.optimal else " *")
        rows.append([found.similarity, found.risk, *sizes, first.alone, reduct])
    say_table(("similarity", "risk", *ACTIONS, "alone", "reduct"), rows)
    if "one" in options:
        say("* by Xu's heuristic; another set may risk less")
    elif not sweep.complete:
        say("# incomplete: allow more --seconds, or raise --limit")
        if not all(found.optimal for found, _ in sweep.levels):
            say("* not proved to be of least risk")
