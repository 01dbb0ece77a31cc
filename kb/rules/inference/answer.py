"""The answer to one case."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import TYPE_CHECKING

import numpy as np

from kb.rules.inference.best import NO_VALUE
from kb.rules.inference.decision import Decision, DecisionResult, Values
from kb.rules.inference.index import Cells
from kb.rules.inference.policies import Risk, Status, Verdict
from kb.rules.model.rule import literal, quote
from kb.runtime.bits import members
from kb.runtime.ragged import Ragged
from kb.runtime.text import listed

if TYPE_CHECKING:
    from kb.rules.inference.system import RuleSystem


class Answer:
    """What a base says of one case: `status` and `decisions`, and on demand the rest.

    `case` holds the given values as they were read, and `findings` what became of each decision.
    """

    __slots__ = ("case", "decisions", "goal", "record", "results", "status", "system")

    def __init__(
        self, system: "RuleSystem", goal: str, case: Values, results: dict[str, DecisionResult]
    ):
        self.system, self.goal, self.case, self.results = system, goal, case, results
        self.status: Status
        self.decisions: tuple[str, ...]
        self.status, self.decisions, _ = results[goal].verdict
        self.record: int | None = None

    @property
    def version(self) -> int | None:
        return self.system.version

    @property
    def needs(self) -> tuple[str, ...]:
        """The unknown attributes that keep the answer open, or could narrow an ambiguous one."""
        needs = self.results[self.goal].needs if self.status in ("needs_input", "ambiguous") else ()
        return tuple(name for name in self.system.attributes if name in needs) if needs else ()

    @property
    def rules(self) -> tuple[str, ...]:
        """The ids of the goal's rules that fired and were not overruled."""
        result = self.results[self.goal]
        return self.system.decisions[self.goal].ids(result.fired ^ result.overruled)

    @property
    def best(self) -> str | None:
        """The one value to act on if you must; None where there is no evidence at all.

        In a chain, each step that is not decided takes its own best value.
        """
        if self.status == "decided" and len(self.decisions) == 1:
            return self.decisions[0]
        values, best = dict(self.case), None
        for name in self.results:
            decision = self.system.decisions[name]
            best = self._best(decision, values)
            if name != self.goal and (
                best is not None or self.results[name].verdict.status == "no_match"
            ):
                values[name] = None if best is None else decision.typed_outputs[best]
        return best if best in self.decisions or not self.decisions else self.decisions[0]

    @property
    def risk(self) -> Risk | None:
        return self.results[self.goal].verdict.risk

    @property
    def action(self) -> str | None:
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
        return tuple(self._notes())

    @property
    def sentence(self) -> str:
        """The answer in words."""
        return sentence(self.goal, self.results[self.goal].verdict, self.needs, self.best)

    def to_json(self) -> dict[str, object]:
        verdict = self.results[self.goal].verdict
        optional = {"notes": self.notes, "record": self.record}
        return {
            **document(self.goal, verdict, self.best, self.needs, self.rules, self.version),
            **{name: value for name, value in optional.items() if value},
        }

    def __str__(self) -> str:
        return self.sentence

    def __repr__(self) -> str:
        return f"<Answer {self.goal}: {self.status} {list(self.decisions)}>"

    def _best(self, decision: Decision, values: Values) -> str | None:
        result, ballots = decision.evaluate(values, {}), self.system.ballots(decision.name)
        if result.fired:
            voters = ballots.once(Ragged.of([sorted(members(result.fired ^ result.overruled))]))
            rank = ballots.winners(voters, ballots.among(result.verdict.decisions)[None])[0]
        elif values.keys().isdisjoint(decision.inputs) or not ballots.learned.any():
            return None
        else:
            first = np.zeros(1, np.int32)
            known = {
                name: Cells([values[name]], first) for name in decision.inputs if name in values
            }
            _, masks, picks = next(decision.index.allowing(known, 1))
            rank = ballots.by_nearest(masks, picks)[0]
        return None if rank == NO_VALUE else decision.values[rank]

    def _notes(self) -> Iterator[str]:
        for name, value in self.case.items():
            attribute = self.system.attributes[name]
            if attribute.kind == "symbol" and value is not None and value not in attribute.known:
                near = get_close_matches(str(value), attribute.values[:1000], n=1, cutoff=0.75)
                hint = f"; did you mean {literal(near[0])}?" if near else "."
                yield f"{quote(name)} = {literal(value)} was never seen before{hint}"


def document(
    goal: str,
    verdict: Verdict,
    best: str | None,
    needs: tuple[str, ...],
    rules: tuple[str, ...],
    version: int | None,
) -> dict[str, object]:
    """Return the JSON of an answer."""
    fields: dict[str, object] = {"goal": goal, "status": verdict.status}
    fields |= {"decisions": verdict.decisions, "best": best, "needs": needs}
    fields |= {"rules": rules, "version": version}
    if risk := verdict.risk:
        fields |= {"action": risk.action, "confidence": risk.confidence}
        fields["expected_loss"] = risk.expected_loss
    return fields


def sentence(name: str, verdict: Verdict, needs: tuple[str, ...], best: str | None) -> str:
    """Put a verdict into words.

    >>> sentence("flu", Verdict("ambiguous", ("no", "yes")), (), "yes")
    'flu is ambiguous: no or yes. Best guess: yes.'
    """
    status, values, risk = verdict
    if status == "decided":
        text = f"{name} is {listed(values)}."
    elif status == "ambiguous":
        text = f"{name} is ambiguous: {listed(values, last='or')}"
        text += "." if len(values) > 1 else ", or no answer."
        text += f" Knowing {listed(needs, last='or', most=6)} could narrow it." if needs else ""
    elif status == "conflict" and len(values) > 1:
        text = f"{name} is in conflict between {listed(values)}."
    elif status == "conflict":
        text = f"{name} is in conflict, because a step that it rests on is."
    elif status == "needs_input":
        text = f"{name} needs input: {listed(needs, last='or', most=6)}."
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
