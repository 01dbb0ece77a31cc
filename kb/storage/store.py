"""Versions of a base as compiled rule systems, and the storing of new versions."""

import re
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

from sqlalchemy import Connection, func, or_, select

from kb.errors import RuleError
from kb.rules.inference.system import RuleSystem
from kb.rules.model.ruleset import RuleSet
from kb.storage import datasets, history, schema, sources
from kb.storage.changes import Draft, Held, in_force
from kb.storage.database import AnyDatabase, DamageError
from kb.storage.history import Contents, Part, Version
from kb.storage.texts import to_text
from kb.tables.table import Table

# Looking for another process's new version costs more than answering a case.
_SECONDS_BETWEEN_LOOKS = 0.02
# On a network share, the times of a file may lag behind its content.
_SECONDS_BETWEEN_READS = 1.0
_VERSIONS_KEPT = 8
_LEARNED_ID = re.compile(r"r[1-9]\d*", re.ASCII)


class _State(NamedTuple):
    """The newest version and erasure of a base. While they stay the same, so does every version.

    `contents` are those of the version, and differ if another file has replaced the base.
    """

    version: int = 0
    contents: str = ""
    erasure: int | None = None


class _Look(NamedTuple):
    """What a number or tag stood for in one `state` of the base.

    That is trusted `until` a time, or until this process writes.
    """

    system: RuleSystem
    state: _State
    until: float
    n_writes: int


class _Read(NamedTuple):
    """The `state` of the base, as it was read when its file had this `stamp`."""

    stamp: object
    n_writes: int
    state: _State
    until: float


class _Packed(NamedTuple):
    source: sources.Source
    dataset: datasets.Packed | None


class Store:
    """Compiles each version once, when it is first asked for."""

    _n_writes: ClassVar[int] = 0

    def __init__(self, database: AnyDatabase) -> None:
        self.database = database
        self._lock = threading.RLock()
        self.forget()

    def forget(self) -> None:
        """Free what was compiled."""
        self._rules: dict[tuple[str, str | None], RuleSet] = {}
        self._systems: dict[tuple[int, tuple[Part, ...]], RuleSystem] = {}
        self._looks: dict[int | str | None, _Look] = {}
        self._last_read: _Read | None = None

    @staticmethod
    def count_write() -> None:
        """Make every store of this process look at its base again."""
        Store._n_writes += 1

    def system(self, version: int | str | None = None) -> RuleSystem:
        """Return a version by number or tag; by default the newest."""
        look, n_writes = self._looks.get(version), Store._n_writes
        if look and look.n_writes == n_writes and time.monotonic() < look.until:
            return look.system
        state = self._recent_state(n_writes)
        system = look.system if look and look.state == state else self._compiled(version)
        until = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        with self._lock:
            self._looks[version] = _Look(system, state, until, n_writes)
            _trim(self._looks, _VERSIONS_KEPT)
        return system

    def _compiled(self, version: int | str | None) -> RuleSystem:
        with self._lock:
            with self.database.reading() as connection:
                number = history.resolve(connection, version)
                erasures = history.replacements(connection)
                parts = history.contents(connection, number, erasures).sources
                key = number, tuple(parts.values())
                if key in self._systems:
                    return self._systems[key]
                rules = _with_overrides(connection, self._held(connection, parts, len(erasures)))
            # Compiling may read a table, in a transaction of its own.
            system = self._systems[key] = RuleSystem(rules, number)
            _trim(self._systems, _VERSIONS_KEPT)
            return system

    def number(self, version: int | str | None) -> int:
        """Return the number of a version. Raises KBError if it, or the base, is not there."""
        with self.database.reading() as connection:
            return history.resolve(connection, version)

    def sources(self, version: int | str | None = None) -> dict[str, Held]:
        """Return the sources of a version."""
        with self._lock, self.database.reading() as connection:
            erasures = history.replacements(connection)
            contents = history.contents(connection, history.resolve(connection, version), erasures)
            return self._held(connection, contents.sources, len(erasures))

    def draft(self, *, afresh: bool = False) -> Draft:
        """Start the next version. One that starts `afresh` may follow a damaged one."""
        if not self.database.exists:
            return Draft({}, {})
        with self._lock, self.database.reading() as connection:
            erasures = history.replacements(connection)
            parts, issued = history.contents(connection, history.newest(connection), erasures)
            try:
                return Draft(self._held(connection, parts, len(erasures)), issued)
            except DamageError:
                if afresh:
                    return Draft({}, issued)
                raise

    def commit(
        self, change: Callable[[Draft], Version], *, proving: bool = True, afresh: bool = False
    ) -> Version:
        """Store the version that `change` makes of a draft, with the entry that it returns.

        All slow work comes before the write lock. If another writer was first, it starts again.

        Raises:
            RuleError: The rules do not fit together or, if `proving`, violate an assertion.
        """
        while True:
            state = self._state() if self.database.exists else _State()
            draft = self.draft(afresh=afresh)
            entry = change(draft)
            system = RuleSystem(in_force(draft.sources))
            _check_conclusions(system, draft.added)
            unproved = _unproved(system) if proving else {}
            notes = (
                *entry.notes,
                *draft.notes(),
                *system.remarks(),
                *(f"the assertion {name} is not proved: {why}" for name, why in unproved.items()),
            )
            entry = replace(entry, notes=notes, replaced=draft.replaced, unproved=list(unproved))
            packed = {
                name: self._pack(rules, draft.before.get(name))
                for name, (part, rules) in draft.sources.items()
                if not part.digest
            }
            with self.database.writing() as connection:
                if _state(connection) != state:
                    continue
                parts = {name: each.part for name, each in draft.sources.items()}
                for name, each in packed.items():
                    parts[name] = _save(connection, parts[name], each, draft.before.get(name))
                version = history.add(connection, Contents(parts, draft.issued), entry)
            self.count_write()
            return version

    def _recent_state(self, n_writes: int) -> _State:
        """Return the state, without opening a file that has not changed since it was last read."""
        stamp, now, last = self.database.stamp(), time.monotonic(), self._last_read
        if not (stamp and last and last[:2] == (stamp, n_writes) and now < last.until):
            last = _Read(stamp, n_writes, self._state(), now + _SECONDS_BETWEEN_READS)
            self._last_read = last
        return last.state

    def _state(self) -> _State:
        with self.database.reading() as connection:
            return _state(connection)

    def _pack(self, rules: RuleSet, before: Held | None) -> _Packed:
        if not rules.origin:
            return _Packed(sources.pack(rules), None)
        earlier = {}
        if before:
            # Rows that are damaged, or were erased meanwhile, are not shared.
            with suppress(DamageError), self.database.reading() as connection:
                dataset = _dataset_of(connection, before.part)
                chunks = dataset["chunks"] if dataset else []
                earlier = {each: datasets.read_chunk(connection, each) for each in chunks}
        return _Packed(sources.pack(rules), datasets.pack(rules, earlier))

    def _held(
        self, connection: Connection, parts: Mapping[str, Part], n_erasures: int
    ) -> dict[str, Held]:
        held = {}
        for name, part in parts.items():
            rules = self._rules.pop((part.digest, part.dataset), None)
            if rules is None:
                rules = self._load(connection, part, n_erasures)
            self._rules[part.digest, part.dataset] = rules
            held[name] = Held(part, rules)
        _trim(self._rules, len(held) + _VERSIONS_KEPT)
        return held

    def _load(self, connection: Connection, part: Part, n_erasures: int) -> RuleSet:
        source = sources.load(connection, part.digest)
        dataset = _dataset_of(connection, part, source)
        if dataset is None:
            return sources.unpack(source)
        digest = part.dataset or part.digest
        return sources.with_dataset(
            sources.unpack(source), dataset, lambda: self._table(digest, dataset, n_erasures)
        )

    def _table(self, digest: str, dataset: datasets.Dataset, n_erasures: int) -> Table:
        """Read a dataset's table, less any rows that were erased since the dataset was read."""
        from kb.tables.frames import from_frame

        with self.database.reading() as connection:
            latest = digest
            for erasure in history.replacements(connection)[n_erasures:]:
                latest = erasure["datasets"].get(latest, latest)
            if latest != digest:
                dataset = datasets.load(connection, latest).dataset()
            chunks = [datasets.read_chunk(connection, each) for each in dataset["chunks"]]
        table = from_frame(datasets.whole_frame(chunks, dataset["rows"]), dataset["layout"])
        return replace(table, guessed_ids=datasets.guessed_ids(dataset) is not None)


def _dataset_of(
    connection: Connection, part: Part, source: sources.Source | None = None
) -> datasets.Dataset | None:
    """Return the dataset of learned rules; None for written ones. Give `source` if it is read."""
    if part.dataset:
        return datasets.load(connection, part.dataset).dataset()
    return sources.inner_dataset(source or sources.load(connection, part.digest))


def _state(connection: Connection) -> _State:
    row = connection.exec_driver_sql(
        "SELECT number, contents, (SELECT max(number) FROM erasures) "
        "FROM versions ORDER BY number DESC LIMIT 1"
    ).first()
    return _State(*row) if row else _State()


def _save(connection: Connection, part: Part, packed: _Packed, before: Held | None) -> Part:
    part = part._replace(digest=sources.save(connection, packed.source))
    if packed.dataset is None:
        return part
    earlier = before.part.dataset if before else None
    parent = datasets.load(connection, earlier) if earlier else None
    return part._replace(dataset=datasets.save(connection, packed.dataset, parent))


def _check_conclusions(system: RuleSystem, added: Sequence[str]) -> None:
    """Refuse a new file if what it concludes or declares has a value of the wrong kind.

    Such a value among the stored rules alone stays text, so that they keep answering.
    """
    written = [source for source in added if not system.sources[source].origin]
    for source in written:
        rules = system.sources[source]
        concluded = {each.attribute for each in rules.conclusions}
        declared = {each.name for each in rules.attributes if each.name in system.decisions}
        for name in sorted(concluded | declared):
            if misfit := system.decisions[name].misfit:
                raise RuleError(f"{source}: {misfit}")


def _unproved(system: RuleSystem) -> Mapping[str, str]:
    """Return why each assertion that stays open does. Raises RuleError if one is violated."""
    if not any(rules.assertions for rules in system.sources.values()):
        return {}
    from kb.rules.proofs.assertions import check_assertions

    results = check_assertions(system)
    if results.violations:
        shown = "\n".join(each.text for each in results.violations)
        raise RuleError(f"nothing was stored, since an assertion would not hold:\n{shown}")
    return results.undecided


def _with_overrides(connection: Connection, held: Mapping[str, Held]) -> dict[str, RuleSet]:
    """Return the rules in force, and tell written ones which of their ids a learned rule had."""
    rules = in_force(held)
    learned = [each.part for each in held.values() if each.rules.origin]
    if not learned:
        return rules
    removed = {name for part in learned for name in (*part.removed, *dict(part.barred))}
    for name, some in rules.items():
        if not some.origin and (ids := set(filter(_LEARNED_ID.fullmatch, some.ids)) - removed):
            rules[name] = replace(some, overrides=_ever_learned(connection, sorted(ids)))
    return rules


def _ever_learned(connection: Connection, ids: Sequence[str]) -> frozenset[str]:
    stored, description = schema.rules.c, schema.sources.c.description
    learned = select(schema.sources.c.number).where(
        or_(*(func.json_extract(description, key) > 0 for key in ("$.learned", "$.table")))
    )
    wanted = select(func.json_each(to_text(ids)).table_valued("value"))
    found = select(stored.id).where(stored.source.in_(learned), stored.id.in_(wanted))
    return frozenset(connection.scalars(found))


def _trim(kept: dict[Any, Any], most: int) -> None:
    """Drop all but the `most` newest entries."""
    for key in list(kept)[:-most]:
        del kept[key]
