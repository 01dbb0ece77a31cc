"""How long work is limited, watched, stopped and spread over cores or machines."""

import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import cache, partial
from numbers import Integral
from typing import NamedTuple, TypeVar

from kb.errors import LimitError, OptionError
from kb.runtime.jit import clock
from kb.runtime.options import option_text

T = TypeVar("T")
R = TypeVar("R")

DEFAULT_SECONDS = 10.0
_SECONDS_BETWEEN_CHECKS = 0.05
# Handing tasks to threads costs about as much as this many steps.
_THREADED_STEPS = 400_000

Progress = Callable[[str, int, int | None], None]


class TaskSize(NamedTuple):
    """How to divide long work: `n_tasks` in each round, of about `steps` inner steps each."""

    n_tasks: int
    steps: int


# Fixed, so that the order of results does not depend on the number of threads.
THREAD_TASKS = TaskSize(n_tasks=8, steps=12_000_000)
# A task on an executor may cross a network, and must be long enough to pay for that.
_EXECUTOR_STEPS = 32 * THREAD_TASKS.steps


@dataclass
class Watch:
    """Where work reports `(what, done, total)`, and the flag that stops it.

    `checked_at` is when the work last reported or asked whether to go on.
    """

    progress: Progress | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    checked_at: float = -math.inf


_watch: ContextVar[Watch | None] = ContextVar("watch", default=None)
_within_task = ContextVar("within_task", default=False)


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

    Args:
        seconds: The time allowed. Default: no limit.
        jobs: How many threads to use. Default: one for each core. As in scikit-learn, -1 is all
            cores and -2 all but one.
        executor: Runs the tasks in place of threads.

    Raises:
        OptionError: `seconds` is not above 0, or `jobs` is 0 or no whole number.
    """

    def __init__(
        self,
        seconds: float | None = None,
        jobs: int | None = None,
        executor: Executor | None = None,
    ) -> None:
        if seconds is not None and not seconds > 0:
            raise OptionError(f"{option_text('seconds')} must be above 0, not {seconds:g}")
        self.deadline = clock() + (math.inf if seconds is None else float(seconds))
        self.jobs: int = _n_jobs(jobs) or getattr(executor, "width", None) or _n_cores()
        self.executor = executor
        self.tasks = THREAD_TASKS
        if executor:
            self.tasks = TaskSize(max(THREAD_TASKS.n_tasks, 2 * self.jobs), _EXECUTOR_STEPS)
        self._watch = _watch.get() or Watch()

    def __reduce__(self) -> tuple[object, ...]:
        """A task that takes its budget to a worker gets the time that is left, and one thread."""
        return Budget, (max(self.deadline - clock(), 1e-9), 1)

    @property
    def expired(self) -> bool:
        """Whether the time is up, or someone asked the work to stop."""
        self._watch.checked_at = clock()
        return self._watch.checked_at >= self.deadline or self._watch.stop.is_set()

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
        thread.join(_SECONDS_BETWEEN_CHECKS)
        while thread.is_alive():
            self.check(what)
            thread.join(_SECONDS_BETWEEN_CHECKS)
        return outcome.result()

    def report(self, what: str, done: int, total: int | None = None) -> None:
        """Tell whoever watches how far the work has come."""
        self._watch.checked_at = clock()
        if self._watch.progress:
            self._watch.progress(what, done, total)

    def map(self, function: Callable[[T], R], tasks: Iterable[T], *, steps: float) -> list[R]:
        """Run tasks side by side, and return their results in order.

        `steps` estimates the inner steps of all tasks together: too few are not worth threads.
        A lone task stays on this thread, and work that a task starts stays on the task's thread.
        For a cluster, `function` and the tasks must pickle, and tasks must not rely on being
        changed in place.
        """
        tasks = list(tasks)
        has_workers = self.executor or self.n_parts(steps) > 1
        if len(tasks) < 2 or not has_workers or _within_task.get():
            return [function(task) for task in tasks]
        run = partial(_run_task, function)
        if self.executor:
            return list(self.executor.map(run, tasks))
        context = copy_context()
        context.run(_watch.set, Watch(stop=self._watch.stop))
        threads = _threads(self.jobs, os.getpid())
        return list(threads.map(lambda task: context.copy().run(run, task), tasks))

    def n_parts(self, steps: float) -> int:
        """Return into how many parts to divide work whose result does not depend on that."""
        return self.jobs if steps >= _THREADED_STEPS else 1

    def map_spans(
        self, function: Callable[[slice], R], n_items: int, *, steps_each: float, what: str
    ) -> Iterator[R]:
        """Run a function on spans of items, a round of tasks at a time, and yield its results.

        Raises:
            LimitError: The budget expired between two rounds. The message says `what` did not end.
        """
        steps = n_items * steps_each
        size = max(1, n_items)
        if steps >= _THREADED_STEPS:
            size = math.ceil(min(n_items / self.tasks.n_tasks, self.tasks.steps / steps_each))
        spans = [slice(start, min(start + size, n_items)) for start in range(0, n_items, size)]
        for done in range(0, len(spans), self.tasks.n_tasks):
            if done:
                self.check(what)
                self.report(what.capitalize(), spans[done].start, n_items)
            yield from self.map(function, spans[done : done + self.tasks.n_tasks], steps=steps)


def check_limit(limit: int | None) -> None:
    """Raise OptionError unless `limit` is a possible number of results."""
    if limit is not None and not (isinstance(limit, Integral) and limit >= 1):
        raise OptionError(f"limit must be at least 1, and a whole number, not {limit}")


def _run_task(function: Callable[[T], R], task: T) -> R:
    token = _within_task.set(True)
    try:
        return function(task)
    finally:
        _within_task.reset(token)


def _n_jobs(jobs: int | None) -> int | None:
    if jobs is None:
        return None
    if not isinstance(jobs, Integral) or jobs == 0:
        raise OptionError(
            f"jobs must be at least 1, or -1 for all cores and -2 for all but one, not {jobs}"
        )
    return int(jobs) if jobs > 0 else max(1, _n_cores() + 1 + int(jobs))


@cache
def _threads(jobs: int, process: int) -> ThreadPoolExecutor:
    """Keep one pool for each process: threads do not survive a fork."""
    return ThreadPoolExecutor(jobs, thread_name_prefix=f"kb-{process}")


def _n_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
