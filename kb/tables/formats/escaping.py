"""Keeping text in a CSV file from running as a formula when a spreadsheet opens it.

Such text gets an apostrophe in front, which reading takes off again. So does text that already has
apostrophes there, so that every cell reads back as it was.
"""

import re

import polars as pl

# A number, and a sign alone, start like formulas but are none.
_FORMULA = r"'*\s*(?:[=@]|[+-][\d.,]*(?:[^\d.,eE]|[eE](?:$|[+-]*\d*[^\d+-]|[+-]*\d+[+-])))"
_ESCAPED = re.compile(f"^'({_FORMULA})")
_TEXT = pl.selectors.string(include_categorical=True) | pl.selectors.enum()


def escape_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """Escape the names and the text cells of a frame.

    >>> escape_formulas(pl.DataFrame({"a": ["=1+1", "-2+3", "-5e-3", "-"]}))["a"].to_list()
    ["'=1+1", "'-2+3", '-5e-3', '-']
    """
    frame = frame.with_columns(_TEXT.cast(pl.String).str.replace(f"^({_FORMULA})", "'${1}"))
    return frame.rename(lambda name: f"'{name}" if re.match(_FORMULA, name) else name)


def unescape_formulas(cells: pl.DataFrame) -> pl.DataFrame:
    """Restore the cells of a frame of text."""
    return cells.with_columns(_TEXT.str.replace(_ESCAPED.pattern, "${1}"))


def unescaped(text: str) -> str:
    """Restore one cell."""
    return _ESCAPED.sub(r"\1", text) if text.startswith("'") else text
