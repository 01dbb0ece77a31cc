"""Findings of a check, and differences between versions."""

from kb.documents import Document
from kb.documents.rules import Rule, Shown
from kb.rules.inference.policies import Status
from kb.rules.proofs.flaws import Kind

Witness = dict[str, Shown | None]


class Flaw(Document):
    """One finding. The `witness` of a gap or conflict gives `goal` that status; null is missing.

    `objects` are the first of the `n_objects` rows that contradict a rule.
    """

    kind: Kind
    attribute: str
    rules: list[str]
    witness: Witness | None
    message: str
    goal: str | None = None
    objects: list[int | str] | None = None
    n_objects: int | None = None


class Findings(Document):
    """What `kb check` prints. `cut_short` tells, for each kind that may have more, why."""

    findings: list[Flaw]
    complete: bool
    cut_short: dict[Kind, str]
    version: int | None


class Shift(Document):
    """The decisions and status of a goal in each version."""

    goal: str
    before: list[str]
    after: list[str]
    before_status: Status
    after_status: Status


class Change(Shift):
    witness: Witness


class ChangedGroup(Shift):
    count: int


class ChangedRow(Shift):
    """`row` counts the cases from 1."""

    row: int


class Effect(Document):
    """Of `count` cases, `changed` get another answer. `rows` lists the first 1,000 changes."""

    count: int
    changed: int
    groups: list[ChangedGroup]
    rows: list[ChangedRow]


class Setting(Document):
    """A policy or declaration in each version; null if there is none."""

    attribute: str
    before: str | None
    after: str | None


class Diff(Document):
    """What `kb diff` prints. `equivalent` is null if it was neither proved nor refuted."""

    versions: tuple[int | None, int | None]
    goals: list[str]
    added: list[Rule]
    removed: list[Rule]
    policies: list[Setting]
    declarations: list[Setting]
    equivalent: bool | None
    changes: list[Change]
    complete: bool
    cut_short: str | None
    cases: Effect | None = None
