"""A whole version of a base, as `kb export --to json` writes it and `kb add` reads it."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from kb.documents import Document
from kb.rules.model.rule import Op
from kb.tables.table import Missing
from kb.values.attribute import Kind

Name = Annotated[str, Field(pattern=r"^[^\x00]")]
Whole = Annotated[int, Field(ge=-(2**53), le=2**53)]
Value = str | float | tuple[float, float]


class Attribute(Document):
    """An attribute, and how its values are read. If `declared`, only `values` are allowed."""

    name: Name
    kind: Kind = "symbol"
    values: tuple[str, ...] = ()
    declared: bool = False
    na: tuple[str, ...] = ("", "?")
    fold: bool = False
    decimal: Literal[".", ","] = "."
    grouped: bool = False
    unit: str = ""
    date_order: Literal["", "ymd", "dmy", "mdy"] = ""
    parts: tuple[str, ...] = ()


class Policy(Document):
    name: Literal["agree", "priority", "vote", "collect", "unite", "risk"]
    losses: tuple[float, ...] = ()


class Condition(Document):
    """A test: no value for `missing`, any number for `in` and `not in`, and else one."""

    attribute: Name
    op: Op
    values: tuple[Value, ...] = ()
    level: Annotated[float, Field(ge=0, le=1)] | None = None


class Conclusion(Document):
    attribute: Name
    values: Annotated[tuple[str, ...], Field(min_length=1)]
    scores: tuple[Annotated[float, Field(ge=-1e9, le=1e9)], ...] | None = None
    priority: Whole = 0
    otherwise: bool = False


class Evidence(Document):
    """The objects that a rule matches, and those with each concluded value. Recounted on entry."""

    matched: int
    counts: tuple[int, ...]


class Rule(Document):
    """A rule. Neighbours with one id are the alternatives of one rule."""

    id: Annotated[str, Field(min_length=1)]
    conditions: tuple[Condition, ...]
    conclusion: Conclusion
    because: str = ""
    evidence: Evidence | None = None


class Column(Document):
    """A column with a cell for each object. `cuts` divide an ordered one into ranges."""

    attribute: Attribute
    cells: list[Value | None]
    cuts: tuple[str | float, ...] | None = None


class Table(Document):
    """A table that rules were learned from, with the `options` of learning.

    `numbers` are the objects' places in the `source` file, and `digest` is its SHA-256.
    """

    numbers: Annotated[list[Whole], Field(min_length=1)]
    conditions: list[Column]
    decision: Column
    ids: Column | None = None
    missing: Missing = "value"
    notes: tuple[str, ...] = ()
    source: str = "table"
    digest: str | None = None
    unused: tuple[str, ...] = ()
    options: dict[str, JsonValue]


class Source(Document):
    """The rules of one file, with its `text`, or of one `table`, which holds their attributes."""

    name: Name
    attributes: tuple[Attribute, ...] = ()
    policies: dict[str, Policy] = Field(default_factory=dict)
    rules: list[Rule]
    complete: bool = True
    text: str | None = None
    table: Table | None = None


class Export(Document):
    """What `kb export --to json` writes. `version` is that of the base that it came from."""

    format: Literal["kb-export-1"]
    version: int | None = None
    sources: list[Source]


class Exported(Document):
    """What `kb export --json` prints."""

    output: str
    version: int
