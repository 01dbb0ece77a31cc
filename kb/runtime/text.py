"""Small pieces of English that messages share, and JSON text."""

import json
from collections.abc import Iterable


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Write a number with its noun.

    >>> counted(1, "rule"), counted(1200, "rule"), counted(2, "class", "classes")
    ('1 rule', '1,200 rules', '2 classes')
    """
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(items: Iterable[object], *, last: str = "and", most: int | None = None) -> str:
    """Join items as a sentence would, cut after `most` of them.

    >>> listed("abc"), listed("ab", last="or"), listed(range(9), most=2)
    ('a, b and c', 'a or b', '0, 1 and 7 more')
    """
    words = [str(item) for item in items]
    if most is not None and len(words) > most + 1:
        words[most:] = [f"{len(words) - most:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def dumps(document: object) -> str:
    """Write JSON of any depth: a derivation may be nested past Python's recursion limit."""
    try:
        return _encode(document)
    except RecursionError:
        pass
    parts: list[str] = []
    stack: list[tuple[str, object]] = [("", document)]
    while stack:
        before, item = stack.pop()
        parts.append(before)
        if isinstance(item, dict | list | tuple) and item:
            keys = (
                [f"{_encode(key)}: " for key in item]
                if isinstance(item, dict)
                else [""] * len(item)
            )
            opening, closing = "{}" if isinstance(item, dict) else "[]"
            prefixes = [(", " if index else opening) + key for index, key in enumerate(keys)]
            children = item.values() if isinstance(item, dict) else item
            stack += [(closing, ...), *reversed(list(zip(prefixes, children, strict=True)))]
        elif item is not ...:
            parts.append(_encode(item))
    return "".join(parts)
