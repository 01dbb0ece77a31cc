"""The options that choose among rules, for the learners that offer them."""

from dataclasses import dataclass

from kb.errors import OptionError, check_choice
from kb.rules.induction.methods import Learner
from kb.rules.model.ruleset import RuleSet
from kb.runtime.budget import check_limit
from kb.runtime.options import option
from kb.tables.table import Table


@dataclass(frozen=True)
class RuleLearner(Learner):
    """A learner that can be asked for short or well supported rules."""

    min_support: int = option(1, "Only rules that N rows or more support.", "N")
    max_length: int | None = option(None, "Only rules that test at most K attributes.", "K")

    def __post_init__(self) -> None:
        if self.min_support < 1 or (self.max_length is not None and self.max_length < 0):
            raise OptionError(
                "the least support must be 1 or more, and the greatest length 0 or more"
            )


@dataclass(frozen=True)
class ExactLearner(RuleLearner):
    """A learner whose rules each stand alone, so that any of them may be left out."""

    conclusion: str | None = option(None, "Only rules that conclude V.", "V")
    limit: int | None = option(None, "Stop after N rules.", "N")

    def check(self, table: Table) -> None:
        """Raise OptionError unless the options suit the table."""
        check_limit(self.limit)
        if self.conclusion is not None:
            check_choice("class", self.conclusion, map(str, table.require_decision().values))

    def filtered(self, rules: RuleSet) -> RuleSet:
        """Return the rules that the options ask for."""
        return rules.where(
            min_support=self.min_support,
            max_length=self.max_length,
            conclusion=self.conclusion,
            limit=self.limit,
        )
