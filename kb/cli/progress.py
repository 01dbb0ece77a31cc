"""Progress on standard error, and what Ctrl-C does."""

import logging
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from kb.cli.output import note, show_status
from kb.work import watching

_QUIET_SECONDS = 0.7


class _Line:
    """One line that shows how far work has come, and is wiped before anything else is printed."""

    def __init__(self) -> None:
        self.due = time.monotonic() + _QUIET_SECONDS
        self.reported = -1.0

    def show(self, what: str, done: int, total: int | None) -> None:
        self.reported = time.monotonic()
        if self.reported >= self.due and sys.stderr.isatty():
            self.due = self.reported + 0.1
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
            if watch.stop.is_set() or time.monotonic() - line.reported > 0.5:
                raise KeyboardInterrupt
            watch.stop.set()

        on_main = threading.current_thread() is threading.main_thread()
        before = signal.signal(signal.SIGINT, interrupt) if on_main else None
        try:
            yield
        finally:
            show_status("")
            log.removeHandler(notes)
            if before is not None:
                signal.signal(signal.SIGINT, before)
