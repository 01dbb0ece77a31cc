"""The command that asks questions."""

import sys
from typing import TYPE_CHECKING, Any

import click

from kb.cli.common import base_argument, case_argument, goal_option, json_option, version_option
from kb.cli.output import emit, note, prompt, say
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
    say(talk.result.sentence)
    for text in talk.result.notes:
        say(text)


def _ask(talk: "Consultation", question: "Question", *, err: bool) -> bool:
    """Put a question and act on the reply. Return whether to go on."""
    choices = listed(question.choices, last="or", most=12) or _KINDS[question.kind]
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
            before = talk.result.notes
            talk.answer(None if command == "missing" else alike[0] if len(alike) == 1 else reply)
            for text in talk.result.notes[len(before) :] if not talk.done else ():
                note(text)
    except (CaseError, OptionError) as error:
        prompt(f"{error}\n", err=err)
    return True
