"""The information system files of ROSE, 4eMka and jMAF."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from kb.tables.formats.base import Format
from kb.tables.formats.declared import Declarations, words
from kb.tables.raw import Raw
from kb.tables.source import Source
from kb.values.attribute import Attribute, Kind
from kb.values.spelling import read_number

_ATTRIBUTE = re.compile(r"([+-]?)\s*+([^:]++):\s*+(?:\[([^\]]*)\]|\((\w+)\))(.*)")
_DECISION = re.compile(r"decision\s*:\s*([^\s(\[].*)", re.IGNORECASE)
_DIRECTIONS = {"gain": 1, "cost": -1}
_KINDS: dict[str, Kind] = {"continuous": "number", "integer": "integer"}


@dataclass(frozen=True)
class Isf(Format):
    """An .isf file. An attribute marked - is left out; gain and cost give directions."""

    suffixes = (".isf",)
    opening = r"\*\*attributes"

    def read(self, source: Source) -> Iterator[Raw]:
        header, section = Declarations(source), ""
        rows, numbers, preferences = [], [], {}
        for number, line in source.lines():
            text = line.strip()
            if text.startswith("**"):
                section = text[2:].strip().upper()
            elif not text or text.startswith("#"):
                continue
            elif section == "ATTRIBUTES":
                _declare(header, number, text)
            elif section == "PREFERENCES":
                name, _, preference = text.rpartition(":")
                preferences[" ".join(name.split())] = _DIRECTIONS.get(preference.strip().lower(), 0)
            elif section == "EXAMPLES":
                rows.append(words(text))
                numbers.append(number)
            else:
                raise header.error(number, "**ATTRIBUTES, **PREFERENCES or **EXAMPLES above", text)
        decisions = header.decisions or [each.name for each in header.attributes[-1:]]
        for index, each in enumerate(header.attributes):
            if each.name in decisions and each.kind != "symbol" and preferences.get(each.name):
                header.attributes[index] = _listed(
                    each, (row[index] for row in rows if index < len(row))
                )
        header.attributes = [
            _preferring(each, preferences.get(each.name, 0), each.name in decisions)
            for each in header.attributes
        ]
        yield header.raw(rows, numbers)


def _listed(decision: Attribute, cells: Iterable[str]) -> Attribute:
    """Turn a numeric decision into the ascending list of its classes."""
    numbers = {cell: number for cell in cells if (number := read_number(cell)) is not None}
    return Attribute(decision.name, values=tuple(sorted(numbers, key=numbers.__getitem__)))


def _preferring(attribute: Attribute, direction: int, is_decision: bool) -> Attribute:
    """Apply a preference. A list of values is in ascending order, and for a cost less is better."""
    if not direction or (attribute.kind == "symbol" and not attribute.values):
        return attribute
    if is_decision:
        return replace(attribute, order=attribute.values[::direction])
    return replace(attribute, order=attribute.values, direction=direction)


def _declare(header: Declarations, number: int, text: str) -> None:
    if match := _DECISION.fullmatch(text):
        header.decisions += [" ".join(name.split()) for name in match[1].split(",")]
    elif match := _ATTRIBUTE.fullmatch(text):
        sign, name, values, kind, remarks = match.groups("")
        name = header.add(name, _KINDS.get(kind.lower(), "symbol"), words(values))
        if sign == "-" or "description" in remarks:
            header.ignore.append(name)
        elif "decision" in remarks:
            header.decisions.append(name)
    else:
        raise header.error(number, "name: [values], name: (type) or decision: name", text)
