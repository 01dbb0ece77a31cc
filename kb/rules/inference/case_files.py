"""From a file or frame of cases to a frame of answers."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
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
from kb.tables.cases import case_chunks, match_names
from kb.tables.coding import read_cells
from kb.tables.raw import Raw
from kb.values.attribute import Attribute

if TYPE_CHECKING:
    from kb.rules.inference.system import RuleSystem

_log = logging.getLogger("kb")
_WORDS = pl.List(pl.String)


@dataclass(frozen=True)
class AnsweredCases:
    """Cases as they were written, and their answers. `extra` columns were not used as input.

    `records` numbers the valid cases, if they were recorded.
    """

    cells: pl.DataFrame
    extra: tuple[str, ...]
    answers: Answers
    records: range | None = None

    def documents(self) -> Iterator[dict[str, object]]:
        """Yield the JSON of each answer, with the case's `extra` columns."""
        documents = self.answers.documents()
        if self.records is not None:
            numbers = self._record_numbers().to_list()
            documents = (d | {"record": n} for d, n in zip(documents, numbers, strict=True))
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
    plan, used = system.plan(goal), None
    tested = {name for decision in plan for name in decision.inputs}
    told: set[str] = set()
    for raw in case_chunks(cases, **reading):
        if used is None:
            used = match_names(raw.cells.columns, system.attributes)
            used.pop(plan[-1].name, None)
            _check_columns(raw, system.inputs(goal), bool(tested & used.keys()), used)
        # A column that no rule tests is still read if it may hold bad input.
        attributes = [system.attributes[name] for name in used]
        read = [a for a in attributes if a.name in tested or a.declared or a.kind != "symbol"]
        tasks = [(raw.cells.get_column(used[each.name]), _as_in(raw, each)) for each in read]
        parts = Budget(jobs=budget.jobs).map(_read, tasks, steps=20 * len(tasks) * raw.cells.height)
        columns = {each.name: cells for each, (cells, _) in zip(read, parts, strict=True)}
        notes = {note: note for note in raw.notes} | dict(_unseen(raw, read, columns))
        for subject in [each for each in notes if each not in told]:
            _log.info(notes[subject])
        told.update(notes)
        errors = {
            row: f"{raw.place(row)}: {text}" for _, bad in parts[::-1] for row, text in bad.items()
        }
        answers = answer_columns(system, goal, columns, raw.cells.height, errors, budget)
        extra = tuple(name for name in raw.cells.columns if name not in used.values())
        yield AnsweredCases(raw.cells, extra, answers)


def answers_frame(parts: Sequence[AnsweredCases], like: object) -> Any:
    """Join the parts into one frame: a pandas frame with the index of `like`, if that is one."""
    frame = pl.concat([part.to_frame() for part in parts])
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


def _check_columns(
    raw: Raw, inputs: Sequence[str], any_used: bool, used: Mapping[str, str]
) -> None:
    absent = [name for name in inputs if name not in used]
    if absent and not any_used:
        raise CaseError(
            f"{raw.source}: no column is an input; expected {listed(absent, last='or', most=8)}, "
            f"found {listed(raw.cells.columns, most=8)}"
        )
    if absent:
        _log.info(f"{raw.source} has no column for {listed(absent, most=8)}: taken as unknown")


def _as_in(raw: Raw, attribute: Attribute) -> Attribute:
    """Follow a file's decimal commas, unless a comma may already mean thousands."""
    commas = raw.decimal == "," and attribute.kind != "symbol" and not attribute.grouped
    return replace(attribute, decimal=",") if commas else attribute


def _unseen(
    raw: Raw, attributes: Sequence[Attribute], columns: Mapping[str, Cells]
) -> Iterator[tuple[str, str]]:
    """Yield each attribute that has symbols which no table or rule has, with a note."""
    for each in (each for each in attributes if each.kind == "symbol"):
        values, codes = columns[each.name][:2]
        new = [place for place, v in enumerate(values) if v is not None and v not in each.known]
        if new and len(rows := np.flatnonzero(np.isin(codes, new))):
            case = f"{quote(each.name)} = {literal(values[codes[rows[0]]])}"
            more = ", and later cases have such values too" * (len(rows) > 1)
            yield each.name, f"{raw.place(rows[0])}: {case} was never seen before{more}"


def _read(task: tuple[pl.Series, Attribute]) -> tuple[Cells, dict[int, str]]:
    cells, errors = read_cells(*task)
    return Cells(*cells[: len(Cells._fields)]), errors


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
