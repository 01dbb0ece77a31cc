"""The command that asks questions."""

import sys
from typing import TYPE_CHECKING, Any

import click

from kb.cli.asking import say_answer
from kb.cli.common import base_argument, case_argument, goal_option, json_option, version_option
from kb.cli.output import emit, note, prompt
from kb.errors import CaseError, OptionError
from kb.runtime.text import listed

if TYPE_CHECKING:
    from kb.rules.dialogue.consultation import Consultation, Question

_HELP = "Reply with a value, or: why, unknown, missing (there is none), back, quit."
_KINDS = {
    "symbol": "any text",
    "number": "a number",
    "integer": "a whole number",
    "date": "a date such as 2024-01-31",
    "time": "a time such as 08:30",
    "any": 'a value such as 5, [1, 2] or {"a": 1}',
    "interval": "an interval such as [2,6]",
}


@click.command()
@base_argument
@case_argument
@goal_option
@version_option
@json_option
def consult(path: str, case: dict[str, str], as_json: bool, **options: Any) -> None:
    """Ask only the questions that the answer needs.

    Reply with a value, or with why, unknown, missing, back or quit. Where such a word is also a
    value, write the command with a slash: /unknown. With --json, questions go to standard error.

    \b
    Example: kb consult clinic.kb headache=no
    """
    from kb.base import KnowledgeBase

    talk = KnowledgeBase(path).consult(case, **options)
    if not talk.done:
        prompt(_HELP + "\n", err=as_json)
    while talk.question and _ask(talk, talk.question, err=as_json):
        pass
    if as_json:
        emit(talk.to_json())
        return
    say_answer(talk.result)


def _ask(talk: "Consultation", question: "Question", *, err: bool) -> bool:
    """Put a question and act on the reply. Return whether to go on."""
    from kb.values.attribute import write_value

    attribute = talk.system.attributes[question.attribute]
    choices = listed(question.choices, last="or", most=12) or _KINDS[question.kind]
    for word, bound in (("from", attribute.low), ("up to", attribute.high)):
        if bound is not None:
            choices += f" {word} {write_value(bound)}"
    prompt(f"{question.attribute} ({choices})? ", err=err)
    line = sys.stdin.readline()
    reply = line.strip()
    if not line or not sys.stdin.isatty():
        prompt(reply + "\n", err=err)
    alike = [each for each in question.choices if each.casefold() == reply.casefold()]
    command = "" if alike else reply.lower().removeprefix("/")
    if not line or command == "quit":
        return False
    try:
        if command == "why":
            prompt(talk.why() + "\n", err=err)
        elif command == "unknown":
            talk.skip()
        elif command == "back":
            talk.back()
        elif command == "help" or not reply:
            prompt(_HELP + "\n", err=err)
        else:
            _reply(talk, None if command == "missing" else alike[0] if len(alike) == 1 else reply)
    except (CaseError, OptionError) as error:
        prompt(f"{error}\n", err=err)
    return True


def _reply(talk: "Consultation", value: str | None) -> None:
    """Give a value, and remark on it if it was never seen, or had to be taken as unknown."""
    notes, skipped = talk.result.notes, talk.skipped
    talk.answer(value)
    for name in talk.skipped[len(skipped) :]:
        note(f"the rules do not say what a missing {name} means, so it stays unknown")
    if not talk.done:
        note(*talk.result.notes[len(notes) :])
