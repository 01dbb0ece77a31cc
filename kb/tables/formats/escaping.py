"""Keeping text in a CSV file from running as a formula when a spreadsheet opens it.

Such text gets an apostrophe in front, which reading takes off again. So does text that already has
apostrophes there, so that every cell reads back as it was.
"""

import re

import polars as pl

# A number, and a sign alone, start like formulas but are none.
_FORMULA = r"'*\s*(?:[=@]|[+-][\d.,]*(?:[^\d.,eE]|[eE](?:$|[+-]*\d*[^\d+-]|[+-]*\d+[+-])))"
_ESCAPED = re.compile(f"^'({_FORMULA})")


def escape_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """Escape the names and the text cells of a frame.

    >>> escape_formulas(pl.DataFrame({"a": ["=1+1", "-2+3", "-5e-3", "-"]}))["a"].to_list()
    ["'=1+1", "'-2+3", '-5e-3', '-']
    """
    frame = pl.DataFrame([_escaped(series) for series in frame.get_columns()])
    return frame.rename(lambda name: f"'{name}" if re.match(_FORMULA, name) else name)


def _escaped(series: pl.Series) -> pl.Series:
    if series.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return series
    texts = series.cast(pl.String)
    if not texts.str.contains(r"^['\s=@+-]").any():
        return series
    return texts.str.replace(f"^({_FORMULA})", "'${1}")


def unescape_formulas(cells: pl.DataFrame) -> pl.DataFrame:
    """Restore the cells of a frame of text."""
    return pl.DataFrame(
        [each.str.replace(_ESCAPED.pattern, "${1}") for each in cells.get_columns()]
    )


def unescaped(text: str) -> str:
    """Restore one cell."""
    return _ESCAPED.sub(r"\1", text) if text.startswith("'") else text
