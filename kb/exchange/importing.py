"""Finding and reading files of rules, in any format that `add` takes."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kb.errors import RuleError
from kb.rules.inference.system import RuleSystem
from kb.rules.model.expression import free_names
from kb.rules.model.ids import with_lasting_ids
from kb.rules.model.ruleset import RuleSet
from kb.runtime.files import PathLike, is_database
from kb.storage.names import table_source
from kb.values.attribute import Attribute

# Files that give each other names and kinds settle within so many readings.
_MAX_READINGS = 4
_BASE_SUFFIXES = (".kb", ".db", ".sqlite", ".sqlite3")
_MARK_WITHIN = 1 << 16


class RuleFile(NamedTuple):
    """A file that may hold rules.

    `name` is that of its source in a base, and `label` how messages call it. It has a `path`
    unless it was given as text, and a `folder` if that was given in its place.
    """

    name: str
    label: str
    content: bytes
    path: Path | None = None
    folder: Path | None = None


Sources = dict[str, RuleSet]


class Reader(NamedTuple):
    """A format. A file has it if it has one of the `suffixes`, or its content has this `start`.

    `read` is given the attributes of the rest of the base, which matter if it `uses_known`, and
    returns no source if the file holds no rules. In a folder, a file with one of the suffixes is
    read if it has the `mark`.
    """

    read: Callable[[RuleFile, Sequence[Attribute]], Sources]
    suffixes: tuple[str, ...]
    start: bytes | None = None
    mark: bytes = b""
    uses_known: bool = False


def _read_text(file: RuleFile, known: Sequence[Attribute]) -> Sources:
    from kb.rules.language.parsing import parse_rules

    return {file.name: parse_rules(file.content, file.label, known)}


def _read_dmn(file: RuleFile, _: Sequence[Attribute]) -> Sources:
    from kb.exchange.dmn_reader import read_dmn

    return {file.name: read_dmn(file.content, file.label, file.path and file.path.parent)}


def _read_sheets(file: RuleFile, known: Sequence[Attribute]) -> Sources:
    from kb.exchange.sheet_rules import read_decision_tables

    rules = read_decision_tables(file.content, file.label, known)
    return {} if rules is None else {file.name: rules}


def _read_json(file: RuleFile, _: Sequence[Attribute]) -> Sources:
    from kb.exchange.json_reading import read_json

    found = read_json(file.content, file.label).items()
    return {table_source(r.origin.decision) if r.origin else name: r for name, r in found}


_TEXT = Reader(_read_text, (".rules",), uses_known=True)
_SHEETS = Reader(_read_sheets, (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods"), uses_known=True)
# No text in the rule language starts with a bracket. XML may be UTF-16.
READERS = (
    Reader(_read_dmn, (".dmn",), rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff\0)?\s*<"),
    Reader(_read_dmn, (".xml",), mark=b"/DMN/"),
    Reader(_read_json, (".json",), rb"(\xef\xbb\xbf)?\s*\{", b'"kb-export-'),
    _SHEETS,
    _TEXT,
)


def holds_rules(path: PathLike) -> bool:
    """Tell whether a path stands for rules, where it might also be a base.

    An empty file is a base that is yet to be made, unless its suffix is that of rules.
    """
    if not os.path.isfile(path):
        return os.path.exists(path)  # a folder, or a pipe
    if is_database(path) or Path(path).suffix.lower() in _BASE_SUFFIXES:
        return False
    return _by_suffix(Path(path)) is not None or os.path.getsize(path) > 0


def surely_holds_rules(path: PathLike) -> bool:
    """Tell whether a path holds rules, where it might also be a table of objects."""
    reader = _by_suffix(Path(path))
    if reader is None or not os.path.isfile(path):
        return os.path.isdir(path)
    with suppress(OSError), open(path, "rb") as stream:
        start = stream.read(_MARK_WITHIN)
        if reader is not _SHEETS:
            return reader.mark in start
        # A table of objects may be very large, and only a workbook must be read to its end.
        rest = b"" if Path(path).suffix.lower() in (".csv", ".tsv") else stream.read()
        return _is_decision_table(RuleFile("", str(path), start + rest))
    return False


def find_files(given: Iterable[PathLike]) -> tuple[list[RuleFile], list[str]]:
    """Read files, and the files of rules in and below folders. Also return the others there.

    A file is named as it is within its folder. Where two would have one name, both are named by
    their path from the folder that they have in common.

    Raises:
        RuleError: A file cannot be read.
    """
    found: dict[object, RuleFile] = {}
    skipped = []
    for each in given:
        if not os.path.isdir(each):
            file = _file(Path(each), Path(each).name, None)
            found.setdefault(file.path or file.label, file)
            continue
        for path in _walk(Path(each)):
            reader = _by_suffix(path)
            name = path.relative_to(each).as_posix()
            inside = _file(path, name, Path(each).resolve()) if reader else None
            if reader and inside and reader.mark in inside.content:
                found[inside.path] = inside
            else:
                skipped.append(str(path))
    names = Counter(file.name for file in found.values())
    clashing = [file.path for file in found.values() if names[file.name] > 1 and file.path]
    if clashing:
        common = os.path.commonpath(clashing)
        for path in clashing:
            found[path] = found[path]._replace(name=path.relative_to(common).as_posix())
    return list(found.values()), skipped


def read_files(files: Sequence[RuleFile], others: Mapping[str, RuleSet]) -> list[Sources]:
    """Return the sources of each file, by name. `others` are the sources that stay in the base.

    Whether a bare word is a name or text depends on the rest of the base, so files are read again
    until none has more to learn from the others.

    Raises:
        RuleError: A file is malformed.
    """
    readers = [_reader(file) for file in files]
    results: list[Sources | RuleError] = [{} for _ in files]
    read_with: list[list[Attribute] | None] = [None] * len(files)
    for _ in range(_MAX_READINGS if len(files) > 1 else 1):
        own = [{} if isinstance(each, RuleError) else each for each in results]
        attributes = _linked(others, {name: r for each in own for name, r in each.items()})
        mentions = [_mentioned(each.values()) for each in own]
        n_mentions = Counter(
            name for some in (_mentioned(others.values()), *mentions) for name in some
        )
        settled = True
        for index, file in enumerate(files):
            # The attributes that some other source mentions.
            known = [a for a in attributes if n_mentions[a.name] > int(a.name in mentions[index])]
            reader = readers[index]
            is_stale = reader.uses_known and results[index] and read_with[index] != known
            if read_with[index] is None or is_stale:
                results[index], read_with[index] = _attempt(reader, file, known), known
                settled = False
        if settled:
            break
    sources = []
    for each in results:
        if isinstance(each, RuleError):
            raise each
        sources.append(each)
    return sources


def _attempt(reader: Reader, file: RuleFile, known: Sequence[Attribute]) -> Sources | RuleError:
    try:
        return reader.read(file, known)
    except RuleError as error:
        return error


def _linked(others: Mapping[str, RuleSet], new: Sources) -> list[Attribute]:
    """Return the attributes of these sources; only the stated ones while they do not yet fit."""
    sources = with_lasting_ids(others, new, {})
    try:
        return list(RuleSystem(sources).attributes.values())
    except RuleError:
        return list({a.name: a for rules in sources.values() for a in rules.attributes}.values())


def _mentioned(sources: Iterable[RuleSet]) -> set[str]:
    names: set[str] = set()
    for rules in sources:
        names.update(each.name for each in rules.attributes)
        names.update(each.attribute for each in rules.conditions)
        names.update(each.attribute for each in rules.conclusions)
        for formula in rules.formulas:
            names.update([formula.name, *free_names(formula.expression)])
    return names


def _by_suffix(path: Path) -> Reader | None:
    return next((each for each in READERS if path.suffix.lower() in each.suffixes), None)


def _reader(file: RuleFile) -> Reader:
    by_start = (each for each in READERS if each.start and re.match(each.start, file.content))
    reader = next(by_start, None) or _by_suffix(Path(file.label)) or _TEXT
    # A base shows a sheet in the rule language, and so it comes back from an editor.
    edited = reader is _SHEETS and file.path is None and not _is_decision_table(file)
    return _TEXT if edited else reader


def _is_decision_table(file: RuleFile) -> bool:
    from kb.exchange.sheet_rules import has_decision_table

    return has_decision_table(file.content, file.label)


def _file(path: Path, name: str, folder: Path | None) -> RuleFile:
    if is_database(path):
        raise RuleError(
            f"{path}: this is a knowledge base or another database, not a file of rules"
        )
    try:
        content = path.read_bytes()
    except OSError as error:
        raise RuleError(f"{path}: cannot read: {error.strerror}") from None
    # A pipe has no lasting path.
    lasting = path.parent.resolve() / path.name if path.is_file() else None
    return RuleFile(name, str(path), content, lasting, folder)


def _walk(folder: Path) -> Iterator[Path]:
    """Yield the files in and below a folder, less hidden ones and the locks of spreadsheets."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise RuleError(f"{folder}: cannot read: {error.strerror}") from None
    for path in (each for each in entries if not each.name.startswith((".", "~$"))):
        if not path.is_dir():
            yield path
        elif not folder.resolve().is_relative_to(path.resolve()):  # a link may lead back up
            yield from _walk(path)
