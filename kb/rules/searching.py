"""Searching and sorting rules on their arrays, so that only the rules shown are ever built."""

import re
from collections.abc import Callable
from typing import Literal, get_args

import numpy as np

from kb.errors import check_choice
from kb.rules.model.rule import Conclusion, Condition
from kb.rules.model.ruleset import NO_EVIDENCE, RuleSet
from kb.runtime.bits import Flags, Floats, Ints
from kb.runtime.ragged import Ragged

Order = Literal["order", "support", "certainty", "length"]
Kind = Literal["all", "learned", "written", "certain", "uncertain"]

# A comparison stays in one piece, so that `age >= 65` finds just that.
_WORD = r'(?:"[^"]*"?|[^\s=<>!"]+)'
_TERM = re.compile(rf"{_WORD}(?:\s*[=<>!]+\s*{_WORD}?)?")


def search(
    rules: RuleSet,
    text: str = "",
    *,
    conclusion: str | None = None,
    kind: Kind = "all",
    sort: Order = "order",
    descending: bool = False,
) -> Ints:
    """Return the indices of the rules that hold every term of `text`; ties keep their order.

    A term is a rule's whole id, or part of a condition, of the conclusion or of the reason,
    whatever the case and spacing. `conclusion` is a value that must be among those concluded.
    """
    check_choice("kind of rule", kind, get_args(Kind))
    check_choice("order", sort, get_args(Order))
    wanted = _of_kind(rules, kind)
    if conclusion is not None:
        wanted &= concluding(rules, lambda each: conclusion in each.values)
    for term in dict.fromkeys(map(_bare, _TERM.findall(text))):
        wanted &= _mentioning(rules, term)
    indices = np.flatnonzero(wanted)
    if sort == "order":
        return indices[::-1] if descending else indices
    if sort == "length":
        keys: Ints | Floats = rules.premises.lengths[indices]
    else:
        keys = (_support(rules) if sort == "support" else _certainty(rules))[indices]
    return indices[np.argsort(-keys if descending else keys, kind="stable")]


def testing(rules: RuleSet, holds: Callable[[Condition], bool]) -> Flags:
    """Flag the rules that have such a condition."""
    flags = np.fromiter(map(holds, rules.conditions), np.int64, len(rules.conditions))
    return Ragged(rules.premises.starts, flags[rules.premises.items]).sums() > 0


def concluding(rules: RuleSet, holds: Callable[[Conclusion], bool]) -> Flags:
    """Flag the rules that have such a conclusion."""
    return np.fromiter(map(holds, rules.conclusions), np.bool_)[rules.concludes]


def _mentioning(rules: RuleSet, term: str) -> Flags:
    explained = {name for name, why in rules.reasons.items() if term in _bare(why)}
    named = (name.casefold() == term or name in explained for name in rules.ids)
    return (
        np.fromiter(named, np.bool_, len(rules))
        | testing(rules, lambda each: term in _bare(each.text))
        | concluding(rules, lambda each: term in _bare(each.text))
    )


def _of_kind(rules: RuleSet, kind: Kind) -> Flags:
    if kind == "all":
        return np.ones(len(rules), np.bool_)
    matched = rules.counts.matched
    written: Flags = matched == NO_EVIDENCE
    certain = concluding(rules, lambda each: len(each.values) == 1)
    certain &= written | ~concluding(rules, lambda each: each.attribute in rules.scales)
    certain &= written | (_support(rules) == matched)
    flags = {"learned": ~written, "written": written, "certain": certain, "uncertain": ~certain}
    return flags[kind]


def _support(rules: RuleSet) -> Ints:
    """A written rule has none, and sorts below every learned one."""
    return np.where(rules.counts.matched == NO_EVIDENCE, -1, rules.counts.by_value.sums())


def _certainty(rules: RuleSet) -> Floats:
    """The share of the matched objects that have the commonest concluded value."""
    matched, (starts, counts) = rules.counts
    most = np.maximum.reduceat(counts, starts[:-1])
    return np.where(matched == NO_EVIDENCE, -1, most / np.maximum(matched, 1))


def _bare(text: str) -> str:
    return "".join(text.replace('"', "").casefold().split())
