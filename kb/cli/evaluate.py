"""`kb evaluate`: how well a table's rules answer objects that they have not seen."""

from typing import TYPE_CHECKING, Any

import click

from kb.cli.common import given, json_option, worker_options
from kb.cli.cutting import cut_options
from kb.cli.induction import induction_options
from kb.cli.output import emit, note, say, say_table
from kb.cli.reading import load_table, reading_options
from kb.runtime.text import counted

if TYPE_CHECKING:
    from kb.rules.induction.evaluation import Evaluation

_LAYOUT = ("na", "separator", "encoding", "header", "skip", "format")
_MAX_IN_A_MATRIX = 8
_MISTAKES_SHOWN = 10


@click.command()
@click.argument("path", metavar="TABLE")
@click.option("--folds", type=int, metavar="N", help="Stratified folds.  [default: 10]")
@click.option("--seed", type=int, metavar="N", help="Chooses the folds.  [default: 0]")
@click.option("--test", metavar="FILE", help="Learn from all of TABLE, and test on this file.")
@induction_options
@json_option
@cut_options
@reading_options
@worker_options
def evaluate(
    path: str,
    folds: int | None,
    seed: int | None,
    test: str | None,
    induction: dict[str, Any],
    as_json: bool,
    cutting: dict[str, Any],
    reading: dict[str, Any],
    workers: dict[str, Any],
) -> None:
    """Measure accuracy on rows held out from learning.

    An answer counts by its `best` value, and no answer as wrong.

    \b
    Example: kb evaluate weather.csv --method weighted --folds 5
    """
    from kb.rules.induction import evaluation

    table = load_table(path, reading)
    result = evaluation.evaluate(
        table,
        **given(folds=folds, seed=seed, test=test),
        layout={name: reading[name] for name in _LAYOUT if name in reading},
        cutting=cutting,
        **induction,
        **workers,
    )
    for text in result.notes[len(table.notes) :]:
        note(text)
    if as_json:
        emit(result.to_json())
        return
    _say_summary(result, test)
    say()
    say_table(
        ["class", "objects", "precision", "recall", "F1"],
        [
            [value, each.objects, *(None if s is None else round(s, 3) for s in each[2:])]
            for value, each in result.classes.items()
        ],
    )
    _say_confusion(result)


def _say_summary(result: "Evaluation", test: str | None) -> None:
    where = f"of {test}" if test else f"in {len(result.rounds)} folds (seed {result.seed})"
    say(f"Accuracy {result.accuracy:.1%} on {counted(result.objects, 'object')} {where}", bold=True)
    say(f"Always answering the most frequent class would give {result.baseline:.1%}.")
    say(f"Answered {result.answered:.1%}; decided {result.decided:.1%}.")
    rules = counted(result.rounds[0].n_rules, "rule")
    say(f"Method {result.method}: {rules if test else f'{result.rules:,.1f} rules on average'}.")
    if not result.complete:
        say("Not complete: a limit cut the rules short; see --limit and --seconds.")


def _say_confusion(result: "Evaluation") -> None:
    """Print the matrix or, if it would be too wide, its largest mistakes."""
    if len(result.classes) <= _MAX_IN_A_MATRIX:
        silent = result.answered < 1
        say()
        say_table(
            ["class \\ answer", *result.classes, *["(none)"] * silent],
            [
                [value, *row.values(), *[result.classes[value].unanswered] * silent]
                for value, row in result.confusion.items()
            ],
        )
    elif mistakes := [
        (value, answer, count)
        for value, row in result.confusion.items()
        for answer, count in row.items()
        if count and answer != value
    ]:
        say("\nThe most frequent mistakes (--json has the whole matrix):")
        mistakes.sort(key=lambda mistake: -mistake[2])
        say_table(["class", "answer", "objects"], mistakes[:_MISTAKES_SHOWN])
