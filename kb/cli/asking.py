"""The commands that answer cases."""

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

import click

from kb.cli.common import (
    Options,
    base_argument,
    case_argument,
    goal_option,
    json_option,
    limit_option,
    names,
    version_option,
    worker_options,
)
from kb.cli.output import emit, emit_list, note, say, say_lines
from kb.cli.reading import case_file_options
from kb.cli.rules import say_rules
from kb.runtime.options import option_text
from kb.runtime.spool import Spool
from kb.runtime.text import counted, listed

if TYPE_CHECKING:
    import polars as pl

    from kb.rules.inference.answer import Answer
    from kb.rules.inference.case_files import AnsweredCases


@click.command()
@base_argument
@case_argument
@click.option("--cases", metavar="FILE", help="Answer each row of a file.")
@click.option("--output", metavar="FILE", help="Write the cases with their answers to a file.")
@click.option("--record", is_flag=True, help="Keep the case, the answer and the version in BASE.")
@click.option("--case-id", metavar="X", help="Your own key for the case, to keep with its record.")
@goal_option
@version_option
@json_option
@case_file_options
@worker_options
def classify(
    path: str,
    case: dict[str, str],
    cases: str | None,
    output: str | None,
    case_id: str | None,
    as_json: bool,
    reading: Options,
    workers: Options,
    **options: Any,
) -> None:
    """Answer one case, or a file of cases.

    An attribute left out is unknown. So is a blank, as in `name=`, unless the base says what a
    missing value means. Exit 1 if a case is invalid.

    \b
    Example: kb classify clinic.kb headache=no temperature=high
    """
    from kb.base import KnowledgeBase
    from kb.rules.inference.single_case import SPELLING, typed_case

    if cases and case:
        raise click.UsageError("give either name=value arguments or --cases, not both")
    for_files = [*(["output"] if output else []), *(reading.keys() - SPELLING)]
    if for_files and not cases:
        raise click.UsageError(f"{option_text(for_files[0])} goes with --cases")
    if cases and case_id is not None:
        raise click.UsageError("--case-id is for one case; name a column of keys with --id")
    base = KnowledgeBase(path)
    if cases:
        parts = base.answer_cases(cases, **options, **reading, **workers)
        _classify_file(parts, output, [path, cases], as_json)
        return
    typed = typed_case(base.system(options["version"]), case, **reading)
    answer = base.classify(typed, case_id=case_id, **options)
    if as_json:
        emit(answer.to_json())
    else:
        say_answer(answer)
    if answer.status == "invalid":
        sys.exit(1)


def say_answer(answer: "Answer") -> None:
    """Print an answer in words."""
    from kb.rules.dialogue.chances import evidence_lines

    for text in (answer.sentence, *evidence_lines(answer), *answer.notes):
        say(text)
    if answer.record:
        say(f"Kept as record {answer.record}.")


@click.command()
@base_argument
@case_argument
@click.option(
    "--why-not", metavar="V", help='Tell what blocked V, or "< V", and what would give it.'
)
@click.option(
    "--fixed", metavar="A,B", callback=names, help="With --why-not: attributes that cannot change."
)
@click.option("--record", type=int, metavar="N", help="Explain a recorded decision, as it was.")
@goal_option
@version_option
@json_option
def explain(
    path: str, case: dict[str, str], fixed: list[str] | None, as_json: bool, **options: Any
) -> None:
    """Answer a case, and show the rules and rows behind the answer.

    \b
    Example: kb explain clinic.kb headache=no temperature=high
    """
    from kb.base import KnowledgeBase

    explanation = KnowledgeBase(path).explain(case, fixed=fixed or (), **options)
    if as_json:
        emit(explanation.to_json())
    else:
        say(explanation)


@click.command()
@base_argument
@case_argument
@limit_option
@click.option("--seconds", type=float, metavar="S", help="Stop after S seconds.  [default: 3]")
@goal_option
@version_option
@json_option
def query(path: str, case: dict[str, str], as_json: bool, **options: Any) -> None:
    """List all minimal rules that fit an object, stored or not.

    The shortest and best supported come first; at most 10,000 unless you set --limit.

    \b
    Example: kb query clinic.kb headache=yes "temperature=very high"
    """
    from kb.base import KnowledgeBase

    say_rules(KnowledgeBase(path).query(case, **options), as_json=as_json)


def _classify_file(
    parts: Iterator["AnsweredCases"], output: str | None, inputs: list[str], as_json: bool
) -> None:
    from kb.tables.writing import write_frames

    statuses: Counter[str] = Counter()
    errors: list[str] = []

    def tallied() -> Iterator["AnsweredCases"]:
        for part in parts:
            statuses.update(part.answers.n_by_status)
            errors.extend(
                each.error for each in part.answers.outcomes if each.error and len(errors) < 3
            )
            yield part

    if output and as_json:
        _write_and_emit(tallied(), output, inputs)
    elif output:
        write_frames((part.to_frame(inputs=True) for part in tallied()), output, inputs=inputs)
    elif as_json:
        emit_list("answers", (each for part in tallied() for each in part.documents()))
    else:
        _say_answers(tallied())
    tally = listed(f"{number:,} {status}" for status, number in statuses.most_common())
    summary = f"{counted(statuses.total(), 'case')}: {tally or 'nothing to answer'}"
    (say if output and not as_json else note)(summary)
    note(*errors)
    if statuses["invalid"]:
        sys.exit(1)


def _write_and_emit(parts: Iterator["AnsweredCases"], output: str, inputs: list[str]) -> None:
    """Write the answers to a file, and print their JSON once that is there."""
    from kb.tables.writing import write_frames

    with Spool[list[dict[str, object]]]() as documents:

        def frames() -> Iterator["pl.DataFrame"]:
            for part in parts:
                documents.append(list(part.documents()))
                yield part.to_frame(inputs=True)

        write_frames(frames(), output, inputs=inputs)
        emit_list("answers", chain.from_iterable(documents))


def _say_answers(parts: Iterator["AnsweredCases"]) -> None:
    from kb.rules.dialogue.chances import batch_evidence
    from kb.rules.inference.answer import sentence

    def lines() -> Iterator[str]:
        done = 0
        for part in parts:
            answers = part.answers
            texts = [
                error or sentence(answers.goal, v, needs, best)
                for v, best, needs, error in answers.outcomes
            ]
            keys, evidence = part.cases.ids, batch_evidence(answers)
            for row, kind in enumerate(answers.kinds.tolist()):
                yield f"{(keys and keys[row]) or done + row + 1}: {texts[kind]}{next(evidence)}"
            done += len(answers)

    say_lines(lines(), None, "answer")
