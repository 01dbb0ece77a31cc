"""Cases that get no answer, told as regions."""

from collections.abc import Iterator
from functools import reduce
from operator import and_, or_

from kb.rules.inference.decision import Decision, Values
from kb.rules.model.partition import DomainPartition
from kb.rules.model.rule import Condition, premise_text, quote
from kb.rules.proofs.branch import walk
from kb.rules.proofs.circuit import Wire
from kb.rules.proofs.flaws import Flaw
from kb.rules.proofs.scope import Scope
from kb.rules.proofs.space import Domain
from kb.values.attribute import ORDERED, Value

# For some of the attributes that a decision tests, the values that they may have.
Region = dict[str, Domain]


def gaps(scope: Scope, goal: str) -> Iterator[Flaw]:
    """Yield regions where no rule of the goal fires, until they hold every case with no answer.

    Each is as wide as it can be, and has a witness that lies in none before it.
    """
    plan, prover, circuit = scope.system.plan(goal), scope.prover, scope.space.circuit
    first = prover.branch(plan, prover.fixed[0])
    required = [first.among(name, scope.named(name)) for name in scope.space.domains]

    def unanswered() -> Wire:
        answered = (wire for end in prover.ends(plan) for wire in (end.matched, end.conflict))
        return circuit.all([*required, -circuit.any(answered)])

    def confirmed(case: Values) -> bool:
        return scope.status(goal, case) == "no_match"

    while (case := prover.find([plan], unanswered, confirmed)) is not None:
        values = dict(case)
        *_, (decision, _) = walk(plan, values, {})
        region = _widest(scope, decision, values)
        yield Flaw("gap", goal, _message(scope, goal, region, values), witness=case, goal=goal)
        inside = [first.among(name, some) for name, some in region.items()]
        if any(_by_similarity(scope, name) for name in region):
            inside.append(-scope.space.unlisted)
        required.append(-circuit.all(inside))


def _widest(scope: Scope, decision: Decision, values: Values) -> Region:
    """Widen a point: first free whole attributes, then stretch the others."""
    masks = decision.index.masks
    allowed = {name: masks[name][values[name]] for name in masks}

    def by_the_others(name: str) -> int:
        return reduce(and_, (m for n, m in allowed.items() if n != name), decision.ordinary)

    region: Region = {}
    for name in reversed(masks):
        choices = (masks[name][value] for value in _values(scope, name))
        anything = -1 if _by_similarity(scope, name) else reduce(or_, choices)
        if by_the_others(name) & anything:
            region[name] = [values[name]]
        else:
            allowed[name] = anything
    for name in region:
        if (value := values[name]) is not None:
            threats, known = by_the_others(name), [v for v in _values(scope, name) if v is not None]
            fits = [v == value or not masks[name][v] & threats for v in known]
            region[name] = _stretched(scope, name, known, fits, known.index(value))
            allowed[name] = reduce(or_, (masks[name][value] for value in region[name]))
    return dict(reversed(region.items()))


def _stretched(scope: Scope, name: str, known: list[Value], fits: list[bool], place: int) -> Domain:
    """Return the values that fit; of ordered ones, only the range around `place`."""
    if _by_similarity(scope, name):
        return [known[place]]
    if not _ranged(scope, name):
        return [value for value, fit in zip(known, fits, strict=True) if fit]
    first = max((p + 1 for p in range(place) if not fits[p]), default=0)
    return known[first : [*fits, False].index(False, place)]


def _values(scope: Scope, name: str) -> Domain:
    if name in scope.space.domains:
        return scope.named(name)
    return [*dict.fromkeys(scope.system.decisions[name].typed_outputs.values()), None]


def _by_similarity(scope: Scope, name: str) -> bool:
    return any(each.op == "~" for each in scope.conditions[name])


def _ranged(scope: Scope, name: str) -> bool:
    return name in scope.space.domains and scope.system.attributes[name].kind in ORDERED


def _message(scope: Scope, goal: str, region: Region, values: Values) -> str:
    """Describe a region and, if it lies in the gap of a step, the first cause for the witness."""
    message, steps = (
        f"No rule gives {quote(goal)} a value{_when(scope, region)}.",
        scope.system.decisions,
    )
    cause = goal
    while empty := [name for name in region if name in steps and values[name] is None]:
        cause = empty[0]
        region = _widest(scope, steps[cause], values)
    if cause == goal:
        return message
    return f"{message} For example, {quote(cause)} has none{_when(scope, region)}."


def _when(scope: Scope, region: Region) -> str:
    where = " and ".join(_described(scope, name, values) for name, values in region.items())
    return where and f" when {where}"


def _described(scope: Scope, name: str, values: Domain) -> str:
    attribute, known = scope.system.attributes[name], tuple(v for v in values if v is not None)
    if not known:
        derived = name in scope.system.decisions
        return f"{quote(name)} has no answer" if derived else Condition(name, "missing").text
    if _ranged(scope, name):
        bounds = _bounds(DomainPartition(attribute, scope.conditions[name]), known[0], known[-1])
    elif (
        attribute.kind == "symbol"
        and name in scope.space.domains
        and known[-1] not in attribute.known
    ):
        others = tuple(value for value in attribute.values if value not in known)
        bounds = [
            Condition(name, "!=", *others)
            if len(others) == 1
            else Condition(name, "not in", others)
        ]
        bounds = bounds if others else []
    else:
        bounds = [Condition(name, "=", *known) if len(known) == 1 else Condition(name, "in", known)]
    return premise_text(bounds) or f"{quote(name)} is not missing"


def _bounds(partition: DomainPartition, lowest: Value, highest: Value) -> list[Condition]:
    """Return the conditions for the cells from that of one value to that of another."""
    name, low, high = partition.attribute.name, partition.cell(lowest), partition.cell(highest)
    if low == high and low % 2:
        return [Condition(name, "=", lowest)]
    bounds = []
    if low > 0:
        bounds.append(Condition(name, ">=" if low % 2 else ">", partition.points[(low - 1) // 2]))
    if high < partition.missing - 1:
        bounds.append(Condition(name, "<=" if high % 2 else "<", partition.points[high // 2]))
    return bounds
