"""Which cells of a partition a symbolic value lies in: the meaning of a condition on it."""

from collections.abc import Sequence

import numpy as np

from kb.rules.model.expression import Comparison
from kb.rules.model.partition import DomainPartition, Span
from kb.rules.model.rule import Condition
from kb.rules.proofs.symbolic import FAILURE, NULL, Form, Known, Symbolic, Symbols, known
from kb.rules.proofs.terms import FALSE, TRUE, Prop
from kb.runtime.bits import Flags, Ints
from kb.values.attribute import Value
from kb.values.typed import from_python, to_python


def meeting(
    partition: DomainPartition, condition: Condition, values: Sequence[Value | None], cells: Ints
) -> Flags:
    """Return which of the values, which lie in these `cells`, meet a condition."""
    edges = np.array(partition.spans(condition)).ravel()
    flags: Flags = np.searchsorted(edges, cells, "right") % 2 == 1
    if condition.op == "~":
        from kb.reduction.similarity.intervals import similar

        assert isinstance(condition.value, tuple) and condition.level is not None
        lows, highs = np.array([condition.value], np.float64).T
        for index, value in enumerate(values):
            if isinstance(value, tuple):
                flags[index] = similar(lows, highs, *value, condition.level)[0]
    return flags


class Cells:
    """One derived value against the partition of its attribute. A fault lies in no cell."""

    def __init__(self, symbols: Symbols, partition: DomainPartition, value: Symbolic) -> None:
        self._symbols, self._partition = symbols, partition
        kind = partition.attribute.kind
        plain = [(form, prop) for form, prop in value if isinstance(form, Known)]
        self._values = [_as_held(kind, form.value) for form, _ in plain]
        self._cells = partition.cells(self._values)
        self._where = [prop for _, prop in plain]
        self._others = [(f, p) for f, p in value if not isinstance(f, Known) and f != FAILURE]

    def meets(self, condition: Condition) -> Prop:
        flags = meeting(self._partition, condition, self._values, self._cells)
        return self._any(flags, self._partition.spans(condition))

    def like(self, values: Sequence[Value | None]) -> Prop:
        """Return whether it lies in the cell of one of these values."""
        cells = self._partition.cells(values)
        spans = [(cell, cell + 1) for cell in sorted(set(cells.tolist()))]
        return self._any(np.isin(self._cells, cells), spans)

    def _any(self, flags: Flags, spans: Sequence[Span]) -> Prop:
        terms = self._symbols.terms
        found = [prop for prop, flag in zip(self._where, flags.tolist(), strict=True) if flag]
        for form, prop in self._others:
            inside = terms.any(in_span(self._symbols, self._partition, form, s) for s in spans)
            found.append(terms.all([prop, inside]))
        return terms.any(found)


def in_span(symbols: Symbols, partition: DomainPartition, form: Form, span: Span) -> Prop:
    """Return whether a value that is not missing lies in a run of cells."""
    terms, kind, (first, end) = symbols.terms, partition.attribute.kind, span
    end = min(end, partition.missing)
    if first >= end or form == NULL:
        return FALSE

    def point(index: int) -> Known:
        return known(to_python(kind, partition.points[index]))

    def compared(op: Comparison, index: int) -> Prop:
        prop = symbols.order(op, form, point(index))
        if prop is None:
            reason = f"the prover cannot compare the values of {partition.attribute.name}"
            return symbols.unknown_truth((op, form, point(index)), reason)
        return prop

    if not partition.ordered:
        indices = range(len(partition.points))
        if first == 0:
            return -terms.any(symbols.equal(form, point(i)) for i in indices[end // 2 :])
        return terms.any(symbols.equal(form, point(i)) for i in indices[first // 2 : end // 2])
    above = compared(">=" if first % 2 else ">", (first - 1) // 2) if first else TRUE
    below = compared("<" if end % 2 else "<=", (end - 1) // 2) if end < partition.missing else TRUE
    return terms.all([above, below])


def _as_held(kind: str, value: object) -> Value | None:
    if kind == "interval" and isinstance(value, list):
        return float(value[0]), float(value[1])
    held: Value | None = from_python("number" if kind == "integer" else kind, value)
    return held
