"""`kb evaluate` and `kb drift`: how rules do on objects that they have not seen."""

import sys
from typing import Any

import click

from kb.cli.common import (
    Options,
    base_argument,
    given,
    goal_option,
    is_base,
    json_option,
    version_option,
    worker_options,
)
from kb.cli.cutting import cut_options
from kb.cli.output import emit, note, say, say_table
from kb.cli.reading import case_file_options, load_table, reading_options
from kb.cli.registries import induction_options

# These options tell of the table's own file, and not of the file of tests.
_OF_THE_TABLE = ("id", "ignore", "query", "sheet", "weight")


@click.command()
@click.argument("path", metavar="TABLE|BASE")
@click.option("--folds", type=int, metavar="N", help="Stratified folds.  [default: 10]")
@click.option("--seed", type=int, metavar="N", help="Chooses the folds.  [default: 0]")
@click.option("--test", metavar="FILE", help="Test on this file: a base, or rules from all TABLE.")
@click.option("--plot", metavar="FILE", help="Draw ROC, calibration and sizes into an SVG file.")
@induction_options
@goal_option
@version_option
@json_option
@cut_options
@reading_options
@worker_options
def evaluate(
    path: str,
    folds: int | None,
    seed: int | None,
    test: str | None,
    plot: str | None,
    induction: Options,
    goal: str | None,
    version: str | None,
    as_json: bool,
    cutting: Options,
    reading: Options,
    workers: Options,
) -> None:
    """Measure accuracy, AUC and calibration on unseen rows.

    An answer counts by its `best` value, and no answer as wrong.

    \b
    Example:
      kb evaluate weather.csv --method weighted --folds 5
      kb evaluate credit.kb --test recent.csv
    """
    from kb.base import KnowledgeBase
    from kb.rules.induction import evaluation
    from kb.runtime.files import check_replaceable

    if plot:
        check_replaceable(plot, [path, test])
    told: tuple[str, ...] = ()
    if is_base(path, reading):
        if test is None or induction or cutting or given(folds=folds, seed=seed):
            raise click.UsageError(
                "a base is measured as it is: give --test FILE, and no option of learning"
            )
        result = KnowledgeBase(path).evaluate(test, goal=goal, version=version, **reading)
    else:
        if goal or version:
            raise click.UsageError("--goal and --version go with a base; a table takes --decision")
        table = load_table(path, reading)
        told = table.notes
        layout: Any = {name: value for name, value in reading.items() if name not in _OF_THE_TABLE}
        asked = given(folds=folds, seed=seed, test=test)
        result = evaluation.evaluate(
            table, **asked, layout=layout, cutting=cutting, **induction, **workers
        )
    note(*result.notes[len(told) :])
    if plot:
        from kb.render.plots import plot as draw

        draw(result).save(plot)
    if as_json:
        emit(result.to_json())
        return
    for number, line in enumerate(result.summary()):
        say(line, bold=number == 0)
    for caption, cells in result.tables():
        say(f"\n{caption}" if caption else "")
        say_table(*cells)


@click.command()
@base_argument
@click.argument("file")
@goal_option
@version_option
@json_option
@case_file_options
def drift(path: str, file: str, as_json: bool, reading: Options, **options: Any) -> None:
    """Tell whether new cases still resemble the learned table.

    Exits with 1 if an attribute or the answers have drifted.

    \b
    Example: kb drift credit.kb recent.csv
    """
    from kb.base import KnowledgeBase

    result = KnowledgeBase(path).drift(file, **options, **reading)
    if as_json:
        emit(result.to_json())
    else:
        for number, line in enumerate(result.summary()):
            say(line, bold=number == 0)
        for cells in result.tables():
            say()
            say_table(*cells)
    if result.drifted:
        sys.exit(1)
