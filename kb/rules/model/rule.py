"""One rule: its conditions, its conclusion, its evidence, and its text in the rule language."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from kb.runtime.results import Result, json_fields, to_json
from kb.runtime.text import counted
from kb.values.attribute import COLUMN_KINDS, Value, write_value
from kb.values.spelling import NUMBER

Op = Literal["=", "!=", "in", "not in", "<", "<=", ">", ">=", "missing", "~", "holds"]
ORDER_OPS: frozenset[Op] = frozenset({"<", "<=", ">", ">="})

# The language's other words are keywords only where it expects them.
KEYWORDS = frozenset({"if", "then", "missing", "percent", *COLUMN_KINDS})
BARE_WORD = re.compile(r"[^\W\d]\w*")


@json_fields("attribute", "op", "value", optional=["level"])
class Condition(NamedTuple):
    """A test of one attribute.

    `value` is a tuple of values for `in` and `not in`, and None for `missing`. `~` holds for an
    interval whose similarity to `value` is at least `level`. With `holds`, `attribute` is a hidden
    formula, which must be true.
    """

    attribute: str
    op: Op
    value: Value | tuple[Value, ...] | None = None
    level: float | None = None

    @property
    def values(self) -> tuple[Value, ...]:
        """The values that the condition names."""
        if self.value is None:
            return ("true",) if self.op == "holds" else ()
        return self.value if self.op in ("in", "not in") else (self.value,)  # type: ignore[return-value]

    @property
    def text(self) -> str:
        if self.op == "holds":
            return self.attribute
        name, values = quote(self.attribute), [literal(value) for value in self.values]
        if self.op == "missing":
            return f"{name} is missing"
        if self.op == "not in" and not values:
            return f"{name} is not missing"
        if self.op in ("in", "not in"):
            return f"{name} {self.op} {{{', '.join(values)}}}"
        level = "" if self.level is None else f" at {write_value(self.level)}"
        return f"{name} {self.op} {values[0]}{level}"

    def to_json(self) -> dict[str, object]:
        document: dict[str, object] = to_json(self)
        return document


@json_fields("attribute", "values", optional=["computed"])
class Conclusion(NamedTuple):
    """What a rule says: that `attribute` has one of `values`.

    `scores`, one for each value, count under the policy `vote`, and `priority` under `priority`.
    An `otherwise` applies only when no other rule fires or could fire. If it is `computed`, its
    one value is the name of a hidden formula.
    """

    attribute: str
    values: tuple[str, ...]
    scores: tuple[float, ...] | None = None
    priority: int = 0
    otherwise: bool = False
    computed: bool = False

    @property
    def text(self) -> str:
        values = self.values[0] if self.computed else ", ".join(map(literal, self.values))
        text = quote(self.attribute) + (
            f" = {values}" if len(self.values) == 1 else f" in {{{values}}}"
        )
        if self.scores is not None:
            text += " score " + ", ".join(map(write_value, self.scores))
        return f"{text} priority {self.priority}" if self.priority else text


class Policy(NamedTuple):
    """A decision's policy as rules state it. `kb.rules.policies` has what it does."""

    name: str = "agree"
    arguments: tuple[float | str, ...] = ()

    @property
    def text(self) -> str:
        return f"{self.name} {', '.join(map(literal, self.arguments))}".strip()


@dataclass(frozen=True, slots=True)
class Evidence:
    """What a table says of a rule.

    The rule matches `matched` of the table's `n_objects`. `counts` are those with each concluded
    value, and `n_concluded` all the table's objects with one of these values.
    """

    counts: tuple[int, ...]
    matched: int
    n_concluded: int
    n_objects: int
    n_classes: int = 2


@json_fields(
    *("id", "conditions", "conclusion", "deterministic", "support", "strength", "coverage"),
    *("certainty", "text"),
    optional=["lift", "laplace", "scores", "priority", "otherwise", "because", "effect"],
)
@dataclass(frozen=True, slots=True)
class Rule(Result):
    """If all `conditions` hold, then `conclusion`. A written rule has no `evidence`.

    A rule written with `or` is held as several rules with one id, which count once. So is a rule
    with several conclusions. A learned rule that only moves the odds tells its `effect` in words,
    and is neither deterministic nor has a certainty.
    """

    id: str
    conditions: tuple[Condition, ...]
    conclusion: Conclusion
    because: str = ""
    evidence: Evidence | None = None
    effect: str = ""

    @property
    def deterministic(self) -> bool:
        return len(self.conclusion.values) == 1 and not self.effect

    @property
    def support(self) -> int | None:
        """The matched objects whose decision is among those concluded."""
        return sum(self.evidence.counts) if self.evidence else None

    @property
    def strength(self) -> float | None:
        """Support as a share of all objects."""
        return sum(self.evidence.counts) / self.evidence.n_objects if self.evidence else None

    @property
    def coverage(self) -> float | None:
        """Support as a share of the objects with a concluded decision."""
        return sum(self.evidence.counts) / self.evidence.n_concluded if self.evidence else None

    @property
    def certainty(self) -> dict[str, float] | None:
        """For each concluded value, its share of the matched objects."""
        if not self.evidence or self.effect:
            return None
        shares = (count / max(1, self.evidence.matched) for count in self.evidence.counts)
        return dict(zip(self.conclusion.values, shares, strict=True))

    @property
    def lift(self) -> float | None:
        """How many times as common the concluded values are among matched objects as among all."""
        if not self.evidence or not self.evidence.matched:
            return None
        share = sum(self.evidence.counts) / self.evidence.matched
        return share * self.evidence.n_objects / self.evidence.n_concluded

    @property
    def laplace(self) -> float | None:
        """The share of matched objects with a concluded value, with one more of every class."""
        if not self.evidence:
            return None
        counts = self.evidence.counts
        return (sum(counts) + len(counts)) / (self.evidence.matched + self.evidence.n_classes)

    @property
    def scores(self) -> tuple[float, ...] | None:
        return self.conclusion.scores

    @property
    def priority(self) -> int | None:
        """The priority, if the rule states one."""
        return self.conclusion.priority or None

    @property
    def otherwise(self) -> bool:
        return self.conclusion.otherwise

    @property
    def text(self) -> str:
        """The rule in the rule language, without its id and its reason."""
        return rule_text(premise_text(self.conditions), self.conclusion)

    @property
    def line(self) -> str:
        """The whole rule as a line of the rule language, with its evidence as a comment."""
        because = f" because {json.dumps(self.because, ensure_ascii=False)}" if self.because else ""
        line = f"{quote(self.id)}: {self.text}{because}"
        if not self.evidence:
            return line
        if self.effect:
            return f"{line}  # {self.effect}, in {counted(self.evidence.matched, 'row')}"
        certainty = "/".join(f"{share:.0%}" for share in (self.certainty or {}).values())
        uncertain = self.evidence.counts != (self.evidence.matched,)
        shown = f", certainty {certainty}" if uncertain and len(self.evidence.counts) <= 4 else ""
        return f"{line}  # support {self.support}{shown}"

    def __str__(self) -> str:
        return self.text


def in_order(order: tuple[str, ...], op: str, bound: str) -> tuple[str, ...]:
    """Return the symbols of an order that stand in one of `ORDER_OPS` to a bound among them.

    >>> in_order(("low", "medium", "high"), ">=", "medium")
    ('medium', 'high')
    """
    edge = order.index(bound) + (op in ("<=", ">"))
    return order[:edge] if op in ("<", "<=") else order[edge:]


def premise_text(conditions: Iterable[Condition]) -> str:
    """Join conditions by `and`; a lower bound and the upper one after it are written as a range.

    >>> premise_text([Condition("age", ">=", 18.0), Condition("age", "<", 65.0)])
    '18 <= age < 65'
    """
    parts: list[str] = []
    lower: Condition | None = None
    for condition in conditions:
        if lower and lower.attribute == condition.attribute and condition.op in ("<", "<="):
            parts[-1] = f"{literal(lower.values[0])} {lower.op.replace('>', '<')} {condition.text}"
        else:
            parts.append(condition.text)
        lower = condition if condition.op in (">", ">=") else None
    return " and ".join(parts)


def rule_text(premise: str, conclusion: Conclusion) -> str:
    """Write a rule, given the text of its conditions."""
    if premise:
        return f"if {premise} then {conclusion.text}"
    return f"{'otherwise' if conclusion.otherwise else 'always'} {conclusion.text}"


def quote(word: str) -> str:
    """Write a name or symbol bare if the rule language allows that, else in double quotes.

    >>> quote("high"), quote("very high"), quote("if")
    ('high', '"very high"', '"if"')
    """
    if BARE_WORD.fullmatch(word) and word.lower() not in KEYWORDS:
        return word
    return json.dumps(word, ensure_ascii=False)


def literal(value: Value) -> str:
    """Write a value in the rule language. Symbols that look like numbers need no quotes."""
    if isinstance(value, str):
        return value if NUMBER.fullmatch(value) else quote(value)
    return write_value(value)
