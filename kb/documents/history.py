"""Versions, recorded decisions, and their verification."""

from typing import Any, Literal

from kb.documents import Document
from kb.documents.rules import Answer, Shown
from kb.rules.inference.policies import Status


class Version(Document):
    """What `kb learn`, `add`, `remove` and `restore` print. `sha256` is that of the source file."""

    version: int
    created: str
    author: str
    message: str
    action: Literal["learn", "add", "remove", "restore"]
    source: str
    sha256: str | None
    options: dict[str, Any]
    rules: int
    complete: bool
    tags: list[str]
    notes: list[str]


class Log(Document):
    """What `kb log` prints, oldest first."""

    versions: list[Version]


class Record(Answer):
    created: str
    case: dict[str, Shown | None]


class Records(Document):
    """What `kb decisions` prints."""

    records: list[Record]
    count: int


class Change(Document):
    record: int
    goal: str
    case: dict[str, Shown | None]
    before: list[str]
    before_status: Status
    after: list[str]
    after_status: Status


class Replay(Document):
    """What `kb replay` prints. `changes` lists at most the first 1,000."""

    version: int
    replayed: int
    changed: int
    changes: list[Change]


class Verification(Document):
    """What `kb verify` prints."""

    ok: bool
    problems: list[str]
    head: str
    versions: int
    records: int
