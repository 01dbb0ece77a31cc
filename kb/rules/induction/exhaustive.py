"""The learners that list all minimal rules."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from kb.reduction.working import Section
from kb.rules.induction.filters import ExactLearner
from kb.rules.induction.literals import targets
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
    # Whether rules are for the upper approximations, not for the generalized decisions.
    possible: ClassVar[bool] = False

    def learn(self, job: Job) -> RuleSet:
        self.check(job.table)
        granules = job.granules()
        wanted = (
            each
            for each in targets(granules, possible=self.possible)
            if self.conclusion is None or self.conclusion in each.conclusion(job.table).values
        )
        search = MinimalRules(
            granules, wanted, min_support=self.min_support, max_length=self.max_length
        )
        finish = partial(job.finish, cut=granules.table, policy=self.policy)
        return search.gather(self.limit, finish, job.each)

    def working(self, table: Table) -> list[Section]:
        return granule_functions(table, possible=self.possible)


@dataclass(frozen=True)
class Possible(Minimal):
    """all minimal rules of each class's upper approximation."""

    policy: ClassVar = Policy("unite")
    possible: ClassVar[bool] = True
