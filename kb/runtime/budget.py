"""How long work is limited, watched, stopped and spread over cores or machines."""

import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import cache
from typing import TypeVar

from kb.errors import LimitError, OptionError
from kb.runtime.jit import clock
from kb.runtime.options import option_text

T = TypeVar("T")
R = TypeVar("R")

DEFAULT_SECONDS = 10.0
LANES = 8
_SECONDS_BETWEEN_LOOKS = 0.05

Progress = Callable[[str, int, int | None], None]


@dataclass
class Watch:
    """Where work reports `(what, done, total)`, the flag that stops it, and when it last looked."""

    progress: Progress | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    within_task: bool = False
    looked: float = -math.inf


_watch: ContextVar[Watch | None] = ContextVar("watch", default=None)


@contextmanager
def watching(progress: Progress | None = None) -> Iterator[Watch]:
    """Follow the work started in this block. Set `.stop` to end it as if its time were up."""
    watch = Watch(progress)
    token = _watch.set(watch)
    try:
        yield watch
    finally:
        _watch.reset(token)


class Budget:
    """The clock and the workers of one job.

    Kernels return to Python at least every few tenths of a second, and the loop around them asks
    `expired`. That is all that budgets, Ctrl-C and cancelling need.
    """

    def __init__(
        self,
        seconds: float | None = None,
        jobs: int | None = None,
        executor: Executor | None = None,
    ) -> None:
        if seconds is not None and not seconds > 0:
            raise OptionError(f"seconds must be above 0, not {seconds:g}")
        if jobs is not None and jobs < 1:
            raise OptionError(f"jobs must be at least 1, not {jobs}")
        self.deadline = clock() + (math.inf if seconds is None else seconds)
        self.jobs = jobs or getattr(executor, "width", None) or _n_cores()
        self.executor = executor
        # How many tasks a search keeps going, and how many times longer than usual each may run.
        # Here both are fixed, so that the order of results does not depend on `jobs`.
        self.lanes, self.stretch = (max(LANES, 2 * self.jobs), 32) if executor else (LANES, 1)
        self._watch = _watch.get() or Watch()

    @property
    def expired(self) -> bool:
        """Whether the time is up, or someone asked the work to stop."""
        self._watch.looked = clock()
        return self._watch.looked >= self.deadline or self._watch.stop.is_set()

    def check(self, what: str) -> None:
        """Raise LimitError if `expired`. For work that has no partial result to give."""
        if self._watch.stop.is_set():
            raise LimitError(f"{what} was stopped before it finished")
        if self.expired:
            more = option_text("seconds")
            raise LimitError(f"{what} did not finish in time; allow more with {more}")

    def wait_for(self, what: str, call: Callable[[], R]) -> R:
        """Run a call that cannot pause. If time runs out, leave it and raise LimitError."""
        outcome: Future[R] = Future()

        def run() -> None:
            try:
                outcome.set_result(call())
            except Exception as error:
                outcome.set_exception(error)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        thread.join(_SECONDS_BETWEEN_LOOKS)
        while thread.is_alive():
            self.check(what)
            thread.join(_SECONDS_BETWEEN_LOOKS)
        return outcome.result()

    def report(self, what: str, done: int, total: int | None = None) -> None:
        """Tell whoever watches how far the work has come."""
        self._watch.looked = clock()
        if self._watch.progress:
            self._watch.progress(what, done, total)

    def map(self, function: Callable[[T], R], tasks: Iterable[T], *, steps: float) -> list[R]:
        """Run tasks side by side, and return their results in order.

        `steps` estimates the inner steps of all tasks together: a small job stays on this thread.
        For a cluster, `function` and the tasks must pickle, and tasks must not rely on being
        changed in place. Work that a task starts stays on the task's thread.
        """
        tasks = list(tasks)
        if self.executor:
            return list(self.executor.map(function, tasks))
        if self.jobs == 1 or len(tasks) < 2 or steps < _THREADED_STEPS or self._watch.within_task:
            return [function(task) for task in tasks]
        inner = Watch(stop=self._watch.stop, within_task=True)

        context = copy_context()
        context.run(_watch.set, inner)

        def run(task: T) -> R:
            return context.copy().run(function, task)

        return list(_threads(self.jobs, os.getpid()).map(run, tasks))


def check_limit(limit: int | None) -> None:
    """Raise OptionError unless `limit` is a possible number of results."""
    if limit is not None and limit < 1:
        raise OptionError(f"limit must be at least 1, not {limit}")


# Handing tasks to threads costs about as much as this many steps.
_THREADED_STEPS = 400_000


@cache
def _threads(jobs: int, process: int) -> ThreadPoolExecutor:
    """Keep one pool for each process: threads do not survive a fork."""
    return ThreadPoolExecutor(jobs, thread_name_prefix=f"kb-{process}")


def _n_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
