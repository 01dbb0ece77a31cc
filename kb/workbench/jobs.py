"""Learning in the background: one job at a time, which can be followed and cancelled."""

import logging
import threading
from collections.abc import Callable
from typing import Literal, NamedTuple

from kb.errors import KBError, LimitError
from kb.runtime.budget import watching
from kb.runtime.results import Result, json_fields
from kb.storage.history import Version
from kb.workbench.replies import Refusal

_MAX_KEPT = 20
_log = logging.getLogger("kb")


class Learned(NamedTuple):
    """The version that a job made, for which `decision`, and how its method was chosen."""

    version: Version
    decision: str
    choice: str | None


@json_fields(
    *("job", "state", "step", "done", "total", "version", "decision", "choice", "error"),
    renamed={"job": "number"},
    schema="service/job",
)
class Job(Result):
    """Learning, which has `done` so much of the `total` of its `step`."""

    number: int
    state: Literal["running", "done", "cancelled", "failed"] = "running"
    step: str = "Reading the table"
    done: int = 0
    total: int | None = None
    version: Version | None = None
    decision: str | None = None
    choice: str | None = None
    error: str | None = None

    def __init__(self, number: int, learn: Callable[[], Learned]) -> None:
        self.number, self.stop = number, threading.Event()
        self.thread = threading.Thread(target=self._run, args=(learn,), daemon=True)

    def _report(self, step: str, done: int, total: int | None) -> None:
        """Note the progress, or end a cancelled job. Learning reports before it stores."""
        self.step, self.done, self.total = step, done, total
        if self.stop.is_set():
            raise LimitError("learning was cancelled")

    def _run(self, learn: Callable[[], Learned]) -> None:
        try:
            with watching(self._report) as watch:
                watch.stop = self.stop
                self.version, self.decision, self.choice = learn()
            self.state = "done"
        except KBError as error:
            self.error = None if self.stop.is_set() else str(error)
        except Exception:
            self.error = "learning failed unexpectedly; the server's log tells more"
            _log.exception("learning failed")
        finally:
            if self.state != "done":
                self.state = "failed" if self.error else "cancelled"


class Jobs:
    """The last few jobs, by number."""

    def __init__(self) -> None:
        self._jobs: dict[int, Job] = {}
        self._lock = threading.Lock()

    @property
    def running(self) -> Job | None:
        return next((job for job in list(self._jobs.values()) if job.state == "running"), None)

    def start(self, learn: Callable[[], Learned]) -> Job:
        with self._lock:
            if busy := self.running:
                raise Refusal(409, f"job {busy.number} is still learning; wait, or cancel it")
            job = Job(max(self._jobs, default=0) + 1, learn)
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
            job.thread.join()
