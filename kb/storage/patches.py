"""The difference between two JSON documents, as a short list of edits.

An edit is `[path, value]`, which sets a value, or `[path, start, stop, items]`, which replaces a
slice of a list. A path lists the keys and indices that lead there.
"""

from collections.abc import Iterator
from typing import Any

Edit = list[Any]


def edits(old: Any, new: Any, path: tuple[str | int, ...] = ()) -> Iterator[Edit]:
    """Yield the edits that turn `old` into `new`, two objects with the same keys.

    >>> list(edits({"counts": [3, 1], "rows": ["a"]}, {"counts": [4, 1], "rows": ["a", "b"]}))
    [[['counts', 0], 4], [['rows'], 1, 1, ['b']]]
    """
    if isinstance(old, dict) and isinstance(new, dict) and list(old) == list(new):
        for key in old:
            yield from edits(old[key], new[key], (*path, key))
    elif isinstance(old, list) and isinstance(new, list):
        if len(old) != len(new):
            yield [list(path), *_changed_slice(old, new)]
            return
        for index, (before, after) in enumerate(zip(old, new, strict=True)):
            if before != after:
                yield from edits(before, after, (*path, index))
    elif old != new:
        yield [list(path), new]


def apply(document: Any, patch: list[Edit]) -> None:
    """Edit a document in place."""
    for path, *change in patch:
        parent = document
        for step in path[:-1]:
            parent = parent[step]
        if len(change) == 1:
            parent[path[-1]] = change[0]
        else:
            start, stop, items = change
            parent[path[-1]][start:stop] = items


def _changed_slice(old: list[Any], new: list[Any]) -> tuple[int, int, list[Any]]:
    shorter = min(len(old), len(new))
    start = next((at for at in range(shorter) if old[at] != new[at]), shorter)
    rest = shorter - start
    n_kept = next((n for n in range(rest) if old[-1 - n] != new[-1 - n]), rest)
    return start, len(old) - n_kept, new[start : len(new) - n_kept]
