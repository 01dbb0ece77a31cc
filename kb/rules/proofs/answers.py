"""The answer for a goal over several branches, for every case at once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise

from kb.rules.policies.verdict import Status
from kb.rules.proofs.step import SymbolicStep
from kb.rules.proofs.symbolic import Symbolic, Symbols
from kb.rules.proofs.terms import FALSE, Prop


class SymbolicAnswer:
    """What the last steps of some branches say together. Without any, it is `no_match`."""

    def __init__(self, symbols: Symbols, ends: Sequence[SymbolicStep]) -> None:
        self._symbols, self._terms, self._ends = symbols, symbols.terms, ends

    @cached_property
    def invalid(self) -> Prop:
        return self._terms.any(step.invalid for step in self._ends)

    @cached_property
    def conflict(self) -> Prop:
        return self._terms.any(step.conflict for step in self._ends)

    @cached_property
    def matched(self) -> Prop:
        return self._terms.any(step.matched for step in self._ends)

    @cached_property
    def members(self) -> Symbolic:
        """Each value that may be among the decisions, and where it is. Several may hold at once."""
        return self._members(self._ends)

    @cached_property
    def unsettled(self) -> Prop:
        """Whether the answer is ambiguous or in conflict."""
        ambiguous = (step.ambiguous for step in self._ends)
        return self._terms.any([self.conflict, self._varies, *ambiguous])

    def has_status(self, status: Status) -> Prop:
        if status == "invalid":
            return self.invalid
        if status == "conflict":
            parts = [self.conflict]
        elif status == "ambiguous":
            parts = [self.unsettled, -self.conflict]
        elif status == "decided":
            parts = [self.matched, -self.unsettled]
        elif status == "no_match":
            parts = [-self.matched, -self.conflict]
        else:
            return FALSE
        return self._terms.all([-self.invalid, *parts])

    def has_members(self, members: Symbolic) -> Prop:
        return -self._members_differ(self.members, members)

    def differs_from(self, other: "SymbolicAnswer") -> Prop:
        """Return whether the status or the decisions differ."""
        terms = self._terms
        parts = [
            terms.differ(self.conflict, other.conflict),
            terms.differ(self.unsettled, other.unsettled),
            terms.differ(self.matched, other.matched),
            self._members_differ(self.members, other.members),
        ]
        firsts = [*self._ends[:1], *other._ends[:1]]
        if len(firsts) == 2 and any(step.ordered for step in firsts):
            reordered = -self._symbols.same(*(step.listed for step in firsts))
            # Branches that differ give their values sorted.
            parts.append(terms.all([reordered, -self._varies, -other._varies]))
        valid = terms.all([-self.invalid, terms.any(parts)])
        return terms.any([terms.differ(self.invalid, other.invalid), valid])

    def is_below(self, other: "SymbolicAnswer") -> Prop:
        """Return whether a number or date of this answer is less than one of the other."""
        return self._symbols.is_below(self.members, other.members)

    @cached_property
    def _varies(self) -> Prop:
        """Whether the branches do not all have the same values."""
        found = []
        for first, step in pairwise(self._ends):
            found.append(self._members_differ(self._members([first]), self._members([step])))
            if step.ordered:
                found.append(-self._symbols.same(first.listed, step.listed))
        return self._terms.any(found)

    def _members(self, steps: Iterable[SymbolicStep]) -> Symbolic:
        where = defaultdict(list)
        for step in dict.fromkeys(steps):
            for offer in step.offers:
                for form, prop in offer.value:
                    where[form].append(self._terms.all([offer.where, prop]))
        joined = ((form, self._terms.any(props)) for form, props in where.items())
        return Symbolic(tuple((form, prop) for form, prop in joined if prop != FALSE))

    def _members_differ(self, one: Symbolic, other: Symbolic) -> Prop:
        if dict(one.forms) == dict(other.forms):
            return FALSE
        pairs = (*self._symbols.among(one, other), *self._symbols.among(other, one))
        return self._terms.any(self._terms.all([there, -shared]) for there, shared in pairs)
