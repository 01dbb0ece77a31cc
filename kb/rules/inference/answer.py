"""The answer to one case."""

from collections.abc import Hashable
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

import numpy as np

from kb.rules.inference.best import NO_VALUE, Ballots, Estimates
from kb.rules.inference.chaining import follow
from kb.rules.inference.decision import Decision
from kb.rules.inference.node import DecisionResult, Values
from kb.rules.model.rule import literal, quote
from kb.rules.policies.verdict import Action, Risk, Status, Verdict
from kb.runtime.results import Result, json_fields
from kb.runtime.text import listed
from kb.tables.table import Cells
from kb.values.attribute import Attribute, Kind, Value
from kb.values.structured import to_json_value
from kb.values.typed import to_python

if TYPE_CHECKING:
    from kb.rules.inference.system import RuleSystem

_MAX_REMEMBERED = 4096
_JSON_CONTAINERS = ("decisions", "needs", "values", "probabilities", "reasons")


@json_fields(
    *("goal", "status", "decisions", "best", "needs", "rules", "version"),
    unless_none=["value", "action", "confidence", "expected_loss", "reasons"],
    optional=["values", "probabilities", "notes", "record", "error"],
    renamed={"value": "json_value", "values": "json_values", "reasons": "json_reasons"},
    verbatim=["value", "values", "probabilities"],
    schema="rules/answer",
)
class Answer(Result):
    """What a base says of one case: `status` and `decisions`, and on demand the rest.

    `case` holds the given values as they were read, with None for a blank. `known` is the same
    without the blanks that mean unknown. `result` tells what became of the goal. `results` and
    `notes` are worked out on demand, unless they are given.
    """

    __slots__ = (
        *("_estimates", "_notes", "case", "goal", "known"),
        *("_results", "record", "result", "status", "system"),
    )

    goal: str
    status: Status
    record: int | None

    def __init__(
        self,
        system: "RuleSystem",
        goal: str,
        case: Values,
        known: Values,
        result: DecisionResult,
        results: dict[str, DecisionResult] | None = None,
        notes: tuple[str, ...] | None = None,
    ) -> None:
        self.system, self.goal, self.case, self.known = system, goal, case, known
        self.result, self._results, self._notes = result, results, notes
        self.status = result.verdict.status
        self.record = None
        self._estimates: Estimates | None = None

    @property
    def decisions(self) -> tuple[str, ...]:
        """The values of the answer, as text."""
        values = self.result.verdict.decisions
        return tuple(map(str, values)) if values else ()

    @property
    def results(self) -> dict[str, DecisionResult]:
        """What became of each step that the case does not give, and last of the goal."""
        if self._results is None:
            plan = self.system.plan(self.goal)
            self._results = follow(plan, self.known) if len(plan) > 1 else {self.goal: self.result}
        return self._results

    @property
    def version(self) -> int | None:
        return self.system.version

    @property
    def value(self) -> Any:
        """A decided answer in its own type: a str, bool, int, Decimal, date, list or dict."""
        return self._own_value(self.goal, self.result.verdict)

    @property
    def values(self) -> dict[str, Any]:
        """The value of each derived step that has one, in its own type; None for no match."""
        return {
            name: self._own_value(name, result.verdict)
            for name, result in self.results.items()
            if name in self.system.attributes and result.verdict.status in ("decided", "no_match")
        }

    @property
    def facts(self) -> Values:
        """What is known, and each step with one value, hidden formulas too, as rules test them."""
        facts = dict(self.known)
        for name, result in self.results.items():
            if result.verdict.status in ("decided", "no_match"):
                facts[name] = next(iter(self.system.nodes[name].outputs(result.verdict)), None)
        return facts

    @property
    def json_value(self) -> Any:
        return to_json_value(self.value)

    @property
    def json_values(self) -> dict[str, Any]:
        return {name: to_json_value(value) for name, value in self.values.items()}

    @property
    def json_reasons(self) -> tuple[str, ...] | None:
        """The reasons, even if there are none, wherever there are probabilities."""
        return self.reasons if self._evidence else None

    @property
    def error(self) -> str | None:
        """The fault that makes the answer invalid."""
        return self.result.error

    @property
    def needs(self) -> tuple[str, ...]:
        """The unknown attributes that keep the answer open, or could narrow an ambiguous one."""
        needs = self.result.needs if self.status in ("needs_input", "ambiguous") else ()
        return tuple(name for name in self.system.attributes if name in needs) if needs else ()

    @property
    def rules(self) -> tuple[str, ...]:
        """The ids of the goal's rules that fired and were not overruled."""
        in_force = self.result.in_force
        return self.system.decisions[self.goal].ids(in_force) if in_force else ()

    @property
    def best(self) -> str | None:
        """The one value to act on if you must; None where there is no evidence at all.

        In a chain, each step that is not decided takes its own best value.
        """
        status, values, _ = self.result.verdict
        if status == "invalid" or (status == "decided" and len(values) < 2):
            return str(values[0]) if values else None
        lone = self.system.lone_decisions.get(self.goal)
        if lone and status == "no_match" and not (self.result.fired or lone.rules.classes):
            return None
        best = self._best_of(self.goal, self._guesses())
        best = None if best is None else str(best)
        return best if best in self.decisions or not self.decisions else self.decisions[0]

    @property
    def probabilities(self) -> dict[str, float] | None:
        """For learned rules, the probability of each class."""
        if not (ballots := self._evidence):
            return None
        among = ballots.among(self.decisions)[None]
        return next(ballots.by_class(ballots.probabilities(self.estimates.votes, among)))

    @property
    def reasons(self) -> tuple[str, ...]:
        """For learned rules, the attributes that weighed most for `best`, strongest first."""
        if not (ballots := self._evidence):
            return ()
        tested = ballots.decision.tested
        return tuple(tested[i] for i in self.estimates.reasons[0].tolist() if i != NO_VALUE)

    @property
    def estimates(self) -> Estimates:
        """The votes behind `probabilities` and `reasons`."""
        if self._estimates is None:
            self._estimates = self._estimate(self.system.decisions[self.goal], self._guesses())
        return self._estimates

    @property
    def risk(self) -> Risk | None:
        return self.result.verdict.risk

    @property
    def action(self) -> Action | None:
        """Of a least-risk decision: `accept`, `defer` or `reject`."""
        return self.risk.action if self.risk else None

    @property
    def confidence(self) -> float | None:
        """Of a least-risk decision: the share of the likeliest class among similar objects."""
        return self.risk.confidence if self.risk else None

    @property
    def expected_loss(self) -> float | None:
        return self.risk.expected_loss if self.risk else None

    @property
    def notes(self) -> tuple[str, ...]:
        """A remark on each value that no table or rule has."""
        if self._notes is None:
            known = self.system.known_symbols
            self._notes = tuple(
                unseen_note(self.system.attributes[name], value)
                for name, value in self.case.items()
                if name in known and value not in known[name] and value is not None
            )
        return self._notes

    @property
    def sentence(self) -> str:
        """The answer in words."""
        if self.error:
            return f"{self.goal} cannot be worked out: {self.error}."
        verdict = self.result.verdict
        odds = self.probabilities if self.status == "decided" and self._scored else None
        chance = odds.get(self.decisions[0]) if odds and not verdict.risk else None
        return sentence(self.goal, verdict, self.needs, self.best, chance)

    def to_json(self) -> dict[str, Any]:
        """Return what `kb classify` prints with --json."""
        if (key := self._json_key()) is None:
            return super().to_json()
        remembered = self.system.documents
        if (shared := remembered.get(key)) is None:
            shared = super().to_json()
            if len(remembered) < _MAX_REMEMBERED:
                remembered[key] = shared
        document = shared.copy()
        for name in _JSON_CONTAINERS:
            if name in shared:
                document[name] = shared[name].copy()
        document["rules"] = list(self.rules)
        return document

    def __str__(self) -> str:
        return self.sentence

    def __repr__(self) -> str:
        return f"<Answer {self.goal}: {self.status} {list(self.decisions)}>"

    @property
    def _evidence(self) -> Ballots | None:
        decision = self.system.decisions.get(self.goal)
        if not decision or self.goal not in decision.rules.classes or self.error:
            return None
        return self.system.ballots(self.goal)

    def _json_key(self) -> Hashable | None:
        """Return all that the JSON depends on but for its `rules`, if that is little."""
        decision, result = self.system.lone_decisions.get(self.goal), self.result
        if decision is None or decision.policy.lists or self.record or self.notes:
            return None
        if decision.rules.classes:
            # If no rule fired, the nearest rules vote.
            return (self.goal, result) if result.fired else None
        return self.goal, result.verdict, result.needs, self.best

    @property
    def _scored(self) -> bool:
        return self.goal in self.system.decisions and self.system.decisions[self.goal].scored

    def _own_value(self, name: str, verdict: Verdict) -> Any:
        if verdict.status != "decided":
            return None
        return own_value(self.system.kinds[name], self.system.nodes[name].outputs(verdict)[0])

    def _guesses(self) -> Values:
        """Return the case with the best value of each step before the goal."""
        values = dict(self.known)
        for name, result in self.results.items():
            if name == self.goal:
                break
            node = self.system.nodes[name]
            verdict = node.evaluate(values, {}).verdict
            is_list = self.system.kinds[name] == "any"
            if (
                verdict.status != "decided"
                and not is_list
                and (best := self._best_of(name, values)) is not None
            ):
                verdict = Verdict("decided", (best,))
            if verdict.status == "decided":
                values[name] = node.outputs(verdict)[0]
            elif "no_match" in (result.verdict.status, verdict.status):
                values[name] = None
        return values

    def _best_of(self, name: str, values: Values) -> str | None:
        decision = self.system.decisions.get(name)
        if decision is None or not decision.votes_for_best:
            verdict = self.system.nodes[name].evaluate(values, {}).verdict
            return next(iter(verdict.decisions), None)
        found = self.estimates if name == self.goal else self._estimate(decision, values)
        best = int(found.best[0])
        return None if best == NO_VALUE else self.system.ballots(name).classes[best]

    def _estimate(self, decision: Decision, values: Values) -> Estimates:
        ballots = self.system.ballots(decision.name)
        alone = len(self.results) == 1
        result = self.results[decision.name] if alone else decision.evaluate(values, {})
        if in_force := result.in_force:
            verdict = result.verdict
            if verdict.status == "needs_input" and decision.scored:
                # A policy may decide otherwise than by the most votes, as under a threshold.
                verdict = decision.conclude(in_force & decision.ordinary).verdict
            return ballots.estimate_one(decision.whole_rules(in_force), verdict.decisions)
        if values.keys().isdisjoint(decision.tested) or not ballots.has_learned:
            return ballots.blank(1)
        first = np.zeros(1, np.int32)
        known = {name: Cells([values[name]], first) for name in decision.tested if name in values}
        _, masks, picks = next(decision.index.allowing(known, 1))
        return ballots.by_nearest(masks, picks)


def own_value(kind: Kind, value: Value | None) -> Any:
    """Return the engine's value in its own type, which for the kind `integer` is an int."""
    typed = to_python(kind, value)
    is_whole = kind == "integer" and typed is not None and typed == typed.to_integral_value()
    return int(typed) if is_whole else typed


def unseen_note(attribute: Attribute, value: Value) -> str:
    """Remark on a symbol that no table or rule has."""
    near = get_close_matches(str(value), attribute.values[:1000], n=1, cutoff=0.75)
    hint = f"; did you mean {literal(near[0])}?" if near else "."
    return f"{quote(attribute.name)} = {literal(value)} was never seen before{hint}"


def sentence(
    name: str,
    verdict: Verdict,
    needs: tuple[str, ...],
    best: str | None,
    probability: float | None = None,
) -> str:
    """Put a verdict into words.

    >>> sentence("flu", Verdict("ambiguous", ("no", "yes")), (), "yes")
    'flu is ambiguous: no or yes. Best guess: yes.'
    """
    status, values, risk = verdict
    if status == "decided":
        chance = "" if probability is None else f", with a probability of {percent(probability)}"
        text = f"{name} is {listed(values) if values else 'an empty list'}{chance}."
    elif status == "ambiguous":
        text = f"{name} is ambiguous: {listed(values, last='or')}"
        text += "." if len(values) > 1 else ", or no answer."
        text += f" Knowing {listed(needs, last='or', most=6)} could narrow it." if needs else ""
    elif status == "conflict" and len(values) > 1:
        text = f"{name} is in conflict between {listed(values)}."
    elif status == "conflict":
        text = f"{name} is in conflict, because a step that it rests on is, or two rules overlap."
    elif status == "needs_input":
        text = f"{name} needs input: {listed(needs, last='or', most=6)}."
    elif status == "invalid":
        text = f"{name} cannot be worked out."
    else:
        text = f"{name} has no answer: no rule matches."
    if best is not None and status != "decided":
        text += f" Best guess: {best}."
    if risk and risk.expected_loss is not None:
        text += f" Action: {risk.action}, with confidence {risk.confidence:.0%}"
        text += f" and an expected loss of {risk.expected_loss:.4g}."
    elif risk:
        text += f" Action: {risk.action}."
    return text


def percent(probability: float) -> str:
    """Write a probability, never as 0% or 100%.

    >>> percent(0.834), percent(0.999)
    ('83%', 'over 99%')
    """
    if 0.01 <= probability <= 0.99:
        return f"{probability:.0%}"
    return "over 99%" if probability > 0.99 else "under 1%"
