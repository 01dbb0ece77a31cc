"""Opening a base, or rules that stand for one, and reading its versions."""

from functools import cached_property
from pathlib import Path
from typing import Self

from kb.base.adding import Addition
from kb.errors import OptionError, StorageError
from kb.exchange.importing import holds_rules
from kb.rules.inference.system import RuleSystem
from kb.rules.model.ruleset import RuleSet
from kb.runtime.files import PathLike
from kb.storage.database import Database, MemoryDatabase
from kb.storage.history import Version
from kb.storage.store import Store
from kb.tables.table import Table

Ref = int | str | None


class Opened:
    """What every job of a `KnowledgeBase` starts from."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.read_only = holds_rules(path)
        self._inputs: list[PathLike] = [path]
        self._file = Database(path)
        if not self.read_only:
            self._file.exists  # noqa: B018 - refuse another program's file at once

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"KnowledgeBase({str(self.path)!r})"

    def close(self) -> None:
        """Free the compiled versions. No connection to a file stays open between calls."""
        if "_store" in vars(self):
            self._store.forget()

    @property
    def exists(self) -> bool:
        """Whether there is anything to read yet."""
        return self.read_only or self._file.exists

    def system(self, version: Ref = None) -> RuleSystem:
        """Return a version, compiled: its attributes, decisions and dependency graph.

        Raises:
            OptionError: There is no such version.
            StorageError: There is no base, or the version does not match its hashes.
        """
        return self._store.system(version)

    def rules(self, *, goal: str | None = None, version: Ref = None) -> RuleSet:
        """Return all rules or, given `goal`, those of one decision."""
        system = self.system(version)
        return system.rules if goal is None else system.rules_of(goal)

    def table(self, *, goal: str | None = None, version: Ref = None) -> Table:
        """Return the table that a decision was learned from.

        Raises:
            OptionError: The decision has only written rules, or the base holds none of its rows.
        """
        system = self.system(version)
        return self._with_rows(system.table(system.learned_goal(goal)))

    def _with_rows(self, table: Table) -> Table:
        if not len(table):
            raise OptionError(
                f"{self.path} holds no rows for {table.require_decision().name}: "
                "they were erased, or it was exported without them"
            )
        return table

    @cached_property
    def _store(self) -> Store:
        if not self.read_only:
            return Store(self._file)
        addition = Addition.of_files([self.path], self.path.parent)
        self._inputs += [file.label for file in addition.files]
        store = Store(MemoryDatabase())
        addition.commit(store, Version.new("add"), proving=False)
        return store

    def _writable(self) -> Database:
        """Return the file to write to. Raises StorageError if rules stand in for it."""
        if self.read_only:
            what = (
                "a folder, not a knowledge base" if self.path.is_dir() else "not a knowledge base"
            )
            raise StorageError(
                f"{self.path}: {what}, so nothing can be stored in it; "
                "give the name of a base, such as rules.kb"
            )
        return self._file
