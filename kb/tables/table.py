"""A decision table in memory: columns of small integer codes, and the values behind them."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kb.errors import OptionError, TableError, unknown_name
from kb.runtime.bits import Codes, Flags, Floats, Ints
from kb.runtime.numbers import LongNumber
from kb.runtime.options import option_text
from kb.runtime.text import counted, listed
from kb.tables.options import Missing
from kb.values.attribute import NUMERIC, ORDERED, Attribute, Value, write_value
from kb.values.spelling import read_boolean, read_number, spare_name

if TYPE_CHECKING:
    import polars as pl

MISSING = 0
_MAX_SHOWN = 10


class Cells(NamedTuple):
    """One attribute of many cases: case i has `values[codes[i]]`, where None is a blank.

    Numbers are an array, with NaN for a blank, unless one of them is a `LongNumber`. `unknown`
    flags the blanks whose record lacks the attribute altogether.
    """

    values: Sequence[Value | None] | Floats
    codes: Codes | Ints
    unknown: Flags | None = None


@dataclass(frozen=True, eq=False)
class Column:
    """One column. Code 0 is a missing cell, and code i the value `values[i - 1]`.

    `values` are distinct and ascending; numbers are held in an `array`, in a quarter of the
    memory, unless one is a `LongNumber`. `cuts`, if given, are ascending too: they divide an
    ordered column into the ranges `x < cuts[0]`, `cuts[0] <= x < cuts[1]`, and so on.
    `spellings`, if given, are `values` as the source wrote them.
    """

    attribute: Attribute
    values: Sequence[Value]
    codes: Codes
    cuts: tuple[Value, ...] | None = None
    spellings: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        listed_numbers = self.attribute.kind in NUMERIC and not isinstance(self.values, array)
        if listed_numbers and not self.has_long_numbers:
            object.__setattr__(self, "values", array("d", self.values))

    def __repr__(self) -> str:
        return f"<Column {self.name}: {self.attribute.kind}, {counted(len(self.values), 'value')}>"

    @property
    def name(self) -> str:
        return self.attribute.name

    @property
    def ordered(self) -> bool:
        return self.attribute.kind in ORDERED

    @property
    def has_long_numbers(self) -> bool:
        """Whether some value has more digits than `numbers` can give."""
        return not isinstance(self.values, array) and LongNumber in map(type, self.values)

    @cached_property
    def ranks(self) -> Codes | None:
        """The rank of each code from 1, and 0 for a missing cell; None if there is no order.

        Symbols follow the attribute's `order`. Without one, symbols that are all numbers have
        their own, and no comes before yes, as false does before true.
        """
        if self.ordered:
            return np.arange(len(self.values) + 1, dtype=np.int32)
        symbols = [str(value) for value in self.values]
        listed_ranks = {symbol: rank for rank, symbol in enumerate(self.attribute.order)}
        for key in (listed_ranks.get, read_number, read_boolean):
            keys: list[Any] = [key(symbol) for symbol in symbols]
            if None not in keys:
                ranks = {each: rank for rank, each in enumerate(sorted(set(keys)), 1)}
                return np.array([MISSING, *(ranks[each] for each in keys)], np.int32)
        return None

    @property
    def n_levels(self) -> int:
        """One more than the highest possible level."""
        return len(self.values) + 1 if self.cuts is None else len(self.cuts) + 2

    @cached_property
    def levels(self) -> Codes:
        """What tells rows apart: 0 if missing, else the code, or from 1 the range among `cuts`."""
        if self.cuts is None:
            return self.codes
        if self.has_long_numbers or LongNumber in map(type, self.cuts):
            ranges = np.array([bisect_right(self.cuts, value) for value in self.values])
        else:
            ranges = np.searchsorted(np.array(self.cuts), np.array(self.values), side="right")
        if np.array_equal(ranges, np.arange(len(self.values))):
            return self.codes  # Each value is a range of its own.
        return np.concatenate(([MISSING], ranges + 1)).astype(np.int32)[self.codes]

    def cells(self) -> Cells:
        """Return the column as the engine takes it."""
        if isinstance(self.values, array):
            return Cells(self.numbers(), self.codes)
        return Cells([None, *self.values], self.codes)

    def numbers(self) -> Floats:
        """Return the nearest float for each code of a numeric column; NaN for the missing cell."""
        return np.append(np.nan, np.asarray(self.values, np.float64))

    def value(self, row: int) -> Value | None:
        """Return the value in a row, counted from 0."""
        code = int(self.codes[row])
        return None if code == MISSING else self.values[code - 1]

    def take(self, rows: Ints) -> "Column":
        """Return these rows, coded afresh for the values that they hold, and without cuts."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.values) + 1) > 0
        used[MISSING] = True
        if used.all():
            return Column(self.attribute, self.values, codes, spellings=self.spellings)
        values = tuple(compress(self.values, used[1:].tolist()))
        attribute = self.attribute
        if attribute.kind == "symbol" and not attribute.declared:
            attribute = replace(attribute, values=tuple(map(str, values)))
        spellings = self.spellings and tuple(compress(self.spellings, used[1:].tolist()))
        renumbered = np.cumsum(used, dtype=np.int32) - np.int32(1)
        return Column(attribute, values, renumbered[codes], spellings=spellings)


@dataclass(frozen=True, eq=False)
class Table:
    """Objects (rows), condition attributes, and a decision unless it is an information system.

    Attributes:
        decision: Always symbols, with no missing cell. Several decision columns act as one.
        numbers: The objects' positions in the source, from 1, with gaps where rows were set aside.
        ids: The names of the objects. Unless the user chose them they are `guessed_ids`, which
            no base keeps.
        notes: Each guess made in reading.
        left_out: The columns that were guessed to name objects.
        unused: The names of those, and of the ignored columns.
        weights: How many objects each row stands for, from the column `weight_name`.
        requested_directions: Whether options gave `directions`, and not only the file.
    """

    conditions: tuple[Column, ...]
    decision: Column | None
    numbers: Ints
    ids: Column | None = None
    missing: Missing = "value"
    notes: tuple[str, ...] = ()
    source: str = "table"
    digest: str | None = None
    left_out: tuple[Column, ...] = ()
    unused: tuple[str, ...] = ()
    guessed_ids: bool = False
    weights: Floats | None = None
    weight_name: str | None = None
    requested_directions: bool = False

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the conditions, in column order."""
        return tuple(column.name for column in self.conditions)

    @property
    def directions(self) -> dict[str, int]:
        """For each condition that has a direction: 1 if it is increasing, -1 if decreasing."""
        return {c.name: c.attribute.direction for c in self.conditions if c.attribute.direction}

    @property
    def weight_column(self) -> str:
        """A name under which the weights can stand beside the other columns."""
        return spare_name(self.weight_name or "weight", [column.name for column in self.columns])

    @cached_property
    def tolerant(self) -> bool:
        """Whether some cell is missing and matches any value, so that blocks overlap."""
        return self.missing == "any" and any(not c.codes.all() for c in self.conditions)

    def require_decision(self) -> Column:
        """Return the decision, or raise TableError for an information system."""
        if self.decision is None:
            raise TableError(
                f"{self.source}: this needs a decision column; use {option_text('decision')}"
            )
        return self.decision

    def require_conditions(self) -> None:
        """Raise TableError if there is no condition to learn from."""
        if self.conditions:
            return
        cause = f"expected a column beside the decision; check {option_text('separator')}"
        if self.unused:
            keeping = option_text("types", {self.unused[-1]: "symbol"})
            cause = f"left out {listed(self.unused, most=5)}; {keeping} keeps such a column"
        raise TableError(f"{self.source}: no condition to learn from: {cause}")

    def anonymous(self) -> "Table":
        """Return the table without the columns that were only guessed to name its objects."""
        ids = None if self.guessed_ids else self.ids
        return replace(self, ids=ids, left_out=(), guessed_ids=False)

    def positions(self, names: Iterable[str]) -> list[int]:
        """Return the indices of the named conditions, ascending and without repeats."""
        indices = {name: index for index, name in enumerate(self.names)}
        wanted = [names] if isinstance(names, str) else list(names)
        for name in wanted:
            if name not in indices:
                raise OptionError(f"{self.source}: {unknown_name('attribute', name, indices)}")
        return sorted({indices[name] for name in wanted})

    def objects(self, rows: Iterable[int]) -> list[int | str]:
        """Name rows as people know them: by id if the table has ids, else by number."""
        if self.ids is None:
            return [int(self.numbers[row]) for row in rows]
        return [str(self.ids.value(row) or self.numbers[row]) for row in rows]

    @property
    def columns(self) -> tuple[Column, ...]:
        """The ids, the conditions and the decision, in that order."""
        return tuple(c for c in (self.ids, *self.conditions, self.decision) if c is not None)

    def take(self, rows: ArrayLike) -> "Table":
        """Return some of the rows.

        Args:
            rows: Their positions from 0, or a mask with a truth value for every row.

        Returns:
            A table without cuts, whose objects keep their numbers.
        """
        chosen = np.asarray(rows)
        indices = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.int64)
        return replace(
            self,
            conditions=tuple(column.take(indices) for column in self.conditions),
            decision=self.decision and self.decision.take(indices),
            numbers=self.numbers[indices],
            ids=self.ids and self.ids.take(indices),
            left_out=tuple(column.take(indices) for column in self.left_out),
            weights=None if self.weights is None else self.weights[indices],
        )

    def select(self, names: Iterable[str]) -> "Table":
        """Return the table with only some conditions.

        Args:
            names: The conditions to keep. They stay in the order of the columns.

        Raises:
            OptionError: A name is no condition's.
        """
        return replace(self, conditions=tuple(self.conditions[i] for i in self.positions(names)))

    def to_frame(self) -> "pl.DataFrame":
        """Return the values of `columns` as a polars frame."""
        from kb.tables.series import frame_of

        return frame_of(self.columns)

    def __repr__(self) -> str:
        return f"<Table {self._summary()}>"

    def _repr_html_(self) -> str:
        columns = self.columns
        if len(columns) > 3 * _MAX_SHOWN:
            columns = (*columns[: 3 * _MAX_SHOWN - 1], columns[-1])
        shown = range(min(len(self), _MAX_SHOWN))
        rows = [_html_row("th", ["", *(column.name for column in columns)])]
        rows += [_html_row("td", [self.numbers[i], *(c.value(i) for c in columns)]) for i in shown]
        remarks = [self._summary(), *self.notes]
        if len(shown) < len(self) or len(columns) < len(self.columns):
            remarks[0] += f" (showing {len(shown)} rows of {len(columns)} columns)"
        below = "<br>".join(map(escape, remarks))
        return f"<table>{''.join(rows)}</table><p><small>{below}</small></p>"

    def _summary(self) -> str:
        names = f" ({listed(self.names, most=5)})" if self.names else ""
        decision = f"decision {self.decision.name}" if self.decision else "no decision"
        conditions = counted(len(self.conditions), "condition")
        return f"{self.source}: {counted(len(self), 'object')}, {conditions}{names}, {decision}"


def _html_row(tag: str, cells: Iterable[object]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(write_value(cell))}</{tag}>' for cell in cells)}</tr>"
