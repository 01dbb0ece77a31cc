"""The commands `core` and `reducts`."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from kb.cli.analysis import criterion_options, markdown_option, say_working
from kb.cli.common import given, json_option, limit_option, names, seconds_option, worker_options
from kb.cli.cutting import cut_options, load_cut_table
from kb.cli.output import emit, note, say, say_lines, say_table
from kb.cli.reading import reading_options
from kb.cli.risk import losses_option, risk_criterion, similarity_option
from kb.runtime.text import counted, listed

if TYPE_CHECKING:
    from kb.reduction.reduct_list import Reduct, Reducts
    from kb.tables.table import Table

Options = Mapping[str, Any]

MAX_LISTED = 1_000_000
_MAX_NAMED = 12
_ONE_LINE = 74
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
@similarity_option
@losses_option
@seconds_option
@json_option
@reading_options
@cut_options
@worker_options
def core(
    path: str, as_json: bool, reading: Options, cutting: Options, workers: Options, **asked: Any
) -> None:
    """Print the attributes that every reduct has, one a line.

    \b
    Example:
      kb core flu.csv --criterion positive
    """
    from kb.reduction.listing import spelt
    from kb.reduction.reducts import core as find_core

    method = None if asked["losses"] is None else "risk"
    found = find_core(load_cut_table(path, reading, cutting, method), **given(**asked), **workers)
    if as_json:
        emit({"core": found})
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
@click.option("--steps", is_flag=True, default=None, help="Show the working.")
@markdown_option
@click.option("--engine", metavar="NAME", help="auto, pyeda or kernel.  [default: auto]")
@click.option(
    "--output", metavar="FILE", help="Write the reducts as they are found: text, .jsonl or .json."
)
@limit_option
@seconds_option
@json_option
@reading_options
@cut_options
@worker_options
@risk_criterion
def reducts(
    path: str,
    count: bool,
    compare: bool,
    markdown: bool,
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
    options = given(**asked) | ({"steps": True} if markdown else {})
    if compare and (count or output or options.keys() - {"precision", "seconds"}):
        raise click.UsageError("--compare takes only --precision and --seconds")
    table = load_cut_table(path, reading, cutting)
    if compare:
        _compare(table, {**options, **workers}, as_json)
        return
    if not (count or output):
        options.setdefault("limit", MAX_LISTED)
    found = _find(table, {**options, **workers}, count, output)
    if as_json:
        emit(found.to_json(listing=not (count or output)))
    else:
        _show(found, options, count=count, markdown=markdown, output=output)


def _find(table: "Table", options: dict[str, Any], count: bool, output: str | None) -> "Reducts":
    from kb.reduction.listing import reduct_writer
    from kb.reduction.reducts import default_seconds
    from kb.reduction.reducts import reducts as find_reducts

    if options.keys() & {"one", "strategy"}:
        options["seconds"] = default_seconds(options.get("criterion"), options.get("seconds"))
    unkept = nullcontext((lambda _: None) if count else None)
    with reduct_writer(output, table.names, inputs=[table.source]) if output else unkept as each:
        return find_reducts(table, each=each, **options)


def _show(
    found: "Reducts", options: Options, *, count: bool, markdown: bool, output: str | None
) -> None:
    from kb.reduction.listing import lines

    remarks, warning = _summary(found, options), _warning(found, options)
    if found.steps:
        say_working(found.steps, markdown)
    elif count or output:
        say("\n".join([*remarks, *([f"written to {output}"] if output else [])]))
        remarks = []
        if count and found.n_found:
            _say_occurrences(found)
    else:
        say_lines(lines(found), len(found), "reduct")
    if warning and not found.steps:
        say(f"# {warning}")
    for remark in remarks:
        note(remark)
    if len(found) > 100 and not count and not output:
        note("--count shows how often each attribute occurs, and --shortest picks one reduct")


def _summary(found: "Reducts", options: Options) -> list[str]:
    if found.strategy:
        what = f"a reduct by the {found.strategy} heuristic, maybe not a shortest"
    elif found.optimal is not None and len(found):
        best = "shortest" if found.cost is None else "cheapest"
        what = f"a {best} reduct, proved" if found.optimal else f"the {best} reduct found"
        what += "" if found.cost is None else f"; cost {found.cost:.12g}"
    else:
        what = counted(found.n_found, "reduct") + ("" if found.complete else " so far")
        what += " within the bounds" if options.keys() & {"require", "max_size"} else ""
    in_all = "not found in time" if found.core is None else listed(found.core, most=_MAX_NAMED)
    at = "" if found.precision is None else f" at {found.precision:g}"
    remarks = [f"{what} ({found.criterion}{at})", f"core: {in_all or 'none'}"]
    if len(line := "; ".join(remarks)) < _ONE_LINE:
        remarks = [line]
    if found.certified is not None:
        remarks.append(f"{'certified' if found.certified else 'not certified'}: {found.verdict}")
    return remarks


def _warning(found: "Reducts", options: Options) -> str | None:
    """Say why a search is incomplete. This goes with the result, so that a saved list says it."""
    if found.complete or found.strategy:
        return None
    if found.optimal is None and found.n_found == options.get("limit"):
        return (
            f"incomplete: stopped at {found.n_found:,}; raise --limit, or use --count or --output"
        )
    doubt = "" if found.optimal is None else ", so this is not proved optimal"
    return f"incomplete: the search was cut short{doubt}; allow more --seconds"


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
