"""A list of reducts, kept as bitsets until someone looks at them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import overload

import numpy as np

from kb.bits import Ints, Words, sizes, unpack
from kb.text import counted

Reduct = tuple[str, ...]

_BYTE_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_REVERSED_BYTES = np.packbits(_BYTE_BITS, axis=1).ravel()
_SHOWN = 10


@dataclass(frozen=True, eq=False)
class Reducts(Sequence[Reduct]):
    """Reducts as tuples of names: shortest first, then by column order.

    `complete` is false when a limit or the time cut the search short; what is listed is still
    right. `optimal` says, for a search for the best reduct, whether it is proved to be the best.
    `n_found` and `occurrences` also count reducts that were streamed and not kept.
    """

    attributes: tuple[str, ...]
    sets: Words
    core: Reduct = ()
    complete: bool = True
    criterion: str = ""
    engine: str = ""
    optimal: bool | None = None
    cost: float | None = None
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

    @cached_property
    def _ordered(self) -> Words:
        # With the bits reversed and negated, the set with the earlier column is the smaller number.
        keys = ~_REVERSED_BYTES[self.sets.view(np.uint8)].view(">u8").astype(np.uint64)
        order = np.argsort(keys[:, 0]) if keys.shape[1] == 1 else np.lexsort(keys.T[::-1])
        lengths = sizes(self.sets).astype(np.uint16)[order]
        return self.sets[order[np.argsort(lengths, kind="stable")]]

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
            return self._named(self._ordered[place][None])[0]
        return self._named(self._ordered[place])

    def __repr__(self) -> str:
        shown = ", ".join("{" + ", ".join(reduct) + "}" for reduct in self[:_SHOWN])
        rest = ", …" if len(self) > _SHOWN else ""
        state = "" if self.complete else " (incomplete)"
        return f"<{counted(self.n_found, 'reduct')}{state}: {shown}{rest}>"

    def to_json(self, *, listing: bool = True) -> dict[str, object]:
        optional = {"optimal": self.optimal, "cost": self.cost}
        return {
            **({"reducts": list(self)} if listing else {}),
            "count": self.n_found,
            "core": self.core,
            "complete": self.complete,
            "criterion": self.criterion,
            "engine": self.engine,
            "occurrences": self.occurrences,
            **{name: value for name, value in optional.items() if value is not None},
        }

    def _named(self, sets: Words) -> list[Reduct]:
        places = np.flatnonzero(unpack(sets, len(self.attributes))) % max(1, len(self.attributes))
        names = tuple(np.array(self.attributes, object)[places].tolist())
        ends = np.cumsum(sizes(sets)).tolist()
        return [names[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def count_members(sets: Words, n_members: int) -> Ints:
    """Count, for each member, the sets that hold it."""
    octets = np.ascontiguousarray(sets).view(np.uint8)[:, : (n_members + 7) // 8]
    counts = [np.bincount(column, minlength=256) @ _BYTE_BITS for column in octets.T]
    return np.array(counts, np.int64).ravel()[:n_members]
