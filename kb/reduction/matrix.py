"""The discernibility matrix as a textbook prints it (Skowron and Rauszer, 1992)."""

import string
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kb.errors import OptionError
from kb.reduction.clauses import Discernibility
from kb.reduction.criteria import choose_criterion
from kb.reduction.granules import Granules
from kb.reduction.precision import Precision
from kb.reduction.reduct_list import Reduct, in_order, named
from kb.reduction.working import WIDTH, Block, Grid, Lines, Section, braces, conjunction
from kb.runtime.bits import Ints, Words, sizes
from kb.runtime.budget import DEFAULT_SECONDS, Budget, check_limit
from kb.runtime.text import counted
from kb.tables.table import Table

MAX_ENTRIES = 1_000
MAX_CLAUSES_SHOWN = 60
_MAX_IN_A_GRID = 26

Name = int | str


@dataclass(frozen=True)
class Entry:
    """Two granules that must stay apart, each named by its first object, and where they differ."""

    pair: tuple[Name, Name]
    attributes: Reduct


@dataclass(frozen=True, eq=False)
class Matrix:
    """The `entries` of a matrix, unless they are too many, and its absorbed `clauses`.

    `n_entries` counts them even then. When the time ran out, `complete` is false and the
    clauses are those of the pairs compared by then. `sizes` has the entries of IDM, IDM′ and SIDM.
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

    @cached_property
    def clauses(self) -> list[Reduct]:
        """Shortest first, then by column order."""
        return named(in_order(self.absorbed), self.attributes)

    def to_json(self) -> dict[str, object]:
        return {
            "entries": [dict(vars(entry)) for entry in self.entries],
            "clauses": self.clauses,
            "count": self.n_entries,
            "criterion": self.criterion,
            "complete": self.complete,
            "notes": self.notes,
            **({"sizes": self.sizes} if self.sizes else {}),
        }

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
            return [f"Under {self.criterion}, no two granules must stay apart."]
        lead = (
            f"Under {self.criterion}, {counted(len(self.entries), 'pair')} of granules must stay "
            "apart. A granule goes by its first object; an entry lists where the two differ."
        )
        if len(self.axis) <= _MAX_IN_A_GRID:
            if (grid := self._grid({name: name for name in self.attributes}, ", ")).width <= WIDTH:
                return [lead, grid]
            letters = dict(zip(self.attributes, string.ascii_lowercase, strict=False))
            if len(letters) == len(self.attributes) and self._grid(letters, "").width <= WIDTH:
                key = ", ".join(f"{letter} = {name}" for name, letter in letters.items())
                return [lead, self._grid(letters, ""), f"Here {key}."]
        rows = [(braces(entry.pair), ", ".join(entry.attributes)) for entry in self.entries]
        return [lead, Grid(("pair", "differ on"), rows)]

    def _grid(self, spelling: dict[str, str], between: str) -> Grid:
        cells = {e.pair: between.join(spelling[a] for a in e.attributes) for e in self.entries}
        axis = self.axis
        rows = [
            [str(later), *(cells.get((earlier, later), "·") for earlier in axis[:place])]
            + [""] * (len(axis) - 1 - place)
            for place, later in enumerate(axis[1:], 1)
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


def matrix(
    table: Table,
    *,
    criterion: str | None = None,
    precision: Precision | None = None,
    simplified: bool = False,
    limit: int = MAX_ENTRIES,
    seconds: float | None = DEFAULT_SECONDS,
) -> Matrix:
    """Return the discernibility matrix; past `limit` entries, only its absorbed clauses.

    `simplified` asks for SIDM (Yang, Zhang and Feng), which is the matrix of `positive`.

    >>> from kb.tables.reading import read_table
    >>> matrix(read_table({"a": ["x", "y"], "b": ["p", "q"], "d": ["no", "yes"]})).entries
    [Entry(pair=(1, 2), attributes=('a', 'b'))]
    """
    check_limit(limit)
    if simplified and (criterion not in (None, "positive") or precision is not None):
        raise OptionError("the simplified matrix is that of criterion 'positive', and of no other")
    chosen = choose_criterion(table, "positive" if simplified else criterion, precision)
    function = Discernibility(Granules(table, Budget(seconds)), *chosen)
    return matrix_of(function, limit=limit, simplified=simplified)


def matrix_of(
    function: Discernibility, *, limit: int = MAX_ENTRIES, simplified: bool = False
) -> Matrix:
    """Lay out a function as a matrix."""
    function.require_monotone("matrix")
    function.scan()
    granules, table = function.granules, function.granules.table
    entries, axis, n_entries = [], [], function.n_pairs_apart
    if n_entries <= limit:
        entries = _entries(granules, _pairs(function))
        n_entries = len(entries)
        axis = table.objects(granules.firsts[: _MAX_IN_A_GRID + 1].tolist())
    note = f"the matrix has {n_entries:,} entries, too many to list; only its clauses are given"
    return Matrix(
        table.names,
        function.criterion,
        entries,
        n_entries,
        function.clauses,
        function.complete,
        _sizes(granules, n_entries) if simplified else None,
        (note,) if n_entries > limit else (),
        axis,
    )


def _pairs(function: Discernibility) -> Ints:
    """Return the pairs of granules that must stay apart, ascending, with shape (n_pairs, 2)."""
    labels, apart = function.labels.of_granule, function.labels.apart
    parts = [np.zeros((0, 2), np.int64)]
    for label in np.unique(labels):
        others = labels > label
        if apart is not None:
            others &= apart[label, labels]
        grid = np.meshgrid(np.flatnonzero(labels == label), np.flatnonzero(others))
        parts.append(np.sort(np.stack(grid, axis=-1).reshape(-1, 2)))
    return np.unique(np.concatenate(parts), axis=0)


def _entries(granules: Granules, pairs: Ints) -> list[Entry]:
    packed, table = granules.packed, granules.table
    one, other = pairs.T
    known = packed.gather(granules.known[one] & granules.known[other])
    differences = named(packed.gather(packed.rows[one] ^ packed.rows[other]) & known, table.names)
    ones, others = (table.objects(granules.firsts[side].tolist()) for side in (one, other))
    return [
        Entry((a, b), where) for a, b, where in zip(ones, others, differences, strict=True) if where
    ]


def _sizes(granules: Granules, n_simplified: int) -> dict[str, int]:
    consistent = granules.consistent
    return {
        "IDM": int(granules.sizes[consistent].sum()) * len(granules.table),
        "IDM′": int(consistent.sum()) * len(granules),
        "SIDM": n_simplified,
    }


def _product(clauses: Sequence[Reduct], total: int = 0) -> list[Block]:
    """Write a function on one line, or else a clause a line, cut after the first few."""
    if len(whole := conjunction(clauses)) <= WIDTH - 2:
        return [Lines([whole])]
    factors = [
        ("∧ " if place else "") + (f"({conjunction([clause])})" if clause[1:] else clause[0])
        for place, clause in enumerate(clauses[:MAX_CLAUSES_SHOWN])
    ]
    n_more = max(total, len(clauses)) - len(factors)
    return [Lines([*factors, *([f"∧ … {n_more:,} more"] if n_more else [])])]
