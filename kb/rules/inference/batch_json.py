"""The JSON of many answers. What the cases with one outcome share is worked out once."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from kb.rules.inference.answer import Answer, own_value, unseen_note
from kb.rules.inference.columns import listed_values, rows_of, unseen_rows
from kb.rules.inference.node import DecisionResult
from kb.rules.inference.stepwise import Outcome
from kb.runtime.results import to_json
from kb.tables.table import Cells
from kb.values.structured import to_json_value

if TYPE_CHECKING:
    from kb.rules.inference.batch import Answers
    from kb.rules.inference.system import RuleSystem

Document = dict[str, Any]


class _SharedAnswer(Answer):
    """The answer of every case with one outcome, without its rules, its steps and its evidence."""

    def __init__(self, system: "RuleSystem", goal: str, outcome: Outcome) -> None:
        verdict, self._best, needs, error = outcome
        result = DecisionResult(verdict, needs=frozenset(needs), error=error)
        super().__init__(system, goal, {}, {}, result, {goal: result})

    @property
    def best(self) -> str | None:
        return None if self._best is None else str(self._best)

    @property
    def _evidence(self) -> None:
        return None


def documents(answers: "Answers") -> Iterator[Document]:
    """Yield the JSON of each answer, without its notes."""
    system, goal = answers.system, answers.goal
    shared = [to_json(_SharedAnswer(system, goal, each)) for each in answers.outcomes]
    rules = answers.fired.named(answers.rule_ids)
    rows = zip(answers.kinds.tolist(), rules, _steps(answers), _evidence(answers), strict=True)
    for kind, ids, steps, evidence in rows:
        document = shared[kind].copy()
        document["rules"] = ids
        if steps:
            document["values"] = steps | document.get("values", {})
        if evidence:
            document["probabilities"], document["reasons"] = evidence
        yield document


def notes(answers: "Answers") -> dict[int, list[str]]:
    """Return the notes of each row that has some."""
    system, found = answers.system, defaultdict(list)
    for name, cells in answers.columns.items():
        if name in system.known_symbols:
            note_on = cache(partial(unseen_note, system.attributes[name]))
            for row in unseen_rows(cells, system.known_symbols[name]).tolist():
                found[row].append(note_on(cells.values[cells.codes[row]]))
    return found


def _steps(answers: "Answers") -> Iterator[Document]:
    """Yield for each case the `values` of the steps before the goal."""
    system, derived = answers.system, answers.derived
    names = [node.name for node in system.plan(answers.goal)[:-1] if node.name in system.attributes]
    if not names:
        yield from repeat({}, len(answers))
        return
    shown, alone = {}, np.ones(len(answers), np.bool_)
    if not answers.alone.all() and all(derived.has(n) and n not in derived.given for n in names):
        for name in names:
            cells, kind = derived.exact(name), system.kinds[name]
            values: Any = [to_json_value(own_value(kind, each)) for each in listed_values(cells)]
            shown[name] = Cells(values, cells.codes)
        alone = answers.alone | derived.doubtful
    cases = rows_of(derived.given, np.flatnonzero(alone))
    rows = zip(alone.tolist(), rows_of(shown, np.arange(len(answers))), strict=True)
    for row, (is_alone, steps) in enumerate(rows):
        if not is_alone:
            yield steps
            continue
        case = next(cases)
        yield {} if row in answers.errors else system.answer(case, answers.goal).json_values


def _evidence(answers: "Answers") -> Iterator[tuple[dict[str, float], list[str]] | None]:
    """Yield each case's probabilities and reasons, if it has any."""
    if answers.probabilities is None or (found := answers.reasons) is None:
        return repeat(None, len(answers))
    attributes, reasons = found
    shares = answers.system.ballots(answers.goal).by_class(answers.probabilities)
    pairs = zip(shares, reasons.named(attributes), strict=True)
    return (pair if ok else None for pair, ok in zip(pairs, answers.valid.tolist(), strict=True))
