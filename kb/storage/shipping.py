"""A base to ship: the rules of one version, with no rows, no records and no history."""

import re
from dataclasses import replace

from kb.rules.inference.system import RuleSystem
from kb.rules.model.ruleset import RuleSet
from kb.storage.changes import Draft, Held
from kb.storage.database import MemoryDatabase
from kb.storage.history import Part, Version
from kb.storage.store import Store

_NUMBERED_ID = re.compile(r"([rw])(\d{1,16})", re.ASCII)


def shipped(system: RuleSystem) -> bytes:
    """Return the content of a base that answers and explains as `system` does."""

    def fill(draft: Draft) -> Version:
        for name, rules in system.sources.items():
            draft.sources[name] = Held(Part(""), _without_rows(rules))
            for found in filter(None, map(_NUMBERED_ID.fullmatch, rules.ids)):
                prefix, number = found[1], int(found[2])
                draft.issued[prefix] = max(draft.issued.get(prefix, 0), number)
        return Version.new(
            "add",
            "exported without rows",
            source=f"version {system.version} of another base",
            rules=len(set(system.rules.ids)),
            complete=system.rules.complete,
        )

    database = MemoryDatabase()
    Store(database).commit(fill, proving=False)
    return database.to_bytes()


def _without_rows(rules: RuleSet) -> RuleSet:
    if not rules.origin:
        return rules
    whole = rules.origin.table()
    empty = whole.take([])
    columns = (
        replace(c, cuts=of.cuts) for c, of in zip(empty.conditions, whole.conditions, strict=True)
    )
    empty = replace(empty, conditions=tuple(columns), ids=None, notes=(), source="the table")
    origin = replace(rules.origin, table=lambda: empty, known_gaps=rules.origin.gaps)
    return replace(rules, origin=origin)
