"""Versions and tags. A version names its sources, and never changes."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, func, select

from kb.errors import OptionError, unknown_name
from kb.runtime.results import Result, json_fields
from kb.storage import chain, schema
from kb.storage.texts import to_text

Action = Literal["learn", "add", "remove", "restore"]


class Part(NamedTuple):
    """A source within a version, less the rules that were `removed`.

    Learned rules have a `dataset`, and `barred` pairs the id of each that was ever removed with a
    hash of what it said. Written rules have the `path` of their file and, if a whole folder was
    added, that `folder`. Both are relative to the folder of the base.
    """

    digest: str
    removed: tuple[str, ...] = ()
    dataset: str | None = None
    barred: tuple[tuple[str, str], ...] = ()
    path: str | None = None
    folder: str | None = None


class Contents(NamedTuple):
    """The sources of a version by name, and the highest rule numbers `issued` up to it."""

    sources: Mapping[str, Part]
    issued: Mapping[str, int]


@json_fields(
    *("version", "created", "author", "message", "action", "source", "sha256", "options"),
    *("rules", "complete", "notes", "tags", "method", "held_out", "replaced", "unproved"),
    verbatim=["options", "held_out"],
    schema="history/version",
)
@dataclass(frozen=True)
class Version(Result):
    """One entry of the log, as `kb learn`, `add`, `remove` and `restore` print it.

    `source` is what the action worked on, and `sha256` the hash of that file. `rules` counts the
    rules that it stored; they are `complete` unless a limit cut their search short. `notes` tell
    how a table was read, what was replaced, revived or overridden, and what is written to no
    effect. `replaced` names the sources that it replaced or took out, and `unproved` the
    assertions that could be neither proved nor refuted.
    """

    version: int
    created: str
    author: str
    message: str
    action: Action
    source: str = ""
    sha256: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    rules: int = 0
    complete: bool = True
    notes: Sequence[str] = ()
    tags: tuple[str, ...] = ()
    replaced: Sequence[str] = ()
    unproved: Sequence[str] = ()

    @classmethod
    def new(
        cls, action: Action, message: str = "", author: str | None = None, **details: Any
    ) -> "Version":
        """Return an entry that has yet to get its number and time."""
        return cls(0, "", author or chain.user(), message, action, **details)

    @property
    def method(self) -> str | None:
        """How the rules were learned."""
        return self.options.get("method")

    @property
    def held_out(self) -> Mapping[str, Any] | None:
        """How the method did on held-out rows, if it was chosen by them."""
        return self.options.get("held_out")


@json_fields(schema="history/log")
@dataclass(frozen=True)
class Log(Result):
    """What `kb log` prints, oldest first."""

    versions: Sequence[Version]


# The fields of a version that have no column or table of their own are stored together as JSON.
_STORED_APART = {"version", "tags", *schema.versions.c.keys()}
_DETAILS = [each.name for each in fields(Version) if each.name not in _STORED_APART]


def newest(connection: Connection) -> int:
    """Return the number of the newest version; 0 if there is none."""
    return chain.last_number(connection, schema.versions)


def resolve(connection: Connection, version: int | str | None) -> int:
    """Return the number of a version given by number or tag; the newest, given None."""
    last = newest(connection)
    if version is None:
        return last
    if isinstance(version, str) and not _is_number(version):
        tags = dict(connection.execute(select(schema.tags.c.name, schema.tags.c.number)).all())
        if version not in tags:
            raise OptionError(unknown_name("version or tag", version, tags))
        _, _, number, *_ = chain.checked(connection, "tag", tags[version])
        return int(number)
    if not 1 <= int(version) <= last:
        raise OptionError(f"there is no version {version}; they run from 1 to {last}")
    return int(version)


def replacements(connection: Connection) -> list[dict[str, Any]]:
    """Return the details of each erasure that replaced datasets, oldest first."""
    of_rows = func.instr(schema.erasures.c.details, '"datasets":{}') == 0
    return [json.loads(row[-1]) for row in chain.all_checked(connection, "erasure", of_rows)]


def contents(
    connection: Connection, number: int, erasures: Sequence[Mapping[str, Any]]
) -> Contents:
    """Return what a version holds, now that the `erasures` have replaced some of its datasets."""
    if not number:
        return Contents({}, {})
    stored = json.loads(chain.checked(connection, "version", number)[-1])
    sources = {}
    for name, each in stored["sources"].items():
        barred = tuple(map(tuple, each.get("barred", ())))
        part = Part(**each)._replace(removed=tuple(each["removed"]), barred=barred)
        for erasure in erasures:
            if number <= erasure["version"]:
                part = part._replace(
                    digest=erasure["sources"].get(part.digest, part.digest),
                    dataset=erasure["datasets"].get(part.dataset or part.digest, part.dataset),
                )
        sources[name] = part
    return Contents(sources, stored["issued"])


def add(connection: Connection, held: Contents, entry: Version) -> Version:
    """Store the next version, and return `entry` with its number and time."""
    parts = {
        name: {key: value for key, value in part._asdict().items() if value or key == "removed"}
        for name, part in held.sources.items()
    }
    created = chain.now()
    details = to_text({name: getattr(entry, name) for name in _DETAILS})
    stored = to_text({"sources": parts, "issued": held.issued})
    row = (created, entry.author, entry.message, entry.action, details, stored)
    return replace(entry, version=chain.append(connection, "version", [row]), created=created)


def log(connection: Connection) -> list[Version]:
    """Return all versions, oldest first."""
    tags = defaultdict(list)
    for row in connection.execute(select(schema.tags).order_by(schema.tags.c.number)):
        tags[row.version].append(row.name)
    return [
        replace(Version(*cells, **json.loads(details)), tags=tuple(tags[cells[0]]))
        for *cells, details, _ in chain.all_checked(connection, "version")
    ]


def tag(connection: Connection, name: str, number: int, author: str | None) -> None:
    """Name a version. A tag never moves, so that it can be cited."""
    if not name.strip() or _is_number(name):
        raise OptionError(f"a tag must not be blank or a whole number, found {name!r}")
    tagged = connection.scalar(select(schema.tags.c.version).filter_by(name=name))
    if tagged is None:
        chain.append(connection, "tag", [(name, number, chain.now(), author or chain.user())])
    elif tagged != number:
        raise OptionError(f"the tag {name!r} already names version {tagged}; tags do not move")


def _is_number(text: str) -> bool:
    return text.isascii() and text.removeprefix("-").isdigit() and len(text) < 19
