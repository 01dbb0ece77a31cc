"""The command `repair`."""

from typing import TYPE_CHECKING

import click

from kb.cli.common import Options, json_option
from kb.cli.cutting import cut_options, load_cut_table
from kb.cli.output import emit, note, say
from kb.cli.reading import reading_options
from kb.errors import OptionError
from kb.runtime.text import counted, listed

if TYPE_CHECKING:
    from kb.reduction.repair import Question, Repair
    from kb.tables.table import Column

_MAX_NAMED = 12


@click.command()
@click.argument("path", metavar="TABLE")
@click.option(
    "--method",
    required=True,
    metavar="NAME",
    help="expert, split, quantitative, qualitative or generalized.",
)
@click.option(
    "--output", required=True, metavar="FILE", help="The new table; split numbers its files."
)
@click.option(
    "--answers",
    metavar="FILE",
    help="For expert: two columns under a header, an object and its decision.  [default: ask]",
)
@click.option("--upper", is_flag=True, help="For qualitative: compare upper approximations.")
@json_option
@reading_options
@cut_options
def repair(
    path: str,
    method: str,
    output: str,
    answers: str | None,
    upper: bool,
    as_json: bool,
    reading: Options,
    cutting: Options,
) -> None:
    """Write a consistent copy of an inconsistent table.

    \b
    Example:
      kb repair flu.csv --method quantitative --output flu-clean.csv
    """
    from kb.reduction.repair import repair as repair_table

    table = load_cut_table(path, reading, cutting)

    def ask(question: "Question") -> str:
        return _ask(question, table.require_decision())

    source = ask if method == "expert" and answers is None else answers
    done = repair_table(table, method=method, output=output, answers=source, upper=upper)
    note(*done.notes)
    if as_json:
        emit(done.to_json())
    else:
        _show(done)


def _ask(question: "Question", decision: "Column") -> str:
    """Ask on standard error until the answer is a class."""
    from kb.reduction.approximations import class_index

    values = ", ".join(f"{name} = {value}" for name, value in question.values.items())
    rivals = listed(f"{value} ({count:,})" for value, count in question.decisions.items())
    note(f"objects {listed(question.objects, most=_MAX_NAMED)} have {values}")
    note(f"they differ on {decision.name}: {rivals}")
    while True:
        try:
            answer: str = click.prompt("Decision", err=True)
            class_index(decision, answer)
        except click.Abort:
            raise OptionError("a question was left open, so nothing was written") from None
        except OptionError as error:
            note(str(error))
        else:
            return answer


def _show(done: "Repair") -> None:
    def named(objects: list[int]) -> str:
        noun = "objects" if len(objects) > 1 else "object"
        return f"{noun} {listed(done.named(objects), most=_MAX_NAMED)}"

    if done.n_inconsistent:
        say(f"repaired {counted(done.n_inconsistent, 'inconsistent granule')} ({done.method})")
    else:
        say("the table is consistent already")
    for what, objects in (("removed", done.removed), ("changed", done.changed)):
        if objects:
            say(f"{what} {named(objects)}")
    for tie in done.ties[:_MAX_NAMED]:
        say(f"a tie among {named(tie)} went to the class seen first")
    if len(done.ties) > _MAX_NAMED:
        say(f"so did {counted(len(done.ties) - _MAX_NAMED, 'more tie')}; --json lists them")
    for file, left_out in zip(done.files, done.parts or [[]], strict=True):
        say(f"wrote {file}" + (f", without {named(left_out)}" if left_out else ""))
