"""A few short scored rules for noisy data. The class with the highest sum of scores wins."""

from dataclasses import replace

import numpy as np

from kb.errors import OptionError
from kb.rules.induction.bins import Bins
from kb.rules.induction.boosting import Ensemble, tested
from kb.rules.model.rule import Conclusion, Rule
from kb.rules.model.ruleset import RuleSet
from kb.runtime.bits import Ints
from kb.runtime.budget import Budget
from kb.tables.discretize import cut_for
from kb.tables.table import Column, Table

DEFAULT_RULES = 60
MAX_RULES = 1_000
_DEFAULT_LENGTH = 6
_ROUNDS_A_RULE = 2
_PATIENCE = 10
_LAST_REFITS = 20
# A table of more rows, or of more rows times classes, is learned from a sample.
_MAX_ROWS = 60_000
_MAX_CELLS = 4_000_000


def weighted_rules(
    table: Table,
    *,
    max_rules: int | None = None,
    max_length: int | None = None,
    budget: Budget | None = None,
) -> RuleSet:
    """Return at most `max_rules` (60) rules, each testing at most `max_length` (6) attributes.

    The first rule has no conditions and gives each class its base score. The others come strongest
    first, and name the classes that they move. The softmax of the summed scores estimates each
    class's probability. When the time is up, `complete` is false.
    """
    most, budget = DEFAULT_RULES if max_rules is None else max_rules, budget or Budget()
    if not 1 <= most <= MAX_RULES:
        raise OptionError(f"--max-rules: expected 1 to {MAX_RULES:,}, found {most}")
    decision = table.require_decision()
    rows = _rows(len(table), len(decision.values))
    columns = cut_for("weighted", table, {"budget": budget}).conditions
    ensemble = Ensemble(
        [Bins.of(column, rows) for column in columns],
        decision.codes[rows].astype(np.int64) - 1,
        len(decision.values),
        most=most,
        max_length=_DEFAULT_LENGTH if max_length is None else max_length,
        gaps=not table.tolerant,
    )
    complete = _train(ensemble, budget)
    return replace(RuleSet.of(_rules(ensemble, decision)), names=None, complete=complete)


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
