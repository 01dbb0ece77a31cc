"""What changed between two versions: in the rules, and in the answer to any complete case."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Unpack

from kb.errors import LimitError, OptionError, check_choice
from kb.rules.inference.decision import Decision
from kb.rules.inference.node import Node
from kb.rules.inference.system import RuleSystem
from kb.rules.model.expression_text import expression_text
from kb.rules.model.rule import Rule, literal
from kb.rules.model.ruleset import RuleSet
from kb.rules.proofs.differences import Comparison
from kb.rules.proofs.domains import Partitions
from kb.rules.proofs.effect import Effect, effect
from kb.rules.proofs.shifts import Change
from kb.runtime.budget import DEFAULT_SECONDS, Budget, check_limit
from kb.runtime.options import option_text
from kb.runtime.results import Result, json_fields
from kb.tables.options import ReadingOptions
from kb.values.attribute import Attribute

__all__ = ["Change", "Diff", "Effect", "Setting", "diff"]

DEFAULT_LIMIT = 10


class Setting(NamedTuple):
    """A policy, declaration or formula in each version, as text; None if there is none."""

    attribute: str
    before: str | None
    after: str | None


@json_fields(
    *("versions", "goals", "added", "removed", "policies", "declarations"),
    *("equivalent", "changes", "complete", "cut_short"),
    optional=("formulas", "assertions", "cases"),
    schema="checking/diff",
)
@dataclass(frozen=True)
class Diff(Result):
    """What `kb diff` prints: the difference between two `versions`.

    `cut_short` tells why the search for changes ended early. `cases` is the effect on given cases.
    """

    versions: tuple[int | None, int | None]
    goals: tuple[str, ...]
    added: tuple[Rule, ...]
    removed: tuple[Rule, ...]
    policies: tuple[Setting, ...]
    declarations: tuple[Setting, ...]
    formulas: tuple[Setting, ...]
    assertions: tuple[Setting, ...]
    changes: tuple[Change, ...]
    cut_short: str | None
    cases: Effect | None

    @property
    def complete(self) -> bool:
        return self.cut_short is None

    @property
    def equivalent(self) -> bool | None:
        """True if every complete case is proved to keep its answer; None if that is open."""
        return False if self.changes else self.complete or None


def diff(
    before: RuleSystem,
    after: RuleSystem,
    *,
    goal: str | None = None,
    cases: object = None,
    seconds: float | None = DEFAULT_SECONDS,
    limit: int | None = DEFAULT_LIMIT,
    **reading: Unpack[ReadingOptions],
) -> Diff:
    """Compare two versions of rules, over all complete cases.

    Args:
        before: The old rules.
        after: The new rules.
        goal: Compare only this decision or formula. By default, the final ones of either version.
        cases: A file, frame or list of cases, to count the effect on.
        seconds: The time for the proof; None is no limit.
        limit: The most changes to show; None is no limit.
        reading: How to read `cases`.

    Returns:
        What was edited, and either cases whose answer changes or the proof that none does.

    Raises:
        OptionError: The goal is unknown, or a limit is not positive.
    """
    check_limit(limit)
    if reading and cases is None:
        option, needed = option_text(next(iter(reading))), option_text("cases")
        raise OptionError(f"{option} is a reading option, and goes with {needed}")
    systems = before, after
    if goal is not None:
        check_choice("goal", goal, [n for v in systems for n in v.nodes if n not in v.hidden])
    goals = tuple(sorted({*before.goals, *after.goals})) if goal is None else (goal,)
    counted = None if cases is None else effect(systems, goals, cases, reading)
    removed, added = _edited_rules(*(_nodes(system, goal) for system in systems))
    edited = {rule.id for rule in removed}, {rule.id for rule in added}
    versions, budget = (Partitions(before), Partitions(after)), Budget(seconds)
    searches = [Comparison(versions, each, edited, budget).changes() for each in goals]
    changes, cut_short = _in_turn(searches, limit, budget)
    policies = [{name: d.policy.text for name, d in v.decisions.items()} for v in systems]
    return Diff(
        (before.version, after.version),
        goals,
        added,
        removed,
        tuple(each for each in _settings(*policies) if each.before and each.after),
        tuple(_settings(*map(_declarations, systems))),
        tuple(_settings(*(_formulas(system, goal) for system in systems))),
        tuple(_settings(*({each.id: each.text for each in v.assertions} for v in systems))),
        changes,
        cut_short,
        counted,
    )


def _in_turn(
    searches: list[Iterator[Change]], limit: int | None, budget: Budget
) -> tuple[tuple[Change, ...], str | None]:
    """Take changes from the goals in turn; also return why the search ended early, if it did."""
    found: list[Change] = []
    waiting, cut_short = deque(searches), None
    while waiting:
        search = waiting.popleft()
        budget.report("Comparing", len(found))
        try:
            change = next(search, None)
        except LimitError as error:
            change, cut_short = None, str(error)
        if change and len(found) == limit:
            more = option_text("limit")
            cut_short = f"there are more than {limit:,} changes; see more with {more}"
            break
        if change:
            found.append(change)
            waiting.append(search)
    return tuple(sorted(found, key=lambda each: each.goal)), cut_short


def _nodes(system: RuleSystem, goal: str | None) -> Sequence[Node]:
    if goal is None:
        return list(system.nodes.values())
    return system.plan(goal) if goal in system.nodes else ()


def _edited_rules(*versions: Sequence[Node]) -> tuple[tuple[Rule, ...], tuple[Rule, ...]]:
    """Return the rules that only the first version has, and those that only the second has."""
    old, new = ({n.name: n.rules for n in nodes if isinstance(n, Decision)} for nodes in versions)
    for name in old.keys() & new.keys():
        if old[name].same_as(new[name]):
            del old[name], new[name]
    return _lacking(old.values(), new.values()), _lacking(new.values(), old.values())


def _lacking(rules: Iterable[RuleSet], others: Iterable[RuleSet]) -> tuple[Rule, ...]:
    """Return the rules that the others lack by meaning. Of two equal rules, one may be lacking."""
    theirs = Counter(meaning for some in others for meaning, _ in some.wholes())
    found = []
    for some in rules:
        lacking: list[int] = []
        for meaning, indices in some.wholes():
            theirs[meaning] -= 1
            lacking += indices if theirs[meaning] < 0 else []
        found += some.pick(lacking) if lacking else []
    return tuple(found)


def _formulas(system: RuleSystem, goal: str | None) -> dict[str, str]:
    names = (node.name for node in _nodes(system, goal) if node.name not in system.hidden)
    formulas = (system.formulas[name].formula for name in names if name in system.formulas)
    return {each.name: expression_text(each.expression) for each in formulas}


def _declarations(system: RuleSystem) -> dict[str, str]:
    """Return the declaration of each attribute, unless it takes any symbol or is a formula."""
    attributes = (each for name, each in system.attributes.items() if name not in system.formulas)
    return {each.name: text for each in attributes if (text := _declared(each)) != "symbol"}


def _declared(attribute: Attribute) -> str:
    text: str = attribute.kind
    if attribute.order:
        text = " < ".join(map(literal, attribute.order))
    elif attribute.declared and attribute.kind == "symbol":
        text = ", ".join(map(literal, sorted(attribute.values)))
    for word, end in (("from", attribute.low), ("to", attribute.high)):
        if end is not None:
            text += f" {word} {literal(end)}"
    return f"optional {text}" if attribute.optional else text


def _settings(before: Mapping[str, str], after: Mapping[str, str]) -> Iterator[Setting]:
    settings = (Setting(name, before.get(name), after.get(name)) for name in {**before, **after})
    return (each for each in settings if each.before != each.after)
