"""Quinlan's C4.5: a .names file of declarations beside a .data or .test file of rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from kb.errors import TableError
from kb.tables.formats.base import Format
from kb.tables.formats.declared import Declarations
from kb.tables.raw import Raw
from kb.tables.source import Source
from kb.values.spelling import spare_name

_CODE = re.compile(r"(?:\\.?|[^|\\])*+")
_ENTRY = re.compile(r"((?:\\.|[^:\\])++):(.*)")
_ITEM = re.compile(r"((?:\\.?|[^,\\])*+),")
_STOP = re.compile(r"(?<!\\)\.(?:\s+|$)")


@dataclass(frozen=True)
class C45(Format):
    """A C4.5 table, given either of its files."""

    suffixes = (".names",)

    @classmethod
    def suspects(cls, source: Source) -> bool:
        return source.suffix in (".data", ".test") and _has_names(source)

    def read(self, source: Source) -> Iterator[Raw]:
        if source.suffix == ".names":
            names, source = source, Source(source.path.with_suffix(".data"), source.encoding)
        else:
            names = Source(source.path.with_suffix(".names"), source.encoding)
        header = _declarations(names)
        header.source = source
        body = [(number, text) for number, line in source.lines() if (text := _uncommented(line))]
        rows = [_items(re.sub(r"(?<!\\)\.$", "", text)) for _, text in body]
        yield header.raw(rows, [number for number, _ in body])


def _has_names(source: Source) -> bool:
    """Tell whether the .names file beside this one holds declarations; many hold only prose."""
    try:
        _declarations(Source(source.path.with_suffix(".names"), source.encoding))
    except TableError:
        return False
    return True


def _declarations(names: Source) -> Declarations:
    header, entries = Declarations(names), _entries(names)
    _, classes = next(entries, (1, ""))
    for number, text in entries:
        match = _ENTRY.fullmatch(text)
        name, values = (_unescaped(match[1]), _items(match[2])) if match else ("", [])
        if values == ["continuous"]:
            header.add(name, "number")
        elif values in (["ignore"], ["label"]):
            header.ignore.append(header.add(name))
        elif len(values) == 1 and values[0].startswith("discrete"):
            header.add(name)
        elif values and all(values):
            header.add(name, values=values)
        else:
            raise header.error(number, "name: continuous, or name: values", text)
    taken = {attribute.name for attribute in header.attributes}
    if not taken:
        raise TableError(f"{names.name}: expected the classes, then the attributes")
    # C5.0 may name an attribute in place of the list of classes.
    if classes in taken:
        header.decisions.append(classes)
    else:
        name = header.add(spare_name("class", taken, "_"), values=_items(classes))
        header.decisions.append(name)
    return header


def _entries(names: Source) -> Iterator[tuple[int, str]]:
    """Yield the entries, which end at a full stop, or at a line end that follows no comma."""
    begun: list[str] = []
    for number, line in names.lines():
        if text := _uncommented(line):
            begun.append(text)
            if not text.endswith((",", ":")):
                yield from ((number, entry) for entry in _STOP.split(" ".join(begun)) if entry)
                begun = []
    if begun:
        yield number, " ".join(begun)


def _uncommented(line: str) -> str:
    match = _CODE.match(line)
    return match[0].strip() if match else ""


def _unescaped(text: str) -> str:
    return " ".join((re.sub(r"\\(.)", r"\1", text) if "\\" in text else text).split())


def _items(text: str) -> list[str]:
    return [_unescaped(item) for item in _ITEM.findall(text.removesuffix("\\") + ",")]
