"""The three layouts of RSES: bare counts (.dta), TABLE (RSES 2), and Rseslib's header."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from kb.errors import TableError
from kb.tables.formats.base import Format
from kb.tables.formats.declared import Declarations, words
from kb.tables.raw import Raw, check_size
from kb.tables.source import Source

Lines = Iterator[tuple[int, str]]

_COUNTS = re.compile(r"(\d{1,9})\s+(\d{1,9})")
# Rseslib takes any start of these words.
_FEATURES = ("conditional", "decision", "text", "skip", "numeric", "nominal")


@dataclass(frozen=True)
class Rses(Format):
    """The three layouts of RSES."""

    suffixes = (".dta", ".hdr")
    opening = r"\\beginheader|TABLE\s+(\".*\"|\S+)\nATTRIBUTES"

    @classmethod
    def suspects(cls, source: Source) -> bool:
        beside = source.suffix in (".dat", ".trn", ".tst") and source.path.with_suffix(".hdr")
        return bool(beside and beside.is_file())

    def read(self, source: Source) -> Iterator[Raw]:
        header, lines = Declarations(source), _lines(source)
        number, first = next(lines, (1, ""))
        promised = None
        if first.startswith("\\begin"):
            _rseslib(header, lines)
        elif first.startswith("TABLE"):
            promised = _table(header, lines)
        elif counts := _COUNTS.fullmatch(first):
            promised = int(counts[1])
            check_size(source.name, int(counts[2]))
            for _ in range(int(counts[2])):
                header.add("")
        elif source.suffix == ".hdr":
            raise TableError(
                f"{source.name}: this is a header with no rows; give the file of its data"
            )
        elif (beside := source.path.with_suffix(".hdr")).is_file():
            _rseslib(header, _lines(Source(beside, source.encoding)))
            lines = chain([(number, first)], lines)
        else:
            raise header.error(
                number, "\\beginheader, TABLE, or the counts of rows and columns", first
            )
        body = list(lines)
        if promised not in (None, len(body)):
            raise TableError(
                f"{source.name}: the header promises {promised:,} rows, found {len(body):,}"
            )
        yield header.raw([words(line) for _, line in body], [number for number, _ in body])


def _lines(source: Source) -> Lines:
    stripped = ((number, line.strip()) for number, line in source.lines())
    return ((number, line) for number, line in stripped if line and line[0] not in "#%")


def _rseslib(header: Declarations, lines: Lines) -> None:
    for number, line in lines:
        if line.startswith("\\end"):
            return
        if line.startswith("\\begin"):
            continue
        start, _, values = line.partition("{")
        name, *rest = words(start) or [""]
        if name.lower() == "missing_value":
            header.na += rest
            continue
        said = [[each for each in _FEATURES if each.startswith(word.lower())] for word in rest]
        if not said or any(len(meanings) != 1 for meanings in said):
            raise header.error(number, "a name, then a role and numeric or nominal", line)
        if ["numeric"] in said:
            name = header.add(name, "number")
        else:
            name = header.add(name, values=words(values.removesuffix("}")))
        if ["decision"] in said:
            header.decisions.append(name)
        elif ["skip"] in said or ["text"] in said:
            header.ignore.append(name)


def _table(header: Declarations, lines: Lines) -> int | None:
    """Read the header of RSES 2, and return the number of objects that it promises."""
    header.na += ["MISSING", "NULL"]
    for number, line in lines:
        match words(line):
            case ["ATTRIBUTES", count] if count.isdecimal():
                pass
            case ["OBJECTS", count] if count.isdecimal() and len(count) < 10:
                return int(count)
            case [name, "numeric", *_]:
                header.add(name, "number")
            case [name, "symbolic"]:
                header.add(name)
            case _:
                raise header.error(number, "a name, then numeric or symbolic", line)
    return None
