"""A list of reducts, kept as bitsets until someone looks at them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import TypeVar, overload

import numpy as np

from kb.reduction.working import Working
from kb.runtime.bits import Ints, Words, sizes, unpack
from kb.runtime.text import counted

Reduct = tuple[str, ...]
T = TypeVar("T")

_BYTE_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_REVERSED_BYTES = np.packbits(_BYTE_BITS, axis=1).ravel()
_SHOWN = 10


@dataclass(frozen=True, eq=False)
class Reducts(Sequence[Reduct]):
    """Reducts as tuples of names: shortest first, then by column order.

    `complete` is false when a limit or the time cut the search short; what is listed is still
    right. `optimal` says, for a search for the best reduct, whether it is proved to be the best.
    `n_found` and `occurrences` also count reducts that were streamed and not kept.
    `core` is None in the rare case that it too could not be found in time. `verdict` says in
    words what `certified` rests on, and `steps` is the working; both only on request.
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
    strategy: str | None = None
    certified: bool | None = None
    verdict: str | None = None
    steps: Working | None = None
    n_streamed: int = 0
    streamed_counts: Ints | int = field(default=0, repr=False)

    @property
    def n_found(self) -> int:
        return len(self.sets) + self.n_streamed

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

    def __iter__(self) -> Iterator[Reduct]:
        for start in range(0, len(self), 10_000):
            yield from self[start : start + 10_000]

    @overload
    def __getitem__(self, place: int) -> Reduct: ...
    @overload
    def __getitem__(self, place: slice) -> list[Reduct]: ...
    def __getitem__(self, place: int | slice) -> Reduct | list[Reduct]:
        if not isinstance(place, slice):
            return named(self.ordered[place][None], self.attributes)[0]
        return named(self.ordered[place], self.attributes)

    def __repr__(self) -> str:
        shown = ", ".join("{" + ", ".join(reduct) + "}" for reduct in self[:_SHOWN])
        rest = ", …" if len(self) > _SHOWN else ""
        state = "" if self.complete else " (incomplete)"
        return f"<{counted(self.n_found, 'reduct')}{state}: {shown}{rest}>"

    def to_json(self, *, listing: bool = True) -> dict[str, object]:
        optional = ("precision", "optimal", "cost", "strategy", "certified", "verdict")
        return {
            **({"reducts": list(self)} if listing else {}),
            "count": self.n_found,
            "core": self.core,
            "complete": self.complete,
            "criterion": self.criterion,
            "engine": self.engine,
            "occurrences": self.occurrences,
            **{name: value for name in optional if (value := getattr(self, name)) is not None},
            **({"steps": self.steps.to_json()} if self.steps else {}),
        }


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
    places = np.flatnonzero(unpack(sets, len(names))) % max(1, len(names))
    members = tuple(np.array(names, object)[places].tolist())
    ends = np.cumsum(sizes(sets)).tolist()
    return [members[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def count_members(sets: Words, n_members: int) -> Ints:
    """Count, for each member, the sets that hold it."""
    octets = np.ascontiguousarray(sets).view(np.uint8)[:, : (n_members + 7) // 8]
    counts = [np.bincount(column, minlength=256) @ _BYTE_BITS for column in octets.T]
    return np.array(counts, np.int64).ravel()[:n_members]
