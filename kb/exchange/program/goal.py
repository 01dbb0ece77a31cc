"""Lowering a goal, with all the steps that it depends on, to one program."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from kb.exchange.program.definitions import Definitions, Stage, Trees
from kb.exchange.program.doubles import DoubleDefinitions
from kb.exchange.program.estimates import EstimateLowering
from kb.exchange.program.formulas import lower_formula
from kb.exchange.program.inputs import forbidden, misspelt
from kb.exchange.program.policies import PolicyParts, premises_of
from kb.exchange.program.trees import (
    Choices,
    Items,
    Refusal,
    either,
    first_of,
    has_status,
    missing,
)
from kb.rules.inference.decision import Decision
from kb.rules.inference.system import RuleSystem
from kb.rules.model.expression import (
    CLOCK,
    FALSE,
    NULL,
    TRUE,
    Constant,
    Expression,
    If,
    Not,
    free_names,
)
from kb.rules.model.formula import Formula
from kb.rules.model.rule import quote
from kb.rules.policies.logic import any_of, choice, negation
from kb.rules.policies.lowering import Offer
from kb.values.attribute import Attribute, Kind

# If one branch of a case has such a status, the case has. The first counts most.
OVERRIDING = ("invalid", "needs_input", "conflict")
UNDECIDED = (*OVERRIDING, "no_match", "ambiguous")
_ESTIMATES: dict[str, Kind] = {"probability": "number", "reasons": "any"}


class Program(NamedTuple):
    """What answers one goal.

    Attributes:
        attributes: The names of all the attributes of the base.
        outputs: The definitions that hold `status`, `decision`, `probability` and `reasons`.
        classes: All that the decision may be, where that is one of some texts.
    """

    goal: str
    inputs: list[Attribute]
    attributes: Collection[str]
    stages: list[Stage]
    outputs: dict[str, str]
    kinds: dict[str, Kind]
    classes: list[str]

    @property
    def trees(self) -> Trees:
        """The definitions of a program that has no branches."""
        (stage,) = self.stages
        return stage.trees


@dataclass(frozen=True)
class Engine:
    """What the engine behind a format can do. This one has FEEL's types and decimal arithmetic."""

    feel: bool = True
    long_integers: bool = True

    def read(self, program: Definitions, attribute: Attribute, named: set[str]) -> Expression:
        """Define what is needed to read an input, and return whether it cannot be read.

        `named` are the symbols that rules and formulas compare it with.
        """
        return misspelt(attribute, named)


class _Outcome(NamedTuple):
    """A step in one branch. Its value is that of the first of the `choices` that holds."""

    matched: Expression
    choices: Choices
    ambiguous: Expression = FALSE


def lower_goal(
    system: RuleSystem,
    goal: str | None,
    engine: Engine,
    *,
    decimals: int | None = None,
    probabilities: bool = False,
) -> Program:
    """Return the program that gives the status and the decision of a case.

    A goal that was learned as scores also has the outputs `probability` and `reasons`, and with
    `probabilities` any learned goal has.

    Raises:
        Refusal: The engine would not answer as `kb` does.
    """
    if engine.feel:
        program = Definitions(system.typed, system.kinds)
    else:
        program = DoubleDefinitions(
            system.typed, system.kinds, decimals=decimals, long_integers=engine.long_integers
        )
    return _GoalLowering(system, goal, engine, program, probabilities).lower()


class _GoalLowering:
    """A step in conflict or at fault needs no branches: whatever rests on it shares its status."""

    def __init__(
        self,
        system: RuleSystem,
        goal: str | None,
        engine: Engine,
        program: Definitions,
        probabilities: bool,
    ) -> None:
        self.system, self.engine, self.program = system, engine, program
        self.plan, self.probabilities = system.plan(goal), probabilities
        self.goal = self.plan[-1].name
        self.inputs = [system.attributes[name] for name in system.inputs(goal)]
        self.conflicts: dict[str, Expression] = {}
        self.faults: dict[str, Expression] = {}
        self.classes: list[str] = []
        self.estimates: dict[str, Expression] = {}
        self.status = program.reserve(f"{self.goal} status", "symbol")

    def lower(self) -> Program:
        program, goal = self.program, self.goal
        unreadable = self._read_inputs()
        for step in self.plan[:-1]:
            with self._naming(step.name):
                self._pass_on(step.name, self._outcome(step.name))
        with self._naming(goal):
            outcome = self._outcome(goal)
            value = self._answer(outcome)
        unknown = (each for each in self.inputs if not self.system.may_be_missing(each.name, goal))
        statuses = [
            (any_of(unreadable), "invalid"),
            (any_of(missing(each.name) for each in unknown), "needs_input"),
            (any_of([self.faults[goal], *program.limits]), "invalid"),
            (self.conflicts[goal], "conflict"),
            (negation(outcome.matched), "no_match"),
            (outcome.ambiguous, "ambiguous"),
        ]
        words = [(when, Constant(word)) for when, word in statuses]
        status = program.set_as_is(self.status, first_of(words, Constant("decided")))
        decided = has_status(status, "decided")
        program.set_as_is(goal, If(decided, value, NULL))
        outputs = {"status": self.status, "decision": goal}
        for word, tree in self.estimates.items():
            outputs[word] = program.reserve(f"{goal} {word}", _ESTIMATES[word])
            program.set_as_is(outputs[word], If(decided, tree, NULL))
        attributes, stages, kinds = self.system.attributes, program.stages, program.kinds
        return Program(goal, self.inputs, attributes, stages, outputs, kinds, self.classes)

    @contextmanager
    def _naming(self, step: str) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            name = step if step in self.system.hidden else quote(step)
            raise Refusal(f"in {name}, {refusal}") from None

    def _named_symbols(self) -> dict[str, set[str]]:
        """Return for each attribute the symbols that a rule or a formula may compare it with."""
        named: dict[str, set[str]] = defaultdict(set)
        for node in self.plan:
            if isinstance(node, Decision):
                for condition in node.rules.conditions:
                    named[condition.attribute].update(map(str, condition.values))
                continue
            parts = self.system.formulas[node.name].formula.expression.walk()
            texts = {p.value for p in parts if type(p) is Constant and type(p.value) is str}
            for name in set(node.inputs) - {CLOCK}:
                named[name].update(texts, self.system.typed[name].values)
        return named

    def _read_inputs(self) -> list[Expression]:
        """Define the inputs, and return the conditions under which one is invalid."""
        named = self._named_symbols()
        faults: list[Expression] = []
        for each in self.inputs:
            if each.kind == "any" and not self.engine.feel:
                raise Refusal(f"it has no lists, records or durations, as {each.name} may be")
            if each.kind != "any":
                unreadable = self.engine.read(self.program, each, named[each.name])
                fault = either(unreadable, forbidden(each))
                if fault != FALSE:
                    faults.append(self.program.define_as_is(f"{each.name} is invalid", fault))
        return faults

    def _outcome(self, name: str) -> _Outcome:
        if name in self.system.decisions:
            return self._decision(self.system.decisions[name])
        return self._formula(self.system.formulas[name].formula)

    def _pass_on(self, name: str, outcome: _Outcome) -> None:
        """Give a step's value to the later steps: in branches, if it may be ambiguous."""
        if self.program.kinds[name] == "any" and not self.engine.feel:
            raise Refusal("it has no lists, records or durations for other rules to read")
        if outcome.ambiguous == FALSE:
            self.program.set(name, first_of(outcome.choices))
            return
        none = negation(any_of(when for when, _ in outcome.choices))
        self.program.split(name, [*outcome.choices, (self._define(name, "is missing", none), NULL)])

    def _answer(self, outcome: _Outcome) -> Expression:
        """Return the goal's value. Without types, all but a computed number is text."""
        program, value = self.program, first_of(outcome.choices)
        kind = program.kinds[self.goal]
        if not self.engine.feel:
            options = [each for _, each in outcome.choices]
            texts = [each.value for each in options if isinstance(each, Constant)]
            if len(texts) == len(options) and all(isinstance(each, str) for each in texts):
                kind, self.classes = "symbol", list(map(str, texts))
            elif kind == "boolean":
                truth = self._define(self.goal, "value", value)
                text = If(truth, Constant("true"), Constant("false"))
                value, kind = choice(outcome.matched, text, NULL), "symbol"
            elif kind == "any" and not isinstance(options[0], Items):
                raise Refusal("it cannot give a computed list, record or duration")
        program.kinds[self.goal] = kind
        answer = program.set(program.reserve(f"{self.goal} value", kind), value)
        program.check_answer(answer.name)
        return answer

    def _formula(self, formula: Formula) -> _Outcome:
        name, read = formula.name, free_names(formula.expression)
        conflict = any_of(self.conflicts.get(each, FALSE) for each in read)
        self.conflicts[name] = self._define(name, "rests on a conflict", conflict)
        tree, fault = lower_formula(formula, self.program, self.faults, feel=self.engine.feel)
        self.faults[name] = self._define(name, "has a fault", fault)
        if name != self.goal:
            return _Outcome(TRUE, [(TRUE, tree)])
        value = self.program.reserve(f"{name} formula", self.program.kinds[name])
        return _Outcome(Not(missing(value)), [(TRUE, self.program.set(value, tree))])

    def _decision(self, decision: Decision) -> _Outcome:
        name = decision.name
        rules, verdict = decision.lower(premises_of(decision))
        parts = PolicyParts(self.program, rules)
        conflict = any_of([verdict.conflict, rules.rests_on(self.conflicts)])
        self.conflicts[name] = self._define(name, "is in conflict", parts.resolve(conflict))
        fault = rules.rests_on(self.faults, faults=True)
        self.faults[name] = self._define(name, "has a fault", parts.resolve(fault))
        choices = []
        for term, when in verdict.offers:
            gives = self._define(name, f"gives {term.text or 'computed'}", parts.resolve(when))
            choices.append((gives, self._value(decision, term.text, parts.resolve(term.value))))
        matched = self._define(name, "is matched", parts.resolve(verdict.matched))
        if name == self.goal:
            self._estimate(decision, parts, verdict.offers, choices)
        if decision.policy.lists:
            choices = [(matched, self._list(decision, choices))]
        return _Outcome(matched, choices, parts.resolve(verdict.ambiguous))

    def _value(self, decision: Decision, text: str | None, value: Expression) -> Expression:
        """Return a concluded value: as text if it is the answer, and the engine has no types."""
        untyped = decision.misfit or not (self.engine.feel or decision.computed)
        as_text = decision.item_kind == "interval" or (decision.name == self.goal and untyped)
        return Constant(str(text)) if text is not None and as_text else value

    def _list(self, decision: Decision, choices: Choices) -> Items:
        conditions, values = tuple(c for c, _ in choices), tuple(v for _, v in choices)
        if decision.computed and not (self.engine.feel and decision.policy.ordered):
            raise Refusal("it cannot list computed values")
        return Items(conditions, values)

    def _estimate(
        self,
        decision: Decision,
        parts: PolicyParts,
        offers: Sequence[Offer],
        choices: Choices,
    ) -> None:
        """Lower the probability and the reasons of the goal, if it has them and they are wanted."""
        learned = decision.name in decision.rules.classes
        possible = learned and len(self.program.stages) == 1
        possible &= not (decision.computed or decision.policy.lists or decision.policy.result_kind)
        if self.probabilities and not possible:
            raise Refusal(
                "only one of a table's classes, after no ambiguous step, has a probability"
            )
        ballots = self.system.ballots(decision.name) if possible else None
        if ballots is None or (ballots.are_objects and not self.probabilities):
            return
        alternatives = defaultdict(list)
        for rule, first in enumerate(decision.first_alternative.tolist()):
            alternatives[first].append(parts.rules.in_force(rule))
        in_force = {
            rule: self._define(decision.name, f"rule {rule + 1} votes", parts.resolve(any_of(some)))
            for rule, some in alternatives.items()
        }
        chosen = {
            str(offer.term.text): when for offer, (when, _) in zip(offers, choices, strict=True)
        }
        lowering = EstimateLowering(self.program, ballots, in_force, chosen)
        self.estimates = {"probability": lowering.probability(), "reasons": lowering.reasons()}

    def _define(self, step: str, label: str, tree: Expression) -> Expression:
        return self.program.define(f"{step} {label}", tree)
