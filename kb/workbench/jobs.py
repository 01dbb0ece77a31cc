"""Learning in the background: one job at a time, which can be followed and cancelled."""

import logging
import threading
from collections.abc import Callable
from typing import Literal

from kb.errors import KBError, LimitError
from kb.rules.model.ruleset import RuleSet
from kb.runtime.budget import Budget, watching
from kb.storage.history import Version
from kb.workbench.replies import Refusal

_MAX_KEPT = 20
_SECONDS_TO_CANCEL = 5
_log = logging.getLogger("kb")


class Job:
    """Finds rules and then stores them, unless it is cancelled before it starts to store."""

    def __init__(
        self, number: int, find: Callable[[], RuleSet], store: Callable[[RuleSet], Version]
    ):
        self.number, self.stop = number, threading.Event()
        self.state: Literal["running", "done", "cancelled", "failed"] = "running"
        self._progress: tuple[str, int, int | None] = ("Reading the table", 0, None)
        self.storing = False
        self._version: Version | None = None
        self._error: str | None = None
        self.thread = threading.Thread(target=self._run, args=(find, store), daemon=True)

    def to_json(self) -> dict[str, object]:
        state, (what, done, total) = self.state, self._progress
        return {
            "job": self.number,
            "state": state,
            "step": what,
            "done": done,
            "total": total,
            "version": self._version and self._version.to_json(),
            "error": self._error,
        }

    def _report(self, what: str, done: int, total: int | None) -> None:
        """Note the progress; also end a cancelled job in steps that have no budget to watch."""
        self._progress = what, done, total
        if self.stop.is_set():
            raise LimitError("learning was cancelled")

    def _run(self, find: Callable[[], RuleSet], store: Callable[[RuleSet], Version]) -> None:
        try:
            with watching(self._report) as watch:
                watch.stop = self.stop
                rules = find()
                # A search that is stopped returns what it has, which must not be stored.
                Budget().check("learning")
            self.storing, self._progress = True, ("Storing the rules", 0, None)
            self._version, self.state = store(rules), "done"
        except KBError as error:
            self._error = None if self.stop.is_set() else str(error)
        except Exception:
            self._error = "learning failed unexpectedly; the server's log tells more"
            _log.exception("learning failed")
        finally:
            if self.state != "done":
                self.state = "failed" if self._error else "cancelled"


class Jobs:
    """The last few jobs, by number."""

    def __init__(self) -> None:
        self._jobs: dict[int, Job] = {}
        self._lock = threading.Lock()

    @property
    def running(self) -> Job | None:
        return next((job for job in list(self._jobs.values()) if job.state == "running"), None)

    def start(self, find: Callable[[], RuleSet], store: Callable[[RuleSet], Version]) -> Job:
        with self._lock:
            if busy := self.running:
                raise Refusal(409, f"job {busy.number} is still learning; wait, or cancel it")
            job = Job(max(self._jobs, default=0) + 1, find, store)
            self._jobs[job.number] = job
            self._jobs.pop(job.number - _MAX_KEPT, None)
        job.thread.start()
        return job

    def __getitem__(self, number: int) -> Job:
        if number not in self._jobs:
            raise Refusal(404, f"there is no job {number}", "job")
        return self._jobs[number]

    def close(self) -> None:
        """Cancel the running job; if it is already storing its rules, let it finish."""
        if job := self.running:
            job.stop.set()
            job.thread.join(_SECONDS_TO_CANCEL)
            if job.storing:
                job.thread.join()
