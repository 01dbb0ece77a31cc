"""Rules, answers and derivations."""

from typing import Any, Literal

from kb.documents import Document
from kb.rules.inference.policies import Status
from kb.rules.model.rule import Op

Scalar = str | int | float
Shown = Scalar | list[Scalar]


class Condition(Document):
    """A test of one attribute. `level` is the least similarity, for `~`."""

    attribute: str
    op: Op
    value: Shown | None
    level: float | None = None


class Conclusion(Document):
    attribute: str
    values: list[str]


class Rule(Document):
    """A rule. A written one has no support, strength, coverage or certainty."""

    id: str
    conditions: list[Condition]
    conclusion: Conclusion
    deterministic: bool
    support: int | None
    strength: float | None
    coverage: float | None
    certainty: dict[str, float] | None
    text: str
    scores: list[float] | None = None
    priority: int = 0
    otherwise: bool = False
    because: str = ""


class Rules(Document):
    """What `kb rules` and `kb query` print. With --count or --output there are no `rules`."""

    rules: list[Rule] | None = None
    count: int
    complete: bool
    steps: list[dict[str, Any]] | None = None


class Answer(Document):
    """What `kb classify` prints for one case.

    `action`, `confidence` and `expected_loss` belong to a least-risk decision; `error` and `extra`
    (the columns that were not input) to a row of a file.
    """

    goal: str
    status: Status
    decisions: list[str]
    best: str | None
    needs: list[str]
    rules: list[str]
    version: int | None
    action: Literal["accept", "defer", "reject"] | None = None
    confidence: float | None = None
    expected_loss: float | None = None
    notes: tuple[str, ...] = ()
    record: int | None = None
    error: str | None = None
    extra: dict[str, Any] | None = None


class Answers(Document):
    """What `kb classify --cases` prints."""

    answers: list[Answer]


class FiredRule(Document):
    """A rule in a derivation. `objects` are the rows that support a learned rule."""

    id: str
    text: str
    premises: list["Node"]
    because: str = ""
    overruled: bool = False
    objects: list[int | str] | None = None


class Node(Document):
    """An attribute in a derivation: `given`, or derived by `rules`.

    `steps` are derived attributes that bear on it though no rule that fired tests them. In a large
    tree, a step that stands elsewhere in full is `repeated`, without its rules.
    """

    attribute: str
    values: list[Shown]
    given: bool = False
    status: Status | None = None
    rules: list[FiredRule] | None = None
    steps: tuple["Node", ...] = ()
    scores: dict[str, float] | None = None
    prices: dict[str, float] | None = None
    repeated: bool = False


class Explanation(Answer):
    """What `kb explain` prints."""

    derivation: Node
