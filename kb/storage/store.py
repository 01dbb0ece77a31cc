"""Versions of a base as compiled rule systems, and the making of new versions."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar

from sqlalchemy import Connection

from kb.errors import OptionError, unknown_name
from kb.rules.inference.system import RuleSystem
from kb.rules.model.ids import place
from kb.rules.model.ruleset import RuleSet
from kb.runtime.files import PathLike
from kb.storage import history, sources
from kb.storage.database import Database
from kb.storage.history import Contents, Part, Version

# Looking for another process's new version costs more than answering a case.
_SECONDS_BETWEEN_LOOKS = 0.02
_VERSIONS_KEPT = 8


class WriteConflict(Exception):
    """Another writer replaced the source that a change was built on."""


def table_source(decision: str) -> str:
    """Return the name of the source that holds a decision's table and learned rules."""
    return f"table:{decision}"


class Store:
    """Compiles each version once, when it is first asked for."""

    _n_writes: ClassVar[int] = 0

    def __init__(self, path: PathLike) -> None:
        self.database = Database(path)
        self.database.exists  # noqa: B018 - refuse another program's file at once
        self._lock = threading.RLock()
        self._sources: dict[str, RuleSet] = {}
        self._systems: dict[int | str, RuleSystem] = {}
        self._newest: tuple[RuleSystem, float, int] | None = None

    def system(self, version: int | str | None = None) -> RuleSystem:
        """Return a version by number or tag; by default the newest."""
        if version is None and (known := self._newest):
            if time.monotonic() < known[1] and known[2] == Store._n_writes:
                return known[0]
        elif version in self._systems:
            return self._systems[version]
        n_writes = Store._n_writes
        with self._lock, self.database.reading() as connection:
            number = history.resolve(connection, version)
            system = self._systems.pop(number, None)
            if system is None:
                held = history.contents(connection, number)
                system = RuleSystem(self._rules(connection, held), number)
            self._systems |= {number: system, version or number: system}
            _trim(self._systems, _VERSIONS_KEPT)
        if version is None:
            self._newest = system, time.monotonic() + _SECONDS_BETWEEN_LOOKS, n_writes
        return system

    def current(self) -> dict[str, tuple[Part, RuleSet]]:
        """Return the sources of the newest version; none if there is no base yet."""
        if not self.database.exists:
            return {}
        with self.database.reading() as connection:
            held = history.contents(connection, history.newest(connection))
            return {n: (held.sources[n], r) for n, r in self._rules(connection, held).items()}

    def preview(self, new: Mapping[str, RuleSet]) -> RuleSystem:
        """Return the system that `put` would make, and store nothing."""
        if not self.database.exists:
            return RuleSystem(place({}, new, {}))
        with self.database.reading() as connection:
            held = history.contents(connection, history.newest(connection))
            return RuleSystem(place(self._rules(connection, held), new, held.issued))

    def put(
        self, new: Mapping[str, RuleSet], expected: Mapping[str, Part], *entry: Any, **details: Any
    ) -> Version:
        """Add or replace sources. Raises WriteConflict if an `expected` one has changed."""
        # The slow work comes before the write lock.
        tables = {n: sources.StoredTable.of(r.origin.table()) for n, r in new.items() if r.origin}
        for rules in new.values():
            rules.counts  # noqa: B018
        if not self.database.exists:
            self.preview(new)

        notes = list(details.pop("notes", ()))

        def change(connection: Connection, held: Contents) -> None:
            if any(held.sources.get(name) != part for name, part in expected.items()):
                raise WriteConflict
            placed = place(self._rules(connection, held), new, held.issued)
            notes.extend(RuleSystem(placed).remarks())
            for name in new:
                held.sources[name] = Part(sources.save(connection, placed[name], tables.get(name)))

        n_rules = sum(len(set(rules.ids)) for rules in new.values())
        complete = all(rules.complete for rules in new.values())
        return self._commit(
            change, *entry, rules=n_rules, complete=complete, notes=notes, **details
        )

    def remove(self, names: Iterable[str], *entry: Any) -> Version:
        """Take out files, learned decisions or single rules."""
        names = list(dict.fromkeys(names))

        def change(connection: Connection, held: Contents) -> None:
            rules = self._rules(connection, held)
            # A written rule hides a learned one of its id, and goes first.
            by_kind = sorted(rules, key=lambda source: rules[source].origin is None)
            owners = {name: source for source in by_kind for name in rules[source].ids}
            for name in names:
                if source := next((s for s in (name, table_source(name)) if s in rules), None):
                    held.sources.pop(source, None)
                elif name not in owners:
                    known = [each.removeprefix(table_source("")) for each in (*rules, *owners)]
                    raise OptionError(unknown_name("file, decision or rule", name, known))
                elif part := held.sources.get(owners[name]):
                    held.sources[owners[name]] = part._replace(removed=(*part.removed, name))
            RuleSystem(self._rules(connection, held))

        self.system()
        return self._commit(change, *entry, source=", ".join(names))

    def restore(self, version: int | str, *entry: Any) -> Version:
        """Make a new version with the contents of an earlier one."""
        number = self.system(version).version or 0

        def change(connection: Connection, held: Contents) -> None:
            held.sources = history.contents(connection, number).sources

        return self._commit(change, *entry, source=f"version {number}")

    def forget(self) -> None:
        """Free what was compiled."""
        self._sources, self._systems, self._newest = {}, {}, None

    def _commit(
        self, change: Callable[[Connection, Contents], None], *entry: Any, **details: Any
    ) -> Version:
        with self.database.writing() as connection:
            held = history.contents(connection, history.newest(connection))
            change(connection, held)
            version = history.add(connection, held, *entry, **details)
        Store._n_writes += 1
        return version

    def _rules(self, connection: Connection, held: Contents) -> dict[str, RuleSet]:
        loaded = {
            part.digest: self._sources.get(part.digest)
            or sources.load(self.database, connection, part.digest)
            for part in held.sources.values()
        }
        kept = {**self._sources, **loaded}
        _trim(kept, len(loaded) + _VERSIONS_KEPT)
        self._sources = kept
        return {
            name: loaded[digest].without(set(removed))
            for name, (digest, removed) in held.sources.items()
        }


def _trim(kept: dict[Any, Any], most: int) -> None:
    for key in list(kept)[:-most]:
        del kept[key]
