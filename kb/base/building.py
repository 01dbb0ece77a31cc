"""Making new versions of a base."""

import hashlib
import os
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, NamedTuple

from kb.base.adding import Addition
from kb.base.opening import Opened
from kb.errors import OptionError
from kb.rules.inference.system import RuleSystem
from kb.rules.model.ruleset import RuleSet
from kb.runtime.budget import Budget
from kb.runtime.files import PathLike
from kb.runtime.options import option_text
from kb.storage.changes import Draft, Held, in_force
from kb.storage.history import Action, Part, Version
from kb.storage.names import short_name, table_source
from kb.tables.options import TableOptions
from kb.tables.table import Table


class _Rows(NamedTuple):
    """Rows that are still to be read, or a table, with the name and the hash of their file."""

    given: object
    reading: TableOptions
    source: str
    sha256: str | None

    @classmethod
    def of(cls, given: object, reading: TableOptions, *, appending: bool) -> "_Rows":
        """Leave a file that is appended unread, since the stored table tells what it means."""
        from kb.tables.reading import read_table

        is_file = isinstance(given, str | os.PathLike) and os.path.isfile(given)
        if appending and is_file and not reading.get("query"):
            with open(str(given), "rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            return cls(given, reading, str(given), digest)
        table = given if isinstance(given, Table) else read_table(given, **reading)
        return cls(table, {}, table.source, table.digest)

    def table(self) -> Table:
        from kb.tables.reading import read_table

        if isinstance(self.given, Table):
            return self.given
        return read_table(self.given, **self.reading)


class Building(Opened):
    """Each change returns its entry of the log, whose notes name all that it replaced.

    Each takes a `message`, which tells why, and an `author` (default: $KB_AUTHOR, or the login).
    Each raises RuleError, and stores nothing, if the rules would not fit together or would
    violate an assertion.
    """

    def learn(
        self,
        table: object,
        *,
        append: bool = False,
        reading: TableOptions | None = None,
        method: str | None = None,
        cutting: Mapping[str, Any] | None = None,
        message: str = "",
        author: str | None = None,
        seconds: float | None = None,
        jobs: int | None = None,
        executor: Executor | None = None,
        **options: object,
    ) -> Version:
        """Store a table and its rules, in place of any earlier table of that decision.

        A learned rule that was removed stays out.

        Args:
            table: The objects to learn from: a table, or whatever `read_table` takes.
            append: Add the rows to the stored table, and learn again with the options that it had.
            reading: Options of `read_table`. An appended file is read as the stored table was.
            method: How to learn, as for `induce`.
            cutting: Options of `discretize`.
            message: Why this version is made.
            author: Who makes it.
            seconds: How long a search may take.
            jobs: How many cores to use.
            executor: Where to run the work instead.
            **options: The options of the method, as for `induce`.

        Returns:
            The new version.

        Raises:
            OptionError: An option is unknown or has a bad value, or there is no table to append to.
            TableError: Appended rows do not fit the stored table.
        """
        from kb.rules.induction.learning import learn
        from kb.tables import appending

        self._writable()
        rows = _Rows.of(table, reading or {}, appending=append)
        entry = Version.new("learn", message, author, source=rows.source, sha256=rows.sha256)
        options |= {"method": method, "seconds": seconds, "jobs": jobs, "executor": executor}
        # If another writer comes first, learn again only if it changed this table.
        learned: dict[Part | None, RuleSet] = {}

        def change(draft: Draft) -> Version:
            name = self._appended_to(draft, rows) if append else _source_of(rows.table())
            part, before = draft.sources.get(name, (None, None))
            origin = before.origin if append and before is not None else None
            stored = self._with_rows(origin.table()) if origin else None
            if part not in learned:
                if stored is None:
                    whole = rows.table()
                else:
                    whole = appending.append(stored, rows.given, **rows.reading)
                learned[part] = learn(whole, before, cutting or {}, options, append=append)
                Budget().report("Storing the rules", 0)
            return _put_learned(draft, learned[part], entry, stored)

        return self._store.commit(change)

    def keep(self, rules: RuleSet, *, message: str = "", author: str | None = None) -> Version:
        """Store rules that `induce` or a fitted classifier made, with their table.

        Args:
            rules: Learned rules.
            message: Why this version is made.
            author: Who makes it.

        Returns:
            The new version.

        Raises:
            OptionError: The rules were not learned.
        """
        self._writable()
        if rules.origin is None:
            raise OptionError("these rules were not learned from a table; use add")
        table = rules.origin.table()
        entry = Version.new("learn", message, author, source=table.source, sha256=table.digest)
        return self._store.commit(lambda draft: _put_learned(draft, rules, entry))

    def add(
        self,
        file: PathLike,
        *more: PathLike,
        text: str | None = None,
        replace: bool = False,
        message: str = "",
        author: str | None = None,
    ) -> Version:
        """Add files of rules, or mirror folders of them, as one version.

        A file replaces the rules that it gave before. What was added from a folder, and is no
        longer in it, goes.

        Args:
            file: A file in the rule language, DMN, a decision table or exported JSON; or a folder.
            *more: Further files and folders.
            text: The content of `file`, which is then only a name.
            replace: Let a file replace another of its name that came from elsewhere.
            message: Why this version is made.
            author: Who makes it.

        Returns:
            The new version.

        Raises:
            RuleError: A file cannot be read or is malformed.
            OptionError: The base has another file of that name.
        """
        self._writable()
        addition = self._addition([file, *more], text, replacing=replace)
        return addition.commit(self._store, Version.new("add", message, author))

    def preview(self, file: PathLike, *more: PathLike, text: str | None = None) -> RuleSystem:
        """Try `add`, with its arguments, and store nothing. No assertion is proved.

        Returns:
            The rules as they would be, compiled.

        Raises:
            RuleError: A file is malformed, or does not fit the other rules.
        """
        draft, entry = self._store.draft(), Version.new("add")
        self._addition([file, *more], text, replacing=True).apply(draft, entry)
        return RuleSystem(in_force(draft.sources))

    def remove(
        self, *names: str, undo: bool = False, message: str = "", author: str | None = None
    ) -> Version:
        """Take out files of rules, learned decisions, or single rules and assertions.

        Args:
            *names: Names of files or decisions, or ids.
            undo: Bring back the rules with these ids instead, and let learning find them again.
            message: Why this version is made.
            author: Who makes it.

        Returns:
            The new version.

        Raises:
            OptionError: A name is unknown.
        """
        self._writable()
        if not names:
            raise OptionError("name a file, a decision or a rule to remove")
        names = tuple(dict.fromkeys(names))

        def change(draft: Draft) -> Version:
            if undo:
                draft.reinstate(names)
            else:
                draft.remove(names)
            action: Action = "restore" if undo else "remove"
            return Version.new(action, message, author, source=", ".join(names))

        self._store.number(None)  # refuse a base that is not there
        return self._store.commit(change)

    def restore(
        self, version: int | str, *, message: str = "", author: str | None = None
    ) -> Version:
        """Make a new version that is like an earlier one.

        Args:
            version: The number or tag of the earlier one.
            message: Why this version is made.
            author: Who makes it.

        Returns:
            The new version.

        Raises:
            OptionError: There is no such version.
        """
        self._writable()
        number = self._store.number(version)

        def change(draft: Draft) -> Version:
            draft.restore(self._store.sources(number))
            return Version.new("restore", message, author, source=f"version {number}")

        return self._store.commit(change, afresh=True)

    def _addition(self, given: list[PathLike], text: str | None, *, replacing: bool) -> Addition:
        if text is None:
            return Addition.of_files(given, self.path.resolve().parent, replacing=replacing)
        if len(given) > 1:
            raise OptionError(f"{option_text('text')} is the content of one file")
        return Addition.of_text(given[0], text)

    def _appended_to(self, draft: Draft, rows: _Rows) -> str:
        """Return the only source that has a table, or else that of the rows' decision."""
        names = [name for name, each in draft.sources.items() if each.rules.origin]
        name = names[0] if len(names) == 1 else _source_of(rows.table())
        if name not in names:
            raise OptionError(f"{self.path}: there is no table for {short_name(name)} to append to")
        return name


def _source_of(table: Table) -> str:
    return table_source(table.require_decision().name)


def _put_learned(
    draft: Draft, rules: RuleSet, entry: Version, appended_to: Table | None = None
) -> Version:
    """Put learned rules into a draft, and return `entry` with what they are."""
    from kb.rules.induction.methods import advice

    assert rules.origin
    name, appending = table_source(rules.origin.decision), appended_to is not None
    draft.put({name: Held(Part(""), rules)}, appending=appending)
    told = () if appended_to is None else appended_to.notes
    return replace(
        entry,
        options={**rules.origin.options, **({"append": True} if appending else {})},
        rules=len(set(draft.sources[name].in_force().ids)),
        complete=rules.complete,
        notes=[*(each for each in rules.origin.table().notes if each not in told), *advice(rules)],
    )
