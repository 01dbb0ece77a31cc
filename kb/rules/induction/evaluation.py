"""How well rules answer objects that they were not learned from."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple, Self, Unpack

import numpy as np

from kb.errors import OptionError, TableError
from kb.rules.induction.figures import Evaluation, Round
from kb.rules.induction.folds import Objects, deal, reweighted
from kb.rules.induction.methods import induce
from kb.rules.induction.predicting import predict, predict_cases
from kb.rules.inference.system import RuleSystem
from kb.runtime.bits import Ints
from kb.runtime.budget import Budget
from kb.runtime.options import option_text
from kb.tables.coercion import as_table
from kb.tables.options import TableOptions
from kb.tables.table import Table

DEFAULT_FOLDS = 10


def evaluate(
    table: Table,
    *,
    method: str | None = None,
    folds: int | None = None,
    seed: int = 0,
    test: object = None,
    layout: TableOptions | None = None,
    cutting: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Evaluation:
    """Learn rules, and measure them on rows that they have not seen.

    >>> evaluate({"sky": ["clear", "grey"] * 3, "go": ["yes", "no"] * 3}, folds=3)
    <Evaluation of cover: accuracy 100.0% on 6 objects>

    Args:
        table: A table, or anything that `read_table` takes.
        method: How to learn, as for `induce`.
        folds: The number of stratified folds. Default: 10, or one for each row if fewer.
        seed: Chooses the folds.
        test: A table, frame or file to test on, after learning from the whole table.
        layout: The reading options of `test`.
        cutting: Options of `discretize`. Cuts are learned inside each fold, whatever `table` has.
        jobs: The cores to use. Default: all.
        executor: Where to run the folds instead.
        options: Those of `induce`.

    Returns:
        The figures.

    Raises:
        OptionError: An option is bad, or both `folds` and `test` are given.
        TableError: The table is too small, or `test` lacks the decision.
        CaseError: A value in `test` does not fit its attribute.
    """
    table, options = as_table(table), options | {"method": method, "cutting": cutting}
    labels = tuple(map(str, table.require_decision().values))
    if test is not None:
        if folds is not None:
            raise OptionError(f"give {option_text('folds')} or {option_text('test')}, not both")
        rules = induce(table, jobs=jobs, executor=executor, **options)
        if not len(rules):
            raise OptionError("no rule is left to test; ask for less support, or longer rules")
        found = evaluate_system(rules.system, test, **(layout or {}))
        return replace(found, notes=(*table.notes, *found.notes))
    splitter = _Splitter.of(table, folds, seed)
    budget, task = Budget(None, jobs, executor), partial(_round, splitter, labels, options)
    rounds: list[Round] = []
    step = splitter.n_folds if executor else budget.jobs
    for start in range(0, splitter.n_folds, step):
        budget.report("Folds", start, splitter.n_folds)
        some = range(start, min(start + step, splitter.n_folds))
        done = budget.map(task, some, steps=10 * len(table) * len(table.conditions))
        rounds += [each for each in done if each is not None]
        budget.check("the evaluation")
    if not rounds:
        raise _too_small(table)
    return Evaluation(labels, rounds, seed, table.notes)


def evaluate_system(
    system: RuleSystem, test: object, goal: str | None = None, **reading: Unpack[TableOptions]
) -> Evaluation:
    """Measure rules as they are, edited or written, on a file or frame of cases with their class.

    Args:
        system: The rules.
        test: A table, frame or file that has the decision.
        goal: The decision to measure, where there are several.
        reading: The reading options of `test`.

    Returns:
        The figures.

    Raises:
        OptionError: The goal is a formula.
        TableError: `test` lacks the decision.
        CaseError: A value does not fit its attribute.
    """
    name = system.learned_goal(goal)
    if name not in system.decisions:
        raise OptionError(f"{name} is a formula, so it has no classes to measure")
    labels, tested, source, notes = predict_cases(system, name, test, reading)
    rounds = [Round.of(system.decisions[name].rules, tested)]
    return Evaluation(labels, rounds, None, tuple(notes), source, system.version)


def stratified_folds(table: Table, folds: int | None = None, seed: int = 0) -> Ints:
    """Return each row's fold. Folds differ by at most one row, in all and in each class."""
    n_folds = _n_folds(table, len(table), folds, seed)
    return deal(table.require_decision().codes, n_folds, np.random.RandomState(seed))


class _Splitter(NamedTuple):
    """A table in folds: `held` has each row's fold or, with weights, its weight in each fold."""

    table: Table
    n_folds: int
    held: Any

    @classmethod
    def of(cls, table: Table, folds: int | None, seed: int) -> Self:
        if table.weights is None:
            of_row = stratified_folds(table, folds, seed)
            return cls(table, int(of_row.max()) + 1, of_row)
        objects = Objects.of(table, max_rows=len(table))
        n_folds = _n_folds(table, int(objects.total), folds, seed)
        whole = replace(objects.table, weights=objects.weights * objects.unit)
        return cls(whole, n_folds, objects.held_out(n_folds, seed) * objects.unit)

    def parts(self, fold: int) -> tuple[Table, Table]:
        """Return the rows to learn from, and those held out."""
        table = self.table
        if table.weights is None:
            return table.take(self.held != fold), table.take(self.held == fold)
        held = self.held[fold]
        return reweighted(table, table.weights - held), reweighted(table, held)


def _n_folds(table: Table, n_objects: int, folds: int | None, seed: int) -> int:
    if n_objects < 2:
        raise _too_small(table)
    folds = min(DEFAULT_FOLDS, n_objects) if folds is None else folds
    if not (isinstance(folds, Integral) and 2 <= folds <= n_objects):
        expected = f"2 to {n_objects:,} (the objects)"
        raise OptionError(f"{option_text('folds')}: expected {expected}, found {folds}")
    if not (isinstance(seed, Integral) and 0 <= seed < 2**32):
        raise OptionError(f"{option_text('seed')}: expected 0 to {2**32 - 1}, found {seed}")
    return folds


def _too_small(table: Table) -> TableError:
    return TableError(
        f"{table.source}: one object cannot be split into folds; use {option_text('test')}"
    )


def _round(
    splitter: _Splitter, labels: tuple[str, ...], options: Mapping[str, Any], fold: int
) -> Round | None:
    learning, held_out = splitter.parts(fold)
    if not len(learning) or not len(held_out):  # as chance may have it, with a few small weights
        return None
    rules = induce(learning, **options, jobs=1)
    return Round.of(rules, predict(rules, held_out, labels))
