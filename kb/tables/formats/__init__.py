"""The formats of tables, and the one way in which any source is opened."""

import os
import re
from collections.abc import Collection, Iterator
from itertools import islice

from kb.errors import OptionError, TableError, check_choice, unknown_name
from kb.runtime.options import Registry, option_text, options_of
from kb.tables.formats import memory
from kb.tables.formats.base import Format
from kb.tables.formats.nested import unnested
from kb.tables.options import ReadingOptions
from kb.tables.raw import Raw
from kb.tables.source import Source

FORMATS: Registry[Format] = Registry(
    "format",
    {
        "csv": "kb.tables.formats.delimited:Delimited",
        "excel": "kb.tables.formats.excel:Workbook",
        "parquet": "kb.tables.formats.parquet:Parquet",
        "json": "kb.tables.formats.json_records:Json",
        "arff": "kb.tables.formats.arff:Arff",
        "keel": "kb.tables.formats.arff:Arff",
        "isf": "kb.tables.formats.isf:Isf",
        "rses": "kb.tables.formats.rses:Rses",
        "orange": "kb.tables.formats.orange:Orange",
        "c45": "kb.tables.formats.c45:C45",
    },
)
_DEFAULT_FORMAT = "csv"
_NOT_TABLES = {
    "a picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|BM....\0\0\0\0",
    "a PDF document": rb"%PDF-",
    "XML or HTML": rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|!--|[\w:.-]+(\s+[\w:.-]+=|>.*</))",
    # Text in UTF-16 has NUL bytes too, but seldom other control codes.
    "binary data": rb"(?!\xff\xfe|\xfe\xff)(?=.*\0)(?=.*[\x05-\x08\x0e-\x19])",
}


def open_source(
    data: object, options: ReadingOptions, whole: Collection[str] = (), jobs: int | None = 1
) -> tuple[Iterator[Raw], Source | None]:
    """Return the rows of a file, a query or a Python object in chunks, and the file if it is one.

    Nested records become columns such as `address.city`, unless their name is among `whole`.
    """
    keywords = ReadingOptions.__annotations__
    if unknown := options.keys() - keywords.keys():
        raise OptionError(unknown_name("reading option", min(unknown), keywords))
    source = None
    if query := options.get("query"):
        from kb.tables.formats.database import read_query

        chunks = iter([read_query(data, query)])
    elif isinstance(data, str | os.PathLike):
        source = Source(data, options.get("encoding") or "utf-8")
        chunks = _format_of(source, options).read(source)
    else:
        chunks = iter([memory.read(data, jobs=jobs)])
    return (unnested(raw, whole) for raw in chunks), source


def _format_of(source: Source, options: ReadingOptions) -> Format:
    name = options.get("format") or _recognise(source)
    check_choice("format", name, FORMATS)
    understood = options_of(FORMATS[name])
    if options.get("sheet") is not None and "sheet" not in understood:
        raise OptionError(
            f"{source.name}: {option_text('sheet')} is for workbooks, and this is read as {name}"
        )
    return FORMATS.create(name, {key: value for key, value in options.items() if key in understood})


def _recognise(source: Source) -> str:
    with source.binary() as stream:
        start = stream.read(1024)
    if start.startswith(b"SQLite f"):
        raise TableError(
            f"{source.name}: this is not a table, but a database or knowledge base; "
            f"{option_text('query')} reads a table from a database"
        )
    for name, format in FORMATS.items():
        if start.startswith(format.signatures):
            return name
    for what, pattern in _NOT_TABLES.items():
        if re.match(pattern, start, re.DOTALL) and "16" not in source.encoding:
            raise TableError(f"{source.name}: this is not a table, but {what}")
    for name, format in FORMATS.items():
        if source.suffix in format.suffixes:
            return name
    lines = (line.strip() for _, line in islice(source.lines(), 1000))
    opening = "\n".join(islice((line for line in lines if line and line[0] not in "%#"), 2))
    for name, format in FORMATS.items():
        if format.opening and re.match(format.opening, opening, re.IGNORECASE):
            return name
    suspected = (name for name, format in FORMATS.items() if format.suspects(source))
    return next(suspected, _DEFAULT_FORMAT)
