"""Which unknown input to ask for next."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache

import numpy as np

from kb.rules.dialogue.nearness import row_cells
from kb.rules.dialogue.possibilities import conditions_on, possibilities
from kb.rules.inference.answer import Answer
from kb.rules.inference.decision import Decision, Values
from kb.runtime.bits import Flags, Floats, Ints, n_words, unpack
from kb.values.attribute import Value

# Past this many runs of single decisions, an input counts as one that can matter.
MAX_STEPS = 5_000
# Beside information gain, how near the rules are to firing only breaks near ties.
_NEARNESS = 0.05


def next_question(answer: Answer, skipped: Collection[str]) -> str | None:
    """Return the most informative input that can still change an open answer, if there is one."""
    askable = [name for name in answer.needs if name not in skipped]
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
            shares = _shares(answer, answer.system.decisions[name])
            total = sum(shares.values()) or 1.0
            for each, share in shares.items():
                worth[each] += worth[name] * share / total
    return worth


def matters(answer: Answer, name: str, skipped: Collection[str]) -> bool:
    """Return whether some value of an input changes the answer, after some replies to the others.

    Once a question is skipped, to learn only that no rule matches does not count as a change.
    """
    system, goal = answer.system, answer.goal
    if any(system.attributes[each].kind == "interval" for each in answer.needs):
        return True
    conditions, steps = conditions_on(system, goal), 0

    @cache
    def replies(name: str) -> list[Value | None]:
        return [*possibilities(system.attributes[name], conditions[name]), None]

    def run(case: Values) -> Answer:
        nonlocal steps
        steps += len(answer.results)
        return system.answer(case, goal)

    def outcome(of: Answer) -> object:
        return (of.status, of.decisions) if of.decisions or not skipped else None

    def after(before: Answer, closed: frozenset[str]) -> Iterator[tuple[Answer, frozenset[str]]]:
        for other in [each for each in before.needs if each not in closed][:1]:
            yield from ((run({**before.case, other: value}), closed) for value in replies(other))
            yield before, closed | {other}

    stack = [iter([(answer, frozenset({name, *skipped}))])]
    while stack and steps < MAX_STEPS:
        if (state := next(stack[-1], None)) is None:
            stack.pop()
        elif name in state[0].needs:
            results = (run({**state[0].case, name: value}) for value in replies(name))
            if any(outcome(each) != outcome(state[0]) for each in results):
                return True
            stack.append(after(*state))
    return bool(stack)


def _shares(answer: Answer, decision: Decision) -> dict[str, float]:
    """Rate the open attributes of one decision.

    Each rule that could still fire divides its support among the attributes that it waits for.
    Where the decision has a table, information gain over the rows that still fit comes first.
    """
    pending, n_rules = answer.results[decision.name].pending, len(decision.rules)
    names = [name for name in decision.inputs if _is_open(answer, name)]
    if not names or not pending:
        return dict.fromkeys(names, 1.0)
    tests = np.array([_flags(decision.index.masks[n].tested & pending, n_rules) for n in names])
    nearness = tests @ (decision.rules.counts.by_value.sums() / np.maximum(1, tests.sum(0)) ** 2)
    shares = _NEARNESS * nearness / (nearness.sum() or 1)
    if decision.rules.origin:
        shares += _gains(answer, decision, names) * tests.any(axis=1)
    return dict(zip(names, shares.tolist(), strict=True))


def _is_open(answer: Answer, name: str) -> bool:
    if name in answer.results:
        return bool(answer.results[name].needs)
    return name not in answer.case


def _gains(answer: Answer, decision: Decision, names: list[str]) -> Floats:
    """Return the bits that each attribute tells of the class, as far as the rules tell it apart."""
    table, masks = answer.system.table(decision.name), decision.index.masks
    columns = row_cells(decision, table)
    rows = np.arange(len(table))
    for name in columns.keys() & answer.case.keys():
        rows = rows[columns[name][rows] == masks[name].partition.cell(answer.case[name])]
    classes = table.require_decision().codes[rows].astype(np.int64)
    gains, n_classes = np.zeros(len(names)), int(classes.max(initial=0)) + 1
    for place, name in enumerate(names):
        if name in columns and len(rows):
            split = columns[name][rows]
            gains[place] = (
                _entropy(classes) + _entropy(split) - _entropy(split * n_classes + classes)
            )
    return np.maximum(gains, 0)


def _entropy(codes: Ints) -> float:
    counts = np.bincount(codes)
    shares = counts[counts > 0] / len(codes)
    return float(-shares @ np.log2(shares))


def _flags(rules: int, n_rules: int) -> Flags:
    return unpack(np.frombuffer(rules.to_bytes(8 * n_words(n_rules), "little"), np.uint64), n_rules)
