"""What the formats with a header of declarations share."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kb.errors import TableError, unknown_name
from kb.tables.raw import Raw, check_size, column_names, text_frame
from kb.tables.source import Source
from kb.tables.table import Column, Table
from kb.values.attribute import COLUMN_KINDS, Attribute, Kind

# The key under which `write_table` records roles and kinds, in formats that have room for it.
ROLES = "kb.roles"
_WORD = re.compile(r'"([^"]*)"|([^\s,]+)')


@dataclass
class Declarations:
    """The attributes and roles of a header, gathered line by line."""

    source: Source
    attributes: list[Attribute] = field(default_factory=list)
    decisions: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    na: list[str] = field(default_factory=list)

    def add(self, name: str, kind: Kind = "symbol", values: Iterable[str] = ()) -> str:
        """Declare the next column, and return its name. Without `values`, any symbol is allowed."""
        listing = tuple(dict.fromkeys(values))
        name = " ".join(name.split()) or f"c{len(self.attributes) + 1}"
        self.attributes.append(Attribute(name, kind, listing, kind != "symbol" or bool(listing)))
        check_size(self.source.name, len(self.attributes))
        return name

    def error(self, line: int, expected: str, found: str) -> TableError:
        """Return the error for a malformed line."""
        return TableError(
            f"{self.source.at(line)}: expected {expected}, found {found.strip()[:60]!r}"
        )

    def raw(self, rows: Sequence[Sequence[str | None]], lines: Sequence[int]) -> Raw:
        """Put rows of cells under these declarations."""
        source = self.source.name
        if not self.attributes:
            raise TableError(f"{source}: no attribute is declared")
        names = column_names(source, [attribute.name for attribute in self.attributes])
        declared = dict(zip(names, self.attributes, strict=True))
        for name in self.decisions:
            if name not in declared:
                raise TableError(
                    f"{source}: the decision is an {unknown_name('attribute', name, names)}"
                )
        return Raw(
            source,
            text_frame(source, names, rows, lines),
            np.array(lines, np.int64),
            declared=declared,
            decision=tuple(dict.fromkeys(self.decisions)) or None,
            ignore=tuple(self.ignore),
            na=tuple(self.na),
        )


def words(line: str) -> list[str]:
    """Split a line at spaces and commas, but not within double quotes.

    >>> words('1, "a b"  c')
    ['1', 'a b', 'c']
    """
    if '"' not in line:
        return line.replace(",", " ").split()
    return [quoted or bare for quoted, bare in _WORD.findall(line)]


def roles_text(table: Table, columns: Sequence[Column], decisions: Sequence[Column]) -> str:
    """Record the kinds and roles of the columns in which a table is written."""
    roles = {
        "kinds": {column.name: column.attribute.kind for column in columns},
        "decision": [column.name for column in decisions],
        "id": table.ids and table.ids.name,
        "weight": None if table.weights is None else table.weight_column,
    }
    return json.dumps(roles)


def with_roles(raw: Raw, text: str) -> Raw:
    """Apply what `roles_text` recorded, unless the columns have been changed since."""
    try:
        roles = json.loads(text)
        kinds, decision, id = dict(roles["kinds"]), tuple(roles["decision"]), roles["id"]
    except (ValueError, TypeError, LookupError, RecursionError):
        return raw
    names = raw.cells.columns
    if list(kinds) != names or any(name not in names for name in (*decision, id or names[0])):
        return raw
    declared = dict(raw.declared)
    for name, kind in kinds.items():
        if kind in COLUMN_KINDS and (name not in declared or declared[name].kind != kind):
            declared[name] = Attribute(name, kind)
    weight = roles.get("weight") if roles.get("weight") in names else None
    return replace(
        raw, declared=declared, decision=decision, id=id or None, weight=weight, settled=True
    )
