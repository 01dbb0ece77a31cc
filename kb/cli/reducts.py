"""The commands `core` and `reducts`."""

from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from kb.cli.analysis import chosen_criterion
from kb.cli.common import (
    Options,
    given,
    json_option,
    limit_option,
    markdown_option,
    names,
    seconds_option,
    steps_option,
    worker_options,
)
from kb.cli.cutting import cut_options, load_for_analysis
from kb.cli.output import emit, note, say, say_lines, say_table, say_working
from kb.cli.reading import reading_options
from kb.cli.registries import criterion_options
from kb.runtime.text import counted

if TYPE_CHECKING:
    from kb.reduction.reduct_list import Reduct, Reducts
    from kb.reduction.risk.sweep import Sweep
    from kb.tables.table import Table


MAX_LISTED = 1_000_000
_WIDEST_SET = 22


def _costs(
    _: click.Context, __: click.Parameter, texts: tuple[str, ...]
) -> dict[str, float] | None:
    costs = {}
    for pair in (
        pair for text in texts for pair in (text.split(",") if text.count("=") > 1 else [text])
    ):
        name, price = pair.rpartition("=")[::2]
        try:
            costs[name.strip()] = float(price if name else "")
        except ValueError:
            raise click.BadParameter(f"expected NAME=COST, such as age=3, found {pair!r}") from None
    return costs or None


@click.command()
@click.argument("path", metavar="TABLE")
@criterion_options
@seconds_option()
@json_option
@reading_options
@cut_options
@worker_options
def core(
    path: str,
    criterion: Options,
    seconds: float | None,
    as_json: bool,
    reading: Options,
    cutting: Options,
    workers: Options,
) -> None:
    """Print the attributes that every reduct has, one a line.

    \b
    Example:
      kb core flu.csv --criterion positive
    """
    from kb.reduction.listing import spelt
    from kb.reduction.reducts import Core
    from kb.reduction.reducts import core as find_core

    table = load_for_analysis(path, reading, cutting)
    chosen = chosen_criterion(table, criterion, cutting)
    found = find_core(table, criterion=chosen, seconds=seconds, **workers)
    if as_json:
        emit(Core(found).to_json())
    elif found:
        say("\n".join(map(spelt, found)))
    else:
        note("the core is empty: no attribute is in every reduct")


@click.command()
@click.argument("path", metavar="TABLE")
@criterion_options
@click.option("--count", is_flag=True, help="Count the reducts, and those with each attribute.")
@click.option("--shortest", is_flag=True, default=None, help="Find a shortest reduct.")
@click.option(
    "--cost",
    metavar="NAME=COST",
    multiple=True,
    callback=_costs,
    help="Find a cheapest reduct; repeat for each attribute that does not cost 1.",
)
@click.option("--one", is_flag=True, default=None, help="Find one reduct quickly, by heuristic.")
@click.option(
    "--strategy", metavar="NAME", help="core-first, bottom-up or top-down.  [default: core-first]"
)
@click.option("--require", metavar="A,B", callback=names, help="Only reducts that have these.")
@click.option("--max-size", type=int, metavar="K", help="Only reducts of at most K attributes.")
@click.option("--compare", is_flag=True, help="Show all criteria side by side.")
@click.option("--certify", is_flag=True, default=None, help="Prove the result independently.")
@steps_option
@markdown_option
@click.option("--engine", metavar="NAME", help="auto, pyeda or kernel.  [default: auto]")
@click.option(
    "--output", metavar="FILE", help="Write the reducts as they are found: text, .jsonl or .json."
)
@click.option("--plot", metavar="FILE", help="Draw a sweep of similarities as an SVG picture.")
@limit_option
@seconds_option()
@json_option
@reading_options
@cut_options
@worker_options
def reducts(
    path: str,
    criterion: Options,
    count: bool,
    compare: bool,
    steps: bool,
    markdown: bool,
    plot: str | None,
    output: str | None,
    as_json: bool,
    reading: Options,
    cutting: Options,
    workers: Options,
    **asked: Any,
) -> None:
    """List the minimal sets of attributes that decide as well as all.

    Reducts are printed one a line, shortest first; at most a million, unless --limit allows more.

    \b
    Example:
      kb reducts flu.csv
      kb reducts flu.csv --steps
      kb reducts flu.csv --cost headache=3
    """
    options = given(**asked) | ({"steps": True} if steps or markdown else {})
    if compare and (count or output or plot or {*options, *criterion} - {"precision", "seconds"}):
        raise click.UsageError("--compare takes only --precision and --seconds")
    table = load_for_analysis(path, reading, cutting)
    if compare:
        _compare(table, {**criterion, **options, **workers}, as_json)
        return
    chosen = chosen_criterion(table, criterion, cutting)
    if plot or "," in criterion.get("similarity", ""):
        swept = _sweep(table, criterion, options | given(output=output), workers, plot)
        if as_json:
            emit((swept.unlisted() if count else swept).to_json())
        else:
            _say_sweep(swept, greedy="one" in options)
        return
    if options.keys() & {"one", "strategy"}:
        options.setdefault("seconds", chosen.seconds_for_one)
    if not (count or output):
        options.setdefault("limit", MAX_LISTED)
    found = _find(table, {"criterion": chosen, **options, **workers}, count, output)
    if as_json:
        emit(found.to_json())
    else:
        _show(found, count=count, markdown=markdown, output=output)


def _find(table: "Table", options: Options, count: bool, output: str | None) -> "Reducts":
    from kb.reduction.listing import reduct_writer
    from kb.reduction.reducts import reducts as find_reducts

    unkept = nullcontext((lambda _: None) if count else None)
    with reduct_writer(output, table.names, inputs=[table.source]) if output else unkept as each:
        return find_reducts(table, each=each, **options)


def _show(found: "Reducts", *, count: bool, markdown: bool, output: str | None) -> None:
    from kb.reduction.listing import lines

    remarks, footer = found.summary(), found.footer()
    if found.steps:
        say_working(found.steps, markdown)
        footer = []
    elif count or output:
        for line in [*remarks, f"written to {output}"] if output else remarks:
            say(line)
        remarks = []
        if count and found.n_found:
            _say_occurrences(found)
    else:
        say_lines(lines(found), len(found), "reduct")
    for line in footer:
        say(f"# {line}")
    note(*remarks)
    if len(found) > 100 and not count and not output:
        note("--count shows how often each attribute occurs, and --shortest picks one reduct")


def _sweep(
    table: "Table", criterion: Options, options: Options, workers: Options, plot: str | None
) -> "Sweep":
    from kb.reduction.risk.sweep import check_plot_name, sweep

    if "similarity" not in criterion:
        raise click.UsageError("--plot goes with --criterion risk and its --similarity")
    if unsuited := options.keys() - {"one", "shortest", "limit", "seconds"}:
        raise click.UsageError(f"a sweep takes no --{min(unsuited).replace('_', '-')}")
    if plot:
        check_plot_name(plot)
    levels, losses = criterion["similarity"].split(","), criterion.get("losses")
    swept = sweep(table, similarity=levels, losses=losses, **options, **workers)
    if plot:
        swept.plot(plot)
    return swept


def _say_sweep(swept: "Sweep", *, greedy: bool) -> None:
    from kb.reduction.listing import spelt
    from kb.reduction.losses import ACTIONS

    rows: list[list[object]] = []
    for level in swept.levels:
        if level.regions is None:
            rows.append([level.similarity, *[None] * 5, "none found in time"])
            continue
        more = f" (and {len(level) - 1:,} more)" if len(level) > 1 else ""
        reduct = ", ".join(map(spelt, level[0])) + more + ("" if level.optimal else " *")
        rows.append([level.similarity, level.risk, *level.regions.values(), level.alone, reduct])
    say_table(("similarity", "risk", *ACTIONS, "alone", "reduct"), rows)
    if greedy:
        say("* by Xu's heuristic; another set may risk less")
    elif not swept.complete:
        say("# incomplete: allow more --seconds, or raise --limit")
        if not all(level.optimal for level in swept.levels):
            say("* not proved to be of least risk")


def _say_occurrences(found: "Reducts") -> None:
    ranked = sorted(found.occurrences.items(), key=lambda item: -item[1])
    say()
    say_table(
        ("attribute", "reducts", "%"),
        [(name, n, round(100 * n / found.n_found, 1)) for name, n in ranked if n],
    )


def _compare(table: "Table", options: Options, as_json: bool) -> None:
    from kb.reduction.comparison import compare
    from kb.reduction.working import Lines

    comparison = compare(table, **options)
    if as_json:
        emit(comparison.to_json())
        return
    sets = list(dict.fromkeys(s for each in comparison for s in (each.core, each.shortest) if s))
    wide = max((len(", ".join(each)) for each in sets), default=0) > _WIDEST_SET
    marks = {each: f"[{number}]" for number, each in enumerate(sets, 1) if wide}

    def cell(attributes: "Reduct | None") -> str:
        if attributes and wide:
            return f"{marks[attributes]} {counted(len(attributes), 'attribute')}"
        return "not found in time" if attributes is None else ", ".join(attributes) or "none"

    rows = [
        (
            each.criterion,
            cell(each.core),
            each.count if each.complete else f"≥ {each.count:,}",
            cell(each.shortest) + ("" if each.optimal else " *"),
            each.seconds,
        )
        for each in comparison
    ]
    say_table(("criterion", "core", "reducts", "a shortest reduct", "seconds"), rows)
    if marks:
        say("\n" + Lines([f"{mark} {', '.join(each)}" for each, mark in marks.items()]).text())
    if not all(each.optimal for each in comparison):
        say("* not proved to be shortest")
    if not all(each.complete and each.optimal for each in comparison):
        say("# incomplete: some searches were cut short; allow more --seconds")
