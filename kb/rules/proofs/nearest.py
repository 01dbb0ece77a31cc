"""The least changes to a case that give another answer, solved through formulas."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial

from kb.errors import LimitError
from kb.rules.inference.chaining import follow
from kb.rules.inference.node import Values
from kb.rules.inference.system import RuleSystem
from kb.rules.model.expression import CLOCK
from kb.rules.model.rule import Condition
from kb.rules.model.valueset import ValueSet
from kb.rules.proofs.algebra import add, constant
from kb.rules.proofs.answers import SymbolicAnswer
from kb.rules.proofs.branch import Plan
from kb.rules.proofs.dates import DAY, to_seconds
from kb.rules.proofs.decimals import Number
from kb.rules.proofs.domains import Partitions, accepts
from kb.rules.proofs.prover import Prover
from kb.rules.proofs.space import Space
from kb.rules.proofs.symbolic import TYPES, Quantity, always, to_value
from kb.rules.proofs.terms import Prop
from kb.runtime.budget import Budget
from kb.values.attribute import NUMERIC, ORDERED, Attribute, Value
from kb.values.typed import from_python, to_python

_MAX_ROUNDS = 6
_SHARES = 256
_SIGNIFICANT_DIGITS = 3


class NotProvedFewest(LimitError):
    """The search ended early. Its best `changes` work, but fewer might do."""

    def __init__(self, message: str, changes: Values) -> None:
        super().__init__(message)
        self.changes = changes


def nearest_cases(
    system: RuleSystem,
    case: Values,
    goal: str,
    wanted: Sequence[Condition],
    *,
    fixed: Collection[str] = (),
    budget: Budget,
) -> Iterator[Values]:
    """Yield changes to a case after which a goal is decided as wanted, the fewest first.

    No set of changed attributes contains an earlier one, and the engine has confirmed each. New
    values lie in their declared ranges, and as near to the old ones as round values were found to
    be. Unknown inputs are filled in where the answer needs them, and do not count as changes.

    Args:
        system: The rules.
        case: The values as read. Steps among them count as inputs.
        goal: The decision or formula.
        wanted: Conditions on the goal, all of which must hold.
        fixed: The attributes that cannot change.
        budget: The time.

    Raises:
        LimitError: The budget expired, or it is undecided whether there are more. If some
            changes had been found by then, this is a `NotProvedFewest`.
    """
    return _Search(system, case, goal, wanted, fixed, budget).changes()


class _Search:
    """`_same` tells, for each input that the case gives, whether it keeps its value."""

    def __init__(
        self,
        system: RuleSystem,
        case: Values,
        goal: str,
        wanted: Sequence[Condition],
        fixed: Collection[str],
        budget: Budget,
    ) -> None:
        given = {name: value for name, value in case.items() if name != goal and value is not None}
        named = [Condition(name, "=", value) for name, value in given.items()]
        self._partitions = partitions = Partitions(system, [*wanted, *named])
        self._plan = Plan.given(partitions, goal, given)
        self._goal, self._wanted, self._fixed = goal, wanted, {*fixed, CLOCK}
        self._allowed = ValueSet.meeting(partitions[goal], wanted)
        self._case: Values = {name: given[name] for name in self._plan.inputs if name in given}
        for name in self._plan.inputs:
            if name == CLOCK:
                self._case.setdefault(CLOCK, system.now())
            elif name in case and name not in given and system.may_be_missing(name, goal):
                self._case[name] = None
        if self._case.get(CLOCK) and CLOCK not in given:
            partitions.conditions[CLOCK].append(Condition(CLOCK, "=", self._case[CLOCK]))
        domains = {
            name: partitions.domain(name, missing=self._may_be_blank(name))
            for name in self._plan.inputs
        }
        self._space = Space(domains, budget)
        self._prover, self._terms = Prover(self._space), self._space.terms
        self._same = {name: self._space.inputs[name].like([v]) for name, v in self._case.items()}

    def changes(self) -> Iterator[Values]:
        algebra, terms = self._space.symbols.algebra, self._terms
        required = [same for name, same in self._same.items() if name in self._fixed]
        changeable = [-same for name, same in self._same.items() if name not in self._fixed]
        n_changed = add(*(algebra.where(prop, constant(1)) for prop in changeable))
        least = 0
        earlier: list[set[str]] = []

        def is_new(changed: set[str], most: float = math.inf) -> bool:
            repeats = any(each <= changed for each in earlier)
            return len(changed) <= most and changed.isdisjoint(self._fixed) and not repeats

        while (found := self._find(required, is_new)) is not None:
            found = self._pruned(found)
            while (size := len(self._changed(found)) - 1) >= least:
                few = algebra.at_most(n_changed, constant(size))
                try:
                    fewer = self._find([*required, few], partial(is_new, most=size))
                except LimitError as error:
                    raise NotProvedFewest(str(error), self._told(found)) from None
                if fewer is None:
                    break
                found = self._pruned(fewer)
            changed = self._changed(found)
            least = len(changed)
            yield self._told(self._nearest(found, changed))
            earlier.append(set(changed))
            required.append(terms.any(self._same[name] for name in changed))

    def _may_be_blank(self, name: str) -> bool:
        """An input may stay missing, and may become so if a rule tests for that."""
        if name in self._case and self._case[name] is None:
            return True
        tested = any(each.op == "missing" for each in self._partitions.conditions[name])
        return tested and name not in self._partitions.system.nodes

    def _find(self, required: Sequence[Prop], allows: Callable[[set[str]], bool]) -> Values | None:
        """Find a case that works, and whose set of changed names is allowed.

        The solver goes by `required`, but the cases tried around its proposal do not.
        """

        def confirmed(case: Values) -> bool:
            return allows(set(self._changed(case))) and self._works(case)

        def wanted(answer: SymbolicAnswer) -> Prop:
            meets = map(self._prover.branch(self._plan).meets, self._wanted)
            return self._terms.all([answer.has_status("decided"), *meets, *required])

        return self._prover.find([(self._plan, self._goal)], wanted, confirmed)

    def _works(self, case: Values) -> bool:
        known_values = {n: v for n, v in case.items() if n in self._case or n not in self._fixed}
        verdict = follow(self._plan.nodes, known_values)[self._goal].verdict
        decided = verdict.status == "decided"
        return decided and self._plan.nodes[-1].outputs(verdict)[0] in self._allowed

    def _pruned(self, case: Values) -> Values:
        """Take back each change that a case works without."""
        for name in self._changed(case):
            if self._works(without := case | {name: self._case[name]}):
                case = without
        return case

    def _changed(self, case: Values) -> list[str]:
        return [name for name, value in self._case.items() if case[name] != value]

    def _told(self, case: Values) -> Values:
        """Return the changes, and those unknown inputs that the answer needs."""
        for name in [name for name in case if name not in self._case]:
            without = {other: value for other, value in case.items() if other != name}
            case = without if self._works(without) else case
        return {
            n: value for n, value in case.items() if n not in self._case or value != self._case[n]
        }

    def _nearest(self, case: Values, changed: Sequence[str]) -> Values:
        """Let the engine pull the values back, and the solver look for others that are nearer."""
        attributes = (self._partitions.attribute(name) for name in changed)
        axes = [
            _Axis(each, old, new)
            for each in attributes
            if each.kind in ORDERED
            and (old := self._case[each.name]) is not None
            and (new := case[each.name]) is not None
        ]
        kept = [same for name, same in self._same.items() if name not in changed]
        with suppress(LimitError), self._space.little_effort():
            for _ in range(_MAX_ROUNDS if axes else 0):
                for together in [axes, *([axis] for axis in axes)]:
                    case = self._pulled_back(case, together)
                bounds = (self._nearer(axis, case) for axis in axes)
                nearer = self._find([*kept, *bounds], set(changed).issuperset)
                if nearer is None or not all(axis.is_nearer(nearer, case) for axis in axes):
                    break
                case = nearer
        return case

    def _pulled_back(self, case: Values, axes: Sequence["_Axis"]) -> Values:
        """Bisect the line from the old values to the new ones."""
        n_steps = max(axis.steps(case) for axis in axes)
        n_steps = n_steps if len(axes) == 1 else min(n_steps, _SHARES)
        best, failing, working = case, 0, n_steps + 1
        while failing + 1 < working:
            self._space.budget.check("the search for changes")
            middle = (failing + working) // 2
            moved = {axis.name: axis.at(case, Fraction(middle, n_steps)) for axis in axes}
            allowed = all(accepts(axis.attribute, moved[axis.name]) for axis in axes)
            if allowed and self._works(case | moved):
                best, working = case | moved, middle
            else:
                failing = middle
        return best

    def _nearer(self, axis: "_Axis", case: Values) -> Prop:
        symbols, radius = self._space.symbols, abs(axis.distance(case)) - axis.unit
        value = self._space.inputs[axis.name].value(axis.attribute)
        low, high = (always(axis.quantity(axis.start + sign * radius)) for sign in (-1, 1))
        return self._terms.all([symbols.is_below(low, value), symbols.is_below(value, high)])


class _Axis:
    """A number, date or time that moves away from its `start` in round steps of one `unit`."""

    def __init__(self, attribute: Attribute, old: Value, new: Value) -> None:
        self.attribute, self.name = attribute, attribute.name
        self._type = TYPES[attribute.kind]
        self.start = self._amount(old)
        self.unit = Fraction({"date": DAY, "time": 60}.get(attribute.kind, 1))
        if attribute.kind == "number":
            given = to_python("number", old)
            leading = (given or to_python("number", new)).adjusted()
            places = max(0, -given.as_tuple().exponent, _SIGNIFICANT_DIGITS - 1 - leading)
            self.unit = Fraction(1, 10**places)

    def distance(self, case: Values) -> Fraction:
        return self._amount(case[self.name]) - self.start

    def is_nearer(self, case: Values, other: Values) -> bool:
        return case[self.name] is not None and abs(self.distance(case)) <= abs(self.distance(other))

    def steps(self, case: Values) -> int:
        return math.ceil(abs(self.distance(case)) / self.unit)

    def at(self, case: Values, share: Fraction) -> Value:
        """Return the round value at a share of the way to that of a case."""
        way = math.ceil(self.steps(case) * share) * self.unit
        amount = self.start + (way if self.distance(case) > 0 else -way)
        value: Value = from_python(self.attribute.kind, to_value(self._type, amount))
        return value

    def quantity(self, amount: Fraction) -> Quantity:
        return Quantity(self._type, Number(constant(amount)))

    def _amount(self, value: Value | None) -> Fraction:
        typed = to_python(self.attribute.kind, value)
        return Fraction(typed) if self.attribute.kind in NUMERIC else to_seconds(typed)
