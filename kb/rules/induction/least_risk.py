"""A least-risk decision as ordinary rules: those that fire for a case are its tolerance class."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np

from kb.errors import OptionError
from kb.reduction.losses import LOSSES_HELP
from kb.reduction.risk.heuristic import finished_heuristic
from kb.reduction.risk.problem import RiskProblem
from kb.reduction.risk.reducts import search
from kb.rules.induction.literals import range_conditions
from kb.rules.induction.methods import Job, Learner
from kb.rules.model.rule import Conclusion, Condition, Policy
from kb.rules.model.ruleset import Counts, RuleSet
from kb.runtime.bits import Ints
from kb.runtime.budget import DEFAULT_SECONDS, Budget
from kb.runtime.options import option, option_text
from kb.runtime.ragged import Ragged
from kb.runtime.text import listed
from kb.tables.packing import Packed
from kb.tables.table import MISSING, Column, Table

_HOW_FOUND = {
    "exact": ", the least possible",
    "heuristic": ", by Xu's heuristic; another set may risk less",
    "given": "",
}


@dataclass(frozen=True)
class LeastRisk(Learner):
    """a least-risk decision from similar objects.

    It has a rule for each distinct object on some attributes, scored by its objects of each class.
    By default the attributes are a shortest least-risk reduct. If there is no time to prove one,
    they are those of Xu's heuristic, which always runs to its end, and the rules are not
    `complete`. The origin's options hold the `reduct`, its `risk`, and its `search`: "exact",
    "heuristic" or "given". A rule's evidence is its own objects, not those similar to them.
    """

    default_seconds: ClassVar = DEFAULT_SECONDS

    criterion: Literal["risk"] | None = option(None, "Learn a least-risk decision.")
    similarity: float | None = option(None, "The least similarity of like intervals.", "L")
    losses: Sequence[float] | str | None = option(None, LOSSES_HELP, "PP,BP,NP,PN,BN,NN")

    def learn(self, job: Job) -> RuleSet:
        if self.losses is None:
            raise OptionError(f"the criterion 'risk' needs {option_text('losses')}")
        table, budget = job.cut() if job.cutting else job.table, job.budget
        untimed = Budget(None, budget.jobs, budget.executor)
        problem = RiskProblem(table, self.similarity, self.losses, untimed)
        given = "attributes" in job.options
        names, how = (table.names, "given") if given else _reduct(problem, budget)
        positions = table.positions(names)
        reduct = problem.names(positions)
        rules = _rules(problem.table.select(reduct), problem.level)
        finished = job.finish(
            replace(rules, complete=how != "heuristic"),
            problem.table,
            Policy("risk", problem.losses.numbers),
            similarity=problem.level,
            losses=list(problem.losses.numbers),
            reduct=list(reduct),
            search=how,
            risk=float(problem.risk(problem.root.refine_by(positions))),
        )
        return replace(finished, counter=rules.counter)

    @staticmethod
    def advice(rules: RuleSet, options: Mapping[str, Any]) -> Iterator[str]:
        """Tell what the decision rests on."""
        risk = f"the risk on {listed(options['reduct'])} is {options['risk']:.7g}"
        yield risk + _HOW_FOUND[options["search"]]
        if options["similarity"] == 1 and any(each.op == "~" for each in rules.conditions):
            less = option_text("similarity", 0.5)
            yield f"only equal intervals count as similar; {less} asks for less"


def _reduct(problem: RiskProblem, budget: Budget) -> tuple[tuple[str, ...], str]:
    heuristic = finished_heuristic(problem)
    problem.budget = budget
    found = search(problem, heuristic, shortest=True)
    # Not the best set seen so far, which would depend on the speed of the machine.
    return (found[0], "exact") if found.optimal else (problem.names(heuristic.chosen), "heuristic")


def _rules(table: Table, level: float) -> RuleSet:
    of_row, firsts = Packed.of(table.conditions, len(table)).blocks()
    conditions: dict[Condition, int] = {}
    parts, starts = [], [0]
    for column in table.conditions:
        meanings = _meanings(column, level, table.missing == "any")
        parts.append(
            Ragged.of([[conditions.setdefault(c, len(conditions)) for c in m] for m in meanings])
        )
        starts.append(starts[-1] + len(meanings))
    cells = np.array([column.levels[firsts] for column in table.conditions], np.int64)
    cells = cells.reshape(-1, len(firsts)).T + np.array(starts[:-1], np.int64)
    taken = Ragged.join(parts).take(cells.ravel())
    premises = Ragged(taken.starts[np.arange(len(firsts) + 1) * len(parts)], taken.items)
    conclusions, concludes, counts = _conclusions(table.require_decision(), of_row)
    rules = RuleSet(list(conditions), premises, conclusions, concludes)
    # Taking leaves out the conditions that no rule has.
    return replace(rules.take(np.arange(len(rules))), names=None, counter=lambda: counts)


def _meanings(column: Column, level: float, missing_matches: bool) -> list[list[Condition]]:
    """Return, for each of a column's levels, the conditions for being similar to it."""
    missing = [] if missing_matches else range_conditions(column, MISSING, MISSING)
    if column.attribute.kind == "interval":
        return [missing, *([Condition(column.name, "~", value, level)] for value in column.values)]
    return [missing, *(range_conditions(column, each, each) for each in range(1, column.n_levels))]


def _conclusions(decision: Column, of_row: Ints) -> tuple[list[Conclusion], Ints, Counts]:
    """Return the distinct tallies of classes, which of them each block has, and its counts."""
    cells, counts = np.unique(of_row * decision.n_levels + decision.codes, return_counts=True)
    blocks, codes = np.divmod(cells, decision.n_levels)
    present, tallies = (Ragged.sized(np.bincount(blocks), items) for items in (codes, counts))
    numbers: dict[tuple[tuple[int, ...], tuple[int, ...]], int] = {}
    concludes = [
        numbers.setdefault((tuple(classes), tuple(tally)), len(numbers))
        for classes, tally in zip(present.lists(), tallies.lists(), strict=True)
    ]
    values = ["", *map(str, decision.values)]
    conclusions = [
        Conclusion(decision.name, tuple(values[c] for c in classes), tuple(map(float, tally)))
        for classes, tally in numbers
    ]
    return conclusions, np.array(concludes, np.int64), Counts(tallies.sums(), tallies)
