"""The methods of learning rules from a table, and `induce`, which runs one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from kb.errors import OptionError, check_choice
from kb.reduction.granules import Granules
from kb.reduction.working import Section
from kb.rules.inference.evidence import count_evidence
from kb.rules.inference.system import RunnableRules
from kb.rules.model.rule import Policy
from kb.rules.model.ruleset import Origin, RuleSet
from kb.runtime.budget import Budget
from kb.runtime.options import Registry, option_text, options_of
from kb.runtime.text import listed
from kb.tables.coercion import as_table
from kb.tables.discretize import discretize, with_given_cuts
from kb.tables.table import Table

Sink = Callable[[RuleSet], object]


@dataclass(frozen=True)
class Job:
    """What a learner is asked to do.

    `table` has only the conditions that rules may test, and `whole` all that were read. `cutting`
    holds the user's options of `discretize`. `each`, if given, takes rules as they are found.
    `before` are the rules that this decision had.
    """

    table: Table
    whole: Table
    cutting: Mapping[str, Any]
    budget: Budget
    options: Mapping[str, object]
    each: Sink | None = None
    before: RuleSet | None = None

    def cut(self, method: str = "supervised") -> Table:
        """Cut the table's numbers and dates by `method`, unless the user chose another."""
        return discretize(self.table, **{"method": method, **self.cutting}, budget=self.budget)

    def granules(self) -> Granules:
        """Return the table's granules, which cut its numbers unless the user chose how."""
        return Granules(self.cut() if self.cutting else self.table, self.budget)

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
    # Whether its rules keep to the directions of a table.
    monotone: ClassVar[bool] = False
    # How the working introduces the list of rules.
    rules_listed: ClassVar[str] = "The result"

    @abstractmethod
    def learn(self, job: Job) -> RuleSet:
        """Return the rules, completed by `job.finish`."""

    def working(self, table: Table) -> list[Section]:
        """Return the steps by which the method comes to a table's rules."""
        showing = (name for name, each in LEARNERS.items() if each.working is not Learner.working)
        raise OptionError(f"{option_text('steps')} goes with the methods {listed(showing)}")

    @staticmethod
    def advice(rules: RuleSet, options: Mapping[str, Any]) -> Iterator[str]:
        """Yield notes on rules that this method learned, with the options of their origin."""
        yield from ()

    @property
    def options(self) -> dict[str, object]:
        """The options that are not at their defaults."""
        own = options_of(type(self)).values()
        return {o.keyword: value for o in own if (value := getattr(self, o.keyword)) != o.default}


# Where no method is named, the first that takes all the given options is used.
LEARNERS: Registry[Learner] = Registry(
    "method",
    {
        "auto": "kb.rules.induction.auto:Auto",
        "cover": "kb.rules.induction.cover:Cover",
        "minimal": "kb.rules.induction.exhaustive:Minimal",
        "possible": "kb.rules.induction.exhaustive:Possible",
        "risk": "kb.rules.induction.least_risk:LeastRisk",
        "weighted": "kb.rules.induction.weighted:Weighted",
        "scorecard": "kb.rules.induction.scorecard:Scorecard",
        "lem2": "kb.rules.induction.lem2:Lem2",
        "dominance": "kb.rules.induction.dominance:DomLem",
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
    max_terms: int | None = None,
    max_rules: int | None = None,
    class_weight: Mapping[Any, float] | str | None = None,
    threshold: Mapping[Any, float] | None = None,
    similarity: float | None = None,
    losses: Sequence[float] | str | None = None,
    cutting: Mapping[str, Any] | None = None,
    before: RuleSet | None = None,
    seconds: float | None = None,
    each: Sink | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    **options: object,
) -> RunnableRules:
    """Learn rules from a table.

    Args:
        table: A table, or anything that `read_table` takes.
        method: A name in `LEARNERS`. The default, `auto`, learns exact rules from a small or
            exact table, and scored ones from a noisy one. An option of another method selects it.
        attributes: The only attributes that rules may test.
        min_support: Only rules that this many rows support.
        max_length: Only rules that test at most this many attributes.
        conclusion: Only rules that conclude this class, perhaps among others.
        limit: The most exact rules to return.
        precision: Let `cover` accept rules that are this certain.
        max_terms: The most values that scored rules name in all.
        max_rules: The most scored rules.
        class_weight: For scored rules, "balanced" or the weights of some classes.
        threshold: For scored rules, one class and the probability from which it is decided.
        similarity: For `risk`, the least similarity of like intervals.
        losses: The prices of accept, defer and reject: PP, BP, NP, PN, BN, NN.
        cutting: Options of `discretize`.
        before: Earlier scored rules, which are kept where the table allows.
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
        "max_terms": max_terms,
        "max_rules": max_rules,
        "class_weight": class_weight,
        "threshold": threshold,
        "similarity": similarity,
        "losses": losses,
    }
    method = choose_method(method, options)
    learner = LEARNERS.create(method, options)
    whole = table = as_table(table)
    table.require_decision()
    table.require_conditions()
    if table.requested_directions and table.directions and not learner.monotone:
        able = listed((name for name, each in LEARNERS.items() if each.monotone), last="or")
        raise OptionError(f"the method {method} cannot keep to directions; use {able}")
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
    found = learner.learn(Job(table, whole, cutting or {}, budget, stored, each, before))
    rules = RunnableRules.from_plain(found)
    if each is None or rules.n_streamed:
        return rules
    each(rules)
    return RunnableRules.from_plain(replace(rules.take([]), n_streamed=len(rules)))


def stored_learner(options: Mapping[str, Any]) -> Learner:
    """Make the learner that the options of an `Origin` tell of."""
    check_choice("method", options["method"], LEARNERS)
    own = options_of(LEARNERS[options["method"]])
    return LEARNERS.create(options["method"], {name: options.get(name) for name in own})


def advice(rules: RuleSet) -> list[str]:
    """Return what the method of learned rules has to say of them."""
    options: Mapping[str, Any] = rules.origin.options if rules.origin else {}
    learner = LEARNERS.get(options.get("method", ""))
    return list(learner.advice(rules, options)) if learner else []


def choose_method(method: str | None, options: Mapping[str, object]) -> str:
    """Return `method` or, for none or `auto`, the first that takes all the options given."""
    if method not in (None, next(iter(LEARNERS))):
        return str(method)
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
    weights = np.bincount(decision.codes, table.weights, len(decision.values) + 1)[1:]
    sizes = np.maximum(weights.round(), weights > 0).astype(np.int64)
    classes = dict(zip(map(str, decision.values), sizes.tolist(), strict=True))
    return replace(
        rules,
        attributes=tuple(column.attribute for column in (*table.conditions, decision)),
        policies={decision.name: policy},
        origin=Origin(decision.name, options, lambda: table),
        classes={decision.name: classes},
        counter=lambda: count_evidence(rules, table),
    )
