"""What a check finds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from kb.rules.inference.decision import Values
from kb.rules.model.rule import json_value

Kind = Literal["conflict", "gap", "contradicted", "undeclared", "unreachable", "redundant"]
KINDS: tuple[Kind, ...] = get_args(Kind)


@dataclass(frozen=True)
class Flaw:
    """One finding about `attribute`.

    The `witness` of a gap or conflict is a complete case that gives `goal` that status. A table
    contradicts a rule in `n_objects` rows, of which `objects` are the first.
    """

    kind: Kind
    attribute: str
    message: str
    rules: tuple[str, ...] = ()
    witness: Values | None = None
    goal: str | None = None
    objects: tuple[int | str, ...] = ()
    n_objects: int = 0

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"

    def to_json(self) -> dict[str, object]:
        optional = {"goal": self.goal, "objects": self.objects, "n_objects": self.n_objects}
        return {
            "kind": self.kind,
            "attribute": self.attribute,
            "rules": self.rules,
            "witness": None if self.witness is None else case_json(self.witness),
            "message": self.message,
            **{name: value for name, value in optional.items() if value},
        }


@dataclass(frozen=True)
class Findings:
    """The flaws of one version, by kind. `cut_short` tells why a kind may have more."""

    findings: tuple[Flaw, ...]
    cut_short: Mapping[Kind, str]
    version: int | None

    @property
    def complete(self) -> bool:
        return not self.cut_short

    def __len__(self) -> int:
        return len(self.findings)

    def __iter__(self) -> Iterator[Flaw]:
        return iter(self.findings)

    def to_json(self) -> dict[str, object]:
        return {
            "findings": [each.to_json() for each in self],
            "complete": self.complete,
            "cut_short": dict(self.cut_short),
            "version": self.version,
        }


def case_json(case: Values) -> dict[str, object]:
    return {name: json_value(value) for name, value in case.items()}
