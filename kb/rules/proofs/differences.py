"""Cases that two versions answer differently, or the proof that there are none."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from random import Random

from kb.errors import CaseError
from kb.rules.inference.decision import Values
from kb.rules.inference.policies import NO_MATCH, Verdict
from kb.rules.inference.system import RuleSystem
from kb.rules.proofs.branch import Plan
from kb.rules.proofs.circuit import Wire
from kb.rules.proofs.flaws import case_json
from kb.rules.proofs.prover import Prover, facts_of
from kb.rules.proofs.sampling import Sampler
from kb.rules.proofs.scope import plainest
from kb.rules.proofs.space import Domain, Space, accepts, conditions_by_attribute, domain
from kb.runtime.budget import Budget
from kb.values.attribute import Attribute

INVALID = Verdict("invalid")
_RANDOM_CASES = 100
_MAX_RULES_SAMPLED = 100

Versions = tuple[RuleSystem, RuleSystem]
Shift = tuple[Verdict, Verdict]


@dataclass(frozen=True)
class Change:
    """A complete case whose answer for `goal` has changed."""

    goal: str
    witness: Values
    before: Verdict
    after: Verdict

    def to_json(self) -> dict[str, object]:
        return {
            "witness": case_json(self.witness),
            **shift_json(self.goal, self.before, self.after),
        }


def shift_json(goal: str, before: Verdict, after: Verdict) -> dict[str, object]:
    statuses = {"before_status": before.status, "after_status": after.status}
    return {"goal": goal, "before": before.decisions, "after": after.decisions, **statuses}


class Comparison:
    """One goal in two versions. A version that lacks the goal answers `no_match`."""

    def __init__(self, versions: Versions, goal: str, budget: Budget) -> None:
        self._versions, self._goal = versions, goal
        self._plans: list[Plan] = [v.plan(goal) if goal in v.decisions else () for v in versions]
        self._readers = [v for v in versions if goal in v.decisions]
        self._domains = self._all_values()
        shared = {
            name: [v for v in values if all(accepts(a, v) for a in self._attributes(name))]
            for name, values in self._domains.items()
        }
        self._space = Space(shared, budget)
        self._random = Random(0)
        self._shifts: dict[Shift, None] = {}

    def changes(self, edited: tuple[Collection[str], Collection[str]]) -> Iterator[Change]:
        """Yield changes from one answer to another, each kind once; then more of the same kinds.

        The latter lie under rules of `edited`, the ids that each version alone has, that no case
        before them showed. If none is yielded, the versions are equivalent.
        """
        spare, shown = [], set[tuple[int, str]]()
        for case in self._likely(edited):
            self._space.circuit.budget.check("the proof")
            before, after = self._shift(case)
            if before != after:
                rules = self._edited_in(case, edited)
                if (before, after) not in self._shifts:
                    yield self._change(case)
                elif not rules <= shown:
                    spare.append(case)
                shown |= rules
        yield from map(self._change, self._refused())
        prover = Prover(self._space)
        wanted = partial(self._new_shift, prover)
        while (found := prover.find(self._plans, wanted, self._is_new)) is not None:
            yield self._change(found)
        yield from map(self._change, spare)

    def _all_values(self) -> dict[str, Domain]:
        """Return the values of each input, and of other attributes that one version may refuse."""
        asked = {name for v in self._readers for name in v.inputs(self._goal)}
        conditions = [conditions_by_attribute(plan) for plan in self._plans if plan]
        domains: dict[str, Domain] = {}
        for name in dict.fromkeys(n for v in self._readers for n in v.attributes):
            pairs = zip(self._readers, conditions, strict=True)
            readings = [(v.attributes[name], c[name]) for v, c in pairs if name in v.attributes]
            unused = name != self._goal and not any(name in v.decisions for v in self._readers)
            if name in asked or (unused and len({declaration(a) for a, _ in readings}) > 1):
                marks = set(readings[0][0].na) ^ set(readings[-1][0].na)
                domains[name] = [*dict.fromkeys([*domain(readings), *sorted(marks)]), None]
        return domains

    def _attributes(self, name: str) -> list[Attribute]:
        return [v.attributes[name] for v in self._readers if name in v.attributes]

    def _refused(self) -> Iterator[Values]:
        """Yield a case for each attribute and version that alone refuses some of its values."""
        usual = self._space.case({})
        for name, values in self._domains.items():
            for attribute in self._attributes(name):
                refused = [value for value in values if not accepts(attribute, value)]
                yield from ({**usual, name: value} for value in refused[:1])

    def _likely(self, edited: tuple[Collection[str], Collection[str]]) -> Iterator[Values]:
        """Yield cases around the edited rules, and random ones."""
        space, random = self._space, self._random
        for plan, ids in zip(self._plans, edited, strict=True):
            rules = [(d, p) for d in plan for p, name in enumerate(d.rules.ids) if name in ids]
            rules = rules[:: len(rules) // _MAX_RULES_SAMPLED + 1]
            samplers = {d: Sampler(space, d) for d in dict.fromkeys(d for d, _ in rules)}
            for decision, place in rules:
                for rivals in (decision.ordinary ^ 1 << place, 0):
                    if (inputs := samplers[decision].around(place, rivals, random)) is not None:
                        yield space.random_case(random) | inputs
        yield from (space.random_case(random) for _ in range(_RANDOM_CASES))

    def _new_shift(self, prover: Prover) -> Wire:
        circuit = prover.circuit
        answers = [prover.facts(prover.ends(plan)) for plan in self._plans]
        others = (
            circuit.any(
                [prover.differ(a, facts_of(v)) for a, v in zip(answers, shift, strict=True)]
            )
            for shift in self._shifts
            if INVALID not in shift
        )
        return circuit.all([prover.differ(*answers), *others])

    def _is_new(self, case: Values) -> bool:
        before, after = self._shift(case)
        return before != after and (before, after) not in self._shifts

    def _change(self, case: Values) -> Change:
        shift = self._shift(case)
        self._shifts[shift] = None
        if INVALID not in shift:
            case = plainest(self._space, case, lambda other: self._shift(other) == shift)
        return Change(self._goal, case, *shift)

    def _shift(self, case: Values) -> Shift:
        before, after = (self._verdict(version, case) for version in self._versions)
        return before, after

    def _verdict(self, version: RuleSystem, case: Values) -> Verdict:
        if self._goal not in version.decisions:
            return NO_MATCH
        try:
            answer = version.classify(_known_to(version, case), self._goal)
        except CaseError:
            return INVALID
        return Verdict(answer.status, answer.decisions)

    def _edited_in(
        self, case: Values, edited: tuple[Collection[str], Collection[str]]
    ) -> set[tuple[int, str]]:
        """Return the edited rules that fire for a case, each with its side."""
        return {
            (side, rule)
            for side, (version, ids) in enumerate(zip(self._versions, edited, strict=True))
            if self._goal in version.decisions
            for name, finding in version.classify(
                _known_to(version, case), self._goal
            ).results.items()
            for rule in version.decisions[name].ids(finding.fired)
            if rule in ids
        }


def declaration(attribute: Attribute) -> tuple[str, frozenset[str] | None]:
    """Return all that tells which values an attribute accepts."""
    listed = attribute.declared and attribute.kind == "symbol"
    return attribute.kind, attribute.known if listed else None


def _known_to(version: RuleSystem, case: Values) -> Values:
    return {name: value for name, value in case.items() if name in version.attributes}
