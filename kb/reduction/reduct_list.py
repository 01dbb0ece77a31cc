"""A list of reducts, kept as bitsets until someone looks at them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import TypeVar

import numpy as np

from kb.reduction.working import Block, Grid, Lines, WithWorking, Working, braces
from kb.runtime.bits import Ints, Words, pack, sizes, unpack
from kb.runtime.options import option_text
from kb.runtime.paged import Paged
from kb.runtime.results import json_fields
from kb.runtime.text import counted, listed

Reduct = tuple[str, ...]
T = TypeVar("T")

_BYTE_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_REVERSED_BYTES = np.packbits(_BYTE_BITS, axis=1).ravel()
_SHOWN = 10
_MAX_NAMED = 12
_ONE_LINE = 74

JSON_KEYS = ("reducts", "count", "core", "complete", "criterion", "engine", "occurrences")
JSON_UNLESS_NONE = (
    *("reducts", "precision", "radius", "tolerance", "optimal", "cost", "strategy"),
    *("certified", "verdict", "steps"),
)
JSON_RENAMED = {"reducts": "listing", "count": "n_found", "steps": "sections"}


@json_fields(
    *JSON_KEYS,
    unless_none=JSON_UNLESS_NONE,
    renamed=JSON_RENAMED,
    verbatim=("reducts",),
    schema="analysis/reducts",
)
@dataclass(frozen=True, eq=False)
class Reducts(Paged[Reduct], WithWorking):
    """Reducts as tuples of names: shortest first, then by column order.

    `complete` is false when a limit or the time cut the search short; what is listed is still
    right. `optimal` says, for a search for the best reduct, whether it is proved to be the best.
    `n_found` and `occurrences` also count reducts that were streamed and not kept.
    `core` is None in the rare case that it too could not be found in time. `verdict` says in
    words what `certified` rests on, and `steps` is the working; both only on request.
    `bounded` says that only some reducts were asked for, and `limited` that the limit was reached.
    Reducts that were `streamed` are not listed in JSON.
    """

    attributes: tuple[str, ...]
    sets: Words
    core: Reduct | None = ()
    complete: bool = True
    criterion: str = ""
    engine: str = ""
    optimal: bool | None = None
    cost: float | None = None
    precision: float | None = None
    radius: float | None = None
    tolerance: float | None = None
    strategy: str | None = None
    certified: bool | None = None
    verdict: str | None = None
    steps: Working | None = None
    bounded: bool = False
    limited: bool = False
    streamed: bool = False
    n_streamed: int = 0
    streamed_counts: Ints | int = field(default=0, repr=False)

    @property
    def n_found(self) -> int:
        return len(self.sets) + self.n_streamed

    @property
    def listing(self) -> list[Reduct] | None:
        return None if self.streamed else list(self)

    @cached_property
    def occurrences(self) -> dict[str, int]:
        """In how many of the reducts found each attribute occurs."""
        counts = count_members(self.sets, len(self.attributes)) + self.streamed_counts
        return dict(zip(self.attributes, counts.tolist(), strict=True))

    @property
    def shared(self) -> Reduct:
        """The attributes that are in all of the reducts found."""
        in_kept = unpack(np.bitwise_and.reduce(self.sets), len(self.attributes))
        return tuple(compress(self.attributes, in_kept & (self.streamed_counts == self.n_streamed)))

    @cached_property
    def ordered(self) -> Words:
        return in_order(self.sets)

    def __len__(self) -> int:
        return len(self.sets)

    def pick(self, indices: Ints | Sequence[int]) -> list[Reduct]:
        return named(self.ordered.take(indices, axis=0), self.attributes)

    def __repr__(self) -> str:
        shown = ", ".join("{" + ", ".join(reduct) + "}" for reduct in self[:_SHOWN])
        rest = ", …" if len(self) > _SHOWN else ""
        state = "" if self.complete else " (incomplete)"
        return f"<{counted(self.n_found, 'reduct')}{state}: {shown}{rest}>"

    def summary(self) -> list[str]:
        """Say what was found, under what criterion, and what the core is."""
        in_all = "not found in time" if self.core is None else listed(self.core, most=_MAX_NAMED)
        remarks = [f"{self._what} ({self._under})", f"core: {in_all or 'none'}"]
        if len(line := "; ".join(remarks)) < _ONE_LINE:
            remarks = [line]
        if self.certified is not None:
            remarks.append(f"{'certified' if self.certified else 'not certified'}: {self.verdict}")
        return remarks

    def footer(self) -> list[str]:
        """Return the lines that must stay with a saved list, such as why it is incomplete."""
        if self.complete or self.strategy:
            return []
        if self.limited:
            return [f"incomplete: stopped at {self.n_found:,}; raise {option_text('limit')}"]
        doubt = "" if self.optimal is None else ", so this is not proved optimal"
        return [f"incomplete: the search was cut short{doubt}; allow more {option_text('seconds')}"]

    def blocks(self) -> list[Block]:
        shown = [braces(reduct) for reduct in self[:_SHOWN]]
        if len(self) > _SHOWN:
            shown.append(f"… {len(self) - _SHOWN:,} more")
        blocks: list[Block] = [*self.summary(), Lines(shown), *self.footer()]
        if self.n_found > 1:
            ranked = sorted(self.occurrences.items(), key=lambda item: -item[1])
            rows = [(name, f"{n:,}", f"{n / self.n_found:.0%}") for name, n in ranked if n]
            blocks.append(Grid(("attribute", "reducts", "share"), rows))
        return blocks

    @property
    def _what(self) -> str:
        if self.strategy:
            return f"a reduct by the {self.strategy} heuristic, maybe not a shortest"
        if self.optimal is not None and len(self):
            best = "shortest" if self.cost is None else "cheapest"
            what = f"a {best} reduct, proved" if self.optimal else f"the {best} reduct found"
            return what if self.cost is None else f"{what}; cost {self.cost:.12g}"
        what = counted(self.n_found, "reduct") + ("" if self.complete else " so far")
        return f"{what} within the bounds" if self.bounded else what

    @property
    def _under(self) -> str:
        settings = {" at": self.precision, ", radius": self.radius, ", tolerance": self.tolerance}
        given = (f"{word} {value:g}" for word, value in settings.items() if value is not None)
        return self.criterion + "".join(given)


def in_order(sets: Words) -> Words:
    """Sort sets shortest first, and then by column order."""
    # With the bits reversed and negated, the set with the earlier column is the smaller number.
    octets = np.ascontiguousarray(sets).view(np.uint8)
    keys = ~_REVERSED_BYTES[octets].view(">u8").astype(np.uint64)
    order = np.argsort(keys[:, 0]) if keys.shape[1] == 1 else np.lexsort(keys.T[::-1])
    lengths = sizes(sets).astype(np.min_scalar_type(64 * sets.shape[1]))[order]
    return sets[order[np.argsort(lengths, kind="stable")]]


def named(sets: Words, names: Sequence[T]) -> list[tuple[T, ...]]:
    """Turn sets into tuples of the names of their members."""
    indices = np.flatnonzero(unpack(sets, len(names))) % max(1, len(names))
    members = tuple(np.array(names, object)[indices].tolist())
    ends = np.cumsum(sizes(sets)).tolist()
    return [members[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def packed(sets: Iterable[Iterable[int]], n_members: int) -> Words:
    """Turn sets, each given as the indices of its members, into words."""
    indices = [list(each) for each in sets]
    flags = np.zeros((len(indices), n_members), np.bool_)
    for row, members in zip(flags, indices, strict=True):
        row[members] = True
    return pack(flags)


def count_members(sets: Words, n_members: int) -> Ints:
    """Count, for each member, the sets that hold it."""
    octets = np.ascontiguousarray(sets).view(np.uint8)[:, : (n_members + 7) // 8]
    counts = [np.bincount(column, minlength=256) @ _BYTE_BITS for column in octets.T]
    return np.array(counts, np.int64).ravel()[:n_members]
