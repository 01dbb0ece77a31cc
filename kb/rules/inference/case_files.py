"""From a file or frame of cases to a frame of answers."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from kb.errors import CaseError
from kb.rules.inference.answer import Answer
from kb.rules.inference.answer_frames import pandas_columns, polars_frame
from kb.rules.inference.batch import Answers, answer_columns
from kb.rules.inference.columns import unseen_rows
from kb.rules.model.rule import literal, quote
from kb.runtime.budget import Budget
from kb.runtime.results import json_fields
from kb.runtime.text import listed
from kb.tables.cases import Cases, read_cases
from kb.tables.formats.memory import as_text

if TYPE_CHECKING:
    from kb.rules.inference.system import RuleSystem

_log = logging.getLogger("kb")


@json_fields("answer", inline=["answer"], unless_none=["id", "extra"])
class AnswerInFile(NamedTuple):
    """The answer to a row, with the caller's key for it and the columns that were not input."""

    answer: Answer
    id: str | None
    extra: dict[str, Any] | None


@json_fields(schema="rules/answers")
class AnswersInFile(NamedTuple):
    """What `kb classify --cases` prints. It is streamed from `AnsweredCases.documents`."""

    answers: list[AnswerInFile]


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
            numbers = self.record_numbers().to_list()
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
        answers = polars_frame(self.answers)
        if self.records is not None:
            answers = answers.with_columns(self.record_numbers())
        if not inputs and not self.extra:
            return answers
        carried = self.cells if inputs else self.cells.select(self.extra)
        names = _carried_names(carried.columns, answers.columns)
        return pl.DataFrame([*(each.alias(names[each.name]) for each in carried), *answers])

    def record_numbers(self) -> pl.Series:
        valid = self.answers.valid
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
    attributes = {name: each for name, each in system.readable.items() if name != plan[-1].name}
    told: set[str] = set()
    chunks = read_cases(cases, attributes, whole=system.attributes, jobs=budget.jobs, **reading)
    for number, chunk in enumerate(chunks):
        if number == 0:
            _check_columns(chunk, system, goal)
        if _log.isEnabledFor(logging.INFO):
            notes = {note: note for note in chunk.notes} | dict(_unseen(chunk, system))
            for subject in [each for each in notes if each not in told]:
                _log.info(notes[subject])
            told.update(notes)
        answers = answer_columns(system, goal, chunk.columns, len(chunk), chunk.errors, budget)
        yield AnsweredCases(chunk, answers)


def answers_frame(parts: Iterable[AnsweredCases], like: Any) -> Any:
    """Join the parts into one frame: a pandas frame with the index of `like`, if that is one."""
    if type(like).__module__.partition(".")[0] != "pandas":
        return pl.concat([part.to_frame() for part in parts], how="vertical_relaxed")
    import pandas as pd

    (part,) = parts
    fields = pandas_columns(part.answers)
    if part.records is not None:
        fields["record"] = pd.array(part.record_numbers().to_list(), "Int64")
    extra = [name for name in like.columns if str(name) in part.extra] if part.extra else []
    names = _carried_names(map(str, extra), fields)
    carried = {names[str(name)]: like[name].array for name in extra}
    return pd.DataFrame(carried | fields, like.index, copy=False)


def _carried_names(carried: Iterable[str], fields: Collection[str]) -> dict[str, str]:
    """Give the prefix `case_` to each column of the cases that has the name of a field."""
    names = {name: name for name in carried}
    taken = {*names, *fields}
    for name in names.keys() & fields:
        while names[name] in taken:
            names[name] = f"case_{names[name]}"
    return names


def _check_columns(cases: Cases, system: "RuleSystem", goal: str | None) -> None:
    absent = [name for name in system.inputs(goal) if name not in cases.matched]
    if not absent:
        return
    gives_nothing = not any(name in cases.matched for n in system.plan(goal) for name in n.inputs)
    # A record that gives nothing is a case like any other; a file that does is a mistake.
    if gives_nothing and (cases.extra or not cases.raw.independent):
        raise CaseError(
            f"{cases.raw.source}: no column is an input; "
            f"expected {listed(absent, last='or', most=8)}, found {listed(cases.names, most=8)}"
        )
    if _log.isEnabledFor(logging.INFO):
        source = cases.raw.source
        _log.info(f"{source} has no column for {listed(absent, most=8)}: taken as unknown")


def _unseen(cases: Cases, system: "RuleSystem") -> Iterator[tuple[str, str]]:
    """Yield each attribute that has symbols which no table or rule has, with a note."""
    for name, cells in cases.columns.items():
        known = system.known_symbols.get(name)
        if known and len(rows := unseen_rows(cells, known)):
            case = f"{quote(name)} = {literal(cells.values[cells.codes[rows[0]]])}"
            more = ", and later cases have such values too" if len(rows) > 1 else ""
            yield name, f"{cases.raw.place(rows[0])}: {case} was never seen before{more}"
