"""One decision, compiled: its rules, their index, and the verdict for those that fire."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial, reduce
from operator import and_, or_
from typing import NamedTuple

import numpy as np

from kb.errors import CaseError, RuleError
from kb.reduction.losses import Losses
from kb.rules.inference.index import Index
from kb.rules.inference.linking import typed_value
from kb.rules.inference.policies import (
    DEFER,
    NEEDS_INPUT,
    SCORE_UNITS,
    SCORED,
    Verdict,
    combine,
    count_votes,
    weigh_risk,
)
from kb.rules.model.rule import Conclusion, Policy
from kb.rules.model.ruleset import Counts, RuleSet
from kb.runtime.bits import Ints, members, pack, to_int
from kb.values.attribute import Attribute, Value

Values = dict[str, Value | None]

_MAX_REMEMBERED = 20_000
# Past this many partial completions, an answer counts as one that more input could change.
_MAX_COMPLETIONS = 2_000


class Unresolved(NamedTuple):
    """An attribute with no value yet: the inputs that it waits for, and what it may become.

    `candidates` is None for an input, which may become anything.
    """

    needs: frozenset[str]
    candidates: frozenset[Value | None] | None = None
    may_conflict: bool = False


class DecisionResult(NamedTuple):
    """What became of one decision in one case. Sets of rules are masks over the decision's rules.

    `pending` are the rules that could still fire and matter; `needs` the inputs they wait for.
    It is `may_conflict` if it waits for a step that may end in conflict.
    """

    verdict: Verdict
    fired: int
    overruled: int = 0
    pending: int = 0
    needs: frozenset[str] = frozenset()
    may_conflict: bool = False


class Decision:
    """The rules that conclude one attribute."""

    def __init__(
        self, name: str, rules: RuleSet, policy: Policy, attributes: Mapping[str, Attribute]
    ) -> None:
        self.name, self.rules, self.policy = name, rules, policy
        self._attributes = attributes
        self.scored = policy.name in SCORED
        self._losses = Losses.of(policy.losses) if policy.name == "risk" else None
        self._waiting = NEEDS_INPUT._replace(risk=DEFER if self._losses else None)
        self.otherwise = self.concluding([each.otherwise for each in rules.conclusions])
        if self.otherwise.bit_count() > 1:
            raise RuleError(f"{name} has more than one 'otherwise'")
        self.ordinary = ((1 << len(rules)) - 1) ^ self.otherwise
        self._verdicts: dict[Hashable, Verdict] = {}
        self._others: dict[int, int] = {}

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Travel to a worker as bare rules: without their table, their base or any cache."""
        rules = replace(self.rules, origin=None, counter=partial(Counts, *self.rules.counts))
        return Decision, (self.name, rules, self.policy, self._attributes)

    @cached_property
    def index(self) -> Index:
        return Index(self.rules, self._attributes)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The attributes that the rules test."""
        return tuple(self.index.masks)

    @cached_property
    def values(self) -> tuple[str, ...]:
        """The values that can be concluded, the most frequent in the table first."""
        classes = self.rules.classes.get(self.name, {})
        concluded = {value for each in self.rules.conclusions for value in each.values}
        return tuple(sorted(concluded, key=lambda value: (-classes.get(value, 0), value)))

    @cached_property
    def ranks(self) -> dict[str, int]:
        return {value: rank for rank, value in enumerate(self.values)}

    @cached_property
    def typed_outputs(self) -> dict[str, Value]:
        """Each concluded value as the conditions of other rules see it."""
        try:
            return {each: typed_value(self._attributes[self.name], each) for each in self.values}
        except CaseError as error:
            raise RuleError(f"a rule concludes a value that others cannot test: {error}") from None

    @cached_property
    def first_alternative(self) -> Ints:
        """For each rule, the first rule with its id: alternatives joined by `or` count once."""
        places = np.arange(len(self.rules))
        if self.rules.names is None:
            return places
        ids = np.array(self.rules.names, object)
        return np.maximum.accumulate(
            np.where(np.append(True, ids[1:] != ids[:-1])[: len(ids)], places, 0)
        )

    @cached_property
    def alternatives(self) -> int:
        """Under a policy with scores, the rules that share their id with another."""
        shared = np.bincount(self.first_alternative, minlength=1)[self.first_alternative] > 1
        return to_int(pack(shared)) if self.scored else 0

    @cached_property
    def scores(self) -> list[tuple[tuple[str, int], ...]]:
        """For each conclusion, its values with their scores in whole units; by default 1."""
        return [
            tuple(
                (value, round(score * SCORE_UNITS))
                for value, score in zip(
                    each.values, each.scores or [1] * len(each.values), strict=True
                )
            )
            for each in self.rules.conclusions
        ]

    def concluding(self, flags: list[bool]) -> int:
        """Return the rules whose conclusion is flagged."""
        return to_int(pack(np.array(flags, np.bool_)[self.rules.concludes])) if any(flags) else 0

    def ids(self, rules: int) -> tuple[str, ...]:
        ids = self.rules.ids
        return tuple(dict.fromkeys(ids[place] for place in [*members(rules)][::-1]))

    def evaluate(self, values: Values, opened: Mapping[str, Unresolved]) -> DecisionResult:
        """Answer a case. An attribute without a value is unknown; `opened` tells more of some."""
        try:
            masks = map(dict.__getitem__, self._masks, map(values.__getitem__, self.inputs))
            fired: int = reduce(and_, masks, self.ordinary)
        except KeyError:
            return self.evaluate_partial(*self.narrow(values, opened))
        return self.conclude(fired)

    def narrow(
        self, values: Values, opened: Mapping[str, Unresolved]
    ) -> tuple[int, dict[str, Unresolved]]:
        """Return the rules that the known values allow, and the attributes that are still open."""
        allowed, unknown = self.ordinary, {}
        for name, masks in self.index.masks.items():
            if name in values:
                allowed &= masks[values[name]]
            else:
                unknown[name] = opened.get(name) or Unresolved(frozenset({name}))
        return allowed, unknown

    def conclude(self, fired: int) -> DecisionResult:
        """Return the finding when these rules fire, and no other could."""
        fired = fired or self.otherwise
        tally = self.tally(fired)
        verdict = self._verdicts.get(tally) or self._verdict(tally)
        if self.policy.name == "priority":
            return DecisionResult(verdict, fired, self.outranked(fired, by=fired))
        return DecisionResult(verdict, fired)

    def tally(self, fired: int) -> tuple[int, ...] | frozenset[tuple[str, int]]:
        """Return all that a verdict depends on: the distinct conclusions, or the sums of scores."""
        if self.scored:
            return frozenset(self.votes(fired).items())
        conclusions = []
        while fired:
            number = self._concludes[fired.bit_length() - 1]
            conclusions.append(number)
            fired &= self._others.get(number) or self._all_but(number)
        conclusions.sort()
        return tuple(conclusions)

    def votes(self, fired: int) -> dict[str, int]:
        votes: dict[str, int] = {}
        for head in {self._first_alternative[place] for place in members(fired)}:
            for value, score in self.scores[self._concludes[head]]:
                votes[value] = votes.get(value, 0) + score
        return votes

    def outranked(self, rules: int, *, by: int) -> int:
        """Return those of `rules` whose priority is below that of some rule in `by`."""
        if self.policy.name == "priority":
            for level in self._levels:
                rules &= ~level
                if by & level:
                    return rules
        return 0

    def evaluate_partial(self, allowed: int, unknown: Mapping[str, Unresolved]) -> DecisionResult:
        """Answer a case whose known values allow some rules, while other attributes are open."""
        masks = self.index.masks
        choices = {
            name: masks[name].choices
            if each.candidates is None
            else frozenset(masks[name][value] for value in each.candidates)
            for name, each in unknown.items()
            if masks[name].tested & allowed
        }
        possible = reduce(and_, (reduce(or_, some) for some in choices.values()), allowed)
        fired = reduce(and_, (masks[name].free for name in choices), possible)
        result = self.conclude(fired)
        if self.policy.name == "agree" and fired:
            ambiguous = result.verdict.status == "ambiguous"
            pending = self._threats(fired, possible ^ fired) if ambiguous else 0
        else:
            pending = self._threats(fired, possible ^ fired) if fired else possible
            if fired and pending and self._settled(result.verdict, possible, choices):
                pending = 0
            # A step that may yet end in conflict could pass that on through any rule that tests it.
            may_conflict = allowed & reduce(
                or_, (masks[n].tested for n in choices if unknown[n].may_conflict), 0
            )
            may_conflict ^= self.outranked(may_conflict, by=fired)
            if pending := pending | may_conflict:
                result = DecisionResult(self._waiting, fired, may_conflict=bool(may_conflict))
        needs = (unknown[name].needs for name in choices if masks[name].tested & pending)
        return result._replace(pending=pending, needs=frozenset().union(*needs))

    def opening(self, result: DecisionResult) -> Unresolved:
        """Return what other rules can know of this attribute while it needs input."""
        reach = list(self._alike(result.fired | result.pending | self.otherwise))
        conclusions = [self.rules.conclusions[self._concludes[r.bit_length() - 1]] for r in reach]
        candidates = [self.typed_outputs[value] for each in conclusions for value in each.values]
        absent = [] if result.fired or self.otherwise else [None]
        rivals: dict[int, list[Conclusion]] = defaultdict(list)
        for each in conclusions if self.policy.name in ("agree", "priority", "risk") else ():
            if not each.otherwise:
                rivals[each.priority * (self.policy.name == "priority")].append(each)
        clash = any(combine("agree", some).status == "conflict" for some in rivals.values())
        return Unresolved(
            result.needs, frozenset([*candidates, *absent]), result.may_conflict or clash
        )

    def _verdict(self, tally: tuple[int, ...] | frozenset[tuple[str, int]]) -> Verdict:
        if isinstance(tally, tuple):
            verdict = combine(self.policy.name, [self.rules.conclusions[n] for n in tally])
        elif self._losses:
            verdict = weigh_risk(dict(tally), self._losses, self.ranks)
        else:
            verdict = count_votes(dict(tally))
        if len(self._verdicts) < _MAX_REMEMBERED:
            self._verdicts[tally] = verdict
        return verdict

    def _threats(self, fired: int, pending: int) -> int:
        """Return the pending rules that may bear on the verdict; none if it is sure to stand."""
        if self.scored:
            return 0 if not self._losses and self._lead_is_safe(fired, pending) else pending
        verdict, threats = self.conclude(fired).verdict, 0
        for alike in self._alike(pending):
            if self.conclude(fired | alike).verdict != verdict:
                threats |= alike
        if threats and self.policy.name == "priority":
            # A rule that agrees with the verdict still matters if it can overrule a threat.
            return pending ^ self.outranked(pending, by=fired)
        return threats

    def _lead_is_safe(self, fired: int, pending: int) -> bool:
        """Return whether the leader wins even if just the rules that favour a rival fire."""
        votes = self.votes(fired)
        leader = max(votes, key=votes.__getitem__)
        rivals = Counter(votes)
        loss_to_all = 0
        for head in {self._first_alternative[place] for place in members(pending)}:
            scores = dict(self.scores[self._concludes[head]])
            own = scores.get(leader, 0)
            loss_to_all += max(0, -own)
            for value, score in scores.items():
                rivals[value] += max(0, score - own) - max(0, -own)
        del rivals[leader]
        return all(score + loss_to_all < votes[leader] for score in rivals.values())

    def _settled(
        self, verdict: Verdict, possible: int, choices: Mapping[str, frozenset[int]]
    ) -> bool:
        """Return whether every completion of the case gives this verdict."""
        masks, stack = self.index.masks, [(possible, tuple(choices))]
        for _ in range(0 if self._losses else _MAX_COMPLETIONS):
            if not stack:
                return True
            possible, names = stack.pop()
            fired = reduce(and_, (masks[name].free for name in names), possible)
            threats = self._threats(fired, possible ^ fired)
            if self.conclude(fired).verdict != verdict:
                threats = possible ^ fired
                if not threats:
                    return False
            if threats:
                name = next(name for name in names if masks[name].tested & threats)
                rest = tuple(other for other in names if other != name)
                stack += [(each, rest) for each in sorted({possible & c for c in choices[name]})]
        return False

    def _alike(self, rules: int) -> Iterator[int]:
        """Divide rules by their conclusion."""
        while rules:
            others = rules & self._all_but(self._concludes[rules.bit_length() - 1])
            yield rules ^ others
            rules = others

    def _all_but(self, conclusion: int) -> int:
        if conclusion not in self._others:
            self._others[conclusion] = to_int(pack(self.rules.concludes != conclusion))
        return self._others[conclusion]

    @cached_property
    def _masks(self) -> list[dict[Value | None, int]]:
        return list(self.index.masks.values())

    @cached_property
    def _concludes(self) -> list[int]:
        numbers: list[int] = self.rules.concludes.tolist()
        return numbers

    @cached_property
    def _first_alternative(self) -> list[int]:
        first_alternative: list[int] = self.first_alternative.tolist()
        return first_alternative

    @cached_property
    def _levels(self) -> list[int]:
        """The rules of each priority, highest first."""
        priorities = np.array([c.priority for c in self.rules.conclusions])[self.rules.concludes]
        return [to_int(pack(priorities == level)) for level in np.unique(priorities)[::-1]]
