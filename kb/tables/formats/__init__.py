"""One module for each file format. Each has `read(source, layout)`, which yields `Raw` rows."""

import os
import re
from collections.abc import Iterator
from importlib import import_module
from itertools import islice

from kb.errors import OptionError, TableError, check_choice
from kb.tables.formats import c45, memory
from kb.tables.raw import Layout, Raw
from kb.tables.source import Source

# The module that reads each format.
FORMATS = {
    "csv": "delimited",
    "excel": "excel",
    "parquet": "parquet",
    "json": "records",
    "arff": "arff",
    "keel": "arff",
    "isf": "isf",
    "rses": "rses",
    "orange": "orange",
    "c45": "c45",
}
_SUFFIXES = {
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".dta", ".hdr"), "rses"),
    ".parquet": "parquet",
    ".arff": "arff",
    ".isf": "isf",
    ".names": "c45",
}
_FIRST_LINES = {
    "arff": r"@relation\b",
    "isf": r"\*\*attributes",
    "rses": r"\\beginheader|TABLE\s+(\".*\"|\S+)\nATTRIBUTES",
    "json": r"\[\s*($|\{)|\{\s*($|\")",
}
_FIRST_BYTES = {b"PAR1\x15": "parquet", b"PK\x03\x04": "excel", b"\xd0\xcf\x11\xe0": "excel"}


def open_source(data: object, layout: Layout) -> tuple[Iterator[Raw], Source | None]:
    """Return the rows of a file or a Python object in chunks, and the file if it is one."""
    if layout.skip is not None and layout.skip < 0:
        raise OptionError(f"--skip: expected 0 or more lines, found {layout.skip}")
    if not isinstance(data, str | os.PathLike):
        return iter([memory.read(data)]), None
    source = Source(data, layout.encoding)
    name = layout.format or _recognise(source)
    check_choice("format", name, FORMATS)
    if layout.sheet is not None and name != "excel":
        raise OptionError(f"{source.name}: --sheet is for workbooks, and this is read as {name}")
    return import_module(f"{__name__}.{FORMATS[name]}").read(source, layout), source


def _recognise(source: Source) -> str:
    """Tell the format by its signature or suffix, else by how the text begins."""
    with source.binary() as stream:
        start = stream.read(8)
    if start.startswith(b"SQLite f"):
        raise TableError(f"{source.name}: expected a table, found a database or knowledge base")
    for signature, name in _FIRST_BYTES.items():
        if start.startswith(signature):
            return name
    if source.suffix in _SUFFIXES:
        return _SUFFIXES[source.suffix]
    if source.suffix in (".data", ".test") and c45.has_names(source):
        return "c45"
    lines = (line.strip() for _, line in islice(source.lines(), 1000))
    start_of_text = "\n".join(islice((line for line in lines if line and line[0] not in "%#"), 2))
    for name, pattern in _FIRST_LINES.items():
        if re.match(pattern, start_of_text, re.IGNORECASE):
            return name
    if source.suffix in (".dat", ".trn", ".tst") and source.path.with_suffix(".hdr").is_file():
        return "rses"
    return "orange" if source.suffix == ".tab" else "csv"
