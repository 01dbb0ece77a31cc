"""What a check finds."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from kb.runtime.results import Result, json_fields
from kb.values.attribute import Interval, write_value

Kind = Literal[
    "violated",
    "fault",
    "conflict",
    "gap",
    "contradicted",
    "stale",
    "undeclared",
    "unreachable",
    "redundant",
]
KINDS: tuple[Kind, ...] = get_args(Kind)

# A case as `classify` takes it. None is a blank.
Witness = dict[str, str | bool | float | Interval | None]


@json_fields(
    "kind",
    "attribute",
    "rules",
    "witness",
    "message",
    optional=("goal", "other", "objects", "n_objects"),
)
@dataclass(frozen=True)
class Finding(Result):
    """One finding about `attribute`.

    The `witness` of a gap, conflict or fault is a case that gives `goal` that status. A violated
    assertion has a `witness` too, and `other` if it takes two cases to show. A table contradicts
    a rule in `n_objects` rows, of which `objects` are the first.
    """

    kind: Kind
    attribute: str
    message: str
    rules: tuple[str, ...] = ()
    witness: Witness | None = None
    goal: str | None = None
    other: Witness | None = None
    objects: tuple[int | str, ...] = ()
    n_objects: int | None = None

    @property
    def text(self) -> str:
        """The finding, and a line for each case that shows it."""
        cases = (f"  {case_text(case)}" for case in (self.witness, self.other) if case)
        return "\n".join([str(self), *cases])

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


@json_fields("findings", "complete", "cut_short", "version", schema="checking/findings")
@dataclass(frozen=True)
class Findings(Result):
    """What `kb check` prints. `cut_short` tells, for each kind that may have more, why.

    They are false only if they have `passed`, so `if base.check():` never takes a search that was
    cut short for a proof.
    """

    findings: tuple[Finding, ...]
    cut_short: Mapping[Kind, str]
    version: int | None

    @property
    def complete(self) -> bool:
        """Whether it is proved that nothing else is wrong."""
        return not self.cut_short

    @property
    def passed(self) -> bool:
        """Whether it is proved that nothing is wrong."""
        return self.complete and not self.findings

    def __bool__(self) -> bool:
        return not self.passed

    def __len__(self) -> int:
        return len(self.findings)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)


def case_text(case: Witness) -> str:
    """Write a case as the arguments of `kb classify`."""
    return shlex.join(f"{name}={write_value(value)}" for name, value in case.items())
