"""The fewest changes to a case that make its goal decided with a wanted value.

The search works back from the goal. A decision has a value only if some rule for that value
fires, so it branches on that rule, the witness, and narrows what each attribute may be. When
nothing is left to choose, it runs the nearest case that fits. If that fails, it branches on how to
stop a rule that stands against a witness, or else on which input to change next. Every case that
succeeds lies under some branch, so the first success in order of cost is a smallest one.

It needs steps that conclude stated values, one each. `changes.py` has the way through formulas.
"""

import heapq
import math
from collections.abc import Callable, Collection, Iterator, Set
from enum import Enum
from functools import cache
from itertools import count
from typing import NamedTuple

from kb.rules.dialogue.nearness import ascending, attributes_of, by_failures, nearest_rows
from kb.rules.dialogue.possibilities import conditions_on, possibilities
from kb.rules.inference.answer import Answer
from kb.rules.inference.node import Values
from kb.rules.model.partition import DomainPartition
from kb.rules.policies.verdict import SCORE_UNITS
from kb.runtime.bits import members
from kb.runtime.budget import Budget
from kb.values.attribute import Value

MAX_CHANGES = 5
# The budget counts steps, so that the result does not depend on the machine.
MAX_STEPS = 200_000
_STEPS_FOR_OTHERS = 10_000


class _Unknown(Enum):
    UNKNOWN = 0


_UNKNOWN = _Unknown.UNKNOWN
# As a set of rivals: no rule may fire, nor be left able to.
_ALL = -1
# As a set of an input's options: what the case has.
_UNCHANGED = 1
_Option = Value | None | _Unknown


class Changes(NamedTuple):
    """Ways to get a value, all of one size. `proved`: none is smaller or, with no ways, exists."""

    ways: list[Values]
    proved: bool


class _Node(NamedTuple):
    """A set of cases. `domains` are masks over each attribute's options; absent means all.

    Option 0 of an input is what the case has, and `cost` counts the inputs that may not keep it.
    `agenda` lists the narrowed decisions that lack a witness. `witnesses` holds for the others
    their value, and the rules that must not fire. `distance` is that of the last case run.
    """

    domains: dict[str, int]
    agenda: frozenset[str]
    witnesses: dict[str, tuple[_Option, int]]
    cost: int = 0
    depth: int = 0
    distance: float = math.inf


_Key = Callable[[_Node], tuple[float, float]]


def smallest_changes(
    answer: Answer,
    values: Set[str],
    budget: Budget,
    *,
    fixed: Collection[str] = (),
    steps: int = MAX_STEPS,
) -> Changes:
    """Return the fewest changes that give the goal one of `values`, each checked by a run.

    Giving an unknown input counts as a change. An input becomes missing only if a rule tests that,
    and a symbol of a learned table takes only values that are known. Those in `fixed` stay.
    """
    return _Search(answer, values, budget, fixed, steps).run()


def _cheapest(node: _Node) -> tuple[float, float]:
    return node.cost, -node.depth


def _nearest(node: _Node) -> tuple[float, float]:
    return node.distance, -node.depth if node.agenda or node.distance == math.inf else node.cost


class _Search:
    def __init__(
        self, answer: Answer, values: Set[str], budget: Budget, fixed: Collection[str], steps: int
    ) -> None:
        self.answer, self.wanted, self.budget, self.system = answer, values, budget, answer.system
        self.conditions = conditions_on(self.system, answer.goal)
        self.case, self.fixed, self.max_steps = answer.known, fixed, steps
        self.steps = {name: self.system.decisions[name] for name in answer.results}
        self.order = {name: index for index, name in enumerate(self.steps)}
        self.inputs = self._inputs()
        learned = (rules for rules in self.system.sources.values() if rules.origin)
        self.tabled = {attribute.name for rules in learned for attribute in rules.attributes}
        self.options, self.holds = cache(self._options), cache(self._holds)
        self.rivals, self.naming = cache(self._rivals), cache(self._naming)
        self.frontier: list[tuple[tuple[float, float], int, _Node, Iterator[_Node]]] = []
        self.tickets, self.spent = count(), 0
        # For each set of inputs, the nearest options found to work.
        self.found: dict[frozenset[str], dict[str, int]] = {}
        self.size = math.inf

    def run(self) -> Changes:
        goal, steps = self.answer.goal, self.max_steps
        wanted = sum(1 << i for i, each in enumerate(self.options(goal)) if each in self.wanted)
        self._push(iter([_Node({goal: wanted}, frozenset({goal}), {})]), _cheapest)
        self._explore(_cheapest, steps // 4, lambda: bool(self.found))
        for row in () if self.found else nearest_rows(self.answer, self.wanted):
            self._copy(row)
        self._explore(_nearest, 3 * steps // 4, lambda: bool(self.found))
        self._explore(_cheapest, steps, lambda: self.frontier[0][2].cost >= self.size)
        exhaustive = all(self.system.attributes[name].kind != "interval" for name in self.inputs)
        proved = exhaustive and all(entry[2].cost >= self.size for entry in self.frontier)
        if self.found:
            self._explore(_cheapest, self.spent + _STEPS_FOR_OTHERS, lambda: False)
        ways = sorted(self.found.values(), key=lambda way: (sum(way.values()), list(way)))
        return Changes([self._values(way) for way in ways[:MAX_CHANGES]], proved or self.size <= 1)

    def _explore(self, key: _Key, until: int, enough: Callable[[], bool]) -> None:
        self.frontier = sorted((key(entry[2]), *entry[1:]) for entry in self.frontier)
        while self.frontier and self.spent < until and not enough() and not self.budget.expired:
            self.budget.report("Searching for changes", self.spent)
            _, _, node, siblings = heapq.heappop(self.frontier)
            self.spent += 1 + len(node.domains) // 50
            if node.cost <= self.size:
                self._push(self._witnessed(node) if node.agenda else self._repaired(node), key)
                self._push(siblings, key)

    def _push(self, nodes: Iterator[_Node], key: _Key) -> None:
        """Queue the first of some nodes that ascend in cost; the others wait behind it."""
        if node := next(nodes, None):
            heapq.heappush(self.frontier, (key(node), next(self.tickets), node, nodes))

    def _witnessed(self, node: _Node) -> Iterator[_Node]:
        """Yield a node for each way in which the last decision of the agenda may get its value."""
        name = max(node.agenda, key=self.order.__getitem__)
        decision, options = self.steps[name], self.options(name)
        node = node._replace(agenda=node.agenda - {name}, depth=node.depth + 1)
        wanted = {options[index]: 1 << index for index in ascending(node.domains[name])}

        def settled(value: _Option, rivals: int) -> _Node:
            witnesses = {**node.witnesses, name: (value, rivals)}
            return node._replace(domains={**node.domains, name: wanted[value]}, witnesses=witnesses)

        def by(rule: int) -> Iterator[_Node]:
            conclusion = int(decision.rules.concludes[rule])
            needed = {each: self.holds(name, rule, each) for each in attributes_of(decision, rule)}
            for value in decision.rules.conclusions[conclusion].values:
                self.spent += 1 + len(node.domains) // 50
                if value in wanted:
                    rivals = self.rivals(name, conclusion, value)
                    yield from self._narrowed(settled(value, rivals), needed)

        unchanged = [
            masks[self.case[each]] if each in self.case else masks.free
            for each, masks in decision.index.masks.items()
            if each not in self.steps and node.domains.get(each, _UNCHANGED) & _UNCHANGED
        ]
        self.spent += len(unchanged) // 4
        free, *costlier = by_failures(self.naming(name, node.domains[name]), unchanged)
        for rule in ascending(free):
            yield from by(rule)
        if None in wanted and not decision.otherwise:
            yield settled(None, _ALL)
        if _UNKNOWN in wanted and not self.case.keys() >= set(self.inputs):
            yield settled(_UNKNOWN, 0)
        for layer in costlier:
            for rule in ascending(layer):
                yield from by(rule)

    def _repaired(self, node: _Node) -> Iterator[_Node]:
        """Run the nearest case of a node. If it fails, yield nodes for all that may succeed."""
        picks = {n: next(ascending(node.domains.get(n, _UNCHANGED))) for n in self.inputs}
        way = {name: pick for name, pick in picks.items() if pick}
        answer = self._tried(way)
        if self._succeeds(answer):
            self._keep(way)
            return
        node = node._replace(depth=node.depth + 1, distance=self._distance(node, answer))
        keeps = self._rival(node, answer) or {
            name: 1 << picks[name] for name in dict.fromkeys([*answer.needs, *self.inputs])
        }

        def costs_a_change(name: str) -> bool:
            kept = node.domains.get(name, _UNCHANGED) & keeps[name]
            return name not in self.steps and bool(kept & _UNCHANGED)

        for name in sorted(keeps, key=costs_a_change):
            yield from self._narrowed(node, {name: ~keeps[name]})
            if name not in self.steps:
                node = next(self._narrowed(node, {name: keeps[name]}))

    def _rival(self, node: _Node, answer: Answer) -> dict[str, int]:
        """Find a rule that must be stopped, and return the options that leave it standing."""
        for name, (_, rivals) in node.witnesses.items():
            decision, result = self.steps[name], answer.results[name]
            strict = rivals == _ALL
            standing = result.fired | (result.pending if strict else 0)
            for rule in ascending(standing & rivals & decision.ordinary):
                keeps = {
                    each: self.holds(name, rule, each) for each in attributes_of(decision, rule)
                }
                for each in keeps.keys() - self.steps.keys() - self.case.keys() if strict else ():
                    keeps[each] |= _UNCHANGED  # while it is unknown, the rule could still fire
                if keeps and all(self._domain(node, each) & keeps[each] for each in keeps):
                    return keeps
        return {}

    def _distance(self, node: _Node, answer: Answer) -> float:
        """Guess how far a run is from success, by its rivals, open rules and lack of votes."""
        distance = 0.0
        for name, (value, rivals) in node.witnesses.items():
            decision, result = self.steps[name], answer.results[name]
            distance += (result.fired & rivals & decision.ordinary | result.pending).bit_count()
            if decision.scored and isinstance(value, str):
                votes = decision.votes(result.fired)
                distance += (max(votes.values(), default=0) - votes.get(value, 0)) / SCORE_UNITS
        return distance

    def _narrowed(self, node: _Node, masks: dict[str, int]) -> Iterator[_Node]:
        """Yield the node with narrower domains, unless one of them is empty."""
        domains, agenda, cost = dict(node.domains), node.agenda, node.cost
        for name, mask in masks.items():
            before = self._domain(node, name)
            domains[name] = before & mask
            if not domains[name]:
                return
            if name not in self.steps:
                cost += 1 if before & ~mask & _UNCHANGED else 0
            elif name not in node.witnesses:
                agenda |= {name}
        yield node._replace(domains=domains, agenda=agenda, cost=cost)

    def _copy(self, row: Values) -> None:
        """Try to make the case like a stored row, which gives a first bound where rules abound."""
        way = {}
        for name in (name for name in self.inputs if name in row):
            cell = DomainPartition(self.system.attributes[name], self.conditions[name]).cell
            cells = [None if each is _UNKNOWN else cell(each) for each in self.options(name)]
            if cell(row[name]) in cells[1:]:
                way[name] = cells.index(cell(row[name]))
        if self._succeeds(self._tried(way)):
            self._keep(way)

    def _keep(self, way: dict[str, int]) -> None:
        """Note a success, without the changes that it turns out not to need."""
        for name in list(way):
            fewer = {other: pick for other, pick in way.items() if other != name}
            if self.spent < self.max_steps and self._succeeds(self._tried(fewer)):
                way = fewer
        if len(way) < self.size:
            self.size, self.found = len(way), {}
        known = self.found.get(frozenset(way))
        if len(way) == self.size and (known is None or sum(way.values()) < sum(known.values())):
            self.found[frozenset(way)] = way

    def _succeeds(self, answer: Answer) -> bool:
        return answer.status == "decided" and not self.wanted.isdisjoint(answer.decisions)

    def _tried(self, way: dict[str, int]) -> Answer:
        self.spent += 2 + len(self.steps) + len(self.inputs) // 3
        return self.system.answer({**self.answer.case, **self._values(way)}, self.answer.goal)

    def _values(self, way: dict[str, int]) -> Values:
        picked = ((name, self.options(name)[pick]) for name, pick in way.items())
        return {name: value for name, value in picked if value is not _UNKNOWN}

    def _domain(self, node: _Node, name: str) -> int:
        return node.domains.get(name, (1 << len(self.options(name))) - 1)

    def _inputs(self) -> list[str]:
        """Return the attributes that bear on the goal and are not derived."""
        used = {self.answer.goal}
        for name, decision in reversed(self.steps.items()):
            if name in used:
                used.update(decision.inputs)
        return [name for name in self.system.attributes if name in used and name not in self.steps]

    def _options(self, name: str) -> list[_Option]:
        if name in self.steps:
            return [*self.steps[name].values, None, _UNKNOWN]
        case, conditions = self.case, self.conditions[name]
        if name in self.fixed:
            return [case.get(name, _UNKNOWN)]
        attribute = self.system.attributes[name]
        others = possibilities(attribute, conditions, case.get(name))
        if attribute.kind == "symbol" and name in self.tabled:
            others = [each for each in others if each in attribute.known]
        tested = name not in self.system.decisions and any(c.op == "missing" for c in conditions)
        return list(dict.fromkeys([case.get(name, _UNKNOWN), *others, *([None] if tested else [])]))

    def _holds(self, decision: str, rule: int, name: str) -> int:
        """Return the options of an attribute that meet a rule's conditions on it."""
        masks, bit, holding = self.steps[decision].index.masks[name], 1 << rule, 0
        self.spent += len(self.options(name)) // 16
        for index, option in enumerate(self.options(name)):
            if option is not _UNKNOWN:
                derived = name in self.steps and isinstance(option, str)
                value = self.steps[name].typed_outputs[str(option)] if derived else option
                holding |= bool(masks[value] & bit) << index
        return holding

    def _naming(self, name: str, domain: int) -> int:
        """Return the rules that conclude some value of a domain."""
        decision, wanted = self.steps[name], {self.options(name)[p] for p in members(domain)}
        conclusions = decision.rules.conclusions
        return decision.concluding([not wanted.isdisjoint(each.values) for each in conclusions])

    def _rivals(self, name: str, conclusion: int, value: str) -> int:
        """Return the rules that must not fire if one with this conclusion is to give `value`."""
        decision = self.steps[name]
        conclusions, levels = decision.rules.conclusions, decision.levels
        if conclusions[conclusion].otherwise:
            return _ALL
        if not decision.policy.intersects:
            return 0
        against = [
            value not in each.values and level >= levels[conclusion]
            for each, level in zip(conclusions, levels, strict=True)
        ]
        return decision.concluding(against) & decision.ordinary
