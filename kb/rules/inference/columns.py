"""The values of many cases, as a column of `Cells` for each attribute."""

from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import partial
from itertools import chain, repeat
from types import NoneType
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from kb.errors import KBError
from kb.rules.inference.node import Values
from kb.rules.inference.vectorized import Approximation, approximate
from kb.rules.model.expression import Expression, Name, free_names
from kb.runtime.bits import Flags, Ints
from kb.runtime.budget import Budget
from kb.runtime.numbers import LongNumber, exact_number, nan_as_none
from kb.tables.packing import group
from kb.tables.table import Cells
from kb.values.attribute import Value

if TYPE_CHECKING:
    from kb.rules.inference.formula import FormulaNode

T = TypeVar("T", bound=Hashable)
Formulas = Mapping[str, "FormulaNode"]


def listed_values(cells: Cells) -> Sequence[Value | None]:
    """Return the distinct values of a column, with None for a blank."""
    values = cells.values
    return nan_as_none(values.tolist()) if isinstance(values, np.ndarray) else values


def blanks(cells: Cells) -> Flags:
    """Flag the cases that have no value."""
    values = cells.values
    is_blank = np.isnan(values) if isinstance(values, np.ndarray) else [v is None for v in values]
    flags: Flags = np.asarray(is_blank, np.bool_)
    return flags[cells.codes] if flags.any() else np.zeros(len(cells.codes), np.bool_)


def unseen_rows(cells: Cells, known: Container[object]) -> Ints:
    """Return the cases whose value is neither a blank nor one of the `known`."""
    is_new = [value is not None and value not in known for value in cells.values]
    return np.flatnonzero(np.array(is_new)[cells.codes] if any(is_new) else [])


def rows_of(columns: Mapping[str, Cells], rows: Ints) -> Iterator[Values]:
    """Yield the values of some cases, without the attributes that a case leaves out."""
    picked = [_picked(cells, rows) for cells in columns.values()]
    absent = {n: c.unknown[rows].tolist() for n, c in columns.items() if c.unknown is not None}
    for index, values in enumerate(zip(*picked, strict=True) if picked else [()] * len(rows)):
        case = dict(zip(columns, values, strict=True))
        for name, flags in absent.items():
            if flags[index]:
                del case[name]
        yield case


def columns_of(cases: Sequence[Values]) -> dict[str, Cells]:
    """Return some cases as columns: the reverse of `rows_of`."""
    columns = {}
    for name in dict.fromkeys(chain.from_iterable(cases)):
        values, codes = distinct(list(map(dict.get, cases, repeat(name))))
        unknown = np.array([name not in case for case in cases]) if None in values else None
        are_numbers = set(map(type, values)) - {NoneType} == {float}
        columns[name] = Cells(np.array(values, float) if are_numbers else values, codes, unknown)
    return columns


def distinct(items: Sequence[T]) -> tuple[list[T], Ints]:
    """Return the distinct items as they first occur, and the index of each item among them."""
    numbers = {item: number for number, item in enumerate(dict.fromkeys(items))}
    return list(numbers), np.fromiter(map(numbers.__getitem__, items), np.int64, len(items))


def _picked(cells: Cells, rows: Ints) -> Sequence[Value | None]:
    values, codes = cells.values, cells.codes[rows]
    if isinstance(values, np.ndarray):
        return nan_as_none(values[codes].tolist())
    return [values[code] for code in codes.tolist()]


class Columns:
    """What is given and derived so far, in many cases.

    A formula is worked out only when it is asked for: on floats where that is enough, and else
    exactly, once for each combination of its inputs. `doubtful` flags the cases in which a value
    that was handed out may be wrong.
    """

    def __init__(
        self, given: Mapping[str, Cells], n_cases: int, formulas: Formulas, budget: Budget
    ) -> None:
        self.n_cases, self._formulas, self.budget = n_cases, formulas, budget
        self.doubtful = np.zeros(n_cases, np.bool_)
        self.given = given
        self._exact = {name: cells for name, cells in given.items() if name not in formulas}
        self._approximations: dict[str, Approximation] = {}

    def has(self, name: str) -> bool:
        """Return whether a column is given, or follows from those that are."""
        if name in self._exact:
            return True
        return name in self._formulas and all(map(self.has, self._formulas[name].inputs))

    def put(self, name: str, derived: Cells, doubtful: Flags) -> None:
        """Set the values of a step, for the cases that do not give it."""
        if (cells := self.given.get(name)) is not None:
            blank, values = blanks(cells), listed_values(derived)
            codes = np.where(blank, derived.codes, cells.codes.astype(np.int64) + len(values))
            derived, doubtful = Cells([*values, *listed_values(cells)], codes), doubtful & blank
        self._exact[name] = derived
        self.doubtful |= doubtful

    def exact(self, name: str) -> Cells:
        if name not in self._exact:
            formula, found = self._formulas[name], self._approximation(name)
            if found and found.places is not None:
                numbers, codes = np.unique(
                    np.where(found.doubtful, 0, found.value), return_inverse=True
                )
                truths = ["true" if each else "false" for each in numbers[:2]]
                cells = Cells(truths if formula.kind == "boolean" else numbers, codes)
                self.put(name, cells, found.doubtful)
            else:
                self.put(name, *self._each_distinct(formula, formula.inputs, formula.compute))
        return self._exact[name]

    def tested(self, name: str, points: Sequence[Any]) -> Cells:
        """Return values that lie on the same side of each of the `points` as the exact ones."""
        found = None if name in self._exact else self._approximation(name)
        if not found or found.places is not None:
            return self.exact(name)
        self.doubtful |= found.doubtful | found.near(np.array(points, np.float64))
        return Cells(np.nan_to_num(found.value), np.arange(self.n_cases))

    def _approximation(self, name: str) -> Approximation | None:
        formula = self._formulas[name]
        if name in self.given or formula.kind not in ("number", "boolean"):
            return None
        if name not in self._approximations:
            expression = formula.formula.expression
            if formula.kind_of(expression) != formula.kind:
                return None
            found = approximate(expression, formula.kind_of, partial(self._leaf, formula))
            value, error = (np.broadcast_to(each, self.n_cases) for each in found[:2])
            self._approximations[name] = Approximation(value, error, found.places)
        return self._approximations[name]

    def _leaf(self, formula: "FormulaNode", node: Expression) -> Approximation:
        names = free_names(node)
        if isinstance(node, Name):
            if node.name in self._formulas and (found := self._approximation(node.name)):
                return found
            cells = self.exact(node.name)
            if isinstance(cells.values, np.ndarray):
                return Approximation.of(cells.values).take(cells.codes)
        evaluate = formula.evaluator(node)
        cells, faulty = self._each_distinct(formula, names, lambda scope: _number(evaluate(scope)))
        exact = not any(isinstance(each, LongNumber) for each in cells.values)
        found = Approximation.of(np.array(cells.values, np.float64), exact=exact)
        found = found.take(cells.codes if names else np.zeros(1, np.int64))
        return found._replace(error=np.where(faulty, np.inf, found.error)) if names else found

    def _each_distinct(
        self, formula: "FormulaNode", names: Sequence[str], compute: Callable[[Any], Value | None]
    ) -> tuple[Cells, Flags]:
        """Compute a value for each combination of some inputs. Flag the cases with a fault."""
        inputs = {name: Cells(*self.exact(name)[:2]) for name in names}
        codes = np.column_stack([np.zeros(self.n_cases), *(c.codes for c in inputs.values())])
        kinds, firsts = group(codes.astype(np.uint64))
        values: list[Value | None] = []
        faulty = np.zeros(len(firsts), np.bool_)
        for index, case in enumerate(rows_of(inputs, firsts)):
            if index % 1000 == 0:
                self.budget.check("answering the cases")
            try:
                values.append(compute(formula.scope(case)))
            except KBError:
                values.append(None)
                faulty[index] = True
        return Cells(values, kinds), faulty[kinds]


def _number(value: object) -> float | None:
    """Return a number, 1 or 0 for a truth, and None for anything else."""
    if isinstance(value, bool):
        return float(value)
    return exact_number(value) if isinstance(value, Decimal) else None
