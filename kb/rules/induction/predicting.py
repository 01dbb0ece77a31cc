"""What learned rules predict for rows whose classes are known."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kb.errors import CaseError, TableError
from kb.rules.induction.metrics import Predictions
from kb.rules.inference.batch import Answers
from kb.rules.inference.system import RuleSystem, RunnableRules
from kb.rules.model.ruleset import RuleSet
from kb.runtime.bits import Flags, Floats, Ints
from kb.runtime.text import counted, listed
from kb.tables.options import TableOptions, reading_options_of
from kb.tables.table import MISSING, Column, Table
from kb.values.attribute import Attribute, write_value
from kb.values.spelling import match_names

if TYPE_CHECKING:
    import polars as pl

    from kb.rules.inference.case_files import AnsweredCases
    from kb.tables.cases import Cases

NO_ANSWER = -1


class Tested(NamedTuple):
    """For each row: its probabilities, its `best` class or NO_ANSWER, and whether it is decided."""

    predictions: Predictions
    best: Ints
    decided: Flags


def predict(rules: RuleSet, table: Table, labels: Sequence[str]) -> Tested:
    """Answer a table's rows with rules. `labels` number the classes of both."""
    if len(rules):
        return _compare(RunnableRules.from_plain(rules).system.answer_table(table), table, labels)
    even = np.full((len(table), len(labels)), 1 / len(labels))
    return _against(
        table, labels, even, np.full(len(table), NO_ANSWER), np.zeros(len(table), np.bool_)
    )


def _compare(answers: Answers, table: Table, labels: Sequence[str]) -> Tested:
    """Set the answers to a table's rows beside their classes."""
    decided = np.array([each.verdict.status == "decided" for each in answers.outcomes], np.bool_)
    shares, best = probabilities(answers, labels), best_classes(answers, labels)
    return _against(table, labels, shares, best, decided[answers.kinds])


def best_classes(answers: Answers, labels: Sequence[str]) -> Ints:
    """Return the index among `labels` of each case's `best`, or NO_ANSWER."""
    indices: dict[str | None, int] = {label: index for index, label in enumerate(labels)}
    best = [indices.get(each.best, NO_ANSWER) for each in answers.outcomes]
    return np.array(best, np.int64)[answers.kinds]


def probabilities(answers: Answers, labels: Sequence[str]) -> Floats:
    """Return a column for each of `labels`. Written rules give their `best` a probability of 1."""
    shares = np.zeros((len(answers), len(labels)))
    if answers.probabilities is None:
        best = best_classes(answers, labels)
        shares[np.arange(len(best)), best] = best != NO_ANSWER
    else:
        indices = {label: index for index, label in enumerate(labels)}
        columns = [indices[value] for value in answers.classes]
        shares[:, columns] = np.fmax(answers.probabilities, 0)  # 0 for NaN
    shares[~shares.any(axis=1)] = 1 / len(labels)
    return shares


def _against(
    table: Table, labels: Sequence[str], shares: Floats, best: Ints, decided: Flags
) -> Tested:
    """Keep the rows that have a class and some weight."""
    decision, indices = table.require_decision(), {label: i for i, label in enumerate(labels)}
    classes = np.array([0, *(indices[str(value)] for value in decision.values)])[decision.codes]
    weights = np.ones(len(table)) if table.weights is None else table.weights
    kept = (decision.codes != MISSING) & (weights > 0)
    return Tested(
        Predictions(shares[kept], classes[kept], weights[kept]), best[kept], decided[kept]
    )


def predict_cases(
    system: RuleSystem, goal: str, test: object, reading: TableOptions
) -> tuple[tuple[str, ...], Tested, str, list[str]]:
    """Answer cases that have their class; return all classes, the outcome, a source and notes."""
    answered, truths = [], []
    for part, weights in weighted_cases(system, goal, test, reading):
        cases = part.cases
        if cases.errors:
            raise CaseError(f"{cases.raw.source}, {cases.errors[min(cases.errors)]}")
        answered.append(part.answers)
        truths.append(
            Table((), _true_classes(cases, system.readable[goal]), cases.raw.lines, weights=weights)
        )
    source = test.source if isinstance(test, Table) else cases.raw.source
    values = {str(value) for each in truths for value in each.require_decision().values}
    for answers in answered:
        values.update(each.best for each in answers.outcomes if each.best is not None)
        values.update(answers.classes if answers.estimates is not None else ())
    labels = tuple(sorted(values))
    parts = [_compare(*pair, labels) for pair in zip(answered, truths, strict=True)]
    lost = sum(int((each.require_decision().codes == MISSING).sum()) for each in truths)
    tested = Tested(
        Predictions.join([part.predictions for part in parts]),
        np.concatenate([part.best for part in parts]),
        np.concatenate([part.decided for part in parts]),
    )
    if not len(tested.best):
        raise TableError(f"{source}: no row has a decision to test against")
    notes = [f"{source}: set aside {counted(lost, 'row')} with no decision"] if lost else []
    return labels, tested, source, notes


def weighted_cases(
    system: RuleSystem, goal: str, cases: object, reading: TableOptions
) -> Iterator[tuple["AnsweredCases", Floats]]:
    """Answer cases chunk by chunk. They have weights if they have the learned table's column."""
    from kb.tables.reading import read_weights

    origin = system.decisions[goal].rules.origin
    given, usual = reading.get("weight"), origin.table().weight_name if origin else None
    if isinstance(cases, Table):
        given = None if cases.weights is None else cases.weight_name or "(weight)"
        cases = _as_frame(cases, given)
    for part in system.answer_cases(cases, goal, **reading_options_of(reading)):
        chunk = part.cases
        found = match_names(chunk.cells.columns, [usual] if usual else [])
        name = chunk.raw.find(given) if given else found.get(usual or "")
        yield part, read_weights(chunk.parser, name) if name else np.ones(len(chunk))


def _as_frame(table: Table, weight: str | None) -> "pl.DataFrame":
    import polars as pl

    from kb.tables.decisions import split_decision
    from kb.tables.series import frame_of

    parts = split_decision(table.decision) if table.decision else []
    frame = frame_of([*table.conditions, *table.left_out, *parts])
    return frame.with_columns(pl.Series(weight, table.weights)) if weight else frame


def _true_classes(cases: "Cases", decision: Attribute) -> Column:
    """Read the classes of some cases as the table's own were read. A new class is allowed."""
    from kb.tables.coding import column_of
    from kb.tables.decisions import join_decisions

    parts = [Attribute(name) for name in decision.parts] or [replace(decision, declared=False)]
    found = match_names(cases.cells.columns, [each.name for each in parts])
    if absent := [each.name for each in parts if each.name not in found]:
        raise TableError(
            f"{cases.raw.source}: expected the decision {listed(absent)}, "
            f"found the columns {listed(cases.cells.columns, most=8)}"
        )
    column = join_decisions([cases.parser.known(found[each.name], each) for each in parts])
    return column_of(
        Attribute(decision.name), [None, *map(write_value, column.values)], column.codes
    )
