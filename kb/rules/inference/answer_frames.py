"""The answers to many cases as the columns of a polars or a pandas frame."""

import gc
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from kb.rules.inference.batch import Answers
from kb.runtime.bits import Floats, Ints
from kb.runtime.numbers import nan_as_none
from kb.runtime.ragged import Ragged

# Up to this many rows, the calls into a library of frames take longer than their work.
_FEW_ROWS = 100
_WORDS = pl.List(pl.String)
_VALUE_TYPES = {"number": pl.Float64, "integer": pl.Int64, "boolean": pl.Boolean}


class _Shared(NamedTuple):
    """A column in which case i has `values[kinds[i]]`."""

    values: Sequence[Any]
    kinds: Ints
    dtype: Any

    def listed(self) -> list[Any]:
        return [self.values[kind] for kind in self.kinds.tolist()]

    def polars(self) -> pl.Series:
        if self.dtype is not _WORDS:
            return pl.Series(self.values, dtype=self.dtype).gather(self.kinds)
        words = [word for each in self.values for word in each]
        distinct = Ragged.sized([len(each) for each in self.values], np.arange(len(words)))
        return _Lists(words, distinct).polars().gather(self.kinds)

    def pandas(self) -> Any:
        import pandas as pd

        if self.dtype is _WORDS:
            return np.fromiter(map(list, self.values), object, len(self.values))[self.kinds]
        if len(self.kinds) <= _FEW_ROWS:
            return self.listed()
        return pd.Series(self.values).array.take(self.kinds)


class _Lists(NamedTuple):
    """A column of lists of words, given by their indices."""

    words: Sequence[str]
    indices: Ragged
    dtype: Any = _WORDS

    def listed(self) -> list[list[str]]:
        return self.indices.named(self.words)

    def polars(self) -> pl.Series:
        lists = self.indices
        if not lists.n_lists:
            return pl.Series([], dtype=_WORDS)
        words = pl.lit(pl.Series(self.words, dtype=pl.String).gather(lists.items).implode())
        spans = pl.DataFrame({"start": lists.starts[:-1], "length": lists.lengths})
        return spans.select(words.list.slice("start", "length")).to_series()

    def pandas(self) -> Any:
        # Each new list would bring the collector nearer to a walk over all of the caller's objects.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return np.fromiter(self.listed(), object, self.indices.n_lists)
        finally:
            if was_collecting:
                gc.enable()


class _Numbers(NamedTuple):
    """A column of floats, with NaN where there is none."""

    values: Floats
    dtype: Any = pl.Float64

    def listed(self) -> list[float | None]:
        return nan_as_none(self.values.tolist())

    def polars(self) -> pl.Series:
        return pl.Series(self.values, nan_to_null=True)

    def pandas(self) -> Any:
        return self.values


def polars_frame(answers: Answers) -> pl.DataFrame:
    """Return the answers as a polars frame."""
    fields = _fields(answers)
    if not 0 < len(answers) <= _FEW_ROWS:
        return pl.DataFrame({name: each.polars() for name, each in fields.items()})
    # Short columns of lists come ten times as fast from JSON as from Python's lists.
    rows = zip(*(each.listed() for each in fields.values()), strict=True)
    text = json.dumps([dict(zip(fields, row, strict=True)) for row in rows])
    return pl.read_json(text.encode(), schema={name: each.dtype for name, each in fields.items()})


def pandas_columns(answers: Answers) -> dict[str, Any]:
    """Return the answers as the columns of a pandas frame, by name."""
    return {name: each.pandas() for name, each in _fields(answers).items()}


def _fields(answers: Answers) -> dict[str, _Shared | _Lists | _Numbers]:
    verdicts = [each.verdict for each in answers.outcomes]
    decided = ["; ".join(v.decisions) if v.status == "decided" else None for v in verdicts]

    def shared(values: Sequence[object], dtype: Any = pl.String) -> _Shared:
        return _Shared(values, answers.kinds, dtype)

    fields: dict[str, _Shared | _Lists | _Numbers] = {
        "status": shared([each.status for each in verdicts]),
        "decision": shared(decided),
        "decisions": shared([each.decisions for each in verdicts], _WORDS),
        "best": shared([each.best for each in answers.outcomes]),
        "needs": shared([each.needs for each in answers.outcomes], _WORDS),
    }
    decision = answers.system.decisions.get(answers.goal)
    if decision and decision.policy.acts:
        risks = [each.risk for each in verdicts]
        fields["action"] = shared([each and each.action for each in risks])
        fields["confidence"] = shared([each and each.confidence for each in risks], pl.Float64)
        losses = [each and each.expected_loss for each in risks]
        fields["expected_loss"] = shared(losses, pl.Float64)
    fields["rules"] = _Lists(answers.rule_ids, answers.fired)
    if (kind := answers.system.kinds[answers.goal]) in _VALUE_TYPES:
        texts = pl.Series(decided, dtype=pl.String)
        typed = (
            texts == "true" if kind == "boolean" else texts.cast(_VALUE_TYPES[kind], strict=False)
        )
        fields["value"] = shared(typed.to_list(), typed.dtype)
    if (probability := answers.probability) is not None and (reasons := answers.reasons):
        fields |= {"probability": _Numbers(probability), "reasons": _Lists(*reasons)}
    return fields | {"error": shared([each.error for each in answers.outcomes])}
