"""The requests and replies of the HTTP API, where they are not those of a command."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, GetPydanticSchema, field_validator
from pydantic_core import PydanticCustomError, core_schema
from typing_extensions import TypeAliasType

from kb.documents import Document
from kb.documents.analysis import Description, Objects
from kb.documents.checking import Diff
from kb.documents.expert import Obstacle
from kb.documents.history import Record, Version
from kb.documents.rules import Answer, Rule, Shown
from kb.rules.searching import Kind as RuleKind
from kb.rules.searching import Order
from kb.values.attribute import Kind

MAX_BODY_BYTES = 16 << 20
MAX_UPLOAD_BYTES = 256 << 20
MAX_CASES = 10_000
MAX_LISTED = 1_000


def _expecting(what: str) -> GetPydanticSchema:
    """Give a union one error, and not one for each of its members."""
    return GetPydanticSchema(
        lambda kind, schema_of: core_schema.custom_error_schema(
            schema_of(kind), "wrong_type", custom_error_message=f"expected {what}"
        )
    )


JsonValue = TypeAliasType(
    "JsonValue", "str | bool | int | Decimal | list[JsonValue] | dict[str, JsonValue] | None"
)
Given = Annotated[
    JsonValue, _expecting("a text, a finite number, a truth value, a list, an object or null")
]
Case = Annotated[
    dict[str, Given], Field(description="An attribute left out is unknown; null is missing.")
]
Ref = Annotated[Annotated[int, Field(strict=True)] | str, _expecting("a number or a tag")]
# A name that labels a text or an upload. It is never opened.
FileName = Annotated[str, Field(pattern=r"^[^/\\\x00-\x1f]*[^/\\\x00-\x20.]$", max_length=200)]
Fixed = Annotated[
    list[str], Field(default_factory=list, description="Attributes that no change may touch.")
]
Line = Annotated[str, Field(max_length=2_000)]


class Problem(Document):
    """A refusal. `field` is the part of the request at fault; a rule has `line` and `column`."""

    error: str
    field: str | None
    line: int | None = None
    column: int | None = None


class Request(Document):
    """A body. Bounding its texts makes pydantic read them, and so refuse a lone surrogate."""

    model_config = ConfigDict(str_min_length=0)


class Scope(Request):
    goal: str | None = Field(None, description="By default, the final decision.")
    version: Ref | None = Field(None, description="By default, the newest.")


class Question(Scope):
    case: Case


class Classify(Question):
    record: bool = False


class Batch(Scope):
    cases: list[Case] = Field(max_length=MAX_CASES)
    record: bool = False


class Explain(Scope):
    """Either a `case`, or the number of a `record` to explain as it was."""

    case: Case | None = None
    why_not: Given = None
    fixed: Fixed
    record: int | None = None


class WhyNot(Question):
    why_not: Given
    fixed: Fixed


class Query(Question):
    limit: int | None = Field(None, ge=1, le=10_000)
    seconds: float | None = Field(None, gt=0, le=30)


class Consult(Scope):
    """The answers so far, and the attributes whose value cannot be had."""

    case: Case = Field(default_factory=dict)
    skipped: list[str] = Field(default_factory=list)


class Page(Document):
    offset: int = Field(0, ge=0)
    limit: int = Field(50, ge=1, le=MAX_LISTED)


class RuleSearch(Page):
    search: str = Field("", max_length=200)
    goal: str | None = None
    conclusion: str | None = None
    kind: RuleKind = "all"
    sort: Order = "order"
    descending: bool = False
    version: str | None = None


class RowSearch(Page):
    """All rows of the table of `goal`, its `inconsistent` ones, or those that support a `rule`."""

    goal: str | None = None
    inconsistent: bool = False
    rule: str | None = None
    version: str | None = None


class RecordSearch(Document):
    before: int | None = Field(None, ge=1, lt=1 << 62, description="A record's number.")
    limit: int = Field(50, ge=1, le=MAX_LISTED)
    version: str | None = None
    goal: str | None = None
    status: str | None = None
    decision: str | None = None
    since: str | None = None
    until: str | None = None


class Entry(Request):
    message: Line = ""
    author: Line | None = None


class Reading(Request):
    """Options of `read_table`."""

    decision: str | list[str] | None = None
    id: str | None = None
    ignore: list[str] | None = None
    symbolic: bool | None = None
    missing: Literal["value", "any", "drop"] | None = None
    na: list[str] | None = None
    types: dict[str, Kind] | None = None
    decimal: Literal[".", ","] | None = None
    date_order: str | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: bool | None = None


class Read(Request):
    upload: str
    reading: Reading = Reading()


class Learn(Read, Entry):
    method: Literal["cover", "minimal", "possible", "weighted"] = "cover"
    precision: float | None = None
    min_support: int | None = Field(None, ge=1, lt=1 << 31)
    max_length: int | None = Field(None, ge=0, lt=1 << 31)
    max_rules: int | None = Field(None, ge=1, lt=1 << 31)
    seconds: float | None = Field(None, gt=0)


class File(Request):
    """Written rules, under the name of their file."""

    name: FileName
    text: str

    @field_validator("name")
    @classmethod
    def _is_no_table(cls, name: str) -> str:
        """A base keeps its tables under names with a colon."""
        if ":" in name:
            raise PydanticCustomError("name", "expected a name without a colon")
        return name


class Add(File, Entry):
    based_on: int | None = Field(
        None, ge=0, description="Refuse if the file has changed since this version; 0 for none."
    )


class Remove(Entry):
    names: list[str]


class Restore(Entry):
    version: Ref


class Tag(Request):
    name: Line
    version: Ref | None = None


class Decision(Document):
    name: str
    policy: str
    values: list[str]
    rules: int
    learned: bool


class Overview(Document):
    """A base at a glance. `version` is null while it is empty; `job` is one that is running."""

    name: str
    version: int | None
    read_only: bool
    recording: bool
    decide_only: bool
    goals: list[str]
    decisions: list[Decision]
    files: list[str]
    job: int | None


class Health(Document):
    status: Literal["ok"]


class FiredRule(Rule):
    overruled: bool


class Step(Document):
    """The first of the `count` rules that fired for one decision."""

    attribute: str
    rules: list[FiredRule]
    count: int


class Derivation(Answer):
    """An answer in words, as a picture, and step by step from the goal."""

    sentence: str
    svg: str
    steps: list[Step]


class ToldObstacle(Obstacle):
    message: str


class Obstacles(Document):
    """What `kb explain --why-not` adds to a derivation, from a search of three seconds."""

    why_not: str
    obstacles: list[ToldObstacle]
    changes: list[dict[str, Shown | None]]
    smallest: bool


class ShortDiff(Diff):
    """As `kb diff` prints it, but with only the first 1,000 rules added and removed."""

    n_added: int
    n_removed: int


class RulePage(Document):
    """Some of the `count` rules that were found, among `total`."""

    rules: list[Rule]
    count: int
    total: int
    complete: bool
    version: int


class Column(Document):
    name: str
    kind: Kind


class Grid(Document):
    """Some of `count` rows, as text; the decision is last. Rows of one `group` look alike."""

    columns: list[Column]
    hidden: int = Field(description="How many more columns there are.")
    objects: Objects
    rows: list[list[str | None]]
    groups: list[int | None] | None = None
    count: int


class Region(Document):
    value: str
    objects: int
    lower: int
    upper: int


class Survey(Document):
    source: str
    description: Description
    regions: list[Region]
    importance: list[tuple[str, float]]


class Uploaded(Document):
    upload: str


class Sample(Grid):
    """How an upload was read: its first rows, the columns left out, and each guess."""

    unused: list[str]
    classes: int
    notes: list[str]


class Job(Document):
    job: int
    state: Literal["running", "done", "cancelled", "failed"]
    step: str
    done: int
    total: int | None
    version: Version | None
    error: str | None


class RecordPage(Document):
    """Recorded decisions, newest first. Pass `next` as `before` for the page after."""

    records: list[Record]
    next: int | None


class Text(Document):
    """The content of a file."""

    format: str
    text: str


class Affected(Document):
    name: str
    through: list[str]
    rules: list[str]


class Impact(Document):
    """What `kb graph --impact` prints."""

    attribute: str
    decisions: list[Affected]
