"""The methods of learning rules from a table, and `induce`, which runs one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar

import numpy as np

from kb.errors import OptionError
from kb.rules.inference.evidence import count_evidence
from kb.rules.model.rule import Policy
from kb.rules.model.ruleset import Origin, RuleSet
from kb.runtime.budget import Budget
from kb.runtime.options import Registry, option_text, options_of
from kb.runtime.text import listed
from kb.tables.discretize import discretize, with_given_cuts
from kb.tables.reading import read_table
from kb.tables.table import Table

Sink = Callable[[RuleSet], object]


@dataclass(frozen=True)
class Job:
    """What a learner is asked to do.

    `table` has only the conditions that rules may test, and `whole` all that were read. `cutting`
    holds the user's options of `discretize`. `each`, if given, takes rules as they are found.
    """

    table: Table
    whole: Table
    cutting: Mapping[str, Any]
    budget: Budget
    options: Mapping[str, object]
    each: Sink | None = None

    def cut(self, method: str = "supervised") -> Table:
        """Cut the table's numbers and dates by `method`, unless the user chose another."""
        return discretize(self.table, **{"method": method, **self.cutting}, budget=self.budget)

    def finish(self, rules: RuleSet, cut: Table, policy: Policy, **found: object) -> RuleSet:
        """Complete bare rules that were learned from `cut`. `found` is kept with the options."""
        columns = {column.name: column for column in cut.conditions}
        conditions = tuple(columns.get(column.name, column) for column in self.whole.conditions)
        table = replace(self.whole, conditions=conditions, notes=cut.notes)
        return learned(rules, table, {**self.options, **found}, policy)


@dataclass(frozen=True)
class Learner(ABC):
    """A method of learning. Its fields are its options, and its first line of doc is its help."""

    default_seconds: ClassVar[float | None] = None

    @abstractmethod
    def learn(self, job: Job) -> RuleSet:
        """Return the rules, completed by `job.finish`."""

    @property
    def options(self) -> dict[str, object]:
        """The options that are not at their defaults."""
        own = options_of(type(self)).values()
        return {o.keyword: value for o in own if (value := getattr(self, o.keyword)) != o.default}


# Where no method is named, the first that takes all the given options is used.
LEARNERS: Registry[Learner] = Registry(
    "method",
    {
        "cover": "kb.rules.induction.cover:Cover",
        "minimal": "kb.rules.induction.minimal:Minimal",
        "possible": "kb.rules.induction.minimal:Possible",
        "risk": "kb.rules.induction.least_risk:LeastRisk",
        "weighted": "kb.rules.induction.weighted:Weighted",
    },
)


def induce(
    table: Table,
    *,
    method: str | None = None,
    attributes: Iterable[str] | None = None,
    min_support: int | None = None,
    max_length: int | None = None,
    conclusion: str | None = None,
    limit: int | None = None,
    precision: float | None = None,
    max_rules: int | None = None,
    similarity: float | None = None,
    losses: Sequence[float] | str | None = None,
    cutting: Mapping[str, Any] | None = None,
    seconds: float | None = None,
    each: Sink | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    **options: object,
) -> RuleSet:
    """Learn rules from a table.

    Args:
        table: A table, or anything that `read_table` takes.
        method: A name in `LEARNERS`. An option of just one method selects that method.
        attributes: The only attributes that rules may test.
        min_support: Only rules that this many rows support.
        max_length: Only rules that test at most this many attributes.
        conclusion: Only rules that conclude this class, perhaps among others.
        limit: The most exact rules to return.
        precision: Let `cover` accept rules that are this certain.
        max_rules: The most scored rules.
        similarity: For `risk`, the least similarity of like intervals.
        losses: The prices of accept, defer and reject: PP, BP, NP, PN, BN, NN.
        cutting: Options of `discretize`.
        seconds: When to stop. `minimal`, `possible` and `risk` stop after 10 by default.
        each: Is handed the rules batch by batch, and then none is kept.
        jobs: The cores to use. Default: all.
        executor: Where to run tasks instead.
        options: The options of other methods, which are the fields of their classes.

    Returns:
        The rules. They are not `complete` if a limit or the time cut the search short.

    Raises:
        OptionError: An option has a bad value, or is not one of the method's.
        TableError: The table has no decision.
    """
    options |= {
        "min_support": min_support,
        "max_length": max_length,
        "conclusion": conclusion,
        "limit": limit,
        "precision": precision,
        "max_rules": max_rules,
        "similarity": similarity,
        "losses": losses,
    }
    method = choose_method(method, options)
    learner = LEARNERS.create(method, options)
    whole = table = table if isinstance(table, Table) else read_table(table)
    table.require_decision()
    stored: dict[str, object] = {"method": method, **learner.options}
    if cutting:
        stored["cutting"] = cutting
    if cutting and "cuts" in cutting:
        cutting = dict(cutting)
        whole = table = with_given_cuts(table, cutting.pop("cuts"))
    if attributes is not None:
        table = table.select(attributes)
        stored["attributes"] = list(table.names)
    budget = Budget(learner.default_seconds if seconds is None else seconds, jobs, executor)
    rules = learner.learn(Job(table, whole, cutting or {}, budget, stored, each))
    if each is None or rules.n_streamed:
        return rules
    each(rules)
    return replace(rules.take([]), n_streamed=len(rules))


def choose_method(method: str | None, options: Mapping[str, object]) -> str:
    """Return `method` or, if there is none, the first that takes all options that are not None."""
    if method is not None:
        return method
    known = LEARNERS.options()
    given = [name for name, value in options.items() if value is not None and name in known]
    for name, learner in LEARNERS.items():
        if options_of(learner).keys() >= set(given):
            return name
    clash = (f"{option_text(n)} goes with {listed(LEARNERS.taking(n), last='or')}" for n in given)
    raise OptionError(f"no method takes all these options: {'; '.join(clash)}")


def learned(rules: RuleSet, table: Table, options: Mapping[str, object], policy: Policy) -> RuleSet:
    """Give bare rules their table's attributes, their policy, their origin and their evidence."""
    decision = table.require_decision()
    sizes = np.bincount(decision.codes, minlength=len(decision.values) + 1)[1:]
    classes = dict(zip(map(str, decision.values), sizes.tolist(), strict=True))
    return replace(
        rules,
        attributes=tuple(column.attribute for column in (*table.conditions, decision)),
        policies={decision.name: policy},
        origin=Origin(decision.name, options, lambda: table),
        classes={decision.name: classes},
        counter=cache(lambda: count_evidence(rules, table)),
    )
