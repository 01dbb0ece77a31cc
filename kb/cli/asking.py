"""The commands that answer cases."""

import sys
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from kb.cli.common import (
    base_argument,
    case_argument,
    goal_option,
    json_option,
    limit_option,
    version_option,
    worker_options,
)
from kb.cli.output import emit, emit_list, note, say, say_lines
from kb.cli.reading import case_file_options
from kb.cli.rules import say_rules
from kb.runtime.text import counted, listed

if TYPE_CHECKING:
    from kb.rules.inference.answer import Answer
    from kb.rules.inference.case_files import AnsweredCases


@click.command()
@base_argument
@case_argument
@click.option("--cases", metavar="FILE", help="Answer each row of a file.")
@click.option("--output", metavar="FILE", help="Write the cases with their answers to a file.")
@click.option("--record", is_flag=True, help="Keep the case, the answer and the version in BASE.")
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
    as_json: bool,
    reading: dict[str, Any],
    workers: dict[str, Any],
    **options: Any,
) -> None:
    """Answer one case, or a file of cases.

    An attribute left out is unknown; `name=` is missing.

    \b
    Example: kb classify clinic.kb headache=no temperature=high
    """
    from kb.base import KnowledgeBase

    if cases and case:
        raise click.UsageError("give either name=value arguments or --cases, not both")
    if not cases and (output or reading):
        raise click.UsageError("--output and the reading options go with --cases")
    base = KnowledgeBase(path)
    if cases:
        parts = base.answer_cases(cases, **options, **reading, **workers)
        _classify_file(parts, output, [path, cases], as_json)
        return
    answer = base.classify(case, **options)
    if as_json:
        emit(answer.to_json())
        return
    say_answer(answer)


def say_answer(answer: "Answer") -> None:
    """Print an answer in words."""
    from kb.rules.dialogue.odds import evidence_lines

    for text in (answer.sentence, *evidence_lines(answer), *answer.notes):
        say(text)
    if answer.record:
        say(f"Kept as record {answer.record}.")


@click.command()
@base_argument
@case_argument
@click.option("--why-not", metavar="V", help="Tell what blocked V, and what would give it.")
@click.option("--record", type=int, metavar="N", help="Explain a recorded decision, as it was.")
@goal_option
@version_option
@json_option
def explain(path: str, case: dict[str, str], as_json: bool, **options: Any) -> None:
    """Answer a case, and show the rules and rows behind the answer.

    \b
    Example: kb explain clinic.kb headache=no temperature=high
    """
    from kb.base import KnowledgeBase

    explanation = KnowledgeBase(path).explain(case, **options)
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
        kept = list(tallied())
        write_frames((part.to_frame(inputs=True) for part in kept), output, inputs=inputs)
        emit_list("answers", (each for part in kept for each in part.documents()))
    elif output:
        write_frames((part.to_frame(inputs=True) for part in tallied()), output, inputs=inputs)
    elif as_json:
        emit_list("answers", (each for part in tallied() for each in part.documents()))
    else:
        _say_answers(tallied())
    tally = listed(f"{number:,} {status}" for status, number in statuses.most_common())
    summary = f"{counted(statuses.total(), 'case')}: {tally or 'nothing to answer'}"
    (say if output and not as_json else note)(summary)
    for error in errors:
        note(error)
    if statuses["invalid"]:
        sys.exit(1)


def _say_answers(parts: Iterator["AnsweredCases"]) -> None:
    from kb.rules.inference.answer import sentence

    def lines() -> Iterator[str]:
        done = 0
        for part in parts:
            answers = part.answers
            texts = [
                error or sentence(answers.goal, v, needs, best)
                for v, best, needs, error in answers.outcomes
            ]
            yield from (
                f"{n}: {texts[kind]}" for n, kind in enumerate(answers.kinds.tolist(), done + 1)
            )
            done += len(answers)

    say_lines(lines(), None, "answer")
