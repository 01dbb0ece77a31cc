"""What `describe`, `approximate`, `matrix`, `core`, `reducts` and `repair` print."""

from pydantic import Field

from kb.documents import Document

# An object is its number, or its id if the table has ids.
Objects = list[int | str]
Names = list[str]
Measures = dict[str, float]


class Profile(Document):
    """One condition, and its significance by each measure."""

    name: str
    kind: str
    values: int
    ranges: int | None
    missing: int
    inner: Measures | None = Field(description="The loss when it leaves the measured attributes.")
    outer: Measures | None = Field(description="The gain when it joins them.")
    alone: Measures | None = Field(description="The gain when it joins the empty set.")


class Description(Document):
    """The output of `kb describe`."""

    objects: int
    conditions: Names
    decision: str | None
    classes: dict[str, int]
    missing: int
    attributes: Names = Field(description="The conditions that were measured.")
    granules: int
    positive: int | None = Field(description="How many objects are in the positive region.")
    consistent: bool | None
    measures: Measures
    significance: list[Profile]
    notes: list[str]


class Approximation(Document):
    """The output of `kb approximate`."""

    lower: Objects
    upper: Objects
    boundary: Objects
    negative: Objects
    accuracy: float
    exact: bool
    attributes: Names
    precision: float


class Entry(Document):
    """Two granules, each named by its first object, and the attributes on which they differ."""

    pair: tuple[int | str, int | str]
    attributes: Names


class Matrix(Document):
    """The output of `kb matrix`."""

    entries: list[Entry] = Field(description="Empty when there are too many; `notes` says so.")
    clauses: list[Names] = Field(description="After absorption.")
    count: int = Field(description="How many entries the matrix has, listed or not.")
    criterion: str
    complete: bool
    notes: list[str]
    sizes: dict[str, int] | None = Field(None, description="The entries of IDM, IDM′ and SIDM.")


class Core(Document):
    """The output of `kb core`."""

    core: Names


class StepText(Document):
    text: str


class StepLines(Document):
    lines: list[str]


class StepGrid(Document):
    header: list[str]
    rows: list[list[str]]


class StepSection(Document):
    """One section of the working."""

    title: str
    blocks: list[StepText | StepLines | StepGrid]


class Reducts(Document):
    """The output of `kb reducts`."""

    reducts: list[Names] | None = Field(None, description="Absent with --count or --output.")
    count: int
    core: Names | None = Field(description="Null only if it could not be found in time.")
    complete: bool
    criterion: str
    engine: str
    occurrences: dict[str, int]
    precision: float | None = None
    optimal: bool | None = None
    cost: float | None = None
    strategy: str | None = None
    certified: bool | None = None
    verdict: str | None = None
    steps: list[StepSection] | None = None


class Outcome(Document):
    """What one criterion gives."""

    criterion: str
    core: Names | None
    count: int
    complete: bool
    shortest: Names | None
    optimal: bool
    seconds: float


class Comparison(Document):
    """The output of `kb reducts --compare`."""

    criteria: list[Outcome]


class Repair(Document):
    """The output of `kb repair`. Objects are given by their numbers."""

    method: str
    inconsistent: int = Field(description="How many granules were inconsistent.")
    removed: list[int]
    changed: list[int]
    ties: list[list[int]] = Field(description="The granules that went to the class seen first.")
    parts: list[list[int]] = Field(description="For split: what each table leaves out.")
    files: list[str]
    notes: list[str]
