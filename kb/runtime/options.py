"""Typed options, registries of classes that have them, and how a message names an option."""

import operator
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import MISSING, field, fields
from functools import cache
from numbers import Integral, Real
from pkgutil import resolve_name
from types import NoneType, UnionType
from typing import Any, Generic, Literal, NamedTuple, TypeVar, Union, get_args, get_origin
from typing import get_type_hints as type_hints

from kb.errors import OptionError, check_choice, unknown_name
from kb.runtime.text import listed

T = TypeVar("T")

_imported = cache(resolve_name)
_flags: ContextVar[Mapping[str, str] | None] = ContextVar("flags", default=None)


@contextmanager
def naming_flags(irregular: Mapping[str, str]) -> Iterator[None]:
    """Make messages name flags, not keywords. `irregular` has flags unlike their keyword."""
    token = _flags.set(irregular)
    try:
        yield
    finally:
        _flags.reset(token)


def option_text(keyword: str, value: object = MISSING) -> str:
    """Write an option, perhaps with a value, as the caller would type it.

    >>> option_text("date_order"), option_text("types", {"zip": "symbol"})
    ('date_order=', "types={'zip': 'symbol'}")
    >>> with naming_flags({"types": "type"}):
    ...     option_text("date_order", "dmy"), option_text("types", {"zip": "symbol"})
    ('--date-order dmy', '--type zip=symbol')
    """
    irregular = _flags.get()
    if irregular is None:
        return f"{keyword}=" if value is MISSING else f"{keyword}={value!r}"
    flag = irregular.get(keyword, keyword.replace("_", "-"))
    if value is MISSING or value is True:
        return f"--{flag}"
    if value is False or value is None:
        return f"--no-{flag}"
    if isinstance(value, Mapping):
        return " ".join(f"--{flag} {key}={item}" for key, item in value.items())
    return f"--{flag} {value}"


def option(default: T, help: str, metavar: str | None = None) -> T:
    """Declare a field of a registered dataclass as an option that the fronts offer."""
    return field(default=default, metadata={"help": help, "metavar": metavar})


class Option(NamedTuple):
    """An option of a registered class. `types` are the alternatives of its annotation."""

    keyword: str
    types: tuple[Any, ...]
    default: object
    help: str
    metavar: str | None

    @property
    def choices(self) -> tuple[str, ...]:
        """The texts that the annotation lists, if it is a `Literal`."""
        literals = (each for each in self.types if get_origin(each) is Literal)
        return tuple(choice for each in literals for choice in get_args(each))

    def checked(self, value: Any) -> object:
        """Return a value in the option's type, which a number of numpy is not."""
        if self.choices:
            check_choice(self.keyword.replace("_", " "), value, self.choices)
        elif self.types == (int,):
            if not isinstance(value, Integral):
                raise self._refusal("a whole number", value)
            return operator.index(value)
        elif self.types == (float,):
            if not isinstance(value, Real):
                raise self._refusal("a number", value)
            return float(value)
        elif self.types == (bool,):
            return bool(value)
        return value

    def _refusal(self, expected: str, value: object) -> OptionError:
        return OptionError(f"{option_text(self.keyword)} expects {expected}, found {value!r}")


def options_of(cls: Any) -> Mapping[str, Option]:
    """Return the options of a dataclass, by keyword."""
    return _options_of(cls)


@cache
def _options_of(cls: Any) -> Mapping[str, Option]:
    hints = type_hints(cls)
    found = {}
    for each in fields(cls):
        if "help" in each.metadata:
            hint = hints[each.name]
            types = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
            types = tuple(one for one in types if one is not NoneType)
            found[each.name] = Option(each.name, types, each.default, **each.metadata)
    return found


class Registry(Mapping[str, type[T]], Generic[T]):
    """Dataclasses by name. Each is given as "module:Class", and imported when first needed.

    `what` is the word for an entry in messages, such as "method".
    """

    def __init__(self, what: str, classes: Mapping[str, str]) -> None:
        self.what, self._classes = what, classes

    def __getitem__(self, name: str) -> type[T]:
        found: type[T] = _imported(self._classes[name])
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(self._classes)

    def __len__(self) -> int:
        return len(self._classes)

    def options(self) -> dict[str, Option]:
        """Return the options of all entries."""
        return {key: each for cls in self.values() for key, each in options_of(cls).items()}

    def taking(self, keyword: str) -> list[str]:
        """Return the names of the entries that have an option."""
        return [name for name, cls in self.items() if keyword in options_of(cls)]

    def create(self, name: str, options: Mapping[str, object]) -> T:
        """Make an entry with its options. An option that is None is left at its default.

        Raises:
            OptionError: The name is unknown, or an option is not this entry's or has a bad value.
        """
        check_choice(self.what, name, self)
        own = options_of(self[name])
        given = {keyword: value for keyword, value in options.items() if value is not None}
        for keyword in given:
            if keyword not in own:
                raise self._foreign(keyword, name)
        return self[name](**{key: own[key].checked(value) for key, value in given.items()})

    def _foreign(self, keyword: str, name: str) -> OptionError:
        if owners := listed(self.taking(keyword), last="or"):
            return OptionError(
                f"{option_text(keyword)} goes with the {self.what} {owners}, not {name}"
            )
        return OptionError(unknown_name("option", keyword, self.options()))
