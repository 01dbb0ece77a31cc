"""From a file or frame of cases to a frame of answers."""

import logging
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from kb.errors import CaseError
from kb.rules.inference.batch import Answers, answer_columns
from kb.rules.inference.index import Cells
from kb.rules.model.rule import literal, quote
from kb.runtime.budget import Budget
from kb.runtime.text import listed
from kb.tables.cases import Cases, read_cases
from kb.tables.formats.memory import as_text
from kb.values.attribute import Attribute

if TYPE_CHECKING:
    from kb.rules.inference.system import RuleSystem

_log = logging.getLogger("kb")
_WORDS = pl.List(pl.String)


@dataclass(frozen=True)
class AnsweredCases:
    """A chunk of cases, and their answers. `records` numbers the valid ones, if recorded."""

    cases: Cases
    answers: Answers
    records: range | None = None

    @cached_property
    def cells(self) -> pl.DataFrame:
        """The cases as they were written. A column of mixed types is text."""
        columns = self.cases.cells.get_columns()
        return pl.DataFrame(
            [as_text(each) if each.dtype == pl.Object else each for each in columns]
        )

    @property
    def extra(self) -> tuple[str, ...]:
        """The columns that were not used as input."""
        return self.cases.extra

    def documents(self) -> Iterator[dict[str, object]]:
        """Yield the JSON of each answer, with the case's `extra` columns."""
        documents = self.answers.documents()
        if self.records is not None:
            numbers = self._record_numbers().to_list()
            documents = (d | {"record": n} for d, n in zip(documents, numbers, strict=True))
        if self.cases.ids is not None:
            documents = (d | {"id": key} for d, key in zip(documents, self.cases.ids, strict=True))
        if not self.extra:
            return documents
        plain = pl.col(pl.Float32, pl.Float64).replace([np.nan, np.inf, -np.inf], None)
        extra = self.cells.select(self.extra).with_columns(plain)
        extra = extra.with_columns(
            pl.selectors.temporal().cast(pl.String), pl.col(pl.Decimal).cast(pl.Float64)
        )
        rows = extra.iter_rows(named=True)
        return (each | {"extra": row} for each, row in zip(documents, rows, strict=True))

    def to_frame(self, *, inputs: bool = False) -> pl.DataFrame:
        """Return the extra columns, or with `inputs` all of them, and then the answers.

        A column of the cases that has the name of a field of the answer gets the prefix `case_`.
        """
        answers = _frame(self.answers)
        if self.records is not None:
            answers = answers.with_columns(self._record_numbers())
        carried = self.cells if inputs else self.cells.select(self.extra)
        taken, names = {*answers.columns, *carried.columns}, {}
        for name in (name for name in carried.columns if name in answers.columns):
            names[name] = name
            while names[name] in taken:
                names[name] = f"case_{names[name]}"
        return pl.DataFrame([*carried.rename(names).get_columns(), *answers.get_columns()])

    def _record_numbers(self) -> pl.Series:
        valid = np.array([not each.error for each in self.answers.outcomes], np.bool_)[
            self.answers.kinds
        ]
        numbers = pl.Series("record", np.cumsum(valid) + (self.records or range(0)).start - 1)
        return numbers.set(pl.Series(~valid), None)


def answer_cases(
    system: "RuleSystem",
    cases: object,
    goal: str | None,
    reading: Mapping[str, Any],
    budget: Budget,
) -> Iterator[AnsweredCases]:
    """Match columns to attributes by name, and answer the cases chunk by chunk."""
    plan = system.plan(goal)
    attributes = {name: each for name, each in system.attributes.items() if name != plan[-1].name}
    told: set[str] = set()
    for number, chunk in enumerate(read_cases(cases, attributes, jobs=budget.jobs, **reading)):
        if number == 0:
            tested = {name for decision in plan for name in decision.inputs}
            _check_columns(chunk, system.inputs(goal), tested)
        notes = {note: note for note in chunk.raw.notes} | dict(_unseen(chunk, attributes))
        for subject in [each for each in notes if each not in told]:
            _log.info(notes[subject])
        told.update(notes)
        columns = {n: Cells(*c[: len(Cells._fields)]) for n, c in chunk.columns.items()}
        answers = answer_columns(system, goal, columns, len(chunk), chunk.errors, budget)
        yield AnsweredCases(chunk, answers)


def answers_frame(parts: Sequence[AnsweredCases], like: object) -> Any:
    """Join the parts into one frame: a pandas frame with the index of `like`, if that is one."""
    frame = pl.concat([part.to_frame() for part in parts], how="vertical_relaxed")
    if type(like).__module__.partition(".")[0] != "pandas":
        return frame
    import pandas as pd

    assert isinstance(like, pd.DataFrame)
    extra = [name for name in like.columns if str(name) in parts[0].extra]
    columns = dict(zip(frame.columns, (like[name] for name in extra), strict=False))
    answers = parts[0].answers
    for series in _outcomes(answers).get_columns():
        cells = pd.Series(series.to_list(), dtype=object if series.dtype == _WORDS else None)
        columns[series.name] = cells.take(answers.kinds).set_axis(like.index)
    ids = answers.system.decisions[answers.goal].rules.ids
    names, starts = (
        np.array(ids, object)[answers.fired.items].tolist(),
        answers.fired.starts.tolist(),
    )
    rules = [names[start:end] for start, end in pairwise(starts)]
    columns["rules"] = pd.Series(rules, like.index, object)
    if parts[0].records is not None:
        columns["record"] = pd.Series(frame["record"].to_list(), like.index, "Int64")
    return pd.DataFrame(columns)[[name for name in frame.columns if name in columns]]


def _check_columns(cases: Cases, inputs: Sequence[str], tested: Set[str]) -> None:
    raw, absent = cases.raw, [name for name in inputs if name not in cases.matched]
    # A record that gives nothing is a case like any other; a file that does is a mistake.
    if absent and tested.isdisjoint(cases.matched) and (cases.extra or not raw.independent):
        raise CaseError(
            f"{raw.source}: no column is an input; expected {listed(absent, last='or', most=8)}, "
            f"found {listed(raw.cells.columns, most=8)}"
        )
    if absent:
        _log.info(f"{raw.source} has no column for {listed(absent, most=8)}: taken as unknown")


def _unseen(cases: Cases, attributes: Mapping[str, Attribute]) -> Iterator[tuple[str, str]]:
    """Yield each attribute that has symbols which no table or rule has, with a note."""
    for name, (values, codes, _) in cases.columns.items():
        if not (known := attributes[name].known):
            continue
        new = [
            code for code, value in enumerate(values) if value is not None and value not in known
        ]
        if new and len(rows := np.flatnonzero(np.isin(codes, new))):
            case = f"{quote(name)} = {literal(values[codes[rows[0]]])}"
            more = ", and later cases have such values too" if len(rows) > 1 else ""
            yield name, f"{cases.raw.place(rows[0])}: {case} was never seen before{more}"


def _outcomes(answers: Answers) -> pl.DataFrame:
    """Return a row for each distinct outcome."""
    schema: dict[str, Any] = dict.fromkeys(
        ["status", "decision", "decisions", "best", "needs"], pl.String
    )
    schema |= {"decisions": _WORDS, "needs": _WORDS}
    risky = answers.system.decisions[answers.goal].policy.name == "risk"
    if risky:
        schema |= {"action": pl.String, "confidence": pl.Float64, "expected_loss": pl.Float64}
    rows = []
    for (status, decisions, risk), best, needs, error in answers.outcomes:
        decision = "; ".join(decisions) if status == "decided" else None
        action = (risk.action, risk.confidence, risk.expected_loss) if risk else (None,) * 3 * risky
        rows.append((status, decision, list(decisions), best, list(needs), *action, error))
    return pl.DataFrame(rows, schema | {"error": pl.String}, orient="row")


def _frame(answers: Answers) -> pl.DataFrame:
    *columns, error = _outcomes(answers)[answers.kinds].get_columns()
    ids = pl.Series(answers.system.decisions[answers.goal].rules.ids, dtype=pl.String)
    fired = answers.fired
    names = pl.lit(ids.gather(fired.items).implode())
    spans = pl.DataFrame({"start": fired.starts[:-1], "length": fired.lengths})
    rules = spans.select(rules=names.list.slice("start", "length") if len(answers) else names)
    return pl.DataFrame([*columns, rules.to_series().head(len(answers)), error])
