"""What changed between two versions: in the rules, and in the answer to any complete case."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from kb.errors import LimitError, OptionError, check_choice
from kb.rules.inference.system import RuleSystem
from kb.rules.model.rule import Rule, literal
from kb.rules.model.ruleset import RuleSet
from kb.rules.proofs.differences import Change, Comparison, Versions, declaration
from kb.rules.proofs.effect import Effect, effect
from kb.runtime.budget import DEFAULT_SECONDS, Budget, check_limit

__all__ = ["Change", "Diff", "Effect", "Setting", "diff"]

DEFAULT_LIMIT = 10


class Setting(NamedTuple):
    """An attribute's policy or declaration in each version, as text; None if it has none."""

    attribute: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class Diff:
    """The difference between two `versions`.

    `equivalent` is True if it is proved that every complete case gets the same status and
    decisions, False if `changes` show one that does not, and None if that is open. `cut_short`
    tells why the search ended early. `cases` is the effect on the given cases.
    """

    versions: tuple[int | None, int | None]
    goals: tuple[str, ...]
    added: tuple[Rule, ...]
    removed: tuple[Rule, ...]
    policies: tuple[Setting, ...]
    declarations: tuple[Setting, ...]
    changes: tuple[Change, ...]
    cut_short: str | None
    cases: Effect | None

    @property
    def complete(self) -> bool:
        return self.cut_short is None

    @property
    def equivalent(self) -> bool | None:
        return False if self.changes else self.complete or None

    def to_json(self) -> dict[str, object]:
        return {
            "versions": self.versions,
            "goals": self.goals,
            "added": [rule.to_json() for rule in self.added],
            "removed": [rule.to_json() for rule in self.removed],
            "policies": [each._asdict() for each in self.policies],
            "declarations": [each._asdict() for each in self.declarations],
            "equivalent": self.equivalent,
            "changes": [each.to_json() for each in self.changes],
            "complete": self.complete,
            "cut_short": self.cut_short,
            **({"cases": self.cases.to_json()} if self.cases else {}),
        }


def diff(
    before: RuleSystem,
    after: RuleSystem,
    *,
    goal: str | None = None,
    cases: object = None,
    seconds: float | None = DEFAULT_SECONDS,
    limit: int | None = DEFAULT_LIMIT,
    **reading: Any,
) -> Diff:
    """Compare the goals of either version, or one decision, giving up to `limit` witnesses.

    Complete cases include missing values and values that neither version names. `cases` is a file,
    frame or list to count the effect on, read with the options in `reading`; `seconds` limits only
    the proof.
    """
    check_limit(limit)
    if reading and cases is None:
        raise OptionError(f"{next(iter(reading))} is a reading option, and goes with cases")
    versions = before, after
    if goal is not None:
        check_choice("goal", goal, before.decisions | after.decisions)
    goals = tuple(sorted({*before.goals, *after.goals})) if goal is None else (goal,)
    counted = None if cases is None else effect(versions, goals, cases, reading)
    old, new = (_rules(version, goal) for version in versions)
    for name in old.keys() & new.keys():
        if old[name].same_as(new[name]):
            del old[name], new[name]
    removed, added = _lacking(old.values(), new.values()), _lacking(new.values(), old.values())
    edited = {rule.id for rule in removed}, {rule.id for rule in added}
    changes, cut_short = _changes(versions, goals, edited, limit, Budget(seconds))
    policies = [{name: d.policy.text for name, d in v.decisions.items()} for v in versions]
    return Diff(
        (before.version, after.version),
        goals,
        added,
        removed,
        tuple(each for each in _settings(*policies) if each.before and each.after),
        tuple(_settings(*map(_declarations, versions))),
        changes,
        cut_short,
        counted,
    )


def _changes(
    versions: Versions,
    goals: Sequence[str],
    edited: tuple[set[str], set[str]],
    limit: int | None,
    budget: Budget,
) -> tuple[tuple[Change, ...], str | None]:
    """Take witnesses from the goals in turn; also return why the search ended early, if it did."""
    found: list[Change] = []
    cut_short = None
    searches = [Comparison(versions, goal, budget).changes(edited) for goal in goals]
    for search in searches:
        budget.report("Comparing", len(found))
        try:
            change = next(search, None)
        except LimitError as error:
            change, cut_short = None, str(error)
        if change and len(found) == limit:
            cut_short = f"there are more than {limit:,} changes; see more with --limit"
            break
        if change:
            found.append(change)
            searches.append(search)
    return tuple(sorted(found, key=lambda each: each.goal)), cut_short


def _rules(version: RuleSystem, goal: str | None) -> dict[str, RuleSet]:
    if goal is None:
        return {name: decision.rules for name, decision in version.decisions.items()}
    return (
        {each.name: each.rules for each in version.plan(goal)} if goal in version.decisions else {}
    )


def _lacking(rules: Iterable[RuleSet], others: Iterable[RuleSet]) -> tuple[Rule, ...]:
    """Return the rules that the others lack by meaning. Of two equal rules, one may be lacking."""
    theirs = Counter(meaning for some in others for meaning, _ in some.wholes())
    found = []
    for some in rules:
        lacking: list[int] = []
        for meaning, places in some.wholes():
            theirs[meaning] -= 1
            lacking += places if theirs[meaning] < 0 else []
        found += some.pick(lacking) if lacking else []
    return tuple(found)


def _declarations(version: RuleSystem) -> dict[str, str]:
    """Return the kind or list of each attribute, unless it takes any symbol."""
    found = {name: declaration(attribute) for name, attribute in version.attributes.items()}
    return {
        name: kind if values is None else ", ".join(map(literal, sorted(values)))
        for name, (kind, values) in found.items()
        if (kind, values) != ("symbol", None)
    }


def _settings(before: Mapping[str, str], after: Mapping[str, str]) -> Iterator[Setting]:
    settings = (Setting(name, before.get(name), after.get(name)) for name in {**before, **after})
    return (each for each in settings if each.before != each.after)
