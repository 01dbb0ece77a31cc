"""What the routes share: the base, its newest version, and work that is kept between requests."""

import asyncio
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool

from kb.base import KnowledgeBase, Ref
from kb.documents.service import CaseFile, Question
from kb.errors import KBError, StorageError
from kb.rules.induction.survey import Survey
from kb.rules.inference.answer import Answer
from kb.rules.inference.single_case import typed_case
from kb.rules.inference.system import Case, RuleSystem
from kb.rules.proofs.checking import check
from kb.workbench.jobs import Jobs
from kb.workbench.replies import Refusal, blaming
from kb.workbench.uploads import Upload, Uploads

T = TypeVar("T")

# The budget of a search that someone is waiting for at the screen.
PROMPT_SECONDS = 3.0
_SECONDS_BETWEEN_LOOKS = 0.05


class Service:
    """One base as it is served. With `record`, every answer of classify and batch is kept."""

    def __init__(self, base: KnowledgeBase, *, record: bool, read_only: bool) -> None:
        self.base, self.record, self.read_only = base, record, read_only
        self.uploads, self.jobs = Uploads(), Jobs()
        self.editing = threading.Lock()
        self.survey = lru_cache(4)(Survey)
        self.findings = lru_cache(4)(check)
        self._newest: RuleSystem | None = None
        self._looking, self._next_look = False, 0.0
        self._unkept: dict[Answer, str | int | None] = {}
        self._keeping = asyncio.Lock()

    def system(self, version: Ref = None, *, field: str = "version") -> RuleSystem:
        """Return a version, compiled. This may wait for the file, so call it on a worker thread."""
        if self._newest is None and not self.base.exists:
            raise Refusal(404, "the base is empty: learn a table or add rules first")
        with blaming(field):
            return self.base.system(version)

    def system_if_any(self, version: Ref = None) -> RuleSystem:
        """Like `system`, but a base that has yet to be made gives one without rules."""
        return self.system(version) if self.base.exists else RuleSystem({})

    async def newest(self) -> RuleSystem:
        """Return the newest version. While one request loads a new one, the rest get the last."""
        if self._newest and (self._looking or time.monotonic() < self._next_look):
            return self._newest
        self._looking = True
        try:
            return await run_in_threadpool(self.look)
        finally:
            self._looking = False

    def look(self) -> RuleSystem:
        """Make the newest version ready to answer, and answer with it from now on."""
        system = self.system()
        if system is not self._newest:
            for decision in system.decisions.values():
                decision.index  # noqa: B018 - build it here, not on the event loop
            if self._newest is None or (system.version or 0) >= (self._newest.version or 0):
                self._newest = system
        self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        return system

    def check_readable(self) -> None:
        """Raise KBError unless the base can answer, or has yet to be made."""
        if self.base.exists:
            self.look()
        elif self._newest:
            raise StorageError(f"{self.base.path}: the base is gone")

    def prepare(self) -> None:
        """Load the rules and the first table, so that no request waits for their libraries."""
        # What is wrong with a base is told to the request that meets it.
        with suppress(KBError):
            system = self.look()
            for name in [n for n, each in system.decisions.items() if each.rules.origin][:1]:
                self.survey(self.base.table(goal=name)).description  # noqa: B018

    def answer(self, question: Question) -> Answer:
        system = self.system(question.version)
        return answer_with(system, question.case, question.goal, question.reading)

    async def with_file(
        self, request: Request, asked: CaseFile, work: Callable[[RuleSystem, Upload], T]
    ) -> T:
        """Do some work, on a worker thread, with a version and the file that is the body."""
        async with self.uploads.borrowed(asked.name, request.stream()) as file:
            return await run_in_threadpool(lambda: work(self.system(asked.version), file))

    def records(self, asked: bool, *, decide_only: bool) -> bool:
        """Tell whether an answer is to be recorded, given whether the request asked for that."""
        if asked and not self.record:
            if self.read_only:
                raise Refusal(403, "this server is read-only", "record")
            if decide_only:
                raise Refusal(403, "this token records only on a server that records all", "record")
        return asked or self.record

    async def keep(self, answer: Answer, key: str | int | None) -> None:
        """Record an answer. Those that come during one commit share the next."""
        self._unkept[answer] = key
        async with self._keeping:
            if answer.record is None:
                # If the commit that took this answer failed, it is no longer waiting.
                keys, self._unkept = {answer: key} | self._unkept, {}
                await run_in_threadpool(self.base.record_answers, [*keys], [*keys.values()])

    def close(self) -> None:
        self.jobs.close()
        self.uploads.close()


def answer_with(
    system: RuleSystem, case: Case, goal: str | None, reading: Mapping[str, Any] | None = None
) -> Answer:
    """Answer a case, or refuse it naming the field at fault."""
    try:
        return system.classify(typed_case(system, case, **reading or {}), goal)
    except KBError:
        for name, raw in case.items():
            with blaming(f"case.{name}"):
                system.read(typed_case(system, {name: raw}, **reading or {}))
        with blaming("goal"):
            system.plan(goal)
        raise


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def decide_only(request: Request) -> bool:
    """Tell whether a request came with the token that sees no rows, records or history."""
    return bool(request.scope["decide_only"])


Served = Annotated[Service, Depends(_service)]


async def changes_allowed(service: Served) -> None:
    if service.read_only:
        raise Refusal(403, "this server is read-only")
