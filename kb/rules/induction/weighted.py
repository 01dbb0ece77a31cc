"""A few short scored rules for noisy data. The class with the highest sum of scores wins."""

from dataclasses import dataclass, replace

import numpy as np

from kb.errors import OptionError
from kb.rules.induction.bins import Bins
from kb.rules.induction.boosting import Ensemble, tested
from kb.rules.induction.filters import RuleLearner
from kb.rules.induction.methods import Job
from kb.rules.model.rule import Conclusion, Policy, Rule
from kb.rules.model.ruleset import RuleSet
from kb.runtime.bits import Ints
from kb.runtime.budget import Budget
from kb.runtime.options import option, option_text
from kb.tables.table import Column

DEFAULT_RULES = 60
MAX_RULES = 1_000
_DEFAULT_LENGTH = 6
_ROUNDS_A_RULE = 2
_PATIENCE = 10
_LAST_REFITS = 20
# A table of more rows, or of more rows times classes, is learned from a sample.
_MAX_ROWS = 60_000
_MAX_CELLS = 4_000_000


@dataclass(frozen=True)
class Weighted(RuleLearner):
    """few scored rules, for noisy data."""

    max_rules: int = option(DEFAULT_RULES, "The most scored rules.", "N")

    def learn(self, job: Job) -> RuleSet:
        if not 1 <= self.max_rules <= MAX_RULES:
            raise OptionError(
                f"{option_text('max_rules')}: expected 1 to {MAX_RULES:,}, found {self.max_rules}"
            )
        table = job.cut("fine")
        decision = table.require_decision()
        rows = _rows(len(table), len(decision.values))
        ensemble = Ensemble(
            [Bins.of(column, rows) for column in table.conditions],
            decision.codes[rows].astype(np.int64) - 1,
            len(decision.values),
            most=self.max_rules,
            max_length=_DEFAULT_LENGTH if self.max_length is None else self.max_length,
            gaps=not table.tolerant,
        )
        complete = _train(ensemble, job.budget)
        rules = replace(RuleSet.of(_rules(ensemble, decision)), names=None, complete=complete)
        finished = job.finish(rules, table if job.cutting else job.table, Policy("vote"))
        return finished.where(min_support=self.min_support)


def _rows(n_rows: int, n_classes: int) -> Ints:
    size = min(_MAX_ROWS, max(1_000, _MAX_CELLS // n_classes))
    return np.sort(np.random.RandomState(0).permutation(n_rows)[:size])


def _train(ensemble: Ensemble, budget: Budget) -> bool:
    """Boost until no rule is worth adding or the rounds are used; False if stopped before that."""
    n_rounds, n_idle = _ROUNDS_A_RULE * (ensemble.most - 1), 0
    for done in range(n_rounds + _LAST_REFITS):
        if budget.expired:
            return False
        budget.report("Boosting rules", done, n_rounds + _LAST_REFITS)
        if done >= n_rounds:
            ensemble.refit(ensemble.live)
        elif n_idle < _PATIENCE:
            n_idle = 0 if ensemble.boost() else n_idle + 1
    return True


def _rules(ensemble: Ensemble, decision: Column) -> list[Rule]:
    rules = []
    for slot in [0, *sorted(ensemble.live[1:], key=lambda slot: -ensemble.worth[slot])]:
        scores, premise = ensemble.scores[slot], ensemble.premises[slot]
        # Only differences count, so of two classes a rule need name just the one that it favours.
        scores = (scores - scores.min() if len(scores) == 2 else scores).round(2) + 0.0
        named = np.flatnonzero(scores) if slot else np.arange(len(scores))
        if len(named):
            values = tuple(str(decision.values[each]) for each in named.tolist())
            conditions = tuple(
                condition
                for attribute in tested(premise).tolist()
                for condition in ensemble.columns[attribute].conditions(premise[attribute])
            )
            conclusion = Conclusion(decision.name, values, tuple(scores[named].tolist()))
            rules.append(Rule("", conditions, conclusion))
    return rules
