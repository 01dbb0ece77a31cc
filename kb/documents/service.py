"""The requests of the HTTP API, and its refusals."""

from collections.abc import Callable, Collection, Mapping
from decimal import Decimal
from typing import Annotated, Any, Literal, TypeVar, Union, get_type_hints

from pydantic import ConfigDict, Field, GetPydanticSchema, create_model, field_validator
from pydantic_core import PydanticCustomError, core_schema
from typing_extensions import TypeAliasType, TypedDict

from kb.documents import Document
from kb.documents.history import Record
from kb.rules.induction.methods import LEARNERS
from kb.rules.inference.single_case import SPELLING
from kb.rules.searching import Kind as RuleKind
from kb.rules.searching import Order
from kb.tables.options import ReadingOptions, TableOptions

M = TypeVar("M", bound=Document)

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
    dict[str, Given], Field(description="An attribute left out is unknown. Null is a blank.")
]
Ref = Annotated[Annotated[int, Field(strict=True)] | str, _expecting("a number or a tag")]
# A name that labels a text or an upload. It is never opened.
FileName = Annotated[str, Field(pattern=r"^[^/\\\x00-\x1f]*[^/\\\x00-\x20.]$", max_length=200)]
Fixed = Annotated[
    list[str], Field(default_factory=list, description="Attributes that no change may touch.")
]
Line = Annotated[str, Field(max_length=2_000)]


Key = Annotated[
    Annotated[int, Field(strict=True)] | Annotated[str, Field(pattern=r"\S", max_length=200)],
    _expecting("a whole number, or a text of 1 to 200 characters"),
]


def _with_options(hints: Mapping[str, Any]) -> Callable[[type[M]], type[M]]:
    """Give a model a field of each of these types. One that is null keeps its own default."""
    fields: dict[str, Any] = {name: (hint, None) for name, hint in hints.items()}
    return lambda model: create_model(
        model.__name__, __base__=model, __module__=__name__, __doc__=model.__doc__, **fields
    )


def _reading(options: Any, only: Collection[str] | None = None) -> dict[str, Any]:
    """Return reading options with their types. Never `query`, as its SQL could name a file."""
    hints = get_type_hints(options)
    return {key: hints[key] | None for key in only or hints if key != "query"}


Spelling = TypedDict("Spelling", _reading(ReadingOptions, SPELLING), total=False)  # type: ignore[misc]
Reading = TypedDict("Reading", _reading(TableOptions), total=False)  # type: ignore[misc]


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


class _AboutCases(Scope):
    reading: Spelling | None = Field(None, description="How the texts of a case are spelt.")


class Question(_AboutCases):
    case: Case


class Classify(Question):
    id: Key | None = Field(None, description="Your own key for the case, kept with its record.")
    record: bool = False


class Batch(_AboutCases):
    cases: list[Case] = Field(max_length=MAX_CASES)
    ids: list[Key | None] | None = Field(None, description="Your own key for each case.")
    record: bool = False


# In a query string, an option that takes one text or several is always a list.
@_with_options(_reading(ReadingOptions) | dict.fromkeys(["na", "ignore"], list[str] | None))
class CaseFile(Document):
    """The name of a file of cases, and how to read and answer it."""

    name: FileName
    goal: str | None = None
    version: str | None = None

    @property
    def reading(self) -> dict[str, Any]:
        return self.model_dump(exclude={"name", "goal", "version"}, exclude_none=True)


class Explain(_AboutCases):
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


class Consult(Question):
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
    """Rows of the table of `goal`.

    All, the `inconsistent` ones, a `region` of the class `value`, or those that support a `rule`.
    """

    goal: str | None = None
    inconsistent: bool = False
    value: str | None = None
    region: Literal["lower", "boundary"] = "lower"
    rule: str | None = None
    version: str | None = None


class RecordSearch(Document):
    before: int | None = Field(None, ge=1, lt=1 << 62, description="A record's number.")
    limit: int = Field(50, ge=1, le=MAX_LISTED)
    version: str | None = None
    goal: str | None = None
    id: str | None = Field(None, description="The caller's key for the case.")
    case_id: str | None = Field(None, description="The same, as a record calls it.")
    attribute: str | None = Field(None, description="Only cases in which this has `value`.")
    value: str | None = None
    status: str | None = None
    decision: str | None = None
    since: str | None = None
    until: str | None = None


class Entry(Request):
    message: Line = ""
    author: Line | None = None


class Read(Request):
    upload: str
    reading: Reading | None = None


@_with_options({name: Union[*each.types, None] for name, each in LEARNERS.options().items()})
class Learn(Read, Entry):
    """An upload to learn, with any options of its method."""

    method: str | None = Field(None, description=f"One of {', '.join(LEARNERS)}.")
    append: bool = Field(False, description="Add the rows to the decision's stored table.")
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


class Merge(File):
    based_on: int = Field(ge=0, description="The version that `text` is an edit of; 0 for none.")


class Add(File, Entry):
    based_on: int | None = Field(
        None, ge=0, description="Refuse if the file has changed since this version; 0 for none."
    )


class GridRow(Request):
    """The cells of one row of a grid."""

    tests: dict[str, Line]
    then: Line
    also: Line = ""
    score: Line = ""
    priority: Line = ""
    because: Line = ""


class GridEdit(Request):
    """All the rows of each rule that was edited, by id, and the `name` of their file."""

    goal: str
    version: Ref | None = None
    name: FileName
    rules: dict[str, list[GridRow]]


class Trial(Question):
    draft: File | None = Field(None, description="A file to answer with, as if it were saved.")


class Remove(Entry):
    names: list[str]


class Restore(Entry):
    version: Ref


class Tag(Request):
    name: Line
    version: Ref | None = None


class RecordPage(Document):
    """Recorded decisions, newest first. Pass `next` as `before` for the page after."""

    records: list[Record]  # type: ignore[valid-type]
    next: int | None
