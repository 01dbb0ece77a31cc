"""Progress on standard error, and what Ctrl-C does."""

import logging
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from kb.cli.output import note, show_status
from kb.errors import LimitError
from kb.runtime.budget import watching
from kb.runtime.jit import clock

_QUIET_SECONDS = 0.7
# Work that has not looked at its clock for this long is no search.
_SECONDS_A_STEP = 2.0


class _Line:
    """One line that shows how far work has come, and is wiped before anything else is printed."""

    def __init__(self) -> None:
        self.due = time.monotonic() + _QUIET_SECONDS

    def show(self, what: str, done: int, total: int | None) -> None:
        if time.monotonic() >= self.due and sys.stderr.isatty():
            self.due = time.monotonic() + 0.1
            amount = f"{done:,} of {total:,} ({done / total:.0%})" if total else f"{done:,}"
            show_status(f"{what}: {amount}")


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def attended() -> Iterator[None]:
    """Show progress and the library's notes while a command runs.

    Ctrl-C during a search ends it as if its time were up, so what it found is printed. At any
    other moment, or a second time, it stops the command.
    """
    line, log, notes = _Line(), logging.getLogger("kb"), _Notes()
    log.addHandler(notes)
    log.setLevel(logging.INFO)
    with watching(line.show) as watch:

        def interrupt(*_: object) -> None:
            searching = clock() - watch.checked_at < _SECONDS_A_STEP and not watch.stop.is_set()
            watch.stop.set()
            if not searching:
                raise KeyboardInterrupt

        on_main = threading.current_thread() is threading.main_thread()
        before = signal.signal(signal.SIGINT, interrupt) if on_main else None
        try:
            yield
        except LimitError:
            if watch.stop.is_set():  # the work had no partial result to give
                raise KeyboardInterrupt from None
            raise
        finally:
            show_status("")
            log.removeHandler(notes)
            if before is not None:
                signal.signal(signal.SIGINT, before)
