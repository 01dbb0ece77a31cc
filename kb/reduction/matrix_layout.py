"""The discernibility matrix as a textbook prints it (Skowron and Rauszer, 1992)."""

import string
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from kb.reduction.functions.base import PairwiseFunction
from kb.reduction.reduct_list import Reduct, in_order, named
from kb.reduction.working import WIDTH, Block, Grid, Lines, Section, Working, braces, conjunction
from kb.runtime.bits import Words, pack, sizes
from kb.runtime.results import Result, json_fields
from kb.runtime.text import counted

MAX_ENTRIES = 1_000
MAX_CLAUSES_SHOWN = 60
_MAX_IN_A_GRID = 26

Name = int | str


@dataclass(frozen=True)
class Entry:
    """Two objects that must stay apart, and the attributes that keep them so."""

    pair: tuple[Name, Name]
    attributes: Reduct


@json_fields(
    *("entries", "clauses", "count", "criterion", "complete", "notes"),
    optional=("sizes",),
    renamed={"count": "n_entries"},
    verbatim=("clauses",),
    schema="analysis/matrix",
)
@dataclass(frozen=True, eq=False)
class Matrix(Result):
    """The `entries` of a matrix, unless they are too many, and its absorbed `clauses`.

    `n_entries` counts them even then. When the time ran out, `complete` is false and the
    clauses are those of the pairs compared by then. `sizes` has the entries of IDM, IDM′ and SIDM.
    `axis` lists the objects if they fit a grid.
    """

    attributes: tuple[str, ...]
    criterion: str
    entries: list[Entry]
    n_entries: int
    absorbed: Words = field(repr=False)
    complete: bool = True
    sizes: dict[str, int] | None = None
    notes: tuple[str, ...] = ()
    axis: Sequence[Name] = field(default=(), repr=False)
    unit: str = field(default="", repr=False)
    legend: str = field(default="", repr=False)

    @cached_property
    def clauses(self) -> list[Reduct]:
        """Shortest first, then by column order."""
        return named(in_order(self.absorbed), self.attributes)

    def _repr_markdown_(self) -> str:
        return Working(self.sections()).markdown()

    def sections(self) -> list[Section]:
        """Return the matrix, the function and its absorption, as working."""
        if self.notes and not self.entries:
            shown = [Section("Discernibility matrix", [f"{self.notes[0].capitalize()}."])]
        else:
            shown = [Section("Discernibility matrix", self._layout()), self._function()]
        if self.sizes:
            rows = [(name, f"{size:,}") for name, size in self.sizes.items()]
            shown.insert(1, Section("Sizes", [Grid(("matrix", "entries"), rows)]))
        return [*shown, self._absorption()]

    @cached_property
    def _distinct(self) -> list[Reduct]:
        return list(dict.fromkeys(entry.attributes for entry in self.entries))

    def _layout(self) -> list[Block]:
        """Use the widest form that fits: a grid of names, a grid of letters, or a list."""
        if not self.entries:
            return [f"Under {self.criterion}, no two {self.unit}s must stay apart."]
        lead = (
            f"Under {self.criterion}, {counted(len(self.entries), 'pair')} of {self.unit}s must "
            f"stay apart. {self.legend}"
        )
        if self.axis:
            if (grid := self._grid({name: name for name in self.attributes}, ", ")).width <= WIDTH:
                return [lead, grid]
            letters = dict(zip(self.attributes, string.ascii_lowercase, strict=False))
            if len(letters) == len(self.attributes) and self._grid(letters, "").width <= WIDTH:
                key = ", ".join(f"{letter} = {name}" for name, letter in letters.items())
                return [lead, self._grid(letters, ""), f"Here {key}."]
        rows = [
            (f"{entry.pair[0]}, {entry.pair[1]}", ", ".join(entry.attributes))
            for entry in self.entries
        ]
        return [lead, Grid(("pair", "attributes"), rows)]

    def _grid(self, spelling: dict[str, str], between: str) -> Grid:
        cells = {e.pair: between.join(spelling[a] for a in e.attributes) for e in self.entries}
        axis = self.axis
        rows = [
            [str(later), *(cells.get((earlier, later), "·") for earlier in axis[:index])]
            + [""] * (len(axis) - 1 - index)
            for index, later in enumerate(axis[1:], 1)
        ]
        return Grid(["", *map(str, axis[:-1])], rows)

    def _function(self) -> Section:
        lead = "Each distinct entry is a clause: a reduct needs an attribute from every clause."
        return Section("Discernibility function", [lead, *_product(self._distinct)])

    def _absorption(self) -> Section:
        blocks: list[Block] = []
        if 0 < len(self._distinct) <= MAX_CLAUSES_SHOWN and self.complete:
            absorbed = [
                f"({conjunction([clause])}) contains ({conjunction([within])})"
                for clause in self._distinct
                if (within := next(c for c in self.clauses if set(c) <= set(clause))) != clause
            ]
            if absorbed:
                blocks = ["A clause that contains another says nothing more:", Lines(absorbed)]
        first = named(in_order(self.absorbed)[: MAX_CLAUSES_SHOWN + 1], self.attributes)
        lead = f"Absorption leaves {counted(len(self.absorbed), 'clause')}"
        lead += ":" if self.complete else " so far; the function is incomplete, as time ran out:"
        blocks += [lead, *(_product(first, len(self.absorbed)) if first or self.complete else ())]
        if core := [c[0] for c in named(self.absorbed[sizes(self.absorbed) == 1], self.attributes)]:
            which = "the core" if self.complete else "in the core"
            blocks.append(f"The clauses of one attribute are {which}: {braces(core)}.")
        return Section("Absorption", blocks)


def matrix_of(function: PairwiseFunction, criterion: str, *, limit: int = MAX_ENTRIES) -> Matrix:
    """Lay out a function as a matrix; past `limit` entries, only its absorbed clauses."""
    function.scan()
    table, n_entries = function.table, function.n_entries
    entries, notes = [], []
    if n_entries <= limit:
        entries = _entries(function)
        n_entries = len(entries)
    else:
        notes = [
            f"the matrix has {n_entries:,} entries, too many to list; only its clauses are given"
        ]
    fits = function.symmetric and len(function.rows) <= _MAX_IN_A_GRID
    return Matrix(
        table.names,
        criterion,
        entries,
        n_entries,
        function.clauses,
        function.complete,
        notes=tuple(notes),
        axis=table.objects(function.rows.tolist()) if fits else (),
        unit=function.unit,
        legend=function.legend,
    )


def _entries(function: PairwiseFunction) -> list[Entry]:
    table, found = function.table, []
    for row, others, differ in function.differences():
        for other, where in zip(others.tolist(), named(pack(differ), table.names), strict=True):
            if where:
                found.append((sorted((row, other)) if function.symmetric else [row, other], where))
    entries = []
    for rows, where in sorted(found):
        first, second = table.objects(rows)
        entries.append(Entry((first, second), where))
    return entries


def _product(clauses: Sequence[Reduct], total: int = 0) -> list[Block]:
    """Write a function on one line, or else a clause a line, cut after the first few."""
    if len(whole := conjunction(clauses)) <= WIDTH - 2:
        return [Lines([whole])]
    factors = [
        ("∧ " if index else "") + (f"({conjunction([clause])})" if clause[1:] else clause[0])
        for index, clause in enumerate(clauses[:MAX_CLAUSES_SHOWN])
    ]
    n_more = max(total, len(clauses)) - len(factors)
    return [Lines([*factors, *([f"∧ … {n_more:,} more"] if n_more else [])])]
