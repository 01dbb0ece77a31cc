"""Reducts as lines of text, written a batch at a time with no loop over reducts."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from kb.reduction.reduct_list import Reducts
from kb.reduction.working import EMPTY
from kb.runtime.bits import Words, sizes, unpack
from kb.runtime.files import PathLike, replacing

# No UTF-8 text has this byte.
_PADDING = b"\xff"
_BYTES_A_CHUNK = 1 << 24


class Lister:
    """Spells sets of attributes one a line: `a, b`, or with `arrays` as JSON, `["a", "b"]`.

    A name that could be misread in the first form is quoted as in JSON.

    >>> b"".join(Lister(["a", "b,c"]).chunks(np.array([[3], [1]], np.uint64)))
    b'a, "b,c"\\na\\n'
    """

    def __init__(self, attributes: Sequence[str], *, arrays: bool = False) -> None:
        names = [json.dumps(n, ensure_ascii=False) if arrays else spelt(n) for n in attributes]
        opening, closing = ("[", "]\n") if arrays else ("", "\n")
        # Each name has four pieces, for whether it is the first in its line and whether the last.
        pieces = [
            (before + name + after).encode()
            for name in names
            for before in ("", opening)
            for after in (", ", closing)
        ]
        longest = max(map(len, pieces), default=1)
        padded = b"".join(piece.ljust(longest, _PADDING) for piece in pieces)
        self._pieces = np.frombuffer(padded, f"V{longest}")
        self._empty = ("[]\n" if arrays else f"{EMPTY}\n").encode()
        self._n_attributes = len(names)

    def chunks(self, sets: Words) -> Iterator[bytes]:
        """Yield whole lines in UTF-8. The empty set is a reduct only when it is the only one."""
        lengths = sizes(sets)
        if not lengths.any():
            yield from [self._empty] * len(sets)
            return
        bytes_a_set = self._n_attributes + int(lengths.max()) * self._pieces.itemsize
        step = max(1, _BYTES_A_CHUNK // bytes_a_set)
        for start in range(0, len(sets), step):
            flags, counts = unpack(sets[start : start + step], self._n_attributes), lengths[start:]
            ends = np.cumsum(counts[:step])
            pieces = 4 * np.broadcast_to(np.arange(self._n_attributes), flags.shape)[flags]
            pieces[ends - counts[:step]] += 2
            pieces[ends - 1] += 1
            yield self._pieces.take(pieces).tobytes().translate(None, _PADDING)


def spelt(name: str) -> str:
    """Quote a name, as in JSON, if it could be misread in a list with commas."""
    plain = name.isprintable() and name == name.strip() and name[:1] not in ("", "#", EMPTY)
    return name if plain and not set(name) & set(',"') else json.dumps(name, ensure_ascii=False)


def lines(found: Reducts) -> Iterator[str]:
    """Yield the reducts in their order, each as a line of text."""
    for chunk in Lister(found.attributes).chunks(found.ordered):
        yield from chunk.decode().split("\n")[:-1]


@contextmanager
def reduct_writer(
    path: PathLike, attributes: Sequence[str], *, inputs: Iterable[PathLike | None] = ()
) -> Iterator[Callable[[Reducts], None]]:
    """Yield a function for `each=` that writes reducts to a file, one a line.

    A .jsonl or .ndjson file gets JSON arrays, a .json file one array of those, and any other text.
    """
    suffix = Path(path).suffix.lower()
    lister = Lister(attributes, arrays=suffix in (".json", ".jsonl", ".ndjson"))
    with replacing(path, inputs=inputs) as draft, draft.open("wb") as stream:

        def write(batch: Reducts) -> None:
            for chunk in lister.chunks(batch.sets):
                if suffix == ".json":
                    stream.write(b",\n" if stream.tell() else b"[\n")
                    chunk = chunk[:-1].replace(b"\n", b",\n")
                stream.write(chunk)

        yield write
        if suffix == ".json":
            stream.write(b"\n]\n" if stream.tell() else b"[]\n")
