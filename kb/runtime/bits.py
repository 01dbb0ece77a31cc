"""Sets as rows of 64-bit words: member i is bit i % 64 of word i // 64."""

from collections.abc import Iterable, Iterator
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kb.runtime.jit import helper

Words = NDArray[np.uint64]
Ints = NDArray[np.int64]
Codes = NDArray[np.int32]
Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]

ZERO = np.uint64(0)
ONE = np.uint64(1)


def n_words(n_bits: int) -> int:
    """Return how many words hold `n_bits` members; at least one."""
    return max(1, (n_bits + 63) // 64)


def pack(flags: NDArray[Any]) -> Words:
    """Turn booleans along the last axis into words.

    >>> pack(np.array([[True, False, True]])).tolist()
    [[5]]
    """
    packed = np.packbits(flags, axis=-1, bitorder="little")
    padded = np.zeros((*flags.shape[:-1], 8 * n_words(flags.shape[-1])), np.uint8)
    padded[..., : packed.shape[-1]] = packed
    return padded.view(np.uint64)


def unpack(words: Words, n_bits: int) -> Flags:
    """Turn words along the last axis into `n_bits` booleans."""
    octets = np.ascontiguousarray(words).view(np.uint8)
    return np.unpackbits(octets, axis=-1, count=n_bits, bitorder="little").view(np.bool_)


def sizes(words: Words) -> Ints:
    """Count the members of each set."""
    counts: Ints = np.bitwise_count(words).sum(axis=-1, dtype=np.int64)
    return counts


def as_keys(rows: NDArray[Any]) -> NDArray[np.void]:
    """View each row as one value: these sort as their bytes do, and `tolist` gives those."""
    return np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()


def to_int(words: Words) -> int:
    """Turn one set into a Python integer with the same bits."""
    return int.from_bytes(words.tobytes(), "little")


def members(mask: int) -> Iterator[int]:
    """Yield the members of a set held as a Python integer, highest first.

    >>> list(members(0b1101))
    [3, 2, 0]
    """
    while mask:
        top = mask.bit_length() - 1
        yield top
        mask ^= 1 << top


@helper
def bit(member: int) -> np.uint64:
    """Return the bit of `member` within its word."""
    return ONE << np.uint64(member & 63)


@helper
def mix(state: np.uint64, word: np.uint64) -> np.uint64:
    """Fold a word into a hash whose high bits are well spread."""
    return (state ^ (state >> np.uint64(29)) ^ word) * np.uint64(0x9E3779B97F4A7C15)


def union(masks: Iterable[int]) -> int:
    """Return the bits that are set in any of the masks."""
    return reduce(or_, masks, 0)
