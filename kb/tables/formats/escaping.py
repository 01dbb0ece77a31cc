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
    columns = []
    for series in frame.get_columns():
        is_text = series.dtype in (pl.String, pl.Categorical, pl.Enum)
        cells = _replaced(series, f"^({_FORMULA})", "'${1}") if is_text else series
        columns.append(cells.alias(f"'{series.name}") if re.match(_FORMULA, series.name) else cells)
    return pl.DataFrame(columns)


def unescape_formulas(cells: pl.DataFrame) -> pl.DataFrame:
    """Restore the cells of a frame of text."""
    return pl.DataFrame([_replaced(each, _ESCAPED.pattern, "${1}") for each in cells.get_columns()])


def _replaced(series: pl.Series, pattern: str, replacement: str) -> pl.Series:
    texts = series.cast(pl.String)
    if not texts.str.contains(r"^['\s=@+-]").any():
        return series
    return texts.str.replace(pattern, replacement)


def unescaped(text: str) -> str:
    """Restore one cell."""
    return _ESCAPED.sub(r"\1", text) if text.startswith("'") else text
