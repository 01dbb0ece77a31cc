"""Values that are made when first needed."""

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Lazy(Generic[T]):
    """A function without arguments that runs once. It is pickled as its result."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make: Callable[[], T] | None = make

    @staticmethod
    def of(make: Callable[[], T]) -> "Lazy[T]":
        return make if isinstance(make, Lazy) else Lazy(make)

    def __call__(self) -> T:
        if make := self._make:
            self._value, self._make = make(), None
        return self._value

    def __getstate__(self) -> dict[str, object]:
        return {"_value": self(), "_make": None}
