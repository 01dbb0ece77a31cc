"""Why-not explanations, consultations and trials."""

from kb.documents import Document
from kb.documents.rules import Answer, Explanation, Shown
from kb.rules.dialogue.why_not import ObstacleKind
from kb.rules.policies.verdict import Status
from kb.values.attribute import Kind

Case = dict[str, Shown | None]


class Failure(Document):
    """A condition that does not hold. No `values` means unknown, and null means missing."""

    attribute: str
    condition: str
    values: list[Shown | None]
    derived: bool


class Obstacle(Document):
    """What keeps `attribute` from the `wanted` values. `omitted` counts more such rules."""

    kind: ObstacleKind
    attribute: str
    wanted: list[str]
    rule: str | None
    text: str | None
    failed: list[Failure]
    omitted: int


class WhyNot(Explanation):
    """What `kb explain --why-not` prints.

    Each of `changes` gives the value. `smallest` is true when it is proved that no change to fewer
    inputs does or, where there are none, that no change does.
    """

    why_not: str
    obstacles: list[Obstacle]
    changes: list[Case]
    smallest: bool


class Question(Document):
    """An input to ask for. Where `declared`, a symbol must be one of `choices`."""

    attribute: str
    kind: Kind
    choices: list[str]
    declared: bool
    why: str


class Consultation(Document):
    """What `kb consult` prints. `case` and `skipped` are all that it takes to go on."""

    done: bool
    question: Question | None
    case: Case
    skipped: list[str]
    answer: Answer


class Expected(Document):
    """What a case should get. A null is not compared."""

    status: Status | None
    decisions: list[str] | None


class Difference(Document):
    """A case, numbered from 1, with the answer that it got."""

    number: int
    case: Case
    expected: Expected
    status: Status
    decisions: list[str]
    needs: list[str]
    rules: list[str]
    error: str | None


class Trial(Document):
    """What `kb test` prints. Of all the `rules`, no case fired those in `unfired`."""

    ok: bool
    goal: str
    version: int | None
    cases: int
    passed: int
    failed: int
    differences: list[Difference]
    rules: int
    unfired: list[str]
