"""How well rules answer objects that they were not learned from."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kb.errors import CaseError, OptionError, TableError
from kb.rules.induction.learning import learn
from kb.rules.induction.methods import choose_method
from kb.rules.inference.batch import Answers
from kb.rules.model.ruleset import RuleSet
from kb.runtime.bits import Ints
from kb.runtime.budget import Budget
from kb.runtime.text import counted, listed
from kb.tables.table import MISSING, Column, Table

if TYPE_CHECKING:
    import polars as pl

DEFAULT_FOLDS = 10
_MAX_IN_FULL = 100

# A true class, and the answer if there was one.
Confusion = Counter[tuple[str, str | None]]


class Round(NamedTuple):
    """The outcome of learning once and testing."""

    confusion: Confusion
    n_decided: int
    n_rules: int
    complete: bool

    @property
    def accuracy(self) -> float:
        return _n_right(self.confusion) / self.confusion.total()


class ClassFigures(NamedTuple):
    """How the tested objects of one class fared. A share of nothing is None."""

    objects: int
    unanswered: int
    precision: float | None
    recall: float | None
    f1: float


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The outcome of each fold, or with no `seed` that of one file of tests."""

    method: str
    rounds: Sequence[Round]
    seed: int | None
    notes: tuple[str, ...] = ()

    @cached_property
    def _pairs(self) -> Confusion:
        pairs: Confusion = Counter()
        for each in self.rounds:
            pairs.update(each.confusion)
        return pairs

    @property
    def objects(self) -> int:
        return self._pairs.total()

    @property
    def accuracy(self) -> float:
        """The share of objects whose `best` is their class. No answer counts as wrong."""
        return _n_right(self._pairs) / self.objects

    @property
    def answered(self) -> float:
        """The share of objects that have a `best`."""
        return 1 - sum(each.unanswered for each in self.classes.values()) / self.objects

    @property
    def decided(self) -> float:
        """The share of objects whose status is `decided`."""
        return sum(each.n_decided for each in self.rounds) / self.objects

    @property
    def baseline(self) -> float:
        """The accuracy of always answering the most frequent class."""
        return max(each.objects for each in self.classes.values()) / self.objects

    @property
    def rules(self) -> float:
        """The mean number of rules."""
        return sum(each.n_rules for each in self.rounds) / len(self.rounds)

    @property
    def complete(self) -> bool:
        return all(each.complete for each in self.rounds)

    @cached_property
    def classes(self) -> dict[str, ClassFigures]:
        """The figures of each class that was tested or answered, in sorted order."""
        true: Counter[str] = Counter()
        said: Counter[str] = Counter()
        for (value, answer), count in self._pairs.items():
            true[value] += count
            if answer is not None:
                said[answer] += count
        figures = {}
        for value in sorted(true | said):
            right = self._pairs[value, value]
            figures[value] = ClassFigures(
                true[value],
                self._pairs[value, None],
                right / said[value] if said[value] else None,
                right / true[value] if true[value] else None,
                2 * right / (true[value] + said[value]),
            )
        return figures

    @cached_property
    def confusion(self) -> dict[str, dict[str, int]]:
        """True class → answer → count. Past 100 classes, counts of 0 are left out."""
        zeros = dict.fromkeys(self.classes if len(self.classes) <= _MAX_IN_FULL else (), 0)
        matrix = {value: zeros.copy() for value in self.classes}
        cells = ((value, said, n) for (value, said), n in self._pairs.items() if said is not None)
        for value, answer, count in sorted(cells):
            matrix[value][answer] = count
        return matrix

    def to_json(self) -> dict[str, object]:
        return {
            "method": self.method,
            "objects": self.objects,
            "folds": None if self.seed is None else len(self.rounds),
            "seed": self.seed,
            "accuracy": self.accuracy,
            "answered": self.answered,
            "decided": self.decided,
            "baseline": self.baseline,
            "fold_accuracies": [each.accuracy for each in self.rounds],
            "rules": self.rules,
            "classes": {value: each._asdict() for value, each in self.classes.items()},
            "confusion": self.confusion,
            "complete": self.complete,
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        tested = counted(self.objects, "object")
        return f"<Evaluation of {self.method}: accuracy {self.accuracy:.1%} on {tested}>"


def evaluate(
    table: Table,
    *,
    folds: int | None = None,
    seed: int = 0,
    test: object = None,
    layout: Mapping[str, Any] | None = None,
    cutting: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Evaluation:
    """Measure rules on stratified folds (10, or one for each row if fewer), or on `test`.

    `options` are those of `induce`, and `cutting` those of `discretize`. Cuts are learned inside
    each fold, whatever cuts `table` has. `test` is a table, or a file or frame of cases with their
    decisions, which is read with the options `layout`.

    >>> from kb.tables.reading import read_table
    >>> evaluate(read_table({"sky": ["clear", "grey"] * 3, "go": ["yes", "no"] * 3}), folds=3)
    <Evaluation of cover: accuracy 100.0% on 6 objects>
    """
    table.require_decision()
    method = choose_method(options.get("method"), options)
    if test is not None:
        if folds is not None:
            raise OptionError("give --folds or --test, not both")
        workers = {"jobs": jobs, "executor": executor}
        rules = learn(table, None, cutting or {}, options | workers)
        outcome, notes = _test(rules, table, test, {**(layout or {}), **workers})
        return Evaluation(method, [outcome], None, (*table.notes, *notes))
    of_row = stratified_folds(table, folds, seed)
    budget, n_folds = Budget(None, jobs, executor), int(of_row.max()) + 1
    task = partial(_fold, table, of_row, cutting or {}, options)
    rounds: list[Round] = []
    step = n_folds if executor else budget.jobs
    for start in range(0, n_folds, step):
        budget.report("Folds", start, n_folds)
        some = range(start, min(start + step, n_folds))
        rounds += budget.map(task, some, steps=10 * len(table) * len(table.conditions))
        budget.check("the evaluation")
    return Evaluation(method, rounds, seed, table.notes)


def stratified_folds(table: Table, folds: int | None = None, seed: int = 0) -> Ints:
    """Return each row's fold. Folds differ by at most one row, in all and in each class."""
    if len(table) < 2:
        raise TableError(f"{table.source}: one object cannot be split into folds; use --test")
    folds = min(DEFAULT_FOLDS, len(table)) if folds is None else folds
    if not 2 <= folds <= len(table):
        raise OptionError(f"--folds: expected 2 to {len(table):,} (the objects), found {folds}")
    if not 0 <= seed < 2**32:
        raise OptionError(f"--seed: expected 0 to {2**32 - 1}, found {seed}")
    # Unlike `default_rng`, this generator promises the same stream in every version of numpy.
    rows = np.random.RandomState(seed).permutation(len(table))
    rows = rows[np.argsort(table.require_decision().codes[rows], kind="stable")]
    of_row = np.empty(len(table), np.int64)
    of_row[rows] = np.arange(len(table)) % folds
    return of_row


def _fold(
    table: Table, of_row: Ints, cutting: Mapping[str, Any], options: Mapping[str, Any], fold: int
) -> Round:
    rules = learn(table.take(of_row != fold), None, cutting, {**options, "jobs": 1})
    held_out = table.take(of_row == fold)
    truth = held_out.require_decision()
    if not len(rules):
        unanswered: Confusion = Counter((str(truth.value(r)), None) for r in range(len(held_out)))
        return Round(unanswered, 0, 0, rules.complete)
    return _round(rules, [(truth, rules.system.answer_table(held_out))])


def _test(
    rules: RuleSet, table: Table, test: object, reading: Mapping[str, Any]
) -> tuple[Round, list[str]]:
    from kb.tables.decisions import split_decision

    source = test.source if isinstance(test, Table) else test if isinstance(test, str) else "test"
    if isinstance(test, Table):
        parts = split_decision(test.require_decision())
        test = replace(test, conditions=(*test.conditions, *parts), decision=None).to_frame()
    tested = []
    for cases in rules.system.answer_cases(test, **reading):
        if errors := [each.error for each in cases.answers.outcomes if each.error]:
            raise CaseError(f"{source}, {errors[0]}")
        tested.append((_decisions(cases.cells, table.require_decision(), source), cases.answers))
    outcome = _round(rules, tested)
    if not outcome.confusion:
        raise TableError(f"{source}: no row has a decision to test against")
    lost = sum(len(answers) for _, answers in tested) - outcome.confusion.total()
    return outcome, [f"{source}: set aside {counted(lost, 'row')} with no decision"] * bool(lost)


def _decisions(cells: "pl.DataFrame", decision: Column, source: str) -> Column:
    """Read the true classes of some cases as the table's own were read."""
    from kb.tables.cases import encode, match_names
    from kb.tables.coding import column_of
    from kb.tables.decisions import join_decisions, split_decision

    attributes = [replace(part.attribute, declared=False) for part in split_decision(decision)]
    found = match_names(cells.columns, [each.name for each in attributes])
    if absent := [each.name for each in attributes if each.name not in found]:
        raise TableError(
            f"{source}: expected the decision {listed(absent)}, "
            f"found the columns {listed(cells.columns, most=8)}"
        )
    return join_decisions(
        [column_of(each, *encode(cells[found[each.name]], each)[:2]) for each in attributes]
    )


def _round(rules: RuleSet, tested: Iterable[tuple[Column, Answers]]) -> Round:
    confusion: Confusion = Counter()
    n_decided = 0
    for truth, answers in tested:
        size = len(truth.values) + 1
        cells, counts = np.unique(answers.kinds * size + truth.codes, return_counts=True)
        for cell, count in zip(cells.tolist(), counts.tolist(), strict=True):
            outcome, code = answers.outcomes[cell // size], cell % size
            if code != MISSING:
                confusion[str(truth.values[code - 1]), outcome.best] += count
                n_decided += count * (outcome.verdict.status == "decided")
    return Round(confusion, n_decided, len(rules), rules.complete)


def _n_right(confusion: Confusion) -> int:
    return sum(count for (value, answer), count in confusion.items() if value == answer)
