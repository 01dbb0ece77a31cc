"""Answering a goal by asking for one value at a time."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kb.errors import CaseError, OptionError, unknown_name
from kb.rules.dialogue.nearness import ascending
from kb.rules.dialogue.questions import next_question
from kb.rules.inference.answer import Answer
from kb.rules.inference.decision import Values
from kb.rules.inference.system import Case, RuleSystem
from kb.rules.model.rule import json_value, quote
from kb.runtime.text import counted
from kb.values.attribute import Kind

_STEPS_SHOWN = 8


class Question(NamedTuple):
    """An input to ask for. `choices` are its known symbols; if `declared`, no other is allowed."""

    attribute: str
    kind: Kind
    choices: tuple[str, ...]
    declared: bool


class _State(NamedTuple):
    result: Answer
    skipped: tuple[str, ...]
    question: Question | None


class Consultation:
    """A dialogue that asks the most informative question, until none can change the answer.

    The next question depends only on `case` and `skipped`, so a server need keep no state: it
    makes a new consultation from these two for each request.

    >>> from kb.rules.language.parsing import parse_rules
    >>> rules = parse_rules(b"if wet = yes and cold = yes then road = icy", "road.rules")
    >>> talk = Consultation(rules.system)
    >>> while not talk.done:
    ...     talk.answer("yes")
    >>> talk.case, talk.result.decisions
    ({'cold': 'yes', 'wet': 'yes'}, ('icy',))
    """

    def __init__(
        self,
        system: RuleSystem,
        goal: str | None = None,
        case: Case | None = None,
        skipped: Iterable[str] = (),
    ) -> None:
        self.system, self.goal = system, system.plan(goal)[-1].name
        names = tuple(dict.fromkeys(skipped))
        for name in names:
            if name not in system.attributes:
                raise CaseError(unknown_name("attribute", name, system.attributes))
        values = system.read(case or {})
        self._states: list[_State] = []
        self._enter(values, tuple(name for name in names if name not in values))

    @property
    def question(self) -> Question | None:
        """What to ask now; None when `done`."""
        return self._states[-1].question

    @property
    def done(self) -> bool:
        """Whether the answer is settled, or only skipped inputs could change it."""
        return self.question is None

    @property
    def result(self) -> Answer:
        """The answer, given the replies so far."""
        return self._states[-1].result

    @property
    def case(self) -> Values:
        return dict(self.result.case)

    @property
    def skipped(self) -> tuple[str, ...]:
        return self._states[-1].skipped

    def answer(self, value: object) -> None:
        """Reply to the question; None or "" is missing. A CaseError leaves the question open."""
        self._enter(self.case | self.system.read({self._asked(): value}), self.skipped)

    def skip(self) -> None:
        """Leave the attribute unknown, and do not ask for it again."""
        self._enter(self.case, (*self.skipped, self._asked()))

    def back(self) -> None:
        """Take back the last `answer` or `skip`."""
        if len(self._states) == 1:
            raise OptionError("there is no earlier question to go back to")
        self._states.pop()

    def why(self) -> str:
        """Tell why the question is asked: a rule that waits for it, and so on up to the goal."""
        steps = list(self._reasons(self._asked()))[::-1]
        if len(steps) > _STEPS_SHOWN + 1:
            steps[_STEPS_SHOWN - 1 : -1] = [f"({counted(len(steps) - _STEPS_SHOWN, 'more step')})"]
        return "\n".join(steps)

    def to_json(self) -> dict[str, object]:
        return {
            "done": self.done,
            "question": self.question and self.question._asdict() | {"why": self.why()},
            "case": {name: json_value(value) for name, value in self.case.items()},
            "skipped": self.skipped,
            "answer": self.result.to_json(),
        }

    def __repr__(self) -> str:
        state = f"asks for {self.question.attribute}" if self.question else self.result.status
        return f"<Consultation {self.goal}: {state}>"

    def _enter(self, values: Values, skipped: tuple[str, ...]) -> None:
        result, question = self.system.answer(values, self.goal), None
        if (name := next_question(result, skipped)) is not None:
            attribute = self.system.attributes[name]
            question = Question(name, attribute.kind, attribute.values, attribute.declared)
        self._states.append(_State(result, skipped, question))

    def _asked(self) -> str:
        if self.question is None:
            raise OptionError("the consultation is done, and has no question")
        return self.question.attribute

    def _reasons(self, asked: str) -> Iterator[str]:
        """Yield, from the goal down, a rule of each step that the question bears on."""
        findings, name = self.result.results, self.goal
        while name != asked:
            decision, finding = self.system.decisions[name], findings[name]
            links = [n for n in decision.inputs if n in findings and asked in findings[n].needs]
            masks = decision.index.masks
            link, rules = next(
                (link, rules & masks[link].tested)
                for rules in (finding.pending, finding.fired, decision.ordinary)
                for link in [asked] * (asked in masks) + links
                if rules & masks[link].tested
            )
            rule, others = decision.rules[next(ascending(rules))], len(decision.ids(rules)) - 1
            more = f" and {counted(others, 'other')}" if others else ""
            lines = [f"{quote(link)} bears on {quote(name)}, by rule {rule.id}{more}:", rule.text]
            yield "\n  ".join(lines + [f"Reason: {rule.because}"] * bool(rule.because))
            name = link
