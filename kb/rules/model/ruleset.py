"""Many rules, kept as arrays until someone looks at them."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import numpy as np

from kb.rules.model import printing
from kb.rules.model.formula import Assertion, Formula
from kb.rules.model.odds import effect
from kb.rules.model.rule import Conclusion, Condition, Evidence, Policy, Rule
from kb.runtime.bits import Ints
from kb.runtime.budget import check_limit
from kb.runtime.lazy import Lazy
from kb.runtime.paged import Paged
from kb.runtime.ragged import Ragged
from kb.runtime.results import Result, json_fields
from kb.tables.table import Table
from kb.values.attribute import Attribute

if TYPE_CHECKING:
    import polars as pl

T = TypeVar("T")

NO_EVIDENCE = -1


class Counts(NamedTuple):
    """For each rule: the objects it matches, and those among them with each concluded value.

    A written rule has NO_EVIDENCE as its `matched`, and counts of 1.
    """

    matched: Ints
    by_value: Ragged


@dataclass(frozen=True)
class Origin:
    """The table that rules were learned from, and how.

    `known_gaps` spares loading the table to find its `gaps`.
    """

    decision: str
    options: Mapping[str, object]
    table: Callable[[], Table]
    known_gaps: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "table", Lazy.of(self.table))

    @cached_property
    def gaps(self) -> tuple[str, ...]:
        """The conditions that some object has no value for."""
        if self.known_gaps is not None:
            return self.known_gaps
        return tuple(each.name for each in self.table().conditions if not each.codes.all())


@json_fields("rules", "count", "complete", unless_none=["rules", "steps"], schema="rules/rules")
@dataclass(frozen=True)
class RuleListing(Result):
    """What `kb rules` and `kb query` print. With --count or --output there are no `rules`."""

    rules: list[Rule] | None
    count: int
    complete: bool
    steps: list[dict[str, Any]] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class RuleSet(Paged[Rule]):
    """A sequence of rules, with the declarations and formulas that they need.

    Rule i has the conditions numbered `premises.at(i)` and the conclusion numbered `concludes[i]`.
    Without `names`, ids run r1, r2, … `counter` gives the evidence when it is first needed.
    `complete` is false when a limit or the time cut induction short. `text` is the file that
    written rules came from. `classes` counts the objects of each class of each learned decision.
    `overrides` are the ids of written rules that were added to take a learned rule's place.
    `scales` has the decisions whose learned scores are logarithms of odds, with that of a score
    of 1.
    """

    conditions: Sequence[Condition]
    premises: Ragged
    conclusions: Sequence[Conclusion]
    concludes: Ints
    attributes: tuple[Attribute, ...] = ()
    policies: Mapping[str, Policy] = field(default_factory=dict)
    names: Sequence[str] | None = None
    reasons: Mapping[str, str] = field(default_factory=dict)
    origin: Origin | None = None
    classes: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    counter: Callable[[], Counts] | None = None
    complete: bool = True
    n_streamed: int = 0
    first_number: int = 1
    text: str | None = None
    formulas: tuple[Formula, ...] = ()
    assertions: tuple[Assertion, ...] = ()
    overrides: frozenset[str] = frozenset()
    scales: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.counter:
            object.__setattr__(self, "counter", Lazy.of(self.counter))

    @classmethod
    def of(
        cls,
        rules: Iterable[Rule],
        attributes: Iterable[Attribute] = (),
        policies: Mapping[str, Policy] | None = None,
        formulas: Iterable[Formula] = (),
        assertions: Iterable[Assertion] = (),
    ) -> Self:
        """Pack rules, leaving out their evidence. Rules with one id must lie side by side."""
        rules = list(rules)
        conditions: dict[Condition, int] = {}
        conclusions: dict[Conclusion, int] = {}
        premises = [[_number(conditions, each) for each in rule.conditions] for rule in rules]
        concludes = [_number(conclusions, rule.conclusion) for rule in rules]
        return cls(
            list(conditions),
            Ragged.of(premises),
            list(conclusions),
            np.array(concludes, np.int64),
            tuple(attributes),
            policies or {},
            names=[rule.id for rule in rules],
            reasons={rule.id: rule.because for rule in rules if rule.because},
            formulas=tuple(formulas),
            assertions=tuple(assertions),
        )

    @classmethod
    def join(cls, parts: Sequence["RuleSet"]) -> "RuleSet":
        """Put rules one after another. The origin is that of the first learned part."""
        if len(parts) == 1:
            return parts[0]
        conditions: dict[Condition, int] = {}
        conclusions: dict[Conclusion, int] = {}
        premises, concludes = [], [np.zeros(0, np.int64)]
        for part in parts:
            numbers = np.array([_number(conditions, c) for c in part.conditions], np.int64)
            premises.append(Ragged(part.premises.starts, numbers[part.premises.items]))
            numbers = np.array([_number(conclusions, c) for c in part.conclusions], np.int64)
            concludes.append(numbers[part.concludes])
        return cls(
            list(conditions),
            Ragged.join(premises),
            list(conclusions),
            np.concatenate(concludes),
            names=[name for part in parts for name in part.ids],
            reasons={name: why for part in parts for name, why in part.reasons.items()},
            origin=next((part.origin for part in parts if part.origin), None),
            classes={name: each for part in parts for name, each in part.classes.items()},
            scales={name: each for part in parts for name, each in part.scales.items()},
            counter=lambda: Counts(
                np.concatenate([part.counts.matched for part in parts] + [concludes[0]]),
                Ragged.join([part.counts.by_value for part in parts]),
            ),
            complete=all(part.complete for part in parts),
            formulas=tuple({each.name: each for part in parts for each in part.formulas}.values()),
        )

    @property
    def n_found(self) -> int:
        """How many rules there are, with those that were streamed and not kept."""
        return len(self) + self.n_streamed

    @cached_property
    def ids(self) -> Sequence[str]:
        if self.names is not None:
            return self.names
        return [f"r{self.first_number + index}" for index in range(len(self))]

    @cached_property
    def counts(self) -> Counts:
        if self.counter:
            return self.counter()
        n_values = np.array([len(each.values) for each in self.conclusions], np.int64)
        lengths = n_values[self.concludes]
        ones = Ragged.sized(lengths, np.ones(lengths.sum(), np.int64))
        return Counts(np.full(len(self), NO_EVIDENCE), ones)

    def take(self, rules: Ints | Sequence[int]) -> Self:
        """Return the rules at these indices, with their ids and evidence."""
        indices = np.asarray(rules, np.int64)
        premises = self.premises.take(indices)
        conditions, items = _used(self.conditions, premises.items)
        conclusions, concludes = _used(self.conclusions, self.concludes[indices])
        ids = self.ids
        return replace(
            self,
            conditions=conditions,
            premises=Ragged(premises.starts, items),
            conclusions=conclusions,
            concludes=concludes,
            names=[ids[index] for index in indices.tolist()],
            text=None,
            counter=lambda: Counts(
                self.counts.matched[indices], self.counts.by_value.take(indices)
            ),
        )

    def without(self, ids: Collection[str]) -> Self:
        """Return the rules that have none of these ids."""
        if not ids:
            return self
        return self.take([index for index, name in enumerate(self.ids) if name not in ids])

    def where(
        self,
        *,
        min_support: int = 1,
        max_length: int | None = None,
        conclusion: str | None = None,
        limit: int | None = None,
    ) -> Self:
        """Choose rules by support, by the number of attributes tested, or by a concluded value."""
        check_limit(limit)
        wanted = np.ones(len(self), np.bool_)
        if min_support > 1:
            wanted &= self.counts.by_value.sums() >= min_support
        if max_length is not None:
            names = [condition.attribute for condition in self.conditions]
            lengths = [len({names[each] for each in premise}) for premise in self.premises.lists()]
            wanted &= np.array(lengths) <= max_length
        if conclusion is not None:
            concluding = [conclusion in each.values for each in self.conclusions]
            wanted &= np.array(concluding, np.bool_)[self.concludes]
        indices = np.flatnonzero(wanted)[:limit]
        if len(indices) == len(self):
            return self
        return replace(
            self.take(indices), complete=self.complete and len(indices) == int(wanted.sum())
        )

    def to_json(self, *, listing: bool = True) -> dict[str, Any]:
        """Return what `kb rules` prints with --json; without `listing`, all but the rules."""
        return RuleListing(list(self) if listing else None, self.n_found, self.complete).to_json()

    def meanings(self) -> list[Hashable]:
        """Return a key for each rule, equal where conditions and conclusion are, in any order."""
        conditions = [
            each._replace(value=tuple(sorted(set(each.values)))) if each.op.endswith("in") else each
            for each in self.conditions
        ]
        condition, conclusions = conditions.__getitem__, self.conclusions
        pairs = zip(self.premises.lists(), self.concludes.tolist(), strict=True)
        return [(frozenset(map(condition, each)), conclusions[number]) for each, number in pairs]

    def wholes(self) -> Iterator[tuple[Hashable, list[int]]]:
        """Yield each rule's meaning and indices, taking those with one id together."""
        meanings = self.meanings()
        for _, run in groupby(range(len(self)), self.ids.__getitem__):
            indices = list(run)
            yield frozenset(map(meanings.__getitem__, indices)), indices

    def same_as(self, other: "RuleSet") -> bool:
        """Return quickly whether both hold the same rules in the same way."""
        arrays = zip(
            (*self.premises, self.concludes), (*other.premises, other.concludes), strict=True
        )
        held = [[*each.conditions, *each.conclusions, *each.ids] for each in (self, other)]
        return all(np.array_equal(*pair) for pair in arrays) and held[0] == held[1]

    def __getstate__(self) -> dict[str, object]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __len__(self) -> int:
        return len(self.concludes)

    def pick(self, rules: Ints | Sequence[int]) -> list[Rule]:
        """Build the rules at these indices."""
        indices, ids, counts = np.asarray(rules, np.int64), self.ids, self.counts
        picked = []
        for index, premise, concludes, matched, by_value in zip(
            indices.tolist(),
            self.premises.lists_at(indices),
            self.concludes[indices].tolist(),
            counts.matched[indices].tolist(),
            counts.by_value.lists_at(indices),
            strict=True,
        ):
            conclusion, evidence, told = self.conclusions[concludes], None, ""
            if matched != NO_EVIDENCE:
                evidence = Evidence(tuple(by_value), matched, *self._totals[concludes])
                if scale := self.scales.get(conclusion.attribute):
                    sizes = self.classes[conclusion.attribute]
                    told = effect(conclusion, sizes, scale, always=not premise)
            because = self.reasons.get(ids[index], "")
            conditions = tuple(map(self.conditions.__getitem__, premise))
            picked.append(Rule(ids[index], conditions, conclusion, because, evidence, told))
        return picked

    @cached_property
    def _totals(self) -> list[tuple[int, int, int]]:
        """For each conclusion: objects with one of its values, and its table's objects, classes."""
        n_objects = {name: sum(classes.values()) for name, classes in self.classes.items()}
        totals = []
        for each in self.conclusions:
            classes = self.classes.get(each.attribute, {})
            n_concluded = sum(classes.get(value, 0) for value in each.values)
            totals.append((n_concluded, n_objects.get(each.attribute, 0), len(classes)))
        return totals

    def declarations(self) -> Iterator[str]:
        """Yield the lines that the rules need before them to mean the same when read back."""
        return printing.declarations(self)

    def to_frame(self) -> "pl.DataFrame":
        """Return a polars frame with a row for each rule."""
        return printing.frame(self)

    def __str__(self) -> str:
        return "\n".join([*self.declarations(), *printing.lines(self)])

    def __repr__(self) -> str:
        return printing.preview(self)

    def _repr_html_(self) -> str:
        return printing.html_preview(self)


def _number(numbers: dict[T, int], key: T) -> int:
    return numbers.setdefault(key, len(numbers))


def _used(pool: Sequence[T], numbers: Ints) -> tuple[list[T], Ints]:
    """Keep the entries of a pool that `numbers` name, and renumber."""
    used = np.zeros(len(pool), np.bool_)
    used[numbers] = True
    kept = [pool[number] for number in np.flatnonzero(used).tolist()]
    return kept, (np.cumsum(used) - 1)[numbers]
