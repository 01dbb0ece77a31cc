"""The information system files of ROSE, 4eMka and jMAF."""

import re
from collections.abc import Iterator
from dataclasses import replace

from kb.tables.formats.declared import Declarations, words
from kb.tables.raw import Layout, Raw
from kb.tables.source import Source
from kb.values.attribute import Kind

_ATTRIBUTE = re.compile(r"([+-]?)\s*+([^:]++):\s*+(?:\[([^\]]*)\]|\((\w+)\))(.*)")
_DECISION = re.compile(r"decision\s*:\s*([^\s(\[].*)", re.IGNORECASE)
_KINDS: dict[str, Kind] = {"continuous": "number", "integer": "integer"}


def read(source: Source, layout: Layout) -> Iterator[Raw]:
    """Yield the one chunk of an .isf file. An attribute marked - is left out."""
    header, section = Declarations(source), ""
    rows, numbers, ordered = [], [], False
    for number, line in source.lines():
        text = line.strip()
        if text.startswith("**"):
            section = text[2:].strip().upper()
        elif not text or text.startswith("#"):
            continue
        elif section == "ATTRIBUTES":
            _declare(header, number, text)
        elif section == "PREFERENCES":
            ordered |= text.lower().endswith(("gain", "cost"))
        elif section == "EXAMPLES":
            rows.append(words(text))
            numbers.append(number)
        else:
            raise header.error(number, "**ATTRIBUTES, **PREFERENCES or **EXAMPLES above", text)
    notes = ("the preferences (gain, cost) are not used",) if ordered else ()
    yield replace(header.raw(rows, numbers), notes=notes)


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
