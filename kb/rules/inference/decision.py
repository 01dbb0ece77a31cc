"""One decision, compiled: its rules, their index, and the verdict for those that fire."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from operator import and_, itemgetter
from typing import Any

import numpy as np

from kb.errors import CaseError, RuleError
from kb.rules.inference import partial
from kb.rules.inference.index import Index
from kb.rules.inference.node import DecisionResult, Node, Pending, Unresolved, Values, failed
from kb.rules.model.expression import Expression
from kb.rules.model.inferred_kinds import typed_value
from kb.rules.model.rule import Policy
from kb.rules.model.ruleset import NO_EVIDENCE, RuleSet
from kb.rules.policies import hit_policy
from kb.rules.policies.base import HitPolicy
from kb.rules.policies.lowering import Lowering, SymbolicVerdict
from kb.rules.policies.verdict import (
    DEFER,
    NEEDS_INPUT,
    SCORE_UNITS,
    Claim,
    Subject,
    Verdict,
    add_scores,
)
from kb.runtime.bits import Ints, members, pack, to_int
from kb.values.attribute import Attribute, Kind, Value, write_value
from kb.values.typed import MISSING_ITEM, AnyValue, from_python, from_text, to_python

# The remembered results of a decision take about this many bytes at most.
_MEMORY = 8_000_000


class TypedValues(dict[str, Value]):
    """Concluded values by their text, as the conditions of other rules see them."""

    def __init__(self, attribute: Attribute, stated: Sequence[str]) -> None:
        """If a stated value is not of the attribute's kind, all stay text; `misfit` tells why."""
        self.kind, self.misfit = attribute.kind, ""
        try:
            super().__init__({text: typed_value(attribute, text) for text in stated})
        except CaseError as error:
            self.kind, self.misfit = "symbol", str(error)

    def __missing__(self, text: str) -> Value:
        value: Value = from_text(self.kind, text)
        return value


class Decision(Node):
    """The rules that conclude one attribute. A set of them is a mask with a bit for each."""

    def __init__(
        self,
        name: str,
        rules: RuleSet,
        policy: Policy | HitPolicy,
        attributes: Mapping[str, Attribute],
        *,
        all_learned: bool = False,
    ) -> None:
        self.name, self.rules, self.attributes = name, rules, attributes
        self.policy = policy if isinstance(policy, HitPolicy) else hit_policy(policy)
        self.scored, self._all_learned = self.policy.scored, all_learned
        self.waiting = NEEDS_INPUT._replace(risk=DEFER if self.policy.acts else None)
        self.otherwise = self.concluding([each.otherwise for each in rules.conclusions])
        if self.otherwise.bit_count() > 1:
            raise RuleError(f"{name} has more than one 'otherwise'")
        self.ordinary = ((1 << len(rules)) - 1) ^ self.otherwise
        self.computed = self.concluding([each.computed for each in rules.conclusions])
        # The results that are remembered, by the rules that fire.
        self.results: dict[int, DecisionResult] = {}
        self._verdicts: dict[tuple[int, ...], Verdict] = {}
        self._n_remembered = _MEMORY // (400 + len(rules) // 4)
        self._others: dict[int, int] = {}

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Travel to a worker as bare rules: without their table, their base or any cache."""
        return Decision, (self.name, replace(self.rules, origin=None), self.policy, self.attributes)

    @cached_property
    def index(self) -> Index:
        return Index(self.rules, self.attributes)

    @cached_property
    def tested(self) -> tuple[str, ...]:
        """The attributes and hidden formulas that the rules test."""
        return tuple(self.index.masks)

    @cached_property
    def tested_values(self) -> Callable[[Mapping[str, Any]], Sequence[Any]]:
        """Picks the values of `tested` from a case, and raises KeyError if it lacks one."""
        names = self.tested
        return itemgetter(*names) if len(names) > 1 else lambda case: [case[n] for n in names]

    @cached_property
    def formulas(self) -> tuple[str, ...]:
        """The hidden formulas that the rules conclude."""
        return tuple({each.values[0]: 0 for each in self.rules.conclusions if each.computed})

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.tested, *self.formulas]))

    @cached_property
    def values(self) -> tuple[str, ...]:
        """The values that rules conclude as such, the most frequent in the table first."""
        classes = self.rules.classes.get(self.name, {})
        stated = {v for each in self.rules.conclusions if not each.computed for v in each.values}
        return tuple(sorted(stated, key=lambda value: (-classes.get(value, 0), value)))

    @cached_property
    def ranks(self) -> dict[str, int]:
        return {value: rank for rank, value in enumerate(self.values)}

    @cached_property
    def typed_outputs(self) -> TypedValues:
        stated = self.values if self.policy.reads_values else ()
        return TypedValues(self.attributes[self.name], stated)

    @property
    def item_kind(self) -> Kind:
        """The kind of each of a verdict's values."""
        return self.typed_outputs.kind

    @property
    def kind(self) -> Kind:
        """The kind of the answer as a whole."""
        return "any" if self.policy.lists else self.item_kind

    @property
    def misfit(self) -> str:
        """Why some concluded value is not of the attribute's kind, if that is so."""
        return self.typed_outputs.misfit

    @property
    def votes_for_best(self) -> bool:
        """Whether every value of a verdict is stated by a rule, so that rules can vote on it."""
        return not self.computed and not self.policy.result_kind

    @cached_property
    def written(self) -> int:
        """The rules that were written, not learned."""
        return 0 if self._all_learned else to_int(pack(self.rules.counts.matched == NO_EVIDENCE))

    @cached_property
    def first_alternative(self) -> Ints:
        """For each rule, the first with its id and conclusion: those joined by `or` count once."""
        indices = np.arange(len(self.rules))
        if self.rules.names is None:
            return indices
        first: dict[tuple[str, int], int] = {}
        keys = zip(self.rules.names, self._concludes, strict=True)
        return np.array([first.setdefault(key, i) for i, key in enumerate(keys)], np.int64)

    @cached_property
    def alternatives(self) -> int:
        """Under a policy where each rule counts, the rules that share their id with another."""
        shared = np.bincount(self.first_alternative, minlength=1)[self.first_alternative] > 1
        return to_int(pack(shared)) if self.policy.additive else 0

    @cached_property
    def claims(self) -> list[Claim]:
        """What each conclusion says. A score is 1 by default."""
        return [
            Claim(
                each.values,
                tuple(
                    round(score * SCORE_UNITS) for score in each.scores or [1] * len(each.values)
                ),
            )
            for each in self.rules.conclusions
        ]

    @cached_property
    def levels(self) -> list[int]:
        """For each conclusion, the priority that counts: a higher one overrules a lower one."""
        return [each.priority if self.policy.ranked else 0 for each in self.rules.conclusions]

    def concluding(self, flags: list[bool]) -> int:
        """Return the rules whose conclusion is flagged."""
        return to_int(pack(np.array(flags, np.bool_)[self.rules.concludes])) if any(flags) else 0

    def ids(self, rules: int) -> tuple[str, ...]:
        ids = self.rules.ids
        return tuple(dict.fromkeys([ids[index] for index in sorted(members(rules))]))

    def whole_rules(self, rules: int) -> list[int]:
        """Return the indices of these rules, ascending, with the first of each's alternatives."""
        return sorted({self._first_alternative[rule] for rule in members(rules)})

    def reading(self, name: str) -> int:
        """Return the rules that test an attribute or hidden formula, or conclude that formula."""
        masks, conclusions = self.index.masks, self.rules.conclusions
        concluding = self.concluding(
            [each.computed and name in each.values for each in conclusions]
        )
        return concluding | (masks[name].tested if name in masks else 0)

    def evaluate(self, values: Values, opened: Pending) -> DecisionResult:
        try:
            masks = map(dict.__getitem__, self._masks, self.tested_values(values))
            fired: int = reduce(and_, masks, self.ordinary)
            return self.results.get(fired) or self._concluded(fired, values)
        except KeyError:
            return partial.evaluate(self, *self.narrow(values, opened), values)

    def narrow(self, values: Values, opened: Pending) -> tuple[int, dict[str, Unresolved]]:
        """Return the rules that the known values allow, and the inputs that are still open."""
        allowed, unknown, masks = self.ordinary, {}, self.index.masks
        for name in self.inputs:
            if name not in values:
                unknown[name] = opened.get(name) or self._unknown[name]
            elif name in masks:
                allowed &= masks[name][values[name]]
        return allowed, unknown

    def conclude(self, fired: int, values: Values | None = None) -> DecisionResult:
        """Return the result when these rules fire, and no other could.

        It needs input if `values` lacks a formula that a rule in force concludes.
        """
        try:
            return self.results.get(fired) or self._concluded(fired, values or {})
        except KeyError:
            fired = fired or self.otherwise
            return DecisionResult(self.waiting, fired, self.outranked(fired, by=fired))

    def counted(self, rules: int) -> tuple[int, ...]:
        """Return the conclusions that the policy combines, when these rules are in force."""
        if not self.policy.additive:
            distinct = []
            while rules:
                distinct.append(index := self._concludes[rules.bit_length() - 1])
                rules &= self._others.get(index) or self._all_but(index)
            return tuple(sorted(distinct))
        firsts = self.whole_rules(rules)
        if self.policy.ordered:
            return tuple(self._concludes[rule] for rule in sorted(firsts, key=self._turn))
        return tuple(sorted([self._concludes[rule] for rule in firsts]))

    def tally(self, fired: int) -> Hashable:
        """Return all that the verdict takes from these rules, whatever others fire with them."""
        if self.scored:
            return frozenset(self.votes(fired).items())
        return fired if self.policy.ordered else self.counted(fired)

    def votes(self, fired: int) -> dict[str, int]:
        """Return each value's sum of scores."""
        return add_scores(map(self.claims.__getitem__, self.counted(fired)))

    def concluded_formulas(self, rules: int) -> list[str]:
        """Return the hidden formulas that these rules conclude."""
        indices = (self._concludes[rule] for rule in members(rules & self.computed))
        return [self.rules.conclusions[index].values[0] for index in indices]

    def outranked(self, rules: int, *, by: int) -> int:
        """Return those of `rules` whose priority is below that of some rule in `by`."""
        if self.policy.ranked and by:
            for level in self._by_level:
                rules &= ~level
                if by & level:
                    return rules
        return 0

    def with_alternatives(self, rules: int) -> int:
        """Return these rules, and those that `or` joins to them."""
        firsts = self.first_alternative
        return to_int(pack(np.isin(firsts, firsts[list(members(rules))])))

    def by_conclusion(self, rules: int) -> Iterator[tuple[int, int]]:
        """Divide rules by their conclusion: yield its index, and its rules."""
        while rules:
            index = self._concludes[rules.bit_length() - 1]
            others = rules & self._all_but(index)
            yield index, rules ^ others
            rules = others

    def outputs(self, verdict: Verdict) -> tuple[Value, ...]:
        typed = tuple(map(self.typed_outputs.__getitem__, verdict.decisions))
        if not self.policy.lists or verdict.status == "no_match":
            return typed
        kind = self.item_kind
        return (AnyValue([None if v == MISSING_ITEM else to_python(kind, v) for v in typed]),)

    def opening(self, result: DecisionResult) -> Unresolved:
        if result.error:
            return failed(result.error)
        outlook = result.outlook or partial.outlook(self, result, {}, {}, {})
        return outlook._replace(may_conflict=outlook.may_conflict or result.may_conflict)

    def lower(self, premises: Sequence[Expression]) -> tuple[Lowering, SymbolicVerdict]:
        """Return the rules and their verdict as expressions, for all cases at once.

        `premises` tell whether each rule fires.
        """
        order = range(len(self.rules))
        rules = Lowering(
            self.subject,
            self.rules,
            self.claims,
            premises=premises,
            levels=self.levels,
            order=sorted(order, key=self._turn) if self.policy.additive else None,
            constant=self._constant,
        )
        return rules, self.policy.lowered(rules)

    @cached_property
    def subject(self) -> Subject:
        return Subject(self.attributes[self.name], self.ranks)

    def _constant(self, text: str) -> object:
        if not self.policy.reads_values:
            return text
        return to_python(self.item_kind, self.typed_outputs[text])

    def _concluded(self, fired: int, values: Values) -> DecisionResult:
        standing = fired or self.otherwise
        overruled = self.outranked(standing, by=fired)
        counted = self.counted(standing ^ overruled)
        if (standing ^ overruled) & self.computed:
            claims = [self._claim(index, values) for index in counted]
            return DecisionResult(self.policy.combined(claims, self.subject), standing, overruled)
        verdict = self._verdicts.get(counted)
        if verdict is None:
            verdict = self.policy.combine([self.claims[i] for i in counted], self.subject)
        result = DecisionResult(verdict, standing, overruled)
        if len(self.results) < self._n_remembered:
            self.results[fired] = result
        if len(self._verdicts) < self._n_remembered:
            self._verdicts[counted] = verdict
        return result

    def _claim(self, conclusion: int, values: Values) -> Claim:
        claim = self.claims[conclusion]
        if not self.rules.conclusions[conclusion].computed:
            return claim
        value = values[name := claim.values[0]]
        if value is None:
            return Claim((MISSING_ITEM,), claim.scores)
        if self.item_kind == "any" != (kind := self.attributes[name].kind):
            value = from_python("any", to_python(kind, value))
        return Claim((value if isinstance(value, str) else write_value(value),), claim.scores)

    def _turn(self, rule: int) -> tuple[int, int]:
        """Sort rules by priority, where the policy keeps an order, and then as they are written."""
        priority = self.rules.conclusions[self._concludes[rule]].priority
        return -priority if self.policy.ordered else 0, rule

    def _all_but(self, conclusion: int) -> int:
        if conclusion not in self._others:
            self._others[conclusion] = to_int(pack(self.rules.concludes != conclusion))
        return self._others[conclusion]

    @cached_property
    def _unknown(self) -> dict[str, Unresolved]:
        """What each input may become. Under learned rules it may be a gap, as in their table."""
        learned = self.rules.origin is not None
        return {
            name: partial.unknown_input(self.attributes[name], optional=learned)
            for name in self.inputs
        }

    @cached_property
    def _masks(self) -> list[dict[Value | None, int]]:
        return list(self.index.masks.values())

    @cached_property
    def _concludes(self) -> list[int]:
        indices: list[int] = self.rules.concludes.tolist()
        return indices

    @cached_property
    def _first_alternative(self) -> list[int]:
        indices: list[int] = self.first_alternative.tolist()
        return indices

    @cached_property
    def _by_level(self) -> list[int]:
        """The rules of each priority, highest first."""
        levels = np.array(self.levels)[self.rules.concludes]
        return [to_int(pack(levels == level)) for level in np.unique(levels)[::-1]]
