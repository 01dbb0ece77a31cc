"""The table of built-in functions, and the checks that come before any of them is called."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from inspect import CO_VARARGS
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

from kb.errors import LimitError, unknown_name
from kb.rules.feel.errors import Fault
from kb.rules.feel.limits import ITEMS_PER_STEP, spend
from kb.rules.feel.operators import TYPE_NAMES, described, number_fault

F = TypeVar("F", bound=Callable[..., object])
NoneType = type(None)


@dataclass(frozen=True)
class Builtin:
    """One form of a function. Its parameters and their types are those of `implementation`.

    A parameter `start_position` is `start position` in FEEL. One of the type `int` takes the
    whole part of a number. With `spread`, the items of its one list may also be given singly.
    """

    name: str
    implementation: Callable[..., object]
    spread: bool = False

    @cached_property
    def _python_names(self) -> tuple[str, ...]:
        code = self.implementation.__code__
        return code.co_varnames[: code.co_argcount + self._repeats_last]

    @cached_property
    def _repeats_last(self) -> bool:
        return bool(self.implementation.__code__.co_flags & CO_VARARGS)

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        return tuple(name.replace("_", " ").strip() for name in self._python_names)

    @cached_property
    def n_required(self) -> int:
        return len(self.parameters) - len(self.implementation.__defaults__ or ())

    @cached_property
    def result(self) -> tuple[type, ...]:
        return _classes(self.implementation.__annotations__["return"])

    @property
    def makes_containers(self) -> bool:
        """Whether its result may be a list or a record."""
        return any(each in self.result for each in (list, dict, object))

    def takes(self, count: int) -> bool:
        """Return whether it may be called with so many arguments."""
        unlimited = self.spread or self._repeats_last
        return self.n_required <= count and (unlimited or count <= len(self.parameters))

    def takes_keys(self, keys: Collection[str]) -> bool:
        """Return whether it may be called with arguments of these names."""
        return {*self.parameters[: self.n_required]} <= {*keys} <= {*self.parameters}

    def types(self, count: int) -> list[tuple[type, ...]]:
        """Return the classes that each of so many arguments may have."""
        annotations = [self.implementation.__annotations__[name] for name in self._python_names]
        if self.spread and count > 1:
            annotations = list(get_args(annotations[0]))
        return [_classes(annotations[min(index, len(annotations) - 1)]) for index in range(count)]

    @cached_property
    def item_types(self) -> tuple[type, ...]:
        """With `spread`, the classes that the items of the list may have."""
        return self.types(2)[0]


FUNCTIONS: dict[str, list[Builtin]] = {}


def builtin(name: str = "", *, spread: bool = False) -> Callable[[F], F]:
    """Enter a function in the table, under its own name with spaces unless another is given."""

    def enter(implementation: F) -> F:
        key = name or implementation.__name__.replace("_", " ").strip()
        FUNCTIONS.setdefault(key, []).append(Builtin(key, implementation, spread))
        return implementation

    return enter


def _classes(annotation: Any) -> tuple[type, ...]:
    members = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    return tuple(object if each is Any else get_origin(each) or each for each in members)


def forms(name: str, count: int) -> list[Builtin]:
    """Return the forms of a function that take so many arguments. Raises Fault if none does."""
    if name not in FUNCTIONS:
        raise Fault(unknown_name("function", name, FUNCTIONS))
    if fitting := [each for each in FUNCTIONS[name] if each.takes(count)]:
        return fitting
    expected = " or ".join(f"{name}({', '.join(each.parameters)})" for each in FUNCTIONS[name])
    raise Fault(f"expected {expected}, found {count} argument{'' if count == 1 else 's'}")


def caller(name: str, count: int) -> Callable[..., object]:
    """Return a function of `count` values that checks them and calls the form that takes them."""
    candidates = [
        (each, each.types(count)) for each in FUNCTIONS.get(name, ()) if each.takes(count)
    ]

    def call(*values: object) -> object:
        for form, types in candidates:
            if (arguments := _converted(values, types)) is None:
                continue
            if form.spread:
                items = arguments if count > 1 else arguments[0]
                if (items := _converted(items, [form.item_types] * len(items))) is None:
                    values = tuple(arguments if count > 1 else arguments[0])
                    continue
                arguments = [items]
            try:
                result = form.implementation(*arguments)
            except OverflowError:
                raise LimitError(f"the result of {name} is out of range") from None
            except ArithmeticError as error:
                raise number_fault(error) from None
            return Decimal(result) if type(result) is int else result
        forms(name, count)  # This raises if the name or the count is at fault.
        if any(value is None for value in values):
            return None
        raise Fault(f"{name} does not take {' and '.join(dict.fromkeys(map(described, values)))}")

    return call


def _converted(values: Sequence[Any], types: Sequence[tuple[type, ...]]) -> list[Any] | None:
    """Return values as parameters of these types take them; None if one does not fit."""
    converted = []
    for value, classes in zip(values, types, strict=True):
        kind = type(value)
        if kind is list:
            spend(len(value))
            if len(value) == 1 and list not in classes and object not in classes:
                value = value[0]
                kind = type(value)
        elif kind is str or kind is dict:
            spend(len(value) // ITEMS_PER_STEP)
        if kind in classes or object in classes:
            converted.append(value)
        elif kind is Decimal and int in classes:
            converted.append(int(value))
        elif list in classes and kind in TYPE_NAMES and kind is not NoneType:
            converted.append([value])
        else:
            return None
    return converted
