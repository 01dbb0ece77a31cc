"""Loops that run as plain Python on small inputs and as numba machine code on large ones.

One function serves both ways, so a textbook table never waits for numba to import or compile.
A kernel only loops over arrays, and its caller guards shapes and types: numba checks no bounds,
and compiles again for each new dtype or memory layout.
"""

import hashlib
import inspect
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from types import FunctionType
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numpy as np

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

# Interpreting this many steps takes about as long as loading numba with a cached kernel.
INTERPRETED_STEPS = 150_000

_log = logging.getLogger("kb")
_lock = threading.RLock()
_helpers: list[Callable[..., Any]] = []
_unregistered: list[Callable[..., Any]] = []
_steps_taken = 0.0
_compiles_begun: list[float] = []
_seconds_compiling = 0.0
_always_compiled = ContextVar("always_compiled", default=False)


class Kernel(Generic[P, R]):
    """A loop over arrays. Call it as `kernel.sized(steps)(*arguments)`."""

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function
        self._compiled: Callable[P, R] | None = None

    def sized(self, steps: float) -> Callable[P, R]:
        """Return the faster way to run about `steps` inner steps.

        Steps add up over the calls of all kernels, so many small jobs get machine code too.
        """
        global _steps_taken
        _steps_taken += steps
        if _steps_taken < INTERPRETED_STEPS and not _always_compiled.get():
            return self._interpret
        if self._compiled is None:
            with _lock:
                self._compiled = self._compiled or _compile(self._function)
        return self._compiled

    def _interpret(self, *args: P.args, **kwargs: P.kwargs) -> R:
        with np.errstate(over="ignore"):  # hashes wrap around on purpose
            return self._function(*args, **kwargs)


@contextmanager
def always_compiled() -> Iterator[None]:
    """Run the kernels called in this block as machine code, however small their work."""
    token = _always_compiled.set(True)
    try:
        yield
    finally:
        _always_compiled.reset(token)


def clock() -> float:
    """Return seconds on a clock that stands still while numba compiles: budgets ignore that."""
    return min([time.monotonic(), *_compiles_begun]) - _seconds_compiling


def helper(function: F) -> F:
    """Mark a plain function that kernels may call."""
    _helpers.append(function)
    _unregistered.append(function)
    return function


def popcount(word: np.uint64) -> int:
    """Count the set bits of a word. In a kernel this is one instruction."""
    return int(word).bit_count()


def lowest(word: np.uint64) -> int:
    """Return the position of the lowest set bit of a non-zero word."""
    return (int(word) & -int(word)).bit_length() - 1


def _compile(function: Callable[P, R]) -> Callable[P, R]:
    import numba

    _prepare_numba()
    while _unregistered:
        numba.extending.register_jitable(forceinline=True, _nrt=False)(_unregistered.pop())

    # numba's cache does not notice a change to a helper in another file, so the name carries it.
    copy = FunctionType(function.__code__, function.__globals__)
    copy.__qualname__ += "_" + hashlib.sha256(_helper_code(function)).hexdigest()[:8]
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(copy)
    with suppress(RuntimeError):  # no cache folder is writable
        compiled._cache = _forgiving_cache()(copy)
    return cast(Callable[P, R], compiled)


@cache
def _forgiving_cache() -> type:
    """Return a class of numba's caches that takes a damaged or unwritable file for none."""
    from numba.core.caching import FunctionCache

    class ForgivingCache(FunctionCache):  # type: ignore[misc]
        def load_overload(self, *arguments: Any) -> Any:
            try:
                return super().load_overload(*arguments)
            except Exception:  # unpickling damaged bytes can raise anything
                with suppress(OSError):
                    self.flush()
                return None

        def save_overload(self, *arguments: Any) -> None:
            with suppress(Exception):
                super().save_overload(*arguments)

    return ForgivingCache


def _helper_code(function: Callable[..., Any]) -> bytes:
    """Return the code of all helpers that a function calls, directly or not."""
    called = (function.__globals__.get(name) for name in function.__code__.co_names)
    return b"".join(
        each.__code__.co_code + repr(each.__code__.co_consts).encode() + _helper_code(each)
        for each in called
        if inspect.isfunction(each) and each in _helpers
    )


@cache
def _announce() -> None:
    _log.info("Compiling the fast loops for this machine; later runs reuse them.")


@cache
def _prepare_numba() -> None:
    """Teach numba the two bit instructions, and say so once when it starts to compile."""
    from numba import types
    from numba.core import event
    from numba.extending import lower_builtin, type_callable

    class Announcer(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            _announce()
            _compiles_begun.append(time.monotonic())

        def on_end(self, _: object) -> None:
            global _seconds_compiling
            if len(_compiles_begun) == 1:
                _seconds_compiling += time.monotonic() - _compiles_begun[0]
            _compiles_begun.pop()

    event.register("numba:compile", Announcer())
    for function in (popcount, lowest):
        type_callable(function)(lambda context: lambda word: types.int64)
    lower_builtin(popcount, types.uint64)(lambda _, code, __, args: code.ctpop(args[0]))
    lower_builtin(lowest, types.uint64)(
        lambda context, code, _, args: code.cttz(args[0], context.get_constant(types.boolean, 0))
    )
