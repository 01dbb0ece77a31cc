"""A whole version of a base, as `kb export --to json` writes it and `kb add` reads it."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from kb.documents import Document
from kb.rules.model.rule import Op
from kb.tables.options import Missing
from kb.values.attribute import Attribute

Name = Annotated[str, Field(pattern=r"^[^\x00]")]
Whole = Annotated[int, Field(ge=-(2**53), le=2**53)]


class LongNumber(Document):
    """A number with more digits than readers of JSON keep."""

    number: Annotated[str, Field(pattern=r"^-?\d{1,400}(\.\d{1,400})?$")]


Value = str | float | LongNumber | tuple[float, float]


class Policy(Document):
    """A policy. `losses` are its arguments, such as the six of `risk`."""

    name: str
    losses: tuple[float | str, ...] = ()


class Condition(Document):
    """A test: no value for `missing` or `holds`, any number for `in` and `not in`, else one."""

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
    computed: bool = False


class Evidence(Document):
    """The objects that a rule matches, and those with each concluded value. Recounted on entry."""

    matched: float
    counts: tuple[float, ...]


class Rule(Document):
    """A rule. Neighbours with one id are the alternatives of one rule."""

    id: Annotated[str, Field(min_length=1)]
    conditions: tuple[Condition, ...]
    conclusion: Conclusion
    because: str = ""
    evidence: Evidence | None = None


class Formula(Document):
    """An attribute that an `expression` defines. One within a rule is `hidden`."""

    name: Name
    expression: str
    hidden: bool = False
    lenient: bool = False


class Junction(Document):
    """Tests that must all hold, or of which one must."""

    op: Literal["and", "or"]
    parts: tuple["Junction | Condition | bool", ...]


class Invariant(Document):
    """An assertion that wherever `premise` holds, so does `claim`."""

    id: Name
    premise: Junction | Condition | bool
    claim: Junction | Condition | bool


class Monotonic(Document):
    """An assertion that `attribute` increases, or decreases, `along` another."""

    id: Name
    attribute: Name
    along: Name
    increasing: bool = True


class Column(Document):
    """A column with a cell for each object. `cuts` divide an ordered one into ranges."""

    attribute: Attribute
    cells: list[Value | None]
    cuts: tuple[str | float | LongNumber, ...] | None = None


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
    weights: list[Annotated[float, Field(gt=0)]] | None = None
    weight_name: str | None = None
    options: dict[str, JsonValue]


class Source(Document):
    """The rules of one file, with its `text`, or of one `table`, which holds their attributes."""

    name: Name
    attributes: tuple[Attribute, ...] = ()
    policies: dict[str, Policy] = Field(default_factory=dict)
    rules: list[Rule]
    formulas: tuple[Formula, ...] = ()
    assertions: tuple[Invariant | Monotonic, ...] = ()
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
