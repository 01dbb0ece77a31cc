"""The learners that list all minimal rules."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from kb.reduction.granules import Granules
from kb.reduction.working import Section
from kb.rules.induction.filters import ExactLearner
from kb.rules.induction.literals import Target, targets
from kb.rules.induction.methods import Job
from kb.rules.induction.minimal import MinimalRules
from kb.rules.induction.working import granule_functions
from kb.rules.model.rule import Policy
from kb.rules.model.ruleset import RuleSet
from kb.runtime.budget import DEFAULT_SECONDS
from kb.tables.table import Table


@dataclass(frozen=True)
class Minimal(ExactLearner):
    """all minimal rules."""

    default_seconds: ClassVar = DEFAULT_SECONDS
    policy: ClassVar = Policy("agree")
    rules_listed: ClassVar = "A rule that several granules give is listed once"

    def targets(self, granules: Granules) -> Iterator[Target]:
        """Yield the conclusions to find rules for."""
        return targets(granules)

    def learn(self, job: Job) -> RuleSet:
        self.check(job.table)
        granules = Granules(job.cut(), job.budget)
        wanted = (
            each
            for each in self.targets(granules)
            if self.conclusion is None or self.conclusion in each.conclusion(job.table).values
        )
        search = MinimalRules(
            granules, wanted, min_support=self.min_support, max_length=self.max_length
        )
        finish = partial(job.finish, cut=granules.table, policy=self.policy)
        return search.gather(self.limit, finish, job.each)

    def working(self, table: Table) -> list[Section]:
        return granule_functions(table)


@dataclass(frozen=True)
class Possible(Minimal):
    """all minimal rules of each class's upper approximation."""

    policy: ClassVar = Policy("unite")

    def targets(self, granules: Granules) -> Iterator[Target]:
        return targets(granules, possible=True)

    def working(self, table: Table) -> list[Section]:
        return granule_functions(table, possible=True)
