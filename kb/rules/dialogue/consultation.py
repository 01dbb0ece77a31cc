"""Answering a goal by asking for one value at a time."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from kb.errors import CaseError, OptionError, unknown_name
from kb.rules.dialogue.facts import json_case
from kb.rules.dialogue.forms import choices
from kb.rules.dialogue.nearness import ascending
from kb.rules.dialogue.questions import next_question
from kb.rules.inference.answer import Answer
from kb.rules.inference.decision import Decision
from kb.rules.inference.node import Values
from kb.rules.inference.system import Case, RuleSystem
from kb.rules.model.rule import quote
from kb.runtime.results import Result, json_fields
from kb.runtime.text import counted
from kb.values.attribute import Kind

_STEPS_SHOWN = 8


class Question(NamedTuple):
    """An input to ask for. `choices` are its known symbols; if `declared`, no other is allowed."""

    attribute: str
    kind: Kind
    choices: tuple[str, ...]
    declared: bool


@json_fields("question", "optional", "why", inline=["question"])
class Prompt(NamedTuple):
    """A question, whether the reply may be that the value is missing, and why it is asked."""

    question: Question
    optional: bool
    why: str


class _State(NamedTuple):
    result: Answer
    skipped: tuple[str, ...]
    question: Question | None


@json_fields(
    *("done", "question", "case", "skipped", "answer"),
    renamed={"question": "prompt", "case": "json_case", "answer": "result"},
    verbatim=["case"],
    schema="expert/consultation",
)
class Consultation(Result):
    """A dialogue that asks the most informative question, until none can change the answer.

    The next question depends only on `case` and `skipped`, so a server need keep no state: it
    makes a new consultation from these two for each request.

    Args:
        system: The rules.
        goal: The decision to answer. Default: the final one.
        case: The values that are known already.
        skipped: The attributes not to ask for.

    Raises:
        CaseError: A name is unknown, or a value does not suit its attribute.

    >>> from kb.rules.language.parsing import parse_rules
    >>> rules = parse_rules(b"if wet = yes and cold = yes then road = icy", "road.rules")
    >>> talk = Consultation(RuleSystem({"road.rules": rules}))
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
        known = system.answer(values, self.goal).known
        self._enter(known, tuple(name for name in names if name not in known))

    @property
    def question(self) -> Question | None:
        """What to ask now; None when `done`."""
        return self._states[-1].question

    @property
    def prompt(self) -> Prompt | None:
        """The question, with all that a form needs to put it."""
        if self.question is None:
            return None
        optional = self.system.may_be_missing(self.question.attribute, self.goal)
        return Prompt(self.question, optional, self.why())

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
        """The values that are known so far."""
        return {name: v for name, v in self.result.known.items() if name in self.system.attributes}

    @property
    def json_case(self) -> dict[str, Any]:
        return json_case(self.system, self.case)

    @property
    def skipped(self) -> tuple[str, ...]:
        return self._states[-1].skipped

    def answer(self, value: object) -> None:
        """Reply to the question. A blank is missing where the base allows that, else a `skip`.

        Raises:
            CaseError: The value does not suit the attribute. The question stays open.
            OptionError: The consultation is done.
        """
        name = self._asked()
        reply = self.system.read({name: value})
        if reply[name] is None and not self.system.may_be_missing(name, self.goal):
            self.skip()
        else:
            self._enter(self.result.known | reply, self.skipped)

    def skip(self) -> None:
        """Leave the attribute unknown, and do not ask for it again."""
        self._enter(self.result.known, (*self.skipped, self._asked()))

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

    def __repr__(self) -> str:
        state = f"asks for {self.question.attribute}" if self.question else self.result.status
        return f"<Consultation {self.goal}: {state}>"

    def _enter(self, values: Values, skipped: tuple[str, ...]) -> None:
        result, question = self.system.answer(values, self.goal), None
        if (name := next_question(result, skipped)) is not None:
            attribute = self.system.attributes[name]
            question = Question(name, attribute.kind, choices(attribute), attribute.declared)
        self._states.append(_State(result, skipped, question))

    def _asked(self) -> str:
        if self.question is None:
            raise OptionError("the consultation is done, and has no question")
        return self.question.attribute

    def _reasons(self, asked: str) -> Iterator[str]:
        """Yield, from the goal down, a rule or the formula of each step that waits for an input."""
        name = self.goal
        while name != asked:
            node = self.system.nodes[name]
            links = [each for each in node.inputs if each == asked]
            links += [each for each in node.inputs if self._waits(each, asked)]
            if isinstance(node, Decision):
                link, reason = self._waiting_rule(node, links)
            else:
                formula = self.system.formulas[name].formula
                link, reason = links[0], f"its formula:\n  {formula.text}"
            while link in self.system.hidden:
                inputs = self.system.nodes[link].inputs
                link = next(each for each in inputs if each == asked or self._waits(each, asked))
            yield f"{quote(link)} bears on {quote(name)}, by {reason}"
            name = link

    def _waits(self, step: str, asked: str) -> bool:
        results = self.result.results
        return step in results and asked in results[step].needs

    def _waiting_rule(self, decision: Decision, links: list[str]) -> tuple[str, str]:
        """Return one of `links`, and the text of the rule that most plainly waits for it."""
        result = self.result.results[decision.name]
        link, rules = next(
            (link, rules & decision.reading(link))
            for rules in (result.pending, result.fired, decision.ordinary | decision.otherwise)
            for link in links
            if rules & decision.reading(link)
        )
        rule, n_others = decision.rules[next(ascending(rules))], len(decision.ids(rules)) - 1
        others = f" and {counted(n_others, 'other')}" if n_others else ""
        because = f"\n  Reason: {rule.because}" if rule.because else ""
        return link, f"rule {rule.id}{others}:\n  {rule.text}{because}"
