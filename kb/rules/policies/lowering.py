"""A decision as expressions, for the prover and the exports, which know no policy.

The trees have `Test`, `And`, `Or`, `Not`, `If`, `Compare`, `Arithmetic`, calls of `sum` and `exp`,
constants, a `Name` for each computed conclusion, and a `Part` for each of the `definitions`. All
logic in them is true or false: a computed conclusion counts only where it is not missing.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from math import gcd
from typing import NamedTuple

from kb.rules.model.expression import FALSE, TRUE, Compare, Constant, Expression, Name
from kb.rules.model.formula import Test
from kb.rules.model.rule import Condition
from kb.rules.model.ruleset import RuleSet
from kb.rules.policies.logic import Part, all_of, any_of, negation, number, total
from kb.rules.policies.verdict import SCORE_UNITS, Claim, Subject

_BLOCK = 16


class Term(NamedTuple):
    """A value that a decision may have. `text` is None where it is known only in a case."""

    text: str | None
    value: Expression


class Group(NamedTuple):
    """Rules that say the same, and whether any is in force. Scores are in the `score_unit`."""

    terms: tuple[Term, ...]
    scores: tuple[int, ...]
    in_force: Expression


class Offer(NamedTuple):
    """A term is among the verdict's values `when` this holds."""

    term: Term
    when: Expression


class SymbolicVerdict(NamedTuple):
    """A verdict for every case at once.

    The status is `no_match` unless `matched`; else `conflict` or `ambiguous` if that holds, and
    else `decided`. The values are those of the `offers` that hold: in this order and with repeats
    if the policy is `ordered`, and else as a set.
    """

    matched: Expression
    offers: Sequence[Offer]
    ambiguous: Expression = FALSE
    conflict: Expression = FALSE


class Lowering:
    """The rules of one decision as expressions, and the definitions that these share.

    `definitions` maps the label of each `Part` to its tree, which uses only earlier parts. It
    grows as more is asked for. `premises[i]` tells whether the conditions of rule i hold.
    """

    def __init__(
        self,
        subject: Subject,
        rules: RuleSet,
        claims: Sequence[Claim],
        *,
        premises: Sequence[Expression],
        levels: Sequence[int],
        order: Sequence[int] | None,
        constant: Callable[[str], object],
    ) -> None:
        """Take a claim and a level for each conclusion; a higher level overrules a lower one.

        With an `order` of the rules, each rule makes a group of its own. `constant` gives a
        concluded value in its own type.
        """
        self.attribute, self.ranks = subject
        self.definitions: dict[str, Expression] = {}
        self._rules, self._claims, self._levels = rules, claims, levels
        self._order, self._constant = order, constant
        self._concludes: list[int] = rules.concludes.tolist()
        self.premises = premises
        self._ordinary = [
            rule
            for rule, each in enumerate(self._concludes)
            if not rules.conclusions[each].otherwise
        ]
        self._divisor = gcd(*(score for claim in claims for score in claim.scores)) or 1

    @property
    def score_unit(self) -> Decimal:
        """The score that 1 stands for in `groups` and `scores`."""
        return Decimal(self._divisor) / SCORE_UNITS

    def define(self, label: str, tree: Expression) -> Expression:
        """Give a tree a label, so that it is written and computed once."""
        if isinstance(tree, Constant | Part | Name | Test):
            return tree
        label = f"{self.attribute.name} {label}"
        while label in self.definitions:
            label = f"{label} {len(self.definitions)}"
        self.definitions[label] = tree
        return Part(label)

    def in_force(self, rule: int) -> Expression:
        """Return whether a rule fires and is not overruled."""
        return self._unless_overruled(self.premises[rule], self._concludes[rule])

    @cached_property
    def groups(self) -> list[Group]:
        groups = []
        for rules, fires in self._firing:
            index = self._concludes[rules[0]]
            claim = self._claims[index]
            if self._rules.conclusions[index].computed:
                terms: tuple[Term, ...] = (Term(None, Name(claim.values[0])),)
            else:
                terms = tuple(Term(text, Constant(self._constant(text))) for text in claim.values)
            in_force = self._unless_overruled(fires, index)
            scores = tuple(score // self._divisor for score in claim.scores)
            groups.append(Group(terms, scores, self.define("rule in force", in_force)))
        return groups

    @cached_property
    def matched(self) -> Expression:
        """Whether any rule is in force."""
        return TRUE if len(self._ordinary) < len(self._concludes) else self._any_fires

    @cached_property
    def concludes_missing(self) -> Expression:
        """Whether a rule in force has a computed conclusion that is missing."""
        missing = (
            all_of([group.in_force, Test(Condition(term.value.name, "missing"))])
            for group in self.groups
            for term in group.terms
            if isinstance(term.value, Name)
        )
        return self.define("is missing", any_of(missing))

    @cached_property
    def claimed(self) -> dict[Term, Expression]:
        """For each term, sorted by text with computed ones last: whether a rule in force has it."""
        found = defaultdict(list)
        for group in self.groups:
            for term in group.terms:
                found[term].append(group.in_force)
        terms = sorted(found, key=lambda term: (term.text is None, term.text or ""))
        return {
            term: self.define(f"may be {term.text or 'computed'}", any_of(found[term]))
            for term in terms
        }

    @cached_property
    def scores(self) -> dict[Term, Expression]:
        """For each term: the sum of its scores in the rules in force."""
        found = defaultdict(list)
        for group in self.groups:
            for term, score in zip(group.terms, group.scores, strict=True):
                found[term].append((group.in_force, number(score)))
        return {
            term: self.define(f"score of {term.text}", total(found[term])) for term in self.claimed
        }

    def any_before(self, flags: Sequence[Expression]) -> list[Expression]:
        """Return for each flag whether an earlier one holds, in trees that stay small and low."""
        blocks = [flags[start : start + _BLOCK] for start in range(0, len(flags), _BLOCK)]
        earlier = [FALSE] if len(blocks) < 2 else self._before_blocks(blocks)
        return [
            any_of([before, *block[:index]])
            for block, before in zip(blocks, earlier, strict=False)
            for index in range(len(block))
        ]

    def differing(self, offers: Sequence[Offer]) -> Expression:
        """Return whether two offers with different values hold."""
        fixed = [when for term, when in offers if term.text is not None]
        pairs = [all_of(pair) for pair in zip(fixed, self.any_before(fixed), strict=True)]
        for index, (term, when) in enumerate(offers):
            for other, other_when in offers[:index] if term.text is None else ():
                pairs.append(all_of([when, other_when, Compare("!=", term.value, other.value)]))
        return any_of(pairs)

    def rests_on(self, troubled: Mapping[str, Expression], *, faults: bool = False) -> Expression:
        """Return whether the verdict rests on a step that is in conflict, or has a fault.

        `troubled` tells of some steps whether they are. The verdict rests on one if a rule in
        force concludes it, or if a rule tests it that nothing sound rules out or overrules. A
        rule of which a sound alternative fires does not rest on `faults`.
        """
        flags = [troubled.get(each.attribute, FALSE) for each in self._rules.conditions]
        doubtful = {r: any_of(flags[each] for each in self._conditions[r]) for r in self._ordinary}
        resting = [
            all_of([group.in_force, troubled.get(term.value.name, FALSE)])
            for group in self.groups
            for term in group.terms
            if isinstance(term.value, Name)
        ]
        if any(flag != FALSE for flag in doubtful.values()):
            sound = [(r, all_of([self.premises[r], negation(doubtful[r])])) for r in self._ordinary]
            overruled = self._above(sound)
            excused = self._by_alternatives(sound) if faults else {}
            for rule, flag in doubtful.items():
                tests = (any_of([self._tests[c], flags[c]]) for c in self._conditions[rule])
                level = self._levels[self._concludes[rule]]
                spared = any_of([overruled[level], excused.get(rule, FALSE)])
                resting.append(all_of([flag, *tests, negation(spared)]))
        return any_of(resting)

    @cached_property
    def _tests(self) -> list[Test]:
        return [Test(each) for each in self._rules.conditions]

    @cached_property
    def _conditions(self) -> list[list[int]]:
        return self._rules.premises.lists()

    def _by_alternatives(self, firing: Sequence[tuple[int, Expression]]) -> dict[int, Expression]:
        """Return for each rule that has alternatives whether any of them fires."""
        alike = defaultdict(list)
        for rule, fires in firing:
            alike[self._rules.ids[rule], self._concludes[rule]].append((rule, fires))
        found: dict[int, Expression] = {}
        for some in (each for each in alike.values() if len(each) > 1):
            any_fires = self.define("alternative", any_of(fires for _, fires in some))
            found |= {rule: any_fires for rule, _ in some}
        return found

    def _before_blocks(self, blocks: Sequence[Sequence[Expression]]) -> list[Expression]:
        wholes = [self.define("any of some", any_of(block)) for block in blocks[:-1]]
        return [self.define("any before", each) for each in self.any_before([*wholes, FALSE])]

    @cached_property
    def _firing(self) -> list[tuple[list[int], Expression]]:
        """The rules of each group, and whether any of them fires."""
        alike: dict[object, list[int]] = defaultdict(list)
        for rule in self._order or range(len(self._concludes)):
            index = self._concludes[rule]
            conclusion = self._rules.conclusions[index]
            said = conclusion.values, conclusion.computed, conclusion.otherwise, self._levels[index]
            alike[(index, self._rules.ids[rule]) if self._order else said].append(rule)
        return [
            (rules, self.define(self._label(rules), any_of(self.premises[r] for r in rules)))
            for rules in alike.values()
        ]

    def _label(self, rules: list[int]) -> str:
        values = self._claims[self._concludes[rules[0]]].values
        return f"rule {rules[0] + 1}" if self._order else f"is {' or '.join(values)}"

    @cached_property
    def _ordinary_firing(self) -> list[tuple[int, Expression]]:
        ordinary = set(self._ordinary)
        return [(rules[0], fires) for rules, fires in self._firing if rules[0] in ordinary]

    @cached_property
    def _any_fires(self) -> Expression:
        return self.define("rule fires", any_of(fires for _, fires in self._ordinary_firing))

    @cached_property
    def _overruled(self) -> dict[int, Expression]:
        return self._above(self._ordinary_firing)

    def _unless_overruled(self, fires: Expression, conclusion: int) -> Expression:
        if self._rules.conclusions[conclusion].otherwise:
            return negation(self._any_fires)
        return all_of([fires, negation(self._overruled[self._levels[conclusion]])])

    def _above(self, firing: Sequence[tuple[int, Expression]]) -> dict[int, Expression]:
        """Return for each level whether a rule of a higher one fires, given when some rules do."""
        by_level = defaultdict(list)
        for rule, fires in firing:
            by_level[self._levels[self._concludes[rule]]].append(fires)
        levels = sorted(by_level, reverse=True)
        flags = [self.define(f"priority {each}", any_of(by_level[each])) for each in levels[:-1]]
        return {
            level: self.define(f"above priority {level}", higher)
            for level, higher in zip(levels, self.any_before([*flags, FALSE]), strict=False)
        }
