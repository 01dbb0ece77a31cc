"""A decision table in memory: columns of small integer codes, and the values behind them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from kb.bits import Codes, Ints
from kb.errors import OptionError, TableError, unknown_name
from kb.tables.values import ORDERED, Attribute, Value

MISSING = 0
Missing = Literal["value", "any", "drop"]


@dataclass(frozen=True, eq=False)
class Column:
    """One column. Code 0 is a missing cell, and code i the value `values[i - 1]`.

    `values` are distinct and ascending. `cuts`, if given, are ascending too: they divide an
    ordered column into the ranges `x < cuts[0]`, `cuts[0] <= x < cuts[1]`, and so on.
    """

    attribute: Attribute
    values: tuple[Value, ...]
    codes: Codes
    cuts: tuple[Value, ...] | None = None

    @property
    def name(self) -> str:
        return self.attribute.name

    @property
    def ordered(self) -> bool:
        return self.attribute.kind in ORDERED

    @property
    def n_levels(self) -> int:
        """One more than the highest possible level."""
        return len(self.values) + 1 if self.cuts is None else len(self.cuts) + 2

    @cached_property
    def levels(self) -> Codes:
        """What tells rows apart: 0 if missing, else the code, or from 1 the range among `cuts`."""
        if self.cuts is None:
            return self.codes
        ranges = np.searchsorted(np.array(self.cuts), np.array(self.values), side="right") + 1
        return np.concatenate(([MISSING], ranges)).astype(np.int32)[self.codes]

    def value(self, row: int) -> Value | None:
        """Return the value in a row, counted from 0."""
        code = int(self.codes[row])
        return None if code == MISSING else self.values[code - 1]


@dataclass(frozen=True, eq=False)
class Table:
    """Objects (rows), condition attributes, and a decision unless it is an information system.

    The decision is always a column of symbols with no missing cell; several decision columns
    act as one. `numbers` are the objects' places in the source, from 1: they have gaps where rows
    were set aside. `notes` report each guess made in reading.
    """

    conditions: tuple[Column, ...]
    decision: Column | None
    numbers: Ints
    ids: Column | None = None
    missing: Missing = "value"
    notes: tuple[str, ...] = ()
    source: str = "table"
    digest: str | None = None

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the conditions, in column order."""
        return tuple(column.name for column in self.conditions)

    @cached_property
    def tolerant(self) -> bool:
        """Whether some cell is missing and matches any value, so that blocks overlap."""
        return self.missing == "any" and any(not c.codes.all() for c in self.conditions)

    def require_decision(self) -> Column:
        """Return the decision, or raise TableError for an information system."""
        if self.decision is None:
            raise TableError(f"{self.source}: this needs a decision column; use --decision")
        return self.decision

    def positions(self, names: Iterable[str]) -> list[int]:
        """Return the places of the named conditions, ascending and without repeats."""
        places = {name: place for place, name in enumerate(self.names)}
        wanted = [names] if isinstance(names, str) else list(names)
        for name in wanted:
            if name not in places:
                raise OptionError(f"{self.source}: {unknown_name('attribute', name, places)}")
        return sorted({places[name] for name in wanted})

    def objects(self, rows: Iterable[int]) -> list[int | str]:
        """Name rows as people know them: by id if the table has ids, else by number."""
        if self.ids is None:
            return [int(self.numbers[row]) for row in rows]
        return [str(self.ids.value(row) or self.numbers[row]) for row in rows]
