"""The errors that a person can act on. Each message says what was expected and what was found."""

from collections.abc import Iterable
from difflib import get_close_matches

_MAX_LISTED = 12


class KBError(Exception):
    """The base of every error that `kb` raises on purpose."""


class TableError(KBError):
    """A table cannot be read, or lacks what the job needs."""


class OptionError(KBError):
    """An option has a value that makes no sense here."""


class CaseError(KBError):
    """A case names an unknown attribute, or gives a value outside its declared list or type."""


class RuleError(KBError):
    """Rules are malformed, or do not fit together."""


class StorageError(KBError):
    """A knowledge base or an output file cannot be opened, read or written."""


class LimitError(KBError):
    """Input is past a stated limit, or work that has no partial result ran out of time."""


def nearest_name(name: object, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    """Return the one of `known` that a name may be a slip for, whatever the letter case."""
    folded = {each.casefold(): each for each in sorted(known, reverse=True)}
    near = get_close_matches(str(name).casefold(), folded, n=1, cutoff=cutoff)
    return folded[near[0]] if near else None


def unknown_name(what: str, name: object, known: Iterable[str]) -> str:
    """Word the message for a name that is not among `known`, suggesting the nearest.

    >>> unknown_name("column", "temprature", ["headache", "temperature"])
    "unknown column 'temprature'; did you mean 'temperature'?"
    >>> unknown_name("class", "maybe", ["no", "yes"])
    "unknown class 'maybe'; expected one of: no, yes"
    """
    names = list(known)
    if near := nearest_name(name, names):
        return f"unknown {what} {name!r}; did you mean {near!r}?"
    if not names:
        return f"unknown {what} {name!r}; there are none"
    rest = f", and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
    return f"unknown {what} {name!r}; expected one of: {', '.join(names[:_MAX_LISTED])}{rest}"


def check_choice(what: str, name: str, known: Iterable[str]) -> None:
    """Raise OptionError unless `name` is among `known`."""
    names = list(known)
    if name not in names:
        raise OptionError(unknown_name(what, name, names))
