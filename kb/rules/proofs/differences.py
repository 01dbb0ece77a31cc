"""Cases that two versions answer differently, or the proof that there are none."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from decimal import Decimal
from itertools import chain
from random import Random
from typing import NamedTuple

import numpy as np

from kb.errors import CaseError
from kb.rules.inference.answer import Answer
from kb.rules.inference.decision import Decision
from kb.rules.inference.node import Values
from kb.rules.model.expression import CLOCK
from kb.rules.model.rule import literal, quote
from kb.rules.policies.verdict import INVALID, NO_MATCH, Verdict
from kb.rules.proofs.answers import SymbolicAnswer
from kb.rules.proofs.branch import Plan
from kb.rules.proofs.domains import Domain, Partitions, accepts, domain
from kb.rules.proofs.prover import Prover
from kb.rules.proofs.sampling import Sampler
from kb.rules.proofs.shifts import Change
from kb.rules.proofs.solver import Undecided
from kb.rules.proofs.space import Space
from kb.rules.proofs.symbolic import Symbolic, known
from kb.rules.proofs.terms import FALSE, TRUE, Prop
from kb.rules.proofs.witnesses import plausible, to_witness
from kb.runtime.bits import members, pack, to_int
from kb.runtime.budget import Budget
from kb.values.attribute import NUMERIC, Attribute, Value
from kb.values.typed import from_text, to_python

_RANDOM_CASES = 100
_MAX_RULES_SAMPLED = 100
# With more rules, translating them may take all the time, so cases are tried first.
_MAX_RULES_TRANSLATED_FIRST = 2_000

Versions = tuple[Partitions, Partitions]
# The ids of the rules that each version alone has.
Edited = tuple[Collection[str], Collection[str]]


class _Kind(NamedTuple):
    """A kind of change. Computed answers have no decisions here, but tell whether they rise."""

    before: Verdict
    after: Verdict
    rises: bool | None = None


class _Answer(NamedTuple):
    """The verdict of one version, and the `answer` if it has the goal and takes the case."""

    verdict: Verdict
    answer: Answer | None = None


class Comparison:
    """One goal in two versions. A version that lacks the goal answers `no_match`."""

    def __init__(self, versions: Versions, goal: str, edited: Edited, budget: Budget) -> None:
        self._versions, self._goal = versions, goal
        self._plans = [
            Plan(each, each.system.plan(goal) if goal in each.system.nodes else ())
            for each in versions
        ]
        self._readers = [plan for plan in self._plans if plan.nodes]
        self._edited = [_rules_among(*pair) for pair in zip(self._plans, edited, strict=True)]
        self._domains = self._all_values()
        shared = {
            name: each.keeping(value for value in each.values if self._all_take(name, value))
            for name, each in self._domains.items()
        }
        # Where the versions take no value in common, every case differs.
        self._comparable = all(each.values for each in shared.values())
        self._space = Space(
            {n: d if d.values else self._domains[n] for n, d in shared.items()}, budget
        )
        self._computed = any(map(self._is_computed, self._readers))
        kinds = {plan.partitions.attribute(goal).kind for plan in self._readers}
        self._numeric = kinds <= NUMERIC
        self._random = Random(0)
        self._told: dict[_Kind, None] = {}

    def changes(self) -> Iterator[Change]:
        """Yield changes from one answer to another, each kind once; then more of the same kinds.

        The latter lie under edited rules that no case before them showed. If none is yielded, the
        versions are equivalent.

        Raises:
            LimitError: There may be more kinds.
        """
        prover, goals = Prover(self._space), [(plan, self._goal) for plan in self._plans]
        # Translating shows which inputs the formulas read, and so need random values of their own.
        translate = self._comparable and (self._is_small() or self._has_formulas())
        cancel = translate and self._untold(*map(prover.answer, goals)) == FALSE
        spare, shown = [], set[tuple[int, str]]()
        for case in () if cancel else self._likely():
            self._space.budget.check("the proof")
            answers = self._answers(case)
            if (kind := self._kind(answers)) is not None:
                rules = self._edited_in(answers)
                if kind not in self._told:
                    yield self._change(case)
                elif not rules <= shown:
                    spare.append(case)
                shown |= rules
        yield from self._by_declarations()
        while (
            self._comparable
            and (found := prover.find(goals, self._untold, self._is_new)) is not None
        ):
            yield self._change(found)
        yield from map(self._change, spare)
        if not self._told and (odd := next(self._in_one_only(), None)):
            name, value = odd
            what = "is missing" if value is None else f"= {literal(value)} is allowed"
            raise Undecided(f"{quote(name)} {what} in only one version")

    def _is_small(self) -> bool:
        n_rules = sum(len(decision.rules) for each in self._edited for decision in each)
        return n_rules <= _MAX_RULES_TRANSLATED_FIRST

    def _has_formulas(self) -> bool:
        return any(version.system.formulas for version in self._versions)

    def _is_computed(self, plan: Plan) -> bool:
        """Return whether a goal may have too many values to tell each pair of them."""
        node = plan.nodes[-1]
        if isinstance(node, Decision) and (node.policy.ordered or node.votes_for_best):
            return node.policy.ordered
        return plan.partitions.attribute(self._goal).kind not in ("symbol", "boolean")

    # The cases

    def _all_values(self) -> dict[str, Domain]:
        """Return the values of each input, and of other attributes that one version may refuse."""
        versions = [plan.partitions for plan in self._readers]
        asked = {name for plan in self._readers for name in plan.inputs}
        domains: dict[str, Domain] = {}
        for name in dict.fromkeys([*(n for v in versions for n in v.system.attributes), CLOCK]):
            readings = [v.reading(name) for v in versions if self._knows(v, name)]
            unused = name != self._goal and not any(name in v.system.nodes for v in versions)
            if name in asked or (unused and len({_declaration(a) for a, _ in readings}) > 1):
                found = domain(readings)
                marks = sorted(set(readings[0][0].na) ^ set(readings[-1][0].na))
                blank = [None] if any(self._blanks(name)) else []
                domains[name] = found.keeping([*dict.fromkeys([*found.values, *marks]), *blank])
        return domains

    def _knows(self, version: Partitions, name: str) -> bool:
        return name == CLOCK or name in version.system.attributes

    def _attributes(self, name: str) -> list[Attribute]:
        versions = (plan.partitions for plan in self._readers)
        return [version.attribute(name) for version in versions if self._knows(version, name)]

    def _blanks(self, name: str) -> list[bool]:
        """Return for each version that reads an attribute whether it answers without a value."""
        return [
            name not in plan.inputs
            or (name != CLOCK and plan.partitions.system.may_be_missing(name, self._goal))
            for plan in self._readers
            if any(name in node.inputs for node in plan.nodes)
        ]

    def _all_take(self, name: str, value: Value | None) -> bool:
        """Return whether a value makes a complete case for both versions."""
        attributes = self._attributes(name)
        if not all(accepts(each, value) for each in attributes):
            return False
        return all(each.read(value) is not None for each in attributes) or all(self._blanks(name))

    def _in_one_only(self) -> Iterator[tuple[str, Value | None]]:
        """Yield values that only one version takes, and blanks that are missing in only one."""
        for name, (values, _, _) in self._domains.items():
            for attribute in self._attributes(name):
                refused = [value for value in values if not accepts(attribute, value)]
                yield from ((name, value) for value in refused[:1])
            if len(set(self._blanks(name))) > 1:
                yield name, None

    def _by_declarations(self) -> Iterator[Change]:
        """Yield the changes that these values show. The solver never sees them."""
        space = self._space
        for name, value in self._in_one_only():
            space.budget.check("the proof")
            others = (space.random_case(self._random) for _ in range(_RANDOM_CASES))
            cases = ({**each, name: value} for each in chain([space.case({})], others))
            case = next((each for each in cases if self._kind(self._answers(each))), None)
            if case is not None and self._is_new(case):
                yield self._change(case, keep=[name])

    def _likely(self) -> Iterator[Values]:
        """Yield cases around the edited rules, and random ones."""
        space, random = self._space, self._random
        for edited in self._edited:
            rules = [(d, index) for d, mask in edited.items() for index in sorted(members(mask))]
            rules = rules[:: len(rules) // _MAX_RULES_SAMPLED + 1] if self._comparable else []
            samplers = {d: Sampler(space, d) for d in dict.fromkeys(d for d, _ in rules)}
            for decision, index in rules:
                for rivals in (decision.ordinary & ~(1 << index), 0):
                    if (inputs := samplers[decision].around(index, rivals, random)) is not None:
                        yield space.random_case(random) | inputs
        yield from (space.random_case(random) for _ in range(_RANDOM_CASES))

    # By the solver

    def _untold(self, before: SymbolicAnswer, after: SymbolicAnswer) -> Prop:
        terms = self._space.terms
        told = (self._is_of_kind(kind, before, after) for kind in self._told)
        return terms.all([before.differs_from(after), -terms.any(told)])

    def _is_of_kind(self, kind: _Kind, before: SymbolicAnswer, after: SymbolicAnswer) -> Prop:
        props = []
        verdicts = kind.before, kind.after
        for plan, answer, verdict in zip(self._plans, (before, after), verdicts, strict=True):
            props.append(answer.has_status(verdict.status))
            if verdict.decisions:
                values = (self._typed(plan, text) for text in verdict.decisions)
                forms = tuple((known(value), TRUE) for value in values)
                props.append(answer.has_members(Symbolic(forms)))
        if kind.rises is not None:
            props.append(before.is_below(after) if kind.rises else -before.is_below(after))
        return self._space.terms.all(props)

    def _typed(self, plan: Plan, text: str) -> object:
        node = plan.nodes[-1]
        if isinstance(node, Decision):
            return to_python(node.item_kind, node.typed_outputs[text])
        kind = plan.partitions.attribute(self._goal).kind
        return to_python(kind, from_text(kind, text))

    # By the engine

    def _is_new(self, case: Values) -> bool:
        return self._kind(self._answers(case)) not in {None, *self._told}

    def _change(self, case: Values, keep: Collection[str] = ()) -> Change:
        answers = self._answers(case)
        kind, rules = self._kind(answers), self._edited_in(answers)
        assert kind is not None
        self._told[kind] = None

        def shows(other: Values) -> bool:
            before = self._answer(self._plans[0], other)
            if before.verdict.status != kind.before.status:
                return False
            answers = before, self._answer(self._plans[1], other)
            return self._kind(answers) == kind and rules <= self._edited_in(answers)

        case = plausible(self._space, case, shows, keep)
        before, after = (each.verdict for each in self._answers(case))
        return Change(self._goal, before, after, to_witness(case, *self._versions))

    def _kind(self, answers: Sequence[_Answer]) -> _Kind | None:
        """Return how an answer changes, if it does."""
        before, after = answers[0].verdict, answers[1].verdict
        if before == after:
            return None
        if not self._computed:
            return _Kind(before, after)
        rises = None
        if before.status == after.status == "decided" and self._numeric:
            rises = Decimal(before.decisions[0]) < Decimal(after.decisions[0])
        return _Kind(Verdict(before.status), Verdict(after.status), rises)

    def _answers(self, case: Values) -> list[_Answer]:
        return [self._answer(plan, case) for plan in self._plans]

    def _answer(self, plan: Plan, case: Values) -> _Answer:
        if not plan.nodes:
            return _Answer(NO_MATCH)
        system = plan.partitions.system
        given = {n: value for n, value in case.items() if n in system.attributes or n == CLOCK}
        try:
            answer = system.answer(system.read(given), self._goal)
        except CaseError:
            return _Answer(INVALID)
        return _Answer(Verdict(answer.status, answer.decisions), answer)

    def _edited_in(self, answers: Sequence[_Answer]) -> set[tuple[int, str]]:
        """Return the edited rules that fire in the answers, each with its side."""
        return {
            (side, rule)
            for side, (_, answer) in enumerate(answers)
            if answer
            for decision, edited in self._edited[side].items()
            if edited and decision.name in answer.results
            for rule in decision.ids(answer.results[decision.name].fired & edited)
        }


def _rules_among(plan: Plan, ids: Collection[str]) -> dict[Decision, int]:
    """Return, for each decision of a plan, its rules that have one of these ids."""
    return {
        node: to_int(pack(np.array([each in ids for each in node.rules.ids], np.bool_)))
        for node in plan.nodes
        if isinstance(node, Decision)
    }


def _declaration(attribute: Attribute) -> Hashable:
    """Return all that tells which values an attribute accepts."""
    listed = attribute.known if attribute.declared and attribute.kind == "symbol" else None
    return attribute.kind, listed, attribute.low, attribute.high
