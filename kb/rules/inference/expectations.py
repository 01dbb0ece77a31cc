"""The expected answers in a file of test cases."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, get_args

import numpy as np

from kb.errors import CaseError, unknown_name
from kb.rules.inference.columns import distinct
from kb.rules.inference.stepwise import Outcome
from kb.rules.inference.system import RuleSystem
from kb.rules.policies.verdict import Status
from kb.runtime.bits import Ints, Words
from kb.runtime.text import listed
from kb.tables.cases import Cases
from kb.tables.packing import group
from kb.values.attribute import Value, write_value
from kb.values.spelling import match_names
from kb.values.structured import to_json_value
from kb.values.typed import to_python

_STATUSES: dict[str, Status] = {each: each for each in get_args(Status)}
_SEPARATOR = re.compile(r"\s*[;|]\s*")


class Expected(NamedTuple):
    """What a case should get. A null is not compared."""

    status: Status | None
    decisions: tuple[str, ...] | None


class Expectations:
    """Reads the cells that say what one goal should be, in the goal's own kind."""

    def __init__(self, system: RuleSystem, goal: str) -> None:
        self.goal, self._decision = goal, system.decisions.get(goal)
        # A value that the goal cannot have is a difference, like any other that it does not get.
        self._attribute = replace(system.attributes[goal], declared=False, low=None, high=None)
        self._policy = self._decision.policy if self._decision else None

    def read(self, cases: Cases) -> tuple[list[Expected], Ints]:
        """Return the distinct expectations, and which of them each case has. Raises CaseError."""
        columns = match_names(cases.extra, dict.fromkeys([self.goal, "expected_status", "status"]))
        if (column := columns.pop(self.goal, None)) is None:
            found = listed(cases.cells.columns, most=8)
            raise CaseError(
                f"the cases need a column {self.goal} of expected answers; found {found}"
            )
        written = cases.cells.get_column(column).to_list()
        named = columns.get("expected_status") or columns.get("status")
        statuses = cases.cells.get_column(named).to_list() if named else [None] * len(cases)
        kinds, firsts = group(np.column_stack([_codes(written), _codes(statuses)]))
        rows = firsts.tolist()
        values = self._values(cases, column, written, rows)
        stated = [_status(cases, row, statuses[row]) for row in rows]
        return list(map(self._expected, values, stated)), kinds

    def are_met(self, expected: Expected, outcome: Outcome) -> bool:
        """Tell whether a case got what it expects. Bad input meets only `invalid`."""
        status, decisions, _ = outcome.verdict
        if expected.status != status and (expected.status or status == "invalid"):
            return False
        if expected.decisions in (None, decisions):
            return True
        structured = self._attribute.kind == "any"
        return structured and _sorted_keys(expected.decisions or ()) == _sorted_keys(decisions)

    def _expected(self, values: list[str], status: Status | None) -> Expected:
        if not values:
            return Expected(status, None if status else ())
        policy = self._policy
        texts = tuple(values if policy and policy.ordered else sorted(set(values)))
        several = len(texts) > 1 and not (policy and policy.lists)
        return Expected(status or ("ambiguous" if several else "decided"), texts)

    def _values(
        self, cases: Cases, column: str, written: list[Any], rows: list[int]
    ) -> Iterator[list[str]]:
        """Yield the values in some rows of a column, written as an answer writes them."""
        chosen = [written[row] for row in rows]
        lists = self._policy and self._policy.lists
        if (lists or self._attribute.kind != "any") and any(isinstance(c, list) for c in chosen):
            yield from (self._each(cell or ()) for cell in chosen)
            return
        cells, refused = cases.read(column, self._attribute)
        for row, cell in zip(rows, chosen, strict=True):
            value = cells.values[cells.codes[row]]
            if row in refused or (isinstance(cell, str) and self._is_several(cell, value)):
                yield self._each(_SEPARATOR.split(write_value(cell).strip()))
            else:
                yield [] if value is None or value != value else [_text(value)]

    def _is_several(self, cell: str, value: Value | None) -> bool:
        """Tell a cell that joins values from one text that holds a separator."""
        decision = self._decision
        if decision is None or (decision.computed and not decision.policy.lists):
            return False
        return bool(_SEPARATOR.search(cell)) and write_value(value) not in decision.ranks

    def _each(self, words: Iterable[object]) -> list[str]:
        texts = []
        for word in words:
            try:
                texts.append(_text(self._attribute.read(word)))
            except CaseError:
                texts.append(write_value(word))
        return [text for text in texts if text]


def _codes(cells: list[object]) -> Words:
    """Number cells, so that only those that are written alike get one number."""
    _, codes = distinct([c if c is None or type(c) is str else (repr(c),) for c in cells])
    return codes.astype(np.uint64)


def _status(cases: Cases, row: int, cell: object) -> Status | None:
    word = write_value(cell).strip().lower().replace(" ", "_")
    if word and word not in _STATUSES:
        raise CaseError(f"{cases.raw.place(row)}: {unknown_name('status', word, _STATUSES)}")
    return _STATUSES.get(word)


def _text(value: Value | None) -> str:
    """Write a value as `decisions` has it. The text of a list or a record keeps its value."""
    return value if isinstance(value, str) else write_value(value)


def _sorted_keys(texts: Iterable[str]) -> str:
    """Write lists and records so that the order of a record's keys does not count."""
    values = [to_json_value(to_python("any", text)) for text in texts]
    return json.dumps(values, sort_keys=True)
