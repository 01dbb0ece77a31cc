"""Which unknown input to ask for next."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache

import numpy as np

from kb.rules.dialogue.nearness import column_cells
from kb.rules.dialogue.possibilities import conditions_on, possibilities
from kb.rules.inference.answer import Answer
from kb.rules.inference.decision import Decision
from kb.rules.inference.node import Values
from kb.rules.model.expression import Arithmetic, Call, Compare, Constant, Name, Negate
from kb.runtime.bits import Flags, Floats, Ints, n_words, unpack
from kb.values.attribute import Value

# Past this many runs of single decisions, an input counts as one that can matter.
_MAX_STEPS = 5_000
# Beside information gain, how near the rules are to firing only breaks near ties.
_NEARNESS = 0.05
# A formula that is made of only these has no value until all that it reads have one.
_STRICT = (Arithmetic, Call, Compare, Constant, Name, Negate)


def next_question(answer: Answer, skipped: Collection[str]) -> str | None:
    """Return the most informative input that can still change an open answer, if there is one."""
    useful = _within_reach(answer, skipped)
    askable = [name for name in answer.needs if name in useful]
    if not askable:
        return None
    worth = worths(answer)
    ranked = sorted(askable, key=lambda name: -round(worth.get(name, 0.0), 9))
    return next((name for name in ranked if matters(answer, name, skipped)), None)


def worths(answer: Answer) -> dict[str, float]:
    """Share the goal's worth of 1 among its open attributes, and so on down the chain."""
    worth: dict[str, float] = defaultdict(float, {answer.goal: 1.0})
    for name in reversed(answer.results):
        if name in worth:
            node = answer.system.nodes[name]
            names = [each for each in node.inputs if _is_open(answer, each)]
            if isinstance(node, Decision) and answer.results[name].pending and names:
                shares = _shares(answer, node, names)
            else:
                shares = dict.fromkeys(names, 1.0)
            total = sum(shares.values()) or 1.0
            for each, share in shares.items():
                worth[each] += worth[name] * share / total
    return worth


def matters(answer: Answer, name: str, skipped: Collection[str]) -> bool:
    """Return whether some value of an input changes the answer, after some replies to the others.

    Once a question is skipped, to learn only that no rule matches does not count as a change.
    Replies cannot be listed for an interval, or for what a formula reads: then any input matters.
    """
    system, goal = answer.system, answer.goal
    formulas = (system.formulas[each] for each in answer.results if each in system.formulas)
    computed_from = {name for node in formulas for name in node.inputs}
    if any(n in computed_from or system.attributes[n].kind == "interval" for n in answer.needs):
        return True
    conditions, steps, cost = conditions_on(system, goal), 0, _cost_of_a_run(answer)

    @cache
    def replies(name: str) -> list[Value | None]:
        values = possibilities(system.attributes[name], conditions[name])
        return [*values, None] if system.may_be_missing(name, goal) else [*values]

    def run(case: Values) -> Answer:
        nonlocal steps
        steps += cost
        return system.answer(case, goal)

    def outcome(of: Answer) -> object:
        return (of.status, of.decisions) if of.decisions or not skipped else None

    def after(before: Answer, closed: frozenset[str]) -> Iterator[tuple[Answer, frozenset[str]]]:
        for other in [each for each in before.needs if each not in closed][:1]:
            yield from ((run({**before.case, other: value}), closed) for value in replies(other))
            yield before, closed | {other}

    stack = [iter([(answer, frozenset({name, *skipped}))])]
    while stack and steps < _MAX_STEPS:
        if (state := next(stack[-1], None)) is None:
            stack.pop()
        elif name in state[0].needs:
            results = (run({**state[0].case, name: value}) for value in replies(name))
            if any(steps > _MAX_STEPS or outcome(each) != outcome(state[0]) for each in results):
                return True
            stack.append(after(*state))
    return bool(stack)


def _cost_of_a_run(answer: Answer) -> int:
    """Count one for each step. Open scores cost more, as the engine searches their completions."""
    decisions = answer.system.decisions
    scored = (
        r for name, r in answer.results.items() if name in decisions and decisions[name].scored
    )
    return len(answer.results) + sum(each.pending.bit_count() * len(each.needs) for each in scored)


def _within_reach(answer: Answer, skipped: Collection[str]) -> set[str]:
    """Return the attributes that bear on the goal other than through what must stay unknown."""
    system, lost = answer.system, set(skipped)
    for name in answer.results:
        node = system.formulas.get(name)
        strict = node and all(isinstance(each, _STRICT) for each in node.formula.expression.walk())
        if strict and not lost.isdisjoint(system.nodes[name].inputs):
            lost.add(name)
    reached = {answer.goal} - lost
    for name in reversed(answer.results):
        if name in reached:
            reached.update(each for each in system.nodes[name].inputs if each not in lost)
    return reached


def _shares(answer: Answer, decision: Decision, names: list[str]) -> dict[str, float]:
    """Rate the open attributes of one decision.

    Each rule that could still fire divides its weight among the attributes that it waits for.
    Where the decision has a table, information gain over the rows that still fit comes first.
    """
    pending, n_rules = answer.results[decision.name].pending, len(decision.rules)
    masks = decision.index.masks
    waiting = (masks[name].tested & pending if name in masks else 0 for name in names)
    tests = np.array([_flags(rules, n_rules) for rules in waiting])
    nearness = tests @ (_weights(decision) / np.maximum(1, tests.sum(0)) ** 2)
    shares = _NEARNESS * nearness / (nearness.sum() or 1)
    if decision.rules.origin:
        shares += _gains(answer, decision, names) * tests.any(axis=1)
    return dict(zip(names, shares.tolist(), strict=True))


def _weights(decision: Decision) -> Floats:
    """Return each rule's support or, in a sum, its points. Computed points count as the most."""
    if not (decision.policy.result_kind and decision.policy.reads_values):
        return decision.rules.counts.by_value.sums().astype(np.float64)
    conclusions = decision.rules.conclusions
    points = np.array(
        [0.0 if each.computed else abs(float(each.values[0])) for each in conclusions]
    )
    points[[each.computed for each in conclusions]] = points.max() or 1.0
    return points[decision.rules.concludes]


def _is_open(answer: Answer, name: str) -> bool:
    if name in answer.results:
        return bool(answer.results[name].needs)
    return name not in answer.known


def _gains(answer: Answer, decision: Decision, names: list[str]) -> Floats:
    """Return the bits that each attribute tells of the class, as far as the rules tell it apart."""
    table = answer.system.table(decision.name)
    columns, rows = column_cells(decision, table), np.arange(len(table))
    for name in columns.keys() & answer.known.keys():
        rows = rows[columns[name].alike(rows, answer.known[name])]
    gains = np.zeros(len(names))
    if not len(rows):
        return gains
    classes = table.require_decision().codes[rows].astype(np.int64)
    by_class = np.bincount(classes)
    of_classes = _entropy(by_class)
    for index, name in enumerate(names):
        if name in columns:
            cells = columns[name].of(rows)
            joint = np.bincount(cells * len(by_class) + classes)
            gains[index] = of_classes + _entropy(np.bincount(cells)) - _entropy(joint)
    return np.maximum(gains, 0)


def _entropy(counts: Ints) -> float:
    counts = counts[counts > 0]
    shares = counts / counts.sum()
    return float(-shares @ np.log2(shares))


def _flags(rules: int, n_rules: int) -> Flags:
    return unpack(np.frombuffer(rules.to_bytes(8 * n_words(n_rules), "little"), np.uint64), n_rules)
