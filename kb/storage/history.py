"""Versions and tags. A version names its sources, and never changes."""

import getpass
import json
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from kb.errors import OptionError, StorageError, unknown_name
from kb.storage import chain, schema
from kb.storage.database import to_text


class Part(NamedTuple):
    """A source within a version, less the rules that were `removed`."""

    digest: str
    removed: tuple[str, ...] = ()


@dataclass
class Contents:
    """The sources of a version by name, and the highest rule numbers `issued` up to it."""

    sources: dict[str, Part] = field(default_factory=dict)
    issued: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Version:
    """One entry of the log.

    `action` is learn, add, remove or restore, and `source` what it acted on. `rules` counts the
    rules that it stored; they are `complete` unless a limit cut their search short. `notes` tell
    how a table was read and cut, and what is written to no effect.
    """

    version: int
    created: str
    author: str
    message: str
    action: str
    source: str = ""
    sha256: str | None = None
    options: Mapping[str, object] = field(default_factory=dict)
    rules: int = 0
    complete: bool = True
    notes: Sequence[str] = ()
    tags: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def newest(connection: Connection) -> int:
    """Return the number of the newest version; 0 if there is none."""
    return connection.scalar(select(func.max(schema.versions.c.number))) or 0


def resolve(connection: Connection, version: int | str | None) -> int:
    """Return the number of a version given by number or tag; the newest, given None."""
    last = newest(connection)
    if version is None:
        return last
    if isinstance(version, str) and not _is_number(version):
        tags = dict(connection.execute(select(schema.tags.c.name, schema.tags.c.version)).all())
        if version not in tags:
            raise OptionError(unknown_name("version or tag", version, tags))
        return int(tags[version])
    if not 1 <= int(version) <= last:
        raise OptionError(f"there is no version {version}; they run from 1 to {last}")
    return int(version)


def contents(connection: Connection, number: int) -> Contents:
    if not number:
        return Contents()
    stored = _read(
        connection.scalar(select(schema.versions.c.contents).filter_by(number=number)), number
    )
    parts = {name: Part(p["digest"], tuple(p["removed"])) for name, p in stored["sources"].items()}
    return Contents(parts, stored["issued"])


def add(
    connection: Connection,
    held: Contents,
    action: str,
    message: str,
    author: str | None,
    **details: Any,
) -> Version:
    """Store the next version."""
    parts = {name: part._asdict() for name, part in held.sources.items()}
    entry = (chain.now(), author or _user(), message, action)
    stored = (*entry, to_text(details), to_text({"sources": parts, "issued": held.issued}))
    return Version(chain.append(connection, schema.versions, [stored]), *entry, **details)


def log(connection: Connection) -> list[Version]:
    """Return all versions, oldest first."""
    tags = defaultdict(list)
    for row in connection.execute(select(schema.tags).order_by(schema.tags.c.number)):
        tags[row.version].append(row.name)
    rows = connection.execute(select(schema.versions).order_by(schema.versions.c.number))
    return [
        Version(*row[:5], **_read(row.details, row.number) | {"tags": tuple(tags[row.number])})
        for row in rows
    ]


def tag(connection: Connection, name: str, number: int, author: str | None) -> None:
    """Name a version. A tag never moves, so that it can be cited."""
    if not name.strip() or _is_number(name):
        raise OptionError(f"a tag must not be blank or a whole number, found {name!r}")
    tagged = connection.scalar(select(schema.tags.c.version).filter_by(name=name))
    if tagged is None:
        chain.append(connection, schema.tags, [(name, number, chain.now(), author or _user())])
    elif tagged != number:
        raise OptionError(f"the tag {name!r} already names version {tagged}; tags do not move")


def _is_number(text: str) -> bool:
    return text.isascii() and text.removeprefix("-").isdigit() and len(text) < 19


def _read(text: str | None, number: int) -> Any:
    try:
        return json.loads(text or "")
    except ValueError:
        raise StorageError(f"version {number} is damaged; 'kb verify' tells more") from None


def _user() -> str:
    try:
        return os.environ.get("KB_AUTHOR") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
