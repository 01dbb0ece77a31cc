"""The check of a whole base: its file, its schema, its chain and all that its versions name."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from sqlalchemy import Connection, TableClause, func, select

from kb.runtime.results import Result, json_fields
from kb.storage import chain, datasets, erasure, history, schema, sources
from kb.storage.database import DamageError, Row, read_rows
from kb.storage.erasure import Erasure
from kb.storage.texts import sha256

_MAX_PROBLEMS = 100


@json_fields(
    *("ok", "problems", "head", "versions", "records", "erasures", "notes"),
    renamed={"versions": "n_versions", "records": "n_records"},
    schema="history/verification",
)
@dataclass(frozen=True)
class Verification(Result):
    """What `kb verify` found. Keep `head` elsewhere: it vouches for all that came before it."""

    problems: tuple[str, ...]
    head: str
    n_versions: int
    n_records: int
    erasures: tuple[Erasure, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.problems


class _Remainder(NamedTuple):
    """What is left of an erased record."""

    number: int
    erasure: int
    digest: str


def verify(connection: Connection, head: str | None = None) -> Verification:
    """Check the file, every hash, and that `head`, from an earlier check, is in the chain."""
    faults = connection.exec_driver_sql("PRAGMA integrity_check").scalars().all()
    problems = [f"the file is damaged: {fault}" for fault in faults if fault != "ok"]
    differences = schema.differences(connection)
    unreadable = problems or any(d.kind == "table" and d.change != "added" for d in differences)
    problems += map(str, differences)
    if unreadable:
        return Verification(tuple(problems), "", 0, 0)

    contents = _ContentCheck(connection)
    problems += islice(_chain_problems(connection), _MAX_PROBLEMS)
    problems += islice(contents.problems(), _MAX_PROBLEMS)
    if head is not None and not connection.scalar(
        select(schema.links.c.number).filter_by(hash=head.strip().lower())
    ):
        problems.append(f"the head {head} is not in the chain: history was cut or rewritten")
    notes = (
        f"an earlier kb stored the column {name}, which it had left out of learning; "
        "'kb erase --ids' takes it out of every version"
        for name in sorted(contents.guessed_ids)
    )
    if problems:
        n_records = _count(connection, schema.records)
    else:  # no number is missing, which spares reading all the records once more
        n_records = chain.last_entry(connection, "record") - _count(connection, schema.erased)
    return Verification(
        tuple(problems),
        chain.head(connection),
        _count(connection, schema.versions),
        n_records,
        tuple(contents.erasures),
        tuple(notes),
    )


def _count(connection: Connection, table: TableClause) -> int:
    return connection.scalar(select(func.count()).select_from(table)) or 0


def _in_order(connection: Connection, table: TableClause) -> Iterator[Row]:
    return read_rows(connection, select(table).order_by(table.c.number))


def _chain_problems(connection: Connection) -> Iterator[str]:
    """Walk the links and, beside them, the entries of each kind, which start with a number."""
    entries = {kind: _in_order(connection, table) for kind, table in chain.TABLES.items()}
    remainders = map(_Remainder._make, _in_order(connection, schema.erased))
    entries["record"] = iter(heapq.merge(entries["record"], remainders, key=itemgetter(0)))
    waiting = {kind: next(each, None) for kind, each in entries.items()}
    before, expected = "", 1
    for link, kind, number, stored_hash in _in_order(connection, schema.links):
        if kind not in entries or not isinstance(number, int):
            yield f"link {link} of the chain was changed"
            continue
        while (entry := waiting[kind]) is not None and entry[0] < number:
            yield f"{kind} {entry[0]} is not in the chain"
            waiting[kind] = next(entries[kind], None)
        if entry is None or entry[0] != number:
            yield f"{kind} {number} was deleted"
        else:
            waiting[kind] = next(entries[kind], None)
            if isinstance(entry, _Remainder):
                fits = chain.remainder_fits(before, entry.digest, stored_hash)
            else:
                fits = chain.link_hash(before, kind, entry) == stored_hash
            if link != expected:
                yield f"the chain is broken before {kind} {number}: something was deleted"
            elif not fits:
                yield f"{kind} {number} was changed"
        before, expected = stored_hash, link + 1
    for kind, entry in waiting.items():
        if entry:
            yield f"{kind} {entry[0]} is not in the chain"


class _ContentCheck:
    """Checks each source, dataset and chunk once, however many versions name it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._sound_chunks: set[str] = set()
        self._faults: dict[str, str | None] = {}
        self._last_dataset: datasets.Stored | None = None
        self.erasures: list[Erasure] = []
        self.guessed_ids: set[str] = set()

    def problems(self) -> Iterator[str]:
        connection = self._connection
        for digest, parquet in connection.execute(select(schema.chunks)):
            if isinstance(parquet, bytes) and sha256(parquet) == digest:
                self._sound_chunks.add(digest)
            else:
                yield f"the stored rows {str(digest)[:12]} were changed"
        try:
            self.erasures, details = erasure.log(connection), history.replacements(connection)
        except DamageError:
            yield "the versions cannot be checked, since an erasure was changed"
            return
        yield from erasure.unaccounted(connection)
        for number in connection.scalars(select(schema.versions.c.number)).all():
            try:
                parts = history.contents(connection, number, details).sources
            except DamageError:
                continue  # the check of the chain tells of it
            for name, part in parts.items():
                for digest, check in ((part.digest, self._source), (part.dataset, self._dataset)):
                    if digest and digest not in self._faults:
                        self._faults[digest] = check(digest)
                    if digest and (fault := self._faults[digest]):
                        yield f"version {number}, {name}: its {fault}"

    def _source(self, digest: str) -> str | None:
        try:
            dataset = sources.inner_dataset(sources.load(self._connection, digest))
        except DamageError:
            return "rules were changed or deleted"
        return self._rows(dataset) if dataset else None

    def _dataset(self, digest: str) -> str | None:
        try:
            self._last_dataset = datasets.load(self._connection, digest, self._last_dataset)
        except DamageError:
            return "table was changed or deleted"
        return self._rows(self._last_dataset.dataset())

    def _rows(self, dataset: datasets.Dataset) -> str | None:
        if name := datasets.guessed_ids(dataset):
            self.guessed_ids.add(name)
        whole = self._sound_chunks.issuperset(dataset["chunks"])
        return None if whole else "table was changed or deleted"
