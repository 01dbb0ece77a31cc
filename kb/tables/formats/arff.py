"""Weka's ARFF, dense or sparse, and KEEL, which adds ranges, @inputs, @outputs and <null>."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from kb.tables.formats.base import Format
from kb.tables.formats.declared import ROLES, Declarations, with_roles
from kb.tables.raw import Raw, check_size
from kb.tables.source import Source
from kb.values.attribute import Attribute, Kind
from kb.values.spelling import spare_name

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_CODE = re.compile(rf"""(?:(?<![^\s,{{])(?:{_QUOTED})|[^%])*+""")
_CELL = re.compile(rf"""\s*+(?:({_QUOTED})\s*+|([^,'"][^,]*+|))(,|$)""")
_ENTRY = re.compile(rf"""\s*+(\d{{1,9}})\s++({_QUOTED}|[^,'"][^,]*+)\s*+(?:,|$)""")
_SPACED = re.compile(rf"{_QUOTED}|\S+")
_ATTRIBUTE = re.compile(rf"""({_QUOTED}|[^\s{{]+)\s*(.*)""")
_WEIGHT = re.compile(r",\s*\{\s*([\d.eE+-]+)\s*\}$")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_PATTERN_PART = re.compile(r"'[^']*'|([A-Za-z%])\1*")
_DIRECTIVES = {
    "y": "%Y",
    "M": "%m",
    "MMM": "%b",
    "MMMM": "%B",
    "d": "%d",
    "D": "%j",
    "E": "%a",
    "EEEE": "%A",
    "H": "%H",
    "h": "%I",
    "a": "%p",
    "m": "%M",
    "s": "%S",
    "S": "%f",
    "z": "%Z",
    "Z": "%z",
    "X": "%z",
    "%": "%%",
}
_ZEROS = {"date": "1970-01-01", "time": "00:00"}
_MISSING = ("?", "<null>")
_KINDS: dict[str, Kind] = {
    "numeric": "number",
    "real": "number",
    "integer": "number",
    "string": "symbol",
    "date": "date",
}

Cells = list[str | None]


@dataclass(frozen=True)
class Arff(Format):
    """Weka's ARFF, and KEEL."""

    suffixes = (".arff",)
    opening = r"@relation\b"

    def read(self, source: Source) -> Iterator[Raw]:
        header, lines = Declarations(source), source.lines()
        roles = _read_header(header, lines)
        # What a sparse row leaves out is the number 0, which is also the first of a list of values.
        zeros: Cells = [
            each.values[0] if each.values else _ZEROS.get(each.kind, "0")
            for each in header.attributes
        ]
        rows: list[Cells] = []
        numbers, weights = [], {}
        for number, line in lines:
            if not (text := _uncommented(line)):
                continue
            if text.endswith("}") and (weight := _WEIGHT.search(text)):
                text, weights[len(rows)] = text[: weight.start()], weight[1]
            if text.startswith("{"):
                check_size(source.name, len(zeros), len(rows) + 1)
                row = _sparse(text, zeros)
            else:
                row = _dense(text, len(zeros))
            if row is None:
                raise header.error(
                    number, "values with commas between them, or {index value, ...}", text
                )
            rows.append(row)
            numbers.append(number)
        raw = header.raw(rows, numbers)
        declared = dict(raw.declared)
        for name, attribute in raw.declared.items():
            if not attribute.declared and (raw.cells[name] == "?").any():
                declared[name] = replace(attribute, values=("?",))
        raw = replace(raw, declared=declared)
        if roles:
            raw = with_roles(raw, roles)
        if weights:
            name = spare_name("row weight", raw.cells.columns)
            column = pl.Series(name, [weights.get(row, "1") for row in range(len(rows))])
            raw = replace(raw, cells=raw.cells.hstack([column]), weight=name)
        yield raw


def quoted(text: str) -> str:
    r"""Write a name or value so that it reads back as itself.

    >>> print(quoted("high"), quoted("?"), quoted("it's"))
    high '?' 'it\'s'
    """
    if re.fullmatch(r"[\w.+-]+", text):
        return text
    escapes = {"\\": "\\", "'": "'", **{mark: letter for letter, mark in _ESCAPES.items()}}
    return "'" + "".join("\\" + escapes[c] if c in escapes else c for c in text) + "'"


def _read_header(header: Declarations, lines: Iterator[tuple[int, str]]) -> str:
    """Read up to @data; return the roles that a comment records, if any."""
    roles, inputs = "", None
    for number, line in lines:
        if line.startswith(f"% {ROLES} "):
            roles = line.removeprefix(f"% {ROLES} ")
        keyword, rest = [*_uncommented(line).split(maxsplit=1), "", ""][:2]
        match keyword.lower():
            case "@data":
                break
            case "@attribute":
                _declare(header, number, rest)
            case "@inputs" | "@input":
                inputs = set(_dense(rest) or ())
            case "@outputs" | "@output":
                header.decisions = [name for name in _dense(rest) or () if name]
            case "@relation" | "":
                pass
            case _:
                raise header.error(number, "@relation, @attribute or @data", line)
    if inputs and header.decisions:
        used = inputs.union(header.decisions)
        header.ignore = [each.name for each in header.attributes if each.name not in used]
    return roles


def _declare(header: Declarations, number: int, text: str) -> None:
    match = _ATTRIBUTE.fullmatch(text)
    name, kind = (_unquoted(match[1]), match[2]) if match else ("", "")
    if kind.startswith("{") and kind.endswith("}") and (values := _dense(kind[1:-1])):
        header.add(name, values=(value for value in values if value is not None))
        return
    word, rest = [*re.split(r"\s+|(?=\[)", kind, maxsplit=1), ""][:2]
    if word.lower() not in _KINDS:
        raise header.error(number, "a name, then numeric, string, date or {values}", text)
    header.add(name, _KINDS[word.lower()])
    if word.lower() == "date":
        header.attributes[-1] = _with_pattern(header.attributes[-1], _unquoted(rest))


def _with_pattern(date: Attribute, pattern: str) -> Attribute:
    """Apply a pattern of Java's SimpleDateFormat, such as dd/MM/yyyy or HH:mm:ss."""
    fields = "".join(re.findall("[A-Za-z]", re.sub("'[^']*'", "", pattern)))
    order = "".join(dict.fromkeys(re.findall("[dMy]", fields))).lower()
    # A year of two digits is left to the general reader, which chooses no century in silence.
    short_year = fields.count("y") == 2
    return replace(
        date,
        kind="time" if fields and not order else "date",
        date_order=order if len(order) == 3 else "",
        date_pattern="" if short_year else _PATTERN_PART.sub(_directive, pattern),
    )


def _directive(part: re.Match[str]) -> str:
    """Translate one part of a Java pattern for `strptime`."""
    text = part[0]
    if text.startswith("'"):
        return text[1:-1].replace("%", "%%") or "'"
    return _DIRECTIVES.get(text[:4]) or _DIRECTIVES.get(text[0], text)


def _uncommented(line: str) -> str:
    match = _CODE.match(line) if "%" in line else None
    return (match[0] if match else line).strip()


def _unquoted(text: str) -> str:
    if len(text) < 2 or text[0] not in "'\"" or text[-1] != text[0]:
        return text
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), text[1:-1])


def _value(text: str) -> str | None:
    """Read one cell. Only a bare mark is missing: in quotes it is a value."""
    return None if text in _MISSING or not text else _unquoted(text)


def _dense(text: str, width: int = 0) -> Cells | None:
    if width > 1 and "," not in text:
        return [_value(cell) for cell in _SPACED.findall(text)]
    if "'" not in text and '"' not in text:
        return [None if c in _MISSING else c or None for c in map(str.strip, text.split(","))]
    cells, index = [], 0
    while match := _CELL.match(text, index):
        cells.append(_value(match[1] or match[2].strip()))
        if not match[3]:
            return cells
        index = match.end()
    return None


def _sparse(text: str, zeros: Cells) -> Cells | None:
    row, index, entries = zeros.copy(), 0, text[1:-1].strip()
    while (match := _ENTRY.match(entries, index)) and int(match[1]) < len(row):
        row[int(match[1])] = _value(match[2].strip())
        index = match.end()
    return row if index == len(entries) and text.endswith("}") else None
