"""Orange's .tab: rows of names, types and roles above the data, or flags as in `cD#name`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from kb.tables.formats import delimited
from kb.tables.formats.declared import Declarations
from kb.tables.raw import Raw
from kb.tables.source import Source
from kb.values.attribute import Kind

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("c", "continuous"), "number"),
    **dict.fromkeys(("t", "time"), "date"),
    **dict.fromkeys(("d", "discrete", "s", "string", "text"), "symbol"),
}
_ROLE = re.compile(r"c|class|m|meta|i|ignore|w|weight|\S+=\S*")
_FLAGGED = re.compile(r"([cmi]?)([CDTS]?)([cmi]?)#(.+)")
_UNESCAPED_SPACE = re.compile(r"(?<!\\) +")
_MISSING = ("~", "nan")


@dataclass(frozen=True)
class Orange(delimited.Delimited):
    """Orange's .tab. Without Orange's header it is plain tab-separated text."""

    suffixes = ()

    @classmethod
    def suspects(cls, source: Source) -> bool:
        return source.suffix == ".tab"

    def read(self, source: Source) -> Iterator[Raw]:
        top = [[cell.strip() for cell in line.split("\t")] for _, line in islice(source.lines(), 3)]
        columns, line = _three_rows(top), 4
        if columns is None:
            columns, line = _one_row(top), 2
        if columns is None:
            yield from super().read(source)
            return
        header, open_kinds, weight = Declarations(source, na=list(_MISSING)), set(), None
        for name, kind, roles in columns:
            if kind in _KINDS or not kind:
                name = header.add(name, _KINDS.get(kind, "symbol"))
            else:
                name = header.add(name, values=_split(kind))
            if not kind:
                open_kinds.add(name)
            if {"c", "class"} & set(roles):
                header.decisions.append(name)
            elif {"w", "weight"} & set(roles):
                weight = name
            elif any("=" not in role for role in roles) or kind in ("s", "string", "text"):
                header.ignore.append(name)
        empty = header.raw([], [])
        declared = {name: each for name, each in empty.declared.items() if name not in open_kinds}
        for cells, lines in delimited.blocks(source, empty.cells.columns, "\t", line):
            yield replace(
                empty, cells=cells, lines=lines, declared=declared, weight=weight, grid=True
            )


def _split(text: str) -> list[str]:
    return [word.replace("\\ ", " ") for word in _UNESCAPED_SPACE.split(text) if word]


def _three_rows(top: list[list[str]]) -> list[tuple[str, str, list[str]]] | None:
    if len(top) < 3 or max(map(len, top)) > len(top[0]):
        return None
    names, kinds, roles = (row + [""] * (len(top[0]) - len(row)) for row in top)
    typed = all(not kind or kind in _KINDS or " " in kind for kind in kinds)
    if typed and all(_ROLE.fullmatch(role) for cell in roles for role in _split(cell)):
        return list(zip(names, kinds, map(_split, roles), strict=True))
    return None


def _one_row(top: list[list[str]]) -> list[tuple[str, str, list[str]]] | None:
    columns = []
    for name in top[0] if top else ():
        match = _FLAGGED.fullmatch(name)
        before, kind, after, name = (
            match.groups() if match and name[0] != "#" else ("", "", "", name)
        )
        columns.append((name, kind.lower(), list(before + after)))
    return columns if any(kind or roles for _, kind, roles in columns) else None
