"""The history of a base: its versions, its recorded decisions, their check and their erasure."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from typing import Unpack

from kb.base.opening import Opened, Ref
from kb.errors import OptionError
from kb.rules.inference.replay import Replay, replay
from kb.rules.inference.system import Case
from kb.runtime.budget import check_limit
from kb.runtime.options import option_text
from kb.runtime.text import listed
from kb.storage import erasure, history, records, verification
from kb.storage.erasure import Erasure
from kb.storage.history import Version
from kb.storage.records import CaseId, Record, RecordFilters
from kb.storage.verification import Verification


class Auditing(Opened):
    """The log of versions, the recorded decisions, and the check and erasure of both."""

    def log(self) -> list[Version]:
        """Return all versions, oldest first."""
        with self._store.database.reading() as connection:
            return history.log(connection)

    def tag(self, name: str, version: Ref = None, *, author: str | None = None) -> int:
        """Give a version a name that never moves.

        Args:
            name: The tag.
            version: The version to name; by default the newest.
            author: Who names it.

        Returns:
            The number of the version.

        Raises:
            OptionError: The name is blank, a whole number, or that of another version.
        """
        database, number = self._writable(), self._store.number(version)
        with database.writing() as connection:
            history.tag(connection, name, number, author)
        return number

    def decisions(
        self,
        *,
        case: Case | None = None,
        version: Ref = None,
        limit: int | None = None,
        newest_first: bool = False,
        **filters: Unpack[RecordFilters],
    ) -> list[Record]:
        """Return recorded decisions, with the arguments of `iter_decisions`."""
        return list(
            self.iter_decisions(
                case=case, version=version, limit=limit, newest_first=newest_first, **filters
            )
        )

    def iter_decisions(
        self,
        *,
        case: Case | None = None,
        version: Ref = None,
        limit: int | None = None,
        newest_first: bool = False,
        **filters: Unpack[RecordFilters],
    ) -> Iterator[Record]:
        """Yield recorded decisions, oldest first, holding few in memory.

        Args:
            case: Only cases with these values.
            version: Only answers that this version gave.
            limit: At most so many.
            newest_first: Turn the order round.
            **filters: Only records with this `case_id`, `goal`, `status` or `decision`; of a time
                `since` or `until`; or `after` or `before` a record's number.

        Yields:
            The records. They are not checked against their hashes, as they are by `record`.

        Raises:
            OptionError: A filter is unknown, or a date cannot be read.
        """
        check_limit(limit)
        return records.find(
            self._store.database,
            filters,
            case=self.system(version).read(case) if case else {},
            version=None if version is None else self._store.number(version),
            newest_first=newest_first,
            limit=limit,
        )

    def record(self, number: int) -> Record:
        """Return one recorded decision.

        Raises:
            OptionError: There is no such record, or it was erased.
            StorageError: It does not match its hash.
        """
        with self._store.database.reading() as connection:
            return records.get(connection, number)

    def replay(
        self, version: Ref = None, *, case: Case | None = None, **filters: Unpack[RecordFilters]
    ) -> Replay:
        """Run recorded cases against a version, each at the time that it was first answered.

        Args:
            version: The version to ask.
            case: Only cases with these values.
            **filters: As for `iter_decisions`.

        Returns:
            How many answers change, and the first of them.
        """
        return replay(self.system(version), self.iter_decisions(case=case, **filters))

    def verify(self, head: str | None = None) -> Verification:
        """Check the file, its schema and every hash.

        Args:
            head: The head of an earlier check, which must be in the chain.

        Returns:
            The problems, the erasures, and today's head.
        """
        with self._store.database.reading() as connection:
            found = verification.verify(connection, head)
        if self.read_only:
            return replace(found, notes=("these are files of rules, which keep no history",))
        return found

    def erase(
        self,
        *,
        object: CaseId | None = None,
        case_id: CaseId | None = None,
        before: str | date | None = None,
        ids: bool = False,
        goal: str | None = None,
        version: Ref = None,
        message: str = "",
        author: str | None = None,
    ) -> Erasure:
        """Take a row out of every version, or records out of the log, for good.

        Rules stay as they are until they are learned again.

        Args:
            object: The id of a row, or its number in a table that has no ids.
            case_id: The key of the records to erase.
            before: Erase the records made before this day or time (UTC); of `case_id`, if given.
            ids: Take out the column that names objects, and keep their rows.
            goal: Only in the table and the records of this decision.
            version: The version in which the number of `object` counts; by default the newest.
            message: Why. It is kept for good, and so must not name the key.
            author: Who erases.

        Returns:
            What was erased, and the rules that rest on it.

        Raises:
            OptionError: Nothing matches. With `before` alone, that is no error.
        """
        database = self._writable()
        if object is None and case_id is None and before is None and not ids:
            choices = map(option_text, ("object", "case_id", "before", "ids"))
            raise OptionError(f"say what to erase, with {listed(choices, last='or')}")
        self._store.number(version)  # refuse a base or a version that is not there
        row, case = (None if key is None else records.key_text(key) for key in (object, case_id))
        request = erasure.Request(row, case, before, ids, goal, version)
        try:
            return erasure.erase(database, request, message, author)
        finally:
            self._store.count_write()
            self._store.forget()
